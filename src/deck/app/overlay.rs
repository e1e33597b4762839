//! The popups that can cover the views: help, a menu, a text prompt, or the PoCs that are about to run.

use std::path::PathBuf;
use std::sync::Arc;

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::action::Action;
use super::agent::CapFor;
use super::event::Exportable;
use super::input::Input;
use super::launcher::Confirmed;
use super::pocs::{Order, OrderPopup};
use crate::agent::gateway::Caps;
use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::Severity;
use crate::audit::run::locate::Location;
use crate::base::outline::Outline;
use crate::base::text::UntrustedText;
use crate::deck::list::Key;
use crate::review::export::Options;
use crate::review::repro::{Harness, ReceiptId};
use crate::review::standing::Match;
use crate::review::triage::entry::State;

#[derive(Clone)]
pub enum Overlay {
    Help { scroll: usize },
    Menu(Menu),
    Prompt(Prompt),
    PocOrder(OrderPopup),
}

#[derive(Clone)]
pub struct Menu {
    pub title: String,
    /// What the choice is about, above the entries.
    pub subject: Outline,
    entries: Vec<Entry>,
    /// `None` where an entry is chosen by its key instead.
    pub search: Option<Input>,
    /// The entries that match, best first.
    shown: Vec<usize>,
    pub cursor: usize,
}

#[derive(Clone)]
pub struct Entry {
    /// Shown first. In a menu without search, the key that chooses it.
    pub key: String,
    pub label: String,
    pub aside: String,
    /// Another name that the search matches.
    pub name: &'static str,
    /// `aside` says why.
    pub disabled: bool,
    pub choice: Choice,
}

/// A choice carries its subject, since the run may change while the menu is open.
#[derive(Clone)]
pub enum Choice {
    Action(Action),
    Nothing,
    Quit,
    Launch(Confirmed),
    CopyHarness(UntrustedText, Harness),
    /// The record, and the folder to copy.
    CopyPoc(UntrustedText, PathBuf),
    EditPoc(PathBuf),
    /// With consent to weaker limits.
    RunPocs(Arc<Order>),
    StopPocs,
    StartAgent(Caps),
    DeleteReceipt(ReceiptId),
    Go(Key),
    Decide(Vec<UntrustedText>, State),
    /// The records are called fixed although a PoC speaks against it.
    DecideFixedAnyway(Vec<UntrustedText>),
    Priority(Vec<UntrustedText>, Option<Severity>),
    /// With whether the two are one finding.
    Match(Match, bool),
    Blocker {
        lead: UntrustedText,
        blocker: UntrustedText,
    },
    /// Goes on to the menu of kinds.
    KindOf {
        lead: UntrustedText,
        blocker: UntrustedText,
    },
    /// `None` goes back to the guess.
    Kind {
        lead: UntrustedText,
        blocker: UntrustedText,
        kind: Option<BlockerKind>,
    },
    Export(Exportable, Options),
    Compare {
        old: Location,
        new: Location,
    },
}

#[derive(Clone)]
pub struct Prompt {
    pub input: Input,
    pub question: Question,
}

#[derive(Clone)]
pub enum Question {
    Filter { before: String },
    Note { records: Vec<UntrustedText>, subject: String },
    Assignee { records: Vec<UntrustedText>, subject: String },
    Answer { lead: UntrustedText, blocker: UntrustedText },
    ExportTo(Exportable, Options),
    ImportFrom,
    Cap(CapFor),
    Command,
    Keep,
    Services,
}

impl Prompt {
    pub fn new(draft: &str, question: Question) -> Self {
        Self { input: Input::new(draft), question }
    }
}

impl Entry {
    pub fn new(key: impl Into<String>, label: impl Into<String>, choice: Choice) -> Self {
        Self { key: key.into(), label: label.into(), aside: String::new(), name: "", disabled: false, choice }
    }
}

impl Menu {
    pub fn keyed(title: impl Into<String>, entries: Vec<Entry>) -> Self {
        Self {
            title: title.into(),
            shown: (0..entries.len()).collect(),
            entries,
            subject: Outline::default(),
            search: None,
            cursor: 0,
        }
    }

    pub fn below(self, subject: Outline) -> Self {
        Self { subject, ..self }
    }

    pub fn searchable(title: &str, entries: Vec<Entry>) -> Self {
        Self { search: Some(Input::default()), ..Self::keyed(title, entries) }
    }

    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.shown.iter().map(|index| &self.entries[*index])
    }

    /// The number of entries, whatever the search.
    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    pub fn choice(&self) -> Option<&Choice> {
        self.shown().nth(self.cursor).map(|entry| &entry.choice)
    }

    pub fn step(&mut self, by: isize) {
        self.cursor = self.cursor.saturating_add_signed(by).min(self.shown.len().saturating_sub(1));
    }

    pub fn replace(&mut self, entries: Vec<Entry>) {
        *self = Self { cursor: self.cursor, ..Self::keyed(std::mem::take(&mut self.title), entries) };
        self.step(0);
    }

    pub fn edit_search(&mut self, edit: impl FnOnce(&mut Input)) {
        let Some(search) = &mut self.search else { return };
        edit(search);
        let query = search.text();
        let pattern = Pattern::parse(&query, CaseMatching::Ignore, Normalization::Smart);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let rank = |(index, entry): (usize, &Entry)| {
            let text =
                format!("{} {} {}", entry.name, entry.key, crate::base::text::shorten(&entry.label, 300));
            let score = pattern.score(Utf32Str::new(&text, &mut buffer), &mut matcher)?;
            // Typing an action's name or key, as in `:q`, means that action.
            let is_exact = !query.is_empty() && (entry.name == query || entry.key == query);
            let begins_name = !query.is_empty() && entry.name.starts_with(&query);
            Some((std::cmp::Reverse((is_exact, begins_name, score)), index))
        };
        let mut ranked: Vec<_> = self.entries.iter().enumerate().filter_map(rank).collect();
        ranked.sort();
        (self.shown, self.cursor) = (ranked.into_iter().map(|(_, index)| index).collect(), 0);
    }
}
