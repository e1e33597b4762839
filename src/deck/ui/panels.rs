//! The list and the detail: how they share the screen, and their frames.

use ratatui::layout::{Margin, Rect};

use super::detail;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::{Focus, canvas, list_panel};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::{split_left, split_top};

/// Narrower than this, a list beside a detail could show no title.
const SIDE_BY_SIDE_FROM: u16 = 120;
/// With fewer rows than this, only the focused panel shows.
const BOTH_PANELS_FROM: u16 = 10;

pub fn draw(canvas: &mut Canvas, area: Rect, cache: &mut detail::Cache) {
    let app = canvas.app;
    let area = banner(canvas, area);
    let (list_area, detail_area) = divide(canvas, area);
    let (list_title, detail_title) = (list_panel::title(app), detail::title(app));
    // The focused frame is drawn last, since stacked panels share a border.
    let mut frames = [(list_area, &list_title, Focus::List), (detail_area, &detail_title, Focus::Detail)];
    frames.sort_by_key(|(_, _, panel)| *panel == app.nav.focus);
    frames.iter().for_each(|(area, _, panel)| canvas::border(canvas, *area, *panel == app.nav.focus));
    let shared = list_area.intersection(detail_area);
    if !shared.is_empty() {
        canvas.buffer[(shared.left(), shared.y)].set_symbol("├");
        canvas.buffer[(shared.right() - 1, shared.y)].set_symbol("┤");
    }
    frames.iter().for_each(|(area, text, panel)| canvas::title(canvas, *area, text, *panel == app.nav.focus));

    let inner = list_area.inner(Margin::new(1, 1));
    canvas.geometry.list = inner;
    if !inner.is_empty() {
        let is_tall = list_area.height >= area.height && area.height >= 14;
        list_panel::draw(canvas, inner, if is_tall { 3 } else { 1 });
    }
    match app.selected_pane() {
        Some(pane) => {
            canvas.geometry.detail = detail_area;
            super::pane::draw(canvas, detail_area, pane);
        }
        None => detail::draw(canvas, detail_area.inner(Margin::new(2, 1)), cache),
    }
}

/// What a view says above its panels. Returns the area that is left.
fn banner(canvas: &mut Canvas, area: Rect) -> Rect {
    let app = canvas.app;
    let mut page = DetailPage::new(area.width.saturating_sub(2), canvas.theme);
    if !app.nav.zoomed {
        (app.view().banner)(&mut page, app);
    }
    let (own, rest) = split_top(area, page.lines.len().min(usize::from(area.height / 5)) as u16);
    canvas.lines(own.inner(Margin::new(1, 0)), &page.lines);
    rest
}

/// The list's frame and the detail's. One that is hidden is empty.
fn divide(canvas: &Canvas, area: Rect) -> (Rect, Rect) {
    let app = canvas.app;
    if app.nav.zoomed || area.height < BOTH_PANELS_FROM {
        return if app.nav.focus == Focus::List { (area, Rect::ZERO) } else { (Rect::ZERO, area) };
    }
    let share = |whole: u16, percent: u32| (u32::from(whole) * percent / 100) as u16;
    let (layout, detail_first) = (&app.view().layout, app.view().summary.is_some());
    let (first, second) = match layout.first_width.filter(|_| area.width >= SIDE_BY_SIDE_FROM) {
        Some(percent) => split_left(area, share(area.width, percent)),
        None => {
            // A pane keeps its size when the focus moves.
            let grows = app.nav.focus == Focus::List && app.selected_pane().is_none();
            let rows =
                share(area.height, if grows { layout.focused_height } else { layout.unfocused_height });
            let needed = app.list().rows.len().clamp(1, 500) as u16 + layout.header_lines;
            // A grid has a use for any room.
            let list_height = if app.view().is_grid { rows } else { rows.min(needed) }.max(1) + 2;
            let upper_height = if detail_first { area.height - list_height + 1 } else { list_height };
            (split_top(area, upper_height).0, split_top(area, upper_height - 1).1)
        }
    };
    if detail_first { (second, first) } else { (first, second) }
}
