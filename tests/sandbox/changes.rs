//! The paths that a command changed in a writable `/src`, as its receipt lists them.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Outcome, fixture};
use crate::rig::{BUSYBOX_IMAGE, Rig};

for_each_tree!(each_kind_of_change_is_listed, files_laid_over_are_not_changes, a_long_list_is_cut);

/// The `changes` of a writable reproduction's receipt.
pub fn changes(rig: &Rig, flags: &[&str], script: &str) -> Value {
    let metadata = json!({"repo": "shop", "target": rig.target}).to_string();
    let run = rig.home.write("security-audit-skill/shop/run-1/run-metadata.json", metadata);
    fs::copy(fixture("runs/shop/run-1/findings.json"), run.with_file_name("findings.json")).unwrap();
    rig.hand_over_home();
    let mut repro = rig.auditdeck();
    repro.args(["repro", "orders/search/tenant-id-from-body", "--writable", "--backend", rig.backend]);
    let outcome = Outcome::of(repro.args(flags).args(["--", "sh", "-ec", script]));
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    let id = outcome.stderr.split_once(" --receipt ").unwrap().1.trim();
    Outcome::of(rig.auditdeck().args(["receipts", "show", "--json", id])).json()["receipt"]["changes"].take()
}

pub fn lines(changes: &Value) -> Vec<String> {
    let paths = changes["paths"].as_array().unwrap_or_else(|| panic!("no changes: {changes}"));
    paths
        .iter()
        .map(|it| format!("{} {}", it["change"].as_str().unwrap(), it["path"].as_str().unwrap()))
        .collect()
}

fn each_kind_of_change_is_listed(rig: Rig) {
    for file in [
        "lib/read",
        "lib/deep/edited",
        "lib/disguised",
        "gone/deep/a",
        "old/deep/b",
        "again/c",
        "run-1/REPORT.md",
    ] {
        rig.home.write(format!("project/{file}"), "1\n");
    }
    rig.home.write("project/run-1/findings.json", "");
    assert_eq!(changes(&rig, &[], "cat lib/read; touch /scratch/other"), json!({"paths": [], "count": 0}));
    let script =
        "cat lib/read; echo 2 >lib/deep/edited; rm -r gone again README; mkdir again README; touch again/d
        cp -p lib/disguised /scratch; echo 2 >lib/disguised; touch -r /scratch/disguised lib/disguised
        mv old new; ln -s /etc link; mkdir closed; touch 'closed/a\nb'; chmod 0 closed";
    let expected = [
        "deleted README",
        "deleted again/c",
        "added again/d",
        "added closed/a\nb",
        "deleted gone/deep/a",
        "modified lib/deep/edited",
        "modified lib/disguised",
        "added link",
        "added new/deep/b",
        "deleted old/deep/b",
    ];
    assert_eq!(lines(&changes(&rig, &[], script)), expected);
}

#[test]
fn busybox_is_enough_to_list_changes() {
    let Some(mut rig) = Rig::docker() else { return };
    rig.image = BUSYBOX_IMAGE;
    each_kind_of_change_is_listed(rig);
}

fn files_laid_over_are_not_changes(rig: Rig) {
    for file in ["README", "tests/kept", "tests/edited", "tests/removed"] {
        rig.home.write(format!("extra/{file}"), "laid over");
    }
    let changes = changes(&rig, &["--overlay", "extra"], "echo >>tests/edited; rm tests/removed");
    assert_eq!(lines(&changes), ["modified tests/edited", "deleted tests/removed"]);
}

fn a_long_list_is_cut(rig: Rig) {
    let changes = changes(&rig, &[], "touch $(seq 1000 1999)");
    assert_eq!((lines(&changes).len(), &changes["count"]), (300, &json!(1000)));
    assert_eq!(lines(&changes)[0], "added 1000");
}
