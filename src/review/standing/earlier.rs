//! What the repository's earlier runs add to the open one.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::Serialize;

use super::{Assessment, Match, Standing, matching};
use crate::audit::compare::{self, Change, Comparison};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;
use crate::review::triage::Decisions;
use crate::review::triage::entry::State;

/// The runs of a repository that came before the open one.
#[derive(Debug, Default)]
pub struct Earlier {
    /// Oldest first, each with its directory's name.
    runs: Vec<(UntrustedText, Run)>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct SinceLastRun {
    /// The directory name of the last earlier run that has findings.
    pub run: UntrustedText,
    /// `None` unless both runs name a commit.
    pub same_commit: Option<bool>,
    /// The fingerprints with each change. A confirmed match counts as one record, under its newer fingerprint.
    pub changes: BTreeMap<Change, Vec<UntrustedText>>,
}

impl Earlier {
    /// `history` is the repository's runs, oldest first.
    pub fn among(mut history: Vec<Run>, run: &Run) -> Self {
        // Numbers order runs only within one directory.
        let is_beside = |other: &Run| other.location.runs_directory() == run.location.runs_directory();
        let age = |it: &Run| (it.inventory().last_change(), it.location.path.clone());
        history.retain(|other| match is_beside(other) {
            _ if other.location.path == run.location.path => false,
            true => (other.number(), age(other)) < (run.number(), age(run)),
            false => age(other) < age(run),
        });
        history.sort_by_key(is_beside);
        Self { runs: history.into_iter().map(|it| (it.directory_name().into(), it)).collect() }
    }

    /// `None` if no earlier run has findings, or the open run's cannot be read.
    pub fn since_last_run(&self, run: &Run, decisions: &Decisions) -> Option<SinceLastRun> {
        let (name, last) = self.runs.iter().rfind(|(_, it)| it.findings().is_some())?;
        let comparison = Comparison::of(last.clone(), run.clone()).ok()?;
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        for (fingerprint, change) in &comparison.changes {
            let matched_in = |other: &Run| {
                decisions.aliases.others(fingerprint).find_map(|it| other.record(it)).map(Finding::kind)
            };
            let change = match (change, run.record(fingerprint)) {
                (Change::New, Some(record)) => {
                    matched_in(last).map_or(Change::New, |old| Change::between(old, record.kind()))
                }
                (_, None) if matched_in(run).is_some() => continue,
                _ => *change,
            };
            changes.entry(change).or_default().push(fingerprint.clone());
        }
        Some(SinceLastRun { run: name.clone(), same_commit: comparison.same_commit(), changes })
    }

    /// The last record of each finding that `run` lacks, with the index of its run.
    fn missing<'a>(&'a self, run: &'a Run, decisions: &'a Decisions) -> Vec<(&'a Finding, usize)> {
        let key = |record: &'a Finding| decisions.aliases.key(&record.fingerprint);
        let mut seen: HashSet<_> = run.records().iter().map(key).collect();
        let newest_first = self.runs.iter().enumerate().rev();
        let records =
            newest_first.flat_map(|(index, (_, it))| it.records().iter().map(move |it| (it, index)));
        records.filter(|(record, _)| seen.insert(key(record))).collect()
    }

    /// The findings that only earlier runs have, and that still matter. The carried ones are left out.
    pub fn left_behind<'a>(
        &'a self,
        run: &'a Run,
        decisions: &'a Decisions,
    ) -> impl Iterator<Item = Assessment<'a>> {
        self.missing(run, decisions).into_iter().filter_map(move |(record, index)| {
            let (name, last) = &self.runs[index];
            let finding = Assessment { last_seen_in: Some(name), ..decisions.assess(record) };
            let mut newer = self.runs[index + 1..].iter().map(|(_, it)| it).chain([run]);
            let matters = match finding.standing? {
                _ if decisions.carried.contains_key(&record.fingerprint) => false,
                Standing::Fixed | Standing::Accepted => true,
                Standing::Dismissed => finding.decision.state == State::Refuted,
                Standing::Open if !finding.is_answered() => false,
                Standing::Real | Standing::Waiting | Standing::Open => {
                    newer.all(|it| compare::why_not_rechecked(&record.fingerprint, last, it).is_some())
                }
            };
            matters.then_some(finding)
        })
    }

    /// Guesses at which of the run's new records are earlier ones under another fingerprint, the surest first.
    pub fn suggested_matches(&self, run: &Run, decisions: &Decisions) -> Vec<Match> {
        let mut old: Vec<_> = self.missing(run, decisions).into_iter().map(|(record, _)| record).collect();
        // A carried finding's own run need not be on this machine.
        old.extend(decisions.carried_records(run).filter(|it| self.record(&it.fingerprint).is_none()));
        let is_new = |record: &&Finding| {
            self.record(&record.fingerprint).is_none()
                && decisions.aliases.others(&record.fingerprint).next().is_none()
        };
        let (new, others): (Vec<_>, Vec<_>) = run.records().iter().partition(is_new);
        matching::suggest(&new, &old, &others, |new, old| {
            decisions.answer_to_match(&new.fingerprint, &old.fingerprint).is_some()
        })
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = &UntrustedText> {
        self.runs.iter().flat_map(|(_, run)| run.records()).map(|record| &record.fingerprint)
    }

    /// A record as the last earlier run that has it wrote it, and that run.
    pub fn record(&self, fingerprint: &UntrustedText) -> Option<(&Finding, &Run)> {
        self.runs.iter().rev().find_map(|(_, run)| Some((run.record(fingerprint)?, run)))
    }
}

/// "3 new, 1 promoted, 5 not rechecked", or "no change".
impl fmt::Display for SinceLastRun {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = self.changes.iter().filter(|(change, _)| **change != Change::Persisting);
        let parts: Vec<_> =
            changed.map(|(change, all)| format!("{} {}", all.len(), change.label())).collect();
        formatter.write_str(&if parts.is_empty() { "no change".into() } else { parts.join(", ") })
    }
}
