//! Coverage as a list of the ledger's units.

use super::common::{by_wave, unit_key};
use super::definition::{Definition, Tab};
use super::{Sort, View, common};
use crate::audit::run::layout::LEDGER;
use crate::audit::run::ledger::Unit;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::list::{Group, grouped};

pub const VIEW: Definition = Definition {
    tab: Tab::Under(View::Map),
    scopes: &["coverage"],
    hints: &[
        Action::Open,
        Action::Related,
        Action::ToggleMap,
        Action::ToggleTree,
        Action::Filter,
        Action::Sort,
        Action::Raw,
        Action::Copy,
        Action::Edit,
        Action::Palette,
        Action::Quit,
    ],
    title: |app| common::counted(app, "Units", app.open.run.ledger().is_some()),
    groups,
    empty_text: |app| common::empty_ledger(app, "The ledger has no units."),
    sorts: &[Sort::Subsystem, Sort::Status, Sort::Class, Sort::Wave],
    filter_example: "words, or status:blocked,deferred class:injection wave:2",
    source_file: Some(LEDGER),
    perform,
    ..Definition::DEFAULT
};

fn groups(app: &App) -> Vec<Group> {
    let group = |unit: &Unit| match app.nav.sort() {
        Some(Sort::Status) => (unit.status() as u32, unit.status().label()),
        Some(Sort::Class) => (0, unit.attack_class.to_string()),
        Some(Sort::Wave) => by_wave(unit.work.wave),
        _ => (0, unit.subsystem.to_string()),
    };
    grouped(app.open.run.units().iter().map(|unit| (group(unit), unit_key(unit))))
}

fn perform(app: &mut App, action: Action) -> bool {
    match action {
        Action::ToggleMap => app.switch_keeping_filter(View::Map),
        Action::ToggleTree => super::tree::show(app),
        _ => return false,
    }
    true
}
