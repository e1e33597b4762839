//! The sandbox, through the real binary, real bubblewrap and real Docker. `.ci/sandbox-setup` prepares them.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod rig;

mod changes;
mod check;
mod configuration;
mod evidence;
mod isolation;
mod layers;
mod lifetime;
mod limits;
mod log;
mod mount_check;
mod scan;
mod store;
mod streams;
mod target;
mod wrapper;
mod writable;
