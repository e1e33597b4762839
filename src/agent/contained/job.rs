//! What an agent is to do, and with what. It is stored, so it never holds a credential.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::agent::Agent;
use crate::agent::gateway::{ApiKey, Caps, KeyError, Upstream};
use crate::agent::skill::{self, State};
use crate::agent::usage::spend::{compact, dollars};
use crate::base::text::{self, UntrustedText};
use crate::sandbox::network::routes::{Endpoint, PublicEndpoint, Rules};
use crate::sandbox::{self, LimitChoices, Limits};

/// What the operator may choose. Everything has a default.
#[derive(Clone, Default)]
pub struct Choices {
    pub agent: Option<Agent>,
    pub program: Option<PathBuf>,
    pub model: Option<String>,
    pub upstream: Option<Upstream>,
    pub allow: Vec<PublicEndpoint>,
    pub allow_private: Vec<Endpoint>,
    pub caps: Caps,
    pub subscription: bool,
    pub resume_after_limit: bool,
    pub allow_weaker_limits: bool,
    pub limits: LimitChoices,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub agent: Agent,
    /// Its symlinks are resolved at each start, so that a resume follows an upgrade. `None` only for a check.
    pub program: Option<PathBuf>,
    /// Only an audit needs it.
    pub skill: Option<PathBuf>,
    pub model: Option<String>,
    pub upstream: Option<Upstream>,
    pub credential: Credential,
    pub allow: Vec<PublicEndpoint>,
    pub allow_private: Vec<Endpoint>,
    pub caps: Caps,
    pub resume_after_limit: bool,
    pub allow_weaker_limits: bool,
    pub limits: Limits,
    pub target: PathBuf,
    pub run: PathBuf,
    pub earlier_runs: Vec<PathBuf>,
    pub task: Task,
    pub request: String,
    /// Files that the request names, each with its text. They are stored beside it.
    #[serde(skip)]
    pub attachments: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// An API key, which only the gateway has.
    Outside,
    /// A subscription's login, which the agent holds.
    Inside,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// The agent writes the run, and is done when the run says that it is complete.
    Audit,
    /// The run is read-only, and the agent is done when it exits with 0. Its drafts are then judged.
    Settle(Settling),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settling {
    pub drafts: PathBuf,
    pub leads: Vec<UntrustedText>,
    /// Where the runs of all repositories are.
    pub root: PathBuf,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskKind {
    Audit,
    Settle,
}

impl Task {
    pub fn kind(&self) -> TaskKind {
        match self {
            Self::Audit => TaskKind::Audit,
            Self::Settle(_) => TaskKind::Settle,
        }
    }
}

impl Choices {
    /// The one that the program's name or the only key points to, else the usual one, else one that is installed.
    fn agent(&self) -> Agent {
        let name = self.program.as_deref().and_then(Path::file_name);
        let named = Agent::iter().find(|agent| name.is_some_and(|name| name == agent.program().command()));
        let fitness = |agent: &Agent| {
            let is_installed = sandbox::find_program(agent.program().command(), false, None).is_some();
            (is_installed, ApiKey::from_environment(*agent).is_ok(), *agent == Agent::usual())
        };
        self.agent.or(named).or_else(|| Agent::iter().rev().max_by_key(fitness)).unwrap_or_default()
    }
}

impl Job {
    /// A job on `target`, a canonical path, that still lacks its run and its request. The error says what to do
    /// about each missing part.
    pub fn new(choices: Choices, target: &Path, task: Task) -> anyhow::Result<Self> {
        let given = choices.program.clone();
        let mut job = Self::for_check(choices, target);
        let program = find_program(job.agent, given, target);
        let skill = matches!(task, Task::Audit).then(|| find_skill(job.agent)).transpose();
        let credential = job.require_credential();
        let faults = [program.as_ref().err(), skill.as_ref().err(), credential.as_ref().err()];
        let faults: Vec<_> = faults.into_iter().flatten().map(|fault| format!("{fault:#}")).collect();
        ensure!(faults.is_empty(), faults.join("\n"));
        (job.program, job.skill, job.task) = (program.ok(), skill.ok().flatten(), task);
        Ok(job)
    }

    /// Enough to probe the container, which needs no agent, key or skill.
    pub fn for_check(choices: Choices, target: &Path) -> Self {
        let agent = choices.agent();
        let has_only_login = login_token(agent).is_some() && ApiKey::from_environment(agent).is_err();
        let is_inside = choices.subscription || has_only_login;
        Self {
            agent,
            program: None,
            skill: None,
            model: choices.model,
            upstream: choices.upstream,
            credential: if is_inside { Credential::Inside } else { Credential::Outside },
            allow: choices.allow,
            allow_private: choices.allow_private,
            caps: choices.caps,
            resume_after_limit: choices.resume_after_limit,
            allow_weaker_limits: choices.allow_weaker_limits,
            limits: Limits::for_agent(choices.limits),
            target: target.to_owned(),
            run: PathBuf::new(),
            earlier_runs: Vec::new(),
            task: Task::Audit,
            request: String::new(),
            attachments: Vec::new(),
        }
    }

    /// What another job needs to use the same agent in the same way.
    pub fn choices(self) -> Choices {
        let Limits { memory, processes, wall_clock, .. } = self.limits;
        Choices {
            agent: Some(self.agent),
            program: self.program,
            model: self.model,
            upstream: self.upstream,
            allow: self.allow,
            allow_private: self.allow_private,
            caps: self.caps,
            subscription: self.credential == Credential::Inside,
            resume_after_limit: self.resume_after_limit,
            allow_weaker_limits: self.allow_weaker_limits,
            limits: LimitChoices {
                memory: Some(memory),
                processes: Some(processes),
                wall_clock: Some(wall_clock),
                ..LimitChoices::default()
            },
        }
    }

    /// The key, unless the agent has a login of its own.
    pub(super) fn require_credential(&self) -> anyhow::Result<Option<ApiKey>> {
        if self.credential == Credential::Inside {
            return Ok(None);
        }
        match ApiKey::from_environment(self.agent) {
            Err(KeyError::Missing(variable)) => bail!(
                "there is no API key for {}: set {variable}, or start with --subscription to sign in instead",
                self.agent
            ),
            key => Ok(Some(key?)),
        }
    }

    /// Whether the agent would have to sign in, in a new home directory.
    pub fn lacks_login(&self) -> bool {
        self.credential == Credential::Inside && login_token(self.agent).is_none()
    }

    pub(super) fn writable(&self) -> &Path {
        match &self.task {
            Task::Audit => &self.run,
            Task::Settle(settling) => &settling.drafts,
        }
    }

    /// The settings of the sandbox that the broker launches.
    pub(super) fn sandbox_settings(&self) -> Result<sandbox::Settings, sandbox::Error> {
        let allow_weaker_limits = self.allow_weaker_limits.then_some(true);
        let flags = sandbox::Choices { allow_weaker_limits, ..sandbox::Settings::drop_in_flags() };
        sandbox::Settings::load(Some(&self.target), flags)
    }

    /// What the proxy lets through. An agent with a login of its own reaches its maker that way.
    pub(super) fn rules(&self) -> anyhow::Result<Rules> {
        let (mut public, mut private) = (self.allow.clone(), self.allow_private.clone());
        match (self.credential, &self.upstream) {
            (Credential::Outside, _) => {}
            (Credential::Inside, Some(upstream)) => private.push(Endpoint::of_url(&upstream.to_string())?.0),
            (Credential::Inside, None) => {
                for host in self.agent.launcher().subscription().hosts {
                    public.push(host.parse()?);
                }
            }
        }
        Ok(Rules::new(public, private))
    }

    /// What the operator is shown before agreeing, as labelled lines.
    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let program = self.program.as_deref().map(text::path).unwrap_or_default();
        let model = self.model.as_deref().map_or("its default model".into(), text::one_line);
        let upstream = self.upstream.clone().unwrap_or_else(|| Upstream::of_maker(self.agent));
        let hosts = self.rules().map(|rules| rules.to_string()).unwrap_or_default();
        let (credential, network) = match self.credential {
            Credential::Outside => (
                format!("{}, which stays outside the container", ApiKey::variable(self.agent)),
                format!(
                    "{upstream} through the gateway; {}",
                    if hosts.is_empty() { "no other host" } else { &hosts }
                ),
            ),
            Credential::Inside => ("a subscription's login, which is inside the container".into(), hosts),
        };
        let Limits { memory, processes, wall_clock, .. } = self.limits;
        vec![
            ("Target", format!("{}, read-only", text::path(&self.target))),
            ("Agent", format!("{} at {program}, with {model}", self.agent)),
            ("Credential", credential),
            ("Network", network),
            (
                "Limits",
                format!("{memory} of memory, {processes} processes, {}", text::age(wall_clock.duration())),
            ),
            ("Cap", caps_label(self.caps).unwrap_or("none".into())),
        ]
    }
}

/// "$150.00", "2.0M tokens" or both. `None` without a cap.
pub fn caps_label(caps: Caps) -> Option<String> {
    let tokens = caps.max_tokens.map(|tokens| format!("{} tokens", compact(tokens)));
    caps.max_cost.map(dollars).into_iter().chain(tokens).reduce(|cost, tokens| format!("{cost} or {tokens}"))
}

/// The variable that holds a subscription's login, and its value.
pub fn login_token(agent: Agent) -> Option<(&'static str, String)> {
    let variable = agent.launcher().subscription().token_variable?;
    Some((variable, env::var(variable).ok().filter(|token| !token.trim().is_empty())?))
}

fn find_program(agent: Agent, given: Option<PathBuf>, target: &Path) -> anyhow::Result<PathBuf> {
    let command = agent.program().command();
    let Some(given) = given else {
        return sandbox::find_program(command, false, Some(target)).ok_or_else(|| {
            anyhow!("{agent} is not installed: put `{command}` on PATH, or name it with --program")
        });
    };
    let on_path = given.to_str().filter(|name| !name.contains('/') && !given.exists());
    let path = on_path.and_then(|name| sandbox::find_program(name, false, Some(target))).unwrap_or(given);
    let flag = format!("--program {}", text::path(&path));
    let resolved = path.canonicalize().with_context(|| flag.clone())?;
    ensure!(!resolved.starts_with(target), "{flag}: it lies in the target");
    ensure!(sandbox::is_program(&resolved), "{flag}: it is not an executable file");
    Ok(std::path::absolute(path)?)
}

fn find_skill(agent: Agent) -> anyhow::Result<PathBuf> {
    let status = skill::status(agent)?;
    ensure!(
        status.state != State::Absent && status.path.is_dir(),
        "the security-audit skill is not installed for {agent}: run `auditdeck skill install --agent {}`",
        agent.program().command()
    );
    Ok(status.path)
}
