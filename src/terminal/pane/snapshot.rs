//! A frozen copy of the screen and its scrollback, to scroll, search and select in.
//!
//! The program keeps running, but cannot change the text after the user has seen it and before it is copied.

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::{Dimensions, Scroll};
use alacritty_terminal::index::{Boundary, Column, Direction, Line, Point, Side};
use alacritty_terminal::selection::{Selection, SelectionRange, SelectionType};
use alacritty_terminal::term::Term;
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::term::search::{Match, RegexIter, RegexSearch};
use alacritty_terminal::vi_mode::ViMotion;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
use ratatui::style::Style;

use super::cells;
use super::emulator::{self, Emulator, GridSize};

/// In the terminal's own colours, so that text painted like its background shows up once selected.
const SELECTED: Style = Style::new().reversed();
const MATCHED: Style = Style::new().reversed().bold();

pub struct Snapshot {
    term: Term<VoidListener>,
    search: Option<RegexSearch>,
}

impl Snapshot {
    pub fn of(emulator: &Emulator) -> Self {
        let mut term = Term::new(emulator::config(), &GridSize::from(emulator.size()), VoidListener);
        *term.grid_mut() = emulator.grid().clone();
        term.toggle_vi_mode();
        Self { term, search: None }
    }

    pub fn resize(&mut self, size: Size) {
        self.deselect();
        self.term.resize(GridSize::from(size));
    }

    /// How many rows the view is above the bottom, and how many it could be.
    pub fn depth(&self) -> (usize, usize) {
        (self.term.grid().display_offset(), self.term.history_size())
    }

    /// Positive rows go back in time.
    pub fn scroll(&mut self, rows: i32) {
        self.term.scroll_display(Scroll::Delta(rows));
    }

    /// Moves the view and the cursor together.
    pub fn page(&mut self, rows: i32) {
        let cursor = self.cursor();
        self.scroll(rows);
        self.go_to(Point::new(cursor.line - rows, cursor.column));
    }

    pub fn cursor(&self) -> Point {
        self.term.vi_mode_cursor.point
    }

    pub fn go_to(&mut self, point: Point) {
        let line = point.line.clamp(self.term.topmost_line(), self.term.bottommost_line());
        self.term.vi_goto_point(Point::new(line, point.column.min(self.term.last_column())));
    }

    pub fn go_to_top(&mut self) {
        self.go_to(Point::new(self.term.topmost_line(), Column(0)));
    }

    pub fn go_to_bottom(&mut self) {
        self.scroll(-(self.depth().0 as i32));
        self.go_to(self.term.grid().cursor.point);
    }

    pub fn step(&mut self, motion: ViMotion) {
        self.term.vi_motion(motion);
    }

    /// Puts the cursor on a cell of the view.
    pub fn point_at(&mut self, cell: Position) {
        self.go_to(Point::new(Line(i32::from(cell.y)) - self.depth().0, Column(cell.x.into())));
    }

    /// Starts a selection that follows the cursor.
    pub fn select(&mut self, kind: SelectionType) {
        self.term.selection.insert(Selection::new(kind, self.cursor(), Side::Left)).include_all();
    }

    pub fn deselect(&mut self) {
        self.term.selection = None;
    }

    pub fn is_selecting(&self) -> bool {
        self.term.selection.is_some()
    }

    /// The selected text, unless it is blank. It never ends in a newline, which would run it if pasted.
    pub fn selected_text(&self) -> Option<String> {
        let SelectionRange { start, end, .. } = self.selection()?;
        let mut text = String::new();
        for line in (start.line.0..=end.line.0).map(Line) {
            let from = if line == start.line { start.column.0 } else { 0 };
            let to = if line == end.line { end.column.0 + 1 } else { self.term.columns() };
            if cells::append_row(&self.term.grid()[line], from..to, &mut text) {
                text.push('\n');
            }
        }
        text.truncate(text.trim_end().len());
        (!text.is_empty()).then_some(text)
    }

    fn selection(&self) -> Option<SelectionRange> {
        let mut range = self.term.selection.as_ref()?.to_range(&self.term)?;
        if self.term.grid()[range.start].flags.contains(Flags::WIDE_CHAR_SPACER) {
            range.start.column.0 = range.start.column.saturating_sub(1);
        }
        Some(range)
    }

    /// Looks for `text` as it is, ignoring case unless it has a capital.
    pub fn set_search(&mut self, text: &str) {
        let literal = |character: char| match character {
            '<' | '>' => character.to_string(),
            _ if character.is_ascii_punctuation() => format!("\\{character}"),
            _ => character.to_string(),
        };
        let pattern: String = text.chars().map(literal).collect();
        self.search = if text.is_empty() { None } else { RegexSearch::new(&pattern).ok() };
    }

    pub fn has_search(&self) -> bool {
        self.search.is_some()
    }

    /// Moves to the next match beyond the cursor, around the ends. Returns whether there is one.
    pub fn find(&mut self, direction: Direction) -> bool {
        let origin = match direction {
            Direction::Left => self.cursor().sub(&self.term, Boundary::None, 1),
            Direction::Right => self.cursor().add(&self.term, Boundary::None, 1),
        };
        let Some(search) = &mut self.search else { return false };
        let found = self.term.search_next(search, origin, direction, Side::Left, None);
        found.map(|found| self.go_to(*found.start())).is_some()
    }

    fn matches_in_view(&mut self) -> Vec<Match> {
        let top = Line(0) - self.depth().0;
        let Some(search) = &mut self.search else { return Vec::new() };
        let end = Point::new(top + self.term.bottommost_line(), self.term.last_column());
        RegexIter::new(Point::new(top, Column(0)), end, Direction::Right, &self.term, search).collect()
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (selection, matches) = (self.selection(), self.matches_in_view());
        cells::render(self.term.grid(), area, buffer, |point| {
            if let Some(selection) = selection {
                return selection.contains(point).then_some(SELECTED);
            }
            let next = matches.get(matches.partition_point(|found| *found.end() < point))?;
            next.contains(&point).then_some(MATCHED)
        });
        cells::locate(self.term.grid(), self.cursor(), area)
    }
}
