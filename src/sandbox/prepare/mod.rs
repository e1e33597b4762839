//! Fetching a target's locked dependencies, for later launches to mount.
//!
//! A [`Plan`] is made from the lock files alone. Each of its recipes then runs in the sandbox, whose only network
//! is the proxy. The fetched files come back as an untrusted stream. The package managers never read the
//! target's configuration, and run no code of the target or of a package.

mod dir_stream;
mod fetch;
mod inside;
mod inventory;
mod plan;
mod proxy;
mod store;

use std::ffi::OsStr;
use std::process::ExitCode;

pub use self::fetch::{Fetcher, Progress};
pub use self::inventory::Inventory;
pub use self::plan::{Change, Plan, PlanOptions};
pub use self::store::Store;

/// Runs the part of a fetch that belongs in the sandbox, if `argument` names it.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    (argument == inside::STAGE).then(inside::main)
}
