//! Attributes what was read to the run, its subagents, phases and units, which gives an [`Account`].
//!
//! Everything that depends on more than one file is decided here, from scratch each time, so the order in which files
//! and lines arrive cannot matter. The work grows with the agents and turns, not with the lines.

mod estimate;
mod launches;
mod lifecycle;
mod limits;
mod membership;
mod participants;
mod phases;
mod session_totals;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use membership::Membership;
use participants::Participants;
use phases::Phases;
use tree::Tree;

use super::account::{Account, BURN_WINDOW, Concurrency, RefusedLaunch, ShellCall};

use super::Prices;
use super::spend::{Spend, costliest_first};
use crate::agent::Agent;
use crate::agent::transcript::format::Meta;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Outcome, SpanId, UnixMillis};
use crate::agent::transcript::recorder::Transcripts;
use crate::agent::transcript::tally::{CallClass, Model, Sum};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::base::text::UntrustedText;

const MAX_LISTED_CALLS: usize = 1000;

struct Attribution<'a> {
    membership: Membership<'a>,
    tree: Tree,
    prices: &'a Prices,
    /// The logs that are the run's, wholly or in part.
    logs: Vec<u32>,
}

/// `None` unless some conversation writes to the run.
pub fn account<'m>(
    transcripts: &Transcripts,
    metas: impl Iterator<Item = (Key, &'m Meta)>,
    run: &Run,
    prices: &Prices,
    caps: &BTreeMap<Agent, usize>,
) -> Option<Account> {
    let membership = Membership::new(Participants::new(transcripts, metas));
    let logs: Vec<u32> =
        membership.participants.logs().map(|it| it.0).filter(|log| membership.has_log(*log)).collect();
    logs.first()?;
    let mut account = Account { prices_of: prices.date, ..Account::default() };
    let mut attribution = Attribution { tree: Tree::new(&membership, run), membership, prices, logs };
    attribution.sum_up(&mut account);
    let Attribution { membership, tree, logs, .. } = &attribution;
    let participants = &membership.participants;

    let conversations = || logs.iter().filter(|log| participants.is_conversation(**log));
    account.conversations =
        BTreeSet::from_iter(conversations().map(|log| participants.participant_of(*log))).len();
    account.programs =
        BTreeSet::from_iter(conversations().map(|log| participants.log(*log).agent)).into_iter().collect();
    account.lines_not_understood = logs.iter().map(|log| participants.log(*log).lines_not_understood).sum();

    let spans =
        || logs.iter().flat_map(|log| participants.spans(*log)).filter(|(id, _)| membership.is_ours(*id));
    account.started = spans()
        .filter(|it| participants.is_conversation(it.0.log))
        .filter_map(|it| it.1.start)
        .min()
        .map(time);
    let last = spans().filter_map(|(_, span)| span.last).max();
    account.last_activity = last.map(time);
    account.recent = last.map(|last| attribution.recent(last)).unwrap_or_default();

    let last_response = logs.iter().filter_map(|log| participants.log(*log).responses().next_back()?.1).max();
    account.limit_hits = limits::hits(membership, last_response, run);
    account.invocations = limits::invocations(&tree.agents, run);
    let refused =
        membership.ours(&membership.links.launches).filter(|it| it.outcome() == Some(&Outcome::RefusedAtCap));
    let latest = conversations().map(|log| participants.log(*log)).max_by_key(|log| log.now)?.agent;
    account.concurrency = Concurrency {
        steps: limits::concurrency(&tree.agents, account.last_activity),
        cap: caps.get(&latest).copied().unwrap_or(latest.program().default_cap()),
        refused: refused
            .map(|it| RefusedLaunch {
                at: it.launch.at.map(time),
                description: it.launch.task.description.clone(),
            })
            .collect(),
    };
    account.unwrapped = attribution.unwrapped();
    account.estimate = estimate::estimate(tree, run);
    Some(Account { agents: attribution.tree.agents, ..account })
}

impl<'a> Attribution<'a> {
    /// The position in the tree of the subagent whose span this is.
    fn position(&self, span: SpanId) -> Option<usize> {
        self.tree.positions.get(&self.membership.participants.participant_of(span.log)).copied()
    }

    fn price(&self, span: SpanId, model: Model, sum: Sum) -> (Option<&'a UntrustedText>, Spend) {
        let participants = &self.membership.participants;
        let name = |model| participants.transcripts.tally.model_name(model);
        let model = name(model).or(name(participants.log(span.log).spans[span.index as usize].model));
        (model, self.prices.spend(model.map(UntrustedText::raw), sum))
    }

    /// Everything that the run spent: its responses, and a marker wherever some tokens were not recorded.
    fn spends(&self) -> Vec<(SpanId, Option<&'a UntrustedText>, Spend)> {
        let (participants, mut spends) = (&self.membership.participants, Vec::new());
        let mut add = |span, model, sum| {
            let (model, spend) = self.price(span, model, sum);
            spends.push((span, model, spend));
        };
        for (id, group) in participants.transcripts.tally.groups() {
            for span in self.membership.owners(id) {
                let sums = group.sums.iter().filter(|(_, sum)| sum.responses > 0);
                sums.for_each(|(model, sum)| add(span, *model, *sum));
            }
        }
        let spans = self.logs.iter().flat_map(|log| participants.spans(*log));
        let spans = spans.filter(|(id, span)| span.unrecorded > 0 && self.membership.is_ours(*id));
        let mut incomplete = Vec::from_iter(spans.map(|(id, _)| id));
        for remainder in session_totals::remainders(&self.membership, &self.logs) {
            if remainder.is_shared {
                incomplete.push(remainder.span);
                continue;
            }
            for (model, counts) in remainder.by_model {
                add(remainder.span, model, Sum { counts, responses: 1, ..Sum::default() });
            }
        }
        spends.extend(incomplete.into_iter().map(|span| {
            let model = participants.transcripts.tally.model_name(participants.log(span.log).model);
            (span, model, Spend { has_unrecorded: true, ..Spend::default() })
        }));
        spends
    }

    fn sum_up(&mut self, account: &mut Account) {
        let phases = Phases::trace(&self.membership, &mut self.tree);
        let (mut by_phase, mut by_role, mut by_model) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let participants = &self.membership.participants;
        for (span, model, spend) in self.spends() {
            let (phase, role) = match self.position(span).map(|position| &mut self.tree.agents[position]) {
                Some(agent) => {
                    *agent.spend.get_or_insert_default() += spend;
                    (agent.phase, agent.role)
                }
                None => (
                    Some(phases.at(participants.log(span.log).spans[span.index as usize].start)),
                    Role::Parent,
                ),
            };
            *by_phase.entry((phase.is_none(), phase)).or_default() += spend;
            *by_role.entry(role).or_default() += spend;
            if spend.responses > 0 || model.is_some() {
                *by_model.entry(model.cloned()).or_default() += spend;
            }
            account.total += spend;
        }
        for (id, group) in participants.transcripts.tally.groups() {
            for span in self.membership.owners(id) {
                if let Some(position) = self.position(span) {
                    self.tree.agents[position].shell += group.shell;
                }
                account.shell += group.shell;
            }
        }
        let mut by_unit = BTreeMap::new();
        for (agent, spend) in self.tree.agents.iter().filter_map(|agent| Some((agent, agent.spend?))) {
            let share = spend.divided_by(agent.units.len() as u64);
            agent.units.iter().for_each(|unit| *by_unit.entry(unit.clone()).or_default() += share);
        }
        account.by_phase = by_phase.into_iter().map(|((_, phase), spend)| (phase, spend)).collect();
        account.by_role = by_role.into_iter().collect();
        (account.by_model, account.by_unit) = (costliest_first(by_model), costliest_first(by_unit));
    }

    fn recent(&self, last: UnixMillis) -> Vec<(SystemTime, Spend)> {
        let (participants, since) =
            (&self.membership.participants, last - BURN_WINDOW.as_millis() as UnixMillis);
        let (mut seconds, mut seen) = (BTreeMap::<SystemTime, Spend>::new(), foldhash::HashSet::default());
        for log in &self.logs {
            let times = participants
                .log(*log)
                .responses()
                .rev()
                .map_while(|(slot, at)| Some((slot, at.filter(|at| *at > since)?)));
            for (slot, at) in times {
                let response = &participants.transcripts.tally.responses[slot];
                let owner = self.membership.owners(response.group).find(|span| span.log == *log);
                if let Some(span) = owner.filter(|_| seen.insert((slot, *log))) {
                    *seconds.entry(time(at - at % 1000)).or_default() +=
                        self.price(span, response.model, response.sum()).1;
                }
            }
        }
        seconds.into_iter().collect()
    }

    fn unwrapped(&self) -> Vec<ShellCall> {
        let (participants, mut seen, mut calls) =
            (&self.membership.participants, foldhash::HashSet::default(), Vec::new());
        for (log, text) in self
            .logs
            .iter()
            .flat_map(|log| participants.log(*log).unwrapped.iter().map(move |text| (*log, text)))
        {
            let call = participants.transcripts.tally.calls[text.slot];
            let owner = self.membership.owners(call.group).find(|span| span.log == log);
            calls.extend(
                owner
                    .filter(|_| call.class == CallClass::Unwrapped && seen.insert(text.slot))
                    .map(|span| (text, span)),
            );
        }
        calls.sort_by_key(|(text, _)| text.at);
        let listed =
            calls[calls.len().saturating_sub(MAX_LISTED_CALLS)..].iter().map(|(text, span)| ShellCall {
                agent: self.position(*span).map(|position| self.tree.agents[position].id.clone()),
                at: text.at.map(time),
                command: text.command.clone(),
            });
        listed.collect()
    }
}

fn time(moment: UnixMillis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(moment.max(0) as u64)
}
