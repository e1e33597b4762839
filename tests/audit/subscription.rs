//! An agent that holds its own login, so that there is no gateway.

use std::process::Command;

use serde_json::json;

use crate::common::Outcome;
use crate::common::pty::Pty;
use crate::rig::{Agent, CARRY_ON, FINISH, REQUEST, Rig, User, assert_has, completion, shell, write_status};

const TOKEN: &str = "made-up-login-token";

fn with_login(mut command: Command) -> Outcome {
    Outcome::of(command.env_remove("ANTHROPIC_API_KEY").env("CLAUDE_CODE_OAUTH_TOKEN", TOKEN))
}

#[test]
fn the_check_says_that_the_credential_is_inside() {
    let Some(rig) = Rig::new(Agent::Codex, User::Root) else { return };
    let outcome = rig.run(&["audit", "check", "--agent", "codex", "--subscription"]);
    assert_has(
        &outcome.stdout,
        &["credential       unevaluated  weaker: a subscription's login is inside", "can start"],
    );
    assert_eq!(outcome.code, Some(1));
}

#[test]
fn a_usage_limit_pauses_it_and_the_cap_goes_by_transcripts() {
    let Some(rig) = Rig::new(Agent::Claude, User::Ordinary) else { return };
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": jiff::Timestamp::now().as_second() + 3600,
    });
    let limit = json!({"error": {"status": 429, "type": "rate_limit_error", "headers": headers}});
    rig.play(&json!({
        REQUEST: [shell("true", 90), limit],
        CARRY_ON: [shell("sleep 100", 690)],
        FINISH: [shell("sleep 100", 290)],
        "has raised the budget": completion(),
    }));
    let outcome = with_login(rig.audit_command(&["--yes", "--wait", "--max-tokens", "1000"]));
    assert_has(&outcome.stderr, &["login, which is inside the container"]);
    assert_eq!(rig.assert_state("limited", "five-hour limit is reached, until")["credential"], "inside");

    let resume =
        |flags: &[&str]| with_login(rig.auditdeck(&[&["audit", "resume", "--wait"], flags].concat())).code;
    assert_eq!(resume(&[]), Some(1));
    assert_eq!(rig.assert_state("capped", "")["tokens"], rig.served());
    assert_eq!(rig.markers(), [REQUEST, CARRY_ON, FINISH]);
    assert_eq!(resume(&["--max-tokens", "9000"]), Some(0));
    assert!(rig.requests().iter().all(|request| request["auth"].to_string().contains(TOKEN)));
}

#[test]
fn the_agent_signs_in_within_its_private_home() {
    let sign_in = r#"if [ "$1 $2" = "auth login" ]; then read -p 'Code? ' code; mkdir ~/.claude; echo $code > ~/.claude/.credentials.json; exit; fi"#;
    let script = format!(
        "{sign_in}\ncat ~/.claude/.credentials.json; env | grep -c API_KEY > \"$AUDITDECK_RUN/keys\"; {}",
        write_status("complete")
    );
    let Some(rig) = Rig::scripted(User::Root, &script) else { return };
    assert_has(&rig.audit(&["--subscription"], 2).stderr, &["signing in needs a terminal"]);

    let mut terminal = Pty::start(&rig.audit_command(&["--yes", "--wait", "--subscription"]), 100, 30);
    terminal.wait_for("Code?");
    terminal.send("made-up-code\r");
    assert_eq!(terminal.exit_code(), 0, "{}", terminal.screen());
    assert_eq!((&rig.status()["last_words"], rig.read("keys").as_str()), (&json!("made-up-code"), "0\n"));
    assert!(!rig.home.path.join(".claude/.credentials.json").exists());
}
