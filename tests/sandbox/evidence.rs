//! A harness goes in, and named files come out by the skill's rules.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::Outcome;
use crate::rig::{BUSYBOX_IMAGE, Rig, assert_ends, assert_refused, set_mode};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

under_both_engines!(
    a_harness_goes_in_and_evidence_comes_out,
    each_broken_rule_is_refused_by_name,
    files_leave_only_after_every_process_has_ended,
    an_agent_gets_only_what_its_command_wrote,
);

fn a_harness_goes_in_and_evidence_comes_out(rig: Rig) {
    let deep = format!("{}/{}", "d".repeat(90), "é ".repeat(40));
    let script =
        rig.home.write("harness/run.sh", "#!/bin/sh\ncd /scratch; mkdir out; cat link >'out/a b'; cat leak");
    set_mode(&script, 0o700);
    set_mode(&rig.home.write(format!("harness/{deep}"), "abc"), 0o600);
    symlink(&deep, rig.home.path.join("harness/link")).unwrap();
    symlink(rig.home.write("private", "secret"), rig.home.path.join("harness/leak")).unwrap();

    let flags = ["--scratch", "harness", "--keep", "/scratch/out/a b", "--artifacts", "kept/new"];
    let outcome = rig.shell(&flags, "/scratch/run.sh");
    assert_ends(&outcome, 1, &format!("kept out/a b (3 bytes, SHA-256 {SHA256_OF_ABC})"));
    assert_eq!(outcome.stdout, "", "a link was followed on the host");
    assert_eq!(fs::read(rig.home.path.join("kept/new/out/a b")).unwrap(), b"abc");
    assert!(!rig.home.path.join("harness/out").exists());
}

#[test]
fn busybox_is_enough_for_evidence() {
    let Some(mut rig) = Rig::docker() else { return };
    rig.image = BUSYBOX_IMAGE;
    a_harness_goes_in_and_evidence_comes_out(rig);
}

fn each_broken_rule_is_refused_by_name(rig: Rig) {
    let expected = [
        ("link", "it is a symlink"),
        ("behind/README", "it is a symlink or lies behind one"),
        ("hard", "it has more than one hard link"),
        ("fifo", "it is not a regular file"),
        ("directory", "it is not a regular file"),
        ("absent", "the command did not leave it"),
        ("*", "the command did not leave it"),
        ("large", "it is larger than the cap of 1 KiB"),
        ("folder/file", "its place in the artifacts directory lies behind a symlink"),
        ("second", "it would take the kept files over the cap of 1.5 KiB"),
    ];
    let taken = rig.home.write("kept/taken", "mine");
    let elsewhere = rig.home.path.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    symlink(&elsewhere, rig.home.path.join("kept/folder")).unwrap();
    symlink(elsewhere.join("new"), rig.home.path.join("kept/dangling")).unwrap();

    let mut flags =
        vec!["--artifacts", "kept", "--keep-file", "1k", "--keep-total", "1.5k", "--keep", "first"];
    flags.extend(expected.iter().flat_map(|(name, _)| ["--keep", name]));
    let script = "cd /scratch; ln -s /src/README link; ln -s /src behind; echo >one; ln one hard; mkfifo fifo
        mkdir directory folder; echo >folder/file
        truncate -s 1025 large; truncate -s 1024 first second";
    let outcome = rig.shell(&flags, script);
    assert_ends(&outcome, 125, "kept first (1024 bytes");
    for (name, reason) in expected {
        assert_ends(&outcome, 125, &format!("refused to keep {name}: {reason}"));
    }
    for name in ["taken", "dangling"] {
        let outcome = rig.shell(&["--artifacts", "kept", "--keep", name], "echo ran");
        assert_refused(&outcome, &format!("kept/{name} already exists"));
    }
    assert_eq!(fs::read(taken).unwrap(), b"mine");
    assert_eq!(fs::read_dir(elsewhere).unwrap().count(), 0);
    assert_eq!(fs::read_dir(rig.home.path.join("kept")).unwrap().count(), 4);
}

/// A writer that was still alive would have the file refused as changed.
fn files_leave_only_after_every_process_has_ended(rig: Rig) {
    let script = "cd /scratch; truncate -s 8M log
        setsid timeout 60 sh -c 'trap \"\" TERM; while :; do printf x 1<>log; : >begun; done' >/dev/null 2>&1 &
        until [ -e begun ]; do sleep 0.01; done; sleep 60";
    let outcome = rig.shell(&["--timeout", "5", "--keep", "log", "--artifacts", "kept"], script);
    assert_ends(&outcome, 124, "kept log (8388608 bytes");
}

#[test]
fn what_cannot_work_is_refused_before_the_command_runs() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let refused = |flags: &[&str], message| assert_refused(&rig.shell(flags, "echo ran"), message);
    refused(&["--keep", "a/../../x", "--artifacts", "kept"], "refusing to keep a/../../x");
    refused(&["--keep", "/src/README", "--artifacts", "kept"], "refusing to keep /src/README");
    refused(&["--keep", "x", "--artifacts", "project/new"], "it lies in the target");
    assert!(!rig.target.join("new").exists());
    symlink(&rig.programs.path, rig.home.path.join("linked")).unwrap();
    refused(&["--keep", "x", "--artifacts", "linked/"], "it is a symlink");
    rig.home.write(".ssh/id", "");
    refused(&["--scratch", ".ssh"], "credential directory");
    rig.home.write("harness/large", vec![0; 2 << 20]);
    refused(&["--scratch", "harness", "--disk", "1m"], "it holds more than 1 MiB");
}

#[test]
fn a_run_inside_the_target_may_receive_evidence() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("project/audit/run-metadata.json", "{}");
    rig.says(
        &["--keep", "log", "--artifacts", "project/audit/agents/v1/artifacts"],
        "printf abc >/scratch/log",
    );
    assert_eq!(fs::read(rig.target.join("audit/agents/v1/artifacts/log")).unwrap(), b"abc");
}

fn an_agent_gets_only_what_its_command_wrote(rig: Rig) {
    rig.home.write("run/agents/h1/scratch/seeded", "forged");
    let image = if rig.backend == "docker" { rig.image } else { "" };
    let keeping = |name: &str, script: &str| {
        let mut command = rig.program(rig.drop_in());
        command.env("AUDIT_IMAGE", image).args(["--scratch", "run/agents/h1/scratch/", "--keep", name]);
        Outcome::of(command.args(["project", "sh", "-c", script, "--keep"]))
    };
    let artifacts = rig.home.path.join("run/agents/h1/artifacts");
    assert_ends(&keeping("seeded", "false"), 1, "the command did not change it");
    assert_ends(&keeping("seeded", "true"), 125, "the command did not change it");
    assert_ends(&keeping("log", ": >/scratch/log"), 125, "it is empty");
    assert_eq!(fs::read_dir(&artifacts).unwrap().count(), 0);

    assert_ends(&keeping("seeded", "printf %s \"$0\" >>/scratch/seeded; exit 3"), 3, "kept seeded");
    assert_eq!(fs::read(artifacts.join("seeded")).unwrap(), b"forged--keep");
}

#[test]
fn only_an_agents_own_scratch_has_a_default_destination() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let scratch = rig.home.write("run/agents/h1/scratch/input", "").with_file_name("");
    fs::create_dir(rig.home.path.join("run/agents/h2")).unwrap();
    symlink(scratch, rig.home.path.join("run/agents/h2/scratch")).unwrap();
    for folder in ["run", "run/agents/h2/scratch"] {
        assert_refused(&rig.shell(&["--scratch", folder, "--keep", "x"], "echo ran"), "needs --artifacts");
    }
    // Elsewhere, an empty marker file is a result.
    assert_ends(&rig.shell(&["--keep", "x", "--artifacts", "kept"], ": >/scratch/x"), 0, "kept x (0 bytes");
}
