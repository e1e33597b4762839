//! The flags for a writable `/src`, and the hints after a failure.

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends};
use crate::with_programs;

under_both_engines!(a_refused_write_names_the_flag_once_after_the_output);

fn drop_in(rig: &Rig, flags: &[&str], words: &[&str]) -> Outcome {
    Outcome::of(rig.program(rig.drop_in()).env_remove("AUDIT_IMAGE").args(flags).arg(&rig.target).args(words))
}

fn a_refused_write_names_the_flag_once_after_the_output(rig: Rig) {
    for script in ["touch a; touch /src/b", "touch a 2>&1", "echo more >>README"] {
        let outcome = rig.shell(&[], script);
        assert_eq!(outcome.stderr.matches("--writable").count(), 1, "{outcome:?}");
        assert!(outcome.stderr.lines().last().unwrap().contains("--writable"), "{outcome:?}");
        assert_eq!(rig.says(&["--writable"], script), "");
    }
    for (flags, script) in [
        (&[][..], "touch a; true"),
        (&[], "touch /usr/a"),
        (&[], "false"),
        (&["--writable"], "cd /usr; touch a"),
    ] {
        let outcome = rig.shell(flags, script);
        assert!(!outcome.stderr.contains("--writable"), "{outcome:?}");
    }
}

#[test]
fn audit_sandbox_takes_its_flags_only_before_the_target() {
    let Some(rig) = Rig::bubblewrap() else { return };
    assert_eq!(drop_in(&rig, &["--writable"], &["touch", "new"]).code, Some(0));
    for flags in [&[][..], &["--no-services"]] {
        assert_eq!(
            drop_in(&rig, flags, &["echo", "--writable", "--service"]).stdout,
            "--writable --service\n"
        );
    }
    rig.home.write("added/internal/a_test.go", "added\n");
    let outcome = drop_in(&rig, &["--overlay", "added"], &["sh", "-c", "touch new && cat README internal/*"]);
    assert_eq!(outcome.stdout, "a small target\nadded\n", "{outcome:?}");
    assert_ends(&drop_in(&rig, &["--overlay", "added", "--read-only"], &["true"]), 2, "cannot be used with");
    assert_eq!(std::fs::read_dir(&rig.target).unwrap().count(), 1);
}

#[test]
fn read_only_overrules_the_configuration_and_the_last_flag_wins() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.configure("allow_weaker_limits = true\nwritable = true");
    for (flags, code) in [
        (&[][..], 0),
        (&["--read-only"], 1),
        (&["--writable", "--read-only"], 1),
        (&["--read-only", "--writable"], 0),
    ] {
        assert_eq!(rig.shell(flags, "touch new").code, Some(code), "{flags:?}");
        assert_eq!(drop_in(&rig, flags, &["touch", "new"]).code, Some(code), "{flags:?}");
    }
}

#[test]
fn redis_of_the_commands_own_can_save_in_a_writable_source() {
    let Some(rig) = with_programs(&["redis-server", "redis-cli"]) else { return };
    let script = "redis-server --daemonize yes >/dev/null; until redis-cli ping >/dev/null 2>&1; do sleep 0.1; done; \
                  redis-cli save; ls";
    assert_eq!(rig.says(&["--writable"], script), "OK\nREADME\ndump.rdb\n");
}

#[test]
fn a_script_whose_interpreter_is_on_the_host_is_explained() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let python = rig.target.join(".venv/bin/python3");
    let pip = rig.home.write("project/.venv/bin/pip", format!("#!{}\nimport pip\n", python.display()));
    let long = format!("#!/bin/sh\n'''exec' \"{}\" \"$0\" \"$@\"\n' '''\n", python.display());
    let pytest = rig.home.write("project/.venv/bin/pytest", long);
    [pip, pytest].iter().for_each(|script| crate::rig::set_mode(script, 0o755));
    let elsewhere = rig.script("python3", "true");
    std::os::unix::fs::symlink(&elsewhere, &python).unwrap();

    let names = format!("names the interpreter {}, a path of the host", python.display());
    assert_ends(&drop_in(&rig, &[], &[".venv/bin/pip", "--version"]), 127, &names);
    assert_ends(&rig.shell(&[], "true && /src/.venv/bin/pytest -q"), 127, &names);
    assert_ends(&rig.shell(&[], ".venv/bin/python3"), 127, &format!("is a link to {}", elsewhere.display()));
    assert!(!rig.shell(&[], "cat .venv/bin/pip; absent").stderr.contains("interpreter"));
}
