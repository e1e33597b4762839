//! The ledger against the records, the metadata and the artifacts.

use std::os::unix::fs::symlink;

use super::*;

fn rename(unit: &mut Value, from: &str, to: &str) {
    *unit = serde_json::from_str(&unit.to_string().replace(from, to)).unwrap();
}

fn close(unit: &mut Value, fingerprint: &str) {
    items(&mut unit["result_fingerprints"]).retain(|it| it != fingerprint);
    if unit["result_fingerprints"] == json!([]) {
        (unit["status"], unit["unresolved"]) = (json!("covered"), json!([]));
    }
}

#[test]
fn a_finding_or_a_lead_needs_a_unit_and_a_rejected_record_does_not() {
    for fingerprint in [CART, LEAD] {
        let mut shop = Shop::new();
        shop.edit_units(fingerprint, |unit| close(unit, fingerprint));
        let item = shop.only("warning orphan-record", fingerprint);
        assert_eq!(
            (shop.text_at(&item), item.subject),
            (format!("{fingerprint:?}"), Subject::Record(fingerprint.into()))
        );
    }
    let mut shop = Shop::new();
    for record in shop.workspace.run(RUN).records().iter().filter(|record| record.rejection().is_some()) {
        shop.edit_units(record.fingerprint.raw(), |unit| close(unit, record.fingerprint.raw()));
    }
    assert_eq!(shop.found(), NOTHING);
}

#[test]
fn a_candidate_needs_a_record_only_in_a_complete_run() {
    let mut shop = Shop::new();
    shop.edit(FINDINGS, |records| items(records).retain(|record| record["fingerprint"] != LEAD));
    let item = shop.only("warning unrecorded-candidate", LEAD);
    assert_eq!((shop.text_at(&item).as_str(), item.subject), ("[", Subject::Record(LEAD.into())));
    shop.set("incomplete_reason", json!("validation_budget_exhausted"));
    for state in ["in_progress", "incomplete"] {
        shop.set("run_status", json!(state));
        assert_eq!(shop.found(), NOTHING);
    }
}

#[test]
fn a_unit_may_be_open_unless_the_run_is_complete() {
    for (status, owner) in [("planned", json!(null)), ("in_progress", json!("hunter-10-web"))] {
        let mut shop = Shop::new();
        shop.edit(LEDGER, |units| {
            let unit = items(units).iter_mut().find(|unit| unit["status"] == "deferred").unwrap();
            (unit["status"], unit["agent_id"], unit["unresolved"]) = (json!(status), owner, json!([]));
        });
        let item = shop.only("warning open-unit", &status.replace('_', " "));
        assert_eq!(shop.text_at(&item), format!("{status:?}"));
        assert!(matches!(&item.subject, Subject::Unit(id) if shop.workspace.run(RUN).unit(id).is_some()));
        shop.set("run_status", json!("in_progress"));
        assert_eq!(shop.found(), NOTHING);
    }
}

#[test]
fn an_incomplete_run_needs_a_reason_in_any_words() {
    let mut shop = Shop::new();
    shop.set("run_status", json!("incomplete"));
    for blank in [json!(null), json!(" ")] {
        shop.set("incomplete_reason", blank);
        let item = shop.only("warning incomplete-reason", "no reason");
        assert_eq!(shop.text_at(&item), "\"incomplete\"");
    }
    shop.set("incomplete_reason", json!("The operator stopped it."));
    assert_eq!(shop.found(), NOTHING);
}

#[test]
fn an_artifact_is_a_regular_file_with_content_and_one_name() {
    let mut shop = Shop::new();
    let (artifact, elsewhere) = (shop.path(ARTIFACT), shop.workspace.at("elsewhere"));
    fs::hard_link(&artifact, &elsewhere).unwrap();
    shop.only("warning artifact-file", "hard link");
    fs::remove_file(&artifact).unwrap();
    let item = shop.only("warning artifact-file", "is missing");
    assert_eq!(shop.text_at(&item), format!("{ARTIFACT:?}"));
    symlink(&elsewhere, &artifact).unwrap();
    shop.only("warning artifact-file", "is a symlink");
    fs::remove_file(&artifact).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&artifact).status().unwrap().success());
    shop.only("warning artifact-file", "not a regular file");
    fs::remove_file(&artifact).unwrap();
    fs::write(&artifact, "").unwrap();
    shop.only("warning artifact-file", "is empty");
    fs::write(&artifact, "x").unwrap();
    assert_eq!(shop.found(), NOTHING);

    let (directory, moved) = (artifact.parent().unwrap(), shop.path("agents/verifier-04/scratch"));
    fs::rename(directory, &moved).unwrap();
    symlink(moved, directory).unwrap();
    shop.only("warning artifact-file", "behind one");
}

#[test]
fn an_artifact_may_lie_anywhere_below_its_agents_directory_and_nowhere_else() {
    let (mut shop, deep) = (Shop::new(), "agents/verifier-04/artifacts/1/2/3/4/5/6/.cart.txt");
    shop.workspace.write(&format!("{RUN}/{deep}"), "x");
    shop.edit_units(CART, |unit| rename(unit, ARTIFACT, deep));
    assert_eq!(shop.found(), NOTHING);
    for (outside, error) in [
        ("agents/verifier-06/artifacts/exports.txt", "error artifact"),
        ("agents/verifier-04/artifacts/../../../REPORT.md", "error path"),
    ] {
        let mut shop = Shop::new();
        shop.edit_units(CART, |unit| rename(unit, ARTIFACT, outside));
        assert_eq!(shop.found(), [error, "warning artifact-file"]);
        assert!(shop.report().items[1].message.raw().contains("outside"));
    }
}

#[test]
fn an_attempts_artifact_is_checked_too() {
    let mut shop = Shop::new();
    shop.edit(LEDGER, |units| {
        let unit = items(units).iter_mut().find(|unit| unit["attempts"] != json!([])).unwrap();
        let check = &mut unit["attempts"][0]["local_checks"][0];
        check["artifact"] = json!(layout::artifacts_of(check["agent_id"].as_str().unwrap()) + "lost.txt");
        check["method"] = json!("local");
    });
    let item = shop.only("warning artifact-file", "is missing");
    assert!(shop.text_at(&item).ends_with("lost.txt\""));
}

#[test]
fn a_confirmed_finding_shows_something_run() {
    let mut shop = Shop::new();
    shop.edit_units(CART, |unit| {
        for check in items(&mut unit["local_checks"]) {
            (check["method"], check["artifact"]) = (json!("source"), json!(null));
        }
    });
    let item = shop.only("warning no-local-check", "the ledger does not show that anything was run");
    assert_eq!(item.subject, Subject::Record(CART.into()));
}

#[test]
fn a_confirmed_finding_shows_a_second_agent_unless_its_owner_is_a_verifier() {
    for (owner, found) in [("hunter-04-orders", &["warning no-second-check"][..]), ("verifier-04", &[])] {
        let mut shop = Shop::new();
        shop.workspace.write(&format!("{RUN}/{}", ARTIFACT.replace("verifier-04", owner)), "x");
        shop.edit_units(CART, |unit| {
            rename(unit, "verifier-04", owner);
            unit["agent_id"] = json!(owner);
            items(&mut unit["local_checks"]).iter_mut().for_each(|check| check["agent_id"] = json!(owner));
        });
        assert_eq!(shop.found(), found);
    }
}

#[test]
fn checks_in_plain_words_leave_a_finding_unevaluated() {
    let mut shop = Shop::new();
    shop.edit_units(CART, |unit| unit["local_checks"] = json!(["Ran it."]));
    assert_eq!(shop.found(), ["error type", "unevaluated no-local-check", "unevaluated no-second-check"]);
}

#[test]
fn the_budget_holds_by_the_runs_own_account_and_by_the_agents_named() {
    let mut shop = Shop::new();
    shop.set("budget", json!({"max_agent_invocations": 34}));
    shop.only("warning over-budget", "spent 35 agents, and the budget allowed 34");
    shop.set("agents_spent", json!(null));
    shop.set("budget", json!(27));
    let item = shop.only("warning over-budget", "name 28 agents");
    assert_eq!(shop.text_at(&item), "27");
    for budget in [json!(28), json!(null)] {
        shop.set("budget", budget);
        assert_eq!(shop.found(), NOTHING);
    }
}
