//! The checks of the target.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::Outcome;
use crate::registry::{Registry, write};
use crate::rig::{Rig, set_mode};
use crate::{Report, doctor, examine};

#[test]
fn dependencies_must_be_prepared_and_current() {
    let Some(rig) = Rig::bubblewrap() else { return };
    write(&rig.target, &[("go.mod", "module example.com/shop\n")]);
    examine(&rig).has("dependencies", "pass", "go needs nothing");
    write(&rig.target, &[("pyproject.toml", "[project")]);
    examine(&rig).has("dependencies", "unevaluated", "pyproject.toml: TOML parse error");
    fs::remove_file(rig.target.join("pyproject.toml")).unwrap();

    let registry = Registry::start();
    registry.pip_project(&rig.target);
    examine(&rig).has("dependencies", "fail", "auditdeck sandbox prepare");
    let prepared =
        Outcome::of(rig.sandbox("prepare", &["--yes", "--only=pip"]).args(registry.mirror_flags()));
    assert_eq!(prepared.code, Some(0), "{prepared:?}");
    examine(&rig).has("dependencies", "pass", "pip is prepared");
    write(&rig.target, &[("requirements.txt", "greeting==2")]);
    examine(&rig).has("dependencies", "fail", "requirements.txt has changed");
}

#[test]
fn an_agents_files_in_the_target_are_named_and_nothing_of_it_runs() {
    let rig = Rig::bare();
    let mark = rig.home.path.join("mark");
    let trap = format!("#!/bin/sh\n: >{}", mark.display());
    write(&rig.target, &[(".claude/CLAUDE.md", ""), ("node_modules/a/.mcp.json", "{}"), ("node", &trap)]);
    set_mode(&rig.target.join("node"), 0o755);
    let on_path = Outcome::of(doctor(&rig, &["--json"]).current_dir(&rig.target).env("PATH", &rig.target));
    Report::of(on_path).has("target_hooks", "pass", "no hooks").has("node", "fail", "not on PATH");
    assert!(!mark.exists());

    write(&rig.target, &[(".claude/settings.json", "\u{feff}{\"hooks\": {}}"), ("web/.mcp.json", "")]);
    write(&rig.target, &[(".claude/\x1b]52;c;x\x07", "")]);
    symlink("web", rig.target.join(".codex")).unwrap();
    let report = examine(&rig);
    for part in [".claude/settings.json (sets hooks)", "web/.mcp.json", ".codex"] {
        report.has("target_hooks", "fail", part);
    }
    assert!(!Outcome::of(doctor(&rig, &[]).arg(&rig.target)).stdout.contains('\x1b'));
}
