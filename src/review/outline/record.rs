//! A record, with the operator's decision on it.

use super::{Payloads, build};
use crate::audit::run::findings::{Citation, Confirmation, Finding, Verdict, VerdictKind};
use crate::base::outline::{Outline, Part};
use crate::review::triage::Decisions;
use crate::review::triage::carried::Carried;

/// A whole record, apart from its title.
pub fn record(record: &Finding, decisions: &Decisions, payloads: Payloads) -> Outline {
    let head = standing(record, decisions).then(blockers(record, decisions)).then(plan(record));
    head.then(substance(record, payloads)).then(history(record, decisions))
}

/// The skill's verdict and the operator's decision, each under its own name.
pub fn standing(record: &Finding, decisions: &Decisions) -> Outline {
    build(|outline| {
        outline.field("Fingerprint", record.fingerprint.clone());
        outline.field("Verdict", record.verdict_label());
        outline.field("Decision", decisions.label(&record.fingerprint));
        let priority = decisions.of(&record.fingerprint).priority;
        outline.optional("Priority", priority.map(|priority| format!("{priority} (the operator's own)")));
    })
    .then(remarks(record, decisions))
}

/// The operator's note, and what is unsettled about their decision.
pub fn remarks(record: &Finding, decisions: &Decisions) -> Outline {
    let decision = decisions.of(&record.fingerprint);
    build(|outline| {
        outline.optional("Note", decision.note.clone());
        if decision.is_in_conflict() {
            outline.warning(format!("Conflict: \"{}\" counts until someone decides again.", decision.state));
        }
        for entry in &decision.conflict {
            outline.field(format!("{}, {}", entry.who, entry.when()), entry.act.describe());
        }
        if let Some(Carried { since, reason, .. }) = decisions.carried.get(&record.fingerprint) {
            outline.warning(format!("Not in this run, and not rechecked since {since}: {reason}."));
        }
        if let Some(entry) = decision.deciding.as_ref().filter(|_| decision.is_stale()) {
            let reasons: Vec<String> = decision.stale.iter().map(ToString::to_string).collect();
            outline.warning(format!(
                "Stale: since the decision in {}, {}.",
                entry.run,
                reasons.join(" and ")
            ));
        }
    })
}

pub fn blockers(record: &Finding, decisions: &Decisions) -> Outline {
    let decision = decisions.of(&record.fingerprint);
    build(|outline| {
        outline.section("Blocked by (kinds guessed)", |section| {
            for (blocker, number) in record.blockers().iter().zip(1..) {
                let cleared = if decision.cleared.contains(&blocker.text) { " ✓ cleared" } else { "" };
                section.field(
                    format!("{number} {}{cleared}", decision.kind_label(blocker)),
                    blocker.text.clone(),
                );
                section.optional("  answer", decision.answers.get(&blocker.text).cloned());
            }
            if record.is_lead() && record.blockers().is_empty() {
                section.text("The record names no blocker.");
            }
        });
    })
}

pub fn plan(record: &Finding) -> Outline {
    let Some(plan) = record.plan() else { return Outline::default() };
    build(|outline| {
        outline.heading("Plan");
        outline.optional("local", plan.local.clone());
        outline.optional("owner", plan.deployment.clone());
        if plan.local.is_none() && plan.deployment.is_none() {
            outline.text("The record has no plan.");
        }
    })
}

/// What the record claims, and on what grounds.
pub fn substance(record: &Finding, payloads: Payloads) -> Outline {
    build(|outline| {
        outline.passage("Reason for rejection", record.rejection());
        outline.passage("Description", record.description.as_ref());
        let is_proven = matches!(record.verdict, Verdict::Confirmed(_));
        outline
            .passage(if is_proven { "Root cause" } else { "Claimed root cause" }, record.root_cause.as_ref());
        outline.section("Trace", |section| citations(section, &record.trace));
        outline.section("Evidence", |section| citations(section, &record.evidence));
        if let Some(confirmed) = record.confirmation() {
            confirmation(outline, confirmed);
        }
        if payloads == Payloads::Shown {
            outline.0.extend(execution(record).0);
        }
        // A field that we do not know may hold a payload too.
        if payloads == Payloads::Shown || record.kind() == VerdictKind::Unknown {
            super::extras(outline, &record.extras);
        }
    })
}

fn citations(outline: &mut Outline, citations: &[Citation]) {
    for (citation, number) in citations.iter().zip(1..) {
        let kind = citation.kind.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
        let scope = citation.scope.as_ref().map(|scope| format!(" in {scope}")).unwrap_or_default();
        let label = format!("{number} {kind}{}{scope}", citation.location());
        outline.item(label, citation.description.clone().unwrap_or_default());
    }
}

fn confirmation(outline: &mut Outline, confirmed: &Confirmation) {
    outline.passage("Intended behaviour", confirmed.intended_behavior.as_ref());
    outline.section("Rating", |section| {
        let ratings = [&confirmed.likelihood, &confirmed.impact, &confirmed.confidence];
        for (label, rating) in ["Likelihood", "Impact", "Confidence"].into_iter().zip(ratings) {
            section.optional(label, rating.as_ref().map(|rating| rating.summary()));
        }
    });
    outline.section("Conditions", |section| {
        for condition in &confirmed.conditions {
            let kind =
                condition.kind.as_ref().map_or("condition".into(), |kind| kind.raw().replace('_', " "));
            section.field(kind, condition.description.clone());
        }
    });
    outline.section("Remediation", |section| {
        confirmed.remediation.strategy.iter().for_each(|strategy| section.text(strategy.clone()));
        for change in &confirmed.remediation.code_changes {
            change.file_name.iter().for_each(|file| section.item(file.clone(), ""));
            section.0.push(Part::Code(change.fixed_code.clone()));
        }
    });
}

pub fn history(record: &Finding, decisions: &Decisions) -> Outline {
    build(|outline| {
        outline.section("Reproductions", |section| {
            decisions
                .receipt_lines(&record.fingerprint)
                .into_iter()
                .for_each(|(_, line)| section.item(line, ""));
        });
        outline.section("History", |section| {
            for past in &decisions.of(&record.fingerprint).history {
                let (entry, undone) = (&past.entry, if past.undone { " (undone)" } else { "" });
                section.item(
                    format!("{}, {}, in {}{undone}", entry.when(), entry.who, entry.run),
                    entry.act.describe(),
                );
            }
        });
    })
}

/// How a confirmed finding was exploited, payloads included.
pub fn execution(record: &Finding) -> Outline {
    let Some(execution) = record.confirmation().map(|it| &it.execution) else { return Outline::default() };
    build(|outline| {
        outline.section("Execution", |section| {
            section.optional("Attacker", execution.attacker_perspective.clone());
            for (instruction, number) in execution.instructions.iter().zip(1..) {
                section.field(format!("Step {number}"), instruction.clone());
            }
            section.optional("Observed", execution.observed_result.clone());
            section.optional("Expected, not observed", execution.expected_result.clone());
            for (payload, number) in execution.payloads.iter().zip(1..) {
                section.item(format!("Payload {number}"), "");
                section.0.push(Part::Code(payload.clone()));
            }
        });
    })
}
