//! The list panel. The cursor keeps its line on the screen while rows come and go around it.

use std::iter::Peekable;

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::wrap::{self, Flow};
use super::{Canvas, badges, panels, row};
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::base::text;
use crate::deck::action::Action;
use crate::deck::app::list::{Key, List};
use crate::deck::app::mouse::Spot;
use crate::deck::app::view::View;
use crate::deck::app::{App, Focus};

pub fn title(app: &App) -> String {
    let (run, list) = (&app.run, app.list());
    let counted =
        |name: &str, is_known: bool| if is_known { format!("{name} {}", list.total) } else { name.into() };
    let mut parts = vec![match (app.view, &app.comparison, &app.union) {
        (View::Overview, ..) => "Changes".into(),
        (View::Map, ..) => "Coverage map".into(),
        (View::Units, ..) => counted("Units", run.ledger().is_some()),
        (View::Findings, ..) => counted("Findings", run.findings().is_some()),
        (View::Leads, ..) => {
            match app.decisions.progress(run.leads()).filter(|progress| progress.total > 0) {
                Some(progress) => format!("Leads: {progress}"),
                None => "Leads".into(),
            }
        }
        (View::Agents, ..) => counted("Agents", list.total > 0),
        (View::Subagents, ..) => format!("Subagents {}", app.subagents().len()),
        (View::Timeline, ..) => "Timeline".into(),
        (View::Checks, ..) => counted("Checks", app.checks.is_some()),
        (View::Documents, ..) => counted("Documents", true),
        (View::Runs, ..) => counted("Runs", app.listings.is_some()),
        (View::Sandbox, ..) => "Sandbox".into(),
        (View::Trace, ..) => "Trace".into(),
        (View::Compare, Some(it), _) => format!("{} → {}", it.old.name(), it.new.folder_name()),
        (View::Union, _, Some(it)) => {
            format!("{} in {}", text::count(list.total, "record"), text::count(it.runs.len(), "run"))
        }
        (View::Compare | View::Union, ..) => "Reading".into(),
    }];
    if !list.filter.is_empty() {
        let count = if app.view == View::Map {
            String::new()
        } else {
            format!(" ({} of {})", list.matching, list.total)
        };
        parts.push(format!("/{}{count}", text::one_line(list.filter_text.trim())));
    }
    parts.extend((app.shows_marks() && !app.marks.is_empty()).then(|| format!("{} marked", app.marks.len())));
    parts.extend(app.sort().map(|sort| format!("by {sort}")));
    let file = if matches!(app.view, View::Map | View::Units | View::Agents) { LEDGER } else { FINDINGS };
    let shows_a_file = !matches!(
        app.view,
        View::Overview | View::Documents | View::Runs | View::Subagents | View::Timeline | View::Checks
    );
    parts.extend((shows_a_file && run.stale_files().contains(&file)).then(|| "stale".into()));
    parts.join(" · ")
}

fn emptiness(app: &App) -> String {
    let run = &app.run;
    match app.view {
        _ if !app.list().filter.is_empty() => {
            format!("Nothing matches. {} clears the filter.", app.way_to(Action::Back))
        }
        View::Overview => "Changes show here as they happen.".into(),
        View::Map | View::Units | View::Agents if run.ledger().is_none() => {
            format!("Unknown: {}.", run.why_no(LEDGER))
        }
        View::Findings | View::Leads if run.findings().is_none() => {
            format!("Unknown: {}. The skill writes it in phase 4.", run.why_no(FINDINGS))
        }
        View::Map | View::Units => "The ledger has no units.".into(),
        View::Agents => "No agent is named yet.".into(),
        View::Findings => "The run recorded no findings.".into(),
        View::Leads => "No record needs validation.".into(),
        View::Documents => "The run has no files yet.".into(),
        View::Trace => "The record is no longer in the run.".into(),
        View::Checks => super::overview::soundness(app).into(),
        View::Runs | View::Sandbox | View::Compare | View::Union | View::Subagents | View::Timeline => {
            "Nothing to list yet.".into()
        }
    }
}

/// A row's text wraps to at most `max_lines`.
pub fn draw(canvas: &mut Canvas, area: Rect, max_lines: usize) {
    let (app, theme) = (canvas.app, canvas.theme);
    if app.list().rows.is_empty() {
        let area = area.inner(Margin::new(1, 0));
        return canvas
            .lines(area, &wrap::wrap([theme.span("muted", emptiness(app))], Flow::prose(area.width, 0)));
    }
    let columns = row::Columns::of(app, theme);
    rows(canvas, area, |index| {
        let row = &app.list().rows[index];
        let (lead, text) = row::text(app, theme, row, &columns);
        let is_marked = matches!(&row.key, Key::Record(fingerprint) if app.shows_marks() && app.marks.contains(fingerprint));
        let mark = match app.faults(&row.key).next() {
            _ if is_marked => theme.span("mark", "*"),
            Some(fault) => badges::check(theme, fault.level, badges::check_glyph(fault.level)),
            None => " ".into(),
        };
        let gutter = [pointer(app.list(), index), mark];
        let indent = wrap::width(&lead).saturating_add(2);
        let spans = gutter.into_iter().chain(lead).chain(text);
        wrap::wrap(spans, Flow::prose(area.width.saturating_sub(1), indent).at_most(max_lines))
    });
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
        canvas.spot(*row_area, Spot::Row(list.rows[*index].key.clone()));
        if *index == list.cursor && canvas.app.view != View::Map {
            highlight(canvas, *row_area, canvas.app.focus == Focus::List);
        }
    }
    let first = placed.first().map_or(0, |(index, _)| *index);
    panels::scrollbar(canvas, area.right(), area, first..first + placed.len(), list.rows.len());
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

/// Coloured words keep their colour, unless the selection is reversed, which would make patches of them.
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
