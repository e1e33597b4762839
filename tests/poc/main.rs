//! Proofs of concept, through the real binary and real sandboxes.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../prepare/registry.rs"]
mod registry;
// Other test programs use the rest of these two.
#[allow(dead_code)]
#[macro_use]
#[path = "../sandbox/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../repro/shop.rs"]
mod sample;

mod contract;
mod lab;
mod shop;
mod templates;
mod tutorial;
