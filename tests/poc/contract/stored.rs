//! PoCs that are stored with their records.

use std::fs;
use std::path::Path;

use crate::lab::{Lab, TRAVERSAL};
use crate::rig::assert_ends;
use crate::sample::FINDING;

#[test]
fn a_verdict_goes_out_of_date_with_an_edit_and_decides_nothing() {
    let Some(lab) = Lab::new() else { return };
    let home = &lab.shop.rig.home;
    let gate = || home.run(&["status", "--json", "--fail-on", "critical"]).code;
    let before = gate();
    lab.poc("a", TRAVERSAL);
    assert_ends(&lab.run(&["add", "pocs/a"]), 2, "no `fingerprint`");
    assert_ends(&lab.run(&["run", FINDING]), 2, "has no PoC");
    assert_eq!(lab.run(&["add", "--fingerprint", FINDING, "pocs/a"]).code, Some(0));
    assert!(lab.result(0, &["list"])["verdict"].is_null());

    let ran = lab.result(1, &["run", FINDING]);
    let listed = lab.result(0, &["list"]);
    assert_eq!(
        (&ran["fingerprint"], &listed["receipt"], &listed["out_of_date"]),
        (&FINDING.into(), &ran["receipt"], &false.into())
    );
    assert_eq!(gate(), before);
    assert!(!home.run(&["triage", "list", "--json"]).stdout.contains(FINDING));

    // What holds for the audited code stays the record's verdict after a fix.
    lab.fix("'..' not in name");
    lab.result(0, &["run", "--at", "worktree", FINDING]);
    lab.result(0, &["verify", FINDING]);
    let listed = lab.result(0, &["list"]);
    assert_eq!([&listed["verdict"], &listed["fix"]], ["reproduced", "fixed"]);

    let folder = Path::new(listed["path"].as_str().unwrap());
    fs::write(folder.join(".poc.toml.swp"), "").unwrap();
    assert_eq!(lab.result(0, &["list"])["out_of_date"], false);
    fs::write(folder.join("get.py"), "").unwrap();
    let edited = lab.result(0, &["list"]);
    assert!(edited["out_of_date"] == true && edited["fix"].is_null(), "{edited}");
    assert_ends(&lab.run(&["add", "--fingerprint", FINDING, "pocs/a"]), 2, "--force");
    assert_eq!(lab.run(&["add", "--force", "--fingerprint", FINDING, "pocs/a"]).code, Some(0));
    assert_eq!(lab.result(0, &["list"])["out_of_date"], false);
}

#[test]
fn an_export_replaces_nothing_unasked() {
    let lab = Lab::under(crate::rig::Rig::bare());
    lab.poc("a", &format!("fingerprint = '{FINDING}'\n{TRAVERSAL}"));
    assert_eq!(lab.run(&["add", "pocs"]).code, Some(0));
    let place = lab.shop.rig.home.path.join(lab.run(&["export", "out"]).stdout.trim());
    assert!(place.file_name().unwrap().to_str().unwrap().starts_with("orders-search-tenant-id-from-body-"));
    assert_eq!(lab.run(&["export", "out"]).code, Some(0));
    fs::write(place.join("get.py"), "mine").unwrap();
    assert_ends(&lab.run(&["export", "out"]), 2, "--force");
    assert_eq!(fs::read_to_string(place.join("get.py")).unwrap(), "mine");
    assert_ends(&lab.run(&["export", "security-audit-skill/shop/run-1/agents"]), 2, "a file of the run");
}
