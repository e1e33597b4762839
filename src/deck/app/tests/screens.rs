use ratatui::style::{Color, Modifier};

use super::*;

#[test]
fn every_view_at_80_by_24() {
    let mut deck = Deck::open("shop/run-1");
    for (name, keys) in [
        ("overview", "1"),
        ("map", "2 j j"),
        ("units", "m"),
        ("findings", "3"),
        ("leads", "4"),
        ("trace", "t j"),
        ("decide", "d"),
        ("agents", "esc 5"),
        ("document", "6 enter"),
        ("hex", "esc / b i n enter"),
        ("compare", "7 c / c h a n g e : g o"),
        ("help", "enter 4 ?"),
        ("palette", "esc : u n i"),
    ] {
        insta::assert_snapshot!(name, deck.keys(keys).snapshot());
    }
}

#[test]
fn wide_and_awkward_screens() {
    insta::assert_snapshot!("leads_wide", Deck::open("shop/run-1").size(200, 50).keys("4").snapshot());
    insta::assert_snapshot!("mid_hunt", Deck::open("mid-hunt/run-1").snapshot());
    insta::assert_snapshot!("just_started", Deck::open("just-started/run-1").keys("4").snapshot());
    insta::assert_snapshot!("sloppy", Deck::open("sloppy/run-1").snapshot());
    insta::assert_snapshot!("awkward", Deck::open("awkward/run-1").size(130, 44).keys("3").snapshot());
    insta::assert_snapshot!("small", Deck::open("shop/run-1").size(44, 12).keys("4").snapshot());
}

#[test]
fn every_blocker_and_plan_is_shown_in_full() {
    let mut deck = Deck::open("shop/run-1").size(68, 60);
    deck.keys("4");
    let letters = |text: &str| text.replace([' ', '\n', '│', '┃'], "");
    for _ in 0..24 {
        let (lead, screen) = (deck.app.current_record().unwrap(), letters(&deck.text()));
        let plans = lead.plan().into_iter().flat_map(|plan| plan.local.iter().chain(&plan.deployment));
        for text in lead.blockers().iter().map(|blocker| &blocker.text).chain(plans).chain([&lead.title]) {
            assert!(screen.contains(&letters(text.raw())), "{text}");
        }
        deck.keys("j");
    }
}

#[test]
fn links_lead_from_finding_to_unit_to_agent_to_artifact_and_back() {
    let mut deck = Deck::open("shop/run-1");
    let finding = deck.keys("3").selected().to_owned();
    assert!(deck.keys("o enter").selected().contains("exports"));
    assert_eq!(deck.keys("o").paste("verifier-06").keys("enter").selected(), "verifier-06");
    assert_eq!(
        deck.keys("o").paste("exports.txt").keys("enter").selected(),
        "agents/verifier-06/artifacts/exports.txt"
    );
    assert_eq!(deck.keys("esc esc esc").selected(), finding);
}

#[test]
fn the_mouse_switches_selects_and_scrolls() {
    let mut deck = Deck::open("shop/run-1");
    deck.click("4 Lea");
    deck.click("Invoices are served");
    assert_eq!(deck.selected(), "orders/invoice/sequential-number-no-owner-check");
    deck.mouse(MouseEventKind::ScrollDown, 20, 20);
    assert_eq!(deck.app.nav.scroll(), Some(3));
    deck.click("d decide");
    deck.click("refuted");
    assert_eq!(deck.decision("orders/invoice/sequential-number-no-owner-check"), "refuted");
}

#[test]
fn an_action_that_cannot_run_says_why() {
    let mut deck = Deck::open("mid-hunt/run-1");
    deck.keys("3").shows("t (trace)");
    deck.keys("t").shows("trace: this candidate has no record yet");
}

#[test]
fn a_cited_line_that_does_not_exist_is_pointed_out() {
    let mut deck = Deck::open("shop/run-1");
    deck.workspace.write("shop/target/shop/catalog.py", "one line\n");
    deck.keys("4 t").shows("Line 12 does not exist: the file has 1 line.");
}

#[test]
fn copying_takes_the_record_with_its_controls_spelled_out() {
    let mut deck = Deck::open("awkward/run-1");
    deck.keys("4 /").paste("osc52").keys("enter y");
    let [Effect::Copy(text)] = deck.effects.as_slice() else { panic!("{:?}", deck.effects) };
    assert!(
        text.contains(r"clipboard \x1b]52;c;") && text.contains("Trace") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn without_colour_or_unicode_the_selection_and_the_statuses_still_show() {
    let mut deck = Deck::open("shop/run-1");
    deck.screen =
        Screen::new(Theme::load("ansi", None, &mut Vec::new()), Capabilities { ascii: true, colour: false });
    deck.keys("2").shows("+ 21 covered  * 26 candidate  x 4 blocked  ~ 4 deferred  / 2 out of scope");
    for keys in ["1", "2", "3", "4", "t", "5", "6", "7", "4 ?", "esc"] {
        deck.keys(keys);
        assert!(
            deck.text().is_ascii() && !deck.text().replace("? help", "").contains("??"),
            "{}",
            deck.text()
        );
        assert!(deck.buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
    }
    assert!(deck.buffer[(5, 5)].modifier.contains(Modifier::REVERSED));
}

#[test]
fn a_long_file_can_be_paged_through_line_by_line_and_to_its_end() {
    let mut deck = Deck::open("just-started/run-1");
    let lines: String = (0..3000).map(|line| format!("line {line}.\n\n")).collect();
    for name in ["long.md", "long.txt"] {
        deck.workspace.write(&format!("just-started/run-1/{name}"), &lines);
        deck.reload();
        deck.keys("6 / ctrl-u").paste(name).keys("enter enter");
        let mut seen = std::collections::BTreeSet::new();
        for _ in 0..100 {
            let screen = deck.keys("pagedown").text();
            seen.extend(
                screen.split("line ").filter_map(|rest| rest.split_once('.')?.0.parse::<usize>().ok()),
            );
        }
        assert!(seen.len() > 600 && seen.last().unwrap() - seen.first().unwrap() + 1 == seen.len());
        deck.keys("G").shows("line 2999.");
    }
}
