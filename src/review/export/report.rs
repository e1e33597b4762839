//! The Markdown report.

use super::markdown::Markdown;
use super::{Export, facts};
use crate::audit::run::Run;
use crate::audit::run::status::Status;
use crate::base::outline::Outline;
use crate::base::text::count;
use crate::review::outline;
use crate::review::standing::Assessment;

pub fn report(export: &Export) -> String {
    let (run, records) = (export.run, export.records());
    let mut markdown = Markdown::default();
    markdown.heading(1, &format!("Security audit of {}", run.name()));
    let mut head = provenance(run);
    head.optional("Coverage", Status::of(run).units.map(|units| units.summary()));
    head.optional("Leads", export.decisions.progress(run.leads()).map(|progress| progress.to_string()));
    let total = export.decisions.records(run).count();
    if records.len() < total {
        head.field("Selection", format!("{} of {}", records.len(), count(total, "record")));
    }
    run.problems().for_each(|problem| head.field("Not readable", problem.to_string()));
    markdown.outline(2, &head);
    markdown.block(
        "The verdict and the severity are the audit's. The decision and the priority are the operator's. The standing \
         follows from the verdict, the PoC and the decision.",
    );
    let mut findings = Vec::from_iter(records.iter().map(|record| export.decisions.assess(record)));
    findings.sort_by_cached_key(Assessment::urgency);
    if !findings.is_empty() {
        let head = ["Verdict", "Title", "Decision", "Operator's priority", "PoC", "Standing"];
        markdown.table(&head, findings.iter().map(|finding| row(export, finding)));
    }
    for alike in findings.chunk_by(|a, b| a.standing == b.standing) {
        markdown.heading(2, facts::section_title(alike[0].standing));
        for Assessment { record, .. } in alike {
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

fn row(export: &Export, finding: &Assessment) -> Vec<String> {
    vec![
        finding.record.verdict_label(),
        finding.record.title.raw().into(),
        export.decisions.label(&finding.record.fingerprint),
        finding.decision.priority.map(|it| it.to_string()).unwrap_or_default(),
        facts::poc_verdict(finding).unwrap_or_default(),
        finding.label(),
    ]
}
