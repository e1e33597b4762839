//! Which files and directories are transcripts or may hold them. Nothing else is ever opened.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::codex;
use super::key::Key;
use crate::agent::usage::{Program, Sources};

const MAX_DEPTH: usize = 6;

/// A directory that holds nothing but transcripts and what belongs to them.
#[derive(Clone, Debug)]
pub struct Root {
    pub program: Program,
    pub path: PathBuf,
}

/// What a file's path says of it.
#[derive(Clone, Debug)]
pub struct FileName {
    pub kind: FileKind,
    /// Of the session, agent or thread.
    pub id: String,
    pub is_compressed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Conversation,
    /// In a session's directory, or else beside the conversations.
    Agent {
        directory: Option<Key>,
        workflow: Option<Key>,
    },
    Meta,
    /// The requests that Claude Code makes for itself in a session. The name's id is the session's.
    ModelCalls,
    /// Any of Codex's threads.
    Thread,
}

impl Root {
    pub fn all(sources: &Sources) -> Vec<Self> {
        let places = [
            (Program::ClaudeCode, &sources.claude, "projects"),
            (Program::Codex, &sources.codex, "sessions"),
            (Program::Codex, &sources.codex, "archived_sessions"),
        ];
        let root = |(program, home, name): (_, &Option<PathBuf>, _)| {
            Some(Self { program, path: std::path::absolute(home.as_ref()?.join(name)).ok()? })
        };
        places.into_iter().filter_map(root).collect()
    }

    fn below<'a>(&self, path: &'a Path) -> Option<Vec<std::borrow::Cow<'a, str>>> {
        let names: Vec<_> =
            path.strip_prefix(&self.path).ok()?.iter().map(|name| name.to_string_lossy()).collect();
        let is_searched =
            self.program == Program::Codex || names.get(2).is_none_or(|name| name == "subagents");
        (is_searched && names.len() <= MAX_DEPTH).then_some(names)
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        path.strip_prefix(self.path.as_os_str().as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
    }

    /// Whether a new conversation can arrive in this directory, or bring a new directory to it.
    pub fn is_shallow(&self, directory: &Path) -> bool {
        let depth = if self.program == Program::Codex { 2 } else { 1 };
        self.below(directory).is_some_and(|names| names.len() <= depth)
    }

    pub fn searches(&self, directory: &Path) -> bool {
        self.below(directory).is_some()
    }

    /// People link the root or a project's directory to another disk. Deeper links are not theirs.
    pub fn follows(&self, link: &Path) -> bool {
        self.below(link).is_some_and(|names| names.len() <= 1)
    }

    pub fn name(&self, file: &Path) -> Option<FileName> {
        let names = self.below(file)?;
        let (name, directories) = names.split_last()?;
        let (plain, is_compressed) =
            name.strip_suffix(".zst").map_or((&**name, false), |plain| (plain, true));
        let (agent, stem) = (plain.strip_prefix("agent-"), plain.strip_suffix(".jsonl"));
        let (kind, id) = match (self.program, agent, directories) {
            (Program::Codex, ..) => (FileKind::Thread, codex::thread_in(stem?.strip_prefix("rollout-")?)),
            (_, None, [_, session, _, calls]) if calls == "model-calls" && plain == "calls.jsonl.record" => {
                (FileKind::ModelCalls, &**session)
            }
            (_, None, [_]) => (FileKind::Conversation, stem?),
            (_, Some(agent), [_, ..]) if stem.is_none() && !is_compressed => {
                (FileKind::Meta, agent.strip_suffix(".meta.json")?)
            }
            (_, Some(agent), [_, inner @ ..]) => {
                let workflow = inner.get(3).filter(|_| inner[2] == "workflows").map(Key::of);
                (
                    FileKind::Agent { directory: inner.first().map(Key::of), workflow },
                    agent.strip_suffix(".jsonl")?,
                )
            }
            _ => return None,
        };
        Some(FileName { kind, id: id.into(), is_compressed })
    }
}
