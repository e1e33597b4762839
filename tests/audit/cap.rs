//! The message to finish, the stop at the cap, and raising it.

use serde_json::json;

use crate::common::wait_until;
use crate::rig::{CAP_RAISED, FINISH, REQUEST, Rig, assert_has, completion, says, shell, write_status};

with_both_agents_and_users!(three_quarters_bring_the_message_the_cap_stops_the_run_and_resume_finishes_it);
with_both_agents!(a_subagent_is_interrupted_too_and_the_parent_is_resumed);

/// A reply of 1,000 tokens that leaves a line in the run.
fn step(name: &str) -> serde_json::Value {
    let mut reply = shell(&format!(r#"echo {name} >> "$AUDITDECK_RUN/steps""#), 990);
    reply["repeat"] = true.into();
    reply
}

fn three_quarters_bring_the_message_the_cap_stops_the_run_and_resume_finishes_it(rig: Rig) {
    rig.play(&json!({REQUEST: [step("hunt")], FINISH: [step("verify")], CAP_RAISED: completion()}));
    let outcome = rig.audit(&["--wait", "--max-tokens", "8000"], 1);
    assert_has(&outcome.stdout, &["capped", "8.0k tokens of 8.0k tokens", "resume --max-tokens"]);
    assert_eq!(
        rig.read("steps"),
        "hunt\n".repeat(6) + &"verify\n".repeat(2),
        "a reply that was paid for was lost"
    );
    assert_eq!(rig.assert_state("capped", "")["tokens"], rig.served());

    assert_eq!(rig.run(&["audit", "resume", "--wait"]).code, Some(1));
    assert_eq!(rig.requests().len(), 8, "the total did not carry over");
    let status = rig.resume_to_the_end(&["--max-tokens", "20000"]);
    assert_eq!((&status["tokens"], &status["max_tokens"]), (&rig.served(), &json!(20_000)));
    assert_eq!(rig.markers(), [REQUEST, FINISH, CAP_RAISED]);
}

fn a_subagent_is_interrupted_too_and_the_parent_is_resumed(rig: Rig) {
    let spawn = json!({"text": "PARENT-SPEAKS", "calls": [{"spawn": "hunter", "prompt": "HUNT-ON"}]});
    let mut wait = shell("sleep 1", 0);
    (wait["repeat"], wait["usage"]) = (true.into(), json!({}));
    rig.play(&json!({REQUEST: [spawn, wait], "HUNT-ON": [step("hunt")], FINISH: completion()}));
    rig.audit(&["--wait", "--max-tokens", "4000"], 0);
    assert_eq!((rig.read("steps"), &rig.status()["tokens"]), ("hunt\n".repeat(3), &rig.served()));
    let bodies = std::fs::read_dir(rig.tools.path.join("bodies")).unwrap();
    let mut bodies = bodies.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(bodies.any(|body| body.contains(FINISH) && body.contains("PARENT-SPEAKS")));
}

#[test]
fn a_cap_in_dollars_is_raised_while_the_agent_finishes() {
    let Some(rig) = Rig::new(crate::rig::Agent::Claude, crate::rig::User::Root) else { return };
    let price = "[models]\npriced = { input = 1000, output = 0, cache_write = 0, cache_read = 0 }\n";
    rig.home.write(".config/auditdeck/prices.toml", price);
    let finishing = [shell("true", 0), rig.gated(shell("true", 0)), says("Never reached.")];
    rig.play(&json!({REQUEST: [shell("true", 800)], FINISH: finishing, CAP_RAISED: completion()}));
    rig.audit(&["--model", "priced", "--max-cost", "1"], 0);
    wait_until("the message to finish", || rig.markers().len() == 2);
    let status = rig.assert_state("running", "");
    assert_eq!((&status["finishing"], &status["cost_usd"]), (&json!(true), &json!(0.8)));

    assert_has(&rig.run(&["audit", "resume", "--max-cost", "$3"]).stdout, &["running", "$0.80 of $3.00"]);
    rig.open_gate();
    assert_eq!(rig.wait_for_end("complete", "")["max_cost_usd"], 3.0);
    assert_eq!(rig.markers(), [REQUEST, FINISH, CAP_RAISED]);
}

#[test]
fn an_agent_that_is_writing_its_reports_is_not_interrupted() {
    let Some(rig) = Rig::new(crate::rig::Agent::Codex, crate::rig::User::Root) else { return };
    rig.play(&json!({REQUEST: [shell(&write_status("complete"), 800), says("Written.")]}));
    rig.audit(&["--wait", "--max-tokens", "1000"], 0);
    assert_eq!((rig.markers(), &rig.status()["last_words"]), (vec![REQUEST.into()], &json!("Written.")));
}

#[test]
fn a_model_without_a_price_cannot_run_under_a_cap_on_cost() {
    let Some(rig) = Rig::new(crate::rig::Agent::Codex, crate::rig::User::Root) else { return };
    rig.play(&json!({REQUEST: completion()}));
    rig.audit(&["--wait", "--model", "unheard-of", "--max-cost", "5"], 1);
    rig.assert_state("failed", "unheard-of has no price");
    assert_eq!(rig.requests().len(), 0);
}
