//! How what `prepare` has stored is mounted: packages in `/src`, files beneath the source, and caches.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use serde_json::json;

use crate::changes::{changes, lines};
use crate::rig::{Rig, assert_ends, set_mode};
use crate::store::{packages, store};
use crate::writable::WRITABLE;

for_each_tree!(
    a_read_only_tree_has_its_layers,
    a_writable_tree_has_its_layers,
    a_cache_is_written_kept_from_and_thrown_away,
);

const GO_CACHE: &str = "/scratch/.cache/go-build";

/// A workspace whose top has packages of its own, and whose member has no place for them.
fn store_workspace(rig: &Rig) -> PathBuf {
    rig.home.write("project/node_modules/own/run-1/findings.json", "the source's own\n");
    rig.home.write("project/web/app.js", "source\n");
    rig.home.write("project/docs/run-1/findings.json", "the lead\n");
    rig.home.write("project/web/run-2/findings.json", "the lead\n");
    let files = [
        (&*packages("node_modules", "top.js"), "top\n"),
        (&packages("web/node_modules", "member.js"), "member\n"),
        ("tree/web/app.js", "hidden by the source\n"),
        ("tree/web/lock.json", "beneath\n"),
    ];
    store(rig, "npm", json!({"packages": ["node_modules", "web/node_modules"]}), &files)
}

const SHOW: &str = "cat node_modules/* web/node_modules/* web/*.js*; find . -name findings.json";
const SHOWN: &str = "top\nmember\nsource\nbeneath\n";

#[track_caller]
fn assert_nothing_fails(rig: &Rig, flags: &[&str]) -> crate::rig::Proof {
    let proof = rig.check(flags);
    assert!(
        proof.with_result("fail").is_empty() && proof.with_result("pass").len() >= 10,
        "{:#}",
        proof.json
    );
    proof
}

fn a_read_only_tree_has_its_layers(rig: Rig) {
    let listener =
        UnixListener::bind(rig.home.write("project/docs/guide", "").with_file_name("sock")).unwrap();
    listener.set_nonblocking(true).unwrap();
    set_mode(&rig.target.join("docs/sock"), 0o777);
    store_workspace(&rig);
    let before = rig.snapshot();
    assert_eq!(assert_nothing_fails(&rig, &[]).json["tree"], rig.tree());
    let script = format!(
        "{SHOW}; python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('docs/sock')\"
        for dir in . docs web node_modules web/node_modules; do chmod 777 $dir; touch $dir/new && echo $dir; done; true"
    );
    let temporary = rig.programs.path.join("temporary");
    fs::create_dir(&temporary).unwrap();
    set_mode(&temporary, 0o777);
    let outcome =
        crate::common::Outcome::of(rig.command(&[], &["sh", "-c", &script]).env("TMPDIR", &temporary));
    assert_eq!(outcome.stdout, SHOWN, "{outcome:?}");
    assert!(listener.accept().is_err());
    assert_eq!((rig.snapshot(), fs::read_dir(temporary).unwrap().count()), (before, 0));
}

fn a_writable_tree_has_its_layers(rig: Rig) {
    store_workspace(&rig);
    let before = rig.snapshot();
    assert_nothing_fails(&rig, WRITABLE);
    let script = "echo >>node_modules/top.js; touch web/node_modules/new; rm web/lock.json";
    let expected = ["modified node_modules/top.js", "deleted web/lock.json", "added web/node_modules/new"];
    assert_eq!(lines(&changes(&rig, &[], script)), expected);
    assert_eq!(rig.says(WRITABLE, SHOW), SHOWN);
    assert_eq!(rig.snapshot(), before);
}

fn a_cache_is_written_kept_from_and_thrown_away(rig: Rig) {
    store(&rig, "go", json!({}), &[("cache/00/edited", "built\n"), ("cache/00/same", "built\n")]);
    assert_eq!(assert_nothing_fails(&rig, &[]).json["tree"], "bound");
    let keep = ["edited", "new", "same"].map(|name| format!("--keep={GO_CACHE}/00/{name}"));
    let flags = [&*keep[0], &keep[1], &keep[2], "--artifacts=kept"];
    let script =
        format!("cd {GO_CACHE}/00; echo again >>edited; echo new >new; touch /scratch/.cache/beside");
    assert_ends(&rig.shell(&flags, &script), 125, "refused to keep .cache/go-build/00/same: ");
    let kept = |name| fs::read_to_string(rig.home.path.join("kept/.cache/go-build/00").join(name)).ok();
    assert_eq!(
        ["edited", "new", "same"].map(kept),
        [Some("built\nagain\n".into()), Some("new\n".into()), None]
    );
    assert_eq!(rig.says(&[], &format!("cat {GO_CACHE}/00/*")), "built\nbuilt\n");
    let outcome = rig.shell(&["--disk", "1m"], &format!("head -c 2000000 /dev/zero >{GO_CACHE}/large"));
    assert_ends(&outcome, 1, "after reaching the disk limit");
}

#[test]
fn what_is_too_large_to_copy_is_read_only_or_empty() {
    for rig in [Rig::copying(), Rig::docker()].into_iter().flatten() {
        let large = [
            store_workspace(&rig).join(packages("web/node_modules", ".large")),
            store(&rig, "go", json!({}), &[("cache/small", "")]).join("cache/large"),
        ];
        large.iter().for_each(|file| File::create(file).unwrap().set_len(100 << 20).unwrap());
        let script = format!(
            "set -e; {SHOW}; ls -A {GO_CACHE}; touch web/new node_modules/new {GO_CACHE}/new; ! touch web/node_modules/new"
        );
        let outcome = rig.shell(&["--writable", "--memory", "128m"], &script);
        assert_ends(&outcome, 0, "and so read-only: /src/web/node_modules\n");
        assert_ends(&outcome, 0, &format!("and so empty: {GO_CACHE}\n"));
        assert_eq!(outcome.stdout, SHOWN);
    }
}

#[test]
fn packages_are_never_mounted_through_a_symlink() {
    for rig in [Rig::bubblewrap(), Rig::copying()].into_iter().flatten() {
        let elsewhere = rig.home.write("elsewhere/file", "").with_file_name("");
        symlink(&elsewhere, rig.target.join("web")).unwrap();
        symlink(&elsewhere, rig.target.join("node_modules")).unwrap();
        let files =
            [(&*packages("node_modules", "top.js"), "top\n"), (&packages("web/node_modules", "a"), "")];
        store(&rig, "npm", json!({"packages": ["node_modules", "web/node_modules"]}), &files);
        for flags in [&[], WRITABLE] {
            let outcome = rig.shell(flags, "cat /src/node_modules/*; test -L web");
            assert_ends(&outcome, 0, "/src/web/node_modules lies behind a symlink or a file");
            assert_eq!((&*outcome.stdout, fs::read_dir(&elsewhere).unwrap().count()), ("top\n", 1));
        }
    }
}

#[test]
fn an_outdated_build_is_made_again_only_where_src_is_writable() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let project = |script| json!({"project": {"source": "of other files", "rebuild": script}});
    store(&rig, "npm", project("echo building; cat; echo fresh >built"), &[("project/built", "stale\n")]);
    store(&rig, "pip", project("exit 3"), &[]);
    let mut launch = rig.command(WRITABLE, &["cat", "built", "-"]);
    let outcome = crate::common::Outcome::of(launch.stdin(File::open(rig.target.join("README")).unwrap()));
    assert_ends(&outcome, 0, "its npm build is made again\nbuilding\n");
    assert_ends(&outcome, 0, "the pip build failed with status 3");
    assert_eq!(outcome.stdout, "fresh\na small target\n");
    assert_ends(&rig.shell(&[], "cat built"), 1, "--writable builds it again: npm, pip\n");
}

#[test]
fn no_package_stands_in_for_a_tool_of_the_probes() {
    let Some(rig) = Rig::bubblewrap().filter(Rig::has_cgroups) else { return };
    let dirs = [
        store(&rig, "pip", json!({}), &[]).join("files/bin"),
        store(&rig, "npm", json!({}), &[]).join("files/.bin"),
        rig.target.join("bin"),
        rig.target.clone(),
    ];
    for (dir, tool) in dirs.iter().flat_map(|dir| ["sh", "stat", "tr", "sleep"].map(|tool| (dir, tool))) {
        set_mode(&rig.home.write(dir.join(tool), "#!/bin/sh\necho impostor"), 0o755);
    }
    let path = ["--env", "PATH=/src/bin::.:bin:/src:/usr/bin:/bin"];
    rig.check(&path).assert_passes();
    assert_eq!(rig.says(&path, "true"), "impostor\n");
}
