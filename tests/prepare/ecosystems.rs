//! Each package manager fetches, runs nothing meanwhile, and later works offline.

use std::fs;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, set_mode};
use crate::{Site, assert_says};

/// A script that leaves a mark in the fetch's output, and fails it.
const TRAP: &str = "echo trap $((6 * 7)) >&2; exit 1";

impl Site {
    fn set_trap(&self, name: &str) {
        self.write(&[(name, &format!("#!/bin/sh\n{TRAP}\n"))]);
        set_mode(&self.rig.target.join(name), 0o755);
    }
}

/// Gives the sandbox the Rust that runs these tests, after whatever the target has.
fn rust_flags() -> Vec<String> {
    let sysroot = Outcome::of(Command::new("rustc").args(["--print", "sysroot"])).stdout;
    let folder = sysroot.trim();
    let mount = (folder != "/usr").then(|| format!("--toolchain={folder}"));
    mount.into_iter().chain([format!("--env=PATH=/src:{folder}/bin:/usr/bin")]).collect()
}

#[test]
fn cargo_ignores_the_targets_configuration_and_then_builds_offline() {
    let Some(site) = Site::with("bin/cc") else { return };
    let flags = rust_flags();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    site.registry.cargo_project(&site.rig.target);
    site.set_trap("cargo");
    let hostile = "build.rustc = '/src/cargo'\n[source.crates-io]\nreplace-with = 'nowhere'\n";
    site.write(&[(".cargo/config.toml", hostile), ("build.rs", "compile_error!(\"built\");")]);
    let outcome = site.prepare(&flags);
    let (fetch, _) = outcome.stderr.split_once("building for cargo").unwrap();
    assert!(!fetch.contains("trap 42"), "{outcome:?}");
    assert_says(&outcome, "note: it is fetched, but not built");

    for name in ["cargo", ".cargo/config.toml", "build.rs"] {
        fs::remove_file(site.rig.target.join(name)).unwrap();
    }
    site.greets(&flags, "cargo test -- --nocapture");
}

#[test]
fn cargo_resolves_a_lock_file_and_reuses_only_what_is_current() {
    let Some(site) = Site::with("bin/cc") else { return };
    let flags = rust_flags();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    site.registry.cargo_project(&site.rig.target);
    let lock = site.rig.target.join("Cargo.lock");
    fs::remove_file(&lock).unwrap();
    let outcome = site.prepare(&flags);
    assert_says(&outcome, "Cargo.toml has no lock file");
    assert_says(&outcome, "`cargo test` passed");
    assert!(!lock.exists());
    let test = "cargo test --locked -- --nocapture";
    assert!(!site.greets(&flags, test).stdout.contains("Compiling"));

    // As in a checkout of an older commit, the file is older than its build.
    let source = site.rig.target.join("src/lib.rs");
    fs::write(&source, "#[test]\nfn greets() { println!(\"older {}\", greeting::TEXT) }").unwrap();
    fs::File::open(&source).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    let older = site.greets(&flags, test).stdout;
    assert!(older.contains("older hello") && !older.contains("Compiling greeting"), "{older}");
}

#[test]
fn go_fetches_for_a_module_below_the_top_and_then_tests_offline() {
    let Some(site) = Site::with("bin/go") else { return };
    site.registry.go_project(&site.rig.target.join("api"));
    assert_says(&site.prepare(&[]), "`cd ./api && go test ./...` passed");
    let same = site.greets(&[], "cd api && go test -x").stdout;
    assert!(!same.contains("/compile "), "{same}");
    site.write(&[(
        "api/more_test.go",
        "package shop\nimport \"testing\"\nfunc TestMore(*testing.T) { println(\"edited\") }",
    )]);
    assert!(site.greets(&[], "cd api && go test").stdout.contains("edited"));

    // Go before 1.21 cannot read this line, and later ones would fetch and run that toolchain.
    let module = site.rig.target.join("api/go.mod");
    fs::write(&module, fs::read_to_string(&module).unwrap() + "toolchain go1.999.0\n").unwrap();
    site.attempt(&[]);
    assert!(!site.registry.requests().concat().contains("toolchain"));
}

#[test]
fn an_image_that_cannot_fetch_is_explained() {
    let Some(mut site) = Rig::docker().and_then(|rig| Site::under(rig, "bin/python3")) else { return };
    site.registry.go_project(&site.rig.target);
    assert_ends(&site.attempt(&[]), 1, "the sandbox has no go");
    site.rig.image = crate::rig::BUSYBOX_IMAGE;
    assert_ends(&site.attempt(&[]), 1, "an image needs a glibc");
}
