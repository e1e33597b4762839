//! The detail panel: everything about the selection.

use ratatui::layout::Rect;

use crate::deck::app::action::Action;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::mouse::{ClickTarget, Extent};
use crate::deck::app::{App, canvas};
use crate::deck::list::Key;
use crate::deck::widgets::detail_page::{DetailPage, Page};
use crate::deck::widgets::split_top;

/// A file is laid out only as far as the user has scrolled, plus a margin that hides the unfinished end.
const MIN_LAID_OUT: usize = 600;
const MARGIN: usize = 20;

/// The last page that was laid out. Scrolling a long one must not wrap it again.
#[derive(Default)]
pub struct Cache {
    of: Option<(Option<Key>, u64, bool, u16)>,
    page: Page,
}

pub fn title(app: &App) -> String {
    let view = app.view();
    let title = match app.selected() {
        _ if view.summary.is_some() => view.tab.label().map(Into::into),
        None | Some(Key::Group(_)) => None,
        Some(key) => (view.detail_title)(app, key),
    };
    let title = title.unwrap_or_else(|| "Detail".into());
    if app.nav.raw { format!("raw · {title}") } else { title }
}

pub fn draw(canvas: &mut Canvas, area: Rect, cache: &mut Cache) {
    let app = canvas.app;
    canvas.geometry.detail = area;
    if area.is_empty() {
        return;
    }
    let selected = app.selected();
    let revision = if matches!(selected, Some(Key::File(_) | Key::Receipt(_))) {
        app.viewer.revision
    } else {
        app.revision
    };

    let of = (!app.view().shows_time).then(|| (selected.cloned(), revision, app.nav.raw, area.width));
    let reach = app.nav.scroll().unwrap_or(0).saturating_add(usize::from(area.height) + MARGIN);
    if of.is_none() || of != cache.of || (cache.page.is_partial && cache.page.lines.len() < reach) {
        let mut page = DetailPage::new(area.width, canvas.theme);
        if matches!(selected, Some(Key::File(_))) {
            page.wanted = reach.saturating_mul(2).max(MIN_LAID_OUT);
        }
        page.height = area.height;
        compose(&mut page, app);
        *cache = Cache { of, page: page.finish() };
    }
    show(canvas, area, &cache.page);
}

fn compose(page: &mut DetailPage, app: &App) {
    let view = app.view();
    match (view.summary, app.selected()) {
        (Some(summary), _) => summary(page, app),
        (None, None) => (view.empty_detail)(page, app),
        (None, Some(Key::Group(_))) => {
            page.styled("muted", format!("Folded. {} unfolds it.", app.how_to_run(Action::Fold)))
        }
        (None, Some(key)) => {
            (view.detail)(page, app, key);
            if !view.is_grid {
                page.links(&format!("Related ({})", app.how_to_run(Action::Related)), app.links());
            }
        }
    }
}

fn show(canvas: &mut Canvas, area: Rect, page: &Page) {
    let pinned = if page.pinned <= usize::from(area.height / 2) { page.pinned } else { 0 };
    let (top, rest) = split_top(area, pinned as u16);
    let (lines, height) = (&page.lines[pinned..], usize::from(rest.height));
    let last = lines.len().saturating_sub(height);
    let anchored = page.anchor.map_or(0, |anchor| anchor.saturating_sub(pinned + height / 2));
    let scroll = canvas.app.nav.scroll().unwrap_or(anchored).min(last);
    canvas.lines(top, &page.lines);
    canvas.lines(rest, &lines[scroll..]);
    canvas::scrollbar(canvas, area.right() + 1, rest, scroll..scroll + height, lines.len());
    for (row, line) in rest.rows().zip(pinned + scroll..) {
        if let Some((_, key)) = page.links.iter().find(|(lines, _)| lines.contains(&line)) {
            canvas.clickable(row, ClickTarget::Link(key.clone()));
        }
    }
    canvas.geometry.detail_extent =
        Some(Extent { scroll, last: if page.is_partial { usize::MAX } else { last } });
}
