//! Which directory a command is about, and what of it the sandbox shows.

use std::fs;

use crate::common::{BINARY, Outcome};
use crate::rig::{Rig, assert_ends, assert_refused, is_root, need};

#[test]
fn the_target_flag_is_never_ignored() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("other/README", "another target\n");
    rig.home.write(".ssh/id", "");
    let run = |line: &str| Outcome::of(rig.auditdeck().env_remove("AUDIT_IMAGE").args(line.split(' ')));
    for line in ["sandbox check --json --target project", "--target project sandbox check --json"] {
        assert_eq!(run(line).json()["target"], rig.target.to_str().unwrap(), "{line}");
    }
    assert_ends(&run("sandbox check --target .ssh"), 2, "credential directory");
    assert_ends(&run("sandbox prepare --target .ssh"), 2, "credential directory");
    assert_eq!(run("sandbox run --target other -- cat README").stdout, "another target\n");
    assert_eq!(run("sandbox run --target ./other/ other -- cat README").stdout, "another target\n");
    assert_ends(&run("sandbox run -- true"), 2, "no target");
    assert_ends(&run("shell --target project true"), 2, "outside the sandbox");
    for (command, rest) in [
        ("sandbox check", ""),
        ("sandbox run", " -- true"),
        ("sandbox prepare", ""),
        ("doctor", ""),
        ("request", ""),
    ] {
        assert_ends(&run(&format!("--target other {command} project{rest}")), 2, "different directories");
        assert_ends(&run(&format!("{command} --target other project{rest}")), 2, "different directories");
    }
}

#[test]
fn another_dir_at_the_same_path_gets_its_own_proof() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let proofs_after_a_launch = || {
        rig.says(&[], "true");
        let files = fs::read_dir(rig.home.path.join(".cache/auditdeck/proofs")).unwrap().flatten();
        files.filter(|file| file.path().extension().is_none()).count()
    };
    assert_eq!((proofs_after_a_launch(), proofs_after_a_launch()), (1, 1));
    fs::rename(&rig.target, rig.home.path.join("moved")).unwrap();
    rig.home.write("project/README", "");
    assert_eq!(proofs_after_a_launch(), 2);
}

#[test]
fn source_beside_a_findings_file_is_shown_and_audit_results_are_not() {
    let Some(rig) = Rig::bubblewrap() else { return };
    for (path, content) in [
        ("a/findings.json", r#"{"semgrep":1}"#),
        ("a/harness", " source"),
        ("b/findings.json", r#"[{"verdict": "confirmed"}]"#),
        ("b/harness", " more"),
        ("c/findings.json", r#"[{"verdict": "confirmed"}]"#),
        ("c/REPORT.md", "the report"),
        ("c/notes", "the notes"),
    ] {
        rig.home.write(rig.target.join(path), content);
    }
    assert_eq!(rig.shell(&[], "cat a/* b/* c/*").stdout, r#"{"semgrep":1} source more"#);
}

#[test]
fn a_size_that_lacks_its_unit_is_named_as_the_cause() {
    let rig = Rig::bare();
    assert_refused(&rig.shell(&["--memory", "2048"], "true"), "the memory limit of 2 KiB is too small");
    assert_refused(&rig.shell(&["--disk", "512"], "true"), "the disk limit of 512 bytes is too small");
    rig.configure("limits.memory = 2048");
    assert_refused(&rig.shell(&[], "true"), "without a unit is in bytes");
}

#[test]
fn a_mount_in_the_target_is_private_by_its_source_and_not_by_its_name() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    rig.home.write(".aws/credentials", "");
    fs::create_dir(rig.target.join(".aws")).unwrap();
    let with_mount = |source: &str| {
        let script = format!("mount {source} project/.aws && exec \"$0\" sandbox run project -- echo ran");
        let mut command = rig.program("unshare");
        Outcome::of(command.args(["--mount", "--propagation=private", "sh", "-c", &script, BINARY]))
    };
    assert_eq!(with_mount("-t tmpfs tmpfs").stdout, "ran\n");
    assert_refused(&with_mount("--bind .aws"), "host_hidden: it sees the host's");
}
