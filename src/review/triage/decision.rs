//! Where one record stands, worked out from its history.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::basis::{Basis, Staleness};
use super::entry::{Act, Entry, State};
use super::{Settler, conflict};
use crate::audit::run::blocker::{Blocker, BlockerKind};
use crate::audit::run::findings::{Finding, Severity};
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub state: State,
    pub note: Option<UntrustedText>,
    /// The operator's own, and never a severity.
    pub priority: Option<Severity>,
    pub assignee: Option<UntrustedText>,
    /// The owner was asked, and the state does not say so: it became `reproduced`, or was left as it is.
    pub is_also_asked: bool,
    /// An answer of the owner's is newer than the last decision or question.
    pub is_answered: bool,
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

#[derive(Clone, Debug, serde::Serialize)]
pub struct Past {
    #[serde(flatten)]
    pub entry: Entry,
    pub undone: bool,
}

impl Decision {
    /// Replays the entries of one record, oldest first.
    pub(super) fn fold(entries: Vec<Entry>) -> Self {
        let undone: HashSet<_> = entries.iter().filter_map(|entry| entry.act.undoes()).cloned().collect();
        let mut decision = Self::default();
        // A note given with a decision explains that decision, and goes when it does.
        let mut note_is_a_reason = false;
        let mut new_answers = HashSet::new();
        for entry in entries.iter().filter(|entry| !undone.contains(&entry.id)) {
            match entry.act.clone() {
                Act::Decide { state, note, .. } => {
                    if note.is_some() || (note_is_a_reason && state != decision.state) {
                        note_is_a_reason = note.is_some();
                        decision.note = note;
                    }
                    let was_asked = decision.is_also_asked || decision.state == State::AskOwner;
                    decision.is_also_asked =
                        state == State::Reproduced && was_asked && new_answers.is_empty();
                    decision.state = state;
                    new_answers.clear();
                }
                Act::Note { note } => (decision.note, note_is_a_reason) = (Some(note), false),
                Act::Prioritize { priority } => decision.priority = priority,
                Act::Tick { blocker, cleared: true } => drop(decision.cleared.insert(blocker)),
                Act::Tick { blocker, cleared: false } => drop(decision.cleared.remove(&blocker)),
                Act::Answer { blocker, answer } => {
                    if answer.is_blank() {
                        new_answers.remove(&blocker);
                    } else {
                        new_answers.insert(blocker.clone());
                    }
                    decision.answers.insert(blocker, answer);
                }
                Act::Assign { assignee } => decision.assignee = assignee.filter(|name| !name.is_blank()),
                Act::Ask { waiting } => {
                    decision.is_also_asked = waiting;
                    new_answers.clear();
                }
                Act::Classify { blocker, kind: Some(kind) } => drop(decision.kinds.insert(blocker, kind)),
                Act::Classify { blocker, kind: None } => drop(decision.kinds.remove(&blocker)),
                Act::Match { .. } | Act::Undo { .. } => {}
            }
        }
        decision.is_answered = !new_answers.is_empty();
        let current = conflict::current(&entries);
        decision.conflict = conflict::opposed(&current).into_iter().cloned().collect();
        decision.deciding = conflict::prevailing(&current).cloned();
        // In a conflict an earlier decision may prevail over the last one. It brings its own reason.
        if let Some(Act::Decide { state, note, .. }) = decision.deciding.as_ref().map(|entry| &entry.act)
            && decision.state != *state
        {
            decision.state = *state;
            if note_is_a_reason || decision.note.is_none() {
                decision.note.clone_from(note);
            }
        }
        decision.note.take_if(|note| note.is_blank());
        decision.answers.retain(|_, answer| !answer.is_blank());
        decision.history =
            entries.into_iter().map(|entry| Past { undone: undone.contains(&entry.id), entry }).collect();
        decision
    }

    /// The entries that count, newest first.
    pub fn counted_entries(&self) -> impl Iterator<Item = &Entry> {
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

    /// A decision that is stale, in conflict or older than the owner's answer has to be made again.
    pub fn is_decided(&self) -> bool {
        self.state != State::Open && !self.is_stale() && !self.is_in_conflict() && !self.is_answered
    }

    /// The owner has been asked, and has not answered since.
    pub fn is_waiting(&self) -> bool {
        (self.is_also_asked || (self.state == State::AskOwner && !self.is_stale())) && !self.is_answered
    }

    /// What the decision is judged against under this fingerprint. Confirming a match accepts the new wording.
    pub(super) fn basis_for(&self, fingerprint: &UntrustedText) -> Option<Cow<'_, Basis>> {
        let deciding = self.deciding.as_ref()?;
        let own = self
            .counted_entries()
            .filter(|it| it.fingerprint == *fingerprint && it.position > deciding.position);
        let mut matched =
            own.filter_map(|it| if let Act::Match { basis, .. } = &it.act { basis.as_deref() } else { None });
        let basis = deciding.act.basis()?;
        Some(matched.next().map_or(Cow::Borrowed(basis), |newer| Cow::Owned(basis.worded_as(newer))))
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
