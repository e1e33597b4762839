//! How an agent's work stands.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::job::{Credential, Job, TaskKind, caps_label};
use crate::agent::Agent;
use crate::agent::gateway::Caps;
use crate::agent::usage::spend::{Spend, Tokens};
use crate::base::text::UntrustedText;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Running,
    Complete,
    Stopped,
    Capped,
    /// At a usage limit or a rate limit of the model's maker.
    Limited,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub task: TaskKind,
    pub state: State,
    /// Why it has ended, or what holds it up while it runs.
    pub reason: Option<UntrustedText>,
    pub agent: Agent,
    pub run: PathBuf,
    pub target: PathBuf,
    pub credential: Credential,
    pub spent: Spend,
    pub caps: Caps,
    /// The agent has been told to finish.
    pub is_finishing: bool,
    pub refused_hosts: Vec<UntrustedText>,
    /// What the gateway refused.
    pub refused_requests: Vec<UntrustedText>,
    pub last_words: Option<UntrustedText>,
    /// When the supervisor goes on by itself after a limit.
    pub resumes_at: Option<Timestamp>,
    /// The supervisor's process id, while there is one.
    pub supervisor: Option<u32>,
}

/// `audit status --json`.
#[derive(Serialize)]
pub struct Report<'a> {
    state: State,
    cost_usd: Option<f64>,
    max_cost_usd: Option<f64>,
    tokens: Tokens,
    refused_hosts: &'a [UntrustedText],
    task: TaskKind,
    max_tokens: Option<u64>,
    cost_is_exact: bool,
    reason: Option<&'a UntrustedText>,
    finishing: bool,
    credential: Credential,
    refused_requests: &'a [UntrustedText],
    last_words: Option<&'a UntrustedText>,
    resumes_at: Option<Timestamp>,
    agent: Agent,
    run: &'a Path,
    target: &'a Path,
    pid: Option<u32>,
}

impl Status {
    pub(super) fn not_started(job: &Job) -> Self {
        Self {
            task: job.task.kind(),
            state: State::Stopped,
            reason: Some("the agent has not been started".into()),
            agent: job.agent,
            run: job.run.clone(),
            target: job.target.clone(),
            credential: job.credential,
            spent: Spend::default(),
            caps: job.caps,
            is_finishing: false,
            refused_hosts: Vec::new(),
            refused_requests: Vec::new(),
            last_words: None,
            resumes_at: None,
            supervisor: None,
        }
    }

    /// "running, told to finish", or "capped: the cap is reached".
    pub fn summary(&self) -> String {
        let is_finishing = self.is_finishing && self.state == State::Running;
        let finishing = if is_finishing { ", told to finish" } else { "" };
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let resumes = self.resumes_at.map(|time| format!("; goes on at {}", time.strftime("%H:%M UTC")));
        format!("{}{finishing}{reason}{}", self.state, resumes.unwrap_or_default())
    }

    /// "$12.40 of $150.00", with tokens where they are capped or nothing has a price.
    pub fn spending(&self) -> String {
        let cost = self.spent.dollars().map(|_| self.spent.cost_label());
        let tokens = format!("{} tokens", self.spent.tokens_label());
        let spent = match (cost, self.caps.max_cost, self.caps.max_tokens) {
            (Some(cost), _, None) => cost,
            (Some(cost), Some(_), Some(_)) => format!("{cost} and {tokens}"),
            _ => tokens,
        };
        caps_label(self.caps).map_or(format!("{spent}, no cap"), |caps| format!("{spent} of {caps}"))
    }
}

impl<'a> Report<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self {
            state: status.state,
            cost_usd: status.spent.dollars(),
            max_cost_usd: status.caps.max_cost,
            tokens: status.spent.tokens,
            refused_hosts: &status.refused_hosts,
            task: status.task,
            max_tokens: status.caps.max_tokens,
            cost_is_exact: status.credential == Credential::Outside && !status.spent.cost_is_lower_bound(),
            reason: status.reason.as_ref(),
            finishing: status.is_finishing,
            credential: status.credential,
            refused_requests: &status.refused_requests,
            last_words: status.last_words.as_ref(),
            resumes_at: status.resumes_at,
            agent: status.agent,
            run: &status.run,
            target: &status.target,
            pid: status.supervisor,
        }
    }
}
