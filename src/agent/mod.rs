//! The coding agent and its machine: transcripts and cost, the hook, the skill, the request, `doctor`, and running
//! the agent in its container.
//!
//! Nothing here asks a model anything, or knows of decisions. What is particular to one coding agent is in its own
//! directory, which implements [`program::Program`] and `Launcher`, and has a variant of [`Agent`].

pub mod broker;
mod claude;
mod codex;
pub mod contained;
pub mod doctor;
pub mod gateway;
pub mod hook;
mod launcher;
mod outcome;
pub mod program;
pub mod request;
pub mod shell_line;
pub mod skill;
mod transcript;
pub mod usage;
pub mod wrapper;

use strum::IntoEnumIterator;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    #[default]
    #[strum(to_string = "Claude Code")]
    Claude,
    Codex,
}

impl Agent {
    pub fn program(self) -> &'static dyn program::Program {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
        }
    }

    fn launcher(self) -> &'static dyn launcher::Launcher {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
        }
    }

    /// The agent to use when none is named: the first that has been used on this machine.
    pub fn usual() -> Self {
        Self::iter().find(|agent| agent.has_been_used()).unwrap_or_default()
    }

    pub fn has_been_used(self) -> bool {
        self.program().directory().is_some_and(|directory| directory.is_dir())
    }
}
