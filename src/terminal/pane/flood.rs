//! A flood of plain text, most of which would scroll out of the scrollback before any frame showed it.
//!
//! Once a program has printed nothing but ASCII lines for longer than the scrollback, its output is put
//! aside for a moment, and only the lines that can still be seen afterwards are emulated.

use std::time::{Duration, Instant};

use super::emulator::{LARGEST, SCROLLBACK};

/// After this many lines, nothing from before them is left on any screen or in its scrollback.
const VISIBLE_LINES: usize = SCROLLBACK + LARGEST.height as usize;
const MAX_BYTES: usize = 4 << 20;
const MAX_DELAY: Duration = Duration::from_millis(50);

/// A flood that pauses for this long is over.
pub const LULL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Flood {
    /// Lines since the last byte that was not plain text.
    plain_lines: usize,
    backlog: Vec<u8>,
    since: Option<Instant>,
}

impl Flood {
    /// Puts `output` aside if it continues a flood. If not, the caller emulates the backlog and then it.
    ///
    /// `is_text` says that the output before the backlog did not end inside a sequence or a character.
    pub fn absorbs(&mut self, output: &[u8], is_text: bool, now: Instant) -> bool {
        // Without an early exit the scan vectorises.
        let is_plain =
            |all, byte: &u8| all & (matches!(byte, b' '..=b'~') | matches!(byte, b'\t' | b'\n' | b'\r'));
        if !is_text || !output.iter().fold(true, is_plain) {
            self.plain_lines = 0;
            return false;
        }
        // These first lines are emulated in full, so the transcript has its beginning.
        if self.plain_lines < VISIBLE_LINES {
            self.plain_lines += memchr::memchr_iter(b'\n', output).count();
            return false;
        }
        let since = *self.since.get_or_insert(now);
        let has_room = self.backlog.len() + output.len() <= MAX_BYTES && now < since + MAX_DELAY;
        if has_room {
            self.backlog.extend_from_slice(output);
        }
        has_room
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Hands over the end of the backlog that matters, and forgets all of it.
    pub fn drain(&mut self, emulate: impl FnOnce(&[u8])) {
        // Cutting before a carriage return makes the column independent of what was cut.
        let start = memchr::memmem::rfind_iter(&self.backlog, b"\r\n").nth(VISIBLE_LINES).unwrap_or(0);
        emulate(&self.backlog[start..]);
        self.backlog.clear();
        self.since = None;
    }
}

#[cfg(test)]
mod tests {
    use alacritty_terminal::grid::Dimensions;
    use alacritty_terminal::index::Line;
    use ratatui::layout::Size;

    use super::*;
    use crate::terminal::pane::ClipboardMode;
    use crate::terminal::pane::state::State;

    #[test]
    fn a_flood_leaves_the_same_screen_scrollback_and_transcript_for_less_work() {
        let lines: String =
            (0..30_000).map(|line| format!("{line}\t{}\r\n", "x".repeat(line % 23))).collect();
        for (opening, is_shortened) in [("", true), ("\x1b[41m\x1b[2;4r", true), ("\x1b]52;c;", false)] {
            let output = format!("{opening}{lines}\x1b[1mend");
            let [mut whole, mut short] =
                [(); 2].map(|()| State::new(Size::new(20, 5), ClipboardMode::Gesture));
            let (mut flood, now, mut emulated) = (Flood::default(), Instant::now(), 0);
            for chunk in output.as_bytes().chunks(4001) {
                whole.feed(chunk, now);
                if !flood.absorbs(chunk, short.expects_text(), now) {
                    flood.drain(|backlog| {
                        emulated += backlog.len() + chunk.len();
                        short.feed(&[backlog, chunk].concat(), now);
                    });
                }
            }
            assert_eq!(emulated < output.len() / 2, is_shortened, "{opening:?}");
            assert_eq!(short.emulator.transcript(), whole.emulator.transcript());
            let (short, whole) = (short.emulator.grid(), whole.emulator.grid());
            assert_eq!(
                (short.history_size(), short.cursor.point),
                (whole.history_size(), whole.cursor.point)
            );
            assert!((whole.topmost_line().0..5).all(|line| short[Line(line)] == whole[Line(line)]));
        }
    }
}
