//! The run's integrity report, indexed by key and by the row that each item is about.

use std::collections::HashMap;

use super::App;
use crate::audit::validate::{Item, Level, Report, Rule, Subject};
use crate::base::text::{UntrustedText, count};
use crate::deck::list::Key;

#[derive(Debug)]
pub struct Checks {
    pub report: Report,
    by_key: HashMap<UntrustedText, usize>,
    /// Errors and warnings, the worst first.
    by_subject: HashMap<Key, Vec<usize>>,
}

impl Checks {
    pub fn of(report: Report) -> Self {
        let (mut by_key, mut by_subject) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, item) in report.items.iter().enumerate() {
            by_key.insert(item.key.clone(), index);
            if let Some(subject) = Self::row_of(item).filter(|_| item.level != Level::Unevaluated) {
                by_subject.entry(subject).or_default().push(index);
            }
        }
        Self { report, by_key, by_subject }
    }

    /// The row that an item is about.
    pub fn row_of(item: &Item) -> Option<Key> {
        match &item.subject {
            Subject::Record(fingerprint) => Some(Key::Record(fingerprint.clone())),
            Subject::Unit(id) => Some(Key::Unit(id.clone())),
            Subject::Document(path) => Some(Key::File(path.raw().into())),
            Subject::Run => None,
        }
    }

    pub fn item(&self, key: &UntrustedText) -> Option<&Item> {
        self.report.items.get(*self.by_key.get(key)?)
    }

    /// "2 errors", for a level that has any.
    pub fn tally(&self, level: Level) -> Option<String> {
        match (self.report.at(level).count(), level) {
            (0, _) => None,
            (items, Level::Unevaluated) => Some(format!("{items} unevaluated")),
            (items, _) => Some(count(items, &level.to_string())),
        }
    }

    /// Whether to check again as time passes: a missing report becomes a fault only after a while.
    pub(super) fn waits_for_the_clock(&self) -> bool {
        self.report.at(Level::Unevaluated).any(|item| item.rule == Rule::ReportOmission)
    }
}

impl App {
    /// The errors and warnings about a row of the open run, the worst first.
    pub fn faults(&self, key: &Key) -> impl Iterator<Item = &Item> {
        let checks = self.open.checks.as_ref().filter(|_| self.view().other_runs.is_none());
        let indexed = checks.and_then(|checks| Some((&checks.report.items, checks.by_subject.get(key)?)));
        indexed.into_iter().flat_map(|(items, indexes)| indexes.iter().map(|index| &items[*index]))
    }
}
