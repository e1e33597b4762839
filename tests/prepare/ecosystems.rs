//! Each package manager fetches, runs nothing meanwhile, and later works offline.

use std::fs;
use std::process::Command;

use crate::Site;
use crate::common::Outcome;
use crate::registry::tarball;
use crate::rig::{Rig, assert_ends, set_mode};

/// A script that leaves a mark in the fetch's output, and fails it.
const TRAP: &str = "echo trap $((6 * 7)) >&2; exit 1";

impl Site {
    fn set_trap(&self, name: &str) {
        self.write(&[(name, &format!("#!/bin/sh\n{TRAP}\n"))]);
        set_mode(&self.rig.target.join(name), 0o755);
    }
}

#[test]
fn cargo_ignores_the_targets_configuration_and_then_builds_offline() {
    let Some(site) = Site::with("bin/cc") else { return };
    let sysroot = Outcome::of(Command::new("rustc").args(["--print", "sysroot"])).stdout;
    let (path, folder) = (format!("--env=PATH=/src:{}/bin:/usr/bin", sysroot.trim()), sysroot.trim());
    let flags = if folder == "/usr" { vec![&*path] } else { vec![&*path, "--toolchain", folder] };
    site.registry.cargo_project(&site.rig.target);
    site.set_trap("cargo");
    let hostile = "build.rustc = '/src/cargo'\n[source.crates-io]\nreplace-with = 'nowhere'\n";
    site.write(&[(".cargo/config.toml", hostile), ("build.rs", "compile_error!(\"built\");")]);
    site.prepare(&flags);

    for name in ["cargo", ".cargo/config.toml", "build.rs"] {
        fs::remove_file(site.rig.target.join(name)).unwrap();
    }
    site.greets(&flags, "cargo test -- --nocapture");
}

fn pip_takes_only_packages_from_the_requirements(rig: Option<Rig>) {
    let Some(site) = rig.and_then(Site::python) else { return };
    let elsewhere = crate::Registry::start();
    fs::rename(site.rig.target.join("requirements.txt"), site.rig.target.join("base.in")).unwrap();
    let requirements =
        format!("\u{feff}-i {}\r\n--no-binary :all:\r\n-e .\r\n-r base.in\r\n", elsewhere.url("/"));
    let trap = "raise SystemExit('trap')";
    site.write(&[("requirements.txt", &requirements), ("setup.py", trap), ("pip.py", trap)]);
    site.rig.hand_over_home();
    let outcome = site.prepare(&["--allow-weaker-limits"]);
    assert!(outcome.stdout.contains("requirements.txt:3: -e,"), "{outcome:?}");
    assert_eq!(elsewhere.requests(), [""; 0]);
    site.greets(&["--allow-weaker-limits"], "PYTHONPATH=/src python3 -m unittest && greeting");
}

#[test]
fn pip_under_bubblewrap() {
    pip_takes_only_packages_from_the_requirements(Rig::bubblewrap());
}

#[test]
fn pip_under_docker() {
    pip_takes_only_packages_from_the_requirements(Rig::docker());
}

#[test]
fn pip_as_an_ordinary_user() {
    pip_takes_only_packages_from_the_requirements(Rig::ordinary_user());
}

#[test]
fn pip_builds_no_source_package_even_if_a_wheel_asks_for_its_url() {
    let Some(site) = Rig::bubblewrap().and_then(Site::python) else { return };
    let source = tarball(&[
        (
            "raw-1.0/pyproject.toml",
            "[build-system]\nrequires = []\nbuild-backend = 'own'\nbackend-path = ['.']",
        ),
        ("raw-1.0/own.py", "raise SystemExit('trap %d' % 42)"),
    ]);
    site.registry.python_file("raw", "raw-1.0.tar.gz", source);
    let url = site.registry.url("/files/raw-1.0.tar.gz");
    site.registry.wheel("front", "1.0", &format!("Requires-Dist: raw @ {url}\n"));
    for (requirement, cause) in [("raw==1.0", "No matching distribution"), ("front==1.0", "build nothing")] {
        site.write(&[("requirements.txt", requirement)]);
        let outcome = site.attempt(&[]);
        assert_ends(&outcome, 1, cause);
        assert!(!outcome.stderr.contains("trap 42"), "{outcome:?}");
    }
}

#[test]
fn go_fetches_for_a_module_below_the_top_and_then_tests_offline() {
    let Some(site) = Site::with("bin/go") else { return };
    site.registry.go_project(&site.rig.target.join("api"));
    site.prepare(&[]);
    site.greets(&[], "cd api && go test -vet=off");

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
