//! From an offset in a text to its line and column.

use std::fmt;

/// Both count from 1. A column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn of(offset: usize, text: &str) -> Self {
        Self::START.after(&text[..text.floor_char_boundary(offset)])
    }

    /// Where `text` ends if it starts here.
    pub fn after(self, text: &str) -> Self {
        match text.rsplit_once('\n') {
            Some((_, last)) => Self {
                line: self.line + memchr::memchr_iter(b'\n', text.as_bytes()).count(),
                column: last.chars().count() + 1,
            },
            None => Self { column: self.column + text.chars().count(), ..self },
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

/// Positions at regular offsets of a text, which make many look-ups fast, even in a file of one long line.
#[derive(Debug)]
pub struct Positions(Vec<Position>);

impl Positions {
    const STRIDE: usize = 2048;

    pub fn of(text: &str) -> Self {
        let mut checkpoints = vec![Position::START];
        for index in 0..text.len() / Self::STRIDE {
            checkpoints.push(checkpoints[index].after(Self::since(index, (index + 1) * Self::STRIDE, text)));
        }
        Self(checkpoints)
    }

    /// `text` is the one that the checkpoints were computed for.
    pub fn at(&self, offset: usize, text: &str) -> Position {
        let index = offset.min(text.len()) / Self::STRIDE;
        self.0[index].after(Self::since(index, offset, text))
    }

    fn since(checkpoint: usize, offset: usize, text: &str) -> &str {
        &text[text.floor_char_boundary(checkpoint * Self::STRIDE)..text.floor_char_boundary(offset)]
    }
}
