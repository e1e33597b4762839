//! PoCs in the deck, on a real PTY.

use std::fs;

use serde_json::json;

use crate::common::pty::Pty;
use crate::common::{BINARY, Outcome, wait_until};
use crate::rig::{Rig, processes_with};
use crate::shop::Shop;

/// Its attack fires if the target's README has this word.
fn poc(lead: &str, word: &str) -> String {
    format!(
        "format = 1\nfingerprint = '{lead}'\nattempts = 1\n[attack]\nrun = 'grep -so {word} README; true'\n\
         [control]\nrun = 'test -f README'\n[oracle]\nkind = 'match'\npattern = '^{word}'\n"
    )
}

/// Leads, on a run whose leads are `first`, `second` and `third`, with these PoCs stored.
fn open(pocs: &[String]) -> Option<(Shop, Pty)> {
    let shop = Shop::new(Rig::bubblewrap()?);
    let lead = |name| {
        json!({"verdict": "needs_validation", "fingerprint": name, "title": format!("The {name} lead"),
               "blockers": ["No sandbox."], "trace": [{"file": "README", "line": 1}],
               "validation_plan": {"local": "Look for the word."}})
    };
    shop.rig.home.write(
        shop.rig.home.runs("shop/run-1/findings.json"),
        json!(["first", "second", "third"].map(lead)).to_string(),
    );
    for poc in pocs {
        shop.rig.home.write("added/poc.toml", poc);
        assert_eq!(shop.run(&["poc", "add", "added"]).code, Some(0));
    }
    let editor = shop.rig.script("editor", "cp \"$1\" ~/opened; echo '# edited' >>\"$1\"");
    let mut deck = Pty::start(shop.command(&[]).env("EDITOR", editor), 100, 30);
    deck.wait_for("Overview");
    deck.send("4");
    deck.wait_for(if pocs.is_empty() { "The first lead" } else { "[PoC not run]" });
    Some((shop, deck))
}

fn decisions(shop: &Shop) -> Vec<String> {
    let leads = shop.run(&["leads", "--json"]).json();
    leads["leads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|lead| lead["decision"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn commands_are_shown_before_a_first_run_and_after_an_edit_and_a_verdict_decides_nothing() {
    let Some((shop, mut deck)) = open(&[poc("first", "small")]) else { return };
    deck.send("P\r\r");
    deck.wait_for("grep -so small README");
    assert!(deck.screen().contains("Run 1 PoC?"), "keys typed ahead ran it");
    deck.send("\r");
    deck.wait_for("If you agree, R records the decision reproduced");
    deck.wait_for("self_reported");
    assert!(deck.screen().contains("Look for the word."));
    assert_eq!(decisions(&shop), ["open"; 3]);

    let receipts = |deck: &Pty| deck.screen().matches("reproduced at the").count();
    deck.send("P");
    wait_until("a second receipt, with no question", || receipts(&deck) == 2);
    deck.wait_for("If you agree");
    deck.send("D");
    deck.wait_for("This cannot be undone");
    deck.send("y");
    deck.wait_for("deleted receipt");
    wait_until("one receipt", || receipts(&deck) == 1);

    deck.send("w");
    deck.wait_for("out of date");
    deck.send("P");
    deck.wait_for("Run 1 PoC?");
}

#[test]
fn marked_leads_run_as_a_batch_and_fixed_asks_while_the_poc_reproduces() {
    let Some((shop, mut deck)) = open(&[poc("first", "small"), poc("second", "absent")]) else { return };
    deck.send("*P");
    deck.wait_for("Run 2 PoCs?");
    deck.send(" ");
    deck.wait_for("grep -so absent README");
    deck.send("\r");
    deck.wait_for("1 not_reproduced, 1 reproduced");
    deck.wait_for("[PoC not_reproduced, self_reported] The second lead");

    deck.send("F");
    deck.wait_for("The PoC was reproduced at the audited commit");
    deck.send("\r");
    deck.wait_for_no("Decide fixed all the same");
    shop.write("README", "a target\n");
    deck.send("V");
    deck.wait_for("If you agree, F records the decision fixed");
    assert_eq!(decisions(&shop), ["open"; 3]);
    deck.send("F");
    wait_until("the decision", || decisions(&shop).contains(&"fixed".to_owned()));
}

#[test]
fn a_new_poc_and_a_copied_one_name_their_own_lead() {
    let Some((shop, mut deck)) = open(&[poc("first", "small")]) else { return };
    let opened = |lead: &str| {
        wait_until(lead, || {
            fs::read_to_string(shop.rig.home.path.join("opened"))
                .is_ok_and(|it| it.contains(&format!("\"{lead}\"")))
        });
    };
    deck.send("jC");
    deck.wait_for("Start from the PoC of");
    deck.send("\r");
    opened("second");
    deck.wait_for("[PoC not run] The second lead");
    deck.send("jw");
    deck.wait_for("Edit which file");
    deck.send("1");
    opened("third");
}

#[test]
fn quitting_asks_and_then_leaves_no_process() {
    let marker = format!("400.{}", std::process::id());
    let slow = poc("first", "small").replace("test -f README", &format!("sleep {marker}"));
    let Some((shop, mut deck)) = open(&[slow]) else { return };
    deck.send("P");
    deck.wait_for(&marker);
    deck.send("\r");
    wait_until("the control to start", || !processes_with(&marker).is_empty());
    deck.wait_for("PoCs: 0 of 1");
    deck.send("q");
    deck.wait_for("PoCs still running");
    deck.send("y");
    assert_eq!(deck.exit_code(), 0);
    assert_eq!((processes_with(&marker).len(), fs::read_dir(shop.temporary()).unwrap().count()), (0, 0));
    assert_eq!(
        Outcome::of(&mut shop.command(&["poc", "list", "--json"])).json()["pocs"][0]["verdict"],
        json!(null)
    );
}

#[test]
fn the_demo_goes_from_a_poc_to_a_verified_fix() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let mut deck = Pty::start(rig.program(BINARY).args(["demo", "--seconds", "0"]), 100, 40);
    deck.wait_for("✓ report");
    deck.send("4/sort-in-order\r");
    deck.wait_for("[PoC not run]");
    deck.send("P");
    deck.wait_for("client.py attack");
    deck.send("\r");
    deck.wait_for("If you agree, R records");
    deck.wait_for("isolated");
    deck.send("V");
    deck.wait_for("If you agree, F records the decision fixed");
    deck.wait_for("After the fix");
    deck.wait_for("acme learned nothing");
    deck.send("F");
    deck.wait_for("1 of 6 decided");
}
