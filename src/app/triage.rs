//! Deciding from the keyboard. The cursor moves on at once; a decision shows only when it is on disk.

use std::collections::VecDeque;
use std::sync::Arc;

use strum::IntoEnumIterator;

use super::action::Action;
use super::event::{Effect, Request};
use super::list::Key;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::view::View;
use super::{App, Focus, Tone};
use crate::run::findings::Severity;
use crate::text::{self, Prose};
use crate::triage::Decisions;
use crate::triage::entry::{Act, State};

const DECISIONS: [(char, State, Action, &str); 7] = [
    ('r', State::Reproduced, Action::DecideReproduced, "you saw it happen"),
    ('x', State::Refuted, Action::DecideRefuted, "it is not real"),
    ('a', State::Accepted, Action::DecideAccepted, "it is real, and the risk is taken"),
    ('f', State::Fixed, Action::DecideFixed, "the code has been mended"),
    ('o', State::AskOwner, Action::DecideAskOwner, "it goes on the owner's questionnaire"),
    ('i', State::Investigating, Action::DecideInvestigating, "you are working on it"),
    ('u', State::Open, Action::DecideOpen, "undecided again"),
];

/// Changes that the store has not answered for yet.
#[derive(Default)]
pub(super) struct InFlight {
    batches: VecDeque<Vec<(Prose, Request)>>,
    /// What the store refused, so that typed words can be offered again instead of lost.
    refused: Vec<(Prose, Request)>,
}

impl App {
    fn request(&mut self, records: Vec<Prose>, request: Request) {
        let batch: Vec<_> = records.into_iter().map(|record| (record, request.clone())).collect();
        for view in [View::Findings, View::Leads] {
            let list = &mut self.lists[view as usize];
            // Otherwise `decision:open` would pull each row away as it is decided.
            let listed = batch
                .iter()
                .map(|(record, _)| Key::Record(record.clone()))
                .filter(|key| list.position(key).is_some());
            list.pinned.extend(listed.collect::<Vec<_>>());
        }
        self.triage.batches.push_back(batch.clone());
        self.effects.push(Effect::Record(batch));
    }

    pub(super) fn recorded(&mut self, outcome: Result<String, String>) {
        let batch = self.triage.batches.pop_front().unwrap_or_default();
        match &outcome {
            Ok(_) => {
                self.triage.refused.retain(|(refused, _)| batch.iter().all(|(record, _)| record != refused))
            }
            Err(_) => self.triage.refused.extend(batch),
        }
        self.tell_outcome(outcome);
        self.refresh_blocker_menu();
    }

    pub(super) fn undone(&mut self, outcome: Result<(String, Prose), String>) {
        if let (Ok((_, record)), true) = (&outcome, self.shows_marks()) {
            self.list_mut().select(&Key::Record(record.clone()));
        }
        self.tell_outcome(outcome.map(|(text, _)| text));
    }

    pub(super) fn decisions_changed(&mut self, decisions: Arc<Decisions>) {
        self.decisions = decisions;
        self.relist();
        self.refresh_blocker_menu();
    }

    /// "3 records", or the one record's title.
    fn describe(&self, records: &[Prose]) -> String {
        match records {
            [only] => self.run.record(only).map_or(only, |record| &record.title).to_string(),
            _ => text::count(records.len(), "marked record"),
        }
    }

    pub(super) fn offer_decisions(&mut self) {
        let records = self.chosen_records();
        let entries = DECISIONS.map(|(key, state, action, meaning)| Entry {
            aside: self
                .key_for(action)
                .map_or(meaning.into(), |direct| format!("{meaning} ({direct} in the list)")),
            ..Entry::new(key, format!("{:13}", state.to_string()), Choice::Decide(records.clone(), state))
        });
        self.overlay =
            Some(Overlay::Menu(Menu::keyed(format!("Decide: {}", self.describe(&records)), entries.into())));
    }

    pub(super) fn decide(&mut self, state: State) {
        self.decide_records(self.chosen_records(), state);
    }

    pub(super) fn decide_records(&mut self, records: Vec<Prose>, state: State) {
        if self.view == View::Trace {
            self.retrace();
        } else {
            self.marks.clear();
        }
        let stays = !self
            .current_record()
            .is_some_and(|it| records.contains(&it.fingerprint) || self.is_settled(&it.fingerprint));
        self.request(records, Request::Decide(state));
        if state != State::Open && !stays {
            self.go_to_next_undecided();
        }
    }

    fn pending(&self, record: &Prose) -> impl Iterator<Item = &Request> {
        let newest_first = self.triage.batches.iter().flatten().rev();
        newest_first.filter(move |(pending, _)| pending == record).map(|(_, request)| request)
    }

    fn is_settled(&self, record: &Prose) -> bool {
        let pending = self
            .pending(record)
            .find_map(|it| if let Request::Decide(state) = it { Some(*state) } else { None });
        pending.map_or(self.decisions.of(record).is_decided(), |state| state != State::Open)
    }

    /// Wraps around, and passes over what the audit itself rejected. Returns whether there was one.
    pub(super) fn go_to_next_undecided(&mut self) -> bool {
        let list = self.list();
        let awaits = |index: &usize| match &list.rows[*index].key {
            Key::Record(fingerprint) => self.run.record(fingerprint).is_some_and(|record| {
                let is_rejected = record.kind() == crate::run::findings::VerdictKind::Rejected;
                !self.is_settled(fingerprint) && (!is_rejected || self.decisions.of(fingerprint).is_stale())
            }),
            _ => false,
        };
        let next = (list.cursor + 1..list.rows.len()).chain(0..list.cursor).find(awaits);
        if let Some(index) = next {
            self.list_mut().go_to(index);
        }
        next.is_some()
    }

    fn refused(&self, record: &Prose) -> impl Iterator<Item = &Act> {
        let own = self.triage.refused.iter().rev().filter(move |(refused, _)| refused == record);
        own.filter_map(|(_, request)| if let Request::Other(act) = request { Some(act) } else { None })
    }

    fn note_draft(&self, records: &[Prose]) -> String {
        let Some(first) = records.first() else { return String::new() };
        let refused =
            self.refused(first).find_map(|act| if let Act::Note { note } = act { Some(note) } else { None });
        let stored = self.decisions.of(first).note.as_ref().filter(|_| records.len() == 1);
        refused.or(stored).map(|note| note.raw().to_owned()).unwrap_or_default()
    }

    pub(super) fn ask_for_note(&mut self) {
        let records = self.chosen_records();
        let (draft, subject) = (self.note_draft(&records), self.describe(&records));
        self.overlay = Some(Overlay::Prompt(Prompt::new(&draft, Question::Note { records, subject })));
    }

    pub(super) fn edit_note(&mut self) {
        let records = self.chosen_records();
        self.effects.push(Effect::EditNote { draft: self.note_draft(&records), records });
    }

    pub(super) fn save_note(&mut self, records: Vec<Prose>, note: &str) {
        let note = note.trim();
        if records.iter().all(|record| self.decisions.of(record).note.as_ref().map_or("", Prose::raw) == note)
        {
            return self.tell(Tone::Done, "the note is unchanged");
        }
        self.request(records, Request::Other(Act::Note { note: note.into() }));
    }

    pub(super) fn offer_priorities(&mut self) {
        let records = self.chosen_records();
        let entry = |priority: Option<Severity>| {
            let label = priority.map_or("none".into(), |priority| priority.to_string());
            Entry::new(&label[..1], &label, Choice::Priority(records.clone(), priority))
        };
        let entries = Severity::iter().rev().map(Some).chain([None]).map(entry).collect();
        self.overlay =
            Some(Overlay::Menu(Menu::keyed(format!("Your priority: {}", self.describe(&records)), entries)));
    }

    pub(super) fn prioritize(&mut self, records: Vec<Prose>, priority: Option<Severity>) {
        self.request(records, Request::Other(Act::Prioritize { priority }));
    }

    fn is_cleared(&self, lead: &Prose, text: &Prose) -> bool {
        let pending = self.pending(lead).find_map(|request| match request {
            Request::Other(Act::Tick { blocker, cleared }) if blocker == text => Some(*cleared),
            _ => None,
        });
        pending.unwrap_or_else(|| self.decisions.of(lead).cleared.contains(text))
    }

    fn blocker_entries(&self, lead: &Prose) -> Vec<Entry> {
        let decision = self.decisions.of(lead);
        let blockers = self.run.record(lead).map_or(&[][..], |record| record.blockers());
        let entry = |(blocker, number): (&crate::run::blocker::Blocker, usize)| Entry {
            aside: decision
                .answers
                .get(&blocker.text)
                .map(|answer| format!("\nanswer: {answer}"))
                .unwrap_or_default(),
            ..Entry::new(
                number.to_string(),
                format!(
                    "[{}] {}",
                    if decision.cleared.contains(&blocker.text) { '✓' } else { ' ' },
                    blocker.text
                ),
                Choice::Blocker { lead: lead.clone(), blocker: blocker.text.clone() },
            )
        };
        blockers.iter().zip(1..).map(entry).collect()
    }

    pub(super) fn offer_blockers(&mut self) {
        let entries =
            self.current_record().map(|lead| self.blocker_entries(&lead.fingerprint)).unwrap_or_default();
        self.overlay = Some(Overlay::Menu(Menu::keyed("Blockers", entries)));
    }

    pub(super) fn refresh_blocker_menu(&mut self) {
        let Some(Overlay::Menu(menu)) = &self.overlay else { return };
        let Some(Choice::Blocker { lead, .. }) = menu.choice() else { return };
        let entries = self.blocker_entries(lead);
        match &mut self.overlay {
            Some(Overlay::Menu(menu)) if !entries.is_empty() => menu.replace(entries),
            _ => self.overlay = None,
        }
    }

    pub(super) fn tick_blocker(&mut self, lead: Prose, blocker: Prose) {
        let cleared = !self.is_cleared(&lead, &blocker);
        self.request(vec![lead], Request::Other(Act::Tick { blocker, cleared }));
    }

    pub(super) fn ask_for_answer(&mut self, lead: Prose, text: Prose) {
        let refused = self.refused(&lead).find_map(|act| match act {
            Act::Answer { blocker, answer } if *blocker == text => Some(answer),
            _ => None,
        });
        let draft = refused.or(self.decisions.of(&lead).answers.get(&text)).cloned().unwrap_or_default();
        self.overlay =
            Some(Overlay::Prompt(Prompt::new(draft.raw(), Question::Answer { lead, blocker: text })));
    }

    pub(super) fn save_answer(&mut self, lead: Prose, blocker: Prose, answer: &str) {
        self.request(vec![lead], Request::Other(Act::Answer { blocker, answer: answer.trim().into() }));
    }

    pub(super) fn mark(&mut self) {
        if let Some(fingerprint) = self.current_record().map(|record| record.fingerprint.clone())
            && !self.marks.remove(&fingerprint)
        {
            self.marks.insert(fingerprint);
        }
        self.focus = Focus::List;
        self.list_mut().step(1);
    }

    pub(super) fn mark_all(&mut self) {
        let listed = self.list().rows.iter().filter_map(|row| match &row.key {
            Key::Record(fingerprint) => self.run.record(fingerprint).map(|_| fingerprint.clone()),
            _ => None,
        });
        self.marks = listed.filter(|_| self.marks.is_empty()).collect();
    }
}
