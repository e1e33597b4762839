//! One standing for each finding, from the skill's verdict, the PoC's verdict and the operator's decision.
//!
//! [`Decisions::assess`] is the only place that derives it. It changes none of the three, and the gate does not read it.

mod cues;
mod earlier;
mod matching;
mod next;
mod order;
mod tally;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;
use strum::{Display, EnumIter, VariantNames};

pub use self::earlier::{Earlier, SinceLastRun};
pub use self::matching::Match;
pub use self::next::{Step, Task};
pub use self::order::{NEEDS_NO_OWNER, Suggestion};
pub use self::tally::Tally;
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, Severity, VerdictKind};
use crate::base::text::UntrustedText;
use crate::review::poc::{FixOutcome, PocReceipt, PocState, Purpose, Verdict};
use crate::review::triage::entry::State;
use crate::review::triage::{Decision, Decisions};

/// In the order in which they deserve attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, VariantNames, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Real,
    Waiting,
    Open,
    Fixed,
    Accepted,
    Dismissed,
}

/// How much a finding matters. A priority is the operator's, and is never shown as a severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Priority(Severity),
    Severity(Severity),
}

/// Where a record's PoC stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum PocStatus {
    None,
    Unreadable,
    /// It has not been run.
    Ready,
    /// It has been edited since its verdict.
    Outdated,
    #[strum(to_string = "{0}")]
    Ran(Verdict),
}

/// A finding's standing, with the three facts that it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Assessment<'a> {
    pub record: &'a Finding,
    pub decision: &'a Decision,
    pub poc: Option<&'a PocState>,
    /// The PoC's verdict is from an audit of another commit. It counts until the PoC is run on this one.
    pub has_older_verdict: bool,
    /// `None` while the decisions cannot be read.
    pub standing: Option<Standing>,
    /// For a finding that the open run does not have, the directory name of the last run that had it.
    pub last_seen_in: Option<&'a UntrustedText>,
}

impl Decisions {
    pub fn assess<'a>(&'a self, record: &'a Finding) -> Assessment<'a> {
        let (decision, poc) = (self.of(&record.fingerprint), self.pocs.states.get(&record.fingerprint));
        let verdict = poc.and_then(PocState::current_verdict);
        let has_older_verdict = verdict.is_some_and(|it| it.is_of_another_commit(self.commit.as_ref()));
        let proof = verdict.filter(|it| it.verdict.shows_the_fault());
        let is_rejected = record.kind() == VerdictKind::Rejected;
        // A later run records a fix by rejecting the record, which a verdict on older code cannot contradict.
        let is_proven = proof.is_some() && !(is_rejected && has_older_verdict);
        let standing = match (decision.state, decision.is_stale()) {
            (State::Fixed, false) => Standing::Fixed,
            (State::Accepted, false) => Standing::Accepted,
            (State::Refuted, false) => Standing::Dismissed,
            // What was seen to happen stays real when its record is reworded, as it does for the gate.
            (State::Reproduced, is_stale) if !(is_stale && is_rejected) => Standing::Real,
            _ if is_proven || record.kind() == VerdictKind::Confirmed => Standing::Real,
            _ if decision.is_waiting() => Standing::Waiting,
            (State::Open, _) if is_rejected && proof.is_none() => Standing::Dismissed,
            _ => Standing::Open,
        };
        let last_seen_in = self.carried.get(&record.fingerprint).map(|carried| &carried.since);
        Assessment {
            record,
            decision,
            poc,
            has_older_verdict,
            standing: self.unavailable.is_none().then_some(standing),
            last_seen_in,
        }
    }

    /// Every finding of the repository that matters to `run`, the most urgent first: its own records, and those of
    /// earlier runs that are real, waiting or decided.
    pub fn assess_all<'a>(&'a self, run: &'a Run, earlier: &'a Earlier) -> Vec<Assessment<'a>> {
        self.assess_with(run, earlier.left_behind(run, self))
    }

    /// The same, for a caller that knows which earlier findings matter.
    pub fn assess_with<'a>(
        &'a self,
        run: &'a Run,
        earlier: impl Iterator<Item = Assessment<'a>>,
    ) -> Vec<Assessment<'a>> {
        let mut all: Vec<_> = self.records(run).map(|record| self.assess(record)).chain(earlier).collect();
        all.sort_by_cached_key(Assessment::urgency);
        all
    }
}

impl<'a> Assessment<'a> {
    pub fn is(&self, standing: Standing) -> bool {
        self.standing == Some(standing)
    }

    /// The owner has been asked and has not answered since. A real finding can be waiting too.
    pub fn is_waiting(&self) -> bool {
        self.decision.is_waiting()
    }

    /// The owner's answer is newer than the decision.
    pub fn is_answered(&self) -> bool {
        self.decision.is_answered
    }

    pub fn assignee(&self) -> Option<&'a UntrustedText> {
        self.decision.assignee.as_ref()
    }

    /// The receipt of the PoC's verdict, unless the PoC has been edited since.
    pub fn poc_receipt(&self) -> Option<&'a PocReceipt> {
        self.poc?.current_verdict()
    }

    pub fn poc_status(&self) -> PocStatus {
        let Some(poc) = self.poc else { return PocStatus::None };
        match (&poc.digest, poc.current_verdict()) {
            (Some(Err(_)), _) => PocStatus::Unreadable,
            (_, Some(receipt)) => PocStatus::Ran(receipt.verdict),
            (None, None) => PocStatus::None,
            _ if poc.verdict.is_some() => PocStatus::Outdated,
            _ => PocStatus::Ready,
        }
    }

    /// The PoC's last check of a fix says that it works, and no later audit's code has shown the fault again.
    pub fn has_verified_fix(&self) -> bool {
        self.poc.and_then(PocState::current_fix).is_some_and(|fix| {
            let has_recurred = self.proof().is_some_and(|proof| {
                proof.started_at > fix.started_at && proof.is_of_another_commit(fix.audited_commit.as_ref())
            });
            matches!(fix.purpose, Purpose::AfterFix { outcome: FixOutcome::Fixed, .. }) && !has_recurred
        })
    }

    /// The receipt of the current verdict, if it shows the fault.
    pub fn proof(&self) -> Option<&'a PocReceipt> {
        self.poc_receipt().filter(|receipt| receipt.verdict.shows_the_fault())
    }

    /// The skill's severity, else the operator's priority.
    pub fn level(&self) -> Option<Level> {
        self.record.severity().map(Level::Severity).or(self.decision.priority.map(Level::Priority))
    }

    /// A sort key, the most urgent first.
    pub fn urgency(&self) -> impl Ord + use<> {
        (self.standing, Reverse(self.level().map(Level::value)), self.record.kind())
    }

    /// "real", "real, waiting for the owner", "answered, decide now", "unknown".
    pub fn label(&self) -> String {
        match self.standing {
            None => "unknown".into(),
            Some(Standing::Open) if self.is_answered() => ANSWERED.into(),
            Some(standing) if self.is_answered() => format!("{}; {ANSWERED}", standing.label()),
            Some(Standing::Real) if self.is_waiting() => format!("real, {}", Standing::Waiting.label()),
            Some(standing) => standing.label().into(),
        }
    }
}

pub const ANSWERED: &str = "answered, decide now";

impl Standing {
    pub fn label(self) -> &'static str {
        match self {
            Self::Real => "real",
            Self::Waiting => "waiting for the owner",
            Self::Open => "open",
            Self::Fixed => "fixed",
            Self::Accepted => "accepted",
            Self::Dismissed => "dismissed",
        }
    }
}

impl Level {
    pub fn value(self) -> Severity {
        let (Self::Priority(value) | Self::Severity(value)) = self;
        value
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Priority(priority) => write!(formatter, "priority {priority}"),
            Self::Severity(severity) => severity.fmt(formatter),
        }
    }
}
