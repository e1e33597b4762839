//! A recipe: how one package manager is made to fetch without running anything, and then to build offline.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::paths::dir_of;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text;

const MAX_LOCK_BYTES: u64 = 64 << 20;

/// What a recipe is written from.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub target: &'a OpenDirectory,
    /// The files near the top of the target, the shallowest first.
    pub paths: &'a [PathBuf],
    /// The lock files to go by, and the manifests of projects that have none.
    pub locks: &'a [PathBuf],
    /// Whether the user named them.
    pub is_named: bool,
    pub mirror: Option<&'a str>,
    /// The optional sets of dependencies that the user named, in place of the usual ones.
    pub with: &'a [String],
}

#[derive(Default)]
pub struct Recipe {
    pub locks: Vec<Lock>,
    /// False if the lock files name nothing from outside the target.
    pub has_packages: bool,
    /// What the user should know before agreeing, such as that versions will be resolved.
    pub notes: Vec<String>,
    /// What the lock files ask for and will not get.
    pub left_out: Vec<String>,
    /// Has the proxy, and must run no code of the target or of a package.
    pub fetch: Job,
    /// Has no network. It is skipped if it has no steps.
    pub build: Job,
    /// A script that makes the files of `Part::Project` again, in a launch whose source is another.
    pub rebuild: Option<String>,
    pub suites: Vec<Suite>,
}

/// One project's tests: shell commands that start in `/src`, to be tried until one passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite(pub Vec<String>);

impl Suite {
    pub fn in_dir(dir: &Path, commands: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let start = match dir.to_string_lossy() {
            name if name.is_empty() => String::new(),
            name => format!("cd {} && ", shell_words::quote(&format!("./{name}"))),
        };
        Self(commands.into_iter().map(|command| start.clone() + command.as_ref()).collect())
    }
}

/// A file that decided what was fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Relative to the target, unless the user named a file outside it.
    pub path: PathBuf,
    /// Of its text with plain line ends, so that a checkout's conversions do not count as a change.
    pub sha256: String,
}

impl Lock {
    pub fn read(target: &OpenDirectory, path: &Path) -> Result<(Self, String), ReadError> {
        let bytes = match path.file_name().filter(|_| path.is_absolute()) {
            Some(name) => OpenDirectory::open(dir_of(path))?.read(name, MAX_LOCK_BYTES),
            None => target.read(path, MAX_LOCK_BYTES),
        };
        let content = plain_text(bytes?);
        Ok((Self { path: path.to_owned(), sha256: text::sha256(&content) }, content))
    }
}

impl Recipe {
    /// The text of a file whose change would make the dependencies stale. An absolute path is read from the host,
    /// so a path that the target gave must come through `paths::within`.
    pub(super) fn lock(&mut self, target: &OpenDirectory, path: &Path) -> Result<String> {
        let (lock, content) = Lock::read(target, path).map_err(|error| fault(path, error))?;
        if !self.locks.contains(&lock) {
            self.locks.push(lock);
        }
        Ok(content)
    }

    /// Says that a project's versions are chosen now.
    pub(super) fn note_unlocked(&mut self, manifest: &Path) {
        let manifest = text::path(manifest);
        self.notes
            .push(format!("{manifest} has no lock file: versions are resolved now, and kept in the cache"));
    }
}

/// The text of a file, or `None` if it does not exist.
pub fn read(target: &OpenDirectory, path: &Path) -> Result<Option<String>> {
    match target.read(path, MAX_LOCK_BYTES) {
        Ok(bytes) => Ok(Some(plain_text(bytes))),
        Err(ReadError::Missing) => Ok(None),
        Err(error) => Err(fault(path, error)),
    }
}

fn plain_text(bytes: Vec<u8>) -> String {
    files::decode(bytes).text.replace("\r\n", "\n")
}

pub fn fault(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{}: {}", text::path(path), text::one_line(&cause.to_string()))
}
