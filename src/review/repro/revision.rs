//! Which code runs: a copy of the audited commit, or the working tree as it is.

mod changes;

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::tree;
use crate::audit::run::source_ref::Commit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum At {
    /// The audited commit
    Commit,
    /// The working tree, to try a fix
    Worktree,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "at", rename_all = "snake_case")]
pub enum Revision {
    Commit {
        commit: Commit,
    },
    /// `commit` is its HEAD. `None` means unknown.
    Worktree {
        commit: Option<Commit>,
        dirty: Option<bool>,
    },
}

impl Revision {
    pub fn at(&self) -> At {
        if matches!(self, Self::Commit { .. }) { At::Commit } else { At::Worktree }
    }

    pub fn of_worktree(root: &Path) -> Self {
        let commit = tree::resolve(root, "HEAD").ok();
        Self::Worktree { dirty: commit.as_ref().and_then(|head| changes::is_dirty(root, head)), commit }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Commit { commit } => write!(formatter, "the audited commit {}", commit.short()),
            Self::Worktree { commit: None, .. } => formatter.write_str("the working tree (commit unknown)"),
            Self::Worktree { commit: Some(head), dirty } => {
                let state = dirty.map_or("changes unknown", |dirty| if dirty { "dirty" } else { "clean" });
                write!(formatter, "the working tree ({}, {state})", head.short())
            }
        }
    }
}
