//! Writes cells as escape sequences. crossterm writes even the sixteen basic colours in a form that only
//! 256-colour terminals understand.

use std::io::{self, Write};

use ratatui::buffer::Cell;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

const ATTRIBUTES: [(Modifier, u8); 7] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
    (Modifier::HIDDEN, 8),
    (Modifier::CROSSED_OUT, 9),
];

/// Starts and ends in the terminal's default style.
pub fn write<'a>(out: &mut impl Write, cells: impl Iterator<Item = (u16, u16, &'a Cell)>) -> io::Result<()> {
    let plain = (Color::Reset, Color::Reset, Modifier::empty());
    let (mut style, mut cursor) = (plain, None);
    for (x, y, cell) in cells {
        if cursor != Some((x, y)) {
            write!(out, "\x1b[{};{}H", y + 1, x + 1)?;
        }
        if style != (cell.fg, cell.bg, cell.modifier) {
            style = (cell.fg, cell.bg, cell.modifier);
            write!(out, "\x1b[0")?;
            for (_, code) in ATTRIBUTES.iter().filter(|(attribute, _)| cell.modifier.contains(*attribute)) {
                write!(out, ";{code}")?;
            }
            write_colour(out, cell.fg, 30)?;
            write_colour(out, cell.bg, 40)?;
            write!(out, "m")?;
        }
        out.write_all(cell.symbol().as_bytes())?;
        // A terminal may disagree on the width of a rare character. Placing the next cell by its
        // coordinates keeps such text from pushing a border aside.
        cursor = has_a_certain_width(cell.symbol()).then(|| (x + cell.symbol().width() as u16, y));
    }
    if style == plain { Ok(()) } else { write!(out, "\x1b[0m") }
}

/// `base` is 30 for the text and 40 for the background.
fn write_colour(out: &mut impl Write, colour: Color, base: u8) -> io::Result<()> {
    use Color::*;
    const BASIC: [Color; 16] = [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ];
    let index = match colour {
        Rgb(red, green, blue) => return write!(out, ";{};2;{red};{green};{blue}", base + 8),
        Indexed(index) => Some(index),
        named => BASIC.iter().position(|basic| *basic == named).map(|index| index as u8),
    };
    match index {
        Some(index @ 0..8) => write!(out, ";{}", base + index),
        Some(index @ 8..16) => write!(out, ";{}", base + 60 + index - 8),
        Some(index) => write!(out, ";{};5;{index}", base + 8),
        None => Ok(()),
    }
}

/// Latin, Greek, Cyrillic, and the lines and shapes that the deck draws with.
fn has_a_certain_width(symbol: &str) -> bool {
    symbol.chars().all(
        |character| matches!(character, ..'\u{300}' | '\u{370}'..'\u{483}' | '─'..='◯' | '✓' | '✗' | '…'),
    )
}
