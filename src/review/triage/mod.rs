//! The operator's decisions. They are facts of their own and never change the skill's verdict.
//!
//! The store holds an append-only history of entries; a record's current decision is computed by replaying them.

pub mod basis;
pub mod carried;
mod conflict;
mod decision;
pub mod entry;
pub mod exchange;
pub mod gate;
mod histories;
pub mod store;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use basis::CitedCode;
use carried::Carried;
pub use decision::{Decision, Past};
use entry::{Act, State};
use histories::Histories;
use store::Store;

use crate::audit::repository::Repository;
use crate::audit::run::Run;
pub use crate::audit::run::blocker::Settler;
use crate::audit::run::findings::Finding;
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;
use crate::review::aliases::{Aliases, ByRecord};
use crate::review::poc::{PocReceipt, StoredPocs};
use crate::review::repro::{Receipt, ReceiptId};

/// Where every record of one repository stands, judged against one run.
#[derive(Clone, Debug, Default)]
pub struct Decisions {
    pub repository: Repository,
    /// The commit that the run audited.
    pub commit: Option<Commit>,
    pub aliases: Aliases,
    /// A finding with several fingerprints is under those that the run has, or else under each.
    pub by_fingerprint: BTreeMap<UntrustedText, Decision>,
    /// Reproduced findings that the run does not have, and that no run has rechecked.
    pub carried: BTreeMap<UntrustedText, Carried>,
    /// Why the store could not be read. Every decision is then unknown, which is not the same as open.
    pub unavailable: Option<String>,
    /// The repository's reproductions, newest first.
    pub receipts: ByRecord<Receipt>,
    pub pocs: Arc<StoredPocs>,
    /// Why each of the other receipts, of either kind, cannot be read.
    pub unreadable_receipts: Vec<UntrustedText>,
}

/// "12 of 28 decided".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub decided: usize,
    pub total: usize,
}

impl Decisions {
    pub fn load(store: &Store, run: &Run, repository: Repository, code: &mut CitedCode) -> Self {
        let entries = match store.entries(&repository) {
            Ok(entries) => entries,
            Err(error) => return Self { repository, ..Self::unknown(error.to_string()) },
        };
        let Histories { aliases, by_finding } = Histories::of(entries);
        let mut by_fingerprint = BTreeMap::new();
        for (key, history) in by_finding {
            let is_in_run = aliases.names(&key).iter().any(|name| run.record(name).is_some());
            let names = Vec::from_iter(
                aliases.names(&key).iter().filter(|it| !is_in_run || run.record(it).is_some()),
            );
            for (name, mut decision) in
                names.iter().zip(std::iter::repeat_n(Decision::fold(history), names.len()))
            {
                if let Some((basis, record)) = decision.basis_for(name).zip(run.record(name))
                    && decision.state != State::Open
                {
                    decision.stale = basis.changes(decision.state, record, run, code);
                }
                by_fingerprint.insert((*name).clone(), decision);
            }
        }
        Self { repository, commit: run.commit().cloned(), aliases, by_fingerprint, ..Self::default() }
    }

    pub fn unknown(reason: String) -> Self {
        Self { unavailable: Some(reason), ..Self::default() }
    }

    /// The run's record, or a carried one.
    pub fn record<'a>(&'a self, run: &'a Run, fingerprint: &UntrustedText) -> Option<&'a Finding> {
        run.record(fingerprint).or_else(|| self.carried.get(fingerprint)?.record(fingerprint))
    }

    /// The run's records, then the carried ones.
    pub fn records<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Finding> {
        run.records().iter().chain(self.carried_records(run))
    }

    pub fn carried_records<'a>(&'a self, run: &'a Run) -> impl Iterator<Item = &'a Finding> {
        // The deck may have a newer reading of the run than these decisions were judged against.
        let missing = self.carried.iter().filter(|(fingerprint, _)| run.record(fingerprint).is_none());
        missing.filter_map(|(fingerprint, carried)| carried.record(fingerprint))
    }

    /// What a reader must know before trusting these decisions, one safe sentence each.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let unknown = self.unavailable.iter().map(|why| format!("decisions are unknown: {why}"));
        unknown.chain(self.repository.questions())
    }

    pub fn of(&self, fingerprint: &UntrustedText) -> &Decision {
        static UNTOUCHED: std::sync::LazyLock<Decision> = std::sync::LazyLock::new(Decision::default);
        let mut names = [fingerprint].into_iter().chain(self.aliases.others(fingerprint));
        names.find_map(|name| self.by_fingerprint.get(name)).unwrap_or(&UNTOUCHED)
    }

    /// Whether the operator said that the record is the finding that an earlier run had as `other`.
    pub fn answer_to_match(&self, record: &UntrustedText, other: &UntrustedText) -> Option<bool> {
        self.of(record).counted_entries().find_map(|entry| match &entry.act {
            Act::Match { earlier, basis } if earlier == other => Some(basis.is_some()),
            _ => None,
        })
    }

    pub fn receipts_of<'a>(&'a self, fingerprint: &'a UntrustedText) -> impl Iterator<Item = &'a Receipt> {
        self.receipts.of(fingerprint)
    }

    pub fn poc_receipts_of<'a>(
        &'a self,
        fingerprint: &'a UntrustedText,
    ) -> impl Iterator<Item = &'a PocReceipt> {
        self.pocs.receipts.of(fingerprint)
    }

    /// The id and one safe line for each of a record's receipts, of either kind, newest first.
    pub fn receipt_lines(&self, fingerprint: &UntrustedText) -> Vec<(ReceiptId, String)> {
        let of_pocs = self.poc_receipts_of(fingerprint).map(|it| (it.started_at, &it.id, it.to_string()));
        let others =
            self.receipts_of(fingerprint).map(|it| (it.started_at, &it.id, it.summary().to_string()));
        let mut all: Vec<_> = others.chain(of_pocs).collect();
        all.sort_by_key(|(started_at, ..)| std::cmp::Reverse(*started_at));
        all.into_iter().map(|(_, id, line)| (id.clone(), line)).collect()
    }

    /// `None` while the store cannot be read.
    pub fn state(&self, fingerprint: &UntrustedText) -> Option<State> {
        self.unavailable.is_none().then(|| self.of(fingerprint).state)
    }

    /// "open", "refuted (stale)", "reproduced (conflict)", "unknown".
    pub fn label(&self, fingerprint: &UntrustedText) -> String {
        match self.state(fingerprint) {
            Some(state) if self.of(fingerprint).is_in_conflict() => format!("{state} (conflict)"),
            Some(state) if self.of(fingerprint).is_stale() => format!("{state} (stale)"),
            Some(state) => state.to_string(),
            None => "unknown".into(),
        }
    }

    /// A sort key, most urgent first: by verdict, then severity, then the operator's priority.
    pub fn urgency(&self, record: &Finding) -> impl Ord + use<> {
        (record.kind(), Reverse(record.severity()), Reverse(self.of(&record.fingerprint).priority))
    }

    pub fn progress<'a>(&self, records: impl Iterator<Item = &'a Finding>) -> Option<Progress> {
        let decided: Vec<bool> = records.map(|record| self.of(&record.fingerprint).is_decided()).collect();
        let progress = Progress { decided: decided.iter().filter(|is| **is).count(), total: decided.len() };
        self.unavailable.is_none().then_some(progress)
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} of {} decided", self.decided, self.total)
    }
}
