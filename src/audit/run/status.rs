//! A run's counts. These types are the contract of `status --json`, where null means "no readable file".

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::findings::{Severity, VerdictKind};
use super::ledger::UnitStatus;
use super::metadata::{Profile, RunState};
use super::phase::Phase;
use super::reading::{Problem, Word};
use super::source_ref::Commit;
use super::{Format, Run};
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    pub run: Identity,
    pub phase: PhaseStatus,
    pub units: Option<UnitCounts>,
    pub findings: Option<BTreeMap<VerdictKind, usize>>,
    /// Of the confirmed findings.
    pub severities: Option<BTreeMap<Severity, usize>>,
    pub candidates: Option<usize>,
    pub blockers: Option<usize>,
    pub agents: Option<usize>,
    pub problems: Vec<Problem>,
    pub stale: Vec<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Identity {
    pub repo: UntrustedText,
    pub number: Option<u32>,
    pub path: String,
    pub format: Format,
    pub state: Option<RunState>,
    pub profile: Option<Word<Profile>>,
    pub budget: Option<u32>,
    pub commit: Option<Commit>,
    pub dirty: Option<bool>,
    pub incomplete_reason: Option<UntrustedText>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PhaseStatus {
    pub number: u8,
    pub name: Phase,
    pub basis: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnitCounts {
    pub total: usize,
    #[serde(flatten)]
    pub by_status: BTreeMap<UnitStatus, usize>,
}

impl Status {
    pub fn of(run: &Run) -> Self {
        let inference = run.phase();
        let with_severity =
            |severity| run.records().iter().filter(|it| it.severity() == Some(severity)).count();
        // With an unreadable findings.json, nobody can say which fingerprints lack a record.
        let records_known = run.findings().is_some() || run.contents.findings.problems.is_empty();
        Self {
            run: Identity::of(run),
            phase: PhaseStatus {
                number: inference.phase as u8,
                name: inference.phase,
                basis: inference.basis,
            },
            units: run.ledger().map(|ledger| UnitCounts {
                total: ledger.units.len(),
                by_status: UnitStatus::iter()
                    .map(|status| (status, ledger.count(|it| it == status)))
                    .collect(),
            }),
            findings: run
                .findings()
                .map(|all| VerdictKind::iter().map(|kind| (kind, all.count(kind))).collect()),
            severities: run
                .findings()
                .map(|_| Severity::iter().map(|level| (level, with_severity(level))).collect()),
            candidates: run.ledger().filter(|_| records_known).map(|_| run.candidates.len()),
            blockers: run.findings().map(|_| run.leads().map(|lead| lead.blockers().len()).sum()),
            agents: run.agents.as_ref().map(|agents| agents.len()),
            problems: run.problems().cloned().collect(),
            stale: run.stale_files(),
        }
    }
}

impl Identity {
    pub fn of(run: &Run) -> Self {
        let metadata = run.metadata();
        Self {
            repo: run.repo.clone(),
            number: run.number(),
            path: run.location.path.to_string_lossy().into_owned(),
            format: run.format(),
            state: run.state(),
            profile: metadata.and_then(|metadata| metadata.profile.clone()),
            budget: metadata.and_then(|metadata| metadata.budget),
            commit: run.commit().cloned(),
            dirty: metadata.and_then(|metadata| metadata.source.dirty),
            incomplete_reason: metadata.and_then(|metadata| metadata.incomplete_reason.clone()),
        }
    }
}

impl UnitCounts {
    pub fn count(&self, wanted: impl Fn(UnitStatus) -> bool) -> usize {
        self.by_status.iter().filter(|(status, _)| wanted(**status)).map(|(_, count)| count).sum()
    }

    /// "47 of 55 units in scope reviewed".
    pub fn summary(&self) -> String {
        let (reviewed, in_scope) = (self.count(UnitStatus::is_reviewed), self.count(UnitStatus::is_in_scope));
        format!("{reviewed} of {} in scope reviewed", crate::base::text::count(in_scope, "unit"))
    }
}
