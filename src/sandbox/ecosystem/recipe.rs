//! A recipe: how one package manager is made to fetch what is locked, and to run nothing.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text;

const MAX_LOCK_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Recipe {
    pub locks: Vec<Lock>,
    /// False if the lock files name nothing from outside the target.
    pub has_packages: bool,
    /// What the lock files ask for and will not get.
    pub left_out: Vec<String>,
    pub job: Job,
}

/// A file that decided what was fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Relative to the target.
    pub path: PathBuf,
    /// Of its text with plain line ends, so that a checkout's conversions do not count as a change.
    pub sha256: String,
}

impl Lock {
    pub fn read(target: &OpenDirectory, path: &Path) -> Result<(Self, String), ReadError> {
        let content = files::decode(target.read(path, MAX_LOCK_BYTES)?).text.replace("\r\n", "\n");
        Ok((Self { path: path.to_owned(), sha256: text::sha256(&content) }, content))
    }
}

/// A job's relative paths start here, and not in the target, where a tool would find the target's configuration.
pub const WORK: &str = "/scratch/work";

/// What to write and run in the sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub files: Vec<(PathBuf, String)>,
    /// Files of the target to link at the same relative path.
    pub links: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    pub steps: Vec<Step>,
    /// The directory that becomes the mount.
    pub result: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub dir: PathBuf,
    pub command: Vec<String>,
    /// The file that takes its standard output.
    pub output: Option<PathBuf>,
}

impl Recipe {
    /// The text of a file whose change would make the dependencies stale.
    pub(super) fn lock(&mut self, target: &OpenDirectory, path: &Path) -> Result<String> {
        let (lock, content) = Lock::read(target, path).map_err(|error| fault(path, error))?;
        if !self.locks.contains(&lock) {
            self.locks.push(lock);
        }
        Ok(content)
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.job.env.push((name.to_owned(), value.into()));
    }

    pub(super) fn run(&mut self, dir: &Path, command: impl IntoIterator<Item = impl Into<String>>) {
        let command = command.into_iter().map(Into::into).collect();
        self.job.steps.push(Step { dir: dir.to_owned(), command, output: None });
    }
}

/// The text of a file, or `None` if it does not exist.
pub fn read(target: &OpenDirectory, path: &Path) -> Result<Option<String>> {
    match Lock::read(target, path) {
        Ok((_, content)) => Ok(Some(content)),
        Err(ReadError::Missing) => Ok(None),
        Err(error) => Err(fault(path, error)),
    }
}

pub fn fault(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{}: {}", text::path(path), text::one_line(&cause.to_string()))
}
