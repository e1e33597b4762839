//! The operator's notes, priorities and assignments.

use strum::IntoEnumIterator;

use super::event::{Effect, Request};
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::{App, NoticeKind};
use crate::audit::run::findings::Severity;
use crate::base::text::UntrustedText;
use crate::review::triage::entry::Act;

impl App {
    fn note_draft(&self, records: &[UntrustedText]) -> String {
        let Some(first) = records.first() else { return String::new() };
        let refused =
            self.refused(first).find_map(|act| if let Act::Note { note } = act { Some(note) } else { None });
        let stored = self.open.decisions.of(first).note.as_ref().filter(|_| records.len() == 1);
        refused.or(stored).map(|note| note.raw().to_owned()).unwrap_or_default()
    }

    pub(super) fn ask_for_note(&mut self) {
        let records = self.chosen_records();
        let (draft, subject) = (self.note_draft(&records), self.open.describe(&records));
        self.overlay = Some(Overlay::Prompt(Prompt::new(&draft, Question::Note { records, subject })));
    }

    pub(super) fn edit_note(&mut self) {
        let records = self.chosen_records();
        self.effects.push(Effect::EditNote { draft: self.note_draft(&records), records });
    }

    pub(super) fn save_note(&mut self, records: Vec<UntrustedText>, note: &str) {
        let note = note.trim();
        if records
            .iter()
            .all(|record| self.open.decisions.of(record).note.as_ref().map_or("", UntrustedText::raw) == note)
        {
            return self.notify(NoticeKind::Done, "the note is unchanged");
        }
        self.request(records, Request::Other(Act::Note { note: note.into() }));
    }

    /// Offers the name that was typed last, since one person tends to get several records.
    pub(super) fn ask_for_assignee(&mut self) {
        let records = self.chosen_records();
        let present = records.first().and_then(|record| self.open.decisions.of(record).assignee.as_ref());
        let draft = present.map_or(self.triage.last_assignee.as_str(), UntrustedText::raw);
        let subject = self.open.describe(&records);
        self.overlay = Some(Overlay::Prompt(Prompt::new(draft, Question::Assignee { records, subject })));
    }

    pub(super) fn assign(&mut self, records: Vec<UntrustedText>, name: &str) {
        self.triage.last_assignee = name.trim().into();
        self.nav.marks.retain(|marked| !records.contains(marked));
        self.request(records, Request::Other(Act::assign(name)));
    }

    pub(super) fn offer_priorities(&mut self) {
        let records = self.chosen_records();
        let entry = |priority: Option<Severity>| {
            let label = priority.map_or("none".into(), |priority| priority.to_string());
            Entry::new(&label[..1], &label, Choice::Priority(records.clone(), priority))
        };
        let entries = Severity::iter().rev().map(Some).chain([None]).map(entry).collect();
        self.overlay = Some(Overlay::Menu(Menu::keyed(
            format!("Your priority: {}", self.open.describe(&records)),
            entries,
        )));
    }

    pub(super) fn prioritize(&mut self, records: Vec<UntrustedText>, priority: Option<Severity>) {
        self.request(records, Request::Other(Act::Prioritize { priority }));
    }
}
