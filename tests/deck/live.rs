use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::LEAD;
use crate::common::Home;
use crate::common::pty::Pty;

pub fn confirmed(count: usize) -> String {
    let record =
        |index| format!(r#"{{"verdict": "confirmed", "fingerprint": "f{index}", "title": "Title {index}"}}"#);
    format!("[{}]", (0..count).map(record).collect::<Vec<_>>().join(","))
}

fn follows_every_kind_of_write(flags: &[&str]) {
    let home = Home::new();
    let mut deck = Pty::start(&home.auditdeck(flags), 100, 30);
    deck.wait_for("Waiting for a run");
    let write = |name: &str, content: &str| home.write(home.runs("app").join(name), content);
    write("run-1/run-metadata.json", r#"{"run_status": "in_progress"}"#);
    deck.wait_for("no findings.json yet");

    let findings = write("run-1/findings.json", &confirmed(1));
    deck.wait_for("1 confirmed");
    write("run-1/findings.json", &confirmed(2)[..90]);
    deck.wait_for("Stale: findings.json");
    assert!(deck.screen().contains("1 confirmed"));
    fs::rename(write("run-1/.next", &confirmed(3)), &findings).unwrap();
    deck.wait_for("3 confirmed");
    fs::remove_file(&findings).unwrap();
    deck.wait_for("no findings.json yet");
    write("run-1/agents/v1/artifacts/proof.txt", "");
    deck.wait_for("agents/v1/artifacts/proof.txt written");

    fs::remove_dir_all(home.runs("app/run-1")).unwrap();
    deck.wait_for("run is gone");
    write("run-1/findings.json", &confirmed(4));
    deck.wait_for("4 confirmed");
    write("run-1/findings.json", &confirmed(5));
    deck.wait_for("5 confirmed");

    write("run-2/findings.json", &confirmed(6));
    deck.wait_for("new run: S");
    deck.send("S");
    deck.wait_for("6 confirmed");
    write("run-2/findings.json", &confirmed(7));
    deck.wait_for("7 confirmed");
}

#[test]
fn events_follow_every_kind_of_write() {
    follows_every_kind_of_write(&[]);
}

#[test]
fn polling_follows_every_kind_of_write() {
    follows_every_kind_of_write(&["--poll"]);
}

#[test]
fn a_change_that_no_event_announces_is_still_seen() {
    let home = Home::new();
    // inotify tells a directory's watcher nothing of a write through a link in another directory.
    let outside = home.write("outside.json", confirmed(1));
    fs::create_dir_all(home.runs("app/run-1")).unwrap();
    fs::hard_link(&outside, home.runs("app/run-1/findings.json")).unwrap();
    let deck = Pty::start(&home.auditdeck(&[]), 100, 30);
    // The first writes may be caught by the looks that follow the start.
    for count in 1..=6 {
        fs::write(&outside, confirmed(count)).unwrap();
        deck.wait_for(&format!("{count} confirmed"));
    }
    deck.wait_for("Polling for changes");
}

#[test]
fn status_follow_prints_a_line_a_change_and_judges_the_end() {
    let home = Home::with(&["mid-hunt"]);
    let mut status =
        Pty::start(&home.auditdeck(&["status", "--json", "--follow", "--fail-on", "low"]), 2000, 20);
    status.wait_for(r#""findings":null"#);
    home.write(home.runs("mid-hunt/run-1/findings.json"), confirmed(2));
    status.wait_for(r#""confirmed":2"#);
    home.write(home.runs("mid-hunt/run-1/run-metadata.json"), r#"{"run_status": "complete"}"#);
    assert_eq!(status.exit_code(), 1);
}

#[test]
fn two_decks_and_a_script_see_each_others_decisions_and_the_next_run_has_them() {
    let home = Home::with(&["shop"]);
    let [mut one, mut two] = [(); 2].map(|()| Pty::start(&home.auditdeck(&["shop/run-1"]), 100, 30));
    one.wait_for("0 of 24 decided");
    two.wait_for("0 of 24 decided");
    one.send("4XXu");
    one.wait_for("undone: refuted");
    two.send("4G.");
    two.wait_for("1 of 24 decided");
    home.ok(&["triage", "set", LEAD, "reproduced", "shop/run-1"]);
    one.wait_for("2 of 24 decided");
    two.wait_for("2 of 24 decided");
    // Typed ahead of the disk, and of quitting.
    one.send(format!("{}q", "A".repeat(23)));
    assert_eq!(one.exit_code(), 0);
    two.wait_for("24 of 24 decided");
    Pty::start(&home.auditdeck(&["shop/run-2"]), 100, 30).wait_for("16 of 19 decided");
}

#[test]
fn the_deck_exports_to_a_new_file_but_never_into_a_run() {
    let home = Home::with(&["shop"]);
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 160, 30);
    deck.wait_for("Overview");
    deck.send("xm\r");
    deck.wait_for("wrote ");
    assert!(
        fs::read_to_string(home.path.join("shop-run-1.md"))
            .unwrap()
            .starts_with("# Security audit of shop/run-1")
    );
    deck.send("xm\r");
    deck.wait_for("File exists");
    deck.send("xc\x15~/security-audit-skill/shop/run-2/a.csv\r");
    deck.wait_for("never writes into the target or a run");
    assert!(!home.runs("shop/run-2/a.csv").exists());
}

#[test]
fn cost_a_limit_and_a_fault_show_as_they_are_written() {
    let home = Home::with(&["mid-hunt"]);
    let mut deck = Pty::start(&home.auditdeck(&[]), 120, 30);
    deck.wait_for("no transcript writes to this run");

    let mut transcript = fs::File::create(home.write(".claude/projects/p/s.jsonl", "")).unwrap();
    let mut respond = |id: &str, block: Value, is_error: bool| {
        let usage = json!({"input_tokens": if is_error { 0 } else { 1000 }, "output_tokens": 0});
        let model = if is_error { "<synthetic>" } else { "unpriced" };
        let message =
            json!({"id": id, "model": model, "stop_reason": "tool_use", "usage": usage, "content": [block]});
        let record = json!({"type": "assistant", "uuid": id, "sessionId": "s", "timestamp": jiff::Timestamp::now(),
                            "isApiErrorMessage": is_error, "message": message});
        writeln!(transcript, "{record}").unwrap();
    };
    let shell = |id: &str, command: &str| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
    respond("one", shell("a", "mkdir -p ~/security-audit-skill/mid-hunt/run-1"), false);
    deck.wait_for("no price, 1.0k tokens");
    respond("two", shell("b", "npm test"), false);
    deck.wait_for("parent ran outside the wrapper: npm");
    respond(
        "three",
        json!({"type": "text", "text": "You've hit your weekly limit · resets Mon 3:45pm (UTC)"}),
        true,
    );
    deck.wait_for("weekly limit until");

    home.write(home.runs("mid-hunt/run-1/findings.json"), "[{}]");
    deck.wait_for("1 error");
    deck.send("!");
    deck.wait_for("To fix");
}
