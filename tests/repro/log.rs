//! The log file and `--verbose`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::pty::Pty;
use crate::common::{Home, wait_until};
use crate::rig::Rig;
use crate::shop::{FINDING, Shop};

const LOG: &str = ".local/state/auditdeck/auditdeck.log";

#[test]
fn a_launch_is_logged_without_its_arguments_variables_or_output() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let launched = shop.repro(&["--verbose", "--env", "TOKEN=secret-value"], "echo $TOKEN # secret-argument");
    assert_eq!(launched.stdout, "secret-value\n");
    shop.run(&["--verbose", "triage", "set", FINDING, "accepted", "--note", "secret-note"]);
    let path = shop.rig.home.path.join(LOG);
    let log = fs::read_to_string(&path).unwrap();
    assert!(log.contains("launch") && log.contains("bubblewrap") && !log.contains("secret-"), "{log}");
    assert!(launched.stderr.contains(" INFO "), "{launched:?}");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(shop.run(&["doctor", "--json"]).json()["paths"]["log"], path.to_str().unwrap());
}

#[test]
fn the_deck_logs_a_reload_and_keeps_the_log_off_the_screen() {
    let home = Home::with(&["shop"]);
    let deck = Pty::start(&home.auditdeck(&["--verbose", "shop/run-1"]), 80, 24);
    deck.wait_for("Overview");
    fs::write(home.runs("shop/run-1/findings.json"), "[{").unwrap();
    let is_logged =
        |log: String| log.lines().any(|line| line.contains("reload") && line.contains("shop/run-1"));
    wait_until("the reload in the log", || fs::read_to_string(home.path.join(LOG)).is_ok_and(is_logged));
    deck.wait_for("Stale");
    assert!(!String::from_utf8_lossy(&deck.bytes()).contains(" INFO "));
}
