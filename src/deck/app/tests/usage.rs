use super::*;
use crate::agent::usage::account::{LimitHit, LimitKind};
use crate::deck::config::BellEvent;

/// The deck on a sample's run, before its transcripts have been read.
fn open(sample: &str, repo: &str) -> Deck {
    let runs = crate::testing::fixture("transcripts").join(sample).join("home/security-audit-skill");
    Deck::open_in(Workspace::with_copy_of(&runs.join(repo)), &format!("{repo}/run-1"))
}

pub fn live() -> Deck {
    let mut deck = open("claude-live-cap", "ledgerd");
    deck.read_transcripts("claude-live-cap");
    deck
}

#[test]
fn the_tree_and_the_timeline_at_both_sizes() {
    for (width, height) in [(80, 24), (200, 50)] {
        let mut deck = live().size(width, height);
        for (name, keys) in [("tree", "5"), ("timeline", "m j j")] {
            insta::assert_snapshot!(format!("{name}_{width}"), deck.keys(keys).snapshot());
        }
    }
}

#[test]
fn without_transcripts_the_ledgers_agents_show_and_what_is_missing_is_said() {
    let mut deck = Deck::open("shop/run-2");
    deck.send(Event::Usage(deck.app.open.run.location.path.clone(), Arc::default()));
    deck.keys("5").shows("no transcript writes to this run");
    assert_eq!(deck.app.nav.view, View::Agents);
    assert!(!deck.text().contains('$'));
    deck.keys("m").shows("need the run's transcripts");
}

#[test]
fn the_tree_replaces_the_ledgers_agents_once_transcripts_are_found() {
    let mut deck = open("claude-live-cap", "ledgerd");
    for id in ["hunter-01", "hunter-04"] {
        deck.workspace.write(&format!("ledgerd/run-1/agents/{id}/artifacts/out.txt"), "");
    }
    deck.reload();
    deck.keys("5").shows("reading the transcripts");
    deck.read_transcripts("claude-live-cap");
    deck.shows("Subagents 22");
    deck.keys("/").paste("agent:hunter-04").keys("enter m m");
    assert_eq!((deck.app.nav.view, deck.selected()), (View::Agents, "hunter-04"));
}

#[test]
fn calls_outside_the_wrapper_are_warned_of_and_listed() {
    let mut deck = live().size(160, 50);
    deck.shows("! 2 shell calls ran target code outside the sandbox wrapper (a heuristic).");
    deck.keys("5 j");
    let calls = deck.app.open.account().unwrap().unwrapped.clone();
    assert_eq!(calls.len(), 2);
    calls.iter().for_each(|call| deck.shows(&call.command.raw()[..12]));
}

#[test]
fn a_file_of_the_target_is_named_from_its_root() {
    let mut deck = live().size(200, 50);
    let file = format!("{}/src/main.rs", deck.app.open.run.metadata().unwrap().target.as_ref().unwrap());
    let mut usage = (**deck.app.open.usage.as_ref().unwrap()).clone();
    let tool =
        usage.account.iter_mut().flat_map(|it| &mut it.agents).find_map(|it| it.tool.as_mut()).unwrap();
    (tool.name, tool.subject) = ("Read".into(), file.into());
    deck.send(Event::Usage(deck.app.open.run.location.path.clone(), usage.into()));
    deck.keys("5").shows("Read src/main.rs");
}

#[test]
fn a_finished_run_is_not_said_to_be_spending() {
    let mut deck = live();
    deck.shows("now $41.38 an hour");
    deck.workspace.write("ledgerd/run-1/run-metadata.json", r#"{"run_status": "complete"}"#);
    deck.workspace.write("ledgerd/run-1/REPORT.md", "# Report");
    deck.reload();
    deck.shows("about $1.50");
    assert!(!deck.text().contains("an hour"));
    let mut deck = deck.size(200, 50);
    deck.keys("5").shows("Shell calls");
    assert!(!deck.text().contains("Burn rate"));
}

#[test]
fn quiet_subagents_become_stuck_as_the_clock_runs() {
    let mut deck = live().size(160, 50);
    deck.keys("5 s").shows("running (18)");
    let state = deck.app.clock_state();
    deck.pass(Duration::from_mins(20));
    assert!(state != deck.app.clock_state());
    deck.shows("stuck (18)");
}

#[test]
fn a_limit_shows_in_the_header_with_its_reset_rings_and_explains_the_stall() {
    let mut deck = live();
    deck.app.setup.settings.bell = vec![BellEvent::Stall];
    let mut usage = (**deck.app.open.usage.as_ref().unwrap()).clone();
    let (at, resets) = (deck.app.now, deck.app.now + Duration::from_hours(2));
    let hit = LimitHit { kind: LimitKind::FiveHour, at: Some(at), resets: Some(resets), is_lifted: false };
    usage.account.as_mut().unwrap().limit_hits.push(hit);
    deck.send(Event::Usage(deck.app.open.run.location.path.clone(), Arc::new(usage)));
    deck.pass(Duration::from_hours(1));
    let (screen, time) = (deck.text(), deck.app.clock().time(resets));
    assert!(screen.lines().next().unwrap().contains(&format!("five-hour limit until {time}")), "{screen}");
    assert!(screen.contains(&format!("Stopped at the five-hour limit until {time}, in 1h 0m.")));
    assert!(!screen.to_lowercase().contains("stalled?"));
    assert!(matches!(deck.effects[..], [Effect::Bell]));
    deck.pass(Duration::from_hours(2));
    deck.shows(&format!("limit reset at {time}"));
}
