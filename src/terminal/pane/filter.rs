//! Cuts a program's output into small, complete tokens, wherever the reads happened to split it.
//!
//! Control strings end here. OSC 52 becomes a request for the gate; titles, hyperlinks, images and
//! passthrough are skipped without being stored. The emulator's parser only ever sees one whole, short
//! sequence at a time, so it cannot disagree with the filter about where a string begins.

use super::clipboard_request::{Collector, Request};

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;
const DEL: u8 = 0x7f;
const ST_8BIT: u8 = 0x9c;
const OSC_8BIT: u8 = 0x9d;

/// Room for the 32 parameters that the emulator reads. A longer sequence is ignored.
const MAX_SEQUENCE_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// Printable ASCII.
    Text(&'a [u8]),
    /// Anything printable beyond ASCII.
    Character(char),
    /// A C0 control other than ESC.
    Control(u8),
    /// A whole escape or control sequence, from its ESC to its final byte.
    Sequence(&'a [u8]),
    Clipboard(Request),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ParseState {
    #[default]
    Ground,
    Utf8,
    Escape,
    Csi,
    /// After an 8-bit OSC, which counts only before a digit: in mis-encoded text it is a common accident.
    MaybeOsc,
    Osc,
    OscEscape,
    /// In a DCS, SOS, PM or APC string.
    Opaque,
    OpaqueEscape,
}

#[derive(Default)]
pub struct Filter {
    state: ParseState,
    /// The unfinished sequence or character.
    pending: Vec<u8>,
    osc: Collector,
    /// The last byte of the string so far, to tell an 8-bit terminator from the middle of a character.
    previous: u8,
}

impl Filter {
    pub fn feed(&mut self, mut output: &[u8], mut emit: impl FnMut(Token)) {
        while let Some(&byte) = output.first() {
            let taken = if self.state == ParseState::Ground && is_printable(byte) {
                let length = output.iter().take_while(|&&byte| is_printable(byte)).count();
                emit(Token::Text(&output[..length]));
                length
            } else {
                usize::from(self.step(byte, &mut emit))
            };
            output = &output[taken..];
        }
    }

    /// Returns false if `byte` only ended something, and must be read again in the new place.
    #[inline]
    fn step(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> bool {
        match (self.state, byte) {
            (ParseState::Utf8, _) => return self.continue_character(byte, emit),
            (ParseState::MaybeOsc, _) => {
                self.enter(if byte.is_ascii_digit() { ParseState::Osc } else { ParseState::Ground });
                return false;
            }
            (_, CAN | SUB) => self.enter(ParseState::Ground),

            (ParseState::Osc, ESC) => self.state = ParseState::OscEscape,
            (ParseState::Osc, BEL) | (ParseState::OscEscape, b'\\') => self.end_osc(emit),
            (ParseState::Osc, ST_8BIT) if self.is_between_characters() => self.end_osc(emit),
            (ParseState::Osc, _) => {
                self.previous = byte;
                self.osc.push(byte).into_iter().for_each(|request| emit(Token::Clipboard(request)));
            }

            (ParseState::Opaque, ESC) => self.state = ParseState::OpaqueEscape,
            (ParseState::Opaque, ST_8BIT) if self.is_between_characters() => self.enter(ParseState::Ground),
            (ParseState::OpaqueEscape, b'\\') => self.enter(ParseState::Ground),
            // Passthrough wraps a string in a string: tmux doubles each ESC, and screen leaves it single.
            (ParseState::Opaque, _) | (ParseState::OpaqueEscape, ESC | b']' | b'P' | b'X' | b'^' | b'_') => {
                (self.state, self.previous) = (ParseState::Opaque, byte);
            }

            // Any other sequence abandons the string, so a stray introducer cannot mute the pane for good.
            (ParseState::OscEscape | ParseState::OpaqueEscape, _) => {
                self.begin_escape();
                return false;
            }

            (_, ESC) => self.begin_escape(),
            (_, 0..0x20) => emit(Token::Control(byte)),
            (_, DEL) => {}

            (ParseState::Ground, OSC_8BIT) => self.state = ParseState::MaybeOsc,
            (ParseState::Ground, 0xc2..=0xf4) => {
                self.enter(ParseState::Utf8);
                self.pending.push(byte);
            }
            (ParseState::Ground, _) => emit(Token::Character(char::REPLACEMENT_CHARACTER)),

            (ParseState::Escape | ParseState::Csi, 0x80..) => {
                self.enter(ParseState::Ground);
                return false;
            }
            (ParseState::Escape, b']') if self.pending == [ESC] => self.enter(ParseState::Osc),
            (ParseState::Escape, b'P' | b'X' | b'^' | b'_') if self.pending == [ESC] => {
                self.enter(ParseState::Opaque)
            }
            (ParseState::Escape, b'[') if self.pending == [ESC] => {
                self.pending.push(byte);
                self.state = ParseState::Csi;
            }
            (ParseState::Escape, 0x20..0x30) | (ParseState::Csi, 0x20..0x40) => {
                if self.pending.len() < MAX_SEQUENCE_BYTES {
                    self.pending.push(byte);
                }
            }
            (ParseState::Escape | ParseState::Csi, _) => {
                if self.pending.len() < MAX_SEQUENCE_BYTES {
                    self.pending.push(byte);
                    emit(Token::Sequence(&self.pending));
                }
                self.state = ParseState::Ground;
            }
        }
        true
    }

    fn enter(&mut self, state: ParseState) {
        if matches!(self.state, ParseState::Osc | ParseState::OscEscape) {
            self.osc = Collector::default();
        }
        (self.state, self.previous) = (state, 0);
        self.pending.clear();
    }

    fn begin_escape(&mut self) {
        self.enter(ParseState::Escape);
        self.pending.push(ESC);
    }

    /// True after ASCII, and after the byte that starts a C1 control's UTF-8 form.
    fn is_between_characters(&self) -> bool {
        self.previous.is_ascii() || self.previous == 0xc2
    }

    fn end_osc(&mut self, emit: &mut impl FnMut(Token)) {
        std::mem::take(&mut self.osc)
            .finish()
            .into_iter()
            .for_each(|request| emit(Token::Clipboard(request)));
        self.enter(ParseState::Ground);
    }

    fn continue_character(&mut self, byte: u8, emit: &mut impl FnMut(Token)) -> bool {
        let continues = byte & 0xc0 == 0x80;
        if continues {
            self.pending.push(byte);
            if self.pending.len() < self.pending[0].leading_ones() as usize {
                return true;
            }
        }
        self.state = ParseState::Ground;
        match str::from_utf8(&self.pending).ok().and_then(|text| text.chars().next()) {
            Some('\u{9d}') => self.state = ParseState::MaybeOsc,
            Some('\u{80}'..='\u{9f}') => {}
            decoded => emit(Token::Character(decoded.unwrap_or(char::REPLACEMENT_CHARACTER))),
        }
        continues
    }
}

fn is_printable(byte: u8) -> bool {
    (0x20..DEL).contains(&byte)
}
