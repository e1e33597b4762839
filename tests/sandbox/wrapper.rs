//! Outside wrappers, and auditdeck as one.

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, assert_refused};

const OPERATORS_WRAPPER: &str = include_str!("operators-wrapper.sh");

/// The operators' wrapper with nothing writable but scratch.
fn mended() -> String {
    OPERATORS_WRAPPER.replace("--read-only", "--read-only --ipc none --tmpfs /dev/mqueue:ro")
}

fn install(rig: &Rig, body: &str) -> String {
    rig.script("wrapper", body).to_str().unwrap().to_owned()
}

#[test]
fn the_operators_wrapper_fails_only_for_its_shared_memory() {
    let Some(rig) = Rig::docker() else { return };
    let wrapper = install(&rig, OPERATORS_WRAPPER);
    let proof = rig.check(&["--wrapper", &wrapper]);
    assert_eq!((proof.code, proof.with_result("fail")), (Some(1), vec!["scratch_only"]), "{:#}", proof.json);
    assert_eq!(proof.with_result("pass").len(), 12, "{:#}", proof.json);
    assert!(proof.evidence("scratch_only").contains("/dev/shm"));
    assert_refused(&rig.shell(&["--wrapper", &wrapper], "echo ran"), "/dev/shm");
}

#[test]
fn a_sound_wrapper_runs_commands_but_offers_no_evidence() {
    let Some(rig) = Rig::docker() else { return };
    let wrapper = install(&rig, &mended());
    assert_eq!(rig.says(&["--wrapper", &wrapper], "cat README"), "a small target\n");
    for flags in [&["--scratch", "project"][..], &["--keep", "x", "--artifacts", "kept"], &["--env", "A=1"]] {
        assert_refused(
            &rig.shell(&[&["--wrapper", &wrapper], flags].concat(), "echo ran"),
            "wrapper cannot offer",
        );
    }
}

#[test]
fn weakened_wall_clock() {
    let Some(rig) = Rig::docker() else { return };
    for (timeout, evidence) in [
        ("timeout --kill-after=10 6000", "timeout is 6000 s, not 600 s"),
        ("timeout 600", "never kills"),
        ("", "a process outlived"),
    ] {
        let wrapper = install(&rig, &mended().replace("timeout --kill-after=10 600", timeout));
        let proof = rig.check(&["--wrapper", &wrapper]);
        assert_eq!(proof.with_result("fail"), ["wall_clock"], "{:#}", proof.json);
        assert!(proof.evidence("wall_clock").contains(evidence), "{:#}", proof.json);
    }
}

#[test]
fn a_wrapper_that_just_runs_the_command_fails_everything() {
    let rig = Rig::bare();
    let proof = rig.check(&["--wrapper", &install(&rig, "cd \"$1\" && shift && exec \"$@\"")]);
    // This machine may have limits of its own.
    let may_pass = ["cpu", "memory", "processes", "file_size", "toolchain_readonly"];
    assert!(proof.with_result("pass").iter().all(|control| may_pass.contains(control)), "{:#}", proof.json);
    for control in [
        "network",
        "environment",
        "target_readonly",
        "scratch_only",
        "host_hidden",
        "privileges",
        "wall_clock",
    ] {
        assert!(proof.with_result("fail").contains(&control), "{control}: {:#}", proof.json);
    }
    assert_eq!(std::fs::read_dir(&rig.target).unwrap().count(), 1);
}

#[test]
fn a_wrapper_that_runs_nothing_proves_nothing() {
    let rig = Rig::bare();
    let proof = rig.check(&["--wrapper", &install(&rig, "echo fine")]);
    assert_eq!((proof.code, proof.with_result("unevaluated").len()), (Some(1), 13), "{proof:?}");
}

under_both_engines!(audit_sandbox_is_a_drop_in);

fn audit_sandbox_is_a_drop_in(rig: Rig) {
    let image = if rig.backend == "docker" { rig.image } else { "" };
    let run = |arguments: &[&str]| {
        Outcome::of(rig.program(rig.drop_in()).args(arguments).env("AUDIT_IMAGE", image))
    };
    let outcome =
        run(&["project", "sh", "-c", "test -e /.dockerenv && echo docker || echo bubblewrap; exit 3"]);
    assert_eq!((outcome.code, outcome.stdout.trim()), (Some(3), rig.backend), "{outcome:?}");
    assert_eq!(run(&["project", "printf", "%s", "--help"]).stdout, "--help");
    assert_ends(&run(&["project"]), 2, "usage: audit-sandbox TARGET CMD...");
    rig.configure("allow_weaker_limits = true\n[limits]\nwall_clock = 1");
    assert_ends(&run(&["project", "sleep", "30"]), 124, "wall_clock");
}

#[test]
fn audit_sandbox_as_its_own_wrapper_stops_at_once() {
    let rig = Rig::bare();
    // The script ends the chain by itself, should auditdeck fail to.
    let body = format!("[ -n \"$DEEP\" ] && exit 9; DEEP=1 exec {} \"$@\"", rig.drop_in().display());
    rig.configure(format!("wrapper = {:?}", install(&rig, &body)));
    let outcome = Outcome::of(rig.program(rig.drop_in()).args(["project", "echo", "ran"]));
    assert_refused(&outcome, "would call the wrapper again");
}

/// As in Codex's sandbox, whose user namespace maps only the user's own id.
#[test]
fn the_system_policy_holds_where_root_is_not_mapped() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let policy = rig.programs.write("etc/auditdeck/sandbox.toml", "allow_weaker_limits = true\n");
    let run = |flags: &[&str]| {
        let mut outer = rig.program("bwrap");
        outer.env_remove("AUDIT_IMAGE").arg("--unshare-user").args(crate::common::system_mounts());
        for path in ["/dev".as_ref(), "/proc".as_ref(), rig.home.path.as_path(), &rig.programs.path] {
            outer.arg("--dev-bind").args([path, path]);
        }
        outer
            .arg("--ro-bind")
            .arg(rig.programs.path.join("etc"))
            .arg("/etc")
            .arg(rig.programs.path.join("auditdeck"));
        Outcome::of(outer.args(["sandbox", "run"]).args(flags).args(["project", "--", "true"]))
    };
    assert_refused(&run(&["--memory", "3g"]), "its cap is 2 GiB");
    std::os::unix::fs::chown(policy, Some(crate::rig::ORDINARY_USER), None).unwrap();
    assert_refused(&run(&[]), "must belong to root");
}
