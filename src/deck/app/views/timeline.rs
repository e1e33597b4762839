//! When each subagent worked, how many did at once, and where the run met its cap or a limit.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::definition::{Definition, Layout};
use super::subagents;
use crate::agent::usage::Account;
use crate::agent::usage::subagent::{State, Subagent};
use crate::base::text;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::{App, list_panel};
use crate::deck::config::theme::Theme;
use crate::deck::list::Key;
use crate::deck::widgets::{badges, split_top, wrap};

pub const VIEW: Definition = Definition {
    layout: Layout {
        first_width: None,
        focused_height: 68,
        unfocused_height: 30,
        header_lines: HEADER_LINES,
    },
    title: |_| "Timeline".into(),
    draw_list: Some(draw),
    ..subagents::VIEW
};

const HEADER_LINES: u16 = 3;
const LEVELS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
/// A column's length in seconds. Round steps keep the bars still while the run goes on.
const STEPS: [u64; 11] = [1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90];

struct Scale {
    start: SystemTime,
    step: Duration,
    columns: u32,
}

impl Scale {
    fn of(app: &App, account: &Account, columns: u16) -> Option<Self> {
        let start = account.started?;
        let is_going = app.open.subagents().iter().any(|agent| app.state_of(agent) == State::Running);
        let end = account.last_activity?.max(if is_going { app.now } else { start });
        let least = end.duration_since(start).unwrap_or_default().as_secs() / u64::from(columns.max(1)) + 1;
        let step = STEPS.into_iter().find(|step| *step >= least).unwrap_or(least.next_multiple_of(60));
        Some(Self { start, step: Duration::from_secs(step), columns: columns.into() })
    }

    fn spans(&self) -> impl Iterator<Item = Range<SystemTime>> {
        let at = |column: u32| self.start.checked_add(self.step.checked_mul(column)?);
        (0..self.columns).map_while(move |column| Some(at(column)?..at(column + 1)?))
    }
}

fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let Some(account) = app.open.account() else { return };
    let width = subagents::lead_width(app, area.width / 3).max(area.width.min(26));
    let scale = Scale::of(app, account, area.width.saturating_sub(width + 2));
    let line = |lead: Vec<Span<'static>>, cells: &dyn Fn(&Scale) -> Vec<Span<'static>>| {
        let cells = scale.iter().flat_map(cells);
        wrap::clip(wrap::pad(lead, width).into_iter().chain([" ".into()]).chain(cells), area.width)
    };
    let label = |text: String| vec![theme.span("label", format!("  {text}"))];
    let step = scale
        .as_ref()
        .map_or("no times are recorded".into(), |it| format!("{} a column", step_label(it.step)));
    let (header, body) = split_top(area, HEADER_LINES.min(area.height - 1));
    let concurrency = &account.concurrency;
    canvas.lines(
        header,
        &[
            line(label(step), &|scale| axis(app, theme, scale)),
            line(label(format!("at once: peak {}, cap {}", concurrency.peak(), concurrency.cap)), &|scale| {
                concurrency_bars(app, theme, account, scale)
            }),
            line(label("✗ refused, ▒ at a limit".into()), &|scale| obstacles(theme, account, scale)),
        ],
    );
    list_panel::rows(canvas, body, |index| {
        let cells = |scale: &Scale| match &app.list().rows[index].key {
            Key::Subagent(id) => {
                Vec::from_iter(app.open.subagent(id).map(|agent| bar(app, theme, agent, scale)))
            }
            Key::Totals => {
                let begun = scale.spans().take_while(|span| Some(span.start) <= account.last_activity);
                vec![theme.span("muted", "─".repeat(begun.count()))]
            }
            _ => Vec::new(),
        };
        vec![line(subagents::lead(app, theme, index), &cells)]
    });
}

fn step_label(step: Duration) -> String {
    if step.as_secs().is_multiple_of(60) { text::age(step) } else { format!("{}s", step.as_secs()) }
}

fn axis(app: &App, theme: &Theme, scale: &Scale) -> Vec<Span<'static>> {
    let format = match scale.step.as_secs() {
        ..5 => "%H:%M:%S",
        5..1200 => "%H:%M",
        _ => "%b %-d %Hh",
    };
    let label = |span: Range<SystemTime>| {
        let time = app.setup.time_zone.to_datetime(span.start.try_into().unwrap_or_default());
        theme.span("muted", format!("│{:11}", time.strftime(format).to_string()))
    };
    scale.spans().step_by(12).take(scale.columns as usize / 12).map(label).collect()
}

fn concurrency_bars(app: &App, theme: &Theme, account: &Account, scale: &Scale) -> Vec<Span<'static>> {
    let (concurrency, peak) = (&account.concurrency, account.concurrency.peak().max(1));
    let level = |span: Range<SystemTime>| {
        let running = if span.start > app.now { 0 } else { concurrency.peak_between(span.start, span.end) };
        let style = if running >= concurrency.cap { "warning" } else { "unit.in_progress" };
        theme.span(style, LEVELS[(running * 8).div_ceil(peak).min(8)])
    };
    scale.spans().map(level).collect()
}

fn obstacles(theme: &Theme, account: &Account, scale: &Scale) -> Vec<Span<'static>> {
    let mark = |span: Range<SystemTime>| {
        let mut refusals = account.concurrency.refused.iter().filter_map(|launch| launch.at);
        let mut waits = account.limit_hits.iter().filter_map(|hit| Some((hit.at?, hit.resets.or(hit.at)?)));
        if refusals.any(|at| span.contains(&at)) {
            theme.span("error", "✗")
        } else if waits.any(|(from, until)| from < span.end && until >= span.start) {
            theme.span("warning", "▒")
        } else {
            " ".into()
        }
    };
    scale.spans().map(mark).collect()
}

fn bar(app: &App, theme: &Theme, agent: &Subagent, scale: &Scale) -> Span<'static> {
    let state = app.state_of(agent);
    let until = agent.last_activity.filter(|_| state == State::Stuck).unwrap_or(app.now);
    let cell = |span: Range<SystemTime>| {
        let works =
            agent.work_periods.iter().any(|it| it.start < span.end && it.end.unwrap_or(until) >= span.start);
        if works { "━" } else { " " }
    };
    badges::subagent(theme, state, scale.spans().map(cell).collect::<String>())
}
