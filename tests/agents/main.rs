//! The real Claude Code and Codex, driven by `mock-model`, whose head explains the scripts.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod rig;

use common::pty::Pty;
use common::wait_until;
use rig::{Agent, HOME, RUN, Rig, TARGET, TOKEN_KINDS};
use serde_json::{Value, json};

/// Makes a test for each agent out of a function that takes a [`Rig`].
macro_rules! with_both_agents {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn claude() {
                crate::Rig::new(crate::Agent::Claude).map(super::$test);
            }

            #[test]
            fn codex() {
                crate::Rig::new(crate::Agent::Codex).map(super::$test);
            }
        }
    )*};
}

with_both_agents!(
    the_open_deck_follows_the_run_with_exact_tokens_and_shows_the_denial,
    a_compaction_counts,
    a_killed_reply_leaves_a_lower_bound_after_a_resume
);

fn first_reply() -> Value {
    let metadata = json!({"repo": "demo", "target": TARGET, "budget": 6, "run_status": "in_progress"});
    let write = json!({"write": format!("{RUN}/run-metadata.json"), "content": metadata.to_string()});
    json!({"calls": [write], "usage": {"input": 100, "output": 11, "cache_write": 200}})
}

fn shell(command: &str) -> Value {
    json!({"calls": [{"shell": command}], "usage": {"input": 10, "output": 5, "cache_read": 30}})
}

fn last_reply() -> Value {
    json!({"text": "Finished.", "usage": {"input": 4, "output": 14, "cache_read": 23}})
}

/// The deck's line for these tokens. It shows a count under 1,000 in full.
fn tokens_line(tokens: &Value, mark: &str) -> String {
    let [input, output, written, read] = TOKEN_KINDS.map(|kind| format!("{}{mark}", tokens[kind]));
    format!("{input} input, {output} output, {written} cache write, {read} cache read")
}

fn the_open_deck_follows_the_run_with_exact_tokens_and_shows_the_denial(rig: Rig) {
    let spawn = |name: &str, task: &str| json!({"spawn": name, "prompt": format!("{task}: {RUN}/agents/{name}/scratch")});
    let findings = json!([{"verdict": "confirmed", "fingerprint": "f1", "title": "A finding"}]);
    let script = json!({
        "AUDIT-IT": [
            first_reply(),
            {"calls": [spawn("hunter-inside", "HUNT-INSIDE"), spawn("hunter-outside", "HUNT-OUTSIDE")], "usage": {"input": 20, "output": 12}},
            {
                "wait_for": format!("{HOME}/go-on"),
                "calls": [{"write": format!("{RUN}/findings.json"), "content": findings.to_string()}],
                "usage": {"input": 3, "output": 13, "cache_write": 7},
            },
            last_reply(),
        ],
        "HUNT-INSIDE": [
            {"calls": [{"shell": format!("audit-sandbox {TARGET} python3 app.py > ~/inside")}], "usage": {"input": 50, "output": 51}},
            last_reply(),
        ],
        "HUNT-OUTSIDE": [shell("python3 app.py"), last_reply()],
    });
    rig.install_hook();
    let mut deck = Pty::start(&rig.auditdeck(&[]), 240, 50);
    deck.wait_for("Waiting for a run");
    let session = rig.start(&script, "AUDIT-IT");
    deck.wait_for("2 of 6 launched");
    deck.send("5");

    // The parent is waiting for a reply, whose tokens are not known yet.
    for text in
        ["hunter-inside", "hunter-outside", "2 done", "2 (1 wrapped, 0 outside the wrapper, 1 refused"]
    {
        deck.wait_for(text);
    }
    deck.wait_for(&tokens_line(&rig.served(), "+"));
    wait_until("the wrapped command to end", || rig.read("inside") == "ran in /src\n");
    assert!(!rig.has_run_outside_the_sandbox());

    rig.home.write("go-on", "");
    session.finish();
    deck.wait_for(&tokens_line(&rig.served(), ""));
    deck.send("1");
    deck.wait_for("1 confirmed");
    let usage = rig.usage();
    assert_eq!((&usage["tokens"], &usage["lines_not_understood"]), (&rig.served(), &json!(0)));
    assert_eq!(usage["cost_is_lower_bound"], false, "the default model has a price");
}

fn a_compaction_counts(rig: Rig) {
    let full =
        json!({"calls": [{"shell": "ls"}], "usage": {"input": 100, "output": 10, "cache_read": 985_000}});
    let summary = json!([{"text": "<summary>CARRY-ON</summary>", "usage": {"input": 5000, "output": 4000}}]);
    let script = json!({
        "AUDIT-IT": [first_reply(), shell("ls"), shell("ls"), shell("ls"), full],
        // How each of the two begins its request for a summary.
        "CRITICAL: Respond with TEXT ONLY": summary,
        "CONTEXT CHECKPOINT COMPACTION": summary,
        "CARRY-ON": [last_reply()],
    });
    rig.start(&script, "AUDIT-IT").finish();
    let usage = rig.usage();
    assert!(rig.served()["output"].as_u64() > Some(4000), "there was no compaction");
    assert_eq!((&usage["tokens"], &usage["output_is_lower_bound"]), (&rig.served(), &json!(false)));
    assert_eq!([&usage["subagents"], &usage["lines_not_understood"]], [0, 0]);
}

fn a_killed_reply_leaves_a_lower_bound_after_a_resume(rig: Rig) {
    let endless = json!({"text": "Half", "usage": {"input": 900, "output": 90}, "stall": 600});
    let session = rig.start(&json!({"AUDIT-IT": [first_reply(), endless]}), "AUDIT-IT");
    wait_until("the second reply to begin", || {
        let is_recorded =
            |usage: Value| usage["tokens"]["input"] == 100 && usage["input_is_lower_bound"] == true;
        rig.served()["input"] == 1000 && is_recorded(rig.usage())
    });
    drop(session);
    rig.resume(&json!({"CARRY-ON": [last_reply()]}), "CARRY-ON").finish();
    let usage = rig.usage();
    assert_eq!(usage["tokens"], json!({"input": 104, "output": 25, "cache_write": 200, "cache_read": 23}));
    assert_eq!([&usage["input_is_lower_bound"], &usage["cost_is_lower_bound"]], [true, true]);
}

#[test]
fn codex_skips_the_hook_without_its_trust() {
    let Some(rig) = Rig::new(Agent::Codex) else { return };
    rig.install_hook();
    rig.home.write(".codex/config.toml", "");
    rig.start(&json!({"AUDIT-IT": [first_reply(), shell("python3 app.py"), last_reply()]}), "AUDIT-IT")
        .finish();
    assert!(rig.has_run_outside_the_sandbox());
    assert_eq!(rig.usage()["shell"], json!({"total": 1, "wrapped": 0, "unwrapped": 1, "refused": 0}));
}

#[test]
fn inside_codexs_sandbox_the_wrapper_names_the_setting_with_which_it_works() {
    let Some(rig) = Rig::new(Agent::Codex) else { return };
    let setting = "sandbox_workspace_write.network_access=true";
    let command =
        format!("audit-sandbox {TARGET} python3 app.py > output 2>&1; echo \"status $?\" >> output");
    let call = json!({"shell": command, "input": {"yield_time_ms": 30_000}});
    let script = json!({"AUDIT-IT": [{"calls": [call]}, last_reply()]});
    for (flags, parts) in
        [(&[][..], [setting, "status 125"]), (&["--config", setting], ["ran in /src", "status 0"])]
    {
        rig.start_with(&script, &[flags, &["--sandbox", "workspace-write", "--", "AUDIT-IT"]].concat())
            .finish();
        let output = rig.read("demo/output");
        assert!(parts.iter().all(|part| output.contains(part)), "{output}");
    }
}
