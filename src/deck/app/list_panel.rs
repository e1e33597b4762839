//! The list panel. The cursor keeps its line on the screen while rows come and go around it.

use std::iter::Peekable;

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::action::Action;
use super::canvas::Canvas;
use super::mouse::ClickTarget;
use super::{App, Focus, canvas};
use crate::base::text;
use crate::deck::config::theme::Theme;
use crate::deck::list::{Key, List};
use crate::deck::widgets::wrap::WrapOptions;
use crate::deck::widgets::{badges, wrap};

pub fn title(app: &App) -> String {
    let (list, view) = (app.list(), app.view());
    let mut parts = vec![(view.title)(app)];
    if !list.filter.is_empty() {
        let count =
            if view.is_grid { String::new() } else { format!(" ({} of {})", list.matching, list.total) };
        parts.push(format!("/{}{count}", text::one_line(list.filter_text.trim())));
    }
    parts.extend(
        (app.shows_marks() && !app.nav.marks.is_empty()).then(|| format!("{} marked", app.nav.marks.len())),
    );
    parts.extend(app.nav.sort().map(|sort| format!("by {sort}")));
    let is_stale = view.source_file.is_some_and(|file| app.open.run.stale_files().contains(&file));
    parts.extend(is_stale.then(|| "stale".into()));
    parts.join(" · ")
}

fn empty_text(app: &App) -> String {
    match app.list().filter.is_empty() {
        true => (app.view().empty_text)(app),
        false => format!("Nothing matches. {} clears the filter.", app.how_to_run(Action::Back)),
    }
}

/// A row's text wraps to at most `max_lines`.
pub fn draw(canvas: &mut Canvas, area: Rect, max_lines: usize) {
    let (app, theme) = (canvas.app, canvas.theme);
    if app.list().rows.is_empty() {
        let area = area.inner(Margin::new(1, 0));
        return canvas.lines(
            area,
            &wrap::wrap([theme.span("muted", empty_text(app))], WrapOptions::prose(area.width, 0)),
        );
    }
    if let Some(draw) = app.view().draw_list {
        return draw(canvas, area);
    }
    let column_width = (app.view().column_width)(app, theme);
    rows(canvas, area, |index| {
        let row = &app.list().rows[index];
        let (lead, text) = match &row.key {
            Key::Group(name) => {
                let [arrow, name, members] = heading(app, theme, name, row.members);
                (vec![arrow], vec![name, members])
            }
            key => (app.view().row)(app, theme, key, column_width).unwrap_or_default(),
        };
        let is_marked = matches!(&row.key, Key::Record(fingerprint) if app.shows_marks() && app.nav.marks.contains(fingerprint));
        let mark = match app.faults(&row.key).next() {
            _ if is_marked => theme.span("mark", "*"),
            Some(fault) => badges::check(theme, fault.level, badges::check_glyph(fault.level)),
            None => " ".into(),
        };
        let gutter = [pointer(app.list(), index), mark];
        let indent = wrap::width(&lead).saturating_add(2);
        let spans = gutter.into_iter().chain(lead).chain(text);
        wrap::wrap(spans, WrapOptions::prose(area.width.saturating_sub(1), indent).at_most(max_lines))
    });
}

pub fn heading(app: &App, theme: &Theme, name: &str, members: usize) -> [Span<'static>; 3] {
    let arrow = if app.list().folded.contains(name) { "▸ " } else { "▾ " };
    [theme.span("muted", arrow), theme.span("heading", name), theme.span("muted", format!(" ({members})"))]
}

pub fn pointer(list: &List, index: usize) -> Span<'static> {
    if index == list.cursor { ">".into() } else { " ".into() }
}

/// Lays rows out from the cursor upward and downward, so that only those in view are ever built.
/// Returns each of them with its area.
pub fn rows(
    canvas: &mut Canvas,
    area: Rect,
    build: impl Fn(usize) -> Vec<Line<'static>>,
) -> Vec<(usize, Rect)> {
    let (list, height) = (canvas.app.list(), usize::from(area.height));
    let (anchor, anchor_line) = list.anchor;
    let mut above = Side::new((0..list.cursor).rev(), |index| build(index).into_iter().rev().collect());
    let mut below = Side::new(list.cursor..list.rows.len(), &build);
    let own = below.lines_while(height, |index| index == list.cursor);
    let moved_down = above.lines_while(height, |index| index >= anchor);
    let moved_up = below.lines_while(height, |index| index < anchor);
    // A little of what comes next stays in view, such as the heading above a group's first row.
    let margin = (height.saturating_sub(own) / 2).min(2);
    let line = (usize::from(anchor_line) + moved_down).saturating_sub(moved_up);
    let line = above.take(line.min(height.saturating_sub(own + margin)).max(margin));
    let line = above.take(height - below.take(height - line));

    let mut placed: Vec<(usize, Rect)> = Vec::new();
    for ((index, text), strip) in above.lines[..line].iter().rev().chain(&below.lines).zip(area.rows()) {
        canvas.lines(strip, [text]);
        match placed.last_mut() {
            Some((last, area)) if last == index => area.height += 1,
            _ => placed.push((*index, strip)),
        }
    }
    for (index, row_area) in &placed {
        canvas.clickable(*row_area, ClickTarget::Row(list.rows[*index].key.clone()));
        if *index == list.cursor && !canvas.app.view().is_grid {
            canvas::highlight(canvas, *row_area, canvas.app.nav.focus == Focus::List);
        }
    }
    let first = placed.first().map_or(0, |(index, _)| *index);
    canvas::scrollbar(canvas, area.right(), area, first..first + placed.len(), list.rows.len());
    (canvas.geometry.cursor_line, canvas.geometry.rows_shown) = (Some(line as u16), placed.len());
    placed
}

/// The lines on one side of the cursor, nearest first, each with its row. They are built when asked for.
struct Side<Rows: Iterator, Build> {
    rows: Peekable<Rows>,
    build: Build,
    lines: Vec<(usize, Line<'static>)>,
}

impl<Rows: Iterator<Item = usize>, Build: Fn(usize) -> Vec<Line<'static>>> Side<Rows, Build> {
    fn new(rows: Rows, build: Build) -> Self {
        Self { rows: rows.peekable(), build, lines: Vec::new() }
    }

    /// How many lines the nearest rows have, for as long as `holds` says so, and up to `most`.
    fn lines_while(&mut self, most: usize, holds: impl Fn(usize) -> bool) -> usize {
        while self.lines.len() < most
            && let Some(index) = self.rows.next_if(|index| holds(*index))
        {
            self.lines.extend((self.build)(index).into_iter().map(|line| (index, line)));
        }
        self.lines.iter().take(most).take_while(|(index, _)| holds(*index)).count()
    }

    /// How many of `wanted` lines there are.
    fn take(&mut self, wanted: usize) -> usize {
        self.lines_while(wanted, |_| true)
    }
}
