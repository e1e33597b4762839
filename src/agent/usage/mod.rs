//! What a run's agents did and what it cost, from the coding agent's own transcripts.
//!
//! A [`Reader`] follows the files and gives a [`Usage`], which is plain data and knows no clock. Only
//! transcripts are opened, and everything in them is untrusted.

pub mod account;
mod attribution;
mod json;
mod model_name;
pub mod outline;
mod prices;
mod read;
pub mod report;
pub mod spend;
pub mod subagent;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use account::Account;
pub use prices::Prices;
pub use read::Reader;
#[cfg(fuzzing)]
pub use read::fuzzing::fuzz;
use serde::Serialize;

use crate::base::paths;

/// The transcripts' word on one run, at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub searched: Vec<Searched>,
    /// Files and directories that could not be read, and may belong to the run.
    pub unread: Vec<Unread>,
    /// `None` when no conversation writes to the run. Every count is then unknown.
    pub account: Option<Account>,
}

/// A directory in which transcripts were looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Searched {
    pub program: Program,
    pub folder: PathBuf,
    /// Of any project. `None` if the directory does not exist or cannot be listed.
    pub transcripts: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub path: PathBuf,
    pub cause: String,
}

/// A coding agent whose transcripts can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    Codex,
}

/// Where to look, and what the transcripts leave unsaid.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Claude Code's configuration directory, which holds `projects/`.
    pub claude: Option<PathBuf>,
    /// Codex's, which holds `sessions/`.
    pub codex: Option<PathBuf>,
    /// How many subagents Claude Code runs at once, where that is not its default.
    pub claude_cap: Option<usize>,
    /// For a limit's reset time that names no zone.
    pub zone: jiff::tz::TimeZone,
}

impl Sources {
    /// These configuration directories alone, whatever the environment says.
    pub fn new(directories: &[(super::Agent, PathBuf)], zone: jiff::tz::TimeZone) -> Self {
        let of = |agent| directories.iter().find(|it| it.0 == agent).map(|it| it.1.clone());
        Self { claude: of(super::Agent::Claude), codex: of(super::Agent::Codex), claude_cap: None, zone }
    }

    /// The user's own directories.
    pub fn from_environment() -> Self {
        let cap = std::env::var("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS").ok();
        Self {
            claude: paths::claude_dir(),
            codex: paths::codex_dir(),
            claude_cap: cap.and_then(|cap| cap.trim().parse().ok()).filter(|cap| *cap > 0),
            zone: jiff::tz::TimeZone::system(),
        }
    }
}
