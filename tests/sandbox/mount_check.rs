//! Which directories may be mounted, tried only on directories and sockets that these tests make.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, assert_refused, is_root, need, set_mode};

#[test]
fn private_dirs_are_refused_as_target_and_as_toolchain() {
    let mut rig = Rig::bare();
    let project = rig.target.clone();
    let home = rig.home.path.join("homes/me");
    for (folder, reason) in [
        ("homes", "home directory"),
        ("homes/me", "home directory"),
        ("homes/me/.ssh", "credential"),
        ("homes/me/.aws/sso", "credential"),
        ("homes/me/.gnupg", "credential"),
        ("homes/me/.kube", "credential"),
        ("homes/me/.docker", "credential"),
        ("homes/me/.claude/projects", "credential"),
        ("homes/me/.codex", "credential"),
        ("homes/me/.config", "credential"),
        ("homes/me/.config/gh", "credential"),
        ("homes/me/.config/rclone", "credential"),
        ("homes/other/.ssh", "credential"),
        ("homes/me/.local/share/auditdeck", "auditdeck's own"),
        ("homes/me/.cache", "auditdeck's own"),
    ] {
        let folder = rig.home.write(format!("{folder}/file"), "").parent().unwrap().to_owned();
        let link = rig.home.path.join("innocent");
        symlink(&folder, &link).unwrap();
        rig.target = link.clone();
        assert_refused(&Outcome::of(rig.command(&[], &["echo", "ran"]).env("HOME", &home)), reason);
        assert_ends(&Outcome::of(rig.sandbox("check", &[]).env("HOME", &home)), 2, reason);
        rig.target = project.clone();
        let mut command = rig.command(&["--toolchain", "innocent"], &["echo", "ran"]);
        assert_refused(&Outcome::of(command.env("HOME", &home)), reason);
        std::fs::remove_file(link).unwrap();
    }
}

#[test]
fn a_dir_with_an_engine_socket_is_refused() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.says(&[], "true");
    rig.home.write("project/deep/file", "");
    let odd = rig.target.join("deep/odd");
    let _listener = UnixListener::bind(&odd).unwrap();
    let mut command = rig.command(&[], &["echo", "ran"]);
    assert_refused(
        &Outcome::of(command.env("DOCKER_HOST", format!("unix://{}", odd.display()))),
        "engine's socket",
    );
    // The proof is cached by now, and the guard still looks.
    let _listener = UnixListener::bind(rig.target.join("deep/docker.sock")).unwrap();
    assert_refused(&rig.shell(&[], "echo ran"), "deep/docker.sock");
}

#[test]
fn a_dir_that_cannot_be_listed_is_hidden() {
    let Some(rig) = Rig::ordinary_user() else { return };
    set_mode(rig.home.write("project/dark/file", "seen").parent().unwrap(), 0o711);
    assert_ends(
        &rig.shell(&["--allow-weaker-limits"], "cat dark/file"),
        1,
        "cannot be listed are hidden: /src/dark",
    );
}

#[test]
fn no_program_of_the_target_runs_outside() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let impostor = rig.home.write("project/bin/bwrap", "#!/bin/sh\necho outside");
    set_mode(&impostor, 0o755);
    let path =
        format!("project/bin:{}:{}", impostor.parent().unwrap().display(), std::env::var("PATH").unwrap());
    assert_eq!(Outcome::of(rig.command(&[], &["pwd"]).env("PATH", path)).stdout, "/src\n");
    assert_refused(&rig.shell(&["--wrapper", "project/bin/bwrap"], "true"), "it lies in the target");
}

#[test]
fn a_target_that_is_missing_or_closed_is_explained() {
    let mut rig = Rig::bare();
    if need(is_root(), "root, whose sandbox has another user").is_some() {
        set_mode(&rig.target, 0o700);
        assert_refused(&rig.shell(&[], "echo ran"), "chmod -R o+rX");
    }
    rig.target.push("README");
    assert_refused(&rig.shell(&[], "echo ran"), "README to the sandbox: it is not a directory");
    rig.target.set_file_name("absent");
    assert_refused(&rig.shell(&[], "echo ran"), "No such file");
}

#[test]
fn an_agents_dir_is_refused_wherever_it_was_moved() {
    let rig = Rig::bare();
    for variable in ["CLAUDE_CONFIG_DIR", "CODEX_HOME"] {
        for folder in [rig.target.clone(), rig.target.join("agent")] {
            let outcome = Outcome::of(rig.command(&[], &["true"]).env(variable, folder));
            assert_refused(&outcome, "a credential directory");
        }
    }
}
