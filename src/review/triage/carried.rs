//! Findings that the operator reproduced, and that the open run neither has nor rechecked.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entry::State;
use super::{Decision, Decisions};
use crate::audit::compare;
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, Findings, VerdictKind};
use crate::base::text::UntrustedText;

#[derive(Clone, Debug)]
pub struct Carried {
    /// The directory name of the last run that had it.
    pub since: UntrustedText,
    /// Why the open run does not count as a recheck.
    pub reason: UntrustedText,
    /// That run's records, or else one record made from what the decision remembers.
    records: Arc<Findings>,
}

impl Carried {
    pub fn record(&self, fingerprint: &UntrustedText) -> Option<&Finding> {
        self.records.get(fingerprint)
    }
}

/// `history` gives the repository's other runs, oldest first. It is called only if something may be carried.
pub fn find(
    decisions: &Decisions,
    run: &Run,
    history: impl FnOnce() -> Vec<Run>,
) -> BTreeMap<UntrustedText, Carried> {
    let is_missing = |(fingerprint, decision): &(&UntrustedText, &Decision)| {
        decision.state == State::Reproduced && run.record(fingerprint).is_none()
    };
    let missing: Vec<_> = decisions.by_fingerprint.iter().filter(is_missing).collect();
    if missing.is_empty() {
        return BTreeMap::new();
    }
    // Numbers order runs only within one directory.
    let is_later = |other: &Run| {
        other.location.runs_directory() == run.location.runs_directory()
            && other.number().zip(run.number()).is_some_and(|(theirs, ours)| theirs > ours)
    };
    let (later, earlier): (Vec<Run>, Vec<Run>) = history().into_iter().partition(is_later);
    let carry = |(fingerprint, decision): (&UntrustedText, &Decision)| {
        let has_it =
            |other: &Run| decisions.aliases.names(fingerprint).iter().any(|it| other.record(it).is_some());
        let carried = match earlier.iter().rposition(has_it) {
            Some(last) => from_run(fingerprint, &earlier[last], &earlier[last + 1..], run)?,
            None if later.iter().any(has_it) => return None,
            None => from_decision(fingerprint, decision)?,
        };
        Some((fingerprint.clone(), carried))
    };
    missing.into_iter().filter_map(carry).collect()
}

/// `None` if `last`, the last run with the finding, rejected it or has it under another fingerprint, or any run since has rechecked it.
fn from_run(fingerprint: &UntrustedText, last: &Run, between: &[Run], run: &Run) -> Option<Carried> {
    let why_not = |newer: &Run| compare::why_not_rechecked(fingerprint, last, newer);
    let is_rejected = last.record(fingerprint)?.kind() == VerdictKind::Rejected;
    if is_rejected || between.iter().any(|newer| why_not(newer).is_none()) {
        return None;
    }
    let records = last.contents.findings.content.clone()?;
    Some(Carried { since: last.directory_name().into(), reason: why_not(run)?.into(), records })
}

fn from_decision(fingerprint: &UntrustedText, decision: &Decision) -> Option<Carried> {
    let entry = decision.deciding.as_ref().filter(|entry| entry.fingerprint == *fingerprint)?;
    Some(Carried {
        since: entry.run.clone(),
        reason: "the run that found it is not on this machine, so no recheck can be told".into(),
        records: Arc::new(entry.act.basis()?.remembered_record(fingerprint)?),
    })
}
