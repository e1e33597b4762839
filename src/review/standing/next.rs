//! What the operator can do next, the most useful first.

use std::fmt;

use serde::Serialize;
use strum::{EnumIter, IntoEnumIterator};

use super::{Assessment, PocStatus, Standing};
use crate::audit::run::Run;
use crate::audit::run::findings::VerdictKind;
use crate::base::text::count;
use crate::review::triage::entry::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    ConfirmMatches,
    DecideAnswered,
    DecideAgain,
    DecideFixed,
    DecideReproduced,
    Prioritize,
    RunPocs,
    SettleOpen,
    AskOwner,
    ReadCandidates,
    WatchCoverage,
    WatchAgents,
    Assign,
    HandOver,
    FollowUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Step {
    pub task: Task,
    /// Of the findings, candidates or units that it concerns. Never 0.
    pub count: usize,
    /// Lists those findings.
    pub filter: Option<&'static str>,
    /// They are all leads of the open run.
    #[serde(skip)]
    pub is_among_leads: bool,
}

type Test = fn(&Assessment) -> bool;

impl Task {
    /// For a task on findings, their filter and the same as a test.
    fn findings(self) -> Option<(&'static str, Test)> {
        Some(match self {
            Self::DecideAnswered => ("is:answered", |it| it.is_answered()),
            Self::DecideAgain => {
                ("is:stale,conflict", |it| it.decision.is_stale() || it.decision.is_in_conflict())
            }
            Self::DecideFixed => {
                ("standing:real poc:fixed", |it| it.is(Standing::Real) && it.has_verified_fix())
            }
            Self::DecideReproduced => ("standing:real -verdict:confirmed -decision:reproduced", |it| {
                it.is(Standing::Real)
                    && it.record.kind() != VerdictKind::Confirmed
                    && it.decision.state != State::Reproduced
            }),
            Self::Prioritize => {
                ("standing:real -is:rated", |it| it.is(Standing::Real) && it.level().is_none())
            }
            Self::RunPocs => ("standing:real,waiting,open poc:ready,outdated,older -is:earlier", |it| {
                let is_due =
                    matches!(it.poc_status(), PocStatus::Ready | PocStatus::Outdated) || it.has_older_verdict;
                is_due && it.standing.is_some_and(|it| it <= Standing::Open) && it.last_seen_in.is_none()
            }),
            Self::SettleOpen => {
                ("standing:open -is:answered", |it| it.is(Standing::Open) && !it.is_answered())
            }
            Self::AskOwner => ("is:waiting", |it| it.is_waiting()),
            Self::Assign => {
                ("standing:real -is:assigned", |it| it.is(Standing::Real) && it.assignee().is_none())
            }
            Self::HandOver => ("standing:real", |it| it.is(Standing::Real)),
            _ => return None,
        })
    }
}

impl Step {
    /// `matches` is the number of suggested matches that await an answer.
    pub fn all<'a>(run: &'a Run, findings: &'a [Assessment], matches: usize) -> impl Iterator<Item = Self> {
        let is_live = !run.has_finished();
        let unreviewed =
            || run.ledger().map_or(0, |all| all.count(|it| it.is_in_scope() && !it.is_reviewed()));
        Task::iter().filter_map(move |task| {
            let concerned = || findings.iter().filter(|it| task.findings().is_some_and(|(_, test)| test(it)));
            let count = match (task, is_live) {
                (Task::ConfirmMatches, _) => matches,
                (Task::ReadCandidates, true) => run.candidates.len(),
                (Task::WatchCoverage, true) | (Task::FollowUp, false) => unreviewed(),
                (Task::WatchAgents, true) => run.agents().len(),
                _ => concerned().count(),
            };
            let is_among_leads = concerned().all(|it| it.record.is_lead() && it.last_seen_in.is_none());
            let filter = task.findings().map(|(filter, _)| filter);
            (count > 0).then_some(Self { task, count, filter, is_among_leads })
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = |noun| count(self.count, noun);
        let noun = if self.is_among_leads { "lead" } else { "finding" };
        formatter.write_str(&match self.task {
            Task::ConfirmMatches => format!("Check {} that an earlier run may have too", of("new finding")),
            Task::DecideAnswered => format!("Decide {} that the owner has answered", of(noun)),
            Task::DecideAgain => format!("Make {} again: stale or in conflict", of("decision")),
            Task::DecideFixed => format!("Decide {} whose fix a PoC has verified", of(noun)),
            Task::DecideReproduced => format!("Decide {} that a PoC reproduced", of(noun)),
            Task::Prioritize => format!("Give {} a priority", of(&format!("real {noun}"))),
            Task::RunPocs => format!("Run {} with no verdict on this code", of("PoC")),
            Task::SettleOpen => format!("Settle {}", of(&format!("open {noun}"))),
            Task::AskOwner => format!("Export the owner's questionnaire; {} waiting", of(noun)),
            Task::ReadCandidates => format!("Read {} that the hunters reported", of("candidate")),
            Task::WatchCoverage => format!("See {} not yet reviewed", of("unit")),
            Task::WatchAgents => "See what the agents are doing".into(),
            Task::Assign => format!("Assign {}", of("real finding")),
            Task::HandOver => format!("Export {} for the developers", of("real finding")),
            Task::FollowUp => format!("Export a request to review {} left over", of("unit")),
        })
    }
}
