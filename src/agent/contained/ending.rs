//! Says what the end of an agent's process means for its work.

use jiff::Timestamp;

use super::status::State;
use crate::audit::run::metadata::RunState;
use crate::base::text;
use crate::sandbox::{Control, Status};

/// A usage limit or a rate limit of the model's maker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    pub name: String,
    pub resets: Option<Timestamp>,
}

/// What is known once the agent has ended.
#[derive(Debug)]
pub struct Facts {
    pub exit: Status,
    pub ended_by: Option<Control>,
    /// `None` if the agent writes no run.
    pub run: Option<RunState>,
    /// A run calls itself complete before it writes its reports.
    pub has_report: bool,
    /// Why the supervisor ended it.
    pub interruption: Option<(State, String)>,
    pub is_at_cap: bool,
    pub is_finishing: bool,
    pub has_screen: bool,
    pub limit: Option<Limit>,
    /// What last went wrong with the API, unless it has answered since.
    pub upstream: Option<String>,
    /// The agent's own last error.
    pub error: Option<String>,
}

pub const AT_CAP: &str = "the cap is reached";

pub fn judge(facts: Facts) -> (State, Option<String>) {
    let Facts { exit, run, .. } = facts;
    let is_clean = exit == Status::Exited(0) && facts.ended_by.is_none() && facts.interruption.is_none();
    if run.map_or(is_clean, |state| state == RunState::Complete && (is_clean || facts.has_report)) {
        return (State::Complete, None);
    }
    let (state, reason) = match (facts.interruption, facts.ended_by, facts.limit) {
        (Some(interruption), ..) => interruption,
        _ if facts.is_at_cap => (State::Capped, AT_CAP.into()),
        (_, Some(limit), _) => (State::Failed, format!("the agent reached the container's {limit} limit")),
        (_, _, Some(limit)) => (State::Limited, limit.reason()),
        _ if is_clean && run == Some(RunState::Incomplete) && facts.is_finishing => {
            (State::Capped, "the agent ended the run as incomplete, to stay within the cap".into())
        }
        _ if is_clean && run == Some(RunState::Incomplete) => {
            (State::Stopped, "the agent ended the run as incomplete".into())
        }
        _ if is_clean && facts.has_screen => (State::Stopped, "the agent's screen was closed".into()),
        _ => (State::Failed, failure(exit, facts.upstream, facts.error)),
    };
    (state, Some(reason))
}

fn failure(exit: Status, upstream: Option<String>, error: Option<String>) -> String {
    match (exit, upstream, error) {
        (Status::Signalled(signal), ..) => format!("the agent was killed by signal {signal}"),
        (_, Some(failure), _) => format!("the agent gave up: {failure}"),
        (Status::Exited(0), ..) => "the agent ended before the run was complete".into(),
        (Status::Exited(code), _, None) => format!("the agent ended with status {code}"),
        (Status::Exited(code), _, Some(error)) => {
            format!("the agent ended with status {code}: {}", text::shorten(&error, 400))
        }
    }
}

impl Limit {
    pub fn reason(&self) -> String {
        let resets = self.resets.map(|time| format!(", until {}", time.strftime("%Y-%m-%d %H:%M UTC")));
        format!("{} is reached{}", self.name, resets.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(change: impl FnOnce(&mut Facts)) -> State {
        let mut facts = Facts {
            exit: Status::Exited(0),
            ended_by: None,
            run: Some(RunState::InProgress),
            has_report: false,
            interruption: None,
            is_at_cap: false,
            is_finishing: false,
            has_screen: false,
            limit: None,
            upstream: None,
            error: None,
        };
        change(&mut facts);
        judge(facts).0
    }

    #[test]
    fn only_the_run_makes_an_audit_complete() {
        assert_eq!(state(|_| {}), State::Failed);
        assert_eq!(state(|it| it.run = Some(RunState::Incomplete)), State::Stopped);
        assert_eq!(state(|it| (it.run, it.is_finishing) = (Some(RunState::Incomplete), true)), State::Capped);
        let late = |it: &mut Facts| {
            (it.run, it.is_at_cap, it.exit) = (Some(RunState::Complete), true, Status::KILLED)
        };
        assert_eq!(state(late), State::Capped, "its reports are still to be written");
        let reported = |it: &mut Facts| {
            late(it);
            it.has_report = true;
        };
        assert_eq!(state(reported), State::Complete);
    }

    #[test]
    fn an_agent_that_exits_with_0_on_sigterm_has_not_done_its_task() {
        assert_eq!(state(|it| it.run = None), State::Complete);
        assert_eq!(state(|it| (it.run, it.ended_by) = (None, Some(Control::WallClock))), State::Failed);
        assert_eq!(
            state(|it| (it.run, it.interruption) = (None, Some((State::Stopped, "".into())))),
            State::Stopped
        );
    }
}
