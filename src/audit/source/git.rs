//! Reading a file at a commit without running anything that the repository configures.
//!
//! `cat-file blob` touches no index, hook, filter or pager. Its one way to run a program is a partial
//! clone's fetch, which two environment variables below forbid.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::audit::run::source_ref::Commit;
use crate::base::child::{self, ChildError};

/// A repository can make git wait for ever, with a FIFO in place of its configuration.
pub const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("git could not be started ({0})")]
    Unavailable(std::io::Error),
    #[error("git did not answer within {} seconds", .0.as_secs())]
    Timeout(Duration),
    #[error("the target is no git repository")]
    NoRepository,
    #[error("the repository does not hold that commit")]
    NoCommit,
    #[error("that commit does not hold the file")]
    NoFile,
    #[error("git could not read the repository")]
    Failed,
    #[error("the file is too large at that commit")]
    TooLarge,
}

impl From<ChildError> for GitError {
    fn from(error: ChildError) -> Self {
        match error {
            ChildError::Start(error) => Self::Unavailable(error),
            ChildError::Timeout(timeout) => Self::Timeout(timeout),
            ChildError::TooLarge => Self::TooLarge,
            ChildError::Io(_) => Self::Failed,
        }
    }
}

pub fn is_repository(target: &Path) -> bool {
    target.ancestors().any(|directory| directory.join(".git").exists())
}

pub fn blob(target: &Path, commit: &Commit, file: &Path, limit: u64) -> Result<Vec<u8>, GitError> {
    if !is_repository(target) {
        return Err(GitError::NoRepository);
    }
    let mut object = OsString::from(format!("{commit}:./"));
    object.push(file);
    match cat_file(target, "blob", &object, limit)? {
        Some(bytes) => Ok(bytes),
        None if cat_file(target, "-e", commit.to_string().as_ref(), 0)?.is_some() => Err(GitError::NoFile),
        None => Err(GitError::NoCommit),
    }
}

/// git in `target`, for plumbing that only reads objects. Anything that looks at the working tree runs filters.
pub fn command(target: &Path) -> Command {
    let mut git = Command::new("git");
    git.env_clear()
        // A relative entry would find a `git` of the target's own.
        .env("PATH", crate::base::paths::absolute_search_path())
        .envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
        ])
        // Older versions lack the first; the second allows no transport and outranks all configuration.
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
        // The agent's user often owns the checkout. git's ownership check guards against running its
        // configuration, which cannot happen here.
        .args(["--no-pager", "-c", "safe.directory=*", "-c", "core.fsmonitor=false"])
        .args(["-c", "core.hooksPath=/dev/null", "-C"])
        .arg(target);
    git
}

/// Like [`command`], but git also reads the user's and the system's configuration, which say what is ignored
/// and how line ends are written. Only for plumbing that reads names, settings and attributes.
pub fn command_with_user_settings(target: &Path) -> Command {
    let mut git = command(target);
    for name in ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"] {
        match std::env::var_os(name) {
            Some(value) => git.env(name, value),
            None => git.env_remove(name),
        };
    }
    git
}

fn cat_file(target: &Path, mode: &str, object: &OsStr, limit: u64) -> Result<Option<Vec<u8>>, GitError> {
    output(command(target).args(["cat-file", mode]).arg(object), limit)
}

/// What git prints, or `None` if it fails.
pub(super) fn output(git: &mut Command, limit: u64) -> Result<Option<Vec<u8>>, GitError> {
    let output = child::run(git, b"", TIMEOUT, limit)?;
    Ok(output.status.success().then_some(output.stdout))
}
