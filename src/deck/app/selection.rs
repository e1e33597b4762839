//! Looks up the record, unit or run that a row's key refers to.

use super::App;
use crate::audit::run::Run;
use crate::audit::run::catalogue::Listing;
use crate::audit::run::findings::Finding;
use crate::audit::run::ledger::Unit;
use crate::base::text::UntrustedText;
use crate::deck::list::Key;

impl App {
    pub fn selected(&self) -> Option<&Key> {
        self.list().selected()
    }

    /// A record and its run, which in a comparison or a union need not be the open one.
    pub fn record(&self, fingerprint: &UntrustedText) -> Option<(&Finding, &Run)> {
        match &self.view().other_runs {
            Some(runs) => (runs.record)(self, fingerprint),
            None => Some((self.open.own_record(fingerprint)?, &self.open.run)),
        }
    }

    pub fn unit(&self, id: &UntrustedText) -> Option<&Unit> {
        self.view().other_runs.as_ref().map_or_else(|| self.open.run.unit(id), |runs| (runs.unit)(self, id))
    }

    /// The open run's record that actions apply to, such as the selected one or the one being traced.
    pub fn current_record(&self) -> Option<&Finding> {
        (self.view().record)(self)
    }

    pub fn shows_marks(&self) -> bool {
        self.view().has_marks
    }

    /// False for a record of another repository, whose decisions are not loaded.
    pub fn has_decisions_for(&self, fingerprint: &UntrustedText) -> bool {
        let repository = |run: &Run| self.runs.listing(&run.location.path).map(|listing| &listing.repository);
        self.record(fingerprint).is_some_and(|(_, run)| {
            run.location.path == self.open.run.location.path
                || repository(run).is_some_and(|it| Some(it) == repository(&self.open.run))
        })
    }

    pub fn selected_listing(&self) -> Option<&Listing> {
        if let Key::Run(path) = self.list().selected()? { self.runs.listing(path) } else { None }
    }

    /// The marked records, or else the current one.
    pub(super) fn chosen_records(&self) -> Vec<UntrustedText> {
        let marked = self.nav.marks.iter().filter(|fingerprint| self.open.own_record(fingerprint).is_some());
        let marked: Vec<UntrustedText> = marked.filter(|_| self.shows_marks()).cloned().collect();
        if marked.is_empty() {
            self.current_record().map(|it| it.fingerprint.clone()).into_iter().collect()
        } else {
            marked
        }
    }
}
