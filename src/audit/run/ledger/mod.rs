//! `coverage-ledger.json`: the units of work, and what became of each.

mod read;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::excerpt::Excerpt;
use super::reading::{Extra, Word};
use crate::base::text::UntrustedText;

const NO_LABEL: &str = "?";

#[derive(Debug)]
pub struct Ledger {
    /// Sorted by id, each id once.
    pub units: Vec<Unit>,
    producers: HashMap<UntrustedText, Vec<usize>>,
    /// The indexes of the labelled units, sorted by their labels.
    by_labels: OnceLock<Vec<usize>>,
}

#[derive(Debug)]
pub struct Unit {
    pub excerpt: Excerpt,
    content: Arc<UnitContent>,
    /// It was read without a problem, so the next reload can reuse it if its text is unchanged.
    is_reusable: bool,
}

/// What a unit says. A ledger is rewritten for one unit at a time, so reloads share the unchanged ones.
#[derive(Debug)]
pub struct UnitContent {
    pub id: UntrustedText,
    pub surface: UntrustedText,
    pub boundary: UntrustedText,
    pub subsystem: UntrustedText,
    pub attack_class: UntrustedText,
    pub lifecycle: Option<UntrustedText>,
    pub starting_paths: Vec<UntrustedText>,
    pub prior_status: Option<UntrustedText>,
    pub work: Work,
    pub attempts: Vec<Attempt>,
    pub extras: Vec<Extra>,
}

/// One assignment of a unit: the present one, or an earlier attempt.
#[derive(Debug)]
pub struct Work {
    pub status: Option<Word<UnitStatus>>,
    pub wave: Option<u32>,
    pub owner: Option<UntrustedText>,
    pub reviewed_paths: Vec<UntrustedText>,
    /// What a check names, and `reviewed_paths` lacks although it should be their union.
    unlisted_paths: Box<[UntrustedText]>,
    pub checks: Vec<Check>,
    pub fingerprints: Vec<UntrustedText>,
    pub unresolved: Vec<UntrustedText>,
}

#[derive(Debug)]
pub struct Attempt {
    pub work: Work,
    pub reason: Option<UntrustedText>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub agent: Option<UntrustedText>,
    pub method: Option<Word<Method>>,
    pub invariant: Option<UntrustedText>,
    pub result: Option<UntrustedText>,
    pub artifact: Option<UntrustedText>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Source,
    Local,
}

/// In the order in which units deserve attention.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum UnitStatus {
    Blocked,
    Deferred,
    Unknown,
    InProgress,
    Planned,
    Candidate,
    Covered,
    OutOfScope,
    NotApplicable,
}

impl UnitStatus {
    pub fn label(self) -> String {
        self.to_string().replace('_', " ")
    }

    /// Whether a hunter finished the unit, with or without a result.
    pub fn is_reviewed(self) -> bool {
        matches!(self, Self::Covered | Self::Candidate)
    }

    /// Whether a later run should take the unit up.
    pub fn is_gap(self) -> bool {
        !self.is_reviewed() && self != Self::NotApplicable
    }

    /// Whether the run set out to review the unit.
    pub fn is_in_scope(self) -> bool {
        !matches!(self, Self::OutOfScope | Self::NotApplicable)
    }
}

impl Ledger {
    pub fn unit(&self, id: &UntrustedText) -> Option<&Unit> {
        self.units.binary_search_by(|unit| unit.id.cmp(id)).ok().map(|index| &self.units[index])
    }

    /// The first unit with the same five labels as `other`, which may be of another run.
    pub fn unit_with_same_labels(&self, other: &Unit) -> Option<&Unit> {
        let sorted = self.by_labels.get_or_init(|| {
            let mut sorted: Vec<_> =
                (0..self.units.len()).filter(|at| self.units[*at].is_labelled()).collect();
            sorted.sort_by_key(|at| self.units[*at].labels());
            sorted
        });
        let first = sorted.partition_point(|at| self.units[*at].labels() < other.labels());
        sorted.get(first).map(|at| &self.units[*at]).filter(|unit| unit.labels() == other.labels())
    }

    /// The units that gave this fingerprint, now or in an earlier attempt.
    pub fn producers(&self, fingerprint: &UntrustedText) -> impl Iterator<Item = &Unit> + use<'_> {
        self.producers.get(fingerprint).into_iter().flatten().map(|&index| &self.units[index])
    }

    pub fn count(&self, wanted: impl Fn(UnitStatus) -> bool) -> usize {
        self.units.iter().filter(|unit| wanted(unit.status())).count()
    }
}

impl Deref for Unit {
    type Target = UnitContent;

    fn deref(&self) -> &UnitContent {
        &self.content
    }
}

impl UnitContent {
    pub fn status(&self) -> UnitStatus {
        self.work.status()
    }

    fn labels(&self) -> ([&UntrustedText; 4], Option<&UntrustedText>) {
        ([&self.surface, &self.boundary, &self.subsystem, &self.attack_class], self.lifecycle.as_ref())
    }

    pub fn is_labelled(&self) -> bool {
        self.surface.raw() != NO_LABEL && self.attack_class.raw() != NO_LABEL
    }

    /// A name for people. The id is far too long to be one.
    pub fn name(&self) -> String {
        let lifecycle = self.lifecycle.as_ref().map(|stage| format!(" ({stage})")).unwrap_or_default();
        format!("{}: {}{lifecycle}", self.surface, self.attack_class)
    }

    /// Why the unit is not finished, in the run's words.
    pub fn reasons(&self) -> UntrustedText {
        self.work.unresolved.iter().map(UntrustedText::raw).collect::<Vec<_>>().join(" ").into()
    }

    pub fn all_work(&self) -> impl Iterator<Item = &Work> {
        std::iter::once(&self.work).chain(self.attempts.iter().map(|attempt| &attempt.work))
    }
}

impl Work {
    pub fn status(&self) -> UnitStatus {
        self.status.as_ref().and_then(Word::known).unwrap_or(UnitStatus::Unknown)
    }

    /// Every path that its checks cite.
    pub fn cited_paths(&self) -> impl Iterator<Item = &UntrustedText> {
        self.reviewed_paths.iter().chain(&self.unlisted_paths)
    }

    /// The owner, then everyone with a check.
    pub fn agents(&self) -> impl Iterator<Item = &UntrustedText> {
        self.owner.iter().chain(self.checks.iter().filter_map(|check| check.agent.as_ref()))
    }
}
