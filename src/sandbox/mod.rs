//! The only place that starts target code.
//!
//! [`Settings::load`] merges flags, configuration and the system policy, and guards the mounts. [`prove`]
//! sends probes down the launch path. Only [`Proven::accept`] yields a [`Sandbox`], and only that launches.
//!
//! Nothing here prints, or installs a signal handler in the caller's process. Each launch belongs to a
//! supervisor: this binary again, in a session of its own, which enforces the deadline and cleans up even if
//! the caller is killed. So `main` must call [`run_stage`] first, and unit tests cannot launch.

mod backend;
pub mod dependencies;
mod ecosystem;
mod error;
mod host;
mod launch;
mod mounts;
pub mod network;
pub mod prepare;
mod proof;
mod scratch;
mod settings;
mod types;

use std::ffi::OsStr;
use std::process::ExitCode;

pub use self::dependencies::Dependencies;
pub use self::ecosystem::Ecosystem;
pub use self::error::Error;
pub use self::host::cgroup::own_memory_limit;
pub use self::host::process::{find as find_program, in_new_session, output as output_of};
pub use self::launch::{Launch, Outcome, Running, Stopper};
pub use self::mounts::{AGENT_HOOKS, Warning};
pub use self::proof::{CODEX_NETWORK_SETTING, Freshness, Proof, Proven, prove};
pub use self::scratch::promote::{Keep, Promoted, Refused};
pub use self::settings::Settings;
pub use self::settings::config::{Choices, Variable, file as config_file};
pub use self::settings::policy::file as policy_file;
pub use self::types::{
    Attachment, BackendKind, Control, Cpus, LimitChoices, Limits, Pipes, Processes, Seconds, Size, Status,
    Streams, Toolchain, Verdict,
};

/// Plays one of the parts for which a launch starts this binary again, if `argument` names one.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    let stage = match argument.to_str()? {
        launch::supervisor::STAGE => launch::supervisor::main,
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
