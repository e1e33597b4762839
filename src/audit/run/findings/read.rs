//! From JSON to records.

use std::sync::Arc;

use super::*;
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::reading::{
    Fields, Names, Reader, as_text, member_or_object, one_or_many, whole_number,
};
use crate::audit::run::schema::Key;
use crate::base::text;

impl Findings {
    pub fn read(reader: &mut Reader, root: Node) -> anyhow::Result<Self> {
        let mut fingerprints = Names::default();
        let mut records = reader.records(
            root,
            &[Key::Findings, Key::Records, Key::Results],
            Key::Verdict,
            |reader, node| {
                let mut record = finding(reader, node)?;
                if let Some(distinct) = fingerprints.distinguish(&record.fingerprint) {
                    if !record.fingerprint_derived {
                        reader.report(
                            member_or_object(node, Key::Fingerprint),
                            "an earlier record has the same one; both are shown",
                        );
                    }
                    record.fingerprint = distinct;
                }
                Some(record)
            },
        )?;
        records.read.sort_by(|a, b| a.fingerprint.cmp(&b.fingerprint));
        Ok(Self { records: records.read, lost: records.lost })
    }
}

fn finding(reader: &mut Reader, node: Node) -> Option<Finding> {
    let mut fields = Fields::of(node);
    let fingerprint = fields.label(&[Key::Fingerprint]);
    let title = fields.text(&[Key::Title, Key::Name, Key::Summary]);
    let description = fields.text(&[Key::Description]);
    let verdict = verdict(reader, &mut fields);
    let reason = if let Verdict::Rejected { reason } = &verdict { reason.as_ref() } else { None };
    let fallback = reason.or(description.as_ref()).or(fingerprint.as_ref());
    let title = title.or_else(|| Some(text::shorten(fallback?.raw(), 160).into()));
    let title = title.or_else(|| fields.label(&[Key::Id]))?;
    let mut record = Finding {
        fingerprint_derived: fingerprint.is_none(),
        fingerprint: fingerprint.unwrap_or_default(),
        title,
        verdict,
        description,
        root_cause: fields.text(&[Key::RootCause, Key::ClaimedRootCause]),
        trace: reader.list(&mut fields, Key::Trace, citation),
        evidence: evidence(reader, &mut fields),
        extras: fields.rest(),
        excerpt: reader.excerpt(node),
    };
    if record.fingerprint_derived {
        record.fingerprint = derived_fingerprint(&record);
    }
    Some(record)
}

/// Decisions are stored under this key, so the recipe must never change. It leaves out the record's
/// position and its line numbers, which both shift.
fn derived_fingerprint(record: &Finding) -> UntrustedText {
    let title = record.title.raw().split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let file = record.place().and_then(|place| place.file.as_ref()).map_or("", UntrustedText::raw);
    format!("derived:{}", &text::sha256(format!("{title}\n{file}"))[..12]).into()
}

fn verdict(reader: &mut Reader, fields: &mut Fields) -> Verdict {
    let stated_verdict = fields.label(&[Key::Verdict]);
    match stated_verdict.as_ref().map(|word| text::keyword(word.raw())).as_deref() {
        Some("confirmed") => Verdict::Confirmed(Box::new(confirmation(reader, fields))),
        Some("needs_validation" | "needsvalidation") => {
            let plan = fields.take(Key::ValidationPlan).map(plan).unwrap_or_default();
            let shared = Arc::new(plan.clone());
            let texts = fields.texts(&[Key::Blockers, Key::Blocker]).into_iter();
            let blockers = texts.map(|text| Blocker::new(text, Arc::clone(&shared))).collect();
            Verdict::NeedsValidation { blockers, plan }
        }
        Some("rejected") => Verdict::Rejected { reason: fields.text(&[Key::Reason]) },
        _ => Verdict::Unknown { stated_verdict },
    }
}

fn plan(node: Node) -> Plan {
    let mut fields = Fields::of(node);
    match (fields.text(&[Key::Local]), fields.text(&[Key::Deployment])) {
        (None, None) if node.kind() != Kind::Object || !fields.rest().is_empty() => {
            Plan::new(Some(as_text(node)).filter(|text| !text.is_blank()), None)
        }
        (local, deployment) => Plan::new(local, deployment),
    }
}

fn confirmation(reader: &mut Reader, fields: &mut Fields) -> Confirmation {
    let (plain_severity, mut severity) = text_or_fields(fields, Key::Severity);
    let (plain_execution, mut execution) = text_or_fields(fields, Key::Execution);
    let (plain_remediation, mut remediation) = text_or_fields(fields, Key::Remediation);
    let mut instructions = execution.texts(&[Key::Instructions]);
    instructions.extend(plain_execution);
    Confirmation {
        severity: plain_severity
            .or_else(|| severity.text(&[Key::OverallSeverity, Key::Overall]))
            .map(Word::of),
        likelihood: severity.take(Key::Likelihood).map(rating),
        impact: severity.take(Key::Impact).map(rating),
        confidence: fields.take(Key::Confidence).map(rating),
        intended_behavior: fields.text(&[Key::IntendedBehavior]),
        conditions: reader.list(fields, Key::Conditions, |_, node| {
            let mut fields = Fields::of(node);
            let description = fields.text(&[Key::Description]).unwrap_or_else(|| as_text(node));
            Condition { kind: fields.label(&[Key::Kind]), description }
        }),
        execution: Execution {
            attacker_perspective: execution.text(&[Key::AttackerPerspective]),
            // An empty payload is still a payload.
            payloads: execution.take(Key::Payloads).into_iter().flat_map(one_or_many).map(as_text).collect(),
            instructions,
            observed_result: execution.text(&[Key::ObservedResult]),
            expected_result: execution.text(&[Key::ExpectedResult]),
        },
        remediation: Remediation {
            strategy: plain_remediation.or_else(|| remediation.text(&[Key::Strategy])),
            code_changes: reader.list(&mut remediation, Key::CodeChanges, |_, node| {
                let mut fields = Fields::of(node);
                let fixed_code = as_text(fields.take(Key::FixedCode).unwrap_or(node));
                CodeChange { file_name: fields.label(&[Key::FileName]), fixed_code }
            }),
        },
    }
}

/// A member that should be an object, and is sometimes a bare word or sentence.
fn text_or_fields<'a>(fields: &mut Fields<'a>, name: Key) -> (Option<UntrustedText>, Fields<'a>) {
    match fields.take(name) {
        Some(node) => ((node.kind() != Kind::Object).then(|| as_text(node)), Fields::of(node)),
        None => (None, Fields::default()),
    }
}

fn rating(node: Node) -> Rating {
    let mut fields = Fields::of(node);
    let score = fields.text(&[Key::Score]).or_else(|| (node.kind() != Kind::Object).then(|| as_text(node)));
    Rating { score: score.map(Word::of), reason: fields.text(&[Key::Reason]) }
}

/// Records that ignore the schema give their place as `file` and `line`, or as `components`.
fn evidence(reader: &mut Reader, fields: &mut Fields) -> Vec<Citation> {
    let mut evidence = reader.list(fields, Key::Evidence, citation);
    if let Some(file) = fields.label(&[Key::File]) {
        evidence.push(Citation { file: Some(file), line: line(reader, fields), ..Citation::default() });
    }
    let components = fields.texts(&[Key::Components]).into_iter();
    evidence.extend(components.map(|file| Citation { file: Some(file), ..Citation::default() }));
    evidence
}

fn citation(reader: &mut Reader, node: Node) -> Citation {
    let mut fields = Fields::of(node);
    let file = fields.label(&[Key::File, Key::Path]);
    Citation {
        kind: fields.word(Key::Kind).or_else(|| fields.word(Key::Role)),
        line: line(reader, &mut fields),
        scope: fields.label(&[Key::Scope]),
        description: fields.text(&[Key::Description]).or_else(|| file.is_none().then(|| as_text(node))),
        file,
    }
}

fn line(reader: &mut Reader, fields: &mut Fields) -> Option<u32> {
    let node = fields.take(Key::Line)?;
    let start_of_range = || node.string()?.split(['-', '–', ',']).next()?.trim().parse().ok();
    let line = whole_number(node).or_else(start_of_range);
    if line.is_none() {
        let found = text::shorten(node.source(), 40);
        reader.report(node, format!("expected a line number, found {}", text::one_line(&found)));
    }
    line
}
