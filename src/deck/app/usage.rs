//! What the transcripts add to the deck: subagents, cost, and the reason for a stall.

use std::sync::Arc;
use std::time::Duration;

use super::App;
use super::views::View;
use crate::agent::usage::outline::Clock;
use crate::agent::usage::subagent::{State, Subagent};
use crate::agent::usage::{Account, Usage, outline};
use crate::audit::run::feed::{News, NewsKind, Subject};
use crate::audit::run::phase::Inference;
use crate::base::text;
use crate::base::text::UntrustedText;

impl App {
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
        let from_transcripts =
            |account: &Account| account.phase(&self.open.run, self.now, self.setup.settings.stall_after);
        self.open.account().map_or_else(|| self.open.run.phase(), from_transcripts)
    }

    /// Hunters can work for a long time without a write to the run.
    pub fn stalled_for(&self) -> Option<Duration> {
        let timeout = self.setup.settings.stall_after;
        // A contained agent that has ended says why.
        let has_ended = self.open.agent.as_ref().is_some_and(|status| status.supervisor.is_none());
        let quiet = self.open.run.stalled_for(self.now, timeout).filter(|_| !has_ended)?;
        let active = self.open.account().and_then(|account| account.last_activity);
        let silent = active.map_or(quiet, |at| self.now.duration_since(at).unwrap_or_default());
        Some(quiet.min(silent)).filter(|quiet| *quiet >= timeout)
    }

    /// Everything shown of the transcripts that depends on the time.
    pub(super) fn usage_clock_state(&self) -> impl PartialEq + use<> {
        let is_timed = self.nav.view.tab() == Some(View::Agents);
        let running = self.open.subagents().iter().filter(|agent| self.state_of(agent) == State::Running);
        let state = |agent| is_timed.then(|| self.duration_of(agent).map(text::age));
        let wait = self.open.limit().and_then(|hit| hit.resets?.duration_since(self.now).ok()).map(text::age);
        let burn = self
            .open
            .account()
            .filter(|_| is_timed || self.nav.view == View::Overview)
            .map(|it| it.burn_of(&self.open.run, self.now));
        (running.map(state).collect::<Vec<_>>(), wait, burn)
    }

    pub(super) fn usage_changed(&mut self, usage: Arc<Usage>) {
        let before = self.open.usage.replace(usage);
        let had_account = before.as_ref().is_some_and(|before| before.account.is_some());
        if let Some((before, now)) =
            before.as_ref().and_then(|it| it.account.as_ref()).zip(self.open.account())
        {
            self.announce(news(before, now, &self.clock()));
        }
        self.open.was_stalled &= self.stalled_for().is_some();
        if had_account != self.open.account().is_some() {
            let view = if had_account { View::Agents } else { View::Subagents };
            self.nav.choose_for_tab(view);
            // Someone who has jumped to an agent, or is reading one, stays there.
            let is_browsing =
                self.nav.history.is_empty() && self.list().cursor <= 1 && self.overlay.is_none();
            if self.nav.view.tab() == Some(View::Agents) && (had_account || is_browsing) {
                self.show(view);
            }
        }
        self.refresh(self.nav.tab() == Some(View::Agents));
    }
}

fn news(before: &Account, now: &Account, clock: &Clock) -> Vec<News> {
    let mut news = Vec::new();
    match (before.stopped_by(), now.stopped_by()) {
        (old, Some(hit)) if old.is_none_or(|old| old.resets != hit.resets) => {
            news.push(News::general(
                NewsKind::Limit,
                format!("stopped at the {}", outline::limit(hit, clock)),
            ));
        }
        (Some(_), None) => news.push(News::general(NewsKind::Other, "the agent has gone on after its limit")),
        _ => {}
    }
    let new_unwrapped = now.shell.unwrapped.saturating_sub(before.shell.unwrapped) as usize;
    let about = |id: Option<&UntrustedText>, text| News {
        kind: NewsKind::Warning,
        text,
        subject: id.cloned().map(Subject::Subagent),
    };
    news.extend(now.unwrapped.iter().rev().take(new_unwrapped.min(5)).rev().map(|call| {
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
