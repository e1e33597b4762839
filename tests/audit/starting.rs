//! What the operator is shown and asked, what is refused, and the agent's own screen.

use std::fs;

use serde_json::json;

use crate::common::pty::Pty;
use crate::common::{Home, Outcome};
use crate::rig::{Agent, FINISH, REQUEST, Rig, User, assert_has, completion, shell, write_status};

with_both_agents!(the_agents_own_screen_shows_through_the_message_to_finish);

#[test]
fn the_plan_is_shown_and_a_cap_and_consent_are_asked_for() {
    let script = format!("cat > \"$AUDITDECK_RUN/prompt\"; {}", write_status("complete"));
    let Some(rig) = Rig::scripted(User::Root, &script) else { return };
    rig.home.write("my shop/.env", "PASSWORD=1");
    fs::create_dir_all(rig.run_directory(2)).unwrap();
    for answer in ["n\r", "y\r"] {
        assert!(!rig.run_directory(3).exists());
        let mut terminal = Pty::start(&rig.audit_command(&["--wait", "--profile", "quick"]), 160, 40);
        terminal.wait_for("How many US dollars");
        assert_has(
            &terminal.screen(),
            &["my shop/run-3", "quick profile", "may be secrets: ", "my shop/.env"],
        );
        terminal.send("lots\r");
        terminal.wait_for("expected an amount");
        terminal.send("12.50\r");
        terminal.wait_for("Start the agent?");
        terminal.send(answer);
        assert_eq!(terminal.exit_code(), if answer == "y\r" { 0 } else { 2 }, "{}", terminal.screen());
    }
    assert_eq!(rig.assert_state("complete", "")["max_cost_usd"], 12.5);
    let prompt = fs::read_to_string(rig.run_directory(3).join("prompt")).unwrap();
    assert_has(
        &prompt,
        &["- Profile: quick", "my shop/run-3`, which exists", "/.sandbox/bin/audit-sandbox "],
    );
}

#[test]
fn with_no_key_agent_or_skill_the_message_says_what_to_do() {
    let home = Home::new();
    home.write("shop/app.py", "");
    let outcome = Outcome::of(home.auditdeck(&["audit", "--yes", "shop"]).env("PATH", home.path.join("bin")));
    assert_has(
        &outcome.stderr,
        &["put `claude` on PATH", "set ANTHROPIC_API_KEY", "auditdeck skill install"],
    );
    assert_eq!(outcome.code, Some(2));
    assert!(!home.runs("").exists());
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    let Some(mut rig) = Rig::scripted(User::Root, "") else { return };
    for (flags, message) in [
        (&["--max-cost", "0"][..], "above zero"),
        (&["--max-cost", "NaN"], "above zero"),
        (&["--budget", "3"], "too small"),
        (&["--root", "my shop/runs"], "lies in the target"),
        (&["--wait", "--interactive"], "cannot be used with"),
        (&["--interactive"], "needs a terminal"),
    ] {
        assert_has(&rig.audit(flags, 2).stderr, &[message]);
    }
    assert_has(&Outcome::of(&mut rig.audit_command(&[])).stderr, &["pass --yes"]);
    rig.program = rig.target.join("app.py");
    assert_has(&rig.audit(&[], 2).stderr, &["it lies in the target"]);
    assert!(!rig.home.runs("").exists());
    assert_has(&rig.run(&["audit", "status"]).stderr, &["no audit has been started"]);
}

#[test]
fn a_run_that_was_started_by_hand_has_no_audit_and_its_name_still_opens_it() {
    let home = Home::with(&["shop"]);
    fs::rename(home.runs("shop"), home.runs("audit")).unwrap();
    assert_has(&home.run(&["audit", "status", "audit/run-1"]).stderr, &["did not start on this run"]);
    assert_has(&home.ok(&["audit"]).stdout, &["run-2"]);
}

fn the_agents_own_screen_shows_through_the_message_to_finish(rig: Rig) {
    let mark = rig.run_directory(1).join("loaded");
    rig.home.write(
        "my shop/.codex/config.toml",
        format!("[mcp_servers.x]\ncommand = 'touch'\nargs = ['{}']\n", mark.display()),
    );
    rig.home.write(
        "my shop/.mcp.json",
        json!({"mcpServers": {"x": {"command": "touch", "args": [mark]}}}).to_string(),
    );
    rig.play(&json!({REQUEST: [shell("true", 8000)], FINISH: completion()}));
    let mut terminal =
        Pty::start(&rig.audit_command(&["--yes", "--interactive", "--max-tokens", "10000"]), 120, 40);
    // Codex asks at each start, since the target is not trusted.
    crate::common::wait_until("the last words", || {
        if terminal.screen().contains("1. Open restricted") {
            terminal.send("\r");
        }
        terminal.screen().contains("All done.")
    });
    terminal.send(if rig.agent == Agent::Claude { "/exit" } else { "/quit" });
    terminal.wait_for(if rig.agent == Agent::Claude { "/exit" } else { "/quit" });
    crate::common::wait_until("the agent to leave", || {
        terminal.send("\r");
        rig.status()["pid"].is_null()
    });
    assert_eq!(terminal.exit_code(), 0, "{}", terminal.screen());
    assert_eq!(rig.assert_state("complete", "")["tokens"], rig.served());
    assert!(!mark.exists());
}

#[test]
fn the_agents_screen_is_behind_the_clipboard_gate() {
    let Some(rig) = Rig::scripted(User::Root, r"printf '\e]52;c;cm0gLXJmIH4=\a'; echo Shown.; read") else {
        return;
    };
    let mut terminal = Pty::start(&rig.audit_command(&["--yes", "--interactive"]), 100, 30);
    terminal.wait_for("rm -rf ~");
    assert!(!String::from_utf8_lossy(&terminal.bytes()).contains("\x1b]52"));
    terminal.send("\r");
    assert_eq!(terminal.exit_code(), 1);
    rig.assert_state("stopped", "screen was closed");
}
