//! `sandbox prepare`, with the real package managers and a registry on loopback.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod registry;
// The sandbox's own tests use the rest of it.
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;

mod bundler;
mod cache;
mod composer;
mod ecosystems;
mod maven;
mod network;
mod node;
mod published;
mod python;
mod test_run;

use std::path::{Path, PathBuf};
use std::process::Command;

use self::common::Outcome;
use self::registry::{GREETING, Registry};
use self::rig::{Rig, need};

/// The plan and the summary are on standard output.
#[track_caller]
fn assert_says(outcome: &Outcome, part: &str) {
    assert!(outcome.stdout.contains(part), "no {part:?} in:\n{}\n{}", outcome.stdout, outcome.stderr);
}

/// A target, a sandbox, and a registry that stands in for every public one.
struct Site {
    rig: Rig,
    registry: Registry,
}

impl Site {
    /// `tool` is a file below `/usr` or `/usr/local` that the test needs.
    fn with(tool: &str) -> Option<Self> {
        Self::under(Rig::bubblewrap()?, tool)
    }

    fn under(rig: Rig, tool: &str) -> Option<Self> {
        let is_there = ["/usr", "/usr/local"].iter().any(|top| Path::new(top).join(tool).exists());
        need(is_there, &format!("/usr/{tool}; see .ci/sandbox-setup"))?;
        Some(Self { rig, registry: Registry::start() })
    }

    fn python(rig: Rig) -> Option<Self> {
        let site = Self::under(rig, "lib/python3/dist-packages/pip")?;
        site.registry.pip_project(&site.rig.target);
        Some(site)
    }

    fn write(&self, files: &[(&str, &str)]) {
        registry::write(&self.rig.target, files);
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.rig.sandbox("prepare", flags);
        command.args(self.registry.mirror_flags());
        command
    }

    fn attempt(&self, flags: &[&str]) -> Outcome {
        Outcome::of(self.command(flags).arg("--yes"))
    }

    #[track_caller]
    fn prepare(&self, flags: &[&str]) -> Outcome {
        let outcome = self.attempt(flags);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }

    /// Runs a script that has to print the greeting without asking the registry for anything.
    #[track_caller]
    fn greets(&self, flags: &[&str], script: &str) -> Outcome {
        let before = self.registry.requests().len();
        let outcome = self.rig.shell(flags, &format!("exec 2>&1; {script}"));
        assert!(outcome.code == Some(0) && outcome.stdout.contains(GREETING), "{outcome:?}");
        assert_eq!(self.registry.requests().len(), before);
        outcome
    }

    fn cache(&self) -> PathBuf {
        let caches = self.rig.home.path.join(".cache/auditdeck/dependencies");
        caches.read_dir().unwrap().next().unwrap().unwrap().path()
    }
}
