//! From a row's key to the thing that it stands for.

use std::path::Path;

use super::list::Key;
use super::view::View;
use super::{App, FeedItem};
use crate::audit::run::Run;
use crate::audit::run::catalogue::Listing;
use crate::audit::run::findings::{Citation, Finding};
use crate::audit::run::ledger::Unit;
use crate::base::text::UntrustedText;

impl App {
    /// A record and its run, which in a comparison or a union need not be the open one.
    pub fn record(&self, fingerprint: &UntrustedText) -> Option<(&Finding, &Run)> {
        match self.view {
            View::Compare => self.comparison.as_ref()?.latest(fingerprint),
            View::Union => self.union.as_ref()?.latest(fingerprint),
            _ => Some((self.own_record(fingerprint)?, &self.run)),
        }
    }

    /// A record of the open run, or a reproduced one that is carried into it.
    pub fn own_record(&self, fingerprint: &UntrustedText) -> Option<&Finding> {
        self.decisions.record(&self.run, fingerprint)
    }

    /// False for a record of another repository, whose decisions are not loaded.
    pub fn has_decisions_for(&self, fingerprint: &UntrustedText) -> bool {
        let repository = |run: &Run| self.listing(&run.location.path).map(|listing| &listing.repository);
        self.record(fingerprint).is_some_and(|(_, run)| {
            run.location.path == self.run.location.path
                || repository(run).is_some_and(|it| Some(it) == repository(&self.run))
        })
    }

    pub fn unit(&self, id: &UntrustedText) -> Option<&Unit> {
        match (self.view, &self.comparison) {
            (View::Compare, Some(comparison)) => comparison.new.unit(id).or_else(|| comparison.old.unit(id)),
            _ => self.run.unit(id),
        }
    }

    pub fn listing(&self, path: &Path) -> Option<&Listing> {
        self.listings.as_ref()?.iter().find(|listing| listing.location.path.as_os_str() == path.as_os_str())
    }

    pub fn news(&self, serial: u64) -> Option<&FeedItem> {
        self.feed.get(serial.checked_sub(self.feed.front()?.serial)? as usize)
    }

    pub fn traced(&self) -> Option<&Finding> {
        self.own_record(self.traced.as_ref()?)
    }

    pub fn step(&self, index: usize) -> Option<&Citation> {
        self.traced()?.citations().nth(index)
    }

    /// The open run's record that actions apply to: the selected one, or the one being traced.
    pub fn current_record(&self) -> Option<&Finding> {
        match (self.view, self.list().selected()) {
            (View::Trace, _) => self.traced(),
            (_, Some(Key::Receipt(id))) => self.own_record(&self.receipt(id)?.fingerprint),
            (_, Some(Key::Pane(id))) => {
                let subject = &self.pane(*id)?.order.prepared.subject;
                self.own_record(&subject.fingerprint)
                    .filter(|_| subject.archive.belongs_to(&self.decisions.repository))
            }
            (View::Findings | View::Leads, Some(Key::Record(fingerprint))) => self.own_record(fingerprint),
            _ => None,
        }
    }

    pub fn selected_listing(&self) -> Option<&Listing> {
        if let Key::Run(path) = self.list().selected()? { self.listing(path) } else { None }
    }

    /// The units in the map's selected cell.
    pub fn selected_cell(&self) -> Vec<&Unit> {
        let Some(Key::MapRow(row)) = self.list().selected() else { return Vec::new() };
        self.map
            .cell(row, self.map.column())
            .iter()
            .filter_map(|index| self.run.units().get(*index))
            .collect()
    }

    /// The marked records, or else the current one.
    pub(super) fn chosen_records(&self) -> Vec<UntrustedText> {
        let marked = self.marks.iter().filter(|fingerprint| self.own_record(fingerprint).is_some());
        let marked: Vec<UntrustedText> = marked.filter(|_| self.shows_marks()).cloned().collect();
        if marked.is_empty() {
            self.current_record().map(|it| it.fingerprint.clone()).into_iter().collect()
        } else {
            marked
        }
    }

    pub fn shows_marks(&self) -> bool {
        matches!(self.view, View::Findings | View::Leads)
    }
}
