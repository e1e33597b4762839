//! The `PreToolUse` hook of Claude Code and Codex: a guard rail that sends shell calls to the wrapper. It is no boundary.

mod advice;

pub mod settings;

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::agent::shell_line::{HostCommand, Line};
use crate::agent::{Agent, skill};
use crate::base::paths;

pub(super) const EVENT: &str = "PreToolUse";

/// What the agent sends, as far as it matters.
#[derive(Deserialize)]
pub struct Event {
    hook_event_name: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: String,
    #[serde(default)]
    tool_input: Input,
}

#[derive(Default, Deserialize)]
struct Input {
    command: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    hook_specific_output: Decision,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    hook_event_name: &'static str,
    permission_decision: &'static str,
    permission_decision_reason: String,
}

/// `None` lets the call go on to the user's own permission rules. No `targets` means everywhere.
pub fn judge(event: &Event, targets: &[PathBuf]) -> Option<Denial> {
    let is_before = event.hook_event_name.as_deref().is_none_or(|name| name == EVENT);
    let is_shell = is_before
        && Agent::iter().any(|agent| agent.program().shell_tools().contains(&event.tool_name.as_str()));
    let command = event.tool_input.command.as_deref().filter(|_| is_shell)?;
    let directory = event.cwd.as_deref().filter(|directory| directory.is_absolute()).map(resolved);
    let target = match targets {
        [] => directory.clone(),
        _ => Some(innermost(targets, directory.as_deref()?)?),
    };
    let line = Line::parse(command);
    let location =
        advice::Location { target: target.unwrap_or(".".into()), directory: directory.unwrap_or(".".into()) };
    let host_command = line.host_command().cloned().or_else(|| false_validator(&line, &location))?;
    let permission_decision_reason = advice::reason(command, &line, &host_command, &location);
    let decision =
        Decision { hook_event_name: EVENT, permission_decision: "deny", permission_decision_reason };
    Some(Denial { hook_specific_output: decision })
}

/// Finds a script of the target's that only has a validator's name. A copy of the skill in the target does not count.
fn false_validator(line: &Line, location: &advice::Location) -> Option<HostCommand> {
    let mut scripts = line.validators().iter().map(|path| location.find(path));
    let is_skills = |script: &Path| script.parent().is_some_and(|directory| directory.ends_with(skill::NAME));
    let script = scripts.find(|it| it.starts_with(&location.target) && it.is_file() && !is_skills(it))?;
    Some(HostCommand {
        words: vec!["node".into(), script.to_string_lossy().into_owned()],
        directory: String::new(),
    })
}

fn innermost(targets: &[PathBuf], directory: &Path) -> Option<PathBuf> {
    let holders =
        targets.iter().map(|target| resolved(target)).filter(|target| directory.starts_with(target));
    holders.max_by_key(|target| target.components().count())
}

/// An absolute path with symlinks resolved, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = paths::expand_home(path);
    let mut whole = PathBuf::new();
    let mut exists = true;
    for part in std::path::absolute(&path).unwrap_or(path).components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            _ => whole.push(part),
        }
        match exists.then(|| whole.canonicalize()) {
            Some(Ok(real)) => whole = real,
            _ => exists = false,
        }
    }
    whole
}
