//! Runs: those of every repository, to open, compare or combine.

use std::cmp::Reverse;

use super::definition::{Command, Definition, Layout, RowText, Tab};
use super::{Sort, View, common};
use crate::audit::run::catalogue::Listing;
use crate::audit::run::findings::VerdictKind;
use crate::base::text;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::event::{Effect, Urgency};
use crate::deck::app::overlay::{Choice, Entry, Menu, Overlay};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat, grouped};
use crate::deck::widgets::badges;
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::filter::{Field, Values, words};
use crate::review::outline;

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "runs", description: "Runs of every repository" }),
    tab: Tab::Own("Runs"),
    scopes: &["runs"],
    hints: &[
        Action::Open,
        Action::StartAudit,
        Action::Compare,
        Action::Union,
        Action::Filter,
        Action::Sort,
        Action::Copy,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout { focused_height: 68, ..Layout::DEFAULT },
    title: |app| common::counted(app, "Runs", app.runs.listings.is_some()),
    groups,
    sorts: &[Sort::Name, Sort::Newest],
    filter_values,
    row,
    detail_title: |_, _| Some("Run".into()),
    detail,
    shows_time: true,
    perform,
    copy: |app| Some(text::path(&app.selected_listing()?.location.path)),
    on_show: |app| app.effects.push(Effect::ListRuns(Urgency::Now)),
    on_reload: |app| app.effects.push(Effect::ListRuns(Urgency::Now)),
    on_tick: |app| app.effects.push(Effect::ListRuns(Urgency::Routine)),
    ..Definition::DEFAULT
};

pub fn listed(app: &mut App, listings: Vec<Listing>) {
    let is_first = app.runs.listings.replace(listings).is_none();
    app.rebuild_list();
    if is_first {
        app.nav.list_of(View::Runs).select(&Key::Run(app.open.run.location.path.clone()));
    }
}

fn groups(app: &App) -> Vec<Group> {
    let mut listings: Vec<_> = app.runs.listings.iter().flatten().rev().collect();
    if app.nav.sort() == Some(Sort::Newest) {
        listings.sort_by_key(|listing| Reverse(listing.last_change));
        return flat(listings.into_iter().map(|listing| Key::Run(listing.location.path.clone())));
    }
    grouped(
        listings.into_iter().map(|it| (((), it.repository.to_string()), Key::Run(it.location.path.clone()))),
    )
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    let Key::Run(path) = key else { return None };
    let listing = app.runs.listing(path)?;
    let status = &listing.status;
    let name = match app.nav.sort() {
        Some(Sort::Newest) => column(format!("{}/{}", status.run.repo, listing.directory_name).into(), 22),
        _ => column(listing.directory_name.clone().into(), 8),
    };
    let state_style =
        if status.run.state.is_some_and(|state| !state.has_ended()) { "phase.current" } else { "muted" };
    let mut facts = match &status.findings {
        None => vec![status.phase.name.to_string().into()],
        Some(counts) => [
            (VerdictKind::Confirmed, "confirmed"),
            (VerdictKind::NeedsValidation, "leads"),
            (VerdictKind::Unknown, "unknown"),
        ]
        .into_iter()
        .filter_map(|(kind, label)| {
            counts
                .get(&kind)
                .filter(|count| **count > 0 || kind != VerdictKind::Unknown)
                .map(|count| (kind, label, count))
        })
        .map(|(kind, label, count)| badges::verdict(theme, kind, format!("{count} {label}  ")))
        .collect(),
    };
    facts
        .extend((listing.location.path == app.open.run.location.path).then(|| theme.span("mark", " (open)")));
    Some(([name, column(theme.span(state_style, &listing.state_label), 14)].concat(), facts))
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Run(path), None | Some(Field::Path)) => words(
            app.runs
                .listing(path)
                .map(|it| format!("{}/{} {}", it.status.run.repo, it.directory_name, text::path(path))),
        ),
        (Key::Run(path), Some(Field::Status)) => {
            words(app.runs.listing(path).map(|listing| &listing.state_label))
        }
        _ => Vec::new(),
    }
}

fn detail(page: &mut DetailPage, app: &App, _: &Key) {
    let Some(listing) = app.selected_listing() else { return };
    page.styled("title", format!("{}/{}", listing.status.run.repo, listing.directory_name));
    let mut outline = outline::counts(&listing.status, &listing.state_label);
    outline.optional("Commit", listing.status.run.commit.as_ref().map(|commit| commit.short()));
    let age = listing.last_change.map(|at| match app.now.duration_since(at).unwrap_or_default() {
        age if age.as_secs() < 60 => "under a minute".into(),
        age => text::age(age),
    });
    outline.optional("Changed", age.map(|age| format!("{age} ago")));
    outline.field("Directory", text::path(&listing.location.path));
    page.outline(&outline);
}

fn perform(app: &mut App, action: Action) -> bool {
    let Some(location) = app.selected_listing().map(|listing| listing.location.clone()) else { return false };
    match action {
        Action::Open if location.path == app.open.run.location.path => app.show_tab(View::Overview),
        Action::Open => app.effects.push(Effect::Open(location)),
        Action::Compare => offer_comparisons(app),
        Action::Union => super::union::start(app, location),
        _ => return false,
    }
    true
}

fn offer_comparisons(app: &mut App) {
    let Some(chosen) = app.selected_listing() else { return };
    let mut others = app.runs.others_like(chosen);
    // The run just before is the usual choice.
    others.sort_by_key(|other| other.age_order() > chosen.age_order());
    let entry = |other: &&Listing| {
        let (old, new) =
            if other.age_order() < chosen.age_order() { (*other, chosen) } else { (chosen, *other) };
        let choice = Choice::Compare { old: old.location.clone(), new: new.location.clone() };
        Entry::new("", format!("{} → {}", old.directory_name, new.directory_name), choice)
    };
    match others.iter().map(entry).collect::<Vec<_>>().as_slice() {
        [only] => app.choose(only.choice.clone()),
        entries => app.overlay = Some(Overlay::Menu(Menu::searchable("Compare", entries.to_vec()))),
    }
}
