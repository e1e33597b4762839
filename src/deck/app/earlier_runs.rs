//! What earlier runs add to the open one, and the operator's answers to the matches that they suggest.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::App;
use super::event::Request;
use super::overlay::{Choice, Entry, Menu, Overlay};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;
use crate::deck::list::Key;
use crate::review::outline;
use crate::review::standing::{Earlier, Match, SinceLastRun};
use crate::review::triage::Decisions;

/// Computed in the background, so it may be a moment behind the run and the decisions.
#[derive(Default)]
pub struct EarlierRuns {
    pub runs: Arc<Earlier>,
    pub since: Option<SinceLastRun>,
    /// The findings that only they have and that still matter, each with the name of its last run.
    pub left_behind: BTreeMap<UntrustedText, UntrustedText>,
    /// By the open run's fingerprint.
    pub matches: BTreeMap<UntrustedText, Match>,
}

impl EarlierRuns {
    pub fn of(runs: Arc<Earlier>, run: &Run, decisions: &Decisions) -> Self {
        let left_behind = runs
            .left_behind(run, decisions)
            .filter_map(|it| Some((it.record.fingerprint.clone(), it.last_seen_in?.clone())))
            .collect();
        let matches = runs.suggested_matches(run, decisions).into_iter();
        Self {
            since: runs.since_last_run(run, decisions),
            matches: matches.map(|it| (it.fingerprint.clone(), it)).collect(),
            left_behind,
            runs,
        }
    }
}

impl App {
    /// [`EarlierRuns::left_behind`] with the records, less any that the open run has gained since.
    pub fn left_behind(&self) -> impl Iterator<Item = (&Finding, &UntrustedText)> {
        let (open, earlier) = (&self.open, &self.open.earlier);
        let missing =
            earlier.left_behind.iter().filter(|(it, _)| open.decisions.record(&open.run, it).is_none());
        missing.filter_map(|(fingerprint, name)| Some((earlier.runs.record(fingerprint)?.0, name)))
    }

    /// The suggested match for a record, unless the operator has answered it.
    pub fn open_match(&self, record: &UntrustedText) -> Option<&Match> {
        let suggested = self.open.earlier.matches.get(record)?;
        let is_answered = self.pending(record).any(|request| matches!(request, Request::Match { .. }))
            || self.open.decisions.answer_to_match(record, &suggested.earlier).is_some();
        (!is_answered).then_some(suggested)
    }

    pub fn open_matches(&self) -> impl Iterator<Item = &Match> {
        self.open.earlier.matches.keys().filter_map(|record| self.open_match(record))
    }

    pub(super) fn offer_match(&mut self) {
        let Some(suggested) = self.current_record().and_then(|it| self.open_match(&it.fingerprint)) else {
            return;
        };
        let both = outline::suggested_match(
            suggested,
            &self.open.run,
            &self.open.decisions,
            &self.open.earlier.runs,
        );
        let answer = |is_same| Choice::Match(suggested.clone(), is_same);
        let entries = vec![
            Entry::new('l', "Decide later", Choice::Nothing),
            Entry::new('y', "The same: its decision and its PoC follow", answer(true)),
            Entry::new('n', "Two findings", answer(false)),
        ];
        self.overlay = Some(Overlay::Menu(Menu::keyed("Are these one finding?", entries).below(both)));
    }

    pub(super) fn offer_next_match(&mut self) {
        let Some(next) = self.open_matches().next().map(|it| Key::Record(it.fingerprint.clone())) else {
            return;
        };
        if !(self.shows_marks() && self.list_mut().select(&next)) {
            self.jump(&next);
        }
        self.offer_match();
    }

    pub(super) fn answer_match(&mut self, suggested: Match, is_same: bool) {
        self.request(vec![suggested.fingerprint], Request::Match { earlier: suggested.earlier, is_same });
        self.offer_next_match();
    }
}
