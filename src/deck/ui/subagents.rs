//! The subagents as a table that is also their tree, and the totals beside it.

use std::path::Path;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::detail_page::DetailPage;
use super::{Canvas, badges, list, split_top, wrap};
use crate::agent::usage::outline;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::Subagent;
use crate::base::text::{self, count};
use crate::deck::app::App;
use crate::deck::app::list::Key;
use crate::deck::app::view::Sort;
use crate::deck::config::theme::Theme;

const MAX_NAME: usize = 28;
/// What is kept for the current tool before any further column is added.
const ACTIVITY: u16 = 14;
/// `usage --json` has all of them.
const MAX_BREAKDOWN_ROWS: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Column {
    Role,
    Model,
    Time,
    Tokens,
    Input,
    Output,
    #[strum(to_string = "c.write")]
    CacheWrite,
    #[strum(to_string = "c.read")]
    CacheRead,
    Cost,
}

impl Column {
    fn width(self) -> u16 {
        match self {
            Self::Role => 9,
            Self::Model => 12,
            Self::Cost => 8,
            Self::Time | Self::CacheWrite => 7,
            Self::Tokens | Self::Input | Self::Output | Self::CacheRead => 6,
        }
    }

    /// The most that fit, the most useful first.
    fn fitting(wishes: &[&[Self]], room: u16) -> Vec<Self> {
        let mut columns = Vec::new();
        for wish in wishes {
            let mut more = [&columns, *wish].concat();
            more.retain(|column| *column != Self::Tokens || !wish.contains(&Self::Input));
            if more.iter().map(|column| column.width() + 1).sum::<u16>() > room {
                break;
            }
            columns = more;
        }
        columns.sort();
        columns
    }

    fn cell(self, span: Span<'static>) -> Vec<Span<'static>> {
        let width = usize::from(self.width());
        let aligned = if self <= Self::Model {
            span
        } else {
            Span::styled(format!("{:>width$}", span.content), span.style)
        };
        [" ".into()].into_iter().chain(wrap::pad([aligned], self.width())).collect()
    }

    fn of_spend(self, spend: &Spend) -> Option<String> {
        let [input, output, cache_write, cache_read] = spend.labels();
        Some(match self {
            Self::Tokens => spend.tokens_label(),
            Self::Input => input,
            Self::Output => output,
            Self::CacheWrite => cache_write,
            Self::CacheRead => cache_read,
            Self::Cost => spend.cost_label(),
            Self::Role | Self::Model | Self::Time => return None,
        })
    }

    fn of_agent(self, app: &App, agent: &Subagent) -> Option<String> {
        match self {
            Self::Role => Some(agent.role.to_string()),
            Self::Model => agent.model.as_ref().map(|model| model.raw().trim_start_matches("claude-").into()),
            Self::Time => app.duration_of(agent).map(text::age),
            _ => self.of_spend(agent.spend.as_ref()?),
        }
    }
}

const KINDS: &[Column] = &[Column::Input, Column::Output, Column::CacheWrite, Column::CacheRead];

pub fn draw(canvas: &mut Canvas, area: Rect) {
    use Column::*;
    let (app, theme) = (canvas.app, canvas.theme);
    let Some(account) = app.account() else { return };
    let lead_width = lead_width(app, area.width / 5 * 2);
    let room = area.width.saturating_sub(lead_width + ACTIVITY);
    let columns = Column::fitting(&[&[Cost], &[Time], &[Tokens], &[Role], &[Model], KINDS], room);
    let line =
        |lead: Vec<Span<'static>>, cell: &dyn Fn(Column) -> Span<'static>, rest: Vec<Span<'static>>| {
            let cells = columns.iter().flat_map(|column| column.cell(cell(*column)));
            wrap::clip(
                wrap::pad(lead, lead_width).into_iter().chain(cells).chain(["  ".into()]).chain(rest),
                area.width,
            )
        };
    let (header, body) = split_top(area, (area.height > 2).into());
    let label = |text: String| theme.span("label", text);
    canvas
        .lines(header, [&line(Vec::new(), &|column| label(column.to_string()), vec![label("doing".into())])]);
    list::rows(canvas, body, |index| {
        let lead = lead(app, theme, index);
        vec![match &app.list().rows[index].key {
            Key::Totals => line(
                lead,
                &|column| theme.span("title", column.of_spend(&account.total).unwrap_or_default()),
                Vec::new(),
            ),
            Key::Subagent(id) => app.subagent(id).map_or_else(Line::default, |agent| {
                let cell =
                    |column: Column| column.of_agent(app, agent).map_or(theme.span("muted", "?"), Span::from);
                line(lead, &cell, activity(app, theme, agent))
            }),
            _ => wrap::clip(lead, area.width),
        }]
    });
}

/// Of the pointer, the state and the name.
pub fn lead_width(app: &App, most: u16) -> u16 {
    let names = app.subagents().iter().map(|agent| agent.name().raw().len() + 2 * agent.depth);
    (12 + names.max().unwrap_or(0).clamp(9, MAX_NAME) as u16).min(most)
}

/// The start of a row, which the timeline shares.
pub fn lead(app: &App, theme: &Theme, index: usize) -> Vec<Span<'static>> {
    let (row, mut spans) = (&app.list().rows[index], vec![list::pointer(app.list(), index)]);
    match &row.key {
        Key::Totals => spans.push(theme.span("title", " the whole run")),
        Key::Unwrapped => spans.extend(app.account().map(|account| {
            let calls = count(account.shell.unwrapped as usize, "shell call");
            theme.span("warning", format!("! {calls} outside the sandbox wrapper (a heuristic)"))
        })),
        Key::Subagent(id) => spans.extend(app.subagent(id).into_iter().flat_map(|agent| {
            let depth =
                if matches!(app.sort(), None | Some(Sort::Launch)) { agent.depth.min(MAX_NAME) } else { 0 };
            let branch = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
            let state = app.state_of(agent);
            [
                theme.span("warning", if agent.shell.unwrapped > 0 { "!" } else { " " }),
                badges::subagent(
                    theme,
                    state,
                    format!("{} {:8}", badges::subagent_glyph(state), state.to_string()),
                ),
                theme.span("muted", branch),
                agent.name().to_string().into(),
            ]
        })),
        Key::Group(heading) => spans.extend([" ".into()].into_iter().chain(super::row::heading(
            app,
            theme,
            heading,
            row.members,
        ))),
        _ => {}
    }
    spans
}

fn activity(app: &App, theme: &Theme, agent: &Subagent) -> Vec<Span<'static>> {
    match (&agent.failure, &agent.tool) {
        (Some(failure), _) => vec![theme.span("warning", failure.to_string())],
        (_, Some(tool)) => {
            // The column is narrow, and every path of the target starts alike.
            let target = app.run.metadata().and_then(|it| it.target.as_ref());
            let within =
                target.and_then(|target| Path::new(tool.subject.raw()).strip_prefix(target.raw()).ok());
            let subject = within.map_or_else(|| tool.subject.to_string(), text::path);
            vec![tool.name.to_string().into(), theme.span("muted", format!(" {subject}"))]
        }
        _ => Vec::new(),
    }
}

pub fn totals(page: &mut DetailPage, app: &App) {
    let Some((usage, account)) = app.usage.as_ref().zip(app.account()) else { return };
    page.outline(&outline::summary(usage, &app.run, &app.clock()));
    let columns =
        Column::fitting(&[&[Column::Cost], &[Column::Tokens], KINDS], page.width.saturating_sub(24));
    let width = page.width.saturating_sub(columns.iter().map(|column| column.width() + 1).sum()).min(60);
    let line = |label: Span<'static>, cell: &dyn Fn(Column) -> Span<'static>| {
        Line::from_iter(
            wrap::pad([label], width).into_iter().chain(columns.iter().flat_map(|it| it.cell(cell(*it)))),
        )
    };
    let theme = page.theme;
    for (heading, rows) in outline::breakdowns(account, &app.run).iter().filter(|(_, rows)| !rows.is_empty())
    {
        page.blank();
        page.lines
            .push(line(theme.span("heading", *heading), &|column| theme.span("label", column.to_string())));
        for (label, spend) in rows.iter().take(MAX_BREAKDOWN_ROWS) {
            page.lines.push(line(label.clone().into(), &|column| {
                column.of_spend(spend).unwrap_or_default().into()
            }));
        }
        if rows.len() > MAX_BREAKDOWN_ROWS {
            page.styled(
                "muted",
                format!("{} more, each with its cost in Coverage", rows.len() - MAX_BREAKDOWN_ROWS),
            );
        }
    }
}
