//! Shortens a line that is too long to hold in memory, by validating and dropping the ends of its long strings.

/// How many bytes of each string are kept.
const MAX_STRING: usize = 128 * 1024;
const MAX_STRING_WHEN_HALF_FULL: usize = 256;
/// Dropped bytes are checked for UTF-8 in pieces of about this size.
const PIECE: usize = 4096;

pub struct Abridger {
    line: Vec<u8>,
    max_length: usize,
    state: State,
    /// How many more bytes of the current string are kept.
    allowance: usize,
    dropped: Option<Vec<u8>>,
    is_damaged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    InString,
    AfterBackslash,
    /// Inside a `\u` escape, with this many digits to go.
    InHex(u8),
}

impl Abridger {
    pub fn new(max_length: usize) -> Self {
        Self {
            line: Vec::new(),
            max_length,
            state: State::Outside,
            allowance: 0,
            dropped: None,
            is_damaged: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.is_damaged = self.is_damaged || bytes.iter().try_for_each(|byte| self.take(*byte)).is_none();
    }

    /// `None` if a string was invalid, or the line is still too long.
    pub fn finish(self) -> Option<Vec<u8>> {
        (!self.is_damaged && self.state == State::Outside).then_some(self.line)
    }

    fn take(&mut self, byte: u8) -> Option<()> {
        let starts_character = self.state == State::InString && byte & 0xC0 != 0x80;
        self.state = match (self.state, byte) {
            (State::Outside, b'"') => {
                self.allowance = if self.line.len() < self.max_length / 2 {
                    MAX_STRING
                } else {
                    MAX_STRING_WHEN_HALF_FULL
                };
                State::InString
            }
            (State::Outside, _) | (State::InString, b'"') => State::Outside,
            (State::InString, b'\\') => State::AfterBackslash,
            (State::InString, b' '..) => State::InString,
            (State::AfterBackslash, b'u') => State::InHex(4),
            (State::AfterBackslash, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => {
                State::InString
            }
            (State::InHex(1), _) if byte.is_ascii_hexdigit() => State::InString,
            (State::InHex(left), _) if byte.is_ascii_hexdigit() => State::InHex(left - 1),
            _ => return None,
        };
        let has_closed = self.state == State::Outside;
        if starts_character && self.allowance == 0 {
            let dropped = self.dropped.get_or_insert_default();
            if has_closed || dropped.len() >= PIECE {
                str::from_utf8(dropped).ok()?;
                dropped.clear();
            }
        }
        self.dropped.take_if(|_| has_closed);
        self.allowance = self.allowance.saturating_sub(1);
        let (kept, limit) =
            self.dropped.as_mut().map_or((&mut self.line, self.max_length), |it| (it, 2 * PIECE));
        kept.push(byte);
        (kept.len() <= limit).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::transcript::json::{Number, Text, parse, records};

    records! {
        Sample<'a> {
            "name" => name: Text<'a>,
            "count" => count: Number,
        }
    }

    #[test]
    fn abridging_keeps_the_fields_and_the_damage() {
        let abridged = |middle: &[u8]| {
            let (mut abridger, long) = (Abridger::new(1 << 20), "é\\n\\u00e9".repeat(60_000));
            [br#"{"name":"start"#, long.as_bytes(), middle, long.as_bytes(), br#"","count":7}"#]
                .iter()
                .for_each(|it| abridger.feed(it));
            abridger.finish()
        };
        let line = abridged(b"").unwrap();
        let sample: Sample = parse(&line).unwrap();
        assert!(
            line.len() < 200_000
                && sample.name.text().starts_with("starté\né")
                && sample.count.count() == Some(7)
        );
        assert_eq!([&b"\xff"[..], b"\\x", b"\x01", b"\""].map(abridged), [None, None, None, None]);
    }
}
