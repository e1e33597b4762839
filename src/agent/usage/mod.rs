//! What a run's agents did and what it cost, from the coding agent's own transcripts and the gateway's meter.
//!
//! A [`Reader`] follows the files and gives a [`Usage`], which is plain data and knows no clock. Only
//! transcripts and the meter are opened, and everything in them is untrusted.

pub mod account;
mod attribution;
pub mod meter;
mod model_name;
pub mod outline;
mod prices;
mod read;
pub mod report;
pub mod spend;
pub mod subagent;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use account::Account;
pub use prices::Prices;
pub use read::Reader;
#[cfg(fuzzing)]
pub use read::fuzzing::fuzz;
use strum::IntoEnumIterator;

use super::Agent;

/// What the transcripts say about one run, at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub searched: Vec<Searched>,
    /// Files and directories that could not be read, and may belong to the run.
    pub unread: Vec<Unread>,
    /// `None` when no conversation writes to the run and nothing was metered. Every count is then unknown.
    pub account: Option<Account>,
}

/// A directory in which transcripts were looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Searched {
    pub agent: Agent,
    pub folder: PathBuf,
    /// How many there are, of any project. `None` if the directory does not exist or cannot be listed.
    pub transcripts: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub path: PathBuf,
    pub cause: String,
}

/// Where to look, and the settings that transcripts do not record.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Each agent's configuration directory.
    directories: Vec<(Agent, PathBuf)>,
    contained: Contained,
    /// How many subagents an agent runs at once, where that is not its default.
    caps: BTreeMap<Agent, usize>,
    /// For a limit's reset time that names no zone.
    pub zone: jiff::tz::TimeZone,
}

/// Where to look for what a contained agent left.
#[derive(Clone, Debug)]
enum Contained {
    Nowhere,
    /// The transcripts in this private home.
    Home(PathBuf),
    /// The private home and the meter that belong to the run.
    OfTheRun,
}

impl Sources {
    /// Everything in a contained agent's private home, and nothing else.
    pub fn contained(home: &Path, zone: jiff::tz::TimeZone) -> Self {
        Self { contained: Contained::Home(home.into()), ..Self::new(&[], zone) }
    }

    /// These configuration directories alone, whatever the environment says.
    pub fn new(directories: &[(Agent, PathBuf)], zone: jiff::tz::TimeZone) -> Self {
        Self { directories: directories.into(), contained: Contained::Nowhere, caps: BTreeMap::new(), zone }
    }

    /// The user's own directories.
    pub fn from_environment() -> Self {
        Self {
            directories: Agent::iter().filter_map(|it| Some((it, it.program().directory()?))).collect(),
            contained: Contained::OfTheRun,
            caps: Agent::iter().filter_map(|it| Some((it, it.program().configured_cap()?))).collect(),
            zone: jiff::tz::TimeZone::system(),
        }
    }
}
