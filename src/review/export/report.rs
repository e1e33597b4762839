//! The Markdown report, and the issue draft for one record.

use strum::IntoEnumIterator;

use super::Export;
use super::markdown::{Markdown, inline};
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::status::Status;
use crate::base::outline::Outline;
use crate::base::text::count;
use crate::review::outline;

pub fn report(export: &Export) -> String {
    let (run, records) = (export.run, export.records());
    let mut markdown = Markdown::default();
    markdown.heading(1, &format!("Security audit of {}", run.name()));
    let mut facts = provenance(run);
    facts.optional("Coverage", Status::of(run).units.map(|units| units.summary()));
    facts.optional("Leads", export.decisions.progress(run.leads()).map(|progress| progress.to_string()));
    let total = export.decisions.records(run).count();
    if records.len() < total {
        facts.field("Selection", format!("{} of {}", records.len(), count(total, "record")));
    }
    run.problems().for_each(|problem| facts.field("Not readable", problem.to_string()));
    markdown.outline(2, &facts);
    markdown.block(
        "The verdict and the severity are the audit's. The decision and the priority are the operator's.",
    );
    if !records.is_empty() {
        markdown.block(summary_table(export, &records));
    }
    for kind in VerdictKind::iter() {
        let of_kind: Vec<_> = records.iter().filter(|record| record.kind() == kind).collect();
        if !of_kind.is_empty() {
            markdown.heading(2, section_title(kind));
        }
        for record in of_kind {
            markdown.heading(3, record.title.raw());
            markdown.outline(4, &outline::record(record, export.decisions, export.options.payloads));
        }
    }
    let mut gaps = Outline::default();
    gaps.section("Not reviewed", |section| {
        for unit in run.units().iter().filter(|unit| unit.status().is_gap()) {
            section.item(format!("{} ({})", unit.name(), unit.status().label()), unit.reasons());
        }
    });
    markdown.outline(2, &gaps);
    markdown.text
}

pub fn issue(export: &Export, record: &Finding) -> String {
    let mut markdown = Markdown::default();
    markdown.heading(1, &super::sarif::headline(record));
    let body = outline::record(record, export.decisions, export.options.payloads);
    markdown.outline(2, &provenance(export.run).then(body));
    markdown.text
}

pub fn provenance(run: &Run) -> Outline {
    let mut facts = Outline::default();
    facts.field("Run", format!("{}, {}", run.name(), run.state_label()));
    facts.optional("Commit", run.commit().map(ToString::to_string));
    if let Some(metadata) = run.metadata() {
        facts.optional("Profile", metadata.profile.as_ref().map(ToString::to_string));
        facts.optional("Incomplete because", metadata.incomplete_reason.clone());
    }
    facts
}

fn section_title(kind: VerdictKind) -> &'static str {
    match kind {
        VerdictKind::Confirmed => "Confirmed findings",
        VerdictKind::NeedsValidation => "Leads that need validation",
        VerdictKind::Unknown => "Records with no known verdict",
        VerdictKind::Rejected => "Rejected",
    }
}

fn summary_table(export: &Export, records: &[&Finding]) -> String {
    let row = |record: &&Finding| {
        let priority =
            export.decisions.of(&record.fingerprint).priority.map(|it| it.to_string()).unwrap_or_default();
        let cells = [
            &record.verdict_label(),
            record.title.raw(),
            &export.decisions.label(&record.fingerprint),
            &priority,
        ];
        format!("\n| {} |", cells.map(inline).join(" | "))
    };
    let rows: String = records.iter().map(row).collect();
    format!("| Verdict | Title | Decision | Operator's priority |\n|---|---|---|---|{rows}")
}
