//! Which code runs: a copy of the audited commit, or the working tree as it is.

mod changes;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::temporary::Temporary;
use super::tree::{self, Kind};
use crate::audit::run::source_ref::Commit;
use crate::audit::source::Target;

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

    pub(super) fn of_worktree(root: &Path) -> Self {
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

/// The audited commit's files, in a directory that is removed when this is dropped.
#[derive(Debug)]
pub struct Checkout {
    /// Open to the sandbox's user, inside a directory that is closed to the host's other users.
    pub path: PathBuf,
    pub commit: Commit,
    pub submodules: usize,
    _directory: Temporary,
}

impl Checkout {
    pub fn of(target: &Target) -> Result<Self> {
        let audited = target.commit.as_ref().context("the run records no commit")?;
        Self::write(&target.root, audited)
            .with_context(|| format!("the audited commit {} is unavailable", audited.short()))
    }

    fn write(root: &Path, audited: &Commit) -> Result<Self> {
        let commit = tree::resolve(root, &audited.to_string())?;
        let entries = tree::entries(root, &commit)?;
        ensure!(!entries.is_empty(), "it holds no file of the target");
        let parent = env::temp_dir().canonicalize().context("cannot find the temporary directory")?;
        ensure!(!parent.starts_with(root), "TMPDIR lies in the target, where nothing is written");
        let directory = Temporary::new(&parent).context("cannot make a temporary directory")?;
        let path = directory.path().join("src");

        // Every directory exists before any symlink does, and no name is used twice, so nothing is written
        // through a symlink.
        let mut directories = HashSet::new();
        for entry in &entries {
            let own = entry.path.ancestors().skip(usize::from(entry.kind != Kind::Submodule));
            let new: Vec<_> = own.take_while(|it| directories.insert(*it)).map(|it| path.join(it)).collect();
            for directory in new.iter().rev() {
                fs::create_dir_all(directory)?;
                fs::set_permissions(directory, Permissions::from_mode(0o755))?;
            }
        }
        tree::each_blob(root, &entries, |entry, content| {
            let place = path.join(&entry.path);
            let Kind::File { executable } = entry.kind else {
                return symlink(OsStr::from_bytes(&bytes(content)?), place);
            };
            let mut file = File::create_new(place)?;
            io::copy(content, &mut file)?;
            file.set_permissions(Permissions::from_mode(if executable { 0o755 } else { 0o644 }))
        })?;
        let submodules = entries.iter().filter(|entry| entry.kind == Kind::Submodule).count();
        Ok(Self { path, commit, submodules, _directory: directory })
    }
}

fn bytes(content: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content.read_to_end(&mut bytes).map(|_| bytes)
}
