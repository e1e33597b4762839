use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::common::{BINARY, Outcome};
use crate::registry::{GREETING, Registry};
use crate::rig::{Rig, assert_ends, assert_refused, set_mode};
use crate::shop::{FINDING, Shop, id_in};

fn dirtiness(shop: &Shop) -> Value {
    shop.shown(&shop.repro(&["--at", "worktree"], "true"))["receipt"]["revision"]["dirty"].clone()
}

#[test]
fn a_missing_commit_is_named_and_only_the_default_falls_back() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    shop.audit("4f2a91c");
    shop.git(&["branch", "4f2a91c"]);
    let why = "the audited commit 4f2a91c is unavailable: the repository does not hold that commit";
    assert_refused(&shop.repro(&["--at", "commit"], "echo ran"), why);
    assert_ends(&shop.repro(&[], "true"), 0, &format!("This is the working tree, because {why}"));
    fs::remove_dir_all(shop.rig.target.join(".git")).unwrap();
    let unknown = json!({"at": "worktree", "commit": null, "dirty": null});
    assert_eq!(shop.shown(&shop.repro(&[], "true"))["receipt"]["revision"], unknown);
}

#[test]
fn a_subfolder_keeps_its_modes_and_links_under_any_umask() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let folder = shop.rig.target.join("part");
    shop.write("part/deep/er/tool", "#!/bin/sh\nls -A\n");
    set_mode(&folder.join("deep/er/tool"), 0o755);
    symlink("deep/er/tool", folder.join("link")).unwrap();
    shop.audit_of(&folder, &shop.commit()[..9]);
    shop.write("part/later", "");
    let mut command = shop.rig.program("sh");
    command.args(["-c", "umask 077; exec \"$@\"", "sh", BINARY, "repro", FINDING, "--", "./link"]);
    let outcome = Outcome::of(&mut command);
    assert_eq!(outcome.stdout, "deep\nlink\n", "{outcome:?}");
}

#[test]
fn nothing_that_the_repository_configures_runs() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    shop.write(".gitattributes", "* filter=trap\n");
    shop.write(".gitignore", "ignored\n");
    shop.audit(&shop.commit());
    let marker = shop.rig.home.path.join("marker");
    let trap = shop.rig.script("trap", &format!("touch {}; exit 1", marker.display()));
    for key in ["core.fsmonitor", "filter.trap.clean", "filter.trap.smudge", "core.pager"] {
        shop.git(&["config", key, trap.to_str().unwrap()]);
    }
    assert_ends(&shop.repro(&["--at", "commit"], "true"), 0, "audited commit");
    shop.write("ignored", "");
    assert_eq!(dirtiness(&shop), false);
    for (content, dirty) in [("a small target\r\n", json!(null)), ("a small tarGet\n", json!(true))] {
        shop.write("README", content);
        assert_eq!(dirtiness(&shop), dirty);
    }
    fs::remove_file(shop.rig.target.join("README")).unwrap();
    assert_eq!(dirtiness(&shop), true);
    shop.write("README", "a small target\n");
    shop.write("untracked", "");
    assert_eq!(dirtiness(&shop), true);
    assert!(!marker.exists());
    shop.git(&["status", "--porcelain"]);
    assert!(marker.exists(), "the trap must work on git itself");
}

#[test]
fn what_git_leaves_out_or_ignores_is_no_change() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    shop.write("left/out", "text\n");
    shop.write("kept/in", "text\n");
    shop.audit(&shop.commit());
    shop.git(&["sparse-checkout", "set", "--sparse-index", "kept"]);
    assert!(!shop.rig.target.join("left").exists());
    shop.rig.home.write(".config/git/ignore", "*.swp\n");
    shop.write("notes.swp", "");
    shop.write(".git/info/exclude", "private\n");
    shop.write("private", "");
    assert_eq!(dirtiness(&shop), false);

    shop.rig.home.write(".gitconfig", "[core]\nexcludesFile = ~/ignored\n");
    assert_eq!(dirtiness(&shop), true);
    shop.rig.home.write("ignored", "*.swp\n");
    assert_eq!(dirtiness(&shop), false);

    // git would hide this change, but it is in the code that runs.
    shop.git(&["update-index", "--skip-worktree", "kept/in"]);
    shop.write("kept/in", "other\n");
    assert_eq!(dirtiness(&shop), true);
}

#[test]
fn what_a_checkout_converts_is_no_change() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    symlink("README", shop.rig.target.join("link")).unwrap();
    shop.audit(&shop.commit());
    let check_out_again = |name: &str| {
        fs::remove_file(shop.rig.target.join(name)).unwrap();
        shop.git(&["checkout", "--", name]);
        fs::read_to_string(shop.rig.target.join(name)).unwrap()
    };
    shop.git(&["config", "--global", "core.autocrlf", "true"]);
    shop.git(&["config", "core.symlinks", "false"]);
    shop.git(&["config", "core.fileMode", "false"]);
    assert_eq!([check_out_again("README"), check_out_again("link")], ["a small target\r\n", "README"]);
    set_mode(&shop.rig.target.join("README"), 0o755);
    assert_eq!(dirtiness(&shop), false);

    shop.git(&["config", "--global", "core.autocrlf", "false"]);
    shop.write(".git/info/attributes", "README eol=crlf\n");
    assert_eq!(dirtiness(&shop), false);

    // Only running the filter could tell.
    shop.write(".git/info/attributes", "README filter=upper\n");
    shop.git(&["config", "filter.upper.smudge", "tr a-z A-Z"]);
    assert_eq!(check_out_again("README"), "A SMALL TARGET\n");
    assert_eq!(dirtiness(&shop), Value::Null);
}

#[test]
fn no_tree_writes_outside_its_copy() {
    let shop = Shop::new(Rig::bare());
    let outside = shop.rig.home.write("outside/file", "untouched").parent().unwrap().to_owned();
    let object = |kind: &str, content: &[u8]| {
        shop.git_reading(&["hash-object", "-w", "--literally", "--stdin", "-t", kind], content)
    };
    let tree = |entries: &[(&str, &str)]| {
        let entry = |(name, id): &(&str, &str)| {
            let id = (0..id.len()).step_by(2).map(|at| u8::from_str_radix(&id[at..at + 2], 16).unwrap());
            name.bytes().chain([0]).chain(id).collect::<Vec<_>>()
        };
        object("tree", &entries.iter().flat_map(entry).collect::<Vec<_>>())
    };
    let blob = object("blob", b"written");
    let to_folder = object("blob", outside.to_str().unwrap().as_bytes());
    let to_file = object("blob", outside.join("file").to_str().unwrap().as_bytes());
    let inner = tree(&[("100644 new", &blob)]);
    for (hostile, why) in [
        (tree(&[("40000 ..", &inner)]), "unsafe path"),
        (tree(&[("100644 a/../../../../outside/new", &blob)]), "unsafe path"),
        (tree(&[("40000 .GIT", &inner)]), "unsafe path"),
        (tree(&[("120000 a", &to_folder), ("40000 a", &inner)]), "File exists"),
        (tree(&[("120000 a", &to_file), ("100644 a", &blob)]), "File exists"),
        (tree(&[("100644 a", &"1".repeat(40))]), "git cannot read"),
    ] {
        shop.audit(&shop.git(&["commit-tree", "-m", "Hostile", &hostile]));
        assert_refused(&shop.repro(&["--at", "commit"], "echo ran"), why);
        assert_eq!(
            (fs::read_dir(&outside).unwrap().count(), fs::read_dir(shop.temporary()).unwrap().count()),
            (1, 0)
        );
        assert_eq!(fs::read(outside.join("file")).unwrap(), b"untouched");
    }
    let megabyte = object("blob", &vec![0; 1 << 20]);
    let names: Vec<_> = (0..2049).map(|number| format!("100644 {number:04}")).collect();
    let large = tree(&names.iter().map(|name| (name.as_str(), megabyte.as_str())).collect::<Vec<_>>());
    shop.audit(&shop.git(&["commit-tree", "-m", "Large", &large]));
    assert_refused(&shop.repro(&["--at", "commit"], "echo ran"), "2 GiB");
}

#[test]
fn a_targets_own_engine_is_not_started_for_its_copy() {
    let shop = Shop::new(Rig::bare());
    shop.write("bin/bwrap", "");
    let path = format!("{}/bin:{}", shop.rig.target.display(), std::env::var("PATH").unwrap());
    assert_refused(&Outcome::of(shop.repro_command(&[], "true").env("PATH", path)), "lies in the target");
}

#[test]
fn a_copy_of_the_commit_gets_the_targets_dependencies_and_its_receipt_says_so() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let registry = Registry::start();
    registry.pip_project(&shop.rig.target);
    shop.audit(&shop.commit());
    shop.write("requirements.txt", "greeting==1.0\n");
    let without = shop.repro(&[], "greeting");
    let prepared = Outcome::of(shop.rig.sandbox("prepare", &["--yes"]).args(registry.mirror_flags()));
    assert_eq!(prepared.code, Some(0), "{prepared:?}");

    let with = shop.repro(&[], "greeting");
    assert!(without.code == Some(127) && with.stdout.contains(GREETING), "{with:?}");
    let proof = &shop.shown(&with)["receipt"]["proof"];
    assert_eq!((&proof["dependencies"][0]["ecosystem"], &proof["cached"]), (&json!("pip"), &json!(false)));
    assert_eq!(proof["warnings"][0]["kind"], "stale_dependencies");
    let comparison = shop.run(&["receipts", "compare", id_in(&without), id_in(&with)]);
    assert!(comparison.stdout.contains("+ pip at /deps/pip"), "{comparison:?}");

    // The working tree is what was prepared, and another copy needs no new probe.
    assert_eq!(
        shop.shown(&shop.repro(&["--at", "worktree"], "true"))["receipt"]["proof"]["warnings"],
        json!([])
    );
    assert_eq!(shop.shown(&shop.repro(&[], "true"))["receipt"]["proof"]["cached"], true);
}
