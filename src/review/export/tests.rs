use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::*;
use crate::audit::run::findings::Severity;
use crate::base::text;
use crate::review::triage::Decision;
use crate::review::triage::entry::State;
use crate::testing::{Workspace, fixture};

fn render(run: &Run, decisions: &Decisions, format: Format, options: &Options) -> String {
    Export::new(run, decisions, options).render(format).unwrap().content
}

fn decided(decisions: impl IntoIterator<Item = (&'static str, Decision)>) -> Decisions {
    Decisions {
        by_fingerprint: decisions.into_iter().map(|(key, it)| (key.into(), it)).collect(),
        ..Decisions::default()
    }
}

fn state(state: State) -> Decision {
    Decision { state, ..Decision::default() }
}

fn everything() -> Options {
    Options { all: true, payloads: Payloads::Shown, ..Options::default() }
}

/// The log's one run, once the schema has accepted the log.
fn valid_sarif(text: &str) -> Value {
    static SCHEMA: std::sync::LazyLock<jsonschema::Validator> = std::sync::LazyLock::new(|| {
        let schema =
            serde_json::from_slice(&std::fs::read(fixture("sarif-schema-2.1.0.json")).unwrap()).unwrap();
        jsonschema::options().should_validate_formats(true).build(&schema).unwrap()
    });
    let log: Value = serde_json::from_str(text).unwrap();
    assert_eq!(SCHEMA.iter_errors(&log).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0]);
    log["runs"][0].clone()
}

fn column(results: &Value, pointer: &str) -> Vec<Value> {
    results
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn sarif_of_every_sample_is_valid_and_within_githubs_rules() {
    for sample in ["shop", "awkward", "sloppy", "legacy", "quick-incomplete"] {
        let run = Workspace::with(sample).run(&format!("{sample}/run-1"));
        let log = valid_sarif(&render(&run, &Decisions::default(), Format::Sarif, &everything()));
        assert_eq!(log["results"].as_array().unwrap().len(), run.records().len());
        for result in log["results"].as_array().unwrap() {
            let rule = &log["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
            let length = |pointer| rule.pointer(pointer).unwrap().as_str().unwrap().chars().count();
            assert_eq!(rule["id"], result["ruleId"]);
            assert!(length("/name") <= 255 && (1..=1024).contains(&length("/fullDescription/text")));
            let is_confirmed = result["properties"]["verdict"] == "confirmed";
            assert_eq!((result["kind"] == "fail", result["level"] != "none"), (is_confirmed, is_confirmed));
            assert!(is_confirmed || rule["properties"].get("security-severity").is_none());
        }
    }
}

#[test]
fn sarif_has_the_real_findings_and_a_reproduced_lead_at_the_operators_priority() {
    let run = Workspace::with("shop").run("shop/run-1");
    let decisions = decided([
        ("orders/search/tenant-id-from-body", state(State::Accepted)),
        (
            "auth/reset/token-survives-use",
            Decision { priority: Some(Severity::Critical), ..state(State::Reproduced) },
        ),
        ("catalog/search/sort-interpolated-into-order-by", state(State::Reproduced)),
        (
            "auth/session/default-signing-secret",
            Decision { priority: Some(Severity::High), ..state(State::Open) },
        ),
    ]);
    let text = render(&run, &decisions, Format::Sarif, &Options::default());
    let log = valid_sarif(&text);
    assert_eq!(column(&log["results"], "/level"), ["error", "warning", "warning", "error"]);
    assert_eq!(
        column(&log["tool"]["driver"]["rules"], "/properties/security-severity"),
        [json!("9.5"), json!("5.5"), Value::Null, json!("8.0")]
    );
    assert!(!text.contains("Needs validation") && log["results"][0]["properties"].get("severity").is_none());
    assert!(!text.contains("harness.py") && !text.contains("suppressions"));

    let all = valid_sarif(&render(&run, &decisions, Format::Sarif, &everything()));
    let suppressed =
        column(&all["results"], "/suppressions").into_iter().map(|it| it.as_array().unwrap().len());
    assert_eq!(suppressed.sum::<usize>(), 1);
    let lead = all["results"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["ruleId"] == "auth/session/default-signing-secret")
        .unwrap();
    assert_eq!((&lead["level"], &lead["properties"]["operatorPriority"]), (&json!("none"), &json!("high")));
}

#[test]
fn sarif_paths_stay_relative_and_text_stays_text() {
    let workspace = Workspace::new();
    let step = |file| json!({"file": file, "line": 2, "description": "handlers[2](0) {x}"});
    let trace = [step("/home/me/a"), step("app/[id]/(x) b.ts"), step("../a"), step("C:\\a")];
    let record =
        json!({"verdict": "confirmed", "fingerprint": "f".repeat(300), "title": "t", "trace": trace});
    workspace.write("x/run-1/findings.json", json!([record]).to_string());
    let log =
        valid_sarif(&render(&workspace.run("x/run-1"), &Decisions::default(), Format::Sarif, &everything()));
    let result = &log["results"][0];
    let steps = &result["codeFlows"][0]["threadFlows"][0]["locations"];
    assert_eq!(column(steps, "/location/physicalLocation/artifactLocation/uri"), ["app/%5Bid%5D/(x)%20b.ts"]);
    assert_eq!(result["locations"][0]["message"]["text"], "handlers[2] (0) {{x}}");
    assert_eq!(result["ruleId"].as_str().unwrap().len(), 255);
    assert_eq!(log["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn a_baseline_marks_results_and_not_found_is_not_fixed() {
    let workspace = Workspace::with("shop");
    let comparison = Comparison::of(workspace.run("shop/run-1"), workspace.run("shop/run-2")).unwrap();
    let decisions = Decisions::default();
    let log = |options: &Options| {
        let export =
            Export { baseline: Some(&comparison), ..Export::new(&comparison.new, &decisions, options) };
        valid_sarif(&export.render(Format::Sarif).unwrap().content)
    };
    let tally = |log: &Value| {
        let states = column(&log["results"], "/baselineState");
        ["new", "updated", "absent"].map(|state| states.iter().filter(|it| *it == state).count())
    };
    let (plain, kept) =
        (log(&everything()), log(&Options { absent: true, keep_unchecked: true, ..everything() }));
    assert_eq!((tally(&plain), tally(&kept)), ([3, 4, 0], [3, 4, 2]));
    assert_eq!(
        column(&kept["results"], "/properties/notRecheckedSince").iter().filter(|it| *it == "run-1").count(),
        3
    );
    assert!(plain["automationDetails"]["id"].as_str().unwrap().starts_with("security-audit/shop/scope-"));
    assert_eq!(kept["automationDetails"]["id"], "security-audit/shop/run-2");
}

#[test]
fn hostile_text_adds_no_markup_and_no_control_character_to_any_export() {
    let run = Workspace::with("awkward").run("awkward/run-1");
    let note = Some("<b>x</b> ![i](http://x.invalid)\n```\x1b[2J".into());
    let decisions = decided([("markup/fences", Decision { note, ..state(State::AskOwner) })]);
    for format in Format::iter() {
        let fingerprints = BTreeSet::from_iter((format == Format::Issue).then(|| "markup/fences".into()));
        let document = render(&run, &decisions, format, &Options { fingerprints, ..everything() });
        assert_eq!(text::visible(&document), document, "{format}");
        let is_markup = |event: &Event| {
            matches!(
                event,
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. })
            )
        };
        assert_eq!(
            Parser::new(&document).find(is_markup).filter(|_| format.extension() == "md"),
            None,
            "{format}"
        );
    }
    let sheet = render(&run, &decisions, Format::Csv, &everything());
    let rows: Vec<_> = ::csv::Reader::from_reader(sheet.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 12);
    assert!(rows.iter().flatten().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn the_markdown_documents_carry_the_filter_and_the_decisions() {
    let run = Workspace::with("shop").run("shop/run-1");
    let blockers = run.record(&"auth/reset/link-built-from-host-header".into()).unwrap().blockers();
    let asked = Decision {
        cleared: [blockers[0].text.clone()].into(),
        answers: [(blockers[1].text.clone(), "It rejects them.".into())].into(),
        ..state(State::AskOwner)
    };
    let refuted = Decision { note: Some("The row is deleted by a trigger.".into()), ..state(State::Refuted) };
    let decisions = decided([
        ("auth/reset/link-built-from-host-header", asked),
        ("auth/reset/token-survives-use", refuted),
    ]);
    let options = Options { filter: Filter::parse("fingerprint:auth/reset"), ..Options::default() };
    for format in [Format::Markdown, Format::Questionnaire, Format::FollowUp] {
        let document = render(&run, &decisions, format, &options);
        let directory = markdown::inline(&run.location.path.to_string_lossy());
        insta::assert_snapshot!(format.to_string(), document.replace(&directory, "RUN"));
    }
}

#[test]
fn a_run_without_records_is_not_exported_as_a_clean_one() {
    let run = Workspace::with("mid-hunt").run("mid-hunt/run-1");
    assert_eq!(
        Export::new(&run, &Decisions::default(), &everything())
            .render(Format::Sarif)
            .err()
            .unwrap()
            .to_string(),
        "mid-hunt/run-1: nothing to export: no findings.json yet"
    );
}
