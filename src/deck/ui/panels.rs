//! The list and the detail: how they share the screen, and their frames.

use ratatui::layout::{Margin, Rect};
use ratatui::widgets::{Block, Widget};

use super::detail_page::DetailPage;
use super::{
    Canvas, detail, list, map, overview, sandbox, spending, split_left, split_top, subagents, timeline,
};
use crate::deck::app::Focus;
use crate::deck::app::view::View;

/// Narrower than this, a list beside a detail could show no title.
const SIDE_BY_SIDE_FROM: u16 = 120;
/// With fewer rows than this, only the focused panel shows.
const BOTH_PANELS_FROM: u16 = 10;

pub fn draw(canvas: &mut Canvas, area: Rect, cache: &mut detail::Cache) {
    let app = canvas.app;
    let area = banner(canvas, area);
    let (list_area, detail_area) = divide(canvas, area);
    let (list_title, detail_title) = (list::title(app), detail::title(app));
    // The focused frame is drawn last, since stacked panels share a border.
    let mut frames = [(list_area, &list_title, Focus::List), (detail_area, &detail_title, Focus::Detail)];
    frames.sort_by_key(|(_, _, panel)| *panel == app.focus);
    frames.iter().for_each(|(area, _, panel)| border(canvas, *area, *panel == app.focus));
    let shared = list_area.intersection(detail_area);
    if !shared.is_empty() {
        canvas.buffer[(shared.left(), shared.y)].set_symbol("├");
        canvas.buffer[(shared.right() - 1, shared.y)].set_symbol("┤");
    }
    frames.iter().for_each(|(area, text, panel)| title(canvas, *area, text, *panel == app.focus));

    let inner = list_area.inner(Margin::new(1, 1));
    canvas.geometry.list = inner;
    match app.view {
        _ if inner.is_empty() => {}
        View::Map if !app.list().rows.is_empty() => map::draw(canvas, inner),
        View::Subagents if !app.list().rows.is_empty() => subagents::draw(canvas, inner),
        View::Timeline if !app.list().rows.is_empty() => timeline::draw(canvas, inner),
        _ => list::draw(
            canvas,
            inner,
            if list_area.height >= area.height && area.height >= 14 { 3 } else { 1 },
        ),
    }
    match app.selected_pane() {
        Some(pane) => {
            canvas.geometry.detail = detail_area;
            sandbox::pane(canvas, detail_area, pane);
        }
        None => detail::draw(canvas, detail_area.inner(Margin::new(2, 1)), cache),
    }
}

/// What a view says above its panels. Returns the area that is left.
fn banner(canvas: &mut Canvas, area: Rect) -> Rect {
    let app = canvas.app;
    let mut page = DetailPage::new(area.width.saturating_sub(2), canvas.theme);
    match (app.view, app.traced(), &app.comparison) {
        _ if app.zoomed => {}
        (View::Map, ..) => overview::unit_legend(&mut page, &app.run, 0, Vec::new()),
        (View::Agents | View::Subagents | View::Timeline, ..) => spending::summary(&mut page, app),
        (View::Trace, Some(record), _) => page.styled("title", record.title.to_string()),
        (View::Compare, _, Some(comparison)) => {
            comparison.caveats().into_iter().for_each(|caveat| page.warning(caveat))
        }
        _ => {}
    }
    let (own, rest) = split_top(area, page.lines.len().min(usize::from(area.height / 5)) as u16);
    canvas.lines(own.inner(Margin::new(1, 0)), &page.lines);
    rest
}

/// The list's frame and the detail's. One that is hidden is empty.
fn divide(canvas: &Canvas, area: Rect) -> (Rect, Rect) {
    let app = canvas.app;
    if app.zoomed || area.height < BOTH_PANELS_FROM {
        return if app.focus == Focus::List { (area, Rect::ZERO) } else { (Rect::ZERO, area) };
    }
    let share = |whole: u16, percent: u32| (u32::from(whole) * percent / 100) as u16;
    if area.width >= SIDE_BY_SIDE_FROM && !matches!(app.view, View::Map | View::Timeline) {
        return match app.view {
            View::Overview => {
                let (summary, feed) = split_left(area, share(area.width, 56));
                (feed, summary)
            }
            View::Documents | View::Trace | View::Sandbox => split_left(area, share(area.width, 32)),
            View::Subagents => split_left(area, share(area.width, 62)),
            _ => split_left(area, share(area.width, 42)),
        };
    }
    // Stacked, the focused panel grows, and the list takes no more than its rows need.
    let needed = app.list().rows.len().clamp(1, 500) as u16
        + match app.view {
            View::Map => map::HEADER_LINES,
            View::Timeline => timeline::HEADER_LINES,
            View::Subagents => 1,
            _ => 0,
        };
    let rows = match (app.view, app.focus) {
        (View::Overview, Focus::List) | (View::Map | View::Runs | View::Timeline, Focus::List) => {
            share(area.height, 68)
        }
        (View::Subagents, Focus::List) => share(area.height, 55),
        // A program keeps its size when the focus moves.
        (View::Sandbox, _) if app.selected_pane().is_some() => share(area.height, 10),
        (View::Sandbox, Focus::List) => share(area.height, 25),
        (View::Overview, Focus::Detail) => share(area.height, 22),
        (View::Map | View::Timeline, Focus::Detail) => share(area.height, 30),
        (View::Trace, Focus::List) => share(area.height, 24),
        (View::Leads | View::Documents, Focus::List) => share(area.height, 30),
        (_, Focus::List) => share(area.height, 42),
        (_, Focus::Detail) => share(area.height, 10),
    };
    let list_height = rows.min(needed).max(1) + 2;
    let upper_height = if app.view == View::Overview { area.height - list_height + 1 } else { list_height };
    let (upper, lower) = (split_top(area, upper_height).0, split_top(area, upper_height - 1).1);
    if app.view == View::Overview { (lower, upper) } else { (upper, lower) }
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
