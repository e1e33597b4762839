//! The contained agent: starting an audit or `settle`, and watching, stopping and resuming it.

use std::sync::Arc;

use super::action::Action;
use super::event::Effect;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::{App, NoticeKind};
use crate::agent::contained::{Credential, State, Status, TaskKind, caps_label};
use crate::agent::gateway::{self, Caps};
use crate::audit::run::feed::{News, NewsKind};
use crate::audit::run::locate::Location;
use crate::base::outline::Outline;
use crate::base::text::{self, UntrustedText};
use crate::review::settle::Selection;

#[derive(Debug)]
pub enum Wish {
    /// Of this run's target.
    Audit(Location),
    Settle(Selection),
}

/// A job that is planned and proven, and waits for a cap and for consent.
#[derive(Clone)]
pub struct Offer {
    pub task: TaskKind,
    pub summary: Outline,
    /// Those of the last job on the same target.
    pub caps: Caps,
}

/// What a cap is asked for.
#[derive(Clone)]
pub enum CapFor {
    Start(Offer),
    Resume(TaskKind, Caps),
}

impl CapFor {
    fn caps(&self) -> Caps {
        let (Self::Start(Offer { caps, .. }) | Self::Resume(_, caps)) = self;
        *caps
    }

    /// A job that is capped by tokens alone may use a model that has no price.
    pub fn is_in_tokens(&self) -> bool {
        matches!(self.caps(), Caps { max_cost: None, max_tokens: Some(_) })
    }
}

pub fn title(task: TaskKind) -> &'static str {
    match task {
        TaskKind::Audit => "Audit",
        TaskKind::Settle => "Settle",
    }
}

/// All of a status but its state and spending, with labels. Each value is cut to `length` characters.
pub fn details(status: &Status, length: usize) -> impl Iterator<Item = (&'static str, String)> {
    let list = |items: &[UntrustedText]| Vec::from_iter(items.iter().map(ToString::to_string)).join(", ");
    let is_inside = status.credential == Credential::Inside;
    let all = [
        (
            "Login",
            if is_inside { "inside the container; spending goes by its transcripts" } else { "" }.into(),
        ),
        ("Refused", list(&status.refused_hosts)),
        ("Not sent", list(&status.refused_requests)),
        ("Last words", list(status.last_words.as_slice())),
    ];
    let shorten = move |(label, value): (_, String)| (label, text::shorten(&value, length).into_owned());
    all.into_iter().filter(|(_, value)| !value.is_empty()).map(shorten)
}

impl App {
    pub(super) fn why_agent_cannot(&self, action: Action) -> Option<String> {
        let Some(status) = &self.open.agent else {
            return Some("auditdeck has started no agent on this run".into());
        };
        let reason = match (action, status.supervisor.is_some()) {
            (Action::StopAgent, false) => "the agent is not running",
            (Action::ResumeAgent, true) if status.state == State::Running => "the agent is running",
            (Action::ResumeAgent | Action::RaiseCap, _) if status.state == State::Complete => {
                "its work is complete"
            }
            _ => return None,
        };
        Some(reason.into())
    }

    pub(super) fn plan_audit(&mut self) {
        let chosen = self.selected_listing().map_or(&self.open.run.location, |it| &it.location);
        self.plan_agent(Wish::Audit(chosen.clone()));
    }

    pub(super) fn plan_settling(&mut self) {
        self.plan_agent(Wish::Settle(match self.shows_marks() {
            true if !self.nav.marks.is_empty() => Selection::Records(self.chosen_records()),
            true if !self.list().filter.is_empty() => Selection::LeadsMatching(self.list().filter.clone()),
            _ => Selection::OpenLeads,
        }));
    }

    fn plan_agent(&mut self, wish: Wish) {
        self.open.is_planning_agent = true;
        self.notify(NoticeKind::Done, "proving the sandbox and the container…");
        self.effects.push(Effect::PlanAgent(wish));
    }

    pub(super) fn agent_planned(&mut self, task: TaskKind, offer: anyhow::Result<Offer>) {
        if !std::mem::take(&mut self.open.is_planning_agent) {
            return;
        }
        self.notice = None;
        let is_busy = self.overlay.is_some() || self.launcher.is_some() || self.focused_pane().is_some();
        match offer {
            Err(error) if is_busy => self.notify_result(Err(error)),
            Ok(_) if is_busy => {
                self.notify(NoticeKind::Refused, "no agent was started, since you went on to something else")
            }
            Ok(offer) => self.ask_for_cap(CapFor::Start(offer)),
            Err(error) => {
                let mut subject = Outline::default();
                format!("{error:#}").lines().for_each(|line| subject.text(line));
                let menu = Menu::keyed(
                    format!("{}: cannot start", title(task)),
                    vec![Entry::new('n', "Close", Choice::Nothing)],
                );
                self.overlay = Some(Overlay::Menu(menu.below(subject)));
            }
        }
    }

    fn ask_for_cap(&mut self, purpose: CapFor) {
        let Caps { max_cost, max_tokens } = purpose.caps();
        let draft = max_cost.map(|it| it.to_string()).or(max_tokens.map(|it| it.to_string()));
        self.overlay = Some(Overlay::Prompt(Prompt::new(&draft.unwrap_or_default(), Question::Cap(purpose))));
    }

    pub(super) fn take_cap(&mut self, purpose: CapFor, answer: &str) {
        let caps = match purpose.is_in_tokens() {
            true => gateway::parse_tokens(answer).map(|it| Caps { max_tokens: Some(it), ..purpose.caps() }),
            false => gateway::parse_dollars(answer).map(|it| Caps { max_cost: Some(it), ..purpose.caps() }),
        };
        match (caps, purpose) {
            (Err(error), purpose) => {
                self.notify(NoticeKind::Refused, error.to_string());
                self.overlay = Some(Overlay::Prompt(Prompt::new(answer, Question::Cap(purpose))));
            }
            (Ok(caps), CapFor::Resume(task, _)) => self.resume_agent(task, caps),
            (Ok(caps), CapFor::Start(Offer { task, summary, .. })) => {
                let start =
                    format!("Start the agent, and spend up to {}", caps_label(caps).unwrap_or_default());
                let entries = vec![
                    Entry::new('n', "Start nothing", Choice::Nothing),
                    Entry {
                        aside: "what it reads goes to the model's maker".into(),
                        ..Entry::new('y', start, Choice::StartAgent(caps))
                    },
                ];
                self.overlay = Some(Overlay::Menu(Menu::keyed(title(task), entries).below(summary)));
            }
        }
    }

    pub(super) fn start_agent(&mut self, caps: Caps) {
        self.notify(NoticeKind::Done, "starting the agent…");
        self.effects.push(Effect::StartAgent(caps));
    }

    fn resume_agent(&mut self, task: TaskKind, caps: Caps) {
        self.notify(NoticeKind::Done, "resuming the agent…");
        self.effects.push(Effect::ResumeAgent(task, caps));
    }

    pub(super) fn control_agent(&mut self, action: Action) {
        let Some(status) = self.open.agent.clone() else { return };
        let is_at_cap = status.caps.level(&status.spent) == gateway::Level::Reached;
        match action {
            Action::StopAgent => {
                self.notify(NoticeKind::Done, "stopping the agent…");
                self.effects.push(Effect::StopAgent(status.task));
            }
            Action::ResumeAgent if !is_at_cap => self.resume_agent(status.task, Caps::default()),
            Action::ResumeAgent | Action::RaiseCap => {
                self.ask_for_cap(CapFor::Resume(status.task, status.caps))
            }
            _ => self.overlay = Some(Overlay::Menu(self.agent_menu(&status))),
        }
    }

    fn agent_menu(&self, status: &Status) -> Menu {
        let entry = |key, label, action| {
            let why = self.why_disabled(action);
            Entry {
                disabled: why.is_some(),
                aside: why.unwrap_or_default(),
                ..Entry::new(key, label, Choice::Action(action))
            }
        };
        let entries = vec![
            Entry::new('n', "Close", Choice::Nothing),
            entry('s', "Stop", Action::StopAgent),
            entry('r', "Resume", Action::ResumeAgent),
            entry('c', "Change the cap, and go on", Action::RaiseCap),
        ];
        let mut subject = Outline::default();
        subject.field("State", status.summary());
        subject.field("Spent", status.spending());
        details(status, 1000).for_each(|(label, value)| subject.field(label, value));
        Menu::keyed(format!("{}: {}", title(status.task), status.agent), entries).below(subject)
    }

    pub(super) fn agent_status_changed(&mut self, status: Option<Arc<Status>>) {
        let before = std::mem::replace(&mut self.open.agent, status.clone());
        if let Some((before, now)) = before.zip(status) {
            self.announce(news(&before, &now));
            if before.supervisor.is_some() && now.supervisor.is_none() {
                let kind = if matches!(now.state, State::Complete | State::Stopped) {
                    NoticeKind::Done
                } else {
                    NoticeKind::Failed
                };
                self.notify(kind, format!("{}: {}", now.task, now.summary()));
            }
        }
        self.revision += 1;
    }
}

fn news(before: &Status, now: &Status) -> Vec<News> {
    let refused = now.refused_hosts.iter().filter(|host| !before.refused_hosts.contains(host));
    let mut news = Vec::from_iter(
        refused.map(|host| News::general(NewsKind::Warning, format!("refused the host {host}"))),
    );
    if (before.task, before.state, before.is_finishing) != (now.task, now.state, now.is_finishing) {
        let kind = match (now.state, now.task) {
            (State::Capped | State::Limited, _) => NewsKind::Limit,
            (State::Failed, _) => NewsKind::Stalled,
            // The end of an audit is announced from its run.
            (State::Complete, TaskKind::Settle) => NewsKind::Ended,
            _ => NewsKind::Other,
        };
        news.push(News::general(kind, format!("{}: {}", now.task, now.summary())));
    }
    news
}
