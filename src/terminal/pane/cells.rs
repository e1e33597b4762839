//! Turns the emulator's grid into text and screen cells. The screen, a selection and the transcript all read
//! cells through `glyph`, so what is copied is what was shown.

use std::ops::Range;

use alacritty_terminal::grid::{Dimensions, Grid, Row};
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi;
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};

use crate::base::text;

/// Appends what the cell at `column` shows, and returns how many columns that takes.
fn glyph(row: &Row<Cell>, column: usize, shown: &mut String) -> usize {
    let cell = &row[Column(column)];
    if cell.c == '\t' || cell.flags.intersects(Flags::HIDDEN | Flags::WIDE_CHAR_SPACER) {
        shown.push(' ');
        return 1;
    }
    if matches!(cell.c, ' '..='~') && cell.extra.is_none() {
        shown.push(cell.c);
        return 1;
    }
    let spacer = row[..].get(column + 1).is_some_and(|next| next.flags.contains(Flags::WIDE_CHAR_SPACER));
    let width = if spacer && cell.flags.contains(Flags::WIDE_CHAR) { 2 } else { 1 };
    let start = shown.len();
    // A glyph wider than its cells would push the rest of the row out of the pane.
    let fits = |shown: &String| usize::from(shown[start..].cell_width()) == width;
    shown.push(flag_letter(cell.c).unwrap_or(cell.c));
    if text::is_hidden(cell.c) || !fits(shown) {
        shown.replace_range(start.., "\u{fffd}");
        return 1;
    }
    for &mark in cell.zerowidth().unwrap_or_default() {
        shown.push(mark);
        if text::is_hidden(mark) || !fits(shown) {
            shown.pop();
        }
    }
    width
}

/// Terminals disagree on the width of a regional indicator, so a flag shows as its two letters.
fn flag_letter(character: char) -> Option<char> {
    let index = u32::from(character).checked_sub(0x1f1e6).filter(|&index| index < 26)?;
    char::from_u32(u32::from('A') + index)
}

/// Appends part of a row. Returns true if that ends a line, and false if the line wraps onto the next row.
pub fn append_row(row: &Row<Cell>, columns: Range<usize>, shown: &mut String) -> bool {
    let (start, mut column) = (shown.len(), columns.start);
    while column < columns.end {
        let is_padding = row[Column(column)].flags.contains(Flags::LEADING_WIDE_CHAR_SPACER);
        column += if is_padding { 1 } else { glyph(row, column, shown) };
    }
    let wraps = row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
    if !wraps {
        shown.truncate(start + shown[start..].trim_end_matches(' ').len());
    }
    !wraps
}

/// Draws the rows in view. A cell that `highlight` gives a style has that style and none of its own.
pub fn render(
    grid: &Grid<Cell>,
    area: Rect,
    buffer: &mut Buffer,
    highlight: impl Fn(Point) -> Option<Style>,
) {
    let visible = area.intersection(buffer.area);
    visible.positions().for_each(|position| buffer[position].reset());
    let mut symbol = String::new();
    for y in visible.top()..visible.bottom().min(area.y.saturating_add(grid.screen_lines() as u16)) {
        let line = Line(i32::from(y - area.y) - grid.display_offset() as i32);
        let (row, mut column) = (&grid[line], usize::from(visible.x - area.x));
        let end = row.len().min(usize::from(visible.right() - area.x));
        while column < end {
            symbol.clear();
            let width = glyph(row, column, &mut symbol);
            let style = highlight(Point::new(line, Column(column))).unwrap_or(style(&row[Column(column)]));
            let symbol = if column + width <= end { &symbol } else { " " };
            buffer[(area.x + column as u16, y)].set_symbol(symbol).set_style(style);
            column += width;
        }
    }
}

/// Where `point` is on the screen, if it is in view.
pub fn locate(grid: &Grid<Cell>, point: Point, area: Rect) -> Option<Position> {
    let y = u16::try_from(point.line.0 + grid.display_offset() as i32).ok()?;
    let position = Position::new(area.x.checked_add(point.column.0 as u16)?, area.y.checked_add(y)?);
    area.contains(position).then_some(position)
}

fn style(cell: &Cell) -> Style {
    const MODIFIERS: [(Flags, Modifier); 6] = [
        (Flags::BOLD, Modifier::BOLD),
        (Flags::DIM, Modifier::DIM),
        (Flags::ITALIC, Modifier::ITALIC),
        (Flags::ALL_UNDERLINES, Modifier::UNDERLINED),
        (Flags::INVERSE, Modifier::REVERSED),
        (Flags::STRIKEOUT, Modifier::CROSSED_OUT),
    ];
    let set = MODIFIERS.into_iter().filter(|&(flags, _)| cell.flags.intersects(flags));
    let modifiers = set.map(|(_, modifier)| modifier).collect();
    Style::new().fg(colour(cell.fg)).bg(colour(cell.bg)).add_modifier(modifiers)
}

fn colour(colour: ansi::Color) -> Color {
    match colour {
        ansi::Color::Spec(ansi::Rgb { r, g, b }) => Color::Rgb(r, g, b),
        ansi::Color::Indexed(index) => Color::Indexed(index),
        // The sixteen palette colours come first; the rest are the terminal's defaults.
        ansi::Color::Named(name) => u8::try_from(name as usize).map_or(Color::Reset, Color::Indexed),
    }
}
