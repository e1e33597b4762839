//! alacritty_terminal, with a bound on everything that a program could otherwise make it spend.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::{Charsets, Dimensions, Grid};
use alacritty_terminal::index::Column;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::{Config, Osc52, Term, TermMode};
use alacritty_terminal::vte::ansi::{ClearMode, Handler, Processor, Timeout};
use ratatui::layout::Size;
use unicode_width::UnicodeWidthChar;

use super::transcript::{Recorder, Transcript};
use crate::base::text;

pub const SCROLLBACK: usize = 5000;

/// Combining marks on one cell. Real text needs two or three.
pub const MAX_MARKS: usize = 4;

/// Two columns hold a wide character.
const MIN_SIZE: Size = Size::new(2, 1);
const MAX_SIZE: Size = Size::new(1000, 500);

pub struct Emulator {
    term: Term<Replies>,
    parser: Processor<NoBuffering>,
    replies: Receiver<String>,
    recorder: Recorder,
    /// The character that the repeat sequence (REP) prints. Never a combining mark.
    last_printed: Option<char>,
    mid_update: bool,
}

impl Emulator {
    pub fn new(size: Size) -> Self {
        let (sender, replies) = mpsc::channel();
        Self {
            term: Term::new(config(), &GridSize::from(size), Replies(sender)),
            parser: Processor::new(),
            replies,
            recorder: Recorder::default(),
            last_printed: None,
            mid_update: false,
        }
    }

    pub fn grid(&self) -> &Grid<Cell> {
        self.term.grid()
    }

    pub fn mode(&self) -> TermMode {
        *self.term.mode()
    }

    pub fn size(&self) -> Size {
        Size::new(self.term.columns() as u16, self.term.screen_lines() as u16)
    }

    /// Whether the program has asked that no frame be shown yet.
    pub fn is_mid_update(&self) -> bool {
        self.mid_update
    }

    /// Returns whether the size changed.
    pub fn resize(&mut self, size: Size) -> bool {
        let grid_size = GridSize::from(size);
        let changes = grid_size.0 != self.size();
        if changes {
            self.term.resize(grid_size);
            self.watch_scrollback();
        }
        changes
    }

    /// Prints ASCII a row at a time, which is several times faster than a character at a time.
    pub fn print_text(&mut self, mut text: &[u8]) {
        self.last_printed = text.last().map(|&byte| char::from(byte));
        let is_plain = !self.mode().contains(TermMode::INSERT)
            && self.grid().cursor.charsets == Charsets::default()
            && self.grid().cursor.template.extra.is_none();
        while !text.is_empty() {
            let mut printed = if is_plain { self.fill_row(text) } else { 0 };
            if let Some(&byte) = text.get(printed) {
                self.term.input(char::from(byte));
                self.watch_scrollback();
                printed += 1;
            }
            text = &text[printed..];
        }
    }

    /// Stops before the cases that it leaves to the emulator: the last column, and wide characters to overwrite.
    fn fill_row(&mut self, text: &[u8]) -> usize {
        let grid = self.term.grid_mut();
        if grid.cursor.input_needs_wrap {
            return 0;
        }
        let (start, Cell { fg, bg, flags, .. }) = (grid.cursor.point, grid.cursor.template.clone());
        let end = grid.last_column().min(start.column + text.len());
        let mut filled = 0;
        for (cell, &byte) in grid[start.line][start.column..end].iter_mut().zip(text) {
            if cell.flags.intersects(Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER) || cell.extra.is_some() {
                break;
            }
            (cell.c, cell.fg, cell.bg, cell.flags) = (char::from(byte), fg, bg, flags);
            filled += 1;
        }
        grid.cursor.point.column += filled;
        filled
    }

    pub fn print(&mut self, character: char) {
        if character.width() != Some(0) {
            self.last_printed = Some(character);
        } else if text::is_hidden(character) || self.marks_before_cursor() >= MAX_MARKS {
            return;
        }
        self.term.input(character);
        self.watch_scrollback();
    }

    /// Counts on the cell itself, since a program can keep coming back to it.
    fn marks_before_cursor(&self) -> usize {
        let cursor = &self.grid().cursor;
        let row = &self.grid()[cursor.point.line];
        let mut column = cursor.point.column.saturating_sub(usize::from(!cursor.input_needs_wrap));
        if row[Column(column)].flags.contains(Flags::WIDE_CHAR_SPACER) {
            column = column.saturating_sub(1);
        }
        row[Column(column)].zerowidth().map_or(0, <[char]>::len)
    }

    pub fn control(&mut self, byte: u8) {
        match byte {
            b'\r' => self.term.carriage_return(),
            b'\n' => self.term.newline(),
            _ => self.parser.advance(&mut self.term, &[byte]),
        }
        self.watch_scrollback();
    }

    /// Applies one whole sequence, and returns the answers that it asked for.
    pub fn sequence(&mut self, sequence: &[u8]) -> impl Iterator<Item = String> {
        let columns = self.size().width;
        match (sequence, plain_csi(sequence)) {
            // These three loop as often as they are told to, so the count is capped at one row.
            (_, Some((count, b'b'))) => {
                if let Some(character) = self.last_printed {
                    (0..count.clamp(1, columns)).for_each(|_| self.print(character));
                }
            }
            (_, Some((count, b'I'))) => self.term.move_forward_tabs(count.clamp(1, columns)),
            (_, Some((count, b'Z'))) => self.term.move_backward_tabs(count.clamp(1, columns)),
            // The title stack.
            (_, Some((22 | 23, b't'))) => {}
            (_, Some((3, b'J'))) if !self.mode().contains(TermMode::ALT_SCREEN) => {
                self.recorder.keep_scrollback(self.term.grid());
                self.term.clear_screen(ClearMode::Saved);
            }
            (b"\x1bc", _) => {
                if self.mode().contains(TermMode::ALT_SCREEN) {
                    self.term.swap_alt();
                }
                self.recorder.keep_everything(self.term.grid());
                self.term.reset_state();
            }
            (b"\x1b[?2026h", _) => self.mid_update = true,
            (b"\x1b[?2026l", _) => self.mid_update = false,
            _ => self.parser.advance(&mut self.term, sequence),
        }
        self.watch_scrollback();
        self.replies.try_iter()
    }

    fn watch_scrollback(&mut self) {
        self.recorder.watch(self.term.grid());
    }

    pub fn transcript(&mut self) -> Transcript {
        let mut recorder = self.recorder.clone();
        if self.mode().contains(TermMode::ALT_SCREEN) {
            // The only way to the main screen is to switch to it, and switching back clears this one.
            let alternate = self.grid().clone();
            self.term.swap_alt();
            recorder.watch(self.grid());
            recorder.keep_everything(self.grid());
            self.term.swap_alt();
            *self.term.grid_mut() = alternate;
        }
        recorder.keep_everything(self.grid());
        recorder.finish()
    }
}

/// The first parameter and the final byte of a control sequence that has only numbers between them.
fn plain_csi(sequence: &[u8]) -> Option<(u16, u8)> {
    let (&action, parameters) = sequence.strip_prefix(b"\x1b[")?.split_last()?;
    let digits = parameters.iter().take_while(|byte| byte.is_ascii_digit());
    let first = digits.fold(0u16, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
    parameters.iter().all(|byte| matches!(byte, b'0'..=b';')).then_some((first, action))
}

pub fn config() -> Config {
    Config { scrolling_history: SCROLLBACK, osc52: Osc52::Disabled, ..Config::default() }
}

/// A size that the emulator can work with.
pub struct GridSize(Size);

impl From<Size> for GridSize {
    fn from(size: Size) -> Self {
        let width = size.width.clamp(MIN_SIZE.width, MAX_SIZE.width);
        Self(Size::new(width, size.height.clamp(MIN_SIZE.height, MAX_SIZE.height)))
    }
}

impl Dimensions for GridSize {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.0.height.into()
    }

    fn columns(&self) -> usize {
        self.0.width.into()
    }
}

/// Passes on the emulator's own answers to queries. Its other events concern a window that is not there.
struct Replies(Sender<String>);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            let _ = self.0.send(reply);
        }
    }
}

/// The parser would store up to 2 MiB of a synchronized update and apply it in one go, under the lock.
#[derive(Default)]
struct NoBuffering;

impl Timeout for NoBuffering {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}
