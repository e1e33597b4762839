//! Fetching and building a target's dependencies, for later launches to mount.
//!
//! A [`Plan`] is made from lock files and manifests alone. Each of its recipes then runs in the sandbox, in two
//! stages. The fetch has the proxy as its only network. There the package managers never read the target's
//! configuration, and run no code of the target or of a package. The build runs that code, and has no network.
//! What each stage made comes back as an untrusted stream.

mod dir_stream;
mod inside;
mod plan;
mod preparer;
mod progress;
mod stage;
mod store;
mod suites;

use std::ffi::OsStr;
use std::process::ExitCode;

pub use self::plan::{Change, Plan, PlanOptions};
pub use self::preparer::Preparer;
pub use self::progress::Progress;
pub use self::store::Store;
pub use self::suites::run_suite;
pub use crate::sandbox::ecosystem::Inventory;

/// Runs the part of a fetch or a build that belongs in the sandbox, if `argument` names it.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    (argument == inside::STAGE).then(inside::main)
}
