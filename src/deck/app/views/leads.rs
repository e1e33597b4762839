//! Leads: the records that need validation, and the units that were blocked or deferred.

use super::common::{record, unit_key};
use super::definition::{Command, Definition, Layout, Tab};
use super::{Sort, common};
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::ledger::UnitStatus;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::list::{Group, under};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "leads", description: "Leads: blockers beside their plans" }),
    tab: Tab::Own("Leads"),
    scopes: &["leads", "records"],
    hints: &[
        Action::Reproduce,
        Action::Decide,
        Action::Trace,
        Action::WritePoc,
        Action::Settle,
        Action::Blockers,
        Action::RunPoc,
        Action::Filter,
        Action::CheckFix,
        Action::Note,
        Action::Undo,
        Action::Mark,
        Action::BlockerKind,
        Action::Priority,
        Action::Assign,
        Action::Sort,
        Action::Related,
        Action::Edit,
        Action::Copy,
        Action::Export,
        Action::Palette,
        Action::Quit,
    ],
    layout: Layout { focused_height: 30, ..Layout::DEFAULT },
    title,
    groups,
    empty_text: |app| common::empty_findings(app, "No record needs validation."),
    before_listing: |app| record::keep_places(app, |app| app.open.run.leads().collect()),
    sorts: &[
        Sort::Suggested,
        Sort::Blocker,
        Sort::Settler,
        Sort::Priority,
        Sort::Decision,
        Sort::Assignee,
        Sort::File,
        Sort::Title,
    ],
    filter_example: "words, or kind:sandbox is:alone standing:open -path:tests/",
    source_file: Some(FINDINGS),
    has_marks: true,
    ..Definition::DEFAULT
};

fn title(app: &App) -> String {
    let progress = app.open.decisions.progress(app.open.run.leads()).filter(|progress| progress.total > 0);
    progress.map_or("Leads".into(), |progress| format!("Leads: {progress}"))
}

fn groups(app: &App) -> Vec<Group> {
    let mut groups = record::groups(app, app.open.run.leads().collect());
    groups.extend([UnitStatus::Blocked, UnitStatus::Deferred].map(|status| {
        let units = app.open.run.units().iter().filter(|unit| unit.status() == status);
        under(format!("{status} units"), units.map(unit_key))
    }));
    groups
}
