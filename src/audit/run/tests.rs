use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::locate::Finder;
use super::phase::Phase;
use super::status::Status;
use super::*;
use crate::testing::{Workspace, fixture};

fn with_file(name: &str, content: impl AsRef<[u8]>) -> Run {
    let workspace = Workspace::new();
    workspace.write(&format!("x/run-1/{name}"), content);
    workspace.run("x/run-1")
}

fn problems(run: &Run) -> Vec<String> {
    run.problems().map(ToString::to_string).collect()
}

fn records(run: &Run) -> Value {
    serde_json::to_value(run.records()).unwrap()
}

#[test]
fn ordinary_variants_read_like_the_clean_file() {
    let clean = fs::read_to_string(fixture("runs/shop/run-1/findings.json")).unwrap();
    let mut reversed: Vec<Value> = serde_json::from_str(&clean).unwrap();
    reversed.reverse();
    let expected = records(&with_file("findings.json", &clean));
    assert_eq!(expected.as_array().unwrap().len(), 30);
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace("\"needs_validation\"", "\"Needs-Validation\"").replace("\"high\"", "\"HIGH\"").into(),
        clean
            .replace("\"line\": 12,", "\"line\": \"12\",")
            .replace("\"line\": 13,", "\"line\": 13.0,")
            .into(),
        clean.replace("\"validation_plan\"", "\"validationPlan\"").into(),
        format!("{{\"notes\": [], \"findings\": {clean}}}").into(),
        format!("{{\"anything\": {clean}}}").into(),
        serde_json::to_vec(&reversed).unwrap(),
        utf16,
    ] {
        assert_ne!(variant, clean.as_bytes());
        let run = with_file("findings.json", variant);
        assert_eq!((records(&run), problems(&run)), (expected.clone(), vec![]));
    }
}

#[test]
fn every_truncation_keeps_the_last_good_state_and_says_so() {
    let workspace = Workspace::with("quick-incomplete");
    workspace.edit("quick-incomplete/run-1/coverage-ledger.json", |units| {
        units.as_array_mut().unwrap().truncate(1)
    });
    fs::remove_dir_all(workspace.at("quick-incomplete/run-1/agents")).unwrap();
    let good = workspace.run("quick-incomplete/run-1");
    let counts = |run: &Run| (Status::of(run).units, Status::of(run).findings, run.state());
    for name in [layout::METADATA, layout::LEDGER, layout::FINDINGS] {
        let path = workspace.at("quick-incomplete/run-1").join(name);
        let whole = fs::read(&path).unwrap();
        let file = fs::OpenOptions::new().write(true).open(&path).unwrap();
        for length in (0..whole.trim_ascii_end().len()).rev() {
            file.set_len(length as u64).unwrap();
            let run = good.reload();
            assert_eq!((counts(&run), run.stale_files()), (counts(&good), vec![name]), "{name} at {length}");
            assert!(
                problems(&run)[0].contains(if length == 0 { "empty" } else { "half written" }),
                "{length}"
            );
        }
        let broken = good.reload();
        fs::write(&path, whole).unwrap();
        assert!(broken.reload().stale_files().is_empty());
    }
}

#[test]
fn a_bad_record_or_value_costs_only_itself() {
    let run = with_file(
        "findings.json",
        r#"[7, {}, {"verdict": "confirmed", "fingerprint": "a", "title": "x\ud800", "trace": [3, {"file": "f", "line": 1e999}]},
            {"verdict": "rejected", "fingerprint": "a", "reason": "r"}]"#,
    );
    assert_eq!(run.records().iter().map(|it| it.title.raw()).collect::<Vec<_>>(), ["x\u{fffd}", "r"]);
    assert_eq!(run.records()[1].fingerprint.raw(), "a~2");
    assert_eq!(
        problems(&run),
        [
            "findings.json, $[0]: skipped a number that is not a record: 7",
            "findings.json, $[1]: skipped an object that is not a record: {}",
            "findings.json, $[2].trace[0]: skipped a number where objects were expected",
            "findings.json, $[2].trace[1].line: expected a line number, found 1e999",
            "findings.json, $[3].fingerprint: an earlier record has the same one; both are shown",
        ]
    );
}

#[test]
fn records_that_ignore_the_schema_show_what_they_hold() {
    let run = with_file(
        "findings.json",
        json!({"summary": {}, "findings": [
            {"id": "RUN1-001", "title": "One", "severity": "HIGH", "file": "a.js", "line": 3},
            {"id": "RUN1-002", "title": "Two", "severity": "BUG", "components": ["b.kt", "c.swift"]},
        ]})
        .to_string(),
    );
    let one = run.records().iter().find(|record| record.title.raw() == "One").unwrap();
    assert_eq!((run.format(), one.verdict_label(), one.severity()), (Format::Legacy, "unknown".into(), None));
    assert_eq!(one.place().unwrap().location(), "a.js:3");
    assert!(one.extras.iter().any(|extra| extra.name.raw() == "severity" && extra.value.raw() == "HIGH"));
    // Decisions are stored under this: the SHA-256 of "one\na.js".
    assert_eq!(one.fingerprint.raw(), "derived:012f970056fc");
}

#[test]
fn budgets_and_spending_are_read_in_every_published_shape() {
    for (metadata, budget, spent) in [
        (json!({"budget": null}), None, None),
        (json!({"budget": "30", "agents_used": 8}), Some(30), Some(8)),
        (
            json!({"budget": {"max_agent_invocations": 24}, "agents_spent": {"recon": 4, "hunters": 5}}),
            Some(24),
            Some(9),
        ),
        (json!({"agents_spent": {"recon": "done by the parent", "total": 12}}), None, Some(12)),
        (json!({"agents_spent": {"recon": "done by the parent", "hunters": 5}}), None, Some(5)),
    ] {
        let spending = with_file("run-metadata.json", metadata.to_string()).spending();
        assert_eq!((spending.budget, spending.spent), (budget, spent), "{metadata}");
    }
}

#[test]
fn a_ledger_with_no_units_is_unknown_rather_than_empty() {
    let run = with_file("coverage-ledger.json", r#"{"modules": [{"name": "api"}]}"#);
    assert_eq!(Status::of(&run).units, None);
    assert_eq!(
        problems(&run),
        ["coverage-ledger.json: expected a list of units, found an object without one"]
    );
}

#[test]
fn limits_links_and_fifos_are_refused_by_name() {
    let workspace = Workspace::new();
    workspace.write("elsewhere/secret.md", "[]");
    workspace.write("x/run-1/agents/h1/scratch/deep/notes.md", "");
    let at = |name: &str| workspace.at("x/run-1").join(name);
    fs::File::create(at(layout::METADATA)).unwrap().set_len((64 << 20) + 1).unwrap();
    symlink(workspace.at("elsewhere/secret.md"), at(layout::LEDGER)).unwrap();
    symlink(workspace.at("elsewhere"), at("agents/h1/artifacts")).unwrap();
    symlink(workspace.at("elsewhere"), at("agents/h2")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(at(layout::FINDINGS)).status().unwrap().success());
    let run = workspace.run("x/run-1");
    assert_eq!(
        problems(&run),
        [
            "run-metadata.json: it is larger than the limit of 64 MiB",
            "coverage-ledger.json: it is a symlink or lies behind one, and symlinks are not followed",
            "findings.json: it is not a regular file",
        ]
    );
    assert_eq!((run.inventory().files.len(), run.agents().len()), (1, 1));
    assert!(
        problems(&with_file("findings.json", "[".repeat(129)))[0].ends_with("deeper than the limit of 128")
    );
}

#[test]
fn the_earlier_format_writes_its_reports_before_its_records() {
    let workspace = Workspace::with("legacy");
    fs::remove_file(workspace.at("legacy/run-1/findings.json")).unwrap();
    let run = workspace.run("legacy/run-1");
    assert_eq!((run.format(), run.phase().phase, run.has_reported()), (Format::Legacy, Phase::Output, false));
}

#[test]
fn a_run_belongs_to_its_project_and_never_to_a_directory_called_security_audit() {
    let workspace = Workspace::new();
    let repo_of = |run: &str, metadata: Value| {
        workspace.write(&format!("../{run}/run-metadata.json"), metadata.to_string());
        workspace.run(&format!("../{run}")).repo.to_string()
    };
    workspace.write("../alpha/.git/HEAD", "");
    workspace.write("../beta/.git/HEAD", "");
    assert_eq!(repo_of("root/shop/run-1", json!({"repo": "other"})), "shop");
    assert_eq!(repo_of("root/docs/run-1", json!({})), "docs");
    assert_eq!(repo_of("root/security-audit-skill/run-1", json!({})), "security-audit-skill");
    assert_eq!(repo_of("alpha/security-audit/run-1", json!({})), "alpha");
    assert_eq!(repo_of("alpha/security-audit/run-2", json!({"repo": "owner/name"})), "owner/name");
    assert_eq!(repo_of("beta/docs/security-audit", json!({"repo": "<repo>"})), "beta");
    assert_eq!(repo_of("beta", json!({})), "beta");
    assert_eq!(repo_of("no-git/.security-audit/2026-11-03", json!({})), "no-git");
    assert_ne!(repo_of("one/audits/run-1", json!({})), repo_of("two/audits/run-1", json!({})));
}

#[test]
fn run_arguments_resolve_to_the_newest_run_that_they_cover() {
    let workspace = Workspace::new();
    for run in ["shop/run-10", "shop/run-9", "../app/docs/security-audit/run-1"] {
        workspace.write(&format!("{run}/findings.json"), "[]");
    }
    workspace.write("shop/combined/notes.md", "");
    workspace.write("../app/.git/HEAD", "");
    let resolve = |here: Option<&str>, argument: Option<&str>| {
        let finder = Finder::new(workspace.at(""), here.map(|here| workspace.path.join(here)));
        let found = finder.require(argument.map(std::path::Path::new)).map_err(|error| error.to_string());
        found.map(|location| location.path.strip_prefix(&workspace.path).unwrap().display().to_string())
    };
    assert_eq!(resolve(None, None).unwrap(), "root/shop/run-10");
    assert_eq!(resolve(None, Some("shop")).unwrap(), "root/shop/run-10");
    assert_eq!(resolve(None, Some("shop/run-9")).unwrap(), "root/shop/run-9");
    assert_eq!(resolve(Some("app/docs"), None).unwrap(), "app/docs/security-audit/run-1");
    assert!(resolve(None, Some("shpo")).unwrap_err().ends_with("did you mean \"shop\"?"));
}

#[test]
fn a_reload_parses_only_the_file_that_changed() {
    let workspace = Workspace::with("shop");
    let before = workspace.run("shop/run-1");
    workspace.edit("shop/run-1/findings.json", |records| records[0]["title"] = json!("Reworded"));
    let after = before.reload();
    assert_eq!(after.records()[0].title.raw(), "Reworded");
    assert!(std::ptr::eq(before.units(), after.units()));
    assert!(std::ptr::eq(after.agents(), after.reload().agents()));
}

#[test]
fn an_agents_files_are_its_own_and_not_those_of_a_longer_name() {
    let workspace = Workspace::new();
    for path in ["v1/artifacts/b", "v1/a.md", "v1-x/a.md", "v10/a.md"] {
        workspace.write(&format!("app/run-1/agents/{path}"), "x");
    }
    let run = workspace.run("app/run-1");
    let files: Vec<_> = run.files_of(&run.agents()[0]).map(|file| file.path.to_str().unwrap()).collect();
    assert_eq!(files, ["agents/v1/a.md", "agents/v1/artifacts/b"]);
    assert!(
        run.inventory().file("agents//v10/a.md").is_some() && run.inventory().file("agents/v1").is_none()
    );
}
