//! Findings: every record of the run, those of earlier runs that still matter, and the candidates that have none yet.

use super::common::{record, record_key};
use super::definition::{Command, Definition, Tab};
use super::{Sort, common};
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::list::{Group, Key, under};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "findings", description: "Findings: every record and candidate" }),
    tab: Tab::Own("Findings"),
    scopes: &["findings", "records"],
    hints: &[
        Action::Trace,
        Action::Decide,
        Action::Priority,
        Action::Assign,
        Action::Reproduce,
        Action::Related,
        Action::Edit,
        Action::Copy,
        Action::Filter,
        Action::WritePoc,
        Action::RunPoc,
        Action::CheckFix,
        Action::Sort,
        Action::Note,
        Action::Raw,
        Action::Export,
        Action::Palette,
        Action::Quit,
    ],
    title: |app| common::counted(app, "Findings", app.open.run.findings().is_some()),
    groups,
    empty_text: |app| common::empty_findings(app, "The run recorded no findings."),
    before_listing: |app| record::keep_places(app, records),
    sorts: &[
        Sort::Standing,
        Sort::Verdict,
        Sort::Priority,
        Sort::Decision,
        Sort::Assignee,
        Sort::File,
        Sort::Title,
    ],
    filter_example: "words, or standing:real severity:>=high -path:tests/ verdict:lead",
    source_file: Some(FINDINGS),
    has_marks: true,
    ..Definition::DEFAULT
};

/// The carried ones have a group of their own.
fn records(app: &App) -> Vec<&Finding> {
    app.open.run.records().iter().chain(app.left_behind().map(|(record, _)| record)).collect()
}

fn groups(app: &App) -> Vec<Group> {
    let mut groups = record::groups(app, records(app));
    let carried = app.open.decisions.carried_records(&app.open.run).map(record_key);
    groups.insert(0, under("reproduced, and not rechecked", carried));
    let candidates = app.open.run.candidates.iter().filter(|it| app.open.own_record(it).is_none());
    groups.push(under("candidates, in the ledger only", candidates.cloned().map(Key::Record)));
    groups
}
