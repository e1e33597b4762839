//! What a receipt records of a writable `/src`, laid-over files and services.

use std::fs;

use serde_json::json;

use crate::rig::{Rig, assert_ends, set_mode};
use crate::shop::{Shop, id_in};

under_both_engines!(a_rerun_has_the_same_files_and_services);

const MARK: &str = "[service.mark]\ncommand = 'true'\nready = 'true'\nenv = ['MARK=served']\n";

fn a_rerun_has_the_same_files_and_services(rig: Rig) {
    let shop = Shop::new(rig);
    shop.rig.configure(format!("allow_weaker_limits = true\n{MARK}"));
    let script = "#!/bin/sh\necho $MARK; cat README; echo >new; rm shop/orders.py\n";
    set_mode(&shop.rig.home.write("added/tests/run", script), 0o755);
    shop.rig.home.write("added/README", "replaced\n");
    let first = shop.repro(&["--overlay", "added", "--service", "mark"], "tests/run");
    assert_ends(&first, 0, "2 paths changed in /src");
    assert_eq!(first.stdout, "served\nreplaced\n");

    let receipt = &shop.shown(&first)["receipt"];
    assert_eq!((&receipt["proof"]["writable"], &receipt["services"]), (&json!(true), &json!(["mark"])));
    let overlay: Vec<_> =
        (0..2).map(|at| &receipt["overlay"][at]).map(|it| [&it["name"], &it["executable"]]).collect();
    assert_eq!(json!(overlay), json!([["README", false], ["tests/run", true]]));
    let paths = json!([{"path": "new", "change": "added"}, {"path": "shop/orders.py", "change": "deleted"}]);
    assert_eq!(receipt["changes"], json!({"count": 2, "paths": paths}));
    let shown = shop.run(&["receipts", "show", id_in(&first)]).stdout;
    for part in [
        "writable at /src",
        "Services: mark",
        "| deleted shop/orders.py",
        "tests/run (",
        "with 2 files laid over it",
    ] {
        assert!(shown.contains(part), "{part}: {shown}");
    }

    fs::remove_dir_all(shop.rig.home.path.join("added")).unwrap();
    let again = shop.run(&["receipts", "rerun", "--yes", id_in(&first)]);
    assert_ends(&again, 0, "Over /src: README, tests/run");
    assert_eq!(again.stdout, first.stdout);
    let without = shop.run(&["receipts", "rerun", "--yes", "--no-services", id_in(&first)]);
    let compared = shop.run(&["receipts", "compare", "--json", id_in(&first), id_in(&without)]).json();
    assert_eq!(compared["differences"], json!([{"field": "services", "old": "mark", "new": "none"}]));
    assert_eq!(shop.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_rerun_takes_nothing_that_the_configuration_has_added_since() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let first = shop.repro(&[], "echo ${MARK-none}; touch new");
    assert_ends(&first, 1, "--writable");
    shop.rig.configure(format!("allow_weaker_limits = true\nwritable = true\nservices = ['mark']\n{MARK}"));
    let again = shop.run(&["receipts", "rerun", "--yes", id_in(&first)]);
    assert_eq!((again.code, again.stdout.as_str()), (Some(1), "none\n"), "{again:?}");
    assert_eq!(shop.run(&["receipts", "rerun", "--yes", "--writable", id_in(&first)]).code, Some(0));
}

#[test]
fn a_changed_path_stays_one_line_of_text() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let outcome = shop.repro(&["--writable"], r#"touch "$(printf 'a\033[2J\ndeleted b')""#);
    let shown = shop.run(&["receipts", "show", id_in(&outcome)]).stdout;
    let listed: Vec<_> =
        shown.lines().filter(|line| line.contains("| added") || line.contains("| deleted")).collect();
    assert!(
        matches!(listed[..], [line] if line.ends_with("deleted b")) && !shown.contains('\x1b'),
        "{shown}"
    );
}

#[test]
fn an_overlay_that_a_receipt_cannot_store_is_refused() {
    let shop = Shop::new(Rig::bare());
    let refused = |dir, why| assert_ends(&shop.repro(&["--overlay", dir], "echo ran"), 2, why);
    let dir = shop.rig.home.path.join("added");
    refused("added", "No such file");
    fs::create_dir(&dir).unwrap();
    refused("added", "it holds no file");
    refused(".", "home directory");
    std::os::unix::fs::symlink("../project/README", dir.join("link")).unwrap();
    refused("added", "over /src: link: ");
    fs::remove_file(dir.join("link")).unwrap();
    (0..=1000).for_each(|number| fs::write(dir.join(number.to_string()), "").unwrap());
    refused("added", "at most 1000 files");
}
