//! Deciding from the keyboard. The cursor moves on at once; a decision shows only when it is on disk.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use strum::IntoEnumIterator;

use super::action::Action;
use super::event::{Effect, Request, StoreRequest};
use super::overlay::{Choice, Entry, Menu, Overlay};
use super::views::View;
use super::{App, Focus};
use crate::audit::run::findings::VerdictKind;
use crate::base::text::UntrustedText;
use crate::deck::list::Key;
use crate::review::triage::Decisions;
use crate::review::triage::entry::{Act, State};

const DECISIONS: [(char, State, Action, &str); 7] = [
    ('r', State::Reproduced, Action::DecideReproduced, "you saw it happen"),
    ('x', State::Refuted, Action::DecideRefuted, "it is not real"),
    ('a', State::Accepted, Action::DecideAccepted, "it is real, and the risk is taken"),
    ('f', State::Fixed, Action::DecideFixed, "the code has been fixed"),
    ('o', State::AskOwner, Action::DecideAskOwner, "it goes on the owner's questionnaire"),
    ('i', State::Investigating, Action::DecideInvestigating, "you are working on it"),
    ('u', State::Open, Action::DecideOpen, "undecided again"),
];

/// Changes that the store has not confirmed yet.
#[derive(Default)]
pub(super) struct Unsaved {
    batches: VecDeque<Vec<(UntrustedText, Request)>>,
    /// What the store refused, so that typed text can be offered again instead of being lost.
    refused: Vec<(UntrustedText, Request)>,
    pub(super) last_assignee: String,
}

impl App {
    pub(super) fn request(&mut self, records: Vec<UntrustedText>, request: Request) {
        self.request_each(records.into_iter().map(|record| (record, request.clone())).collect());
    }

    fn request_each(&mut self, batch: Vec<(UntrustedText, Request)>) {
        for view in View::iter().filter(|view| view.definition().has_marks) {
            let list = self.nav.list_of(view);
            let rows: HashSet<&Key> = list.rows.iter().map(|row| &row.key).collect();
            // Otherwise `decision:open` would pull each row away as it is decided.
            let listed =
                batch.iter().map(|(record, _)| Key::Record(record.clone())).filter(|key| rows.contains(key));
            list.pinned.extend(listed.collect::<Vec<_>>());
        }
        self.triage.batches.push_back(batch.clone());
        self.effects.push(Effect::Store(StoreRequest::Record(batch)));
    }

    pub(super) fn recorded(&mut self, outcome: anyhow::Result<String>) {
        let batch = self.triage.batches.pop_front().unwrap_or_default();
        match &outcome {
            Ok(_) => {
                self.triage.refused.retain(|(refused, _)| batch.iter().all(|(record, _)| record != refused))
            }
            Err(_) => self.triage.refused.extend(batch),
        }
        self.notify_result(outcome);
        self.refresh_blocker_menu();
    }

    pub(super) fn undone(&mut self, outcome: anyhow::Result<(String, UntrustedText)>) {
        if let (Ok((_, record)), true) = (&outcome, self.shows_marks()) {
            self.list_mut().select(&Key::Record(record.clone()));
        }
        self.notify_result(outcome.map(|(text, _)| text));
    }

    pub(super) fn decisions_changed(&mut self, decisions: Arc<Decisions>) {
        self.open.decisions = decisions;
        self.effects.push(Effect::ReadEarlierRuns);
        self.rebuild_list();
        self.refresh_blocker_menu();
    }

    pub(super) fn offer_decisions(&mut self) {
        let records = self.chosen_records();
        let is_suggested =
            |state| !records.is_empty() && records.iter().all(|it| self.poc_evidence(it, state).is_some());
        let entries = DECISIONS.map(|(key, state, action, meaning)| Entry {
            aside: match self.key_for(action) {
                _ if is_suggested(state) => "the PoC's verdict speaks for this".into(),
                Some(direct) => format!("{meaning} ({direct} in the list)"),
                None => meaning.into(),
            },
            ..Entry::new(key, format!("{:13}", state.to_string()), Choice::Decide(records.clone(), state))
        });
        let mut menu = Menu::keyed(format!("Decide: {}", self.open.describe(&records)), entries.into());
        // One Enter too many, as after a pane has ended, must not decide anything.
        let present =
            if let [only] = records.as_slice() { self.open.decisions.of(only).state } else { State::Open };
        menu.cursor = DECISIONS.iter().position(|(_, state, ..)| *state == present).unwrap_or(0);
        self.overlay = Some(Overlay::Menu(menu));
    }

    pub(super) fn decide(&mut self, state: State) {
        self.decide_records(self.chosen_records(), state);
    }

    /// Asks first if the decision is `fixed` and a PoC speaks against that.
    pub(super) fn decide_records(&mut self, records: Vec<UntrustedText>, state: State) {
        let contrary =
            records.iter().find_map(|record| Some((record, self.open.decisions.pocs.against_fixed(record)?)));
        let Some((record, receipt)) = contrary.filter(|_| state == State::Fixed) else {
            return self.record_decision(records, state);
        };
        let title = format!("The PoC was {} at {}", receipt.verdict, receipt.place());
        let entries = vec![
            Entry { aside: record.to_string(), ..Entry::new('n', "Do not decide", Choice::Nothing) },
            Entry::new('c', "Check the fix first", Choice::Action(Action::CheckFix)),
            Entry::new('y', "Decide fixed all the same", Choice::DecideFixedAnyway(records.clone())),
        ];
        self.overlay = Some(Overlay::Menu(Menu::keyed(title, entries)));
    }

    pub(super) fn record_decision(&mut self, records: Vec<UntrustedText>, state: State) {
        let selected = self.selected_receipt().filter(|it| records == [it.fingerprint.clone()]);
        let with_evidence = |record: &UntrustedText| {
            let receipt = selected.map(|it| &it.id).or_else(|| Some(&self.poc_evidence(record, state)?.id));
            let request = match (self.latest_state(record), state) {
                // Asking takes nothing away from what was seen. On one record that waits already, it withdraws.
                (State::Reproduced, State::AskOwner) => {
                    let waiting = records.len() > 1 || !self.open.decisions.of(record).is_waiting();
                    Request::Other(Act::Ask { waiting })
                }
                _ => Request::Decide(state, receipt.cloned()),
            };
            (record.clone(), request)
        };
        let batch = records.iter().map(with_evidence).collect();
        if self.shows_marks() {
            self.nav.marks.clear();
        } else {
            self.return_to_previous();
        }
        let stays = !self
            .current_record()
            .is_some_and(|it| records.contains(&it.fingerprint) || self.is_settled(&it.fingerprint));
        self.request_each(batch);
        if state != State::Open && !stays {
            self.go_to_next_undecided();
        }
    }

    pub(super) fn pending(&self, record: &UntrustedText) -> impl Iterator<Item = &Request> {
        let newest_first = self.triage.batches.iter().flatten().rev();
        newest_first.filter(move |(pending, _)| pending == record).map(|(_, request)| request)
    }

    fn pending_state(&self, record: &UntrustedText) -> Option<State> {
        self.pending(record)
            .find_map(|it| if let Request::Decide(state, _) = it { Some(*state) } else { None })
    }

    fn latest_state(&self, record: &UntrustedText) -> State {
        self.pending_state(record).unwrap_or(self.open.decisions.of(record).state)
    }

    fn is_settled(&self, record: &UntrustedText) -> bool {
        self.pending_state(record)
            .map_or(self.open.decisions.of(record).is_decided(), |state| state != State::Open)
    }

    /// Wraps around, and passes over what the audit itself rejected. Returns whether there was one.
    pub(super) fn go_to_next_undecided(&mut self) -> bool {
        let list = self.list();
        let awaits = |index: &usize| match &list.rows[*index].key {
            Key::Record(fingerprint) => self.open.own_record(fingerprint).is_some_and(|record| {
                let is_rejected = record.kind() == VerdictKind::Rejected;
                !self.is_settled(fingerprint)
                    && (!is_rejected || self.open.decisions.of(fingerprint).is_stale())
            }),
            _ => false,
        };
        let next = (list.cursor + 1..list.rows.len()).chain(0..list.cursor).find(awaits);
        if let Some(index) = next {
            self.list_mut().go_to(index);
        }
        next.is_some()
    }

    pub(super) fn refused(&self, record: &UntrustedText) -> impl Iterator<Item = &Act> {
        let own = self.triage.refused.iter().rev().filter(move |(refused, _)| refused == record);
        own.filter_map(|(_, request)| if let Request::Other(act) = request { Some(act) } else { None })
    }

    pub(super) fn mark(&mut self) {
        if let Some(fingerprint) = self.current_record().map(|record| record.fingerprint.clone())
            && !self.nav.marks.remove(&fingerprint)
        {
            self.nav.marks.insert(fingerprint);
        }
        self.nav.focus = Focus::List;
        self.list_mut().step(1);
    }

    pub(super) fn mark_all(&mut self) {
        let listed = self.list().rows.iter().filter_map(|row| match &row.key {
            Key::Record(fingerprint) => self.open.own_record(fingerprint).map(|_| fingerprint.clone()),
            _ => None,
        });
        self.nav.marks = listed.filter(|_| self.nav.marks.is_empty()).collect();
    }
}
