//! No file states the phase, so it is inferred, along with what the inference rests on.

use std::time::Duration;

use serde::Serialize;
use strum::EnumIter;

use super::agents::Role;
use super::ledger::{Ledger, UnitStatus};
use super::metadata::RunState;
use super::{Format, Run, layout};
use crate::base::text::count;

/// Files that were copied together are created within this time of each other, in no meaningful order.
pub const COPY_TIME_SPREAD: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, strum::Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Reconnaissance = 1,
    Hunting,
    Validation,
    Output,
    Verification,
    Reporting,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inference {
    pub phase: Phase,
    /// The wave under way, while hunting.
    pub wave: Option<u32>,
    pub basis: String,
}

fn because(phase: Phase, basis: impl Into<String>) -> Inference {
    Inference { phase, wave: None, basis: basis.into() }
}

pub fn infer(run: &Run) -> Inference {
    let has = |name: &str| run.inventory().file(name).is_some();
    let reports = [layout::REPORT, layout::FINDINGS_DETAIL, layout::NEEDS_VALIDATION];
    let report = reports.into_iter().find(|name| has(name));
    if run.format() == Format::Legacy {
        return match (has(layout::FINDINGS), report) {
            (true, Some(_)) => because(Phase::Reporting, "the earlier format, with its reports and records"),
            (true, None) => because(Phase::Output, "the earlier format, with records and no report"),
            (false, Some(_)) => {
                because(Phase::Output, "the earlier format writes findings.json after the reports")
            }
            (false, None) => because(Phase::Hunting, "only architecture.md exists"),
        };
    }
    match (report, run.ledger()) {
        (Some(report), _) => because(Phase::Reporting, format!("{report} exists")),
        _ if run.state() == Some(RunState::Complete) => {
            because(Phase::Reporting, "the run calls itself complete and has no report yet")
        }
        (_, Some(ledger)) if has_placeholder_findings(run, ledger) => from_ledger(run, ledger),
        _ if has(layout::FINDINGS) => after_records(run),
        (_, Some(ledger)) => from_ledger(run, ledger),
        _ if has(layout::LEDGER) => because(Phase::Reconnaissance, "or later: the ledger cannot be read"),
        _ if has(layout::ARCHITECTURE) => {
            because(Phase::Reconnaissance, "architecture.md exists, but no ledger")
        }
        _ => because(Phase::Reconnaissance, "no ledger yet"),
    }
}

/// Some runs write an empty `findings.json` before the hunt.
fn has_placeholder_findings(run: &Run, ledger: &Ledger) -> bool {
    run.findings().is_some_and(|findings| findings.records.is_empty())
        && ledger.count(|status| matches!(status, UnitStatus::Planned | UnitStatus::InProgress)) > 0
}

fn with_role(run: &Run, role: Role) -> usize {
    run.agents().iter().filter(|agent| agent.role == role).count()
}

fn after_records(run: &Run) -> Inference {
    let file = run.inventory().file(layout::FINDINGS);
    let written =
        file.and_then(|file| file.created.or(file.modified)).and_then(|at| at.checked_add(COPY_TIME_SPREAD));
    let is_later = |time| written.is_some() && time > written;
    let newer_agents = run
        .inventory()
        .agent_directories
        .iter()
        .flatten()
        .filter(|directory| is_later(directory.created))
        .count();
    let hunting = run.ledger().map_or(0, |ledger| ledger.count(|status| status == UnitStatus::InProgress));
    let verifying = |basis: String| because(Phase::Verification, basis);
    match with_role(run, Role::FinalVerifier) {
        _ if hunting > 0 => because(
            Phase::Output,
            format!("findings.json exists, with {} still in progress", count(hunting, "unit")),
        ),
        0 if newer_agents > 0 => {
            verifying(format!("{} newer than findings.json", count(newer_agents, "agent directory")))
        }
        0 if is_later(file.and_then(|file| file.modified)) => verifying("findings.json was revised".into()),
        0 => because(Phase::Output, "findings.json exists, and no report"),
        finals => verifying(format!("findings.json exists, and {}", count(finals, "final verifier"))),
    }
}

fn from_ledger(run: &Run, ledger: &Ledger) -> Inference {
    let having = |status| ledger.units.iter().filter(move |unit| unit.status() == status);
    let hunting = |status, verb: &str| {
        let wave = having(status).filter_map(|unit| unit.work.wave).max();
        let suffix = wave.map(|wave| format!(", wave {wave}")).unwrap_or_default();
        let basis = format!("{} {verb}{suffix}", count(having(status).count(), "unit"));
        Inference { phase: Phase::Hunting, wave, basis }
    };
    let started = ledger.units.iter().any(|unit| unit.all_work().any(|work| work.owner.is_some()))
        || ledger.count(UnitStatus::is_reviewed) > 0;
    let second_opinions = having(UnitStatus::Candidate)
        .filter(|unit| unit.work.agents().any(|agent| Some(agent) != unit.work.owner.as_ref()))
        .count();
    let verifiers = with_role(run, Role::Verifier);
    if having(UnitStatus::InProgress).next().is_some() {
        hunting(UnitStatus::InProgress, "in progress")
    } else if !started {
        because(
            Phase::Reconnaissance,
            format!("{} in the ledger, none assigned", count(ledger.units.len(), "unit")),
        )
    } else if having(UnitStatus::Planned).next().is_some() {
        hunting(UnitStatus::Planned, "still planned")
    } else if second_opinions > 0 {
        because(
            Phase::Validation,
            format!("{} checked by a second agent", count(second_opinions, "candidate unit")),
        )
    } else if verifiers > 0 {
        because(Phase::Validation, format!("no unit is open, and {} started", count(verifiers, "verifier")))
    } else {
        because(Phase::Hunting, "no unit is open, and no verifier has shown yet")
    }
}
