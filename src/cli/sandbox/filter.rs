//! Turns a command's output into text that cannot drive a terminal.
//!
//! Escape sequences are dropped. Of the control characters only line feed, tab, carriage return and
//! backspace pass, none of which can leave the present line upwards. Other hidden characters are spelled out.

use crate::base::text;

#[derive(Default)]
pub struct Filter {
    state: State,
    /// The start of a character that the last chunk cut in two.
    partial: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Escape,
    ControlSequence,
    /// An OSC, DCS, SOS, PM or APC.
    String,
}

impl Filter {
    pub fn pass(&mut self, bytes: &[u8]) -> String {
        let mut bytes = [&self.partial, bytes].concat();
        let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_cut = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        self.partial = bytes.split_off(bytes.len() - if is_cut { tail.len() } else { 0 });

        let kept: String =
            String::from_utf8_lossy(&bytes).chars().filter(|character| self.keeps(*character)).collect();
        let mut shown = String::with_capacity(kept.len());
        for piece in kept.split_inclusive(['\r', '\x08']) {
            let plain = piece.trim_end_matches(['\r', '\x08']);
            shown += &text::visible(plain);
            shown += &piece[plain.len()..];
        }
        shown
    }

    fn keeps(&mut self, character: char) -> bool {
        let was_text = self.state == State::Text;
        self.state = match (self.state, character) {
            // A sequence that never ends may hide one line, and no more.
            (_, '\n' | '\x18' | '\x1a' | '\u{9c}') => State::Text,
            (_, '\x1b') => State::Escape,
            (_, '\u{9b}') | (State::Escape, '[') => State::ControlSequence,
            (_, '\u{90}' | '\u{98}' | '\u{9d}'..='\u{9f}') | (State::Escape, ']' | 'P' | 'X' | '^' | '_') => {
                State::String
            }
            (State::Escape, ' '..='/') | (State::ControlSequence, ' '..='?') => self.state,
            (State::String, _) if character != '\x07' => State::String,
            _ => State::Text,
        };
        character == '\n' || (was_text && self.state == State::Text && character != '\x07')
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn sequences_go_and_text_stays_wherever_the_stream_is_cut() {
        let input = "a\x1b[1;31mé\x1b[0m\x1b]52;c;eA==\x07b\x1bP$qm\x1b\\\u{9d}0;t\u{9c}\x1b(B語\r\x08\t\x1b]0;\n\u{202e}";
        for cut in 0..input.len() {
            let (mut filter, (head, tail)) = (Filter::default(), input.as_bytes().split_at(cut));
            assert_eq!(filter.pass(head) + &filter.pass(tail), "aéb語\r\x08\t\n\\u{202e}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_bytes_become_a_control_character(chunks in prop::collection::vec(any::<Vec<u8>>(), 0..8)) {
            let mut filter = Filter::default();
            let shown: String = chunks.iter().map(|chunk| filter.pass(chunk)).collect();
            prop_assert!(shown.chars().all(|character| !character.is_control() || "\n\r\t\x08".contains(character)));
        }
    }
}
