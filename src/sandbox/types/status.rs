//! How a process ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

/// Engines and wrappers report a signal as a shell does, so under them it is `Exited(128 + N)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Exited(u8),
    Signalled(u8),
}

impl Status {
    pub const KILLED: Self = Self::Signalled(libc::SIGKILL as u8);

    /// As a shell would report it.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Signalled(signal) => signal.saturating_add(128),
        }
    }
}

impl From<ExitStatus> for Status {
    fn from(status: ExitStatus) -> Self {
        let signalled = || status.signal().map_or(Self::KILLED, |signal| Self::Signalled(signal as u8));
        status.code().map_or_else(signalled, |code| Self::Exited(code as u8))
    }
}
