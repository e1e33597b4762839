//! The order in which leads are suggested for reading. It is a guess, and never a severity.

use std::cmp::Reverse;

use super::{ANSWERED, Assessment, PocStatus, Standing, cues};
use crate::audit::run::findings::Severity;
use crate::review::poc::Verdict;
use crate::review::triage::Settler;
use crate::review::triage::entry::State;

pub const NEEDS_NO_OWNER: &str = "needs no owner";

/// What a lead needs next. Leads are ordered by this first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    DecisionOnAnswer,
    DecisionOnProof,
    Reading,
    Answer,
    Fix,
    Nothing,
}

#[derive(Debug)]
pub struct Suggestion {
    pub need: Need,
    /// Such as "no login needed", "SQL sink" and "PoC ready". May be empty.
    pub reasons: Vec<&'static str>,
    weight: i32,
}

impl Suggestion {
    pub fn of(lead: &Assessment) -> Self {
        let need = match lead.standing {
            _ if lead.is_answered() => Need::DecisionOnAnswer,
            Some(Standing::Real) if lead.decision.state == State::Reproduced => Need::Fix,
            Some(Standing::Real) => Need::DecisionOnProof,
            Some(Standing::Open) | None => Need::Reading,
            Some(Standing::Waiting) => Need::Answer,
            Some(Standing::Fixed | Standing::Accepted | Standing::Dismissed) => Need::Nothing,
        };
        let poc = match lead.poc_status() {
            PocStatus::Ready | PocStatus::Outdated => Some(("PoC ready", 1)),
            PocStatus::Ran(Verdict::NotReproduced) => Some(("its PoC failed", -3)),
            _ => None,
        };
        let is_yours = need == Need::Reading && lead.decision.settler(lead.record) == Settler::You;
        // The operator's own word outweighs every guess.
        let priority = lead.decision.priority.map(|priority| match priority {
            Severity::Critical => ("your priority", 60),
            Severity::High => ("your priority", 40),
            Severity::Medium => ("your priority", 20),
            Severity::Low => ("your priority", -20),
            Severity::Informational => ("your priority", -40),
        });
        let harm = cues::harm(lead.record);
        let cues = [priority, cues::access(lead.record), harm, poc, is_yours.then_some((NEEDS_NO_OWNER, 1))];
        let (reasons, weights): (_, Vec<_>) = cues.into_iter().flatten().unzip();
        let weight = weights.iter().sum::<i32>() + if harm.is_none() { cues::UNKNOWN_HARM } else { 0 };
        Self { need, reasons, weight }
    }

    /// A sort key, the first to read first.
    pub fn rank(&self) -> (Need, Reverse<i32>) {
        (self.need, Reverse(self.weight))
    }

    /// "no login needed, SQL sink, PoC ready".
    pub fn in_words(&self) -> Option<String> {
        (!self.reasons.is_empty()).then(|| self.reasons.join(", "))
    }
}

impl Need {
    pub fn heading(self) -> &'static str {
        match self {
            Self::DecisionOnAnswer => ANSWERED,
            Self::DecisionOnProof => "reproduced by a PoC, decide now",
            Self::Reading => "to settle",
            Self::Answer => Standing::Waiting.label(),
            Self::Fix => "real",
            Self::Nothing => "fixed, accepted or dismissed",
        }
    }
}
