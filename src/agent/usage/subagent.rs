//! One subagent, as its transcript and its launch show it.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::account::ShellCounts;
use super::spend::Spend;
use crate::audit::run::agents::Role;
use crate::audit::run::phase::Phase;
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subagent {
    /// The coding agent's own id, or the launch's until one is known. Unique in an account.
    pub id: UntrustedText,
    /// The subagent that launched it. `None` for one that a conversation launched.
    pub parent: Option<UntrustedText>,
    /// 0 for one that a conversation launched.
    pub depth: usize,
    /// What its launch called it, or else the start of its prompt.
    pub description: Option<UntrustedText>,
    /// Its id in the run's ledger and under `agents/`. Inferred, as are its role, phase and units.
    pub ledger_id: Option<UntrustedText>,
    pub role: Role,
    pub phase: Option<Phase>,
    /// Coverage ids.
    pub units: Vec<UntrustedText>,
    /// The model of its latest response.
    pub model: Option<UntrustedText>,
    /// Never [`State::Stuck`], which depends on the current time: see [`Subagent::state`].
    pub recorded_state: State,
    /// The error that it failed on.
    pub failure: Option<UntrustedText>,
    /// The call that it is waiting for.
    pub tool: Option<ToolCall>,
    /// When it worked: more than once if it was resumed. Empty without timestamps.
    pub work_periods: Vec<WorkPeriod>,
    /// Its own latest record, or that of a subagent below it.
    pub last_activity: Option<SystemTime>,
    /// Without the subagents below it. `None` when its transcript is missing.
    pub spend: Option<Spend>,
    pub shell: ShellCounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    /// It has not ended, and has written nothing for a long time.
    Stuck,
    Failed,
    /// Killed or interrupted.
    Stopped,
    Done,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    pub name: UntrustedText,
    /// The start of its command, path or pattern. May be empty.
    pub subject: UntrustedText,
    pub since: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkPeriod {
    pub start: SystemTime,
    /// `None` while it lasts.
    pub end: Option<SystemTime>,
}

impl Subagent {
    /// The best name for people.
    pub fn name(&self) -> &UntrustedText {
        self.ledger_id.as_ref().or(self.description.as_ref()).unwrap_or(&self.id)
    }

    /// `timeout` is how long it may be quiet before it counts as stuck.
    pub fn state(&self, now: SystemTime, timeout: Duration) -> State {
        let is_quiet = self.quiet_for(now).is_some_and(|quiet| quiet >= timeout);
        if self.recorded_state == State::Running && is_quiet { State::Stuck } else { self.recorded_state }
    }

    pub fn quiet_for(&self, now: SystemTime) -> Option<Duration> {
        Some(now.duration_since(self.last_activity?).unwrap_or_default())
    }

    pub fn started(&self) -> Option<SystemTime> {
        Some(self.work_periods.first()?.start)
    }

    pub fn ended(&self) -> Option<SystemTime> {
        self.work_periods.last()?.end
    }

    /// Time spent working, without the pause before a resume. A stuck agent's ends at its last record.
    pub fn duration(&self, now: SystemTime, timeout: Duration) -> Option<Duration> {
        let until = if self.state(now, timeout) == State::Stuck { self.last_activity? } else { now };
        let length = |period: &WorkPeriod| {
            period.end.unwrap_or(until).duration_since(period.start).unwrap_or_default()
        };
        self.work_periods.iter().map(length).reduce(Duration::saturating_add)
    }
}
