//! `hooks.json` as Codex reads it, and the names and hashes by which it records trust.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::SHELL_TOOL;
use crate::agent::hook::settings::{Settings, is_hook_for, is_own_command};
use crate::agent::hook::{EVENT, resolved};
use crate::base::text;

const EVENT_LABEL: &str = "pre_tool_use";
const DEFAULT_TIMEOUT: u64 = 600;

/// One `PreToolUse` handler, ours or the user's.
pub struct Handler {
    /// Its name under `hooks.state`, which holds its position in the file.
    pub key: String,
    matcher: Option<String>,
    definition: Definition,
}

/// Codex drops the whole file if it does not have this shape.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(default)]
    hooks: BTreeMap<String, Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    #[serde(default)]
    hooks: Vec<Definition>,
}

#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Definition {
    Command(Command),
    McpTool {},
    Prompt {},
    Agent {},
}

/// Here and below, fields are in alphabetical order, which is the order in which Codex hashes them.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
struct Command {
    #[serde(default, rename = "async")]
    is_async: bool,
    command: String,
    #[serde(rename = "statusMessage", skip_serializing_if = "Option::is_none")]
    status_message: Option<String>,
    timeout: Option<u64>,
    #[serde(skip_deserializing, rename = "type")]
    kind: &'static str,
}

#[derive(Serialize)]
struct Identity<'a> {
    event_name: &'static str,
    hooks: [Command; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<&'a str>,
}

/// The handlers with the edits so far.
pub fn handlers(settings: &Settings) -> anyhow::Result<Vec<Handler>> {
    let file: Result<File, _> = serde_json::from_str(&settings.text());
    let mut file = file.with_context(|| format!("Codex ignores all of {}", text::path(&settings.path)))?;
    // Codex resolves symlinks in CODEX_HOME, but not in its default directory, nor the file itself.
    let is_chosen = std::env::var_os("CODEX_HOME").is_some_and(|directory| !directory.is_empty());
    let path = match (settings.path.parent(), settings.path.file_name()) {
        (Some(directory), Some(name)) if is_chosen => resolved(directory).join(name),
        _ => settings.path.components().collect(),
    };
    let mut handlers = Vec::new();
    for (group_index, group) in file.hooks.remove(EVENT).unwrap_or_default().into_iter().enumerate() {
        handlers.extend(group.hooks.into_iter().enumerate().map(|(index, definition)| Handler {
            key: format!("{}:{EVENT_LABEL}:{group_index}:{index}", path.display()),
            matcher: group.matcher.clone(),
            definition,
        }));
    }
    Ok(handlers)
}

impl Handler {
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.matcher, &self.definition) == (&other.matcher, &other.definition)
    }

    pub fn is_hook_for(&self, target: &Path) -> bool {
        self.command().is_some_and(|it| is_hook_for(&it.command, target))
    }

    /// Whether its command is exactly what `program` installs for `target`, and so runs nothing else.
    pub fn is_written_by(&self, program: &Path, target: &Path) -> bool {
        self.command().is_some_and(|it| is_own_command(&it.command, &program.to_string_lossy(), target))
    }

    /// Whether Codex asks it about a shell call, and waits for the answer.
    pub fn can_deny_shell_calls(&self) -> bool {
        let matches = |name: &str| ["", "*", ".*", SHELL_TOOL].contains(&name.trim_matches(['^', '$']));
        self.matcher.as_deref().is_none_or(|matcher| matcher.split('|').any(matches))
            && self.command().is_some_and(|it| !it.is_async)
    }

    /// `None` unless it is a command.
    pub fn hash(&self) -> Option<String> {
        let command = self.command()?.clone();
        let timeout = Some(command.timeout.unwrap_or(DEFAULT_TIMEOUT).max(1));
        let hooks = [Command { timeout, kind: "command", ..command }];
        let identity = Identity { event_name: EVENT_LABEL, hooks, matcher: self.matcher.as_deref() };
        let digest = Sha256::digest(serde_json::to_vec(&identity).ok()?);
        Some(format!("sha256:{}", String::from_iter(digest.iter().map(|byte| format!("{byte:02x}")))))
    }

    fn command(&self) -> Option<&Command> {
        if let Definition::Command(command) = &self.definition { Some(command) } else { None }
    }
}
