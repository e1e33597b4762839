//! Keys, the mouse, resizes and file changes in a seeded jumble, through every view.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use strum::IntoEnumIterator;

use super::*;
use crate::audit::run::layout;
use crate::testing::{fixture, seeded};

const RUNS: [&str; 6] =
    ["awkward/run-1", "shop/run-1", "shop/run-2", "sloppy/run-1", "just-started/run-1", "legacy/run-1"];
const TRANSCRIPTS: [&str; 4] =
    ["claude-foreground", "claude-live-cap", "claude-limit-resume", "codex-subagents"];
/// Those after the commas reach the views that have no digit.
const KEYS: &str = "1,2,3,4,5,6,7,8,j,j,k,h,l,G,enter,enter,esc,esc,tab,t,o,z,+,v,s,m,a,c,u,b,d,n,p,r,y,e,X,*,.,/,:,?,x,J,\
                    space,pagedown,backspace,!,esc 4 t,esc 4 W,esc 7 c,esc 7 u,esc 2 m,esc 5 m";

#[derive(Clone, Debug)]
enum Step {
    Keys(&'static str),
    Paste(&'static str),
    Mouse(MouseEventKind, u16, u16),
    Resize(u16, u16),
    /// The file becomes this run's, cut to so many bytes; or goes, if that run has none.
    Rewrite(&'static str, &'static str, usize),
    RemoveRun,
    Check,
    ReadTranscripts(&'static str),
    Wait(Duration),
}

fn step() -> impl Strategy<Value = Step> {
    let pointer =
        [MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown, MouseEventKind::ScrollUp];
    let cut = prop_oneof![3 => Just(usize::MAX), 1 => 0..3000usize];
    prop_oneof![
        60 => select(KEYS.split(',').collect::<Vec<_>>()).prop_map(Step::Keys),
        2 => select(&["e", "is:", "\x1b]52;c;\u{202e}語\n"][..]).prop_map(Step::Paste),
        20 => (select(pointer.to_vec()), 0u16..100, 0u16..100).prop_map(|(kind, x, y)| Step::Mouse(kind, x, y)),
        10 => (prop_oneof![1u16..14, 1u16..210], prop_oneof![1u16..8, 1u16..60]).prop_map(|(x, y)| Step::Resize(x, y)),
        8 => (select(&layout::FILES[..5]), select(&RUNS[..]), cut).prop_map(|(file, run, cut)| Step::Rewrite(file, run, cut)),
        1 => Just(Step::RemoveRun),
        2 => Just(Step::Check),
        3 => select(&TRANSCRIPTS[..]).prop_map(Step::ReadTranscripts),
        2 => (0..2000u64).prop_map(|seconds| Step::Wait(Duration::from_secs(seconds))),
    ]
}

fn take(mut deck: Deck, step: Step) -> Deck {
    let (area, directory) = (deck.buffer.area, deck.app.open.run.location.path.clone());
    match step {
        Step::Keys(keys) => drop(deck.keys(keys)),
        Step::Paste(text) => drop(deck.paste(text)),
        Step::Mouse(kind, x, y) => deck.mouse(kind, area.width * x / 100, area.height * y / 100),
        Step::Resize(width, height) => return deck.size(width, height),
        Step::Rewrite(file, run, cut) => {
            std::fs::create_dir_all(&directory).unwrap();
            match std::fs::read(fixture("runs").join(run).join(file)) {
                Ok(bytes) => std::fs::write(directory.join(file), &bytes[..cut.min(bytes.len())]).unwrap(),
                Err(_) => drop(std::fs::remove_file(directory.join(file))),
            }
            deck.reload();
        }
        Step::RemoveRun => {
            let _ = std::fs::remove_dir_all(directory);
            deck.reload();
        }
        Step::Check => deck.check(),
        Step::ReadTranscripts(sample) => deck.read_transcripts(sample),
        Step::Wait(time) => deck.pass(time),
    }
    deck
}

#[test]
fn nothing_panics_shows_a_control_character_or_loses_the_cursor() {
    let visited = std::cell::RefCell::new(HashSet::new());
    let journeys = (select(&RUNS[..]), prop::collection::vec(step(), 100));
    let outcome = TestRunner::new(seeded(30)).run(&journeys, |(run, steps)| {
        let mut deck = Deck::open(run);
        for step in steps {
            deck = take(deck, step);
            let (screen, list) = (deck.text(), deck.app.list());
            prop_assert_eq!(crate::base::text::visible(&screen), screen.as_str());
            prop_assert!(list.rows.is_empty() || list.is_selectable(list.cursor));
            visited.borrow_mut().insert(deck.app.nav.view as usize);
        }
        Ok(())
    });
    outcome.unwrap();
    let missed: Vec<_> = View::iter().filter(|view| !visited.borrow().contains(&(*view as usize))).collect();
    assert_eq!(missed, []);
}

#[test]
fn no_action_of_a_read_only_deck_reaches_outside_it() {
    let mut deck = Deck::open("shop/run-1");
    deck.app.setup.is_read_only = true;
    for action in crate::deck::app::action::Action::all() {
        deck.keys("esc esc esc 4").send(Event::Action(action));
        deck.keys("enter enter");
    }
    deck.app.setup.is_read_only = false;
    deck.keys("esc esc esc 4 d");
    // A menu that is open already does not ask whether its action is allowed.
    deck.app.setup.is_read_only = true;
    assert!(deck.keys("r").text().contains("the deck is read-only"));
    deck.effects.retain(|it| {
        !matches!(
            it,
            Effect::Copy(_)
                | Effect::Open(_)
                | Effect::Prove(_)
                | Effect::CaptureMouse(_)
                | Effect::Redraw
                | Effect::Quit
        )
    });
    assert!(deck.effects.is_empty(), "{:?}", deck.effects);
    assert!(deck.workspace.store().stamp().is_none());
}
