//! Agents as the run's files name them. The tab's other two views need the transcripts.

use super::common::{by_wave, spending, unit_key};
use super::definition::{Command, Definition, RowText, Tab};
use super::{Sort, View, common};
use crate::audit::run::agents::Agent;
use crate::audit::run::layout::LEDGER;
use crate::base::outline::Outline;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat, grouped};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::filter::{Field, Values, words};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "agents", description: "Agents: what they do and what they cost" }),
    tab: Tab::Own("Agents"),
    scopes: &["agents"],
    hints: &[
        Action::Open,
        Action::AgentsLayout,
        Action::Related,
        Action::Filter,
        Action::Sort,
        Action::Copy,
        Action::Palette,
        Action::Quit,
    ],
    banner: spending::summary,
    title: |app| common::counted(app, "Agents", app.list().total > 0),
    groups,
    empty_text: |app| common::empty_ledger(app, "No agent is named yet."),
    sorts: &[Sort::Role, Sort::Wave, Sort::Name],
    filter_example: "words, or role:hunter wave:2",
    filter_values,
    row,
    column_width: |app, _| {
        app.open.run.agents().iter().map(|it| it.id.raw().len().min(30)).max().unwrap_or(0) as u16
    },
    source_file: Some(LEDGER),
    detail_title: |app, _| Some(selected(app)?.id.to_string()),
    detail,
    perform,
    links,
    copy: |app| Some(selected(app)?.id.to_string()),
    ..Definition::DEFAULT
};

fn selected(app: &App) -> Option<&Agent> {
    if let Key::Agent(id) = app.selected()? { app.open.run.agent(id) } else { None }
}

fn groups(app: &App) -> Vec<Group> {
    let agents = app.open.run.agents().iter().map(|agent| (agent, Key::Agent(agent.id.clone())));
    match app.nav.sort() {
        Some(Sort::Role) => grouped(agents.map(|(agent, key)| ((agent.role, agent.role.to_string()), key))),
        Some(Sort::Wave) => grouped(agents.map(|(agent, key)| (by_wave(agent.waves.first().copied()), key))),
        _ => flat(agents.map(|(_, key)| key)),
    }
}

fn row(app: &App, theme: &Theme, key: &Key, id_width: u16) -> Option<RowText> {
    let Key::Agent(id) = key else { return None };
    app.open.run.agent(id).map(|agent| {
        let (units, files) = (agent.units.len(), app.open.run.files_of(agent).count());
        let waves = agent.waves.iter().map(|wave| format!("wave {wave}"));
        let facts = waves.chain((units > 0).then(|| text::count(units, "unit")));
        let facts: Vec<_> = facts.chain((files > 0).then(|| text::count(files, "file"))).collect();
        let working = theme.span("unit.in_progress", if agent.is_working { " ● working" } else { "" });
        (column(id.to_string().into(), id_width + 1), vec![theme.span("muted", facts.join(", ")), working])
    })
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Agent(id), None | Some(Field::Agent)) => words([id]),
        (Key::Agent(id), Some(Field::Role)) => words(app.open.run.agent(id).map(|agent| agent.role)),
        (Key::Agent(id), Some(Field::Wave)) => {
            words(app.open.run.agent(id).into_iter().flat_map(|agent| &agent.waves))
        }
        _ => Vec::new(),
    }
}

fn detail(page: &mut DetailPage, app: &App, _: &Key) {
    let Some(agent) = selected(app) else { return };
    let units = || {
        agent
            .units
            .iter()
            .filter_map(|(index, involvement)| Some((app.open.run.units().get(*index)?, involvement)))
    };
    let mut outline = Outline::default();
    outline.field("Role", format!("{} (guessed from its id and the ledger)", agent.role));
    outline.list("Wave", &agent.waves.iter().map(|wave| wave.to_string().into()).collect::<Vec<_>>());
    outline.optional("Now", agent.is_working.then_some("working"));
    outline.optional("Directory", (!agent.has_directory).then_some("none under agents/"));
    for subagent in app.open.subagents_named(&agent.id) {
        let spend = subagent.spend.map(|it| format!(", {} tokens, {}", it.tokens_label(), it.cost_label()));
        outline.field("Subagent", format!("{}{}", app.state_of(subagent), spend.unwrap_or_default()));
    }
    outline.section("Units", |section| {
        for (unit, involvement) in units() {
            let own = unit
                .all_work()
                .flat_map(|work| &work.checks)
                .filter(|check| check.agent.as_ref() == Some(&agent.id));
            let results: Vec<_> =
                own.filter_map(|check| check.result.as_ref()).map(UntrustedText::raw).collect();
            section.item(
                format!("{involvement} {} ({})", unit.name(), unit.status().label()),
                results.join("\n"),
            );
        }
    });
    page.outline(&outline);
}

fn links(app: &App) -> Vec<Key> {
    let (run, Some(agent)) = (&app.open.run, selected(app)) else { return Vec::new() };
    let units = || agent.units.iter().filter_map(|(index, _)| run.units().get(*index));
    let files = run.files_of(agent).map(|file| Key::File(file.path.clone()));
    let subagents = app.open.subagents_named(&agent.id).map(|it| Key::Subagent(it.id.clone()));
    units().map(unit_key).chain(units().flat_map(common::results)).chain(files).chain(subagents).collect()
}

/// Serves all three views of the tab.
pub fn perform(app: &mut App, action: Action) -> bool {
    if action == Action::AgentsLayout {
        next_layout(app);
    }
    action == Action::AgentsLayout
}

/// Keeps the same agent selected.
fn next_layout(app: &mut App) {
    let selected = app.selected().cloned();
    let next = match app.nav.view {
        View::Subagents => View::Timeline,
        View::Timeline => View::Agents,
        _ => View::Subagents,
    };
    app.nav.choose_for_tab(next);
    app.show_tab(View::Agents);
    let same = match (selected, app.nav.view) {
        (Some(Key::Subagent(id)), View::Agents) => {
            app.open.subagent(&id).and_then(|it| it.ledger_id.clone()).map(Key::Agent)
        }
        (Some(Key::Agent(id)), _) => {
            app.open.subagents_named(&id).next().map(|it| Key::Subagent(it.id.clone()))
        }
        (selected, _) => selected,
    };
    same.iter().for_each(|key| _ = app.list_mut().select(key));
}
