//! Estimates what the planned work will still cost, from this run's finished agents.

use super::tree::Tree;
use crate::agent::usage::account::Estimate;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::{State, Subagent};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::metadata::RunState;
use crate::base::text::count;

/// Fewer finished agents than this give no range worth showing.
const MIN_SAMPLES: usize = 3;

pub fn estimate(tree: &Tree, run: &Run) -> Option<Estimate> {
    let ledger = run.ledger().filter(|_| run.state() == Some(RunState::InProgress))?;
    let mut spends: Vec<Spend> = tree.agents.iter().map(|agent| agent.spend.unwrap_or_default()).collect();
    for (position, parent) in tree.parents.iter().enumerate().rev() {
        let spend = spends[position];
        parent.iter().for_each(|parent| spends[*parent] += spend);
    }
    let having = |role, state| {
        let fits = move |agent: &Subagent| {
            agent.depth == 0 && agent.role == role && agent.recorded_state == state && agent.spend.is_some()
        };
        tree.agents.iter().zip(spends.iter().copied()).filter(move |(agent, _)| fits(agent))
    };
    let hunters = having(Role::Hunter, State::Done).filter(|(agent, _)| !agent.units.is_empty());
    let per_unit: Vec<_> = hunters.map(|(agent, spend)| spend.divided_by(agent.units.len() as u64)).collect();
    let per_candidate: Vec<_> = having(Role::Verifier, State::Done).map(|it| it.1).collect();
    let units = ledger.count(|status| matches!(status, UnitStatus::Planned | UnitStatus::InProgress));
    let candidates = run.candidates.len().saturating_sub(per_candidate.len());

    let (mut tokens, mut cost, mut bases, mut is_priced) = ([0u64; 2], [0u64; 2], Vec::new(), true);
    for (left, noun, samples, role) in [
        (units, "open unit", per_unit, Role::Hunter),
        (candidates, "candidate", per_candidate, Role::Verifier),
    ] {
        if left == 0 || samples.len() < MIN_SAMPLES {
            continue;
        }
        let begun: Spend = having(role, State::Running).map(|it| it.1).sum();
        let add = |range: &mut [u64; 2], amount: fn(&Spend) -> u64| {
            for (end, each) in
                range.iter_mut().zip([samples.iter().map(amount).min(), samples.iter().map(amount).max()])
            {
                *end = end.saturating_add(
                    each.unwrap_or(0).saturating_mul(left as u64).saturating_sub(amount(&begun)),
                );
            }
        };
        add(&mut tokens, |spend| spend.tokens.total());
        add(&mut cost, |spend| spend.nanodollars);
        is_priced &= samples.iter().all(|spend| spend.unpriced == 0);
        bases.push(format!(
            "{} at the least and the most that {} finished {role}s took for one",
            count(left, noun),
            samples.len()
        ));
    }
    // There is no estimate once the running agents have spent more than every finished one.
    (tokens[1] > 0).then(|| Estimate {
        tokens: tokens[0]..=tokens[1],
        dollars: is_priced.then(|| cost[0] as f64 / 1e9..=cost[1] as f64 / 1e9),
        basis: format!("{}; nothing for other work", bases.join(", and ")),
    })
}
