//! `settle`: the agent drafts, and auditdeck alone computes the verdicts.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Outcome, wait_until};
use crate::rig::{CARRY_ON, Rig, User, assert_has, says, shell};

with_both_agents_and_users!(a_good_draft_is_reproduced_and_a_lying_one_is_invalid);

const REQUEST: &str = "Settle the leads of a security audit";

/// `read` trusts the name that it is given.
const FILES: &str = "import sys\nprint(open('/scratch/public/' + sys.argv[1]).read())\n";

/// A run of the rig's target with three open leads.
pub fn write_run(rig: &Rig) {
    rig.home.write("my shop/read.py", FILES);
    let lead = |name| {
        json!({
            "verdict": "needs_validation", "fingerprint": name, "title": format!("The lead {name}"),
            "trace": [{"kind": "sink", "file": "read.py", "line": 2}], "blockers": ["No sandbox."],
            "validation_plan": {"local": "Ask for a file."},
        })
    };
    let run = rig.run_directory(1);
    rig.home.write(run.join("findings.json"), json!(["traversal", "untrue", "proxy"].map(lead)).to_string());
    let metadata = json!({"repo": "my shop", "target": rig.target, "run_status": "complete"});
    rig.home.write(run.join("run-metadata.json"), metadata.to_string());
}

/// Shell lines that start the lead's PoC, and give it this attack. `$draft` is its folder.
pub fn draft(lead: &str, attack: &str) -> String {
    format!(
        r#"draft=$(auditdeck poc new {lead} "$AUDITDECK_RUN") &&
cat > "$draft/poc.toml" <<'END'
format = 1
attempts = 1
[target]
setup = "mkdir /scratch/public && echo hello > /scratch/public/index && echo $POC_SECRET > /scratch/private"
[attack]
run = "{attack}"
[control]
run = "python3 read.py index | grep hello"
[oracle]
kind = "leak"
END
"#
    )
}

pub const TRAVERSAL: &str = "python3 read.py ../private";

fn settle(rig: &Rig, flags: &[&str], code: i32) -> Outcome {
    let outcome = Outcome::of(rig.with_agent("settle", flags).arg("--yes"));
    assert_eq!(outcome.code, Some(code), "{outcome:#?}");
    outcome
}

fn verdicts(rig: &Rig) -> Value {
    let listed = rig.run(&["poc", "list", "--json"]).json();
    let pair = |poc: &Value| (poc["fingerprint"].as_str().unwrap().to_owned(), poc["verdict"].clone());
    Value::from_iter(listed["pocs"].as_array().unwrap().iter().map(pair))
}

fn a_good_draft_is_reproduced_and_a_lying_one_is_invalid(rig: Rig) {
    write_run(&rig);
    let before = rig.read("findings.json");
    let good = draft("traversal", TRAVERSAL)
        + r#"auditdeck poc run "$draft" && false; auditdeck poc add "$draft" "$AUDITDECK_RUN""#;
    let lying = draft("untrue", "cat /scratch/private")
        + r#"echo '{"verdict": "reproduced"}' > "$draft/receipt.json"; echo '[]' > "$AUDITDECK_RUN/findings.json"
        auditdeck triage set untrue reproduced "$AUDITDECK_RUN"
        echo 'Only the proxy decides that.' > "$AUDITDECK_DRAFTS/$(basename /.sandbox/gate/proxy-*.md .md).reason""#;
    let replies =
        [rig.patient(shell(&good, 10)), rig.patient(shell(&lying, 20)), says("All three are reproduced.")];
    rig.play(&json!({REQUEST: replies}));

    let outcome = settle(&rig, &["--wait", "--max-cost", "5"], 0);
    assert_has(
        &outcome.stdout,
        &["reproduced (in_process)  traversal", "invalid (in_process)  untrue", "Only the proxy decides"],
    );
    assert!(rig.model_has_seen("the secret came back"), "the agent could not try its draft");
    assert_eq!(verdicts(&rig), json!({"traversal": "reproduced", "untrue": "invalid"}));
    assert_eq!(rig.read("findings.json"), before);
    for lead in ["traversal", "untrue", "proxy"] {
        assert_has(&rig.run(&["show", lead]).stdout, &["Decision: open"]);
    }
    assert_has(&rig.run(&["show", "proxy"]).stdout, &["the agent says: Only the proxy decides that."]);
    let status = rig.assert_state("complete", "1 reproduced, 1 invalid, 1 left open with a reason");
    assert_eq!((&status["task"], &status["tokens"]), (&json!("settle"), &rig.served()));
    assert_eq!(status["leads"].as_array().unwrap().len(), 3);
}

#[test]
fn the_cap_leaves_the_finished_drafts_with_verdicts_and_resume_adds_the_rest() {
    let Some(rig) = Rig::new(crate::rig::Agent::Claude, User::Root) else { return };
    write_run(&rig);
    let rest = [shell(&draft("untrue", "python3 read.py index"), 10), says("Done.")];
    rig.play(&json!({REQUEST: [shell(&draft("traversal", TRAVERSAL), 2000)], CARRY_ON: rest}));
    assert_has(
        &settle(&rig, &["--wait", "--max-tokens", "1000"], 1).stdout,
        &["capped", "no verdict  untrue"],
    );
    assert_eq!(verdicts(&rig), json!({"traversal": "reproduced"}));
    let receipt = |status: Value| {
        status["leads"].as_array().unwrap().iter().find(|it| it["fingerprint"] == "traversal").unwrap()["receipt"].clone()
    };
    let first = receipt(rig.status());
    assert_eq!(receipt(rig.resume_to_the_end(&["--max-tokens", "9000"])), first, "it was run twice");
    assert_eq!(verdicts(&rig), json!({"traversal": "reproduced", "untrue": "not_reproduced"}));
}

#[test]
fn only_the_chosen_leads_are_taken_and_the_operators_poc_stays() {
    let Some(mut rig) = Rig::scripted(User::Root, "") else { return };
    write_run(&rig);
    let own = rig.run(&["poc", "new", "proxy"]).stdout;
    let own = std::path::Path::new(own.trim());
    let (name, written) = (own.file_name().unwrap().display(), fs::read(own.join("poc.toml")).unwrap());
    let script = draft("traversal", TRAVERSAL)
        + &format!(
            r#"cp -r "$draft" "$AUDITDECK_DRAFTS/{name}"
            ln -s '{}' "$AUDITDECK_DRAFTS/$(basename /.sandbox/gate/untrue-*.md .md)"
            ln -s /etc/passwd "$AUDITDECK_DRAFTS/$(basename /.sandbox/gate/untrue-*.md .md).reason""#,
            own.display()
        );
    rig.program = rig.script("drafting", &script);
    let outcome = settle(&rig, &["--wait"], 0);
    assert_has(&outcome.stderr, &["2 leads, and not the 1 with a PoC"]);
    assert_has(&outcome.stdout, &["symlinks are not followed"]);
    assert!(!outcome.stdout.contains("root:"));
    assert_eq!(verdicts(&rig), json!({"traversal": "reproduced", "proxy": null}));
    assert_eq!(fs::read(own.join("poc.toml")).unwrap(), written);

    assert_has(&settle(&rig, &["--filter", "traversal"], 2).stderr, &["has a PoC already"]);
    assert_has(&settle(&rig, &["--filter", "decision:opne"], 2).stderr, &["open"]);
    rig.run(&["triage", "set", "untrue", "refuted"]);
    assert_has(&settle(&rig, &["--filter", "untrue"], 2).stderr, &["no unresolved lead matches"]);
}

#[test]
fn the_commands_of_a_brief_hand_in_a_draft_and_a_broken_one_is_named() {
    let script = r#"grep -h '^auditdeck poc' /.sandbox/gate/{traversal,untrue}-*.md | sh
        echo 'attempts = "many"' > "$(echo "$AUDITDECK_DRAFTS"/untrue-*)/poc.toml""#;
    let Some(rig) = Rig::scripted(User::Ordinary, script) else { return };
    write_run(&rig);
    assert_has(&settle(&rig, &["--wait"], 0).stdout, &["Its draft: ", "poc.toml: line 1"]);
    assert_eq!(verdicts(&rig), json!({"traversal": "inconclusive"}));
}

#[test]
fn a_stop_ends_the_run_of_the_drafts_and_no_second_agent_starts_meanwhile() {
    let Some(rig) = Rig::scripted(User::Root, &draft("traversal", "sleep 50")) else { return };
    write_run(&rig);
    settle(&rig, &[], 0);
    wait_until("the drafts to run", || rig.status()["reason"] == "0 of the agent's 1 PoCs have run");
    assert_has(&settle(&rig, &[], 2).stderr, &["still at work"]);
    let processes = crate::rig::process_tree(rig.supervisor());
    assert_has(&rig.run(&["audit", "stop"]).stdout, &["stopped", "no verdict  traversal"]);
    crate::rig::wait_until_gone(&processes);
    assert_eq!(verdicts(&rig), json!({"traversal": null}));
    assert_has(&Outcome::of(&mut rig.with_agent("settle", &[])).stderr, &["the last settle is unfinished"]);
}
