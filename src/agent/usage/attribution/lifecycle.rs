//! When a subagent worked, and how it ended.

use super::launches::Launched;
use super::time;
use crate::agent::transcript::log::{Ending, Outcome, Span, UnixMillis};
use crate::agent::usage::subagent::{State, WorkPeriod};
use crate::base::text::UntrustedText;

/// An agent's last record can be timestamped a little after the notification that it has ended.
const CLOCK_TOLERANCE: UnixMillis = 1000;

pub struct Lifecycle {
    pub work_periods: Vec<WorkPeriod>,
    pub state: State,
    pub last: Option<UnixMillis>,
}

/// `spans` are the agent's own, and `ends` the notifications about it.
pub fn lifecycle(
    mut spans: Vec<Span>,
    launched: Option<Launched>,
    mut ends: Vec<(Option<UnixMillis>, Ending)>,
) -> Lifecycle {
    let launch = launched.map(|it| it.launch).filter(|launch| !launch.is_workflow);
    let (launched_at, answer) = (launch.and_then(|it| it.at), launch.and_then(|it| it.answer.as_ref()));
    ends.extend(answer.and_then(|answer| match answer.outcome {
        Outcome::Started => None,
        Outcome::Finished => Some((answer.at, Ending::Done)),
        Outcome::Interrupted => Some((answer.at, Ending::Stopped)),
        Outcome::Error(_) | Outcome::RefusedAtCap => Some((answer.at, Ending::Failed)),
    }));
    ends.sort();
    // A fork's first records are copies from before its launch.
    let is_own = |span: &Span| span.last.is_some() && span.last >= launched_at;
    if spans.iter().any(is_own) {
        spans.retain(is_own);
    }
    spans.sort_by_key(|span| (span.start, span.last));
    if spans.is_empty() {
        spans.push(Span { start: launched_at, last: launched_at, ..Span::default() });
    }

    let accepted = answer.filter(|answer| answer.outcome == Outcome::Started).and_then(|answer| answer.at);
    let mut start = accepted.into_iter().chain(spans[0].start).min().max(launched_at);
    let mut lifecycle = Lifecycle { work_periods: Vec::new(), state: State::Running, last: None };
    let mut own_ending = None;
    for (index, span) in spans.iter().enumerate() {
        if span.last >= lifecycle.last {
            (lifecycle.last, own_ending) = (span.last, span.ending);
        }
        start = start.or(span.start);
        let next = spans.get(index + 1).and_then(|next| next.start);
        let earliest = span.start.max(lifecycle.last.map(|last| last - CLOCK_TOLERANCE));
        let notified =
            ends.iter().find(|(at, _)| *at >= earliest && next.is_none_or(|next| *at <= Some(next)));
        // Copies of one file overlap in time, and count as one period of work.
        let ending =
            notified.map(|it| it.1).max(own_ending).filter(|_| next.is_none() || next >= lifecycle.last);
        lifecycle.state = match ending {
            None => State::Running,
            Some(Ending::Done) => State::Done,
            Some(Ending::Failed) => State::Failed,
            Some(Ending::Stopped) => State::Stopped,
        };
        if ending.is_some() || index + 1 == spans.len() {
            let end = ending.and(notified.and_then(|it| it.0).max(lifecycle.last));
            lifecycle.work_periods.extend(
                start
                    .take()
                    .map(|start| WorkPeriod { start: time(start), end: end.map(|end| time(end.max(start))) }),
            );
        }
    }
    lifecycle
}

/// The error that a launch was answered with.
pub fn error_of(launched: Launched) -> Option<UntrustedText> {
    if let Outcome::Error(text) = launched.outcome()? { Some(text.clone()) } else { None }
}
