//! Checks: what the integrity check found wrong with the run's files.

use std::collections::BTreeSet;

use anyhow::bail;

use super::common;
use super::definition::{Command, Definition, RowText};
use crate::audit::validate::{Item, Level, Report, Standing, Subject};
use crate::base::outline::Outline;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::checks::Checks;
use crate::deck::app::event::Effect;
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key};
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::filter::{Field, Values, words};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "checks", description: "Checks: what is wrong with the run's files" }),
    scopes: &["checks"],
    hints: &[
        Action::Open,
        Action::Back,
        Action::Edit,
        Action::Filter,
        Action::Fold,
        Action::Copy,
        Action::Palette,
        Action::Quit,
    ],
    title: |app| common::counted(app, "Checks", app.open.checks.is_some()),
    groups,
    empty_text: |app| empty_report_text(app).into(),
    filter_example: "words, or status:error",
    filter_values,
    row,
    column_width,
    detail_title: |_, _| Some("Check".into()),
    detail: |page, app, _| page.outline(&selected(app).map(describe).unwrap_or_default()),
    empty_detail: what_was_checked,
    perform,
    links: |app| Vec::from_iter(selected(app).and_then(Checks::row_of)),
    copy: |app| Some(describe(selected(app)?).plain()),
    edit,
    ..Definition::DEFAULT
};

fn selected(app: &App) -> Option<&Item> {
    if let Key::Check(key) = app.selected()? { app.open.check(key) } else { None }
}

fn groups(app: &App) -> Vec<Group> {
    let Some(checks) = &app.open.checks else { return Vec::new() };
    let group = |(level, heading): (Level, &str)| Group {
        heading: Some(heading.into()),
        keys: checks.report.at(level).map(|item| Key::Check(item.key.clone())).collect(),
    };
    [
        (Level::Error, "errors: the skill's validators refuse these"),
        (Level::Warning, "warnings"),
        (Level::Unevaluated, "unevaluated"),
    ]
    .map(group)
    .into()
}

fn column_width(app: &App, _: &Theme) -> u16 {
    let rules: BTreeSet<_> =
        app.open.checks.iter().flat_map(|it| &it.report.items).map(|item| item.rule).collect();
    rules.iter().map(|rule| rule.to_string().len()).max().unwrap_or(0) as u16
}

fn row(app: &App, theme: &Theme, key: &Key, rule_width: u16) -> Option<RowText> {
    let Key::Check(key) = key else { return None };
    app.open.check(key).map(|item| {
        let rule =
            badges::check(theme, item.level, format!("{} {}", badges::check_glyph(item.level), item.rule));
        let subject = match &item.subject {
            Subject::Unit(id) => app.unit(id).map_or_else(|| id.to_string(), |unit| unit.name()),
            Subject::Record(name) | Subject::Document(name) => name.to_string(),
            Subject::Run => String::new(),
        };
        let message = item.message.to_string();
        let subject = (!message.contains(&subject)).then(|| theme.span("muted", format!(" · {subject}")));
        (column(rule, rule_width + 3), [message.into()].into_iter().chain(subject).collect())
    })
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Check(key), None | Some(Field::Fingerprint)) => {
            words(app.open.check(key).into_iter().flat_map(|item| [key, &item.message]))
        }
        (Key::Check(key), Some(Field::Status)) => words(app.open.check(key).map(|item| item.level)),
        _ => Vec::new(),
    }
}

fn describe(item: &Item) -> Outline {
    let mut outline = Outline::default();
    outline.field("Rule", format!("{} ({})", item.rule, item.level));
    outline.field("Fault", item.message.clone());
    outline.optional("File", item.place.file.clone());
    outline.optional("At", item.place.position.map(|position| position.to_string()));
    outline.optional("Path", item.place.path.clone());
    outline.field("To fix", item.fix.clone());
    outline
}

fn what_was_checked(page: &mut DetailPage, app: &App) {
    let Some(report) = app.open.checks.as_ref().map(|checks| &checks.report) else { return };
    report.standings(&app.open.run).for_each(|line| page.text(line));
    if report.is_provisional {
        page.styled("muted", Report::PROVISO);
    }
}

/// What it means that the integrity report lists nothing.
pub fn empty_report_text(app: &App) -> &'static str {
    match app.open.checks.as_ref().map(|checks| &checks.report) {
        None => "checking…",
        Some(report) if report.files.iter().all(|(_, standing)| *standing == Standing::Unwritten) => {
            "nothing to check yet"
        }
        Some(report) if report.is_provisional => "nothing is wrong so far",
        Some(_) => "nothing is wrong",
    }
}

fn edit(app: &App) -> anyhow::Result<Effect> {
    let Some(Item { place, .. }) = selected(app) else { return common::edit(app) };
    let Some(file) = &place.file else { bail!("no file is concerned") };
    Ok(Effect::EditRunFile {
        path: file.raw().into(),
        line: place.position.and_then(|at| at.line.try_into().ok()),
    })
}

fn perform(app: &mut App, action: Action) -> bool {
    let follows_link = action == Action::Open && !app.links().is_empty();
    if follows_link {
        app.perform(Action::Related);
    }
    follows_link
}
