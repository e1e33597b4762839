//! One row a record, with no cell that a spreadsheet would run.

use super::Export;
use crate::audit::run::findings::Finding;
use crate::base::text::{self, UntrustedText};

const COLUMNS: [&str; 25] = [
    "repo",
    "run",
    "fingerprint",
    "verdict",
    "severity",
    "title",
    "file",
    "line",
    "decision",
    "stale",
    "operator_priority",
    "note",
    "root_cause",
    "blockers",
    "local_plan",
    "deployment_plan",
    "description",
    "receipts",
    "conflict",
    "standing",
    "waiting",
    "answered",
    "assignee",
    "poc_verdict",
    "poc_strength",
];

pub fn write(export: &Export) -> anyhow::Result<String> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for record in export.records() {
        writer.write_record(row(export, record).iter().map(|value| cell(value)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(export: &Export, record: &Finding) -> [String; COLUMNS.len()] {
    fn shown(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let raw = |text: Option<&UntrustedText>| shown(text.map(UntrustedText::raw));
    let directory = UntrustedText::from(export.run.directory_name());
    let decision = export.decisions.of(&record.fingerprint);
    let state = export.decisions.state(&record.fingerprint);
    let finding = export.decisions.assess(record);
    [
        export.run.repo.raw().into(),
        shown(export.decisions.carried.get(&record.fingerprint).map(|it| &it.since).or(Some(&directory))),
        record.fingerprint.raw().into(),
        record.kind().to_string(),
        shown(record.severity()),
        record.title.raw().into(),
        raw(record.place().and_then(|place| place.file.as_ref())),
        shown(record.place().and_then(|place| place.line)),
        shown(state),
        shown(state.map(|_| decision.is_stale())),
        shown(decision.priority),
        raw(decision.note.as_ref()),
        raw(record.root_cause.as_ref()),
        record.blockers().iter().map(|blocker| blocker.text.raw()).collect::<Vec<_>>().join(" | "),
        raw(record.plan().and_then(|plan| plan.local.as_ref())),
        raw(record.plan().and_then(|plan| plan.deployment.as_ref())),
        raw(record.description.as_ref()),
        export
            .decisions
            .receipt_lines(&record.fingerprint)
            .into_iter()
            .map(|(_, line)| line)
            .collect::<Vec<_>>()
            .join(" | "),
        shown(decision.describe_conflict()),
        shown(finding.standing),
        shown(state.map(|_| finding.is_waiting())),
        shown(state.map(|_| finding.is_answered())),
        raw(finding.assignee()),
        shown(finding.poc_receipt().map(|receipt| receipt.verdict)),
        shown(finding.poc_receipt().map(|receipt| receipt.strength)),
    ]
}

/// A spreadsheet that splits at semicolons ignores our quotes, so each piece of a cell is defused, and
/// no cell holds a line break or a tab.
fn cell(value: &str) -> String {
    let line = text::visible(value).split_whitespace().collect::<Vec<_>>().join(" ");
    let defuse = |piece: &str| {
        let start = piece.trim_start_matches([' ', '"']);
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    line.split(';').map(defuse).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::cell;

    #[test]
    fn formulas_are_defused_wherever_a_cell_could_start() {
        assert_eq!(cell("=1+1"), "'=1+1");
        assert_eq!(cell("\t\n @SUM(A1)"), "'@SUM(A1)");
        assert_eq!(cell("\r=1"), r"\x0d=1");
        assert_eq!(cell("a;=1;\"+2\nb"), "a;'=1;'\"+2 b");
        assert_eq!(cell("a = b; c - d"), "a = b; c - d");
    }
}
