//! `usage --json`. Whatever is unknown is null.

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::Usage;
use super::account::{Account, Burn, Invocations, LimitHit, LimitKind, ShellCounts};
use super::outline::Clock;
use super::spend::{Spend, Tokens};
use super::subagent::{State, Subagent};
use crate::audit::run::Run;
use crate::audit::run::phase::Phase;
use crate::base::text::{self, UntrustedText};

#[derive(Serialize)]
pub struct Report<'a> {
    subagents: Option<usize>,
    #[serde(flatten)]
    spend: Spent,
    metered: Option<Metered>,
    limit_hits: Option<usize>,
    shell: Option<ShellCounts>,
    agents: Option<Vec<Agent<'a>>>,
    conversations: usize,
    prices_of: Option<Date>,
    phase: Option<Inferred>,
    by_phase: Option<Vec<Total>>,
    by_role: Option<Vec<Total>>,
    by_model: Option<Vec<Total>>,
    by_unit: Option<Vec<Total>>,
    burn: Option<Burn>,
    remaining: Option<Remaining<'a>>,
    invocations: Option<&'a Invocations>,
    concurrency: Option<Concurrency>,
    limits: Option<Vec<Limit>>,
    unwrapped_calls: Option<Vec<Call<'a>>>,
    lines_not_understood: Option<u64>,
    unread: Vec<Unread<'a>>,
    searched: Vec<Searched>,
}

#[derive(Serialize)]
struct Spent {
    tokens: Option<Tokens>,
    input_is_lower_bound: Option<bool>,
    output_is_lower_bound: Option<bool>,
    cost_usd: Option<f64>,
    cost_is_lower_bound: Option<bool>,
}

/// The top-level counts and `by_model` are the gateway's.
#[derive(Serialize)]
struct Metered {
    responses: u64,
    estimated_responses: u64,
    in_transcripts: Spent,
}

#[derive(Serialize)]
struct Agent<'a> {
    id: &'a UntrustedText,
    parent: Option<&'a UntrustedText>,
    description: Option<&'a UntrustedText>,
    ledger_id: Option<&'a UntrustedText>,
    role: String,
    phase: Option<Phase>,
    units: &'a [UntrustedText],
    model: Option<&'a UntrustedText>,
    state: State,
    failure: Option<&'a UntrustedText>,
    tool: Option<&'a UntrustedText>,
    started: Option<Timestamp>,
    ended: Option<Timestamp>,
    seconds: Option<u64>,
    #[serde(flatten)]
    spend: Spent,
    shell: Option<ShellCounts>,
}

#[derive(Serialize)]
struct Inferred {
    number: u8,
    name: Phase,
    basis: String,
}

#[derive(Serialize)]
struct Total {
    name: Option<String>,
    #[serde(flatten)]
    spend: Spent,
}

#[derive(Serialize)]
struct Remaining<'a> {
    tokens: [u64; 2],
    cost_usd: Option<[f64; 2]>,
    basis: &'a str,
}

#[derive(Serialize)]
struct Concurrency {
    peak: usize,
    cap: usize,
    refused_launches: usize,
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    at: Option<Timestamp>,
    running: usize,
}

#[derive(Serialize)]
struct Limit {
    kind: LimitKind,
    at: Option<Timestamp>,
    resets: Option<Timestamp>,
    in_force: bool,
}

#[derive(Serialize)]
struct Call<'a> {
    agent: Option<&'a UntrustedText>,
    at: Option<Timestamp>,
    command: &'a UntrustedText,
}

#[derive(Serialize)]
struct Unread<'a> {
    path: String,
    cause: &'a str,
}

#[derive(Serialize)]
struct Searched {
    program: &'static str,
    folder: String,
    transcripts: Option<usize>,
}

impl<'a> Report<'a> {
    pub fn new(usage: &'a Usage, run: &Run, clock: &Clock) -> Self {
        let totalled = usage.account.as_ref();
        let account = totalled.filter(|it| it.has_transcripts());
        let phase = account.map(|it| it.phase(run, clock.now, clock.timeout));
        let limit = |account: &Account, hit: &LimitHit| Limit {
            kind: hit.kind,
            at: stamp(hit.at),
            resets: stamp(hit.resets),
            in_force: account.limit_in_force(clock.now) == Some(hit),
        };
        Self {
            subagents: account.map(|it| it.agents.len()),
            spend: Spent::of(totalled.map(|it| &it.total)),
            metered: totalled.and_then(|it| {
                Some(Metered {
                    responses: it.total.responses,
                    estimated_responses: it.total.unfinished,
                    in_transcripts: Spent::of(it.metering?.in_transcripts.as_ref()),
                })
            }),
            limit_hits: account.map(|it| it.limit_hits.len()),
            shell: account.map(|it| it.shell),
            agents: account.map(|it| it.agents.iter().map(|agent| Agent::of(agent, clock)).collect()),
            conversations: account.map_or(0, |it| it.conversations),
            prices_of: totalled.and_then(|it| it.prices_of),
            phase: phase.map(|it| Inferred { number: it.phase as u8, name: it.phase, basis: it.basis }),
            by_phase: account.map(|it| totals(&it.by_phase, |phase| phase.map(|it| it.to_string()))),
            by_role: account.map(|it| totals(&it.by_role, |role| Some(text::keyword(&role.to_string())))),
            by_model: totalled
                .map(|it| totals(&it.by_model, |model| model.as_ref().map(|it| it.raw().into()))),
            by_unit: account.map(|it| totals(&it.by_unit, |unit| Some(unit.raw().into()))),
            burn: account.and_then(|it| it.burn_of(run, clock.now)),
            remaining: account.and_then(|it| it.estimate.as_ref()).map(|it| Remaining {
                tokens: it.tokens.clone().into_inner().into(),
                cost_usd: it.dollars.clone().map(|range| range.into_inner().into()),
                basis: &it.basis,
            }),
            invocations: account.map(|it| &it.invocations),
            concurrency: account.map(|it| &it.concurrency).map(|it| Concurrency {
                peak: it.peak(),
                cap: it.cap,
                refused_launches: it.refused.len(),
                steps: it
                    .steps
                    .iter()
                    .map(|(at, running)| Step { at: stamp(Some(*at)), running: *running })
                    .collect(),
            }),
            limits: account.map(|it| it.limit_hits.iter().map(|hit| limit(it, hit)).collect()),
            unwrapped_calls: account.map(|it| {
                it.unwrapped
                    .iter()
                    .map(|call| Call {
                        agent: call.agent.as_ref(),
                        at: stamp(call.at),
                        command: &call.command,
                    })
                    .collect()
            }),
            lines_not_understood: account.map(|it| it.lines_not_understood),
            unread: usage
                .unread
                .iter()
                .map(|it| Unread { path: it.path.to_string_lossy().into(), cause: &it.cause })
                .collect(),
            searched: Vec::from_iter(usage.searched.iter().map(|it| Searched {
                program: it.agent.program().transcripts().id(),
                folder: it.folder.to_string_lossy().into(),
                transcripts: it.transcripts,
            })),
        }
    }
}

impl Spent {
    fn of(spend: Option<&Spend>) -> Self {
        let cost_usd = spend.and_then(Spend::dollars);
        Self {
            tokens: spend.map(|it| it.tokens),
            input_is_lower_bound: spend.map(|it| it.has_unrecorded),
            output_is_lower_bound: spend.map(Spend::output_is_lower_bound),
            cost_usd,
            cost_is_lower_bound: cost_usd.and(spend).map(Spend::cost_is_lower_bound),
        }
    }
}

impl<'a> Agent<'a> {
    fn of(agent: &'a Subagent, clock: &Clock) -> Self {
        Self {
            id: &agent.id,
            parent: agent.parent.as_ref(),
            description: agent.description.as_ref(),
            ledger_id: agent.ledger_id.as_ref(),
            role: text::keyword(&agent.role.to_string()),
            phase: agent.phase,
            units: &agent.units,
            model: agent.model.as_ref(),
            state: agent.state(clock.now, clock.timeout),
            failure: agent.failure.as_ref(),
            tool: agent.tool.as_ref().map(|tool| &tool.name),
            started: stamp(agent.started()),
            ended: stamp(agent.ended()),
            seconds: agent.duration(clock.now, clock.timeout).map(|worked| worked.as_secs()),
            spend: Spent::of(agent.spend.as_ref()),
            shell: agent.spend.map(|_| agent.shell),
        }
    }
}

fn totals<T>(totals: &[(T, Spend)], name: impl Fn(&T) -> Option<String>) -> Vec<Total> {
    totals.iter().map(|(key, spend)| Total { name: name(key), spend: Spent::of(Some(spend)) }).collect()
}

fn stamp(time: Option<SystemTime>) -> Option<Timestamp> {
    Timestamp::try_from(time?).ok()
}
