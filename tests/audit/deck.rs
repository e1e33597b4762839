//! Starting, watching, stopping and resuming an agent from the deck.

use serde_json::json;

use crate::common::pty::Pty;
use crate::rig::{Agent, CAP_RAISED, FINISH, REQUEST, Rig, User, assert_has, says, shell, write_status};
use crate::settle::{TRAVERSAL, draft, write_run};

fn open(rig: &Rig) -> Pty {
    let terminal = Pty::start(&rig.auditdeck(&[]), 80, 24);
    terminal.wait_for("Overview");
    terminal
}

/// Replaces the proposed cap.
fn give_cap(terminal: &mut Pty, cap: &str) {
    terminal.wait_for("The most ");
    terminal.send(format!("\x15{cap}\r"));
}

#[test]
fn one_key_starts_an_audit_whose_cap_is_shown_and_raised() {
    let Some(rig) = Rig::new(Agent::Claude, User::Root) else { return };
    let price = "[models]\npriced = { input = 1000, output = 0, cache_write = 0, cache_read = 0 }\n";
    rig.home.write(".config/auditdeck/prices.toml", price);
    let write = format!(
        r#"echo '{{"target": "{}", "run_status": "complete"}}' > "$AUDITDECK_RUN/run-metadata.json""#,
        rig.target.display()
    );
    let wander =
        r#"printf 'CONNECT elsewhere.invalid:443 HTTP/1.1\r\n\r\n' > /dev/tcp/127.0.0.1/${https_proxy##*:}"#;
    let mut hunt = shell(wander, 800);
    hunt["text"] = "Hunting \u{1b}]52;c;c3RvbGVu\u{7}now.".into();
    let end = [rig.gated(shell(&write_status("complete"), 10)), says("Reports written.")];
    let waiting = json!({"text": "Going on.", "calls": [{"shell": "sleep 50"}]});
    rig.play(&json!({REQUEST: [shell(&write, 10), says("First."), hunt], FINISH: [shell("true", 400)], CAP_RAISED: [waiting]}));
    rig.audit(&["--wait", "--model", "priced", "--max-cost", "9"], 0);

    let mut terminal = open(&rig);
    terminal.send("7");
    terminal.wait_for("(open)");
    terminal.send("n");
    give_cap(&mut terminal, "lots");
    terminal.wait_for("expected an amount");
    give_cap(&mut terminal, "1");
    terminal.wait_for("spend up to $1.00");
    assert_has(&terminal.screen(), &["run-2", "with priced"]);
    assert!(!rig.run_directory(2).exists());
    terminal.send("y");
    terminal.wait_for("capped: $1.20 of $1.00");
    assert_has(&terminal.screen(), &["my shop/run-2", "elsewhere.invalid", "Last words"]);
    assert!(!String::from_utf8_lossy(&terminal.bytes()).contains("\u{1b}]52"));

    terminal.send("$r");
    give_cap(&mut terminal, "5");
    terminal.wait_for("running; $1.20 of $5.00");
    terminal.wait_for("Going on.");
    terminal.send("$s");
    terminal.wait_for("stopped: $1.20 of");
    rig.wait_for_end("stopped", "the operator");
    rig.play(&json!({crate::rig::CARRY_ON: end}));
    terminal.send("$r");
    terminal.wait_for("running; ");
    terminal.send("q");
    assert_eq!(terminal.exit_code(), 0);
    rig.open_gate();
    assert_eq!(rig.wait_for_end("complete", "")["last_words"], "Reports written.");
}

#[test]
fn one_key_settles_the_marked_leads_or_says_what_is_missing() {
    let Some(rig) = Rig::scripted(User::Root, "") else { return };
    write_run(&rig);
    let mut terminal =
        Pty::start(rig.auditdeck(&[]).env_remove(rig.key_variable()).env("PATH", &rig.tools.path), 80, 24);
    terminal.wait_for("Overview");
    terminal.send("4T");
    terminal.wait_for("Settle: cannot start");
    assert_has(&terminal.screen(), &["put `claude` on PATH", "set ANTHROPIC_API_KEY"]);
    drop(terminal);

    rig.script("claude", &draft("traversal", TRAVERSAL));
    let mut terminal = open(&rig);
    terminal.send("4/traversal\r T");
    give_cap(&mut terminal, "2");
    terminal.wait_for("1 lead; ");
    terminal.send("y");
    terminal.wait_for("settle complete: ");
    terminal.wait_for("PoC reproduced");
    terminal.wait_for("a coding agent; read the PoC");
}

#[test]
fn the_demo_starts_no_agent() {
    let home = crate::common::Home::new();
    let mut terminal = Pty::start(&home.auditdeck(&["demo", "--seconds", "0"]), 80, 24);
    terminal.wait_for("✓ report");
    terminal.send("T");
    terminal.wait_for("the demo starts no agent");
}
