//! From the books to a run's account.
//!
//! Everything that depends on more than one file is decided here, anew each time, so the order in which files
//! and lines arrive cannot matter. The work grows with the agents and turns, not with the lines.

mod belonging;
mod cast;
mod estimate;
mod launches;
mod life;
mod limits;
mod phases;
mod session_totals;
mod tree;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use belonging::Belonging;
use cast::Cast;
use phases::Phases;
use tree::Tree;

use super::account::{Account, BURN_WINDOW, Concurrency, RefusedLaunch, ShellCall};
use super::read::books::Books;
use super::read::claude::Meta;
use super::read::keyed::Key;
use super::read::log::{Moment, Outcome, SpanId};
use super::read::tally::{Model, Sum, Verdict};
use super::spend::Spend;
use super::{Prices, Program};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::base::text::UntrustedText;

/// How many subagents each runs at once by default.
const CLAUDE_CAP: usize = 20;
const CODEX_CAP: usize = 3;
const MAX_LISTED_CALLS: usize = 1000;

struct Reckoning<'a> {
    belonging: Belonging<'a>,
    tree: Tree,
    prices: &'a Prices,
    /// The logs that are the run's, wholly or in part.
    logs: Vec<u32>,
}

/// `None` unless some conversation writes to the run.
pub fn account<'m>(
    books: &Books,
    metas: impl Iterator<Item = (Key, &'m Meta)>,
    run: &Run,
    prices: &Prices,
    claude_cap: Option<usize>,
) -> Option<Account> {
    let belonging = Belonging::new(Cast::new(books, metas));
    let logs: Vec<u32> = belonging.cast.logs().map(|it| it.0).filter(|log| belonging.has_log(*log)).collect();
    logs.first()?;
    let mut account = Account { prices_of: prices.date, ..Account::default() };
    let mut reckoning = Reckoning { tree: Tree::new(&belonging, run), belonging, prices, logs };
    reckoning.sum_up(&mut account);
    let Reckoning { belonging, tree, logs, .. } = &reckoning;
    let cast = &belonging.cast;

    let conversations = || logs.iter().filter(|log| cast.is_conversation(**log));
    account.conversations = BTreeSet::from_iter(conversations().map(|log| cast.actor_of(*log))).len();
    account.programs =
        BTreeSet::from_iter(conversations().map(|log| cast.log(*log).program)).into_iter().collect();
    account.lines_not_understood = logs.iter().map(|log| cast.log(*log).lines_not_understood).sum();

    let spans = || logs.iter().flat_map(|log| cast.spans(*log)).filter(|(id, _)| belonging.is_ours(*id));
    account.started =
        spans().filter(|it| cast.is_conversation(it.0.log)).filter_map(|it| it.1.start).min().map(time);
    let last = spans().filter_map(|(_, span)| span.last).max();
    account.last_activity = last.map(time);
    account.recent = last.map(|last| reckoning.recent(last)).unwrap_or_default();

    let last_response = logs.iter().filter_map(|log| cast.log(*log).responses().next_back()?.1).max();
    account.limit_hits = limits::hits(belonging, last_response, run);
    account.invocations = limits::invocations(&tree.agents, run);
    let refused =
        belonging.ours(&belonging.links.launches).filter(|it| it.outcome() == Some(&Outcome::RefusedAtCap));
    account.concurrency = Concurrency {
        steps: limits::concurrency(&tree.agents, account.last_activity),
        cap: match conversations().map(|log| cast.log(*log)).max_by_key(|log| log.now)?.program {
            Program::ClaudeCode => claude_cap.unwrap_or(CLAUDE_CAP),
            Program::Codex => CODEX_CAP,
        },
        refused: refused
            .map(|it| RefusedLaunch {
                at: it.launch.at.map(time),
                description: it.launch.brief.description.clone(),
            })
            .collect(),
    };
    account.unwrapped = reckoning.unwrapped();
    account.estimate = estimate::estimate(tree, run);
    Some(Account { agents: reckoning.tree.agents, ..account })
}

impl<'a> Reckoning<'a> {
    /// The subagent whose span this is, as a place in the tree.
    fn place(&self, span: SpanId) -> Option<usize> {
        self.tree.places.get(&self.belonging.cast.actor_of(span.log)).copied()
    }

    fn price(&self, span: SpanId, model: Model, sum: Sum) -> (Option<&'a UntrustedText>, Spend) {
        let cast = &self.belonging.cast;
        let name = |model| cast.books.tally.model_name(model);
        let model = name(model).or(name(cast.log(span.log).spans[span.index as usize].model));
        (model, self.prices.spend(model.map(UntrustedText::raw), sum))
    }

    /// Everything that the run spent: its responses, and what shows that they are not all.
    fn spends(&self) -> Vec<(SpanId, Option<&'a UntrustedText>, Spend)> {
        let (cast, mut spends) = (&self.belonging.cast, Vec::new());
        let mut add = |span, model, sum| {
            let (model, spend) = self.price(span, model, sum);
            spends.push((span, model, spend));
        };
        for (id, holding) in cast.books.tally.holdings() {
            for span in self.belonging.owners(id) {
                let sums = holding.sums.iter().filter(|(_, sum)| sum.responses > 0);
                sums.for_each(|(model, sum)| add(span, *model, *sum));
            }
        }
        let spans = self.logs.iter().flat_map(|log| cast.spans(*log));
        let spans = spans.filter(|(id, span)| span.unrecorded > 0 && self.belonging.is_ours(*id));
        let mut incomplete = Vec::from_iter(spans.map(|(id, _)| id));
        for remainder in session_totals::remainders(&self.belonging, &self.logs) {
            if remainder.is_shared {
                incomplete.push(remainder.span);
                continue;
            }
            for (model, counts) in remainder.by_model {
                add(remainder.span, model, Sum { counts, responses: 1, ..Sum::default() });
            }
        }
        spends.extend(incomplete.into_iter().map(|span| {
            let model = cast.books.tally.model_name(cast.log(span.log).model);
            (span, model, Spend { has_unrecorded: true, ..Spend::default() })
        }));
        spends
    }

    fn sum_up(&mut self, account: &mut Account) {
        let phases = Phases::trace(&self.belonging, &mut self.tree);
        let (mut by_phase, mut by_role, mut by_model) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let cast = &self.belonging.cast;
        for (span, model, spend) in self.spends() {
            let (phase, role) = match self.place(span).map(|place| &mut self.tree.agents[place]) {
                Some(agent) => {
                    *agent.spend.get_or_insert_default() += spend;
                    (agent.phase, agent.role)
                }
                None => (Some(phases.at(cast.log(span.log).spans[span.index as usize].start)), Role::Parent),
            };
            *by_phase.entry((phase.is_none(), phase)).or_default() += spend;
            *by_role.entry(role).or_default() += spend;
            if spend.responses > 0 || model.is_some() {
                *by_model.entry(model.cloned()).or_default() += spend;
            }
            account.total += spend;
        }
        for (id, holding) in cast.books.tally.holdings() {
            for span in self.belonging.owners(id) {
                if let Some(place) = self.place(span) {
                    self.tree.agents[place].shell += holding.shell;
                }
                account.shell += holding.shell;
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

    fn recent(&self, last: Moment) -> Vec<(SystemTime, Spend)> {
        let (cast, since) = (&self.belonging.cast, last - BURN_WINDOW.as_millis() as Moment);
        let (mut seconds, mut seen) = (BTreeMap::<SystemTime, Spend>::new(), foldhash::HashSet::default());
        for log in &self.logs {
            let times = cast
                .log(*log)
                .responses()
                .rev()
                .map_while(|(slot, at)| Some((slot, at.filter(|at| *at > since)?)));
            for (slot, at) in times {
                let response = &cast.books.tally.responses[slot];
                let owner = self.belonging.owners(response.holding).find(|span| span.log == *log);
                if let Some(span) = owner.filter(|_| seen.insert((slot, *log))) {
                    *seconds.entry(time(at - at % 1000)).or_default() +=
                        self.price(span, response.model, response.sum()).1;
                }
            }
        }
        seconds.into_iter().collect()
    }

    fn unwrapped(&self) -> Vec<ShellCall> {
        let (cast, mut seen, mut calls) = (&self.belonging.cast, foldhash::HashSet::default(), Vec::new());
        for (log, text) in
            self.logs.iter().flat_map(|log| cast.log(*log).unwrapped.iter().map(move |text| (*log, text)))
        {
            let call = cast.books.tally.calls[text.slot];
            let owner = self.belonging.owners(call.holding).find(|span| span.log == log);
            calls.extend(
                owner
                    .filter(|_| call.verdict == Verdict::Unwrapped && seen.insert(text.slot))
                    .map(|span| (text, span)),
            );
        }
        calls.sort_by_key(|(text, _)| text.at);
        let listed =
            calls[calls.len().saturating_sub(MAX_LISTED_CALLS)..].iter().map(|(text, span)| ShellCall {
                agent: self.place(*span).map(|place| self.tree.agents[place].id.clone()),
                at: text.at.map(time),
                command: text.command.clone(),
            });
        listed.collect()
    }
}

fn costliest_first<T>(totals: BTreeMap<T, Spend>) -> Vec<(T, Spend)> {
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, spend)| Reverse((spend.nanodollars, spend.tokens.total())));
    totals
}

fn time(moment: Moment) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(moment.max(0) as u64)
}
