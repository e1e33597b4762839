use serde_json::json;

use super::*;

const LEAD: &str = "auth/reset/token-survives-use";

#[test]
fn a_fault_is_counted_marked_and_leads_to_its_record_until_it_is_mended() {
    let mut deck = Deck::open("shop/run-1").size(140, 40);
    deck.check();
    assert!(!deck.text().lines().next().unwrap().contains("error"));
    let sound = std::fs::read(deck.workspace.at("shop/run-1/findings.json")).unwrap();
    deck.workspace.edit_record("shop/run-1", LEAD, |lead| lead["trace"][0]["line"] = json!(0));
    deck.reload();
    deck.check();
    assert!(deck.text().lines().next().unwrap().contains("1 error"));

    deck.click("1 error");
    deck.shows("].trace[0].line");
    deck.keys("e");
    let [Effect::EditRunFile { line: Some(line), .. }] = deck.effects[..] else {
        panic!("{:?}", deck.effects)
    };
    let findings = std::fs::read_to_string(deck.workspace.at("shop/run-1/findings.json")).unwrap();
    assert_eq!(findings.lines().nth(line as usize - 1).unwrap().trim(), r#""line": 0,"#);
    deck.keys("enter").shows(">✗");
    assert_eq!((deck.app.nav.view, deck.selected()), (View::Leads, LEAD));

    deck.workspace.write("shop/run-1/findings.json", sound);
    deck.reload();
    deck.check();
    assert!(!deck.text().contains(">✗") && !deck.text().contains("1 error"));
    deck.keys("esc");
    assert_eq!(deck.app.nav.view, View::Checks);
}

#[test]
fn a_run_is_not_called_sound_before_it_has_been_checked_or_has_files() {
    let mut deck = Deck::open("just-started/run-1");
    deck.shows("checking…");
    deck.check();
    deck.keys("!").shows("nothing to check yet");
    deck.shows("Not checked: no findings.json yet");
}

#[test]
fn the_list_of_checks_at_80_by_24() {
    let mut deck = Deck::open("sloppy/run-1");
    deck.check();
    insta::assert_snapshot!(deck.keys("!").snapshot());
}
