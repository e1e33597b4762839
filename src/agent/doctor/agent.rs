//! Checks the coding agent and what it needs: Node, the skill and the hook.

use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use super::{Outcome, abbreviated_list, host_program, quoted};

use crate::agent::Agent;
use crate::agent::hook::settings::{Installation, Settings};
use crate::agent::skill::{self, KNOWN_COMMIT, State};
use crate::base::text;
use crate::sandbox::{Verdict, find_program, output_of};

pub fn on_path(target: Option<&Path>) -> Vec<(Agent, PathBuf)> {
    Agent::iter()
        .filter_map(|agent| Some((agent, find_program(agent.program().command(), false, target)?)))
        .collect()
}

pub fn agent(found: &[(Agent, PathBuf)]) -> Outcome {
    if found.is_empty() {
        let commands = Vec::from_iter(Agent::iter().map(|agent| agent.program().command()));
        let names = Vec::from_iter(Agent::iter().map(|agent| agent.to_string()));
        return Outcome::fail(
            format!("neither {} is on PATH", commands.join(" nor ")),
            format!("Install {}, and put its directory on PATH.", names.join(" or ")),
        );
    }
    let found: Vec<_> =
        found.iter().map(|(agent, path)| format!("{agent} at {}", text::path(path))).collect();
    Outcome::pass(found.join("; "))
}

pub fn node(target: Option<&Path>) -> Outcome {
    let version = host_program("node", target).map(|mut node| output_of(node.arg("--version")));
    let problem = match version {
        Some(Ok(version)) => return Outcome::pass(text::shorten(&version, 60)),
        Some(Err(error)) => format!("node does not start: {error:#}"),
        None => "node is not on PATH".to_owned(),
    };
    Outcome::fail(problem, "The skill's validators need it:").run("sudo apt-get install nodejs")
}

/// One good copy passes, but any modified copy fails, since any of the agents may be used.
pub fn skill(found: &[(Agent, PathBuf)]) -> Outcome {
    let agents = Agent::iter().filter(|agent| found.is_empty() || found.iter().any(|it| it.0 == *agent));
    let mut outcomes: Vec<_> = agents.filter_map(copy_of_skill).collect();
    outcomes.sort_by_key(|it| (it.result != Verdict::Fail, it.result != Verdict::Unevaluated));
    outcomes.into_iter().next().unwrap_or_else(|| {
        let agent = found.first().map_or_else(Agent::usual, |it| it.0);
        Outcome::fail(format!("it is not installed for {agent}"), "Install it:").run(install(agent))
    })
}

fn install(agent: Agent) -> String {
    format!("auditdeck skill install --agent {}", agent.program().command())
}

fn copy_of_skill(agent: Agent) -> Option<Outcome> {
    let state =
        skill::status(agent).map_or_else(|error| State::Unknown { reason: error.to_string() }, |it| it.state);
    let fix = "Install it again, which shows the difference first:";
    Some(match state {
        State::Absent => return None,
        State::Pinned { commit } => {
            let is_known = commit.to_string() == KNOWN_COMMIT;
            let remark = if is_known { "" } else { "; auditdeck was written against another commit" };
            Outcome::pass(format!("unmodified at {} for {agent}{remark}", commit.short()))
        }
        State::Drifted { commit, files } => {
            let files: Vec<_> = files.iter().map(|it| format!("{} ({})", it.path, it.change)).collect();
            Outcome::fail(
                format!("{agent}'s copy differs from {}: {}", commit.short(), abbreviated_list(&files)),
                fix,
            )
            .run(install(agent))
        }
        State::Unknown { reason } => {
            Outcome::unevaluated(format!("{agent}'s copy is of an unknown commit: {reason}"), fix)
                .run(install(agent))
        }
    })
}

/// Judges the agents that have the skill, since either may be asked. If none has it, judges all that are found.
pub fn hook(found: &[(Agent, PathBuf)], target: &Path) -> Outcome {
    let mut agents = Vec::from_iter(found.iter().map(|it| it.0));
    if agents.iter().any(|agent| copy_of_skill(*agent).is_some()) {
        agents.retain(|agent| copy_of_skill(*agent).is_some());
    }
    agents.extend(agents.is_empty().then(Agent::usual));
    let outcomes = agents.iter().map(|agent| {
        hook_problem(*agent, target)
            .unwrap_or_else(|error| Some(Outcome::unevaluated(format!("{error:#}"), "Fix that file.")))
    });
    outcomes.flatten().min_by_key(|it| it.result != Verdict::Fail).unwrap_or_else(|| {
        let names = Vec::from_iter(agents.iter().map(Agent::to_string));
        Outcome::pass(format!("installed for this target in {}", names.join(" and ")))
    })
}

/// `None` if the agent will run the hook.
fn hook_problem(agent: Agent, target: &Path) -> anyhow::Result<Option<Outcome>> {
    let settings = Settings::of(agent)?;
    let is_default = agent == Agent::default() && Agent::usual() == agent;
    let flag = if is_default { String::new() } else { format!(" --agent {}", agent.program().command()) };
    let install = format!("auditdeck hook install{flag} {}", quoted(target));
    let installation = settings.installation(target);
    if installation != Installation::Absent {
        if let Err(error) = agent.program().check_hook_file(&settings) {
            return Ok(Some(Outcome::fail(format!("{error:#}"), "Fix that file.")));
        }
        if let Some(skipped) = agent.program().why_hook_is_skipped(&settings, target)? {
            let outcome =
                Outcome::fail(format!("{agent} skips it without a word: {}", skipped.reason), skipped.fix);
            return Ok(Some(if skipped.needs_install { outcome.run(install) } else { outcome }));
        }
    }
    Ok(Some(match installation {
        Installation::Active => return Ok(None),
        Installation::Absent => Outcome::fail(
            format!("nothing stops {agent} from running target code outside the wrapper"),
            "Install the hook:",
        )
        .run(install),
        Installation::Disabled => Outcome::fail(
            "it is installed, but every hook is off",
            format!("Take disableAllHooks out of {}.", text::path(&settings.path)),
        ),
        Installation::ProgramMissing(path) => {
            Outcome::fail(format!("it calls {}, which is gone", text::path(&path)), "Install it again:")
                .run(install)
        }
    }))
}
