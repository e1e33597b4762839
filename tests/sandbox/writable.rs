//! A writable `/src`, as an overlay and as a copy, for root and for an ordinary user.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, assert_refused, is_root, need, set_mode};

pub const WRITABLE: &[&str] = &["--writable"];

for_each_tree!(
    the_proof_writes_in_src_and_leaves_nothing,
    changes_are_thrown_away,
    files_keep_their_kind_mode_and_time,
    changes_count_against_the_disk_limit,
    a_checkout_may_be_larger_than_the_disk_limit,
    what_is_masked_stays_masked,
    files_are_laid_over_the_tree,
);

fn the_proof_writes_in_src_and_leaves_nothing(rig: Rig) {
    let before = rig.snapshot();
    let proof = rig.check(WRITABLE);
    assert_eq!((&proof.json["writable"], &proof.json["tree"]), (&true.into(), &rig.tree().into()));
    let unproven = [proof.with_result("fail"), proof.with_result("unevaluated")].concat();
    assert!(unproven.is_empty() || unproven == ["cpu", "memory", "processes"], "{:#}", proof.json);
    assert!(proof.evidence("target_readonly").ends_with("a write there did not reach the host"), "{proof:?}");
    assert!(proof.evidence("disk").contains("/src"), "{proof:?}");
    assert_eq!(rig.snapshot(), before);
    assert_eq!(rig.check(&[]).json["tree"], "bound");
}

fn changes_are_thrown_away(rig: Rig) {
    rig.home.write("project/lib/deep/code.py", "old\n");
    rig.home.write("project/docs/guide.md", "");
    rig.home.write("project/spare/file", "moved\n");
    rig.hand_over_home();
    let before = rig.snapshot();
    let script =
        "set -e; echo new >>lib/deep/code.py; mkdir lib/out; echo made >lib/out/file; rm -r docs README
        mv spare used; chmod 700 lib; cat lib/deep/code.py lib/out/file used/file; ls";
    assert_eq!(rig.says(WRITABLE, script), "old\nnew\nmade\nmoved\nlib\nused\n");
    assert_eq!(rig.snapshot(), before);
    assert_eq!(rig.says(WRITABLE, "ls; cat lib/*/*"), "README\ndocs\nlib\nspare\nold\n");
    assert_ends(&rig.shell(&[], "touch new"), 1, "Read-only file system");
}

fn files_keep_their_kind_mode_and_time(rig: Rig) {
    let long = format!("{}/{}", "d".repeat(120), "é\n".repeat(50));
    rig.home.write(format!("project/{long}"), "long ");
    symlink(&long, rig.target.join("link")).unwrap();
    symlink(rig.home.write("private", "secret"), rig.target.join("leak")).unwrap();
    fs::write(
        rig.target.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"x\xff")),
        "odd ",
    )
    .unwrap();
    for (name, mode) in [("bin/run", 0o775), ("bin/promisor", 0o600)] {
        set_mode(&rig.home.write(format!("project/{name}"), "own "), mode);
    }
    for name in ["bin/run", "bin/promisor", "bin"] {
        let file = File::open(rig.target.join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_500_000_000)).unwrap();
    }
    rig.hand_over_home();
    let script = "cat link x* bin/promisor leak; stat -c '%a %Y %u' bin/*; stat -c %Y bin";
    assert_eq!(
        rig.says(WRITABLE, script),
        "long odd own 600 1500000000 65534\n775 1500000000 65534\n1500000000\n"
    );
}

fn changes_count_against_the_disk_limit(rig: Rig) {
    let script = "for place in /src/a /scratch/b /src/c; do head -c 400000 /dev/zero >$place || exit; echo $place; done";
    let outcome = rig.shell(&["--writable", "--disk", "1m"], script);
    assert_ends(&outcome, 1, "the command failed after reaching the disk limit (1 MiB)");
    assert_eq!(outcome.stdout, "/src/a\n/scratch/b\n");
}

fn a_checkout_may_be_larger_than_the_disk_limit(rig: Rig) {
    rig.home.write("project/build/large", vec![b'x'; 3 << 20]);
    rig.hand_over_home();
    let script = "head -c 300000 build/large >build/new && cat build/* | wc -c";
    assert_eq!(rig.says(&["--writable", "--disk", "1m"], script), format!("{}\n", 300_000 + (3 << 20)));
}

fn what_is_masked_stays_masked(rig: Rig) {
    rig.home.write("project/docs/run-1/findings.json", "[\"the lead\"]");
    rig.home.write("project/docs/guide.md", "the guide\n");
    rig.home.write("project/run-metadata.json", "the lead");
    let listener = UnixListener::bind(rig.target.join("docs/app.sock")).unwrap();
    listener.set_nonblocking(true).unwrap();
    set_mode(&rig.target.join("docs/app.sock"), 0o777);
    assert!(Command::new("mkfifo").arg(rig.target.join("docs/queue")).status().unwrap().success());
    rig.hand_over_home();
    // Moving or removing a mask must not uncover anything.
    let script = "look() { for file in $(find /src -type p -o -type s); do test -c $file || echo $file; done
            for file in $(find /src -name '*.json'); do cat $file; done
            python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('$1/app.sock')\" && echo connected; }
        look docs; python3 -c 'import os; os.rename(\"docs\", \"moved\")'; look moved; cat */guide.md
        rm -rf docs moved run-*; look docs; look moved";
    let outcome = rig.shell(WRITABLE, script);
    assert_eq!(outcome.stdout, "the guide\n", "{outcome:?}");
    assert!(outcome.stderr.contains("are masked: /src/docs/app.sock, /src/docs/queue\n"), "{outcome:?}");
    assert!(listener.accept().is_err());
}

fn files_are_laid_over_the_tree(rig: Rig) {
    rig.home.write("project/internal/auth/auth.go", "source\n");
    rig.home.write("extra/internal/auth/poc_test.go", "added\n");
    rig.home.write("extra/README", "replaced\n");
    symlink(rig.home.write("private", "secret"), rig.home.path.join("extra/leak")).unwrap();
    rig.hand_over_home();
    let before = rig.snapshot();
    let outcome = rig.shell(&["--writable", "--overlay", "extra"], "cat README internal/auth/* leak");
    assert_eq!(outcome.stdout, "replaced\nsource\nadded\n", "{outcome:?}");
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn files_that_cannot_be_laid_over_are_refused_by_name() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("project/lib/code.py", "");
    rig.home.write("project/run-1/findings.json", "");
    symlink("/scratch", rig.target.join("out")).unwrap();
    for (dir, file, size, message) in [
        ("a", "lib", 1, "/src/lib is a directory"),
        ("b", "out/file", 1, "/src/out is a file or a symlink"),
        ("c", "run-1/findings.json", 1, "/src/run-1 is masked"),
        ("d", "large", 2 << 20, "it holds more than 1 MiB"),
    ] {
        rig.home.write(format!("{dir}/{file}"), vec![0; size]);
        assert_refused(&rig.shell(&["--writable", "--disk", "1m", "--overlay", dir], "echo ran"), message);
    }
    let _listener = UnixListener::bind(rig.home.write("e/file", "").with_file_name("socket")).unwrap();
    assert_refused(&rig.shell(&["--writable", "--overlay", "e"], "echo ran"), "it is a socket");
}

#[test]
fn make_builds_in_the_tree() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.home.write("project/Makefile", "test: t\n\t./t\n");
    rig.home.write("project/t.c", "#include <stdio.h>\nint main(void) { puts(\"ok\"); }\n");
    assert_eq!(rig.says(WRITABLE, "make -s test"), "ok\n");
    assert!(!rig.target.join("t").exists());
}

#[test]
fn only_a_copy_has_to_fit_in_memory() {
    let (Some(copying), Some(overlaying)) = (Rig::copying(), Rig::bubblewrap()) else { return };
    let launch = |rig: &Rig| {
        File::create(rig.target.join("large")).unwrap().set_len(100 << 20).unwrap();
        rig.shell(&["--writable", "--memory", "128m"], "touch new && echo ran")
    };
    assert_refused(
        &launch(&copying),
        "a copy may take only 64 MiB, which is half of the memory limit; raise that with --memory",
    );
    assert_eq!(launch(&overlaying).stdout == "ran\n", overlaying.tree() == "overlay");
}

#[test]
fn a_build_tools_cache_is_left_out_only_of_a_copy_that_is_too_large() {
    let Some(rig) = Rig::copying() else { return };
    let tag = rig.home.write("project/target/CACHEDIR.TAG", "");
    File::create(tag.with_file_name("large")).unwrap().set_len(40 << 20).unwrap();
    let script = "touch target/new; ls target";
    assert_eq!(rig.says(WRITABLE, script), "CACHEDIR.TAG\nlarge\nnew\n");
    let outcome = rig.shell(&["--writable", "--memory", "64m"], script);
    assert_ends(&outcome, 0, "and so empty: /src/target\n");
    assert_eq!(outcome.stdout, "new\n");
}

#[test]
fn an_engine_cannot_copy_a_file_above_the_limit() {
    let Some(rig) = Rig::docker() else { return };
    rig.home.write("project/large", vec![0; 2 << 20]);
    assert_refused(&rig.shell(&["--writable", "--file-size", "1m"], "echo ran"), "/src/large is larger than");
}

/// The owner's files become the command's, and nobody else's do.
#[test]
fn root_shows_only_the_owners_private_files() {
    let Some(()) = need(is_root(), "root, to give files away") else { return };
    for rig in [Rig::bubblewrap(), Rig::copying()].into_iter().flatten() {
        let chown = |path: &std::path::Path| std::os::unix::fs::chown(path, Some(4321), None).unwrap();
        for (name, mode) in [("owners", 0o600), ("roots", 0o640), ("closed/roots", 0o644)] {
            set_mode(&rig.home.write(format!("project/{name}"), format!("{name}\n")), mode);
        }
        chown(&rig.target);
        chown(&rig.target.join("owners"));
        set_mode(&rig.target.join("closed"), 0o700);
        set_mode(&rig.target, 0o700);
        let outcome = rig.shell(WRITABLE, "echo more >>owners; cat owners roots closed/roots");
        assert_eq!(outcome.stdout, "owners\nmore\n", "{outcome:?}");
    }
}

#[test]
fn a_user_who_does_not_own_the_target_gets_a_copy() {
    let Some(mut rig) = Rig::ordinary_user_with_consent() else { return };
    rig.target = rig.programs.write("project/lib/code.py", "old\n").ancestors().nth(2).unwrap().to_owned();
    set_mode(&rig.programs.write("project/private", "secret"), 0o600);
    assert_eq!(rig.check(WRITABLE).json["tree"], "copy");
    assert_eq!(rig.says(WRITABLE, "echo new >>lib/code.py; cat lib/code.py; ls"), "old\nnew\nlib\n");
}

/// Runs `script` as root in a mount namespace of its own, with a writable launch as its arguments.
fn launch_after(rig: &Rig, script: &str, inside: &str) -> Outcome {
    let launch = rig.command(WRITABLE, &["sh", "-c", inside]);
    let mut command = rig.program("unshare");
    command.args(["--mount", "--propagation=private", "sh", "-ec", &format!("{script}; exec \"$@\""), "sh"]);
    Outcome::of(command.arg(launch.get_program()).args(launch.get_args()))
}

#[test]
fn a_target_with_a_mount_in_it_is_copied() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    rig.home.write("project/nested/covered", "");
    let mount = "mount -t tmpfs -o size=64k tmpfs project/nested; touch project/nested/old";
    let outcome = launch_after(&rig, mount, "touch nested/new; ls nested; stat -f -c %T .");
    assert_eq!(outcome.stdout, "new\nold\ntmpfs\n", "{outcome:?}");
}

/// The kernel stacks at most two overlays.
#[test]
fn a_target_is_copied_where_the_kernel_refuses_an_overlay() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    rig.home.write("lower/file", "");
    let mount = "for _ in 1 2; do mount -t overlay -o lowerdir=project:lower overlay project; done";
    let outcome = launch_after(&rig, mount, "touch new; ls; stat -f -c %T .");
    assert_eq!(outcome.stdout, "README\nfile\nnew\ntmpfs\n", "{outcome:?}");
}

#[test]
fn an_outside_wrapper_is_never_writable() {
    let rig = Rig::bare();
    let wrapper = rig.script("wrapper", "echo ran");
    let outcome = rig.shell(&["--writable", "--wrapper", wrapper.to_str().unwrap()], "echo ran");
    assert_refused(&outcome, "cannot offer a writable /src");
}

/// With the engine's arguments edited by `case`, exactly the `failing` controls fail, and the target is as it was.
#[track_caller]
fn assert_weakened(rig: Option<Rig>, case: &str, failing: &[&str]) {
    let Some(mut rig) = rig else { return };
    rig.target = rig.programs.write("project/README", "").with_file_name("");
    set_mode(&rig.target, 0o777);
    let before = rig.snapshot();
    let case = case.replace("TARGET", rig.target.to_str().unwrap());
    rig.weaken(if rig.backend == "docker" { "docker" } else { "bwrap" }, &case);
    let proof = rig.check(WRITABLE);
    assert_eq!((proof.code, proof.with_result("fail").as_slice()), (Some(1), failing), "{:#}", proof.json);
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn weakened_overlay_is_the_target_itself() {
    assert_weakened(Rig::bubblewrap(), "*/merged-0) a=TARGET", &["target_readonly", "disk"]);
}

#[test]
fn weakened_overlay_has_space_of_its_own() {
    let case = "--chdir) set -- \"$@\" --size 536870912 --tmpfs /scratch";
    assert_weakened(Rig::bubblewrap(), case, &["disk"]);
}

#[test]
fn weakened_copy_has_the_whole_limit_twice() {
    assert_weakened(Rig::copying(), "268435456) a=536870912", &["disk"]);
    assert_weakened(Rig::docker(), "--opt=o=size=*) a=${a/268435456/536870912}", &["disk"]);
}

#[test]
fn weakened_writable_scratch() {
    assert_weakened(Rig::bubblewrap(), "--proc) set -- \"$@\" --tmpfs /cache", &["scratch_only"]);
}
