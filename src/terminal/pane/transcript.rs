//! What a pane showed, as bounded plain text.
//!
//! The grid is the record, so recording costs nothing while output flows. Rows are copied out only when
//! the grid is about to lose them.

use std::ops::Range;

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Cell;
use serde::{Deserialize, Serialize};

use super::cells;
use super::emulator::SCROLLBACK;

pub const HEAD_BYTES: usize = 64 << 10;
pub const TAIL_BYTES: usize = 192 << 10;
pub const GAP: &str = "\n[... output left out ...]\n";

/// One sequence can scroll a whole screen, so the scrollback counts as full this early.
const NEARLY_FULL: usize = SCROLLBACK - 512;

/// How many first and last rows are kept of a scrollback that overflowed. They never overlap.
const OPENING_ROWS: i32 = 1000;
const CLOSING_ROWS: i32 = 3000;

/// Text without control characters but newline, in which wrapped rows are joined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transcript {
    pub text: String,
    /// Whether the middle is missing. A line in `text` marks the place.
    pub cut: bool,
}

#[derive(Clone, Default)]
pub struct Recorder {
    head: String,
    tail: String,
    /// Whether something is missing between `head` and `tail`.
    cut: bool,
    /// Whether the opening of the present scrollback has been kept, and its middle given up.
    overflowed: bool,
}

impl Recorder {
    /// Call after anything that may have scrolled.
    #[inline]
    pub fn watch(&mut self, grid: &Grid<Cell>) {
        if !self.overflowed && grid.history_size() >= NEARLY_FULL {
            let top = grid.topmost_line().0;
            self.keep(grid, top..top + OPENING_ROWS);
            self.tail.clear();
            (self.cut, self.overflowed) = (true, true);
        }
    }

    /// Call before the scrollback is erased.
    pub fn keep_scrollback(&mut self, grid: &Grid<Cell>) {
        let top = grid.topmost_line().0;
        self.keep(grid, if self.overflowed { top.max(-CLOSING_ROWS) } else { top }..0);
        self.overflowed = false;
    }

    /// Call before the scrollback and the screen are erased.
    pub fn keep_everything(&mut self, grid: &Grid<Cell>) {
        self.keep_scrollback(grid);
        let last_used = (0..grid.screen_lines() as i32).rfind(|&line| !grid[Line(line)].is_clear());
        self.keep(grid, 0..last_used.map_or(0, |line| line + 1));
    }

    pub fn finish(mut self) -> Transcript {
        self.trim_tail();
        let text = if self.cut {
            [self.head.strip_suffix('\n').unwrap_or(&self.head), GAP, &self.tail].concat()
        } else {
            self.head + &self.tail
        };
        Transcript { text, cut: self.cut }
    }

    fn keep(&mut self, grid: &Grid<Cell>, lines: Range<i32>) {
        let mut row = String::new();
        for line in lines {
            row.clear();
            if cells::append_row(&grid[Line(line)], 0..grid.columns(), &mut row) {
                row.push('\n');
            }
            let fits_head = !self.cut && self.tail.is_empty() && self.head.len() + row.len() <= HEAD_BYTES;
            if fits_head { &mut self.head } else { &mut self.tail }.push_str(&row);
            if self.tail.len() > 2 * TAIL_BYTES {
                self.trim_tail();
            }
        }
    }

    fn trim_tail(&mut self) {
        if self.tail.len() > TAIL_BYTES {
            let excess = self.tail.ceil_char_boundary(self.tail.len() - TAIL_BYTES);
            let rest_of_line = self.tail[excess..].bytes().take(1024).position(|byte| byte == b'\n');
            self.tail.drain(..excess + rest_of_line.map_or(0, |length| length + 1));
            self.cut = true;
        }
    }
}
