//! A run's counts.

use super::build;
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::run::status::{Status, UnitCounts};
use crate::base::outline::Outline;
use crate::base::text::count;
use crate::review::triage::{Decisions, Settler};

/// How far a run is, what it has found, and how much of that is decided.
pub fn status(run: &Run, decisions: &Decisions) -> Outline {
    let mut outline = counts(&Status::of(run), &run.state_label());
    outline.optional("Leads", leads(run, decisions));
    outline.field("Agents", run.spending().summary());
    outline
}

pub fn counts(status: &Status, state: &str) -> Outline {
    fn tally(counts: impl Iterator<Item = (usize, String)>) -> Option<String> {
        let present: Vec<_> =
            counts.filter(|(count, _)| *count > 0).map(|(count, label)| format!("{count} {label}")).collect();
        (!present.is_empty()).then(|| present.join(", "))
    }
    let unknown = |file| format!("unknown: no readable {file}");
    build(|outline| {
        outline.field("State", state);
        outline.optional("Because", status.run.incomplete_reason.clone());
        status.problems.iter().for_each(|problem| outline.warning(problem.to_string()));
        outline.field(
            "Phase",
            format!("{} of 6, {} ({})", status.phase.number, status.phase.name, status.phase.basis),
        );
        outline.field("Coverage", status.units.as_ref().map_or_else(|| unknown(LEDGER), UnitCounts::summary));
        outline.optional(
            "Units",
            tally(status.units.iter().flat_map(|it| &it.by_status).map(|(it, count)| (*count, it.label()))),
        );
        let verdicts = tally(status.findings.iter().flatten().map(|(it, count)| (*count, it.label().into())));
        outline.field(
            "Findings",
            status.findings.as_ref().map_or_else(|| unknown(FINDINGS), |_| verdicts.unwrap_or("none".into())),
        );
        outline.optional(
            "Confirmed",
            tally(status.severities.iter().flatten().rev().map(|(it, count)| (*count, it.to_string()))),
        );
        outline.optional(
            "Candidates",
            status.candidates.filter(|it| *it > 0).map(|it| format!("{it} in the ledger only")),
        );
    })
}

/// "12 of 28 decided, 41 blockers; you can settle 9 alone". `None` without leads.
pub fn leads(run: &Run, decisions: &Decisions) -> Option<String> {
    run.leads().next()?;
    let progress = decisions.progress(run.leads()).map_or("decisions unknown".into(), |it| it.to_string());
    let blockers = count(run.leads().map(|lead| lead.blockers().len()).sum(), "blocker");
    let is_yours = |lead: &&Finding| {
        let decision = decisions.of(&lead.fingerprint);
        !decision.is_decided() && decision.settler(lead) == Settler::You
    };
    Some(match run.leads().filter(is_yours).count() {
        0 => format!("{progress}, {blockers}"),
        yours => format!("{progress}, {blockers}; you can settle {yours} alone"),
    })
}
