use super::*;

#[test]
fn the_map_and_the_tree_use_the_room_that_they_have() {
    insta::assert_snapshot!("tree_80", Deck::open("shop/run-1").keys("2 t").snapshot());
    let mut deck = Deck::open("shop/run-1").size(200, 50);
    insta::assert_snapshot!("map_200", deck.keys("2").snapshot());
    insta::assert_snapshot!("tree_200", deck.keys("t").snapshot());
}

#[test]
fn the_tree_folds_filters_and_leads_to_a_files_records() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("2 t j j").shows("auth.py");
    assert!(!deck.keys("h h").text().contains("▾ shop/"));
    deck.keys("enter").shows("▾ shop/");
    deck.keys("/").paste("unseen").keys("enter").shows("tests/harness.py");
    assert!(!deck.text().contains("auth.py"));
    deck.keys("esc /").paste("cart.py").keys("enter o").paste("negative").keys("enter");
    assert_eq!(deck.selected(), "cart/add_item/negative-quantity-lowers-total");
}

#[test]
fn a_decision_shows_in_the_tree() {
    let mut deck = Deck::open("shop/run-1");
    deck.keys("2 t /").paste("cart.py").keys("enter").shows("1 real");
    deck.keys("3 /").paste("negative").keys("enter X 2");
    assert!(deck.text().contains("shop/cart.py") && !deck.text().contains("1 real"), "{}", deck.text());
}

#[test]
fn without_a_target_the_source_is_unknown() {
    let mut deck = Deck::open("mid-hunt/run-1");
    deck.keys("2").shows("Source (t)  Unknown: the run records no target");
    assert!(!deck.keys("t").text().contains('%'));
}
