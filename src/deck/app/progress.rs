//! Coverage and cost over the time of a live run, and when its planned work may end.
//!
//! A run's files hold no times. What came before the deck was opened is worked out from the transcripts.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::agent::usage::Account;
use crate::agent::usage::subagent::{State, Subagent};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::audit::run::ledger::UnitStatus;

/// A pace is not taken from less work, or over less time.
const MIN_DONE: usize = 3;
const MIN_SPAN: Duration = Duration::from_mins(1);
const MAX_SIGHTINGS: usize = 1024;

/// The number of reviewed units, each time that the deck saw it change. Oldest first.
#[derive(Default)]
pub struct Sightings(Vec<(SystemTime, usize)>);

impl Sightings {
    pub fn note(&mut self, run: &Run, now: SystemTime) {
        let reviewed = run.ledger().map(|ledger| ledger.count(UnitStatus::is_reviewed));
        let Some(reviewed) = reviewed.filter(|count| self.0.last().is_none_or(|(_, last)| last != count))
        else {
            return;
        };
        if self.0.len() == MAX_SIGHTINGS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push((now, reviewed));
    }
}

pub struct Progress<'a> {
    pub start: SystemTime,
    pub now: SystemTime,
    run: &'a Run,
    account: Option<&'a Account>,
    /// Like [`Sightings`], from as far back as anything shows.
    reviewed: Vec<(SystemTime, usize)>,
}

/// What is left of one kind of work.
#[derive(Debug, PartialEq, Eq)]
pub struct Remaining {
    pub role: Role,
    pub count: usize,
    /// At the pace so far. `None` while too little is done to tell.
    pub time: Option<Duration>,
}

impl<'a> Progress<'a> {
    /// `None` while nothing says when the run began.
    pub fn of(run: &'a Run, account: Option<&'a Account>, seen: &Sightings, now: SystemTime) -> Option<Self> {
        let mut reviewed = Vec::new();
        if let Some(&(opened, count)) = seen.0.first() {
            let mut ends = HashMap::new();
            for hunter in agents(account, Role::Hunter) {
                let units =
                    hunter.units.iter().filter(|id| run.unit(id).is_some_and(|it| it.status().is_reviewed()));
                ends.extend(units.filter_map(|id| Some((id, hunter.ended().filter(|end| *end < opened)?))));
            }
            let mut ends: Vec<_> = ends.into_values().collect();
            ends.sort();
            ends.truncate(count);
            let before = count - ends.len();
            let began = agents(account, Role::Hunter).filter_map(Subagent::started).min();
            reviewed.extend(began.filter(|began| *began < opened).map(|began| (began, before)));
            reviewed.extend(ends.into_iter().zip(before + 1..));
        }
        reviewed.extend(&seen.0);
        let start =
            account.and_then(|it| it.started).into_iter().chain(reviewed.first().map(|it| it.0)).min()?;
        Some(Self { start, now, run, account, reviewed })
    }

    /// The end of each of so many equal spans up to now.
    fn times(&self, spans: u32) -> impl Iterator<Item = SystemTime> {
        (1..=spans).map(move |index| self.start + between(self.start, self.now) * index / spans)
    }

    /// Units reviewed by the end of each span. `None` where that is unknown.
    pub fn coverage(&self, spans: u32) -> Vec<Option<f64>> {
        let at = |time| self.reviewed.partition_point(|(since, _)| *since <= time).checked_sub(1);
        self.times(spans).map(|time| at(time).map(|index| self.reviewed[index].1 as f64)).collect()
    }

    /// The share of the tokens, or of the cost where there is a price, that was spent by the end of each span.
    ///
    /// Each agent's spend is spread evenly over the time that it worked.
    pub fn cost(&self, spans: u32) -> Option<Vec<Option<f64>>> {
        let account = self.account.filter(|it| it.total.responses > 0)?;
        let is_priced = account.total.nanodollars > 0;
        let amount = |it: &crate::agent::usage::spend::Spend| {
            (if is_priced { it.nanodollars } else { it.tokens.total() }) as f64
        };
        let last = account.last_activity?;
        let timed =
            |it: &Subagent| Some((amount(&it.spend?), it.started()?, it.ended().or(it.last_activity)?));
        let mut parts: Vec<_> = account.agents.iter().filter_map(timed).collect();
        let total = amount(&account.total).max(1.0);
        parts.push(((total - parts.iter().map(|it| it.0).sum::<f64>()).max(0.0), self.start, last));
        let share = |time, (amount, from, to): &(f64, SystemTime, SystemTime)| match time {
            _ if time >= *to => *amount,
            _ if time <= *from => 0.0,
            _ => amount * between(*from, time).div_duration_f64(between(*from, *to)),
        };
        Some(
            self.times(spans)
                .map(|time| Some(parts.iter().map(|it| share(time, it)).sum::<f64>() / total))
                .collect(),
        )
    }

    /// Hunting while units are open, and then validation while candidates are.
    pub fn remaining(&self) -> Option<Remaining> {
        let open = self.run.ledger()?.count(|it| matches!(it, UnitStatus::Planned | UnitStatus::InProgress));
        let verified =
            agents(self.account, Role::Verifier).filter(|it| it.recorded_state == State::Done).count();
        let (role, count, done, since) = if open > 0 {
            let (&(since, first), &(_, last)) = self.reviewed.first().zip(self.reviewed.last())?;
            (Role::Hunter, open, last.saturating_sub(first), Some(since))
        } else {
            let since = agents(self.account, Role::Verifier).filter_map(Subagent::started).min();
            (Role::Verifier, self.run.candidates.len().saturating_sub(verified), verified, since)
        };
        let span =
            since.map(|since| between(since, self.now)).filter(|it| *it >= MIN_SPAN && done >= MIN_DONE);
        let time = span
            .and_then(|it| Duration::try_from_secs_f64(it.as_secs_f64() * count as f64 / done as f64).ok());
        (count > 0).then_some(Remaining { role, count, time })
    }
}

fn agents(account: Option<&Account>, role: Role) -> impl Iterator<Item = &Subagent> {
    account.into_iter().flat_map(|it| &it.agents).filter(move |agent| agent.role == role && agent.depth == 0)
}

fn between(from: SystemTime, to: SystemTime) -> Duration {
    to.duration_since(from).unwrap_or_default()
}
