//! What the transcripts add to the deck: subagents, cost, and the reason for a stall.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::App;
use super::list::{Group, Key};
use super::rows::grouped;
use super::view::{Sort, View};
use crate::agent::usage::account::LimitHit;
use crate::agent::usage::outline::{self, Clock};
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::{State, Subagent};
use crate::agent::usage::{Account, Usage};
use crate::audit::run::feed::{News, NewsKind, Subject};
use crate::audit::run::metadata::RunState;
use crate::audit::run::phase::Inference;
use crate::base::text::{self, UntrustedText};
use crate::deck::action::Action;

impl App {
    /// `None` until a transcript of the run is found.
    pub fn account(&self) -> Option<&Account> {
        self.usage.as_ref()?.account.as_ref()
    }

    pub fn subagent(&self, id: &UntrustedText) -> Option<&Subagent> {
        self.account()?.agent(id)
    }

    pub fn subagents(&self) -> &[Subagent] {
        self.account().map_or(&[], |account| &account.agents)
    }

    /// The subagents behind an id of the ledger.
    pub fn subagents_named<'a>(&'a self, id: &'a UntrustedText) -> impl Iterator<Item = &'a Subagent> {
        self.subagents().iter().filter(move |agent| agent.ledger_id.as_ref() == Some(id))
    }

    pub fn state_of(&self, agent: &Subagent) -> State {
        agent.state(self.now, self.setup.settings.stall_after)
    }

    pub fn duration_of(&self, agent: &Subagent) -> Option<Duration> {
        agent.duration(self.now, self.setup.settings.stall_after)
    }

    pub fn clock(&self) -> Clock {
        Clock { now: self.now, timeout: self.setup.settings.stall_after, zone: self.setup.time_zone.clone() }
    }

    pub fn phase(&self) -> Inference {
        let sharpened =
            |account: &Account| account.phase(&self.run, self.now, self.setup.settings.stall_after);
        self.account().map_or_else(|| self.run.phase(), sharpened)
    }

    /// The limit that a run which has not ended is waiting at.
    pub fn limit(&self) -> Option<&LimitHit> {
        self.account()?.stopped_by().filter(|_| !self.run.state().is_some_and(RunState::has_ended))
    }

    /// Hunters can work for a long time without a write to the run.
    pub fn stalled_for(&self) -> Option<Duration> {
        let timeout = self.setup.settings.stall_after;
        let quiet = self.run.stalled_for(self.now, timeout)?;
        let active = self.account().and_then(|account| account.last_activity);
        let silent = active.map_or(quiet, |at| self.now.duration_since(at).unwrap_or_default());
        Some(quiet.min(silent)).filter(|quiet| *quiet >= timeout)
    }

    /// What the agents spent on these units. `None` where the transcripts tie nothing to them.
    pub fn spend_on(&self, units: &[&UntrustedText]) -> Option<Spend> {
        let shares = self.account()?.by_unit.iter().filter(|(id, _)| units.contains(&id));
        Some(shares.map(|(_, spend)| *spend).sum::<Spend>()).filter(|spend| spend.responses > 0)
    }

    /// All that the passing of time changes in what is shown of the transcripts.
    pub(super) fn usage_face(&self) -> impl PartialEq + use<> {
        let is_timed = self.view.tab() == Some(Action::Agents);
        let running = self.subagents().iter().filter(|agent| self.state_of(agent) == State::Running);
        let face = |agent| is_timed.then(|| self.duration_of(agent).map(text::age));
        let wait = self.limit().and_then(|hit| hit.resets?.duration_since(self.now).ok()).map(text::age);
        let burn = self
            .account()
            .filter(|_| is_timed || self.view == View::Overview)
            .map(|it| it.burn_of(&self.run, self.now));
        (running.map(face).collect::<Vec<_>>(), wait, burn)
    }

    pub(super) fn usage_changed(&mut self, usage: Arc<Usage>) {
        let before = self.usage.replace(usage);
        let had_account = before.as_ref().is_some_and(|before| before.account.is_some());
        if let Some((before, now)) = before.as_ref().and_then(|it| it.account.as_ref()).zip(self.account()) {
            self.publish(news(before, now, &self.clock()));
        }
        self.was_stalled &= self.stalled_for().is_some();
        if had_account != self.account().is_some() {
            self.agents_view = if had_account { View::Agents } else { View::Subagents };
            // Someone who has jumped to an agent, or is reading one, stays there.
            let is_browsing = self.trail.is_empty() && self.list().cursor <= 1 && self.overlay.is_none();
            if self.view.tab() == Some(Action::Agents) && (had_account || is_browsing) {
                self.show(self.agents_view);
            }
        }
        self.refresh(self.tab() == Some(Action::Agents));
    }

    pub(super) fn next_agents_view(&mut self) {
        let selected = self.list().selected().cloned();
        self.agents_view = match self.view {
            View::Subagents => View::Timeline,
            View::Timeline => View::Agents,
            _ => View::Subagents,
        };
        self.show_tab(Action::Agents);
        let same = match (selected, self.view) {
            (Some(Key::Subagent(id)), View::Agents) => {
                self.subagent(&id).and_then(|it| it.ledger_id.clone()).map(Key::Agent)
            }
            (Some(Key::Agent(id)), _) => {
                self.subagents_named(&id).next().map(|it| Key::Subagent(it.id.clone()))
            }
            (selected, _) => selected,
        };
        same.iter().for_each(|key| _ = self.list_mut().select(key));
    }

    pub(super) fn subagent_groups(&self) -> Vec<Group> {
        let Some(account) = self.account() else { return Vec::new() };
        let key = |agent: &Subagent| Key::Subagent(agent.id.clone());
        let mut agents: Vec<_> = account.agents.iter().collect();
        if self.sort() == Some(Sort::Cost) {
            agents.sort_by_key(|agent| Reverse(agent.spend.map(|it| (it.nanodollars, it.tokens.total()))));
        }
        let agents = agents.into_iter();
        let mut groups = match self.sort() {
            Some(Sort::State) => {
                grouped(agents.map(|it| ((self.state_of(it), self.state_of(it).to_string()), key(it))))
            }
            Some(Sort::Role) => grouped(agents.map(|it| ((it.role, it.role.to_string()), key(it)))),
            _ => vec![Group { heading: None, keys: agents.map(key).collect() }],
        };
        let has_escapes = account.shell.unwrapped > 0 && self.view == View::Subagents;
        let summaries = [Key::Totals].into_iter().chain(has_escapes.then_some(Key::Unwrapped));
        groups.insert(0, Group { heading: None, keys: summaries.collect() });
        groups
    }
}

fn news(before: &Account, now: &Account, clock: &Clock) -> Vec<News> {
    let mut news = Vec::new();
    match (before.stopped_by(), now.stopped_by()) {
        (old, Some(hit)) if old.is_none_or(|old| old.resets != hit.resets) => {
            news.push(News::general(
                NewsKind::Stalled,
                format!("stopped at the {}", outline::limit(hit, clock)),
            ));
        }
        (Some(_), None) => news.push(News::general(NewsKind::Other, "the agent has gone on after its limit")),
        _ => {}
    }
    let escapes = now.shell.unwrapped.saturating_sub(before.shell.unwrapped) as usize;
    let about = |id: Option<&UntrustedText>, text| News {
        kind: NewsKind::Warning,
        text,
        subject: id.cloned().map(Subject::Subagent),
    };
    news.extend(now.unwrapped.iter().rev().take(escapes.min(5)).rev().map(|call| {
        let command = text::one_line(&text::shorten(call.command.raw(), 200)).into_owned();
        about(call.agent.as_ref(), format!("{} ran outside the wrapper: {command}", now.caller(call)))
    }));
    let has_failed = |agent: &&Subagent| agent.recorded_state == State::Failed;
    let failed = now
        .agents
        .iter()
        .filter(has_failed)
        .filter(|agent| before.agent(&agent.id).filter(has_failed).is_none());
    news.extend(failed.map(|agent| about(Some(&agent.id), format!("{} failed", agent.name()))));
    news
}
