//! State to cells. Nothing here does I/O or reads a clock, and all text passes through [`wrap`].

mod badges;
mod cells;
mod detail;
mod detail_page;
mod document;
mod footer;
mod header;
mod launcher;
mod list;
mod map;
mod markdown;
mod overview;
mod panels;
mod popup;
mod results;
mod row;
mod sandbox;
mod source;
mod spending;
mod subagents;
mod timeline;
mod wrap;

use std::collections::BTreeMap;
use std::time::Instant;

pub use cells::Repertoire;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::deck::app::App;
use crate::deck::app::mouse::{Geometry, Spot};
use crate::deck::app::panes::PaneId;
use crate::deck::config::theme::Theme;
use crate::terminal::pane::Pane;

/// How the deck looks, and what is kept between frames to draw them faster.
pub struct Screen {
    theme: Theme,
    repertoire: Repertoire,
    detail: detail::Cache,
}

/// One frame being drawn.
struct Canvas<'a> {
    app: &'a App,
    theme: &'a Theme,
    terminals: &'a BTreeMap<PaneId, Pane>,
    /// For the countdown of a held clipboard write.
    instant: Instant,
    buffer: &'a mut Buffer,
    geometry: Geometry,
    cursor: Option<Position>,
}

impl Screen {
    pub fn new(theme: Theme, repertoire: Repertoire) -> Self {
        Self { theme, repertoire, detail: detail::Cache::default() }
    }

    /// Draws a frame, tells the app where things landed, and returns where the cursor shows.
    pub fn draw(
        &mut self,
        app: &mut App,
        terminals: &BTreeMap<PaneId, Pane>,
        instant: Instant,
        buffer: &mut Buffer,
    ) -> Option<Position> {
        let area = buffer.area;
        let mut canvas = Canvas::new(app, &self.theme, terminals, instant, buffer);
        let body = header::draw(&mut canvas, area);
        let body = footer::draw(&mut canvas, body);
        match &app.launcher {
            Some(launcher) => launcher::draw(&mut canvas, body, launcher),
            None => panels::draw(&mut canvas, body, &mut self.detail),
        }
        popup::draw(&mut canvas, body);
        let Canvas { geometry, cursor, .. } = canvas;
        cells::finish(buffer, self.repertoire);
        app.drawn(geometry);
        cursor.filter(|at| area.contains(*at))
    }

    /// The first line of a screen of `area`, where the clock is.
    pub fn draw_first_line(&self, app: &App, instant: Instant, area: Rect, line: &mut Buffer) {
        header::first_line(&mut Canvas::new(app, &self.theme, &BTreeMap::new(), instant, line), area);
        cells::finish(line, self.repertoire);
    }

    /// The screen before any run exists.
    pub fn draw_waiting(&self, root: &std::path::Path, buffer: &mut Buffer) {
        let area = buffer.area;
        buffer.set_style(area, self.theme.style("text"));
        let mut page = detail_page::DetailPage::new(area.width.saturating_sub(4).min(72), &self.theme);
        page.styled("heading", "Waiting for a run");
        page.blank();
        page.text(format!(
            "There is none under {} or in this repository yet.",
            crate::base::text::path(root)
        ));
        page.text("The deck opens the first one that appears.");
        page.blank();
        page.fields([
            ("auditdeck doctor".into(), "checks that this machine is ready for an audit".into()),
            ("auditdeck demo".into(), "plays a sample audit".into()),
            ("auditdeck PATH".into(), "opens a run that lies elsewhere".into()),
            ("q".into(), "quits".into()),
        ]);
        let (left, top) =
            ((area.width - page.width) / 2, area.height.saturating_sub(page.lines.len() as u16) / 2);
        for (line, y) in page.lines.iter().zip(top..area.height) {
            buffer.set_line(left, y, line, page.width);
        }
        cells::finish(buffer, self.repertoire);
    }
}

impl Theme {
    fn span(&self, key: &str, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self.style(key))
    }
}

impl<'a> Canvas<'a> {
    fn new(
        app: &'a App,
        theme: &'a Theme,
        terminals: &'a BTreeMap<PaneId, Pane>,
        instant: Instant,
        buffer: &'a mut Buffer,
    ) -> Self {
        buffer.set_style(buffer.area, theme.style("text"));
        Self { app, theme, terminals, instant, buffer, geometry: Geometry::default(), cursor: None }
    }

    /// Draws wrapped lines from the top of `area`, as far as they fit.
    fn lines<'l>(&mut self, area: Rect, lines: impl IntoIterator<Item = &'l Line<'static>>) {
        for (line, row) in lines.into_iter().zip(area.intersection(self.buffer.area).rows()) {
            self.buffer.set_style(row, line.style);
            self.buffer.set_line(row.x, row.y, line, row.width);
        }
    }

    /// Draws spans on one line, cut to fit, and returns the cells that they took.
    fn line(&mut self, area: Rect, spans: impl IntoIterator<Item = Span<'static>>) -> Rect {
        let line = wrap::clip(spans, area.width);
        self.lines(area, [&line]);
        Rect { width: (line.width() as u16).min(area.width), height: area.height.min(1), ..area }
    }

    fn fill(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    fn spot(&mut self, area: Rect, spot: Spot) {
        self.geometry.spots.push((area, spot));
    }
}

/// The first `height` rows of `area`, and the rest.
fn split_top(area: Rect, height: u16) -> (Rect, Rect) {
    let height = height.min(area.height);
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// The first `width` columns of `area`, and the rest.
fn split_left(area: Rect, width: u16) -> (Rect, Rect) {
    let width = width.min(area.width);
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}
