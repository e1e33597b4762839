//! The limits that the run reached: usage limits, the cap on concurrent subagents, and its budget.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::membership::Membership;
use super::time;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{LimitRecord, SpanId, UnixMillis};
use crate::agent::transcript::tally::Counted;
use crate::agent::usage::account::{Invocations, LimitHit, Purpose, Reserve};
use crate::agent::usage::subagent::Subagent;
use crate::audit::run::Run;
use crate::audit::run::agents::{Role, Spending};

/// Responses that were under way still arrive for a while after a limit is hit.
const LATE_RESPONSES: UnixMillis = 60_000;
/// An agent that never ended counts as dead if its last record is this much older than the run's.
const DEAD_AFTER: Duration = Duration::from_hours(1);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum HitKey {
    Reset(UnixMillis),
    Turn(Key),
}

/// One for each reset time, and one for each turn that has records without any.
pub fn hits(membership: &Membership, last_response: Option<UnixMillis>, run: &Run) -> Vec<LimitHit> {
    let participants = &membership.participants;
    let mut copies = BTreeMap::<Key, Vec<(SpanId, &LimitRecord)>>::new();
    for (log, record) in
        participants.logs().flat_map(|(number, log)| log.limits.iter().map(move |record| (number, record)))
    {
        copies.entry(record.key).or_default().push((SpanId { log, index: record.span }, record));
    }
    let mut by_hit = BTreeMap::<HitKey, Vec<&LimitRecord>>::new();
    for copies in copies.values() {
        let owners = participants.owners(copies.iter().map(|copy| (copy.0, Counted::ById)));
        let Some((span, record)) =
            copies.iter().find(|it| owners.contains(&it.0) && membership.is_ours(it.0))
        else {
            continue;
        };
        let turn = || {
            let root_span = membership.root_span(*span)?;
            participants
                .status(if root_span == *span {
                    root_span
                } else {
                    participants.span_at(root_span.log, record.at)?
                })
                .turn
        };
        let hit_key = record.resets.map_or_else(|| HitKey::Turn(Key::of(turn())), HitKey::Reset);
        by_hit.entry(hit_key).or_default().push(record);
    }
    let hit = |records: &Vec<&LimitRecord>| {
        let (times, resets) = (|| records.iter().filter_map(|record| record.at), records.first()?.resets);
        let over = times().max().map(|at| at + LATE_RESPONSES).into_iter().chain(resets).min();
        Some(LimitHit {
            kind: records.iter().map(|record| record.kind).max()?,
            at: times().min().map(time),
            resets: resets.map(time),
            is_lifted: run.has_reported() || last_response > over,
        })
    };
    let mut hits: Vec<_> = by_hit.values().filter_map(hit).collect();
    hits.sort_by_key(|hit| hit.at);
    hits
}

pub fn concurrency(agents: &[Subagent], last_activity: Option<SystemTime>) -> Vec<(SystemTime, usize)> {
    let mut changes = BTreeMap::<SystemTime, isize>::new();
    for agent in agents {
        let died = agent.last_activity.filter(|last| Some(*last + DEAD_AFTER) < last_activity);
        for period in &agent.work_periods {
            *changes.entry(period.start).or_default() += 1;
            period
                .end
                .or(died)
                .into_iter()
                .for_each(|end| *changes.entry(end.max(period.start)).or_default() -= 1);
        }
    }
    let step = |running: &mut usize, (at, change): (SystemTime, isize)| {
        *running = running.saturating_add_signed(change);
        Some((at, *running))
    };
    changes.into_iter().scan(0, step).collect()
}

pub fn invocations(agents: &[Subagent], run: &Run) -> Invocations {
    let spending = run.spending();
    let reserve = |purpose, reserved, roles: &[Role]| Reserve {
        purpose,
        reserved,
        used: agents.iter().filter(|agent| agent.depth == 0 && roles.contains(&agent.role)).count(),
    };
    let reserves = spending.validation_reserved().map(|validation| {
        vec![
            reserve(Purpose::Reconnaissance, Spending::RECON_RESERVED, &[Role::Recon]),
            reserve(Purpose::Critics, spending.critics_reserved, &[Role::Critic]),
            reserve(Purpose::Validation, validation, &[Role::Verifier, Role::FinalVerifier]),
        ]
    });
    Invocations { made: agents.len(), budget: spending.budget, reserves: reserves.unwrap_or_default() }
}
