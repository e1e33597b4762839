use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::LEAD;
use crate::common::{Home, Outcome, fixture};

const SAMPLES: [&str; 7] =
    ["shop", "just-started", "mid-hunt", "quick-incomplete", "legacy", "sloppy", "awkward"];

fn expected(path: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(&format!("runs/{path}.expected.json"))).unwrap()).unwrap()
}

fn edit(home: &Home, file: &str, change: impl FnOnce(&mut Value)) {
    let mut document = serde_json::from_slice(&fs::read(home.runs(file)).unwrap()).unwrap();
    change(&mut document);
    fs::write(home.runs(file), document.to_string()).unwrap();
}

#[test]
fn every_sample_gives_its_expected_counts() {
    let home = Home::with(&SAMPLES);
    for run in SAMPLES.map(|sample| format!("{sample}/run-1")).into_iter().chain(["shop/run-2".into()]) {
        let (status, expected) = (home.ok(&["status", "--json", &run]).json(), expected(&run));
        assert_eq!((&status["schema"], &status["run"]["format"]), (&json!(1), &expected["format"]), "{run}");
        assert_eq!(
            (&status["findings"], &status["units"]),
            (&expected["findings"], &expected["units"]),
            "{run}"
        );
        let has_problems = json!(status["problems"] != json!([]));
        let rest = [
            ("phase", &status["phase"]["number"]),
            ("candidates", &status["candidates"]),
            ("blockers", &status["blockers"]),
            ("problems", &has_problems),
        ];
        for (name, value) in rest {
            assert!(expected[name].is_null() || expected[name] == *value, "{run}: {name} is {value}");
        }
    }
    assert_eq!(home.ok(&["runs", "--json"]).json()["runs"].as_array().unwrap().len(), 8);
    assert!(!home.path.join(".local").exists(), "reading must create nothing");
}

#[test]
fn leads_and_show_have_the_documented_shape() {
    let home = Home::with(&["shop", "mid-hunt"]);
    let leads = home.ok(&["leads", "--json", "--filter", "fingerprint:survives", "shop/run-1"]).json();
    let lead = &leads["leads"][0];
    assert_eq!(
        [&lead["fingerprint"], &lead["blockers"][0]["kind"], &lead["decision"]],
        [LEAD, "sandbox", "open"]
    );
    assert!(lead["plan"]["local"].is_string() && lead["plan"].get("deployment") == Some(&Value::Null));
    assert_eq!(home.ok(&["show", "--json", LEAD, "shop"]).json()["verdict"], "confirmed");
    assert_eq!(home.ok(&["leads", "--json", "mid-hunt"]).json(), json!({"schema": 1, "leads": null}));
}

#[test]
fn no_output_holds_a_control_or_bidi_character() {
    let home = Home::with(&["awkward"]);
    for arguments in [
        &[][..],
        &["leads"],
        &["leads", "--json"],
        &["show", "terminal/osc52"],
        &["show", "--json", "unicode/bidi"],
        &["union"],
        &["diff", "awkward", "awkward"],
    ] {
        let text = home.ok(arguments).stdout;
        assert!(text.contains("awkward") || text.contains("\\"), "{arguments:?}");
        assert!(
            !text.contains(|it: char| (it.is_control() && !"\n\t".contains(it)) || it == '\u{202e}'),
            "{arguments:?}"
        );
    }
}

#[test]
fn mistakes_exit_2_and_suggest_the_nearest() {
    let home = Home::with(&["shop"]);
    home.write("nameless/run-metadata.json", r#"{"repo": "half"#);
    home.write("nameless/findings.json", r#"[{"fingerprint": "f"}]"#);
    home.write("broken/findings.json", "[{\"verdict\": 1,}]");
    for (arguments, message) in [
        (
            &["triage", "set", "auth/reset/token-survive-use", "fixed"][..],
            format!("did you mean \"{LEAD}\"?"),
        ),
        (&["triage", "set", LEAD, "refutd"], "did you mean \"refuted\"?".into()),
        (&["stauts"], "did you mean \"status\"?".into()),
        (&["triage", "set", "f", "fixed", "nameless"], "repository is unknown".into()),
        (&["status", "shp"], "did you mean \"shop\"?".into()),
        (&["leads", "--filter", "sevrity:high"], "did you mean \"severity\"?".into()),
        (&["status", "broken"], "findings.json, line 1, column 16: JSON allows no comma".into()),
    ] {
        let outcome = home.run(arguments);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(&message), "{outcome:?}");
    }
    assert_eq!(Home::new().run(&[]).code, Some(2));
}

#[test]
fn fail_on_honours_decisions_until_they_are_stale_and_never_passes_the_unknown() {
    let home = Home::with(&["shop", "sloppy", "mid-hunt"]);
    let gate = |severity, run| home.run(&["status", "--fail-on", severity, run]).code.unwrap();
    assert_eq!([gate("critical", "shop/run-1"), gate("HIGH", "shop/run-1")], [0, 1]);
    home.ok(&["triage", "set", "orders/search/tenant-id-from-body", "accepted", "shop/run-1"]);
    home.ok(&["triage", "set", "exports/download/path-join-escapes-tenant-folder", "fixed", "shop/run-1"]);
    home.ok(&["triage", "priority", LEAD, "critical", "shop/run-1"]);
    assert_eq!([gate("high", "shop/run-1"), gate("medium", "shop/run-1")], [0, 1]);
    home.ok(&["triage", "set", LEAD, "reproduced", "shop/run-1"]);
    assert_eq!(gate("critical", "shop/run-1"), 1);
    home.ok(&["triage", "undo", LEAD, "shop/run-1"]);
    assert_eq!(gate("high", "shop/run-1"), 0);
    edit(&home, "shop/run-1/findings.json", |records| {
        records
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|record| record["root_cause"] = json!("Another."));
    });
    assert_eq!([gate("high", "shop/run-1"), gate("critical", "sloppy"), gate("low", "mid-hunt")], [1, 1, 2]);
}

#[test]
fn a_closed_pipe_is_quiet_and_does_not_open_the_gate() {
    let home = Home::with(&["shop"]);
    for (arguments, code) in [
        (&["leads"][..], 0),
        (&["export", "--format", "json"], 0),
        (&["completions", "bash"], 0),
        (&["status", "--follow"], 0),
        (&["status", "--fail-on", "low"], 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::of(home.auditdeck(arguments).stdout(Stdio::from(writer)));
        assert_eq!((outcome.code, outcome.stderr.is_empty()), (Some(code), code == 0), "{outcome:?}");
    }
}

#[test]
fn diff_gives_every_expected_change_with_its_explanation() {
    let home = Home::with(&["shop"]);
    let changes = || {
        let diff = home.ok(&["diff", "--json", "shop/run-1", "shop/run-2"]).json();
        let pairs = diff["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["fingerprint"].as_str().unwrap().to_owned(), it["change"].clone()));
        Value::Object(pairs.collect())
    };
    assert_eq!(changes(), expected("shop/diff"));
    let text = home.ok(&["diff", "shop/run-1", "shop/run-2"]).stdout;
    for part in [
        "same commit, 4f2a91c",
        "Rechecked in: ",
        "its unit is out of scope",
        "coverage won (",
        "coverage lost (",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
    edit(&home, "shop/run-2/coverage-ledger.json", |units| {
        units[0]["result_fingerprints"] = json!(["media/theme/archive-names-leave-folder"]);
    });
    assert_eq!(changes()["media/theme/archive-names-leave-folder"], "not_rechecked");
}

#[test]
fn the_demo_without_a_terminal_narrates_and_cleans_up() {
    let home = Home::new();
    let outcome = Outcome::of(home.auditdeck(&["demo", "--seconds", "1"]).env("TMPDIR", &home.path));
    assert!(outcome.code == Some(0) && outcome.stdout.contains("the run is complete"), "{outcome:?}");
    assert_eq!(fs::read_dir(&home.path).unwrap().count(), 0);
}
