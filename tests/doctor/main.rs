//! `doctor`: each check is tripped, and then fixed.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../prepare/registry.rs"]
mod registry;
// The sandbox's own tests use the rest of it.
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;

mod machine;
mod target;
mod toolchain;

use std::process::Command;

use serde_json::Value;

use self::common::Outcome;
use self::rig::Rig;

/// Its `PATH` has only the rig's own programs, and it finds no tmux server but the test's own.
fn doctor(rig: &Rig, arguments: &[&str]) -> Command {
    let mut command = rig.auditdeck();
    command.arg("doctor").args(arguments).env_remove("AUDIT_IMAGE");
    command.env("PATH", &rig.programs.path).env("TMUX_TMPDIR", &rig.home.path);
    command
}

fn examine(rig: &Rig) -> Report {
    Report::of(Outcome::of(doctor(rig, &["--json"]).arg(&rig.target)))
}

/// Puts a real program on the rig's `PATH`.
fn provide(rig: &Rig, name: &str) -> Option<()> {
    let real = Outcome::of(Command::new("sh").args(["-c", "command -v \"$0\"", name])).stdout;
    rig::need(!real.is_empty(), name)?;
    std::os::unix::fs::symlink(real.trim(), rig.programs.path.join(name)).ok()
}

struct Report(Value);

impl Report {
    #[track_caller]
    fn of(outcome: Outcome) -> Self {
        let json = outcome.json();
        let checks = json["checks"].as_array().unwrap();
        assert!(checks.iter().all(|check| check["fix"].is_null() == (check["result"] == "pass")), "{json:#}");
        assert_eq!(outcome.code, Some(checks.iter().any(|check| check["result"] == "fail").into()));
        Self(json)
    }

    /// `part` is in the check's detail, fix or commands.
    #[track_caller]
    fn has(&self, name: &str, result: &str, part: &str) -> &Self {
        let check = self.0["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap();
        assert!(
            check["result"] == result && check.to_string().contains(part),
            "no {result}, {part:?}: {check:#}"
        );
        self
    }
}

#[test]
fn the_text_fits_80_columns_and_shows_the_paths() {
    let rig = Rig::bare();
    let outcome = Outcome::of(&mut doctor(&rig, &[]));
    let home = rig.home.path.to_str().unwrap();
    assert_eq!(outcome.code, Some(1));
    for part in [&format!("runs          {home}/security-audit-skill\n"), "agent         FAIL  neither"] {
        assert!(outcome.stdout.contains(part), "{part}: {}", outcome.stdout);
    }
    let is_short = |line: &str| line.chars().count() <= 80 || line.contains(common::BINARY);
    assert!(outcome.stdout.lines().all(is_short), "{}", outcome.stdout);
}

#[test]
fn the_target_is_named_or_is_the_current_directory_but_never_the_home() {
    let rig = Rig::bare();
    let at_home = Report::of(Outcome::of(&mut doctor(&rig, &["--json"])));
    assert!(at_home.has("target_hooks", "unevaluated", "no target").0["paths"]["target"].is_null());
    let inside = Report::of(Outcome::of(doctor(&rig, &["--json"]).current_dir(&rig.target)));
    assert_eq!(inside.0["paths"]["target"], rig.target.to_str().unwrap());
    rig::assert_ends(&Outcome::of(&mut doctor(&rig, &["."])), 2, "it is the home directory");
    rig::assert_ends(&Outcome::of(&mut doctor(&rig, &["absent"])), 2, "absent cannot be a target");
}
