//! The sequence that sets a terminal's clipboard, in the form that the programs on its way let through.

use std::fs;

use base64::Engine;

/// GNU screen passes on the content of a DCS string, but only of a short one.
const SCREEN_CHUNK_BYTES: usize = 200;
/// mosh cuts an OSC string off at 16 KiB, which would put half a text on the clipboard.
const MOSH_MAX_BYTES: usize = 16 << 10;
const MAX_ANCESTORS: usize = 64;

/// What reads a terminal's output first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Terminal,
    LinuxConsole,
    Screen,
    /// Both set `TERM=screen` or `screen-256color`, and across SSH nothing else tells them apart.
    ScreenOrTmux,
}

#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    pub program: Program,
    pub is_behind_mosh: bool,
}

impl Receiver {
    /// For the terminal of `process`, which has `term` as its `TERM`.
    pub fn of(term: &str, process: u32) -> Self {
        let program = match term {
            "linux" => Program::LinuxConsole,
            _ if term.starts_with("screen.") => Program::Screen,
            _ if term.starts_with("screen") => Program::ScreenOrTmux,
            _ => Program::Terminal,
        };
        Self { program, is_behind_mosh: descends_from("mosh-server", process) }
    }

    /// The error says why `text` cannot arrive.
    pub fn sequence(self, text: &str) -> Result<Vec<u8>, Unsendable> {
        // mosh takes only the selection `c`, and screen only BEL as the end.
        let content = format!("52;c;{}", base64::engine::general_purpose::STANDARD.encode(text));
        if self.is_behind_mosh && content.len() > MOSH_MAX_BYTES {
            return Err(Unsendable::TooLongForMosh);
        }
        let plain = format!("\x1b]{content}\x07").into_bytes();
        match self.program {
            Program::LinuxConsole => Err(Unsendable::LinuxConsole),
            Program::Terminal => Ok(plain),
            Program::Screen => Ok(wrap_for_screen(&plain)),
            Program::ScreenOrTmux => Ok([wrap_for_screen(&plain), plain].concat()),
        }
    }

    /// screen prints the rest of an OSC string that is too long for it.
    pub fn may_garble_the_screen(self) -> bool {
        self.program == Program::ScreenOrTmux
    }
}

/// Cuts `sequence` into DCS strings, whose contents screen joins again. `TERM` may be wrong about screen, so no
/// string may mean anything to another terminal: the ESC goes alone, and no string starts like a query or an
/// image, that is with `+`, a digit, `p` or `q`.
fn wrap_for_screen(sequence: &[u8]) -> Vec<u8> {
    let (mut wrapped, mut length) = (b"\x1bP".to_vec(), 0);
    for &byte in sequence {
        let may_start = byte.is_ascii_alphabetic() && !matches!(byte, b'p' | b'q');
        if byte == b']' || (length >= SCREEN_CHUNK_BYTES && may_start) {
            wrapped.extend(b"\x1b\\\x1bP");
            length = 0;
        }
        wrapped.push(byte);
        length += 1;
    }
    wrapped.extend(b"\x1b\\");
    wrapped
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsendable {
    #[error("mosh carries at most 12 kB")]
    TooLongForMosh,
    #[error("the Linux console has no clipboard")]
    LinuxConsole,
}

/// mosh sets no variable, so it is known only by its process. Without `/proc` the answer is no.
fn descends_from(name: &str, process: u32) -> bool {
    let status_of = |process: &str| fs::read_to_string(format!("/proc/{process}/status")).ok();
    let field =
        |status: &str, label| Some(status.lines().find_map(|it| it.strip_prefix(label))?.trim().to_owned());
    std::iter::successors(status_of(&process.to_string()), |status| status_of(&field(status, "PPid:")?))
        .take(MAX_ANCESTORS)
        .any(|status| field(&status, "Name:").is_some_and(|it| it == name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_turns_a_piece_for_screen_into_a_command() {
        // In base64 these have `+`, `p`, `q` and digits.
        let text = "~~~>>>jjjéääª".repeat(500);
        let receiver = Receiver { program: Program::Screen, is_behind_mosh: false };
        let wrapped = String::from_utf8(receiver.sequence(&text).unwrap()).unwrap();
        let pieces: Vec<_> =
            wrapped.split("\x1bP").skip(1).map(|it| it.strip_suffix("\x1b\\").unwrap()).collect();
        let plain = Receiver { program: Program::Terminal, ..receiver }.sequence(&text).unwrap();
        assert_eq!((pieces.concat().into_bytes(), pieces[0]), (plain, "\x1b"));
        for piece in pieces {
            assert!(
                piece.len() < 256 && !piece.starts_with(|it: char| "+pq".contains(it) || it.is_ascii_digit())
            );
        }
    }
}
