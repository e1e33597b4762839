//! Ticking off a lead's blockers, and recording their answers.

use super::App;
use super::event::Request;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use crate::run::blocker::Blocker;
use crate::text::Prose;
use crate::triage::entry::Act;

impl App {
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
        let entry = |(blocker, number): (&Blocker, usize)| Entry {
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
}
