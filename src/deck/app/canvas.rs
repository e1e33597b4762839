//! What a view draws on: one frame's cells, and a record of where things were put.

use std::collections::BTreeMap;
use std::time::Instant;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Widget};

use super::App;
use super::mouse::{ClickTarget, Geometry};
use crate::deck::config::theme::Theme;
use crate::deck::list::PaneId;
use crate::deck::widgets::{split_top, wrap};
use crate::terminal::pane::Pane;

/// One frame being drawn.
pub struct Canvas<'a> {
    pub app: &'a App,
    pub theme: &'a Theme,
    pub terminals: &'a BTreeMap<PaneId, Pane>,
    /// For the countdown of a held clipboard write.
    pub instant: Instant,
    pub buffer: &'a mut Buffer,
    pub geometry: Geometry,
    pub cursor: Option<Position>,
}

impl<'a> Canvas<'a> {
    pub fn new(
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
    pub fn lines<'l>(&mut self, area: Rect, lines: impl IntoIterator<Item = &'l Line<'static>>) {
        for (line, row) in lines.into_iter().zip(area.intersection(self.buffer.area).rows()) {
            self.buffer.set_style(row, line.style);
            self.buffer.set_line(row.x, row.y, line, row.width);
        }
    }

    /// Draws spans on one line, cut to fit, and returns the cells that they took.
    pub fn line(&mut self, area: Rect, spans: impl IntoIterator<Item = Span<'static>>) -> Rect {
        let line = wrap::clip(spans, area.width);
        self.lines(area, [&line]);
        Rect { width: (line.width() as u16).min(area.width), height: area.height.min(1), ..area }
    }

    pub fn fill(&mut self, area: Rect, style: Style) {
        self.buffer.set_style(area, style);
    }

    pub fn clickable(&mut self, area: Rect, target: ClickTarget) {
        self.geometry.click_targets.push((area, target));
    }
}

pub fn border(canvas: &mut Canvas, area: Rect, is_focused: bool) {
    let style = canvas.theme.style(if is_focused { "border.focused" } else { "border" });
    // A shared border keeps nothing of the other panel's style.
    Block::bordered().border_style(style.remove_modifier(!style.add_modifier)).render(area, canvas.buffer);
}

pub fn title(canvas: &mut Canvas, frame: Rect, text: &str, is_focused: bool) {
    let (style, sign) = if is_focused { ("heading", "▸ ") } else { ("label", "") };
    canvas.line(
        split_top(frame, 1).0.inner(Margin::new(1, 0)),
        [canvas.theme.span(style, format!(" {sign}{text} "))],
    );
}

/// Marks the part in view on the frame to the right of `inner`.
pub fn scrollbar(canvas: &mut Canvas, column: u16, inner: Rect, shown: std::ops::Range<usize>, total: usize) {
    let height = usize::from(inner.height);
    if shown.len() >= total || height == 0 {
        return;
    }
    let length = (height * shown.len() / total).max(1);
    let start = ((height - length) * shown.start).div_ceil(total - shown.len()).min(height - length);
    for y in start..start + length {
        canvas
            .buffer
            .cell_mut((column, inner.y + y as u16))
            .map(|cell| cell.set_symbol("┃").set_style(canvas.theme.style("label")));
    }
}

/// Coloured words keep their colour, except in reverse video, where it would become their background.
pub fn highlight(canvas: &mut Canvas, area: Rect, is_focused: bool) {
    let style = canvas.theme.style(if is_focused { "selection" } else { "selection.unfocused" });
    let plain = canvas.theme.style("text").fg.unwrap_or_default();
    let is_reversed = style.add_modifier.contains(ratatui::style::Modifier::REVERSED);
    for position in area.intersection(canvas.buffer.area).positions() {
        let cell = &mut canvas.buffer[position];
        let fg = if is_reversed || cell.fg == plain { style.fg.or(Some(plain)) } else { None };
        cell.set_style(Style { fg, ..style });
    }
}
