//! Ticking off a lead's blockers, recording their answers, and correcting their kinds.

use strum::IntoEnumIterator;

use super::App;
use super::event::Request;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use crate::audit::run::blocker::{Blocker, BlockerKind};
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::review::triage::entry::Act;

impl App {
    fn is_cleared(&self, lead: &UntrustedText, text: &UntrustedText) -> bool {
        let pending = self.pending(lead).find_map(|request| match request {
            Request::Other(Act::Tick { blocker, cleared }) if blocker == text => Some(*cleared),
            _ => None,
        });
        pending.unwrap_or_else(|| self.open.decisions.of(lead).cleared.contains(text))
    }

    fn blocker_entries(&self, lead: &UntrustedText) -> Vec<Entry> {
        let decision = self.open.decisions.of(lead);
        let blockers = self.open.own_record(lead).map_or(&[][..], |record| record.blockers());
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

    pub(super) fn tick_blocker(&mut self, lead: UntrustedText, blocker: UntrustedText) {
        let cleared = !self.is_cleared(&lead, &blocker);
        self.request(vec![lead], Request::Other(Act::Tick { blocker, cleared }));
    }

    pub(super) fn ask_for_answer(&mut self, lead: UntrustedText, text: UntrustedText) {
        let refused = self.refused(&lead).find_map(|act| match act {
            Act::Answer { blocker, answer } if *blocker == text => Some(answer),
            _ => None,
        });
        let draft = refused.or(self.open.decisions.of(&lead).answers.get(&text)).cloned().unwrap_or_default();
        self.overlay =
            Some(Overlay::Prompt(Prompt::new(draft.raw(), Question::Answer { lead, blocker: text })));
    }

    /// Asks which blocker first, where there are several.
    pub(super) fn correct_kind(&mut self) {
        let Some(lead) = self.current_record() else { return };
        let decision = self.open.decisions.of(&lead.fingerprint);
        let entry = |(blocker, number): (&Blocker, usize)| {
            let choice = Choice::KindOf { lead: lead.fingerprint.clone(), blocker: blocker.text.clone() };
            Entry::new(
                number.to_string(),
                format!("{}: {}", decision.kind_label(blocker), blocker.text),
                choice,
            )
        };
        match lead.blockers().iter().zip(1..).map(entry).collect::<Vec<_>>().as_slice() {
            [only] => self.choose(only.choice.clone()),
            entries => {
                self.overlay = Some(Overlay::Menu(Menu::keyed("Correct the kind of", entries.to_vec())))
            }
        }
    }

    pub(super) fn offer_kinds(&mut self, lead: UntrustedText, blocker: UntrustedText) {
        let choice = |kind| Choice::Kind { lead: lead.clone(), blocker: blocker.clone(), kind };
        let entry = |kind: BlockerKind| Entry {
            aside: if kind.is_local() { "you can clear it" } else { "it needs someone else" }.into(),
            ..Entry::new(&kind.to_string()[..1], format!("{:10}", kind.to_string()), choice(Some(kind)))
        };
        let guess = Entry::new("g", "as guessed", choice(None));
        let title = format!("Kind of: {}", text::shorten(&blocker.to_string(), 200));
        let mut menu = Menu::keyed(title, BlockerKind::iter().map(entry).chain([guess]).collect());
        // Enter alone changes nothing.
        let present = self.open.decisions.of(&lead).kinds.get(&blocker);
        menu.cursor = BlockerKind::iter().take_while(|kind| Some(kind) != present).count();
        self.overlay = Some(Overlay::Menu(menu));
    }

    pub(super) fn classify(
        &mut self,
        lead: UntrustedText,
        blocker: UntrustedText,
        kind: Option<BlockerKind>,
    ) {
        if self.open.decisions.of(&lead).kinds.get(&blocker) != kind.as_ref() {
            self.request(vec![lead], Request::Other(Act::Classify { blocker, kind }));
        }
    }

    pub(super) fn save_answer(&mut self, lead: UntrustedText, blocker: UntrustedText, answer: &str) {
        self.request(vec![lead], Request::Other(Act::Answer { blocker, answer: answer.trim().into() }));
    }
}
