//! `coverage`. The rules are tested beside the code.

use serde_json::{Value, json};

use crate::common::Home;
use crate::common::pty::Pty;
use crate::{ok, shop};

#[test]
fn the_json_has_every_file_with_the_lines_that_wc_counts() {
    let shop = shop();
    let report = ok(&shop, &["coverage", "--json"]).json();
    let files = report["files"].as_array().unwrap();
    assert_eq!(files.len(), shop.git(&["ls-files"]).lines().count());
    for file in files {
        let content = std::fs::read_to_string(shop.rig.target.join(file["path"].as_str().unwrap())).unwrap();
        assert_eq!(file["lines"], content.lines().count(), "{file}");
    }
    let state = |path: &str| files.iter().find(|it| it["path"] == path).unwrap()["state"].clone();
    assert_eq!(["shop/cart.py", "shop/media.py", "README.md"].map(state), ["finding", "lead", "unseen"]);
    assert_eq!((&report["total"]["lines"], &report["total"]["real_findings"]), (&json!(508), &json!(3)));
    assert_eq!(report["commit"], shop.git(&["rev-parse", "HEAD"]));
}

#[test]
fn a_path_narrows_it_and_a_mistyped_one_is_refused() {
    let shop = shop();
    let shown = ok(&shop, &["coverage", "--path", "./deploy/"]).stdout;
    assert!(shown.contains("100% of 18 lines, in 2 of 2 files") && !shown.contains("auth.py"), "{shown}");
    let outcome = shop.run(&["coverage", "--path", "deplyo"]);
    assert!(outcome.code == Some(2) && outcome.stderr.contains("did you mean \"deploy\""), "{outcome:?}");
}

#[test]
fn without_a_target_nothing_is_zero() {
    let report = Home::with(&["shop"]).ok(&["coverage", "--json"]).json();
    assert_eq!([&report["total"], &report["files"]], [&Value::Null; 2]);
    assert!(report["unknown_because"].as_str().unwrap().contains("--target"));
}

#[test]
fn a_later_subcommand_does_not_hide_a_repository_of_its_name() {
    let home = Home::with(&["shop"]);
    assert!(home.ok(&["coverage"]).stdout.contains("coverage is unknown"));
    for (before, name) in [("shop", "coverage"), ("coverage", "poc")] {
        std::fs::rename(home.runs(before), home.runs(name)).unwrap();
        let deck = Pty::start(&home.auditdeck(&["--no-mouse", name]), 80, 24);
        deck.wait_for(&format!("{name}/run-2"));
        deck.wait_for("1 Overview");
        assert!(
            home.ok(&["coverage", name]).stdout.starts_with(&format!("{name}/run-2: coverage is unknown"))
        );
    }
}
