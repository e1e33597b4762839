//! The only place that starts target code.
//!
//! [`Settings::load`] merges flags, configuration and the system policy, and guards the mounts. [`prove`]
//! sends probes down the launch path. Only [`Proven::accept`] yields a [`Sandbox`], and only that launches.
//!
//! Nothing here prints, or installs a signal handler in the caller's process. Each launch belongs to a
//! keeper: this binary again, in a session of its own, which enforces the deadline and cleans up even if
//! the caller is killed. So `main` must call [`run_stage`] first, and unit tests cannot launch.

mod backend;
mod cgroup;
mod config;
mod control;
pub mod dependencies;
mod guard;
mod keeper;
mod launch;
mod limits;
mod mountinfo;
pub mod network;
mod policy;
pub mod prepare;
mod process;
mod promote;
mod proof;
mod run_files;
mod seed;
mod settings;
mod streams;
mod survey;
pub mod wire;

use std::ffi::OsStr;
use std::process::ExitCode;

use serde::{Deserialize, Serialize};

pub use self::backend::{BackendKind, Toolchain};
pub use self::cgroup::own_memory_limit;
pub use self::config::{Choices, Variable, file as config_file};
pub use self::control::{Control, Verdict};
pub use self::dependencies::{Dependencies, Ecosystem};
pub use self::launch::{GATE, Keep, Launch, Outcome, Running, Sandbox, Status, Stopper};
pub use self::limits::{Cpus, LimitChoices, Limits, Processes, Seconds, Size};
pub use self::policy::file as policy_file;
pub use self::process::{find as find_program, output as output_of, own_binary};
pub use self::promote::{Promoted, Refused};
pub use self::proof::{CODEX_NETWORK_SETTING, Freshness, Proof, Proven, prove};
pub use self::settings::Settings;
pub use self::streams::{Attachment, Pipes, Streams};
pub use self::survey::{AGENT_HOOKS, TARGET, Warning};
use crate::base::text::hex;

/// The user and group that a command runs as.
const NOBODY: u32 = 65534;

/// Why nothing ran, or why the sandbox broke down. Every message says what to do about it.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// A mistake in the configuration or the request, or a wish that the system policy forbids.
    #[error("{0}")]
    Settings(String),
    /// The mount guard turned a directory down.
    #[error("{0}")]
    Guard(String),
    /// The backend cannot start here.
    #[error("{0}")]
    Unavailable(String),
    /// A control failed, or one that is no limit could not be evaluated.
    #[error("{0}")]
    Unproven(String),
    /// Only limits fall short, so the user's consent would allow the launch.
    #[error("{0}")]
    NeedsConsent(String),
    #[error("{0}")]
    Broken(String),
}

/// Names the step that an unexpected error interrupted.
trait During<T> {
    fn during(self, step: &str) -> Result<T, Error>;
}

impl<T, E: std::fmt::Display> During<T> for Result<T, E> {
    fn during(self, step: &str) -> Result<T, Error> {
        self.map_err(|error| Error::Broken(format!("cannot {step}: {error}")))
    }
}

/// Plays one of the parts for which a launch starts this binary again, if `argument` names one.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    let stage = match argument.to_str()? {
        keeper::STAGE => keeper::main,
        #[cfg(target_os = "linux")]
        backend::bubblewrap::enter::STAGE => backend::bubblewrap::enter::main,
        #[cfg(target_os = "linux")]
        backend::bubblewrap::init::STAGE => backend::bubblewrap::init::main,
        _ => return None,
    };
    Some(stage().map_or_else(
        |error| {
            let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{error}\n").as_bytes());
            ExitCode::from(FAILURE_STATUS)
        },
        |()| ExitCode::SUCCESS,
    ))
}

/// The exit status that says "the sandbox itself failed".
pub const FAILURE_STATUS: u8 = 125;

/// A name that no other launch has.
fn unique_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
