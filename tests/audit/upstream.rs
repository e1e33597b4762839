//! An API that is down, cuts a stream, or answers with an error.

use serde_json::{Value, json};

use crate::common::wait_until;
use crate::rig::{Agent, CARRY_ON, REQUEST, Rig, User, completion, shell};

with_both_agents!(
    a_cut_stream_is_estimated_and_the_agent_goes_on,
    a_rejected_key_ends_the_audit_at_once,
    a_rate_limit_pauses_the_audit,
    an_overloaded_api_is_tried_again,
);

fn error(status: u16, kind: &str, headers: Value) -> Value {
    json!({"error": {"status": status, "type": kind, "headers": headers}})
}

/// The first reply is paid for, then come `faults`, and then the run is completed, at once or after a resume.
fn play(rig: &Rig, faults: &[Value]) {
    let replies = [&[shell("true", 100)], faults, completion().as_array().unwrap()].concat();
    rig.play(&json!({REQUEST: replies, CARRY_ON: completion()}));
}

fn a_cut_stream_is_estimated_and_the_agent_goes_on(rig: Rig) {
    play(&rig, &[json!({"calls": [{"shell": "true"}], "cut": true, "usage": {"input": 500, "output": 50}})]);
    rig.audit(&["--wait", "--max-cost", "5"], 0);
    let status = rig.assert_state("complete", "");
    assert!(
        status["cost_is_exact"] == false && status["tokens"]["input"].as_u64() >= Some(600),
        "{status:#}"
    );
}

fn a_rejected_key_ends_the_audit_at_once(rig: Rig) {
    let mut rejection = error(401, "authentication_error", json!({}));
    rejection["repeat"] = true.into();
    play(&rig, &[rejection]);
    rig.audit(&["--wait"], 1);
    assert_eq!(rig.assert_state("failed", rig.key_variable())["tokens"], rig.served());
    assert_eq!(rig.resume_to_the_end(&[])["tokens"], rig.served());
}

fn a_rate_limit_pauses_the_audit(rig: Rig) {
    play(&rig, &[error(429, "rate_limit_error", json!({"retry-after": 3600}))]);
    rig.audit(&["--wait"], 1);
    let status = rig.assert_state("limited", "(429) is reached, until");
    assert_eq!(
        (&status["tokens"], &status["pid"], &status["resumes_at"]),
        (&rig.served(), &Value::Null, &Value::Null)
    );
    assert_eq!(rig.resume_to_the_end(&[])["tokens"], rig.served());
}

fn an_overloaded_api_is_tried_again(rig: Rig) {
    play(&rig, &[error(529, "overloaded_error", json!({}))]);
    rig.audit(&["--wait"], 0);
    assert_eq!(rig.status()["tokens"], rig.served());
    assert!(rig.requests().iter().any(|request| request["status"] == 529));
}

#[test]
fn an_agent_that_gives_up_on_an_overloaded_api_is_resumed() {
    let Some(rig) = Rig::new(Agent::Claude, User::Root) else { return };
    let mut overload = error(529, "api_error", json!({"x-should-retry": "false"}));
    overload["repeat"] = true.into();
    play(&rig, &[overload]);
    rig.audit(&["--wait"], 1);
    rig.assert_state("failed", "status 529");
    assert_eq!(rig.resume_to_the_end(&[])["tokens"], rig.served());
}

#[test]
fn an_api_that_is_down_is_named_until_it_is_back() {
    let Some(rig) = Rig::new(Agent::Claude, User::Root) else { return };
    rig.audit(&[], 0);
    wait_until("the first attempt", || rig.status()["reason"].is_string());
    assert_eq!(rig.assert_state("running", "cannot be reached")["cost_usd"], 0.0);
    play(&rig, &[]);
    let status = rig.wait_for_end("complete", "");
    assert_eq!((&status["tokens"], &status["reason"]), (&rig.served(), &Value::Null));
}

#[test]
fn after_a_limit_it_goes_on_by_itself_if_the_operator_asked_for_that() {
    let Some(rig) = Rig::new(Agent::Claude, User::Root) else { return };
    play(&rig, &[error(429, "rate_limit_error", json!({"retry-after": 1, "x-should-retry": "false"}))]);
    let outcome = rig.audit(&["--wait", "--resume-after-limit"], 0);
    crate::rig::assert_has(&outcome.stderr, &["limited", "goes on at"]);
    assert_eq!(rig.markers(), [REQUEST, CARRY_ON]);
}
