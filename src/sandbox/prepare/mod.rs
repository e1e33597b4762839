//! Fetching a target's locked dependencies, for later launches to mount.
//!
//! A [`Plan`] is made from the lock files alone. Each of its recipes then runs in the sandbox, whose one way
//! out is the proxy, and what the package manager leaves comes back as a stream that is trusted no further.
//! The package managers never read the target's configuration, and run no code of the target or a package.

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
pub use self::plan::{Change, Plan, PlanOptions, PlanOptions as Wishes};
pub use self::store::Store;

/// Plays the part for which a fetch starts this binary in the sandbox, if `argument` names it.
pub fn run_stage(argument: &OsStr) -> Option<ExitCode> {
    (argument == inside::STAGE).then(inside::main)
}
