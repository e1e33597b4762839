//! Coverage, issues, the summary and the HTML report, through the real binary, real sandboxes and a real browser.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../prepare/registry.rs"]
mod registry;
// Other test programs use the rest of these.
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../repro/shop.rs"]
mod sample;

mod coverage;
mod html;
mod issues;
mod summary;

/// The sample audit, with its source where its metadata says.
fn shop() -> sample::Shop {
    sample::Shop::new(rig::Rig::bare())
}

/// What a command that has to succeed prints.
#[track_caller]
fn ok(shop: &sample::Shop, arguments: &[&str]) -> common::Outcome {
    let outcome = shop.run(arguments);
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    outcome
}
