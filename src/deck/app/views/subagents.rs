//! The subagents as a table that is also their tree, and the totals beside it.

use std::cmp::Reverse;
use std::path::Path;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::common::spending;
use super::definition::{Definition, Layout, Tab};
use super::{Sort, View, agents};
use crate::agent::usage::outline;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::Subagent;
use crate::base::outline::Outline;
use crate::base::text;
use crate::base::text::count;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::{App, list_panel};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, grouped};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::{badges, split_top, wrap};
use crate::review::filter::{Field, Values, words};

pub const VIEW: Definition = Definition {
    tab: Tab::Under(View::Agents),
    scopes: &["agents"],
    hints: agents::VIEW.hints,
    layout: Layout { first_width: Some(62), focused_height: 55, header_lines: 1, ..Layout::DEFAULT },
    banner: spending::summary,
    title: |app| format!("Subagents {}", app.open.subagents().len()),
    groups,
    sorts: &[Sort::Launch, Sort::State, Sort::Role, Sort::Cost],
    filter_example: "words, or role:hunter status:running,stuck",
    filter_values,
    draw_list: Some(draw),
    detail_title,
    detail,
    perform: agents::perform,
    links,
    copy,
    ..Definition::DEFAULT
};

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
    fn fitting(candidates: &[&[Self]], room: u16) -> Vec<Self> {
        let mut columns = Vec::new();
        for candidate in candidates {
            let mut more = [&columns, *candidate].concat();
            more.retain(|column| *column != Self::Tokens || !candidate.contains(&Self::Input));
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

fn draw(canvas: &mut Canvas, area: Rect) {
    use Column::*;
    let (app, theme) = (canvas.app, canvas.theme);
    let Some(account) = app.open.account() else { return };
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
    list_panel::rows(canvas, body, |index| {
        let lead = lead(app, theme, index);
        vec![match &app.list().rows[index].key {
            Key::Totals => line(
                lead,
                &|column| theme.span("title", column.of_spend(&account.total).unwrap_or_default()),
                Vec::new(),
            ),
            Key::Subagent(id) => app.open.subagent(id).map_or_else(Line::default, |agent| {
                let cell =
                    |column: Column| column.of_agent(app, agent).map_or(theme.span("muted", "?"), Span::from);
                line(lead, &cell, activity(app, theme, agent))
            }),
            _ => wrap::clip(lead, area.width),
        }]
    });
}

/// The width of a row's pointer, state and name.
pub fn lead_width(app: &App, most: u16) -> u16 {
    let names = app.open.subagents().iter().map(|agent| agent.name().raw().len() + 2 * agent.depth);
    (12 + names.max().unwrap_or(0).clamp(9, MAX_NAME) as u16).min(most)
}

/// The start of a row, which the timeline shares.
pub fn lead(app: &App, theme: &Theme, index: usize) -> Vec<Span<'static>> {
    let (row, mut spans) = (&app.list().rows[index], vec![list_panel::pointer(app.list(), index)]);
    match &row.key {
        Key::Totals => spans.push(theme.span("title", " the whole run")),
        Key::Unwrapped => spans.extend(app.open.account().map(|account| {
            let calls = count(account.shell.unwrapped as usize, "shell call");
            theme.span("warning", format!("! {calls} outside the sandbox wrapper (a heuristic)"))
        })),
        Key::Subagent(id) => spans.extend(app.open.subagent(id).into_iter().flat_map(|agent| {
            let depth = if matches!(app.nav.sort(), None | Some(Sort::Launch)) {
                agent.depth.min(MAX_NAME)
            } else {
                0
            };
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
        Key::Group(heading) => spans.extend([" ".into()].into_iter().chain(list_panel::heading(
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
            let target = app.open.run.metadata().and_then(|it| it.target.as_ref());
            let within =
                target.and_then(|target| Path::new(tool.subject.raw()).strip_prefix(target.raw()).ok());
            let subject = within.map_or_else(|| tool.subject.to_string(), text::path);
            vec![tool.name.to_string().into(), theme.span("muted", format!(" {subject}"))]
        }
        _ => Vec::new(),
    }
}

fn totals(page: &mut DetailPage, app: &App) {
    let Some((usage, account)) = app.open.usage.as_ref().zip(app.open.account()) else { return };
    page.outline(&outline::summary(usage, &app.open.run, &app.clock()));
    let columns =
        Column::fitting(&[&[Column::Cost], &[Column::Tokens], KINDS], page.width.saturating_sub(24));
    let width = page.width.saturating_sub(columns.iter().map(|column| column.width() + 1).sum()).min(60);
    let line = |label: Span<'static>, cell: &dyn Fn(Column) -> Span<'static>| {
        Line::from_iter(
            wrap::pad([label], width).into_iter().chain(columns.iter().flat_map(|it| it.cell(cell(*it)))),
        )
    };
    let theme = page.theme;
    for (heading, rows) in
        outline::breakdowns(account, &app.open.run).iter().filter(|(_, rows)| !rows.is_empty())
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

fn groups(app: &App) -> Vec<Group> {
    let Some(account) = app.open.account() else { return Vec::new() };
    let key = |agent: &Subagent| Key::Subagent(agent.id.clone());
    let mut agents: Vec<_> = account.agents.iter().collect();
    if app.nav.sort() == Some(Sort::Cost) {
        agents.sort_by_key(|agent| Reverse(agent.spend.map(|it| (it.nanodollars, it.tokens.total()))));
    }
    let agents = agents.into_iter();
    let mut groups = match app.nav.sort() {
        Some(Sort::State) => {
            grouped(agents.map(|it| ((app.state_of(it), app.state_of(it).to_string()), key(it))))
        }
        Some(Sort::Role) => grouped(agents.map(|it| ((it.role, it.role.to_string()), key(it)))),
        _ => vec![Group { heading: None, keys: agents.map(key).collect() }],
    };
    let has_unwrapped = account.shell.unwrapped > 0 && app.nav.view == View::Subagents;
    let summaries = [Key::Totals].into_iter().chain(has_unwrapped.then_some(Key::Unwrapped));
    groups.insert(0, Group { heading: None, keys: summaries.collect() });
    groups
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Subagent(id), _) => match (app.open.subagent(id), field) {
            (Some(agent), None) => {
                let tool = agent.tool.as_ref().map(|tool| &tool.subject);
                words([agent.name()].into_iter().chain(&agent.description).chain(&agent.model).chain(tool))
            }
            (Some(agent), Some(Field::Agent)) => words([agent.name(), id]),
            (Some(agent), Some(Field::Role)) => words([agent.role]),
            (Some(agent), Some(Field::Status)) => words([app.state_of(agent)]),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn detail_title(app: &App, key: &Key) -> Option<String> {
    Some(match key {
        Key::Subagent(id) => app.open.subagent(id).map_or(id, |agent| agent.name()).to_string(),
        Key::Totals => "Usage".into(),
        _ => "Shell calls".into(),
    })
}

fn facts(app: &App, key: &Key) -> Option<Outline> {
    Some(match key {
        Key::Subagent(id) => {
            outline::subagent(app.open.account()?, app.open.subagent(id)?, &app.open.run, &app.clock())
        }
        Key::Totals => outline::summary(app.open.usage.as_ref()?, &app.open.run, &app.clock()),
        _ => outline::unwrapped(app.open.account()?, &app.clock()),
    })
}

fn detail(page: &mut DetailPage, app: &App, key: &Key) {
    match key {
        Key::Totals => totals(page, app),
        _ => page.outline(&facts(app, key).unwrap_or_default()),
    }
}

fn copy(app: &App) -> Option<String> {
    let facts = facts(app, app.selected()?)?.plain();
    match app.selected()? {
        Key::Subagent(id) => Some(format!("{}\n{facts}", app.open.subagent(id)?.name())),
        _ => Some(facts),
    }
}

fn links(app: &App) -> Vec<Key> {
    match app.selected() {
        Some(Key::Subagent(id)) => app.open.subagent(id).map(links_of).unwrap_or_default(),
        Some(Key::Unwrapped) => {
            let callers = app.open.subagents().iter().filter(|agent| agent.shell.unwrapped > 0);
            callers.map(|agent| Key::Subagent(agent.id.clone())).collect()
        }
        _ => Vec::new(),
    }
}

fn links_of(agent: &Subagent) -> Vec<Key> {
    let named = agent.ledger_id.iter().cloned().map(Key::Agent);
    named
        .chain(agent.units.iter().cloned().map(Key::Unit))
        .chain(agent.parent.clone().map(Key::Subagent))
        .collect()
}
