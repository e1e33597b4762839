//! An [`Account`] is everything that the transcripts say about a run: its subagents, cost, limits and shell calls.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::Prices;
use super::meter::Metered;
use super::spend::{Spend, costliest_first};
use super::subagent::{State, Subagent};
use crate::agent::Agent;
pub use crate::agent::transcript::counts::{LimitKind, ShellCounts};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::audit::run::metadata::RunState;
use crate::audit::run::phase::{Inference, Phase};
use crate::base::text::{UntrustedText, count};

/// The burn rate is taken over this long.
pub const BURN_WINDOW: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub programs: Vec<Agent>,
    pub conversations: usize,
    /// As a tree: in order of launch, each followed by those below it.
    pub agents: Vec<Subagent>,
    /// Conversations, subagents and the coding agent's own helpers.
    pub total: Spend,
    /// Set if `total` and `by_model` are the gateway's figures. The other sums are still the transcripts'.
    pub metering: Option<Metering>,
    /// `None` holds the subagents whose phase nothing shows.
    pub by_phase: Vec<(Option<Phase>, Spend)>,
    /// [`Role::Parent`] holds the conversations and the helpers.
    pub by_role: Vec<(Role, Spend)>,
    /// The costliest first.
    pub by_model: Vec<(Option<UntrustedText>, Spend)>,
    /// By coverage id, the costliest first. An agent's spend is split evenly over its units.
    pub by_unit: Vec<(UntrustedText, Spend)>,
    /// The day of the price table.
    pub prices_of: Option<jiff::civil::Date>,
    pub started: Option<SystemTime>,
    pub last_activity: Option<SystemTime>,
    /// The responses of the last [`BURN_WINDOW`] of activity, by the second.
    pub recent: Vec<(SystemTime, Spend)>,
    pub invocations: Invocations,
    pub concurrency: Concurrency,
    /// The earliest first.
    pub limit_hits: Vec<LimitHit>,
    pub shell: ShellCounts,
    /// The calls behind `shell.unwrapped`, the earliest first. Of very many, only each agent's latest.
    pub unwrapped: Vec<ShellCall>,
    pub lines_not_understood: u64,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metering {
    /// What the transcripts add up to. `None` if there are none.
    pub in_transcripts: Option<Spend>,
    pub damaged_lines: u64,
}

/// Subagents launched, against the run's budget.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Invocations {
    pub made: usize,
    pub budget: Option<u32>,
    /// Empty without a budget.
    pub reserves: Vec<Reserve>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reserve {
    pub purpose: Purpose,
    pub reserved: u32,
    pub used: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Reconnaissance,
    Critics,
    Validation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Concurrency {
    /// Each time at which the number of running subagents changed, with the new number.
    pub steps: Vec<(SystemTime, usize)>,
    /// The coding agent's default, or what our own environment sets. No transcript states it.
    pub cap: usize,
    /// Launches refused at the cap.
    pub refused: Vec<RefusedLaunch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedLaunch {
    pub at: Option<SystemTime>,
    pub description: Option<UntrustedText>,
}

/// One time that the run met a usage limit, however many agents reported it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitHit {
    pub kind: LimitKind,
    pub at: Option<SystemTime>,
    pub resets: Option<SystemTime>,
    /// A model has answered since, or the run is over.
    pub is_lifted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShellCall {
    /// A [`Subagent::id`]. `None` for the conversation.
    pub agent: Option<UntrustedText>,
    pub at: Option<SystemTime>,
    pub command: UntrustedText,
}

/// What the work that is already planned may still take.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    pub tokens: RangeInclusive<u64>,
    pub dollars: Option<RangeInclusive<f64>>,
    /// Always to be shown with the figures.
    pub basis: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Burn {
    pub tokens_per_minute: u64,
    pub dollars_per_hour: Option<f64>,
}

impl Account {
    /// The transcripts' account with the gateway's totals, which are exact and which the agent cannot change.
    pub(super) fn metered(account: Option<Self>, metered: Metered, prices: &Prices) -> Self {
        let Metered { total, by_model, damaged_lines } = metered;
        Self {
            total,
            metering: Some(Metering { in_transcripts: account.as_ref().map(|it| it.total), damaged_lines }),
            by_model: costliest_first(by_model.into_iter().map(|(model, spend)| (Some(model), spend))),
            prices_of: prices.date,
            ..account.unwrap_or_default()
        }
    }

    /// False if only the gateway's figures are known.
    pub fn has_transcripts(&self) -> bool {
        self.metering.is_none_or(|metering| metering.in_transcripts.is_some())
    }

    pub fn agent(&self, id: &UntrustedText) -> Option<&Subagent> {
        self.agents.iter().find(|agent| agent.id == *id)
    }

    /// Who made a call, for people.
    pub fn caller(&self, call: &ShellCall) -> UntrustedText {
        call.agent.as_ref().and_then(|id| self.agent(id)).map_or("parent".into(), |it| it.name().clone())
    }

    pub fn count(&self, state: State, now: SystemTime, timeout: Duration) -> usize {
        self.agents.iter().filter(|agent| agent.state(now, timeout) == state).count()
    }

    /// The burn rate to show. A finished run has none, even if its conversation goes on.
    pub fn burn_of(&self, run: &Run, now: SystemTime) -> Option<Burn> {
        let is_over = run.has_reported() || run.state().is_some_and(RunState::has_ended);
        self.burn(now).filter(|_| !is_over)
    }

    /// `None` when no model has answered within [`BURN_WINDOW`].
    pub fn burn(&self, now: SystemTime) -> Option<Burn> {
        let age = |time: SystemTime| now.duration_since(time).unwrap_or_default();
        let spend: Spend = self.recent.iter().filter(|(at, _)| age(*at) < BURN_WINDOW).map(|it| it.1).sum();
        let minutes = age(self.started?).clamp(Duration::from_mins(1), BURN_WINDOW).as_secs_f64() / 60.0;
        (spend.responses > 0).then(|| Burn {
            tokens_per_minute: (spend.tokens.total() as f64 / minutes) as u64,
            dollars_per_hour: spend.dollars().map(|dollars| dollars / minutes * 60.0),
        })
    }

    /// The limit that the run stopped at and has not gone on from, even if it has reset since.
    pub fn stopped_by(&self) -> Option<&LimitHit> {
        self.limit_hits.iter().filter(|hit| !hit.is_lifted).max_by_key(|hit| (hit.resets, hit.at))
    }

    pub fn limit_in_force(&self, now: SystemTime) -> Option<&LimitHit> {
        self.stopped_by().filter(|hit| hit.resets.is_none_or(|resets| resets > now))
    }

    /// The run's phase, by the subagents at work where there are any, else by its files.
    pub fn phase(&self, run: &Run, now: SystemTime, timeout: Duration) -> Inference {
        let by_files = run.phase();
        let working = || {
            self.agents.iter().filter(|agent| agent.depth == 0 && agent.state(now, timeout) == State::Running)
        };
        let latest = working().filter(|agent| agent.phase.is_some()).max_by_key(|agent| agent.started());
        let Some((role, phase)) = latest.and_then(|agent| Some((agent.role, agent.phase?))) else {
            return by_files;
        };
        let noun = if role == Role::Recon { "recon agent".into() } else { role.to_string() };
        let seen = format!("{} running", count(working().filter(|agent| agent.role == role).count(), &noun));
        match by_files {
            _ if run.has_reported() => by_files,
            _ if by_files.phase == phase => {
                Inference { basis: format!("{}; {seen}", by_files.basis), ..by_files }
            }
            _ => Inference { phase, wave: None, basis: seen },
        }
    }
}

impl Concurrency {
    pub fn peak(&self) -> usize {
        self.steps.iter().map(|step| step.1).max().unwrap_or(0)
    }

    /// The most that ran at once from `start` until before `end`: one column of a timeline.
    pub fn peak_between(&self, start: SystemTime, end: SystemTime) -> usize {
        let first = self.steps.partition_point(|step| step.0 <= start).saturating_sub(1);
        self.steps[first..].iter().take_while(|step| step.0 < end).map(|step| step.1).max().unwrap_or(0)
    }
}
