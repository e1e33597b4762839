//! Running untrusted code. This is the only layer that starts a target's programs, and it also fetches their
//! dependencies.
//!
//! [`Settings::load`] merges flags, configuration and the system policy. [`prove`] runs probes the way a launch
//! would. Only [`Proven::accept`] yields a sandbox, and only that can launch.
//!
//! [`Container::prove`] does the same for a coding agent's container, which is made of the same parts.
//!
//! Each module uses only those listed after it:
//!
//! | Module | Owns |
//! |---|---|
//! | `prepare` | fetching dependencies through a proxy, building them, and trying the tests |
//! | `proof` | the probes, their verdicts and the cache of proofs |
//! | `toolchains` | which versions a target asks for, and where they are installed |
//! | `launch` | starting a command, and the supervisor that ends it |
//! | `backend` | bubblewrap, Docker and Podman, and an outside wrapper |
//! | `scratch` | copying files into and out of `/scratch` |
//! | `mounts` | what of the host is mounted, and what in it is masked |
//! | `settings` | configuration, the system policy, and which directories may be mounted |
//! | `services` | the servers that start before a command |
//! | `dependencies` | finding what was prepared for a target |
//! | `network` | the proxy, the hosts that it may reach, and the relays that lead to it |
//! | `ecosystem` | one definition for each package manager |
//! | `host` | programs, descriptors, cgroups and the mount table |
//! | `types`, `error` | shared values |
//!
//! It never falls back to the host, writes into a target, or prints or installs a signal handler in the caller's
//! process. Each launch has a supervisor: this binary again, in its own session, which enforces the deadline and
//! cleans up even if the caller is killed. So `main` must call [`run_stage`] first, and unit tests cannot launch.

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
mod services;
mod settings;
pub mod toolchains;
pub mod trial;
mod types;

use std::ffi::OsStr;
use std::process::ExitCode;

pub use self::dependencies::Dependencies;
pub use self::ecosystem::{Ecosystem, Suite};
pub use self::error::Error;
pub use self::host::cgroup::own_memory_limit;
pub use self::host::process::{
    close_descriptors_on_exec, find as find_program, in_new_session, is_program, output as output_of,
    own_binary,
};
pub use self::launch::{Launch, Outcome, Running, Sandbox, Stopper};
pub use self::mounts::agent::{Bridge, Layout, give_to_agent};
pub use self::mounts::{AGENT_HOOKS, Warning, WarningKind};
pub use self::proof::agent::{Container, ContainerProof};
pub use self::proof::{CODEX_NETWORK_SETTING, Freshness, Proof, Proven, prove};
pub use self::scratch::promote::{Keep, Promoted, Refused, scratch_relative};
pub use self::services::ServiceChoices;
pub use self::settings::Settings;
pub use self::settings::config::{Choices, Variable, file as config_file};
pub use self::settings::policy::file as policy_file;
pub use self::types::{
    Attachment, BackendKind, Changes, Control, Cpus, LimitChoices, Limits, Pipes, Placed, Processes, Seconds,
    Size, Status, Streams, Toolchain, Verdict,
};

/// A launch starts this binary again for each of its stages. Runs the stage that `argument` names, if any.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    let stage = match argument.to_str()? {
        launch::supervisor::STAGE => launch::supervisor::main,
        trial::runner::STAGE => trial::runner::main,
        trial::workspace::STAGE => trial::workspace::main,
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
