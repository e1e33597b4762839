//! The operator's decisions. They are facts of their own and never change the skill's verdict.
//!
//! The store holds an append-only history of entries; where a record stands is a fold over them.

pub mod basis;
pub mod carried;
mod conflict;
pub mod entry;
pub mod exchange;
pub mod gate;
pub mod store;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use basis::{CitedCode, Staleness};
use carried::Carried;
use entry::{Act, Entry, State};
use store::Store;

use crate::audit::repository::Repository;
use crate::audit::run::Run;
pub use crate::audit::run::blocker::Settler;
use crate::audit::run::blocker::{Blocker, BlockerKind};
use crate::audit::run::findings::{Finding, Severity};
use crate::base::text::UntrustedText;
use crate::review::repro::Receipt;

/// Where every record of one repository stands, judged against one run.
#[derive(Debug, Default)]
pub struct Decisions {
    pub repository: Repository,
    pub by_fingerprint: BTreeMap<UntrustedText, Decision>,
    /// Reproduced findings that the run does not have, and that no run has rechecked.
    pub carried: BTreeMap<UntrustedText, Carried>,
    /// Why the store could not be read. Every decision is then unknown, which is not the same as open.
    pub unavailable: Option<String>,
    /// The repository's reproductions, newest first.
    pub receipts: Vec<Receipt>,
    /// Why each of the others cannot be read.
    pub unreadable_receipts: Vec<UntrustedText>,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub state: State,
    pub note: Option<UntrustedText>,
    /// The operator's own, and never a severity.
    pub priority: Option<Severity>,
    pub cleared: BTreeSet<UntrustedText>,
    pub answers: BTreeMap<UntrustedText, UntrustedText>,
    /// The operator's corrections of blockers' guessed kinds.
    pub kinds: BTreeMap<UntrustedText, BlockerKind>,
    pub stale: Vec<Staleness>,
    /// The entry that set the state. In a conflict, that of the stricter side.
    pub deciding: Option<Entry>,
    /// Decisions that contradict each other, and were made without knowledge of each other. Oldest first.
    pub conflict: Vec<Entry>,
    /// Oldest first.
    pub history: Vec<Past>,
}

#[derive(Debug, serde::Serialize)]
pub struct Past {
    #[serde(flatten)]
    pub entry: Entry,
    pub undone: bool,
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
        let decide = |(fingerprint, history): (UntrustedText, Vec<Entry>)| {
            let mut decision = Decision::fold(history);
            let basis = decision.deciding.as_ref().and_then(|entry| entry.act.basis());
            if let Some((basis, record)) = basis.zip(run.record(&fingerprint))
                && decision.state != State::Open
            {
                decision.stale = basis.changes(decision.state, record, run, code);
            }
            (fingerprint, decision)
        };
        let by_fingerprint = by_fingerprint(entries).into_iter().map(decide).collect();
        Self { repository, by_fingerprint, ..Self::default() }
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
        self.by_fingerprint.get(fingerprint).unwrap_or(&UNTOUCHED)
    }

    pub fn receipts_of<'a>(&'a self, fingerprint: &'a UntrustedText) -> impl Iterator<Item = &'a Receipt> {
        self.receipts.iter().filter(move |receipt| receipt.fingerprint == *fingerprint)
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

impl Decision {
    fn fold(entries: Vec<Entry>) -> Self {
        let undone: HashSet<_> = entries.iter().filter_map(|entry| entry.act.undoes()).cloned().collect();
        let mut decision = Self::default();
        // A note given with a decision explains that decision, and goes when it does.
        let mut note_is_a_reason = false;
        for entry in entries.iter().filter(|entry| !undone.contains(&entry.id)) {
            match entry.act.clone() {
                Act::Decide { state, note, .. } => {
                    if note.is_some() || (note_is_a_reason && state != decision.state) {
                        note_is_a_reason = note.is_some();
                        decision.note = note;
                    }
                    decision.state = state;
                }
                Act::Note { note } => (decision.note, note_is_a_reason) = (Some(note), false),
                Act::Prioritize { priority } => decision.priority = priority,
                Act::Tick { blocker, cleared: true } => drop(decision.cleared.insert(blocker)),
                Act::Tick { blocker, cleared: false } => drop(decision.cleared.remove(&blocker)),
                Act::Answer { blocker, answer } => drop(decision.answers.insert(blocker, answer)),
                Act::Classify { blocker, kind: Some(kind) } => drop(decision.kinds.insert(blocker, kind)),
                Act::Classify { blocker, kind: None } => drop(decision.kinds.remove(&blocker)),
                Act::Undo { .. } => {}
            }
        }
        let current = conflict::current(&entries);
        decision.conflict = conflict::opposed(&current).into_iter().cloned().collect();
        decision.deciding = conflict::prevailing(&current).cloned();
        if let Some(Act::Decide { state, note, .. }) = decision.deciding.as_ref().map(|entry| &entry.act)
            && std::mem::replace(&mut decision.state, *state) != *state
            && (note_is_a_reason || decision.note.is_none())
        {
            decision.note.clone_from(note);
        }
        decision.note.take_if(|note| note.is_blank());
        decision.answers.retain(|_, answer| !answer.is_blank());
        decision.history =
            entries.into_iter().map(|entry| Past { undone: undone.contains(&entry.id), entry }).collect();
        decision
    }

    /// The entries that count, newest first.
    pub fn standing_entries(&self) -> impl Iterator<Item = &Entry> {
        self.history
            .iter()
            .rev()
            .filter(|past| !past.undone && past.entry.act.undoes().is_none())
            .map(|past| &past.entry)
    }

    pub fn is_in_conflict(&self) -> bool {
        !self.conflict.is_empty()
    }

    /// "reproduced by ana, refuted by ben", as one safe line.
    pub fn describe_conflict(&self) -> Option<String> {
        let sides =
            self.conflict.iter().filter_map(|entry| Some(format!("{} by {}", entry.act.state()?, entry.who)));
        self.is_in_conflict().then(|| sides.collect::<Vec<_>>().join(", "))
    }

    pub fn is_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    /// A decision that is stale or in conflict has to be made again.
    pub fn is_decided(&self) -> bool {
        self.state != State::Open && !self.is_stale() && !self.is_in_conflict()
    }

    /// The operator has said that this needs no more work, and that still holds.
    pub fn is_dismissed(&self) -> bool {
        matches!(self.state, State::Refuted | State::Accepted | State::Fixed) && !self.is_stale()
    }

    pub fn open_blockers<'a>(&'a self, lead: &'a Finding) -> impl Iterator<Item = &'a Blocker> {
        lead.blockers().iter().filter(|blocker| !self.cleared.contains(&blocker.text))
    }

    /// The operator's correction, else the guess. Never empty, and the main kind is first.
    pub fn kinds_of<'a>(&'a self, blocker: &'a Blocker) -> &'a [BlockerKind] {
        self.kinds.get(&blocker.text).map_or_else(|| blocker.kinds(), std::slice::from_ref)
    }

    /// "sandbox+toolchain", or "deployment (corrected)".
    pub fn kind_label(&self, blocker: &Blocker) -> String {
        self.kinds.get(&blocker.text).map_or_else(|| blocker.label(), |kind| format!("{kind} (corrected)"))
    }

    pub fn settler(&self, lead: &Finding) -> Settler {
        let unanswered = self.open_blockers(lead).filter(|blocker| !self.answers.contains_key(&blocker.text));
        Settler::of(unanswered.flat_map(|blocker| self.kinds_of(blocker)).copied(), lead.plan())
    }
}

fn by_fingerprint(entries: Vec<Entry>) -> BTreeMap<UntrustedText, Vec<Entry>> {
    let mut histories = BTreeMap::<UntrustedText, Vec<Entry>>::new();
    for entry in entries {
        histories.entry(entry.fingerprint.clone()).or_default().push(entry);
    }
    histories
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} of {} decided", self.decided, self.total)
    }
}
