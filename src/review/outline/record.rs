//! A record, with the operator's decision on it.

use super::{Payloads, build};
use crate::audit::run::Run;
use crate::audit::run::findings::{Citation, Confirmation, Finding, Verdict, VerdictKind};
use crate::base::outline::{Outline, Part};
use crate::base::text;
use crate::review::standing::{Assessment, Earlier, Match, PocStatus};
use crate::review::triage::Decisions;
use crate::review::triage::carried::Carried;

/// A whole record, apart from its title.
pub fn record(record: &Finding, decisions: &Decisions, payloads: Payloads) -> Outline {
    let head = standing(record, decisions).then(blockers(record, decisions)).then(plan(record));
    head.then(substance(record, payloads)).then(history(record, decisions))
}

/// The standing, and under their own names the skill's verdict, the PoC's and the operator's decision.
pub fn standing(record: &Finding, decisions: &Decisions) -> Outline {
    build(|outline| {
        outline.field("Fingerprint", record.fingerprint.clone());
        let finding = decisions.assess(record);
        outline.field("Standing", finding.label());
        outline.field("Verdict", record.verdict_label());
        outline.optional("PoC", poc(&finding));
        outline.field("Decision", decisions.label(&record.fingerprint));
        outline.optional("Assignee", finding.assignee().cloned());
        let priority = finding.decision.priority;
        outline.optional("Priority", priority.map(|priority| format!("{priority} (the operator's own)")));
    })
    .then(remarks(record, decisions))
}

fn poc(finding: &Assessment) -> Option<String> {
    Some(match (finding.poc_status(), finding.poc_receipt()) {
        (PocStatus::None, _) => return None,
        (PocStatus::Ran(verdict), Some(receipt)) => {
            let older = if finding.has_older_verdict { ", for an audit of another commit" } else { "" };
            let fixed = if finding.has_verified_fix() { "; a fix has been verified" } else { "" };
            format!("{verdict}, {} (receipt {}{older}){fixed}", receipt.strength, receipt.id)
        }
        (PocStatus::Outdated, _) => "edited since its verdict, which is out of date".into(),
        (PocStatus::Unreadable, _) => "cannot be read".into(),
        _ => "not run".into(),
    })
}

/// Both records of a suggested match.
pub fn suggested_match(suggested: &Match, run: &Run, decisions: &Decisions, earlier: &Earlier) -> Outline {
    let carried = || Some((decisions.record(run, &suggested.earlier)?, "an earlier run".into()));
    let old = earlier.record(&suggested.earlier).map(|(it, run)| (it, run.directory_name())).or_else(carried);
    let new = run.record(&suggested.fingerprint).map(|record| (record, run.directory_name()));
    build(|outline| {
        for (record, run) in [new, old].into_iter().flatten() {
            let place = record.place().map(|place| format!(", {}", place.location())).unwrap_or_default();
            let standing = decisions.assess(record).label();
            let title = text::shorten(record.title.raw(), 200);
            outline.item(format!("{run}: {}{place} ({standing})", record.fingerprint), title);
        }
        outline.field("In common", suggested.grounds());
    })
}

/// The operator's note, the owner's answers to anything but a blocker, and what is unsettled about their decision.
pub fn remarks(record: &Finding, decisions: &Decisions) -> Outline {
    let decision = decisions.of(&record.fingerprint);
    build(|outline| {
        outline.optional("Note", decision.note.clone());
        if decisions.pocs.is_agents_draft(&record.fingerprint) {
            outline.field("PoC's author", "a coding agent; read the PoC before you decide");
        }
        if let Some(note) = decisions.pocs.agent_notes.get(&record.fingerprint) {
            outline.optional("Unsettled, the agent says", note.reason.clone());
            outline.optional("The agent's draft", note.problem.clone());
        }
        let deployment = record.plan().and_then(|plan| plan.deployment.as_ref());
        for (question, answer) in &decision.answers {
            if Some(question) == deployment {
                outline.field("Owner's answer to the plan", answer.clone());
            } else if record.blockers().iter().all(|blocker| blocker.text != *question) {
                outline.item(
                    format!("Owner's answer to \"{}\"", text::shorten(question.raw(), 200)),
                    answer.clone(),
                );
            }
        }
        outline
            .list("Also known as", &Vec::from_iter(decisions.aliases.others(&record.fingerprint).cloned()));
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
        outline.0.extend(claim(record).0);
        outline.section("Trace", |section| citations(section, &record.trace));
        outline.section("Evidence", |section| citations(section, &record.evidence));
        outline.0.extend(rating_and_remedy(record).0);
        if payloads == Payloads::Shown {
            outline.0.extend(execution(record).0);
        }
        // A field that we do not know may hold a payload too.
        if payloads == Payloads::Shown || record.kind() == VerdictKind::Unknown {
            super::extras(outline, &record.extras);
        }
    })
}

pub fn claim(record: &Finding) -> Outline {
    build(|outline| {
        outline.passage("Reason for rejection", record.rejection());
        outline.passage("Description", record.description.as_ref());
        let is_proven = matches!(record.verdict, Verdict::Confirmed(_));
        outline
            .passage(if is_proven { "Root cause" } else { "Claimed root cause" }, record.root_cause.as_ref());
    })
}

/// Empty unless the record is confirmed.
pub fn rating_and_remedy(record: &Finding) -> Outline {
    build(|outline| record.confirmation().into_iter().for_each(|confirmed| confirmation(outline, confirmed)))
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
