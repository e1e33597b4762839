//! From an empty home to a sandboxed audit, through the real binary, real git and real bubblewrap.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
// The sandbox's own tests use the rest of it.
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;

#[path = "../prepare/registry.rs"]
mod registry;

mod account;
mod hook;
mod hook_settings;
mod request;
mod skill;
mod upstream;
mod walk_through;

use std::fs;
use std::path::Path;

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// The names in a directory, sorted.
fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn assert_refused(outcome: &common::Outcome, cause: &str) {
    assert_eq!(outcome.code, Some(2), "{outcome:?}");
    assert_has(&outcome.stderr, &[cause]);
}
