use super::super::event::Destination;
use super::*;

const FIRST: &str = "catalog/search/sort-interpolated-into-order-by";
const SECOND: &str = "orders/invoice/sequential-number-no-owner-check";

#[test]
fn one_key_decides_and_moves_to_the_next_undecided_lead() {
    let mut deck = Deck::open("shop/run-1");
    let third = deck.keys("4 j R").selected().to_owned();
    assert_eq!(deck.keys("g g X").selected(), third);
    assert_eq!([deck.decision(FIRST), deck.decision(SECOND)], ["refuted", "reproduced"]);
    deck.shows("Leads: 2 of 24 decided");
    deck.keys("g g").shows("needs validation · decision: refuted");
}

#[test]
fn a_filter_does_not_pull_a_decided_row_away() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4 /").paste("decision:open").keys("enter X");
    assert_eq!(deck.keys("k").selected(), FIRST);
    deck.keys("/ space enter").shows("(23 of 32)");
}

#[test]
fn marked_records_are_decided_together_and_only_while_their_marks_show() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4 space space").shows("2 marked");
    deck.keys("d").shows("Decide: 2 marked records");
    deck.keys("a").shows("2 of 24 decided");
    deck.keys("* t 3 F");
    assert_eq!(deck.app.open.decisions.by_fingerprint.len(), 3);
    assert_eq!(deck.decision("exports/download/path-join-escapes-tenant-folder"), "fixed");
}

#[test]
fn blockers_notes_and_priority_show_as_the_operators() {
    let mut deck = Deck::open("shop/run-1").size(140, 50);
    deck.keys("4 b 1 j a").paste("It rejects them.").keys("enter n").paste("ask ops").keys("enter p h");
    for text in [
        "1 promotion ✓ cleared",
        "It rejects them.",
        "Note  ask ops",
        "[yours: high]",
        "priority: high",
        "History",
    ] {
        deck.shows(text);
    }
    assert_eq!(deck.app.open.run.record(&FIRST.into()).unwrap().severity(), None);
    deck.keys("s s s").shows("▾ your priority: high (1)");
}

#[test]
fn a_stray_paste_decides_nothing() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4").paste("XRAF").shows("paste ignored");
    assert!(deck.app.open.decisions.by_fingerprint.is_empty());
}

#[test]
fn a_note_that_the_store_refused_is_offered_again() {
    let mut deck = Deck::open("shop/run-1").size(160, 30);
    deck.workspace.write("../data/auditdeck.db", "not a database at all");
    deck.keys("4 n").paste("hard-won words").keys("enter").shows("it is damaged");
    // Notes are disabled until the store can be read again, which the next tick notices.
    std::fs::remove_file(deck.workspace.at("../data/auditdeck.db")).unwrap();
    deck.run_effect(Effect::Store(StoreRequest::ReloadIfChanged));
    deck.keys("n").shows("hard-won words");
}

#[test]
fn an_export_takes_the_filter_along() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4 /").paste("reset").keys("enter x").shows("Export records matching verdict:lead reset");
    deck.keys("c enter");
    let [Effect::Store(StoreRequest::Export { options, to: Destination::File(path), .. })] =
        deck.effects.as_slice()
    else {
        panic!()
    };
    assert_eq!((options.filter.is_empty(), path.to_str()), (false, Some("/exports/shop-run-1.csv")));
}

#[test]
fn the_union_says_what_each_run_added() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("7 u z").shows("33 records in 2 runs");
    deck.shows("▸ first found by run-1 (30)");
    deck.shows("▾ first found by run-2 (3)");
}
