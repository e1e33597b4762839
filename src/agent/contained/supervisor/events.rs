//! What the supervisor hears and sees while the agent works, and what it makes of that.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Supervisor;
use crate::agent::contained::control::Order;
use crate::agent::contained::ending::Limit;
use crate::agent::contained::status::State;
use crate::agent::gateway::{self, ApiKey, Level};
use crate::agent::launcher::Said;
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::network::proxy;
use crate::sandbox::{self, Outcome};

/// With less room, what the agent is paid for could not be written.
const MIN_FREE_BYTES: u64 = 256 << 10;
/// Told to wait longer than this, an agent is paused rather than left waiting.
const MAX_RETRY_WAIT: Duration = Duration::from_mins(5);
const MAX_LISTED_REFUSALS: usize = 50;
const REFUSAL_LOG: &str = "refused.log";
const MAX_LOG_BYTES: u64 = 1 << 20;

pub enum Event {
    Gateway(gateway::Event),
    Proxy(proxy::Failure),
    Said(Said),
    Order(Order),
    /// So many of the drafts have been run.
    Judged {
        done: usize,
        all: usize,
    },
    Ended(Result<Outcome, sandbox::Error>),
}

/// What has gone wrong since the agent was last started.
#[derive(Default)]
pub struct Trouble {
    /// The agent has to end, with this state and reason.
    pub interruption: Option<(State, String)>,
    /// When the gateway first refused a request at the cap.
    pub refused_at_cap: Option<Instant>,
    pub limit: Option<Limit>,
    pub upstream: Option<String>,
    pub error: Option<String>,
}

impl Supervisor<'_> {
    pub(super) fn handle(&mut self, event: Event) {
        match event {
            Event::Gateway(event) => self.hear_gateway(event),
            Event::Proxy(failure) => self.hear_proxy(failure),
            Event::Said(Said::Words(words)) => self.status.last_words = Some(words.into()),
            Event::Said(Said::Error(error)) => self.trouble.error = Some(error),
            Event::Order(Order::Stop) => {
                (self.status.resumes_at, self.was_stopped) = (None, true);
                self.interrupt(State::Stopped, "the operator stopped it".into());
            }
            Event::Order(Order::GoOn(caps)) => {
                (self.job.caps, self.status.caps) = (caps, caps);
                (self.status.resumes_at, self.trouble.refused_at_cap) = (None, None);
                self.servers.gateway.iter().for_each(|gateway| gateway.set_caps(caps));
            }
            Event::Judged { done, all } => {
                self.status.reason = Some(format!("{done} of the agent's {all} PoCs have run").into());
            }
            Event::Order(Order::Report) | Event::Ended(_) => {}
        }
    }

    /// The first reason counts.
    pub(super) fn interrupt(&mut self, state: State, reason: String) {
        self.trouble.interruption.get_or_insert((state, reason));
    }

    fn hear_gateway(&mut self, event: gateway::Event) {
        match event {
            gateway::Event::Metered(total) => {
                // A response that was cut is metered too, and does not show that the API is well again.
                if total.unfinished == std::mem::replace(&mut self.unfinished, total.unfinished) {
                    (self.trouble.upstream, self.trouble.limit, self.status.reason) = (None, None, None);
                }
            }
            gateway::Event::ThreeQuarters => {}
            gateway::Event::CapReached => drop(self.trouble.refused_at_cap.get_or_insert_with(Instant::now)),
            gateway::Event::Refused { reason } => {
                let reason = text::shorten(&reason.to_string(), 300).into_owned();
                self.log_refusal(&format!("a request: {reason}"));
                list(&mut self.status.refused_requests, reason);
            }
            gateway::Event::Unpriced { model } => self.interrupt(State::Failed, unpriced(&model.to_string())),
            gateway::Event::MeterFailed(cause) => {
                self.interrupt(State::Failed, format!("what is spent cannot be recorded: {cause}"));
            }
            gateway::Event::Upstream(failure) => self.hear_upstream(&failure),
        }
    }

    fn hear_upstream(&mut self, failure: &gateway::Failure) {
        self.trouble.upstream = Some(failure.to_string());
        self.status.reason = Some(failure.to_string().into());
        self.trouble.limit = None;
        match *failure {
            // Claude Code would try the same key for minutes.
            gateway::Failure::Status { status: 401, .. } => {
                let variable = ApiKey::variable(self.job.agent);
                self.interrupt(State::Failed, format!("the API rejected the key in {variable} (401)"));
            }
            gateway::Failure::Status { status: 429, retry_after } => {
                let resets = retry_after.and_then(|wait| Timestamp::now().checked_add(wait).ok());
                let limit = Limit { name: "the API's rate limit or quota (429)".into(), resets };
                if retry_after > Some(MAX_RETRY_WAIT) {
                    self.interrupt(State::Limited, limit.reason());
                }
                self.trouble.limit = Some(limit);
            }
            _ => {}
        }
    }

    fn hear_proxy(&mut self, failure: proxy::Failure) {
        match failure {
            proxy::Failure::Refused(endpoint, refusal) => {
                let what = endpoint.as_ref().map_or("a request".into(), ToString::to_string);
                self.log_refusal(&format!("{what}: {refusal}"));
                endpoint.into_iter().for_each(|endpoint| list(&mut self.status.refused_hosts, endpoint.host));
            }
            proxy::Failure::Unreachable(endpoint, cause) => {
                self.trouble.error = Some(format!("cannot reach {endpoint}: {cause}"));
            }
            proxy::Failure::NotAccepted(cause) => {
                tracing::warn!("the proxy cannot accept a connection: {cause}")
            }
        }
    }

    fn log_refusal(&self, what: &str) {
        let append = || {
            let mut log =
                File::options().append(true).create(true).open(self.directory.path().join(REFUSAL_LOG))?;
            let line =
                format!("{:.0} refused {}\n", Timestamp::now(), text::one_line(&text::shorten(what, 600)));
            if log.metadata()?.len() < MAX_LOG_BYTES { log.write_all(line.as_bytes()) } else { Ok(()) }
        };
        append().or_log("record a refusal");
    }

    pub(super) fn look_at_disks(&mut self) {
        let is_full = |dir: &&std::path::Path| {
            rustix::fs::statvfs(*dir).is_ok_and(|it| it.f_bavail.saturating_mul(it.f_frsize) < MIN_FREE_BYTES)
        };
        let full = [self.job.writable(), self.directory.path()].into_iter().find(is_full).map(text::path);
        if let Some(dir) = full {
            self.interrupt(State::Failed, format!("the disk that holds {dir} is full"));
        }
    }

    /// The agent can rewrite its transcripts, so the total is never allowed to fall.
    pub(super) fn read_transcripts(&mut self) {
        let Some((spent, limit)) = self.transcripts.as_mut().and_then(|it| it.read()) else { return };
        if spent.tokens.total() >= self.status.spent.tokens.total() {
            self.status.spent = spent;
        }
        self.trouble.limit = limit;
        if spent.unpriced > 0 && self.job.caps.max_cost.is_some() {
            self.interrupt(State::Failed, unpriced("the model"));
        } else if self.level() == Level::Reached {
            self.interrupt(State::Capped, crate::agent::contained::ending::AT_CAP.into());
        }
    }
}

fn unpriced(model: &str) -> String {
    format!("{model} has no price, so the cap on cost cannot hold; give it one in prices.toml")
}

fn list(listed: &mut Vec<UntrustedText>, item: String) {
    let item = item.into();
    if listed.len() < MAX_LISTED_REFUSALS && !listed.contains(&item) {
        listed.push(item);
    }
}
