use serde_json::json;

use super::*;
use crate::deck::config::BellEvent;

const SQL: &str = "catalog/search/sort-interpolated-into-order-by";
const YAML: &str = "exports/import/yaml-full-loader";
const LEAD: &str = "auth/reset/link-built-from-host-header";

impl Deck {
    fn read_store(&mut self) -> &mut Self {
        self.run_effect(Effect::Store(StoreRequest::Reload));
        self
    }

    fn rows(&self) -> Vec<Key> {
        self.app.list().rows.iter().map(|row| row.key.clone()).collect()
    }
}

#[test]
fn the_next_steps_lead_from_a_pocs_verdict_to_the_hand_over() {
    let mut deck = Deck::open("shop/run-1");
    [SQL, YAML].into_iter().for_each(|it| deck.workspace.run_poc("shop/run-1", it, json!({})));
    deck.read_store().shows("5 findings  2 high  1 medium  (2 unrated)");
    deck.shows("a  Decide 2 leads that a PoC reproduced");
    assert_eq!(deck.keys("a").selected(), SQL);
    deck.keys("* R esc").shows("a  Give 2 real leads a priority");
    deck.keys("a * p c @").paste("ana").keys("enter 1");
    insta::assert_snapshot!("proven", deck.snapshot());
    deck.shows("yours: critical @ana The anonymous product search");
    deck.keys("4").shows("Leads: 2 of 24 decided · by suggested order, a guess");
    deck.keys("1 c").shows("Export records matching standing:real");
}

#[test]
fn rows_keep_their_places_until_the_view_is_chosen_again() {
    for view in ["3", "4"] {
        let mut deck = Deck::open("shop/run-1");
        let before = deck.keys(view).rows();
        deck.keys("X p i O t esc");
        deck.workspace.run_poc("shop/run-1", LEAD, json!({}));
        deck.read_store().reload();
        assert_eq!(deck.rows(), before);
        assert_ne!(deck.keys(view).rows(), before);
    }
}

#[test]
fn asking_the_owner_keeps_a_reproduced_lead_real_and_an_answer_asks_for_a_decision() {
    let mut deck = Deck::open("shop/run-1").size(140, 40);
    deck.keys("4 /").paste(LEAD).keys("enter R O").shows("real, waiting for the owner");
    assert_eq!(deck.decision(LEAD), "reproduced");
    let record = deck.app.open.run.record(&LEAD.into()).unwrap();
    let blocker = record.plan().unwrap().deployment.clone().unwrap();
    let answer =
        crate::review::triage::entry::Act::Answer { blocker, answer: "There is a catch-all.".into() };
    deck.workspace.append(&deck.app.open.run, vec![(LEAD.into(), answer)]).unwrap();
    deck.read_store().keys("1 a").shows("▾ answered, decide now (1)");
    deck.shows("There is a catch-all.");
}

#[test]
fn a_suggested_match_is_shown_beside_the_earlier_record_and_its_decision_follows() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("4 /").paste(LEAD).keys("enter X");
    deck.workspace
        .edit_record("shop/run-2", LEAD, |record| record["fingerprint"] = json!("reset/host-header"));
    let mut deck = Deck::open_in(deck.workspace, "shop/run-2");
    deck.read_store().shows("Since last 4 new");
    insta::assert_snapshot!("match", deck.keys("a").snapshot());
    assert_eq!(deck.keys("enter").decision("reset/host-header"), "open");
    assert_eq!(deck.keys("m y").decision("reset/host-header"), "refuted");
    deck.keys("1").shows("Since last 3 new");
}

#[test]
fn a_real_finding_that_only_an_earlier_run_has_can_be_decided() {
    let mut deck = Deck::open("shop/run-2");
    deck.workspace.run_poc("shop/run-1", "web/checkout/message-origin-unchecked", json!({}));
    deck.read_store().keys("3 /").paste("is:earlier").keys("enter").shows("[only in run-1]");
    deck.keys("P").shows("only run-1 has this record");
    assert_eq!(deck.keys("A").decision("web/checkout/message-origin-unchecked"), "accepted");
}

#[test]
fn raw_fields_are_a_key_away() {
    let mut deck = Deck::open("shop/run-1").size(80, 60);
    assert!(!deck.text().contains("execution_policy"));
    deck.keys("v").shows("execution_policy");
    deck.keys("esc").shows("Next ");
}

#[test]
fn a_live_run_is_drawn_over_time_and_its_end_follows_from_its_pace() {
    let mut deck = Deck::open("mid-hunt/run-1");
    deck.shows("unknown: it is too early to tell the pace; 8 open units left");
    for _ in 0..4 {
        deck.pass(Duration::from_mins(2));
        deck.workspace.edit("mid-hunt/run-1/coverage-ledger.json", |units| {
            let mut units = units.as_array_mut().unwrap().iter_mut();
            units.find(|it| it["status"] == "in_progress").unwrap()["status"] = json!("covered");
        });
        deck.reload();
    }
    deck.shows("hunting in about 8m (");
    deck.shows("▄▄▅▅");
    deck.app.setup.settings.notify = vec![BellEvent::Stall];
    deck.pass(Duration::from_hours(1));
    deck.shows("unknown: the run is not moving");
    assert!(matches!(deck.effects[..], [Effect::Notify("the run may have stalled")]), "{:?}", deck.effects);
}

#[test]
fn the_time_before_the_deck_opened_comes_from_the_transcripts() {
    let mut deck = super::usage::live().size(120, 44);
    let account = deck.app.open.account().unwrap().clone();
    let progress =
        progress::Progress::of(&deck.app.open.run, Some(&account), &deck.app.open.sightings, deck.app.now);
    let cost: Vec<f64> = progress.unwrap().cost(10).unwrap().into_iter().flatten().collect();
    assert!(cost.is_sorted() && cost[0] < 0.5 && (cost[9] - 1.0).abs() < 1e-9, "{cost:?}");
    deck.keys("1").shows(&format!("█ {}", account.total.cost_label()));
}
