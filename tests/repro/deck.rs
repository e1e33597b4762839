//! The launcher and the panes, in the deck on a real PTY.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::pty::Pty;
use crate::common::{BINARY, Outcome, wait_until};
use crate::rig::{Rig, processes_with};
use crate::wire;

const CHORD: &str = "\x1c";

under_both_engines![
    a_receipt_from_the_command_line_shows_in_an_open_deck,
    full_screen_programs_and_a_prompt_work_in_a_pane,
    quitting_asks_then_ends_every_pane_and_keeps_the_receipts,
];

/// The deck on a run with one lead, whose plan holds `plan`.
fn open(rig: &Rig, plan: &str, adjust: impl FnOnce(&mut Command)) -> Pty {
    let lead = json!({"verdict": "needs_validation", "fingerprint": "lead", "title": "A lead", "blockers": ["No sandbox."],
                      "trace": [{"file": "app.py", "line": 1}], "validation_plan": {"local": plan}});
    rig.home.write(rig.home.runs("project/run-1/findings.json"), json!([lead]).to_string());
    rig.home
        .write(rig.home.runs("project/run-1/run-metadata.json"), json!({"target": rig.target}).to_string());
    rig.home.write("project/app.py", "ANSWER = 6 * 7\n");
    rig.configure(format!("backend = \"{}\"\nallow_weaker_limits = true\n", rig.backend));
    let mut command = rig.program(BINARY);
    adjust(&mut command);
    let mut deck = Pty::start(&command, 100, 30);
    deck.wait_for("Overview");
    deck.send("4");
    deck
}

/// Opens the launcher, and confirms `line`, or with none what it offers first.
fn launch(deck: &mut Pty, line: Option<&str>) {
    deck.send("r");
    deck.wait_for("controls pass");
    if let Some(line) = line {
        deck.send(format!("i\x15{line}\r"));
        deck.wait("the command", |it| {
            it.terminal.screen().contents().contains("enter run")
                && it.terminal.screen().contents().contains(&line[..8])
        });
    }
    deck.send("\r");
    deck.wait_for("sandboxed");
}

fn json_of(rig: &Rig, arguments: &[&str]) -> Value {
    Outcome::of(rig.program(BINARY).args(arguments)).json()
}

fn full_screen_programs_and_a_prompt_work_in_a_pane(rig: Rig) {
    let mut deck = open(&rig, "Look around.", |_| {});
    launch(&mut deck, None);
    deck.wait_for(" left · ");
    deck.wait_for("$ ");
    // Numbered prompts, so that an old one on the screen cannot pass for the next.
    deck.send("PS1='ready-\\# '\r");
    deck.wait_for("ready-2");
    for (keys, shown) in [
        ("vim -u NONE -n /scratch/a\r", "~"),
        ("ihello from vim\x1b:wq\r", "ready-3"),
        ("less -N /scratch/a\r", "1 hello from vim"),
        ("q", "ready-4"),
        ("top\r", "load average"),
        ("q", "ready-5"),
        ("python3 -B\r", ">>>"),
        ("import app; app.ANSWER * 1000\r", "42000"),
        ("\x04", "ready-6"),
        ("stty size\r", " 98"),
    ] {
        deck.send(keys);
        deck.wait_for(shown);
    }
    deck.resize(110, 40);
    // crossterm reads a key that arrives together with a resize only with the key after it.
    deck.wait_for(&format!("│{}│", " ".repeat(108)));
    deck.send(format!("{CHORD}+"));
    deck.wait_for_no("pane 1");
    wait_until("the program to see its new size", || {
        deck.send("stty size\r");
        std::thread::sleep(std::time::Duration::from_millis(200));
        deck.screen().contains("34 108")
    });
    deck.send("exit 3\r");
    deck.wait_for("What did it show?");
    assert!(deck.screen().contains("sandboxed · exit 3"));
}

fn quitting_asks_then_ends_every_pane_and_keeps_the_receipts(rig: Rig) {
    let marker = format!("500.{}{}", std::process::id(), rig.backend.len());
    let mut deck = open(&rig, "Wait.", |_| {});
    for pane in ["1 pane ", "2 panes"] {
        launch(&mut deck, Some(&format!("sleep {marker}")));
        deck.wait_for(pane);
        deck.wait_for(" left · ");
        deck.send(format!("{CHORD}4"));
        deck.wait_for("Blocked by");
    }
    // The deck goes on following the audit meanwhile.
    let metadata = json!({"target": rig.target, "run_status": "complete"});
    rig.home.write(rig.home.runs("project/run-1/run-metadata.json"), metadata.to_string());
    deck.wait_for("run-1  complete");
    deck.send("q");
    deck.wait_for("2 panes still running");
    deck.send("y");
    assert_eq!(deck.exit_code(), 0);
    assert_eq!(processes_with(&marker), Vec::<std::path::PathBuf>::new());
    assert_eq!(json_of(&rig, &["receipts", "list", "--json"])["receipts"].as_array().unwrap().len(), 2);
}

#[test]
fn keys_typed_ahead_of_the_order_run_nothing_and_an_exit_status_decides_nothing() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let mut deck = open(&rig, "Run `echo planned`.", |_| {});
    deck.send("r\r\r\r");
    deck.wait_for("controls pass");
    assert!(deck.screen().contains("$ echo planned") && !deck.screen().contains("sandboxed"));
    deck.send("\r");
    deck.wait_for("What did it show?");
    deck.send("\r\r");
    deck.wait_for("Blocked by");
    assert_eq!(json_of(&rig, &["leads", "--json"])["leads"][0]["decision"], "open");
    assert_eq!(json_of(&rig, &["receipts", "list", "--json"])["receipts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_harness_imports_the_target_and_one_key_edits_and_reruns_it() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let editor =
        rig.script("editor", r#"echo 'import app; app.ANSWER += 1; print("saw", app.ANSWER)' >>"$1""#);
    let mut deck = open(&rig, "Import it.", |command| _ = command.env("EDITOR", editor));
    deck.send("r");
    deck.wait_for("controls pass");
    deck.send("e");
    deck.wait_for("$ sh -c 'PYTHONPATH=/src");
    deck.send("\r");
    deck.wait_for("What did it show?");
    deck.wait_for("saw 43");
    deck.send("e");
    deck.wait_for("saw 44");
    deck.wait_for("What did it show?");
    deck.send("df");
    deck.wait_for("fixed, on receipt ");

    deck.send("8ggjjc\t+");
    deck.wait_for("+ saw 44");
    let record = &json_of(&rig, &["export", "--format", "json"])["records"][0];
    assert_eq!(record["decision"]["history"][0]["receipt"], record["receipts"][0]["id"]);
    let id = record["receipts"][0]["id"].as_str().unwrap();
    for format in ["follow-up", "markdown", "csv"] {
        assert!(
            Outcome::of(rig.program(BINARY).args(["export", "--format", format])).stdout.contains(id),
            "{format}"
        );
    }
}

#[test]
fn a_flooding_pane_stays_inside_its_frame_and_the_deck_still_answers() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let flood = r"import sys
for _ in range(200000): sys.stdout.write('\x1b]0;t\x07\x1b[999;999H\x1b[6n\x1bPtmux;\x1b\x1b]52;c;eA==\x07\x1b\\\u202eflood' * 9)";
    rig.home.write("project/flood.py", flood);
    let mut deck = open(&rig, "Run `python3 flood.py`.", |_| {});
    launch(&mut deck, None);
    deck.wait_for("flood");
    assert!(deck.screen().contains("sandboxed"));
    deck.send(format!("{CHORD}x{CHORD}4"));
    deck.wait_for("Blocked by");
    assert_eq!(
        wire::copies(&deck.bytes()[..deck.bytes().iter().rposition(|byte| *byte == 0x1b).unwrap()]),
        Ok(vec![])
    );
}

#[test]
fn a_drag_in_a_sandbox_pane_copies_what_is_seen_and_is_no_gesture() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let bait = r"printf '\033[?1002h\033[?1006hselect this'; read -r key; printf '\033]52;c;ZXZpbA==\007'; read -r key";
    rig.home.write("project/bait.sh", bait);
    let mut deck = open(&rig, "Run `sh bait.sh`.", |_| {});
    launch(&mut deck, None);
    deck.wait_for("│select this");
    let row = deck.screen().lines().position(|line| line.contains("│select this")).unwrap() + 1;
    deck.send(format!("\x1b[<0;2;{row}M\x1b[<32;7;{row}M\x1b[<0;7;{row}m\r"));
    deck.wait_for("Clipboard write held");
    deck.send("\r");
    deck.wait_for("It has ended.");
    deck.send("\r");
    deck.wait_for("What did it show?");
    deck.send("4q");
    assert_eq!(deck.exit_code(), 0);
    assert_eq!(wire::copies(&deck.bytes()), Ok(vec!["select".into()]));
}

#[test]
fn weaker_limits_are_named_and_need_a_yes() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let mut deck = open(&rig, "Run `echo planned`.", |command| {
        rig.configure("");
        rig.hand_over_home();
        // A PTY's command cannot be given a user.
        let user = std::os::unix::fs::MetadataExt::uid(&rig.home.path.metadata().unwrap()).to_string();
        *command = rig.program("setpriv");
        command.args(["--reuid", &user, "--regid", &user, "--clear-groups", "auditdeck"]);
    });
    deck.send("r");
    deck.wait_for("weaker");
    for (answer, outcome) in [("\r", "enter run"), ("y", "What did it show?")] {
        deck.send("\r");
        deck.wait_for("Weaker here: cpu, memory, processes");
        deck.send(answer);
        deck.wait_for(outcome);
    }
    let receipts = Outcome::of(rig.auditdeck().args(["receipts", "list", "--json"])).json();
    assert_eq!(receipts["receipts"].as_array().unwrap().len(), 1);
}

fn a_receipt_from_the_command_line_shows_in_an_open_deck(rig: Rig) {
    let mut deck = open(&rig, "Look around.", |_| {});
    deck.wait_for("A lead");
    deck.send("\r+");
    for status in ["exit 3", "exit 4"] {
        Outcome::of(rig.program(BINARY).args(["repro", "lead", "--", "sh", "-c", status]));
        deck.wait_for(&format!("{status} at"));
    }
}

#[test]
fn the_launcher_is_writable_and_starts_the_services_that_are_chosen() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let mut deck = open(&rig, "Run `sh -c 'echo $MARK; touch made'`.", |_| {});
    rig.configure(
        "allow_weaker_limits = true\n[service.mark]\ncommand = 'true'\nready = 'true'\nenv = ['MARK=served']",
    );
    deck.send("r");
    deck.wait_for("writable at /src");
    deck.send("r");
    deck.wait_for("read-only at /src");
    deck.send("r");
    deck.wait_for("writable at /src");
    deck.send("smrak\r");
    deck.wait_for("did you mean \"mark\"?");
    deck.send("s\x15mark\r");
    deck.wait_for("controls pass");
    deck.send("\r");
    deck.wait_for("1 path changed in /src");
    assert!(deck.screen().contains("served") && !rig.target.join("made").exists(), "{}", deck.screen());

    // The record's launcher now offers that receipt's command first, which needs its service again.
    deck.send("4");
    deck.wait_for("Blocked by");
    deck.send("r");
    deck.wait("the offer's service", |it| {
        it.terminal.screen().contents().lines().any(|line| line.contains("Services") && line.contains("mark"))
    });
}

#[test]
fn an_earlier_command_is_offered_with_the_files_that_were_laid_over() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let mut deck = open(&rig, "Look around.", |_| {});
    rig.home.write("added/check.sh", "echo laid-$((6 * 7))");
    let arguments = ["repro", "lead", "--overlay", "added", "--", "sh", "check.sh"];
    assert_eq!(Outcome::of(rig.program(BINARY).args(arguments)).stdout, "laid-42\n");
    std::fs::remove_dir_all(rig.home.path.join("added")).unwrap();
    deck.send("8");
    deck.wait_for("receipts (1)");
    deck.send("4r");
    deck.wait_for("the files of receipt");
    deck.wait_for("controls pass");
    deck.send("\r");
    deck.wait_for("laid-42");
}

#[test]
fn each_offer_gets_the_harness_that_its_command_names() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let editor = rig.script("editor", "echo 'print(\"own\", 6 * 7)' >\"$1\"");
    let mut deck = open(&rig, "Look around.", |command| _ = command.env("EDITOR", &editor));
    rig.home.write("probe.sh", "echo probe $((6 * 7))");
    let arguments = ["repro", "lead", "--harness", "probe.sh", "--", "sh", "/scratch/probe.sh"];
    assert_eq!(Outcome::of(rig.program(BINARY).args(arguments)).stdout, "probe 42\n");
    deck.send("8");
    deck.wait_for("receipts (1)");
    deck.send("4r");
    deck.wait_for("the harness and payloads of receipt");
    deck.send("e");
    deck.wait_for("your harness");
    deck.send("j");
    deck.wait_for("$ sh /scratch/probe.sh");
    deck.wait_for("controls pass");
    deck.send("\r");
    deck.wait_for("probe 42");
    deck.wait_for("What did it show?");

    // This launcher starts from the receipt's files, which lack the record's own harness.
    deck.send("r");
    deck.wait_for("your harness");
    deck.send("k");
    deck.wait_for_no("the harness and payloads of receipt");
    deck.wait_for("controls pass");
    deck.send("\r");
    deck.wait_for("own 42");
}
