//! The gate, conflicts, and the files that decisions travel in.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::LEAD;
use crate::common::pty::Pty;
use crate::common::{Home, Outcome, fixture};
use crate::team::{HIGH, edit, text};

/// In `shop/run-1` only; `run-2` has its unit out of scope.
fn not_rechecked() -> String {
    of_change("not_rechecked")
}

fn of_change(change: &str) -> String {
    let changes: Value =
        serde_json::from_slice(&fs::read(fixture("runs/shop/diff.expected.json")).unwrap()).unwrap();
    changes.as_object().unwrap().iter().find(|(_, it)| *it == change).unwrap().0.clone()
}

#[track_caller]
fn assert_ends(outcome: &Outcome, code: i32, says: &str) {
    assert!(outcome.code == Some(code) && outcome.stderr.contains(says), "{outcome:?}");
}

#[test]
fn a_reproduced_finding_counts_until_a_run_rechecks_it_also_without_its_run() {
    let (home, carried, gone) = (Home::with(&["shop"]), not_rechecked(), of_change("gone"));
    for fingerprint in [&carried, &gone] {
        home.ok_by(
            "ana",
            &["triage", "set", fingerprint, "reproduced", "--priority", "critical", "shop/run-1"],
        );
    }
    home.ok_by(
        "ana",
        &["triage", "set", "catalog/search/sort-interpolated-into-order-by", "accepted", "shop"],
    );
    let gate = |person| home.by(person, &["status", "--fail-on", "critical", "shop/run-2"]);
    assert_ends(
        &gate("ana"),
        1,
        &format!("{carried} (reproduced, your priority critical; not rechecked since run-1)"),
    );
    assert!(!gate("ana").stderr.contains(&gone));
    let title = home.ok(&["show", "--json", &carried, "shop/run-1"]).json()["title"].clone();

    home.ok_by("ana", &["triage", "export", "-o", "team.jsonl", "shop"]);
    for person in ["ana", "ci"] {
        for format in ["markdown", "follow-up", "sarif", "csv", "json"] {
            let document = home.ok_by(person, &["export", "--all", "--format", format, "shop/run-2"]).stdout;
            assert!(document.contains(&carried), "{person}: {format}");
        }
        let shown = home.ok_by(person, &["show", "--json", &carried, "shop/run-2"]).json();
        assert_eq!((&shown["title"], &shown["not_rechecked_since"]), (&title, &json!("run-1")));
        let _ = fs::remove_dir_all(home.runs("shop/run-1"));
        home.ok_by("ci", &["triage", "import", "team.jsonl", "shop"]);
    }
    assert_ends(&gate("ci"), 1, &carried);
    for fingerprint in [&carried, &gone] {
        home.ok_by("ci", &["triage", "set", fingerprint, "fixed", "shop"]);
    }
    assert_eq!(gate("ci").code, Some(0));
    home.ok_by("ci", &["triage", "undo", &carried, "shop"]);
    assert_eq!(gate("ci").code, Some(1));
}

#[test]
fn the_deck_lists_a_carried_finding_and_can_decide_it() {
    let (home, carried) = (Home::with(&["shop"]), not_rechecked());
    home.ok(&["triage", "set", &carried, "reproduced", "shop/run-1"]);
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-2"]), 120, 40);
    deck.wait_for("1 only in earlier runs");
    deck.send("3");
    deck.wait_for("reproduced, and not rechecked (1)");
    deck.wait_for("Not in this run");
    deck.send("F");
    deck.wait_for(&format!("fixed · {carried}"));
}

#[test]
fn a_reproduced_finding_keeps_its_severity_when_a_later_run_makes_it_a_lead() {
    let home = Home::new();
    let run = home.audit(&home.source("shop"), &home.runs("shop/run-1"));
    home.ok(&["triage", "set", HIGH, "reproduced"]);
    edit(&run.join("findings.json"), |all| all[0]["verdict"] = json!("needs_validation"));
    assert_ends(&home.gate(&run), 1, "reproduced while it was confirmed, high");
}

#[test]
fn opposite_decisions_are_a_conflict_in_either_order_until_someone_decides_again() {
    for [first, second] in [["reproduced", "refuted"], ["refuted", "reproduced"], ["reproduced", "accepted"]]
    {
        let home = Home::new();
        home.audit(&home.source("shop"), &home.runs("shop/run-1"));
        let share = |person| {
            home.ok_by(person, &["triage", "export", "-o", "team.jsonl"]);
            home.ok_by(person, &["triage", "import", "team.jsonl"]).stdout
        };
        let gate = |person| home.by(person, &["status", "--fail-on", "high"]);
        home.ok_by("ana", &["triage", "set", HIGH, first, "--note", "ana's reason"]);
        home.ok_by("ben", &["triage", "set", HIGH, second, "--note", "ben's reason"]);
        assert!(!share("ana").contains("conflict"));
        let named = format!("conflict in {HIGH}: {first} by ana, {second} by ben");
        assert!(share("ben").contains(&named) && share("ana").contains(&named));
        ["ana", "ben"].into_iter().for_each(|person| assert_ends(&gate(person), 1, "decisions conflict"));

        let mut command = home.auditdeck(&[]);
        let mut deck = Pty::start(command.env("XDG_DATA_HOME", home.path.join("ben")), 120, 40);
        deck.wait_for("is:conflict");
        deck.send("3");
        ["Conflict", "ana's reason", "ben's reason"].into_iter().for_each(|it| deck.wait_for(it));

        home.ok_by("ben", &["triage", "set", HIGH, "refuted"]);
        assert!(!share("ben").contains("conflict") && !share("ana").contains("conflict"));
        assert_eq!(gate("ana").code, Some(0));
        home.ok_by("ana", &["triage", "undo", HIGH]);
        assert_ends(&gate("ana"), 1, "decisions conflict");
    }
}

#[test]
fn decisions_that_a_format_1_file_leaves_opposed_are_a_conflict_too() {
    let home = Home::with(&["shop"]);
    let first = fs::read_to_string(fixture("store/v1.jsonl")).unwrap();
    let accepted = first.lines().find(|line| line.contains("\"state\":\"accepted\"")).unwrap();
    let later = |who: &str| {
        let mut line: Value = serde_json::from_str(accepted).unwrap();
        (line["who"], line["id"], line["state"]) = (json!(who), json!("later"), json!("refuted"));
        line["position"] = json!(line["position"].as_i64().unwrap() + 1);
        home.write("team.jsonl", format!("{accepted}\n{line}\n"));
        home.ok_by(who, &["triage", "import", "team.jsonl", "shop"]).stdout
    };
    assert!(later("ben").contains("accepted by operator, refuted by ben"));
    assert!(!later("operator").contains("conflict"));
}

#[test]
fn one_file_may_call_the_repository_by_several_names() {
    let home = Home::with(&["shop"]);
    home.copy(&home.runs("shop"), &home.runs("shop-api"));
    home.ok_by("ana", &["triage", "set", HIGH, "accepted", "shop"]);
    home.ok_by("ben", &["triage", "note", LEAD, "- first point", "shop-api"]);
    let export = |person, run| home.ok_by(person, &["triage", "export", run]).stdout;
    let foreign = export("ben", "shop-api")
        .replace("shop-api", "x")
        .replace("4f2a", "aaaa")
        .replace("\"id\":\"", "\"id\":\"x");
    home.write("team.jsonl", export("ana", "shop") + &export("ben", "shop-api"));
    assert!(home.ok(&["triage", "import", "team.jsonl", "shop"]).stdout.contains("2 new"));
    home.write("team.jsonl", export("ana", "shop") + &foreign);
    assert_ends(
        &home.run(&["triage", "import", "team.jsonl", "shop"]),
        2,
        "team.jsonl:2: it is of the repository \"x\"",
    );
    assert!(
        home.ok(&["triage", "import", "--from-repo", "x", "team.jsonl", "shop"]).stdout.contains("1 new")
    );
}

#[test]
fn exporting_decisions_keeps_every_line_of_the_file() {
    let home = Home::with(&["shop"]);
    let export = |person| home.by(person, &["triage", "export", "-o", "team.jsonl", "shop"]);
    let content = || fs::read_to_string(home.path.join("team.jsonl")).unwrap();
    home.ok_by("ana", &["triage", "set", HIGH, "accepted", "shop"]);
    export("ana");
    let newer = r#"{"format":9,"repo":"shop","fingerprint":"z","position":1,"id":"a","act":"unheard-of"}"#;
    let before = format!("{}{newer}\n", content());
    home.write("team.jsonl", &before);
    assert_eq!((export("ben").code, content()), (Some(0), before.clone()));
    home.ok_by("ben", &["triage", "set", LEAD, "refuted", "shop"]);
    assert_eq!((export("ben").code, content().lines().count()), (Some(0), 3));
    assert!(content().ends_with(&before));

    assert_ends(&home.run(&["export", "--format=csv", "-o", "team.jsonl", "shop"]), 2, "it holds decisions");
    for (other, cause) in [("<<<<<<< HEAD\n", "merge conflict marker"), ("notes\n", "not a line of")] {
        home.write("team.jsonl", other);
        assert_ends(&export("ana"), 2, cause);
        assert_eq!(content(), other);
    }
}

#[test]
fn no_export_replaces_a_file_of_a_run_or_the_store() {
    let home = Home::with(&["shop", "mid-hunt"]);
    home.ok(&["triage", "set", HIGH, "accepted", "shop"]);
    home.write("security-audit-skill/shop/run-1/results/hunter.json", "{}");
    std::os::unix::fs::symlink(home.runs("shop/run-1"), home.path.join("linked")).unwrap();
    for file in [
        "security-audit-skill/shop/run-2/findings.json",
        "security-audit-skill/shop/run-1/REPORT.md",
        "security-audit-skill/shop/run-1/results/hunter.json",
        "security-audit-skill/mid-hunt/run-1/findings.json",
        "linked/coverage-ledger.json",
        ".local/share/auditdeck/auditdeck.db",
    ] {
        let before = fs::read(home.path.join(file)).ok();
        for command in [["export", "--format=json"], ["triage", "export"]] {
            assert_ends(&home.run(&[&command[..], &["-o", file, "shop"]].concat()), 2, "choose another file");
        }
        assert_eq!(fs::read(home.path.join(file)).ok(), before);
    }
    // An earlier export may be replaced, wherever it lies and whatever it is called.
    for (format, file) in
        [("sarif", "linked/audit.sarif"), ("csv", "linked/audit.csv"), ("json", "findings.json")]
    {
        (0..2).for_each(|_| drop(home.ok(&["export", "--format", format, "-o", file, "shop"])));
    }
}

#[test]
fn the_gate_never_passes_an_unfinished_run_and_says_what_an_incomplete_one_left() {
    let home = Home::with(&["shop", "quick-incomplete", "legacy"]);
    let gate = |run| home.run(&["status", "--fail-on", "critical", run]);
    let metadata = home.runs("shop/run-1/run-metadata.json");
    edit(&metadata, |it| it["run_status"] = json!("in_progress"));
    assert_ends(&gate("shop/run-1"), 1, "not known to have finished (in progress)");
    fs::write(&metadata, "{\"run_status\": \"in_pro").unwrap();
    assert_ends(&gate("shop/run-1"), 1, "not known to have finished");
    ["the run is incomplete", "in scope left unchecked", "never validated"]
        .into_iter()
        .for_each(|remark| assert_ends(&gate("quick-incomplete"), 0, remark));

    home.write(".local/share/auditdeck/auditdeck.db", "no database, but long enough for one".repeat(30));
    assert_ends(&gate("shop/run-2"), 1, "decisions are unknown");
}

#[test]
fn following_for_the_gate_ends_on_every_finished_run() {
    let home = Home::with(&["shop", "legacy"]);
    edit(&home.runs("shop/run-1/run-metadata.json"), |it| it["run_status"] = json!("wrapped up"));
    fs::write(home.runs("shop/run-2/findings.json"), "[{").unwrap();
    for (run, code) in [("legacy", 1), ("shop/run-1", 1), ("shop/run-2", 2)] {
        let mut follower =
            Pty::start(&home.auditdeck(&["status", "--follow", "--fail-on", "high", run]), 80, 24);
        assert_eq!(follower.exit_code(), code, "{run}");
    }
}

#[test]
fn an_arrow_key_in_two_pieces_moves_the_cursor_and_decides_nothing() {
    let home = Home::with(&["shop"]);
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 120, 40);
    deck.wait_for("Overview");
    deck.send("4n");
    deck.wait_for("enter confirm");
    deck.send("ac\x1b");
    // The prompt closes, so the deck has taken the first piece for a key of its own.
    deck.wait_for_no("enter confirm");
    std::thread::sleep(Duration::from_millis(60));
    deck.send("[Db\r");
    deck.wait_for("note: abc");
    let listed = home.ok(&["triage", "list", "--json", "shop/run-1"]).json();
    assert_eq!(listed["decisions"][0]["history"].as_array().unwrap().len(), 1);
}

#[test]
fn a_corrected_kind_holds_in_the_deck_on_the_command_line_and_in_later_runs() {
    let home = Home::with(&["shop"]);
    let lead = |run| {
        let filter = "fingerprint:throttle-keyed";
        home.ok(&["leads", "--json", "--filter", filter, run]).json()["leads"][0].clone()
    };
    let (before, fingerprint) = (lead("shop/run-1"), "auth/login/throttle-keyed-on-forwarded-for");
    let count = before["blockers"].as_array().unwrap().len();
    assert_ne!(before["settled_by"], "you");
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 120, 40);
    deck.wait_for("Overview");
    deck.send("4/fingerprint:throttle-keyed\r");
    (1..=count).for_each(|number| deck.send(if count > 1 { format!("c{number}t") } else { "ct".into() }));
    deck.wait_for(&format!("{count} toolchain (corrected)"));
    let after = lead("shop/run-2");
    assert_eq!(
        (&after["blockers"][0]["kinds"], &after["blockers"][0]["kind_corrected"]),
        (&json!(["toolchain"]), &json!(true))
    );
    assert!(home.ok(&["leads", "--filter", "kind:toolchain", "shop/run-2"]).stdout.contains(fingerprint));

    home.ok(&["triage", "export", "-o", "team.jsonl", "shop"]);
    assert!(
        home.ok_by("ben", &["triage", "import", "team.jsonl", "shop"])
            .stdout
            .contains(&format!("{count} new"))
    );
    home.ok(&["triage", "blocker", fingerprint, "1", "--kind", "guess", "shop"]);
    assert_eq!(lead("shop/run-1")["blockers"][0], before["blockers"][0]);
}

#[test]
fn the_follow_up_has_every_answer_keeps_accepted_findings_and_honours_a_scope() {
    let (home, dropped) = (Home::with(&["shop"]), of_change("gone"));
    for fingerprint in [LEAD, &dropped] {
        let answer = format!("The owner on {fingerprint}");
        home.ok(&["triage", "blocker", fingerprint, "1", "--answer", &answer, "shop/run-1"]);
    }
    home.ok(&["triage", "set", HIGH, "accepted", "shop"]);
    let follow_up =
        |scope: &[&str]| home.ok(&[&["export", "--format=follow-up", "shop/run-2"], scope].concat()).stdout;
    let whole = follow_up(&[]);
    assert!(
        [LEAD, &dropped].iter().all(|it| whole.contains(&format!("Answer: The owner on {it}"))),
        "{whole}"
    );
    let accepted = whole.split("\n## ").find(|section| section.contains(HIGH)).unwrap();
    assert!(accepted.contains("Copy each record into the new findings.json"), "{accepted}");

    let scoped = follow_up(&["--scope", "./deploy/"]);
    assert!(!scoped.contains(HIGH) && scoped.contains("link-built-from-host-header"), "{scoped}");
    assert!(scoped.matches("Start at").count() < whole.matches("Start at").count());
}

#[test]
fn sarif_gives_every_result_a_place_and_a_scoped_run_its_own_category() {
    let home = Home::new();
    let source = home.source("shop");
    let run = home.audit(&source, &home.runs("shop/run-1"));
    let log = || home.ok(&["export", "--format=sarif"]).json()["runs"][0].clone();
    let cite = |file: String| {
        edit(&run.join("findings.json"), |all| {
            (all[0]["trace"], all[0]["evidence"]) = (json!([{"file": file}]), json!([]))
        });
        log()["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].clone()
    };
    assert_eq!(
        [cite(format!("{}/shop/app.py", text(&source))), cite("/etc/hosts".into())],
        ["shop/app.py", "SECURITY.md"]
    );
    assert_eq!(log()["results"][0]["partialFingerprints"].get("primaryLocationLineHash"), None);

    fs::write(run.join("coverage-ledger.json"), "[]").unwrap();
    let is_scoped = |scope: Value| {
        edit(&run.join("run-metadata.json"), |it| it["scope_paths"] = scope);
        log()["automationDetails"]["id"].as_str().unwrap().contains("/scope-")
    };
    let directories =
        fs::read_dir(&source).unwrap().flatten().map(|it| format!("{}/", it.file_name().display()));
    assert_eq!(
        [json!(["shop/"]), json!(["./ (everything)"]), json!(Vec::from_iter(directories))].map(is_scoped),
        [true, false, false]
    );
}
