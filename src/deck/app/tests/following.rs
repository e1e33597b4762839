use serde_json::json;

use super::*;
use crate::deck::config::BellEvent;

const FINDINGS: &str = "shop/run-1/findings.json";

#[test]
fn selection_scroll_and_filter_survive_rows_arriving_above() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4 /").paste("-fingerprint:zzz").keys("enter j j j j j j j J");
    let below_the_list_title =
        |deck: &Deck| deck.text().replace('┃', "│").lines().skip(4).collect::<Vec<_>>().join("\n");
    let (selected, before) = (deck.selected().to_owned(), below_the_list_title(&deck));
    let lead = |name| json!({"verdict": "needs_validation", "fingerprint": name, "title": name, "blockers": ["No sandbox."]});
    deck.workspace.edit(FINDINGS, |records| {
        records.as_array_mut().unwrap().extend([lead("aaa"), lead("aab"), lead("zzz")])
    });
    deck.reload();
    assert_eq!((deck.selected(), below_the_list_title(&deck)), (selected.as_str(), before));
    deck.shows("0 of 27 decided · /-fingerprint:zzz (34 of 35)");
}

#[test]
fn a_half_written_or_replaced_file_keeps_the_place() {
    let mut deck = Deck::open("shop/run-1");
    let selected = deck.keys("3 j j j j").selected().to_owned();
    let whole = std::fs::read(deck.workspace.at(FINDINGS)).unwrap();
    deck.workspace.write(FINDINGS, &whole[..999]);
    deck.reload();
    deck.shows("Findings 30 · by standing · stale");
    deck.keys("1").shows("Stale: findings.json is shown as it last could be read.");
    deck.keys("4 j j");
    let lead = deck.selected().to_owned();
    std::fs::remove_file(deck.workspace.at(FINDINGS)).unwrap();
    deck.reload();
    deck.workspace.write(FINDINGS, whole);
    deck.reload();
    assert_eq!(deck.selected(), lead);
    assert_eq!(deck.keys("3").selected(), selected);
    assert_eq!(
        deck.app.open.feed.iter().map(|item| item.news.text.as_str()).collect::<Vec<_>>(),
        ["findings.json removed", "findings.json written"]
    );
}

#[test]
fn the_feed_tells_what_changed_and_the_bell_rings_for_what_was_chosen() {
    let mut deck = Deck::open("shop/run-1");
    deck.app.setup.settings.bell = vec![BellEvent::Confirmed];
    deck.workspace.edit("shop/run-1/coverage-ledger.json", |units| units[0]["status"] = json!("blocked"));
    deck.reload();
    deck.shows("unit blocked: ");
    assert!(deck.effects.is_empty());
    deck.workspace
        .edit_record("shop/run-1", "auth/reset/token-survives-use", |it| it["verdict"] = json!("confirmed"));
    deck.reload();
    deck.shows("lead confirmed: A reset token can be used again");
    assert!(matches!(deck.effects.as_slice(), [Effect::Bell]));
    assert_eq!(deck.keys("tab enter").selected(), "auth/reset/token-survives-use");
}

#[test]
fn only_a_run_in_progress_stalls_and_it_rings_once() {
    for (run, bells) in [("mid-hunt/run-1", 1), ("shop/run-1", 0)] {
        let mut deck = Deck::open(run);
        deck.app.setup.settings.bell = vec![BellEvent::Stall];
        deck.pass(Duration::from_mins(14));
        assert!(!deck.text().contains("talled?"));
        deck.pass(Duration::from_mins(2));
        deck.pass(Duration::from_mins(2));
        assert_eq!((deck.effects.len(), deck.text().contains("stalled? quiet for 18m")), (bells, bells == 1));
    }
}

#[test]
fn a_proof_is_shown_only_for_the_target_that_it_was_made_for() {
    let mut deck = Deck::open("shop/run-1");
    let (run, first) = (Arc::clone(&deck.app.open.run), deck.app.open.target.clone().unwrap());
    let second = Target { root: "/elsewhere".into(), ..first.clone() };
    let proved =
        |target: &Target| Event::Proved(Some(target.root.clone()), Err(anyhow::anyhow!("no engine")));
    deck.app.show(View::Sandbox);
    deck.send(Event::Opened(Arc::clone(&run), Ok(second.clone()), Arc::default()));
    deck.send(proved(&first));
    assert!(deck.app.panes.proof.is_none() && deck.app.panes.is_proving);
    deck.send(proved(&second));
    assert!(deck.app.panes.proof.is_some());
    deck.send(Event::Reloaded(run, Ok(first), Vec::new()));
    assert!(deck.app.panes.proof.is_none() && deck.app.panes.is_proving);
}
