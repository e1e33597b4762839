//! Services and the programs that real projects need, with real PostgreSQL, Redis, Chromium and compilers.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
// The sandbox's own tests use the rest of it.
#[allow(dead_code)]
#[macro_use]
#[path = "../sandbox/rig.rs"]
mod rig;

mod configured;
mod databases;
mod flags;
mod memory;
mod programs;

use rig::{Rig, need};

/// Bubblewrap, on a machine that has these programs in `/usr/bin`.
fn with_programs(programs: &[&str]) -> Option<Rig> {
    for program in programs {
        need(std::path::Path::new("/usr/bin").join(program).exists(), &format!("/usr/bin/{program}"))?;
    }
    Rig::bubblewrap()
}
