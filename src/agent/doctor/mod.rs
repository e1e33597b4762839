//! Whether this machine is ready for a sandboxed audit, and how to fix what is not.
//!
//! Nothing here changes a setting, prints, or runs anything of the target.

mod account;
mod agent;
mod capacity;
mod sandbox;
mod target;
mod tmux;
mod toolchain;
mod ttyd;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;
use strum::IntoEnumIterator;

pub use self::ttyd::INSTALL_TTYD;
use super::Agent;
pub use super::outcome::Outcome;
use super::outcome::quoted;
use crate::base::files::OpenDirectory;
use crate::base::{paths, text};
use crate::sandbox::prepare::{Inventory, Store};
use crate::sandbox::{Attachment, Freshness, Settings, config_file, find_program, policy_file, prove};

#[derive(Serialize)]
pub struct Report {
    pub checks: Vec<Check>,
    pub paths: Paths,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Name {
    Root,
    DockerGroup,
    Agent,
    Node,
    Skill,
    Sandbox,
    Wrapper,
    Policy,
    Hook,
    Toolchain,
    Dependencies,
    TargetHooks,
    Memory,
    Disk,
    Inotify,
    Tmux,
    Ttyd,
    /// A check of one coding agent's own.
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    OfAgent(&'static str),
}

#[derive(Serialize)]
pub struct Check {
    pub name: Name,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// `None` where there is no home directory or no target.
#[derive(Serialize)]
pub struct Paths {
    program: Option<String>,
    target: Option<String>,
    runs: Option<String>,
    config: Option<String>,
    policy: Option<String>,
    data: Option<String>,
    cache: Option<String>,
    log: Option<String>,
    dependencies: Option<String>,
    /// Each agent's directory, by the name of its command.
    #[serde(flatten)]
    agents: BTreeMap<&'static str, Option<String>>,
}

impl Paths {
    fn of(target: Option<&Path>, runs: &Path) -> Self {
        let shown = |path: Option<PathBuf>| path.as_deref().map(text::path);
        Self {
            program: shown(std::env::current_exe().ok()),
            target: target.map(text::path),
            runs: Some(text::path(runs)),
            config: shown(paths::config_dir()),
            policy: shown(Some(policy_file())),
            data: shown(paths::data_dir()),
            cache: shown(paths::cache_dir()),
            log: shown(crate::base::log::file()),
            dependencies: shown(target.and_then(|target| Store::directory(target).ok())),
            agents: Agent::iter()
                .map(Agent::program)
                .map(|it| (it.command(), shown(it.directory())))
                .collect(),
        }
    }

    pub fn labelled(&self) -> impl Iterator<Item = (String, &str)> {
        let all = [
            ("program", &self.program),
            ("target", &self.target),
            ("runs", &self.runs),
            ("config", &self.config),
            ("policy", &self.policy),
            ("data", &self.data),
            ("cache", &self.cache),
            ("log", &self.log),
            ("dependencies", &self.dependencies),
        ];
        let agents = Agent::iter().map(|agent| (agent.to_string(), &self.agents[agent.program().command()]));
        let all = all.into_iter().map(|(label, path)| (label.into(), path)).chain(agents);
        all.filter_map(|(label, path)| Some((label, path.as_deref()?)))
    }
}

/// The repository to be audited.
pub struct Target {
    root: PathBuf,
    directory: OpenDirectory,
    inventory: Inventory,
}

impl Target {
    pub fn open(given: &Path) -> anyhow::Result<Self> {
        let open = || {
            let root = given.canonicalize()?;
            paths::off_limits(&root).map_or(Ok(()), Err)?;
            let directory = OpenDirectory::open(&root)?;
            anyhow::Ok(Self { inventory: Inventory::of(&directory)?, root, directory })
        };
        open().map_err(|cause| anyhow::anyhow!("{} cannot be a target: {cause}", text::path(given)))
    }
}

/// Blocks for the seconds that the sandbox's probes take.
pub fn examine(target: Option<&Target>, runs: &Path) -> Report {
    let root = target.map(|target| target.root.as_path());
    // The sandbox that an agent gets, since that is the one that the audit depends on.
    let settings = Settings::load(root, Settings::drop_in_flags());
    let has_consent = settings.as_ref().is_ok_and(Settings::allows_weaker_limits);
    let proven = settings.and_then(|settings| prove(&settings, Attachment::Pipes, Freshness::Fresh));
    let proof = proven.as_ref().ok().map(|proven| proven.proof());
    let limits = proof.map(|proof| proof.limits).unwrap_or_default();
    let (groups, agents) = (account::Groups::of_user(), agent::on_path(root));
    let of_target = |check: &dyn Fn(&Target) -> Outcome| {
        let absent = || Outcome::unevaluated("there is no target", "Run `auditdeck doctor TARGET`.");
        target.map_or_else(absent, check)
    };
    let checks = [
        (Name::Root, account::root(groups.as_ref())),
        (Name::DockerGroup, account::docker_group(groups.as_ref())),
        (Name::Agent, agent::agent(&agents)),
        (Name::Node, agent::node(root)),
        (Name::Skill, agent::skill(&agents)),
        (Name::Sandbox, sandbox::proof(&proven, has_consent, root)),
        (Name::Wrapper, sandbox::wrapper(proof)),
        (Name::Policy, sandbox::policy()),
        (Name::Hook, of_target(&|target| agent::hook(&agents, &target.root))),
        (Name::Toolchain, of_target(&|target| toolchain::check(target, proven.as_ref().ok()))),
        (Name::Dependencies, of_target(&|target| target::dependencies(target, proof))),
        (Name::TargetHooks, of_target(&target::agent_files)),
        (Name::Memory, capacity::memory(&limits)),
        (Name::Disk, capacity::disk(&limits, runs)),
        (Name::Inotify, capacity::inotify()),
        (Name::Tmux, tmux::check(root)),
        (Name::Ttyd, ttyd::check(root)),
    ];
    let of_agents = agents.iter().filter_map(|(agent, _)| agent.program().check(runs));
    let of_agents = of_agents.map(|(name, outcome)| (Name::OfAgent(name), outcome));
    Report {
        checks: checks.into_iter().chain(of_agents).map(|(name, outcome)| Check { name, outcome }).collect(),
        paths: Paths::of(root, runs),
    }
}

/// A program on `PATH` that is not the target's, started where it finds no file of the target.
fn host_program(name: &str, target: Option<&Path>) -> Option<Command> {
    let mut command = Command::new(find_program(name, false, target)?);
    command.current_dir("/").env("PATH", paths::absolute_search_path());
    Some(command)
}

fn config_name() -> String {
    config_file().map_or("sandbox.toml".into(), |file| text::path(&file))
}

/// Lists the first few items, and says how many more there are.
fn abbreviated_list(items: &[String]) -> String {
    const SHOWN: usize = 8;
    let more = items.len().saturating_sub(SHOWN);
    let first = items[..items.len() - more].join(", ");
    if more > 0 { format!("{first} and {more} more") } else { first }
}
