//! Keys whose bytes arrive in pieces, from the decoder to the store.

use std::time::Instant;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::*;
use crate::terminal::tty::decoder::{Decoder, LateBytes};
use crate::testing::seeded;

/// Where the deck is when the key comes: lists, a detail, marks, a filter, menus and prompts.
const PLACES: [&str; 11] =
    ["4", "3", "4 enter", "4 space space", "4 / a u t h enter", "4 t", "4 d", "4 b", "4 p", "4 n h i", "4 g"];

/// What xterm, rxvt, the Linux console and kitty send for keys, the mouse, a paste and the focus.
fn sequences() -> Vec<String> {
    let mut all = Vec::new();
    for end in "ABCDEFHPQRSZIOabcd".chars() {
        all.extend(["[", "O", "[1;2", "[1;5", "O5"].map(|start| format!("\x1b{start}{end}")));
    }
    all.extend(
        [2, 3, 5, 6, 7, 8, 15, 24, 34]
            .into_iter()
            .flat_map(|n| "~$^@".chars().map(move |end| format!("\x1b[{n}{end}"))),
    );
    all.extend("ABCDE".chars().map(|end| format!("\x1b[[{end}")));
    all.extend("Xjmnpruxy".chars().map(|end| format!("\x1bO{end}")));
    let others =
        ["\x1b[<65;10;10M", "\x1b[<0;70;22m", "\x1b[MaAX", "\x1b[200~AXu\rR\x1b[201~", "\x1b[57399u", "語"];
    all.extend(others.map(String::from));
    all
}

/// Sends each piece after its gap in milliseconds, and passes on a lone Esc at once, as on a local terminal.
fn type_pieces<'a>(deck: &mut Deck, pieces: impl IntoIterator<Item = (&'a [u8], u64)>) {
    let (mut decoder, mut now) = (Decoder::default(), Instant::now());
    for (piece, gap) in pieces {
        now += Duration::from_millis(gap);
        decoder.feed(piece, now, LateBytes::Join);
        if decoder.has_lone_escape() {
            decoder.release_escape(now);
        }
    }
    decoder.expire();
    while let Some(input) = decoder.next_input() {
        deck.send(input.into());
    }
}

/// `gaps` has, for each byte, the pause before it if a piece begins there.
fn type_cut(deck: &mut Deck, sequence: &str, gaps: &[Option<u64>]) {
    let bytes = sequence.as_bytes();
    let mut starts: Vec<_> = (1..bytes.len()).filter_map(|at| Some((at, gaps[at]?))).collect();
    starts.insert(0, (0, 0));
    let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([bytes.len()]);
    type_pieces(deck, starts.iter().zip(ends).map(|((start, gap), end)| (&bytes[*start..end], *gap)));
}

fn at(place: &str) -> Deck {
    let mut deck = Deck::open("shop/run-1");
    deck.keys(place);
    deck
}

fn has_stored_nothing(deck: &Deck) -> bool {
    let asks_the_store = |effect: &Effect| matches!(effect, Effect::Store(_));
    deck.workspace.store().stamp().is_none() && !deck.effects.iter().any(asks_the_store)
}

#[test]
fn a_cut_key_stores_nothing_and_does_what_the_whole_key_does() {
    let gaps = prop::collection::vec(prop::option::weighted(0.6, 0..=1000u64), 20);
    let cases = (select(&PLACES[..]), prop::collection::vec((select(sequences()), gaps), 6));
    let outcome = TestRunner::new(seeded(44)).run(&cases, |(place, keys)| {
        let (mut whole, mut cut) = (at(place), at(place));
        for (sequence, gaps) in keys {
            type_pieces(&mut whole, [(sequence.as_bytes(), 0)]);
            type_cut(&mut cut, &sequence, &gaps);
            prop_assert!(has_stored_nothing(&cut), "{sequence:?}");
            prop_assert_eq!(cut.snapshot(), whole.snapshot(), "{:?}", sequence);
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn no_single_cut_of_any_sequence_or_alt_key_stores_anything() {
    let mut deck = at("4");
    let with_alt = "AXRFOIu".chars().map(|letter| format!("\x1b{letter}"));
    for sequence in sequences().into_iter().chain(with_alt) {
        for (start, rest) in (1..=sequence.len()).map(|at| sequence.as_bytes().split_at(at)) {
            type_pieces(&mut deck, [(start, 0), (rest, 1000)]);
            assert!(has_stored_nothing(&deck), "{start:?} then {rest:?}");
            assert_eq!(deck.app.nav.view, View::Leads, "{start:?} then {rest:?}");
        }
    }
}

#[test]
fn a_decision_right_after_esc_asks_to_be_pressed_again() {
    let mut deck = at("4");
    let lead = deck.selected().to_owned();
    type_pieces(&mut deck, [(&b"\x1b"[..], 0), (b"X", 300)]);
    deck.shows("press it again");
    assert_eq!(deck.keys("X").decision(&lead), "refuted");
}

#[test]
fn alt_b_cut_in_two_keeps_the_note_that_is_being_typed() {
    let mut deck = at("4 n h i");
    type_pieces(&mut deck, [(&b"\x1b"[..], 0), (b"b", 300)]);
    assert!(matches!(&deck.app.overlay, Some(Overlay::Prompt(prompt)) if prompt.input.text() == "hi"));
}
