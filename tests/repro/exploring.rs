//! Parts of fingerprints, a folder as the harness, the default command, and deleting receipts.

use std::fs;
use std::os::unix::fs::symlink;

use crate::rig::{Rig, assert_ends};
use crate::shop::{FINDING, Shop, id_in};

#[test]
fn a_unique_part_of_a_fingerprint_is_enough_in_every_command() {
    let shop = Shop::new(Rig::bare());
    let part = "tenant-id-from";
    for arguments in [
        &["triage", "note", part, "Seen"][..],
        &["triage", "priority", part, "high"],
        &["triage", "set", part, "reproduced"],
        &["triage", "undo", part],
        &["show", "--json", part],
        &["export", "--format=csv", "--fingerprint", part],
    ] {
        let outcome = shop.run(arguments);
        assert!(outcome.code == Some(0) && outcome.stdout.contains(FINDING), "{arguments:?}: {outcome:?}");
    }
    assert_eq!(shop.run(&["show", part]).stdout, shop.run(&["show", FINDING]).stdout);
    assert_ends(&shop.run(&["triage", "note", "r", "Seen"]), 2, "fingerprints:\n  ");
    assert_ends(&shop.run(&["show", ""]), 2, "fingerprint");

    // The whole of one is a part of the other. Once its record is gone, it still does not mean the other.
    let findings = |fingerprints: &[&str]| {
        let record = |it| serde_json::json!({"verdict": "needs_validation", "fingerprint": it, "title": "A"});
        let records: Vec<_> = fingerprints.iter().map(record).collect();
        shop.rig
            .home
            .write("security-audit-skill/shop/run-1/findings.json", serde_json::to_string(&records).unwrap());
    };
    findings(&["a/b", "a/b-c"]);
    assert!(shop.run(&["triage", "note", "a/b", "Seen"]).stdout.starts_with("a/b: "));
    findings(&["a/b-c"]);
    assert_ends(&shop.run(&["triage", "note", "a/b", "Seen"]), 2, "a/b");
}

#[test]
fn a_folder_is_copied_in_and_its_script_is_the_default_command() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let repro =
        |flags: &[&str]| shop.run(&[&["repro", "tenant-id-from", "--backend=bubblewrap"], flags].concat());
    assert_ends(&repro(&[]), 2, "give a command after --");

    let home = &shop.rig.home;
    home.write("try/main.py", "import helper, shop\nprint(helper.read())");
    home.write("try/helper.py", "def read(): return open('/scratch/data/input').read()");
    let input = home.write("try/data/input", "first");
    let first = repro(&["--harness=try"]);
    assert_eq!((first.code, first.stdout.trim()), (Some(0), "first"), "{first:?}");

    fs::write(&input, "second").unwrap();
    assert_eq!(shop.run(&["receipts", "rerun", "--yes", id_in(&first)]).stdout.trim(), "first");
    let second = repro(&["--harness=try"]);
    let compared = shop.run(&["receipts", "compare", "--json", id_in(&first), id_in(&second)]).json();
    assert_eq!(compared["differences"][0]["field"], "harness");

    home.write("it's one.sh", "echo alone");
    assert_eq!(repro(&["--harness", "it's one.sh"]).stdout, "alone\n");
    symlink(home.write("private", "secret"), input.with_file_name("link")).unwrap();
    assert_ends(&repro(&["--harness=try"]), 2, "symlinks are not followed");
}

#[test]
fn receipts_are_deleted_only_with_consent_and_all_or_none() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let outcomes = ["true", "false", "echo"].map(|script| shop.repro(&[], script));
    let [first, second, kept] = outcomes.each_ref().map(id_in);
    assert_ends(&shop.run(&["receipts", "delete", first]), 2, "pass --yes");
    assert_ends(&shop.run(&["receipts", "delete", "--yes", first, "00000000"]), 2, "no receipt 00000000");
    assert_eq!(shop.listed().len(), 3);

    let files = shop.shown(&outcomes[1])["files_folder"].as_str().unwrap().to_owned();
    let damaged = std::path::Path::new(&files).with_file_name("receipt.json");
    fs::write(&damaged, "{").unwrap();
    let deleted = shop.run(&["receipts", "delete", "--yes", first, second, first]);
    assert!(deleted.code == Some(0) && deleted.stdout.contains("which is damaged"), "{deleted:?}");
    assert_eq!((shop.listed().len(), &shop.listed()[0]["id"]), (1, &kept.into()));
    assert_eq!(fs::read_dir(damaged.ancestors().nth(2).unwrap()).unwrap().count(), 1);
}
