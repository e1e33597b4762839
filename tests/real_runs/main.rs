//! Runs as models write them, read through the binary. The inputs are invented.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;

use common::Home;
use common::pty::Pty;
use serde_json::{Value, json};

const RUN: &str = "depot/run-1";

/// A home with one run, which has a report.
fn run(metadata: Value, ledger: Value, findings: Value) -> Home {
    let home = Home::new();
    for (name, content) in
        [("run-metadata.json", metadata), ("coverage-ledger.json", ledger), ("findings.json", findings)]
    {
        home.write(format!("{RUN}/{name}"), content.to_string());
    }
    home.write(format!("{RUN}/REPORT.md"), "# Report\n");
    home
}

fn lead(blockers: &[&str], plan: Value) -> Home {
    let record = json!({
        "verdict": "needs_validation", "fingerprint": "a", "title": "A lead", "blockers": blockers, "validation_plan": plan,
        "trace": [{"role": "sink", "path": "app.py", "line": 1}],
    });
    run(json!({"run_status": "complete"}), json!([]), json!([record]))
}

#[test]
fn a_lead_goes_to_whoever_can_clear_its_blockers() {
    let both_plans = json!({"local": "Send two requests.", "deployment": "Ask the team."});
    for (blockers, kinds, settler) in [
        (
            &["No sandbox was available.", "How often they overlap needs a local measurement."][..],
            "sandbox sandbox",
            "you",
        ),
        (&["The harm depends on which terminal emulator the staff use."], "other", "owner"),
        (
            &["Whether the live hosts run rootless Docker.", "The race was not reproduced."],
            "deployment sandbox",
            "both",
        ),
    ] {
        let leads = lead(blockers, both_plans.clone()).ok(&["leads", "--json", RUN]).json();
        let guessed =
            leads["leads"][0]["blockers"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap());
        assert_eq!(
            (Vec::from_iter(guessed).join(" "), &leads["leads"][0]["settled_by"]),
            (kinds.into(), &json!(settler))
        );
    }
}

#[test]
fn a_step_may_call_its_kind_a_role() {
    let shown = lead(&[], json!({})).ok(&["export", "--format", "markdown", RUN]).stdout;
    assert!(shown.contains("- 1 sink app.py:1"), "{shown}");
}

#[test]
fn metadata_in_other_words_is_read_and_checked() {
    let metadata = json!({
        "source_ref": "7c41e0b", "worktree_clean": false, "run_status": "Done", "budget": 10, "agent_invocations": 14,
    });
    let home = run(metadata, json!([]), json!([]));
    let status = home.ok(&["status", RUN]).stdout;
    assert!(status.contains("Agents: 14 of 10 budgeted") && status.contains("State: complete"), "{status}");
    assert_eq!(home.ok(&["status", "--json", RUN]).json()["run"]["dirty"], true);
    assert_eq!(home.ok(&["validate", RUN]).stdout.matches("[over-budget]").count(), 1);
}

#[test]
fn an_empty_findings_file_before_the_hunt_is_no_output() {
    let home =
        run(json!({"run_status": "running"}), json!([{"coverage_id": "a", "status": "planned"}]), json!([]));
    std::fs::remove_file(home.path.join(RUN).join("REPORT.md")).unwrap();
    let status = home.ok(&["status", RUN]).stdout;
    assert!(status.contains("State: in progress") && status.contains("Phase: 1 of 6"), "{status}");
}

#[test]
fn the_deck_shows_a_written_report_as_done_and_tells_the_maps_rows_and_columns_apart() {
    let unit = |(module, class): (&str, &str)| {
        json!({
            "coverage_id": module, "status": "covered", "surface": "HTTP",
            "subsystem": format!("services/storefront/src/modules/{module}"),
            "attack_class": format!("ATTACK-CLASSES.md#{class}"),
        })
    };
    let ledger = [("login", "Injection"), ("basket", "Wildcard")].map(unit);
    let home =
        run(json!({"run_status": "incomplete", "incomplete_reason": "wave limit"}), json!(ledger), json!([]));
    let mut deck = Pty::start(&home.auditdeck(&[RUN]), 100, 30);
    deck.wait_for("✓ report");
    deck.send("2");
    for text in ["Injection", "Wildcard", "modules/login", "modules/basket"] {
        deck.wait_for(text);
    }
    let map = deck.screen();
    assert!(!map.contains("CLASSES.md#"), "{map}");
}

#[test]
fn a_plans_commands_reach_the_exports_as_they_were_written() {
    const PIPELINE: &str = "`kubectl get pods -o jsonpath={.items[0]} | jq .`";
    let home = lead(
        &["Not run."],
        json!({"local": "cd /src\npython3 t.py", "deployment": format!("Run {PIPELINE}")}),
    );
    let export = |format| home.ok(&["export", "--format", format, RUN]).stdout;
    for format in ["markdown", "follow-up"] {
        let text = export(format);
        let lines = Vec::from_iter(text.lines().map(str::trim));
        assert!(lines.windows(4).any(|it| it == ["```sh", "cd /src", "python3 t.py", "```"]), "{text}");
    }
    assert!(export("markdown").contains(PIPELINE) && export("questionnaire").contains(PIPELINE));
    let sarif = home.ok(&["export", "--format", "sarif", "--all", RUN]).json();
    let help = sarif["runs"][0]["tool"]["driver"]["rules"][0]["help"]["markdown"].as_str().unwrap();
    assert!(help.contains(PIPELINE), "{help}");
}

#[test]
fn the_questionnaire_leaves_out_a_plan_that_asks_for_nothing() {
    let home = lead(
        &["Not run."],
        json!({"local": "Log out.", "deployment": "Not required. Suggested fix: close it."}),
    );
    let questions = home.ok(&["export", "--format", "questionnaire", RUN]).stdout;
    assert!(questions.contains("No lead has a question for the owner."), "{questions}");
}
