//! Two runs side by side, and all runs of a repository together.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use serde::Serialize;
use strum::{Display, EnumIter};

use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::ledger::Unit;
use crate::base::text::{UntrustedText, count};

/// In the order in which changes deserve attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Change {
    New,
    Promoted,
    Demoted,
    Refuted,
    Gone,
    NotRechecked,
    Persisting,
}

#[derive(Debug)]
pub struct Comparison {
    pub old: Run,
    pub new: Run,
    pub changes: BTreeMap<UntrustedText, Change>,
    /// The runs are not known to be of one repository.
    pub is_across_repositories: bool,
}

impl Change {
    /// For a record that both runs have.
    pub fn between(old: VerdictKind, new: VerdictKind) -> Self {
        use VerdictKind::*;
        match (old, new) {
            _ if old == new => Self::Persisting,
            (_, Confirmed) => Self::Promoted,
            (_, Rejected) => Self::Refuted,
            (Confirmed, NeedsValidation) => Self::Demoted,
            _ => Self::Persisting,
        }
    }

    pub fn label(self) -> String {
        self.to_string().replace('_', " ")
    }
}

impl Comparison {
    /// Fails where an unreadable file would make every record look new or gone.
    pub fn of(old: Run, new: Run) -> anyhow::Result<Self> {
        if old.findings().is_none() {
            bail!("{}: {}, so there is nothing to compare", old.name(), old.why_no(FINDINGS));
        }
        if let (None, Some(problem)) = (new.findings(), new.contents.findings.problems.first()) {
            bail!("{}: {problem}", new.name());
        }
        let mut comparison = Self { old, new, changes: BTreeMap::new(), is_across_repositories: false };
        let records = comparison.old.records().iter().chain(comparison.new.records());
        comparison.changes =
            records.map(|it| (it.fingerprint.clone(), comparison.change(&it.fingerprint))).collect();
        Ok(comparison)
    }

    fn change(&self, fingerprint: &UntrustedText) -> Change {
        match [&self.old, &self.new].map(|run| run.record(fingerprint).map(Finding::kind)) {
            [None, _] => Change::New,
            [_, None] if why_not_rechecked(fingerprint, &self.old, &self.new).is_some() => {
                Change::NotRechecked
            }
            [_, None] => Change::Gone,
            [Some(old), Some(new)] => Change::between(old, new),
        }
    }

    /// Why a record was refuted, which is also how runs record a fix, or why it was not rechecked.
    pub fn reason(&self, fingerprint: &UntrustedText) -> Option<UntrustedText> {
        match self.changes.get(fingerprint)? {
            Change::Refuted => self.new.record(fingerprint)?.rejection().cloned(),
            Change::NotRechecked => {
                why_not_rechecked(fingerprint, &self.old, &self.new).map(UntrustedText::from)
            }
            _ => None,
        }
    }

    /// For a record that is gone, the newer run's versions of the units that produced it.
    pub fn rechecks(&self, fingerprint: &UntrustedText) -> Vec<&Unit> {
        let is_gone = self.changes.get(fingerprint) == Some(&Change::Gone);
        self.old
            .producers(fingerprint)
            .into_iter()
            .filter(|_| is_gone)
            .filter_map(|unit| counterpart(unit, &self.new))
            .collect()
    }

    /// The record as last seen, and the run that holds it.
    pub fn latest(&self, fingerprint: &UntrustedText) -> Option<(&Finding, &Run)> {
        [&self.new, &self.old].into_iter().find_map(|run| Some((run.record(fingerprint)?, run)))
    }

    pub fn having(&self, change: Change) -> impl Iterator<Item = &UntrustedText> {
        self.changes.iter().filter(move |(_, it)| **it == change).map(|(fingerprint, _)| fingerprint)
    }

    /// `None` unless both runs name a commit.
    pub fn same_commit(&self) -> Option<bool> {
        Some(self.old.commit()?.is(self.new.commit()?))
    }

    /// Units that only the newer run reviewed. `None` unless both runs have a ledger.
    pub fn coverage_won(&self) -> Option<Vec<&Unit>> {
        reviewed_only_in(&self.new, &self.old)
    }

    pub fn coverage_lost(&self) -> Option<Vec<&Unit>> {
        reviewed_only_in(&self.old, &self.new)
    }

    /// What a reader must know before trusting the changes.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.is_across_repositories {
            caveats.push(match self.old.repo == self.new.repo {
                true => format!(
                    "The runs may be of different repositories, though both are called {}.",
                    self.new.repo
                ),
                false => format!(
                    "The runs are of different repositories: {} and {}.",
                    self.old.repo, self.new.repo
                ),
            });
        }
        if let (Some(true), Some(commit)) = (self.same_commit(), self.new.commit()) {
            let is_dirty =
                |run: &Run| run.metadata().is_some_and(|metadata| metadata.source.dirty == Some(true));
            let upshot = match is_dirty(&self.old) || is_dirty(&self.new) {
                true => "but a working tree was dirty, so the code may still differ",
                false => "so none of the changes is a fix",
            };
            caveats.push(format!("Both runs audited the same commit, {}, {upshot}.", commit.short()));
        }
        if self.new.state().is_some_and(|state| !state.has_ended()) {
            caveats.push("The newer run has not ended.".into());
        }
        caveats
    }
}

/// For a record that the `new` run lacks: `None` if that run finished every unit that produced it in the `old`.
pub fn why_not_rechecked(fingerprint: &UntrustedText, old: &Run, new: &Run) -> Option<String> {
    let producers = old.producers(fingerprint);
    if new.candidates.contains(fingerprint) {
        return Some("the newer run has it as a candidate that was never validated".into());
    } else if producers.is_empty() {
        return Some("no unit of the older run is known to have produced it".into());
    }
    let unfinished = producers.into_iter().find_map(|unit| match counterpart(unit, new) {
        Some(again) if again.status().is_reviewed() => None,
        Some(again) => Some(format!("in the newer run its unit is {}", again.status().label())),
        None => Some("the newer run does not have its unit".into()),
    });
    let lost = new.findings().map_or(0, |findings| findings.lost);
    unfinished.or_else(|| {
        (lost > 0).then(|| format!("{} of the newer run could not be read", count(lost, "record")))
    })
}

/// The same unit in another run: by its id, or by its labels where the id was spelled differently.
pub fn counterpart<'a>(unit: &Unit, run: &'a Run) -> Option<&'a Unit> {
    run.unit(&unit.id).or_else(|| run.ledger()?.unit_with_same_labels(unit))
}

fn reviewed_only_in<'a>(run: &'a Run, other: &Run) -> Option<Vec<&'a Unit>> {
    other.ledger()?;
    let is_reviewed = |unit: &Unit| unit.status().is_reviewed();
    let units = run.ledger()?.units.iter();
    Some(
        units
            .filter(|unit| is_reviewed(unit) && !counterpart(unit, other).is_some_and(is_reviewed))
            .collect(),
    )
}

/// Every record of every run of a repository, since one run finds only a part.
#[derive(Debug)]
pub struct Union {
    /// Oldest first.
    pub runs: Vec<Run>,
    /// For each fingerprint, the indexes of the runs that record it.
    pub seen_in: BTreeMap<UntrustedText, BTreeSet<usize>>,
}

impl Union {
    pub fn of(runs: Vec<Run>) -> Self {
        let mut seen_in = BTreeMap::<UntrustedText, BTreeSet<usize>>::new();
        for (index, run) in runs.iter().enumerate() {
            for record in run.records() {
                seen_in.entry(record.fingerprint.clone()).or_default().insert(index);
            }
        }
        Self { runs, seen_in }
    }

    /// The fingerprints that the run at `index` was the first to record.
    pub fn added_by(&self, index: usize) -> impl Iterator<Item = &UntrustedText> {
        self.seen_in
            .iter()
            .filter(move |(_, runs)| runs.first() == Some(&index))
            .map(|(fingerprint, _)| fingerprint)
    }

    /// Each run's record of a fingerprint, oldest first.
    pub fn sightings(&self, fingerprint: &UntrustedText) -> Vec<(&Finding, &Run)> {
        self.runs.iter().filter_map(|run| Some((run.record(fingerprint)?, run))).collect()
    }

    pub fn latest(&self, fingerprint: &UntrustedText) -> Option<(&Finding, &Run)> {
        self.sightings(fingerprint).pop()
    }
}
