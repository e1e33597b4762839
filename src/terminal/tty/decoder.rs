//! Bytes from the terminal to keys, however a network or tmux has cut them up.
//!
//! Esc is also the first byte of most other keys, and waiting to see whether more follows would make it slow.
//! So a lone Esc is passed on at once, and withdrawn if the rest of a sequence arrives after all.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};

const ESC: u8 = 0x1b;
const PASTE: &[u8] = b"\x1b[200~";
/// Longer than any sequence but a paste.
const MAX_SEQUENCE: usize = 64;
/// The longest gap after an Esc at which the next byte may still belong to it: a second, and some slack.
const MAX_GAP: Duration = Duration::from_millis(1250);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Event(Event),
    /// The last Esc was no key of its own, but the start of the sequence that has just ended.
    EscapeWithdrawn,
    /// The next key came so soon after an Esc that the two may be one: Alt with that key.
    NextMayBeAlt,
}

/// What becomes of bytes that arrive after their Esc has been passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LateBytes {
    Join,
    /// For keys that go on to a child, which has been given the Esc and joins them itself.
    PassOn,
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence.
    pending: Vec<u8>,
    /// When the last byte came, while the Esc that began the sequence may have to be withdrawn.
    late_since: Option<Instant>,
    inputs: VecDeque<Input>,
}

impl Decoder {
    pub fn next_input(&mut self) -> Option<Input> {
        self.inputs.pop_front()
    }

    pub fn has_lone_escape(&self) -> bool {
        self.pending == [ESC]
    }

    /// Passes on the Esc that nothing has followed so far.
    pub fn release_escape(&mut self, now: Instant) {
        self.pending.clear();
        self.late_since = Some(now);
        self.inputs.push_back(Input::Event(Event::Key(KeyCode::Esc.into())));
    }

    /// When to call [`Decoder::expire`].
    pub fn deadline(&self) -> Option<Instant> {
        self.late_since.map(|since| since + MAX_GAP)
    }

    /// Stops waiting for the rest of a sequence whose Esc was passed on. A `[` or an `O` was then typed.
    pub fn expire(&mut self) {
        if self.late_since.take().is_some()
            && let [ESC, typed] = self.pending[..]
        {
            self.pending.clear();
            self.inputs
                .extend([Input::NextMayBeAlt, Input::Event(Event::Key(KeyCode::Char(typed.into()).into()))]);
        }
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant, late: LateBytes) {
        if late == LateBytes::PassOn || self.deadline().is_some_and(|deadline| now > deadline) {
            self.expire();
        }
        for &byte in bytes {
            if self.late_since.is_some() && self.pending.is_empty() {
                match byte {
                    b'[' | b'O' => self.pending.push(ESC),
                    _ => {
                        self.late_since = None;
                        self.inputs.extend((byte != ESC).then_some(Input::NextMayBeAlt));
                    }
                }
            }
            self.push(byte);
            self.late_since = self.late_since.map(|_| now);
        }
    }

    fn push(&mut self, byte: u8) {
        let is_paste = self.pending.starts_with(PASTE);
        let in_sequence = matches!(self.pending[..], [ESC, b'[' | b'O', ..]);
        // No sequence holds a control key, so one that lost its end cannot swallow Ctrl-C.
        if !is_paste && (byte == ESC || (in_sequence && byte < b' ') || self.pending.len() > MAX_SEQUENCE) {
            self.inputs.extend(self.has_lone_escape().then(|| Input::Event(Event::Key(KeyCode::Esc.into()))));
            self.expire();
            self.pending.clear();
        }
        self.pending.push(byte);
        if is_unfinished(&self.pending) {
            return;
        }
        let parsed = if is_mouse_at_zero(&self.pending) { Err(()) } else { parse(&self.pending) };
        // Only a paste and a character of several bytes go on past what looks like their end.
        if parsed == Ok(None) && (self.pending.starts_with(PASTE) || !in_sequence) {
            return;
        }
        self.inputs.extend(self.late_since.take().map(|_| Input::EscapeWithdrawn));
        self.inputs.extend(parsed.ok().flatten().map(Input::Event));
        self.pending = Vec::new();
    }
}

/// `Ok(None)` if more bytes are needed.
fn parse(bytes: &[u8]) -> Result<Option<Event>, ()> {
    let event = terminput::Event::parse_from(bytes).map_err(drop)?;
    event.map(|event| terminput_crossterm::to_crossterm(event).map_err(drop)).transpose()
}

/// Goes by a sequence's shape, so that the end of one that the parser does not know is not taken for typing.
fn is_unfinished(bytes: &[u8]) -> bool {
    match bytes {
        // The third is how the Linux console begins its function keys.
        [ESC] | [ESC, b'[' | b'O'] | [ESC, b'[', b'['] => true,
        [ESC, b'[', b'M', position @ ..] => position.len() < 3,
        _ if bytes.starts_with(PASTE) => false,
        // rxvt ends shifted keys with a dollar sign.
        [ESC, b'[' | b'O', .., last] => matches!(last, b' '..=b'?') && *last != b'$',
        _ => false,
    }
}

/// A report from outside the window, on which the parser's arithmetic would overflow.
fn is_mouse_at_zero(bytes: &[u8]) -> bool {
    let [ESC, b'[', fields @ .., b'm' | b'M'] = bytes else { return false };
    let is_zero = |field: &[u8]| !field.is_empty() && field.iter().all(|digit| *digit == b'0');
    !bytes.starts_with(PASTE) && fields.split(|byte| *byte == b';').skip(1).any(is_zero)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(code: KeyCode) -> Input {
        Input::Event(Event::Key(code.into()))
    }

    fn decoded<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Input> {
        let mut decoder = Decoder::default();
        chunks.into_iter().for_each(|chunk| decoder.feed(chunk, Instant::now(), LateBytes::Join));
        decoder.inputs.into()
    }

    /// What follows an Esc that was passed on `gap` earlier.
    fn after_escape(gap: Duration, rest: &[u8], late: LateBytes) -> Vec<Input> {
        let (mut decoder, start) = (Decoder::default(), Instant::now());
        decoder.feed(&[ESC], start, late);
        decoder.release_escape(start);
        decoder.feed(rest, start + gap, late);
        decoder.expire();
        decoder.inputs.into_iter().skip(1).collect()
    }

    #[test]
    fn a_sequence_reads_the_same_wherever_it_is_cut() {
        let typed = "\x1b[Aé\x1b\x1b[Z\x1b[200~a\x1b[Ab;0m\x1b[201~\x1b[<0;0;5Mq".as_bytes();
        let whole = decoded([typed]);
        let code =
            |input: &Input| if let Input::Event(Event::Key(key)) = input { Some(key.code) } else { None };
        assert_eq!(
            whole.iter().filter_map(code).collect::<Vec<_>>(),
            [KeyCode::Up, KeyCode::Char('é'), KeyCode::Esc, KeyCode::BackTab, KeyCode::Char('q')]
        );
        assert_eq!((whole.len(), &whole[4]), (6, &Input::Event(Event::Paste("a\x1b[Ab;0m".into()))));
        assert_eq!(decoded(typed.chunks(1)), whole);
    }

    #[test]
    fn a_sequence_that_never_ends_does_not_swallow_the_keyboard() {
        assert_eq!(decoded([&b"\x1b[<1;\x1b[B"[..]]), [key(KeyCode::Down)]);
        assert_eq!(decoded([&b"\x1b[1;\r"[..]]), [key(KeyCode::Enter)]);
        assert!(!decoded([&b"\x1b[?"[..], &[b'q'; 100]]).is_empty());
    }

    #[test]
    fn late_bytes_join_their_escape_unless_a_child_has_it_or_they_are_too_late() {
        let (second, typed) = (Duration::from_secs(1), [key(KeyCode::Char('[')), key(KeyCode::Char('a'))]);
        assert_eq!(after_escape(second, b"[A", LateBytes::Join), [Input::EscapeWithdrawn, key(KeyCode::Up)]);
        assert_eq!(after_escape(second, b"[a", LateBytes::PassOn), typed);
        assert_eq!(after_escape(second * 2, b"[a", LateBytes::Join), typed);
        assert_eq!(
            after_escape(second, b"[", LateBytes::Join),
            [Input::NextMayBeAlt, key(KeyCode::Char('['))]
        );
    }
}
