//! Findings: every record of the run, and the candidates that have none yet.

use super::common::{record, record_key};
use super::definition::{Command, Definition, Tab};
use super::{Sort, common};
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
    sorts: &[Sort::Verdict, Sort::Priority, Sort::Decision, Sort::File, Sort::Title],
    filter_example: "words, or severity:>=high -path:tests/ verdict:lead",
    source_file: Some(FINDINGS),
    has_marks: true,
    ..Definition::DEFAULT
};

fn groups(app: &App) -> Vec<Group> {
    let mut groups = record::groups(app, app.open.run.records().iter().collect());
    let carried = app.open.decisions.carried_records(&app.open.run).map(record_key);
    groups.insert(0, under("reproduced, and not rechecked", carried));
    let candidates = app.open.run.candidates.iter().filter(|it| !app.open.decisions.carried.contains_key(it));
    let candidates = candidates.cloned().map(Key::Record);
    groups.push(under("candidates, in the ledger only", candidates));
    groups
}
