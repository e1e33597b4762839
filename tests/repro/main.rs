//! Reproductions and receipts, through the real binary, real git, real bubblewrap and real Docker.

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

mod checkouts;
mod deck;
mod exploring;
mod log;
mod pocs;
mod receipts;
#[path = "../prepare/registry.rs"]
mod registry;
mod revisions;
mod running;
mod settings;
mod shop;
mod ssh;
#[path = "../pane/wire.rs"]
mod wire;
mod writable;
