//! Draws a frame: the header, the current view's panels, the hint bar and any popup.
//!
//! Nothing here does I/O or reads a clock, and all text passes through [`wrap`].

mod detail;
mod footer;
mod header;
mod launcher;
mod pane;
mod panels;
mod poc_order;
mod popup;

use std::collections::BTreeMap;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::deck::app::App;
use crate::deck::app::canvas::Canvas;
use crate::deck::config::theme::Theme;
use crate::deck::list::PaneId;
use crate::deck::widgets::cells;
use crate::deck::widgets::detail_page::DetailPage;
use crate::terminal::pane::Pane;

pub use crate::deck::widgets::cells::Capabilities;

/// How the deck looks, and what is kept between frames to draw them faster.
pub struct Screen {
    theme: Theme,
    capabilities: Capabilities,
    detail: detail::Cache,
}

impl Screen {
    pub fn new(theme: Theme, capabilities: Capabilities) -> Self {
        Self { theme, capabilities, detail: detail::Cache::default() }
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
        cells::finish(buffer, self.capabilities);
        app.drawn(geometry);
        cursor.filter(|at| area.contains(*at))
    }

    /// The first line of a screen of `area`, where the clock is.
    pub fn draw_first_line(&self, app: &App, instant: Instant, area: Rect, line: &mut Buffer) {
        header::first_line(&mut Canvas::new(app, &self.theme, &BTreeMap::new(), instant, line), area);
        cells::finish(line, self.capabilities);
    }

    /// The screen before any run exists.
    pub fn draw_waiting(&self, root: &std::path::Path, buffer: &mut Buffer) {
        let area = buffer.area;
        buffer.set_style(area, self.theme.style("text"));
        let mut page = DetailPage::new(area.width.saturating_sub(4).min(72), &self.theme);
        page.styled("heading", "Waiting for a run");
        page.blank();
        page.text(format!(
            "There is none under {} or in this repository yet.",
            crate::base::text::path(root)
        ));
        page.text("The deck opens the first one that appears.");
        page.blank();
        page.fields([
            ("auditdeck audit DIR".into(), "starts an audit of a repository".into()),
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
        cells::finish(buffer, self.capabilities);
    }
}
