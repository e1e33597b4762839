//! `auditdeck validate`, through the real binary.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;

use std::fs;
use std::os::unix::fs::symlink;

use common::pty::Pty;
use common::{Home, Outcome};
use serde_json::json;

const KINDS: [(&str, &str); 2] = [("findings", "findings"), ("ledger", "coverage units")];

#[track_caller]
fn refusal(outcome: Outcome) -> String {
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""), "{outcome:?}");
    outcome.stderr
}

/// The shop run, one agent over its budget.
fn overspent() -> Home {
    let home = Home::with(&["shop"]);
    let metadata = home.runs("shop/run-1/run-metadata.json");
    fs::write(&metadata, fs::read_to_string(&metadata).unwrap().replace("\"budget\": 35", "\"budget\": 34"))
        .unwrap();
    // Copying may have been slow.
    fs::File::open(home.runs("shop/run-1/findings.json"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    home
}

#[test]
fn a_valid_file_gets_the_skills_own_line_and_nothing_else() {
    let home = Home::with(&["shop"]);
    home.write("real/any.txt", "[]");
    symlink("real", home.path.join("linked")).unwrap();
    for (kind, noun) in KINDS {
        let outcome = home.ok(&["validate", "--kind", kind, "linked/any.txt"]);
        assert_eq!((outcome.stdout, outcome.stderr.as_str()), (format!("PASS: 0 {noun} valid\n"), ""));
    }
    for (file, line) in [
        ("findings.json", "PASS: 30 findings valid\n"),
        ("coverage-ledger.json", "PASS: 60 coverage units valid\n"),
    ] {
        assert_eq!(home.ok(&["validate", home.runs("shop/run-1").join(file).to_str().unwrap()]).stdout, line);
    }
}

#[test]
fn what_the_skill_cannot_read_is_one_line_and_status_1() {
    let home = Home::new();
    let padded = |size: usize| format!("[{}]", " ".repeat(size - 2));
    home.write("largest", padded(5 << 20));
    home.write("large", padded((5 << 20) + 1));
    home.write("bom", "\u{feff}[]");
    home.write("latin", b"[\"\xE9\"]");
    home.write("cut", "[\n{");
    home.write("folder/findings.json", "[]");
    symlink("folder/findings.json", home.path.join("link")).unwrap();
    assert!(home.program("mkfifo").arg("fifo").status().unwrap().success());
    for (kind, _) in KINDS {
        home.ok(&["validate", "--kind", kind, "largest"]);
        for (file, cause) in [
            ("large", "5 MiB"),
            ("bom", "byte order mark"),
            ("latin", "line 1, column 3: the file is not UTF-8"),
            ("cut", "line 2, column 2"),
            ("link", "a symlink"),
            ("fifo", "not a regular file"),
            ("folder", "not a regular file"),
            ("folder/findings.json/", "Not a directory"),
            ("absent", "does not exist"),
            ("", "does not exist"),
        ] {
            let said = refusal(home.run(&["validate", "--kind", kind, file]));
            assert!(
                said.starts_with("Failed to ") && said.contains(cause) && said.lines().count() == 1,
                "{said}"
            );
        }
    }
}

#[test]
fn broken_rules_are_listed_up_to_a_hundred() {
    let home = Home::new();
    home.write("one.json", "[\n  \"\\u001b\u{9b}\"\n]");
    assert_eq!(
        refusal(home.run(&["validate", "--kind", "ledger", "one.json"])),
        "ERROR: $[0]: expected an object, found \"\\u001b\\x9b\"\n  one.json, line 2, column 3 [type]\n  \
         Write an object here.\nFAIL: 1 validation error(s)\n"
    );
    home.write("many.json", json!(vec![0; 101]).to_string());
    let said = refusal(home.run(&["validate", "--kind", "findings", "many.json"]));
    assert_eq!(said.matches("ERROR: ").count(), 100);
    assert!(said.ends_with("FAIL: 100 validation error(s); output capped at 100\n"));
}

#[test]
fn bad_usage_is_status_2_and_says_what_to_add() {
    let home = Home::new();
    home.write("data.json", "[]");
    home.write("run-1/architecture.md", "");
    for (arguments, words) in [
        (&["validate", "data.json"][..], "add --kind"),
        (&["validate", "--kind", "ledger"], "FILE"),
        (&["validate", "run-1"], "nothing to validate"),
        (&["validate", "absent"], "no such directory"),
    ] {
        let outcome = home.run(arguments);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn a_warning_fails_only_under_strict_and_what_is_unevaluated_never_does() {
    let home = overspent();
    let lenient = home.ok(&["validate", "shop/run-1"]).stdout;
    assert!(lenient.starts_with("WARNING: $.budget: the run says that it spent 35 agents"), "{lenient}");
    assert!(lenient.ends_with("PASS: 30 findings valid\nshop/run-1: 0 errors, 1 warning, 1 unevaluated\n"));
    assert_eq!(home.run(&["validate", "--strict", "shop/run-1"]).code, Some(1));

    fs::File::open(home.runs("shop/run-2/findings.json"))
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    let target = home.runs("shop/target");
    let newest = home.ok(&["validate", "--strict", "--target", target.to_str().unwrap()]).stdout;
    assert!(newest.starts_with("UNEVALUATED: citations were checked in the working tree"), "{newest}");
}

#[test]
fn none_of_auditdecks_own_directories_is_read_as_a_target() {
    let home = overspent();
    for parent in [".config", ".local/share", ".cache", ".local/state"] {
        let own = home.path.join(parent).join("auditdeck");
        fs::create_dir_all(&own).unwrap();
        let report = home.ok(&["validate", "--target", own.to_str().unwrap(), "shop/run-1"]).stdout;
        assert!(report.contains("is refused: it holds auditdeck's own data"), "{parent}: {report}");
    }
}

#[test]
fn json_holds_the_whole_report() {
    let home = overspent();
    let mut report = home.run(&["validate", "--json", "--strict", "shop/run-1"]).json();
    assert_eq!(report["unevaluated"].take()[0]["rule"], "citation");
    assert!(report["warnings"][0]["key"].take().is_string());
    let expected = json!({
        "schema": 1, "run": home.runs("shop/run-1"), "passed": false, "valid": true, "in_progress": false,
        "files": [{"kind": "ledger", "result": "pass", "records": 60}, {"kind": "findings", "result": "pass", "records": 30}],
        "errors": [], "unevaluated": null,
        "warnings": [{
            "key": null, "level": "warning", "rule": "over-budget", "subject": {"kind": "run"},
            "file": "run-metadata.json", "path": "$.budget", "line": 13, "column": 13,
            "message": "the run says that it spent 35 agents, and the budget allowed 34",
            "fix": "Ask the agent why, or raise the next run's budget.",
            "mend": "Ask the agent why, or raise the next run's budget.",
        }],
    });
    assert_eq!(report, expected);

    let outcome = home.run(&["validate", "--json", "--kind", "ledger", "absent"]);
    assert_eq!((outcome.code, &outcome.json()["errors"][0]["rule"]), (Some(1), &json!("file")));
}

#[test]
fn a_closed_pipe_does_not_turn_a_failure_into_a_pass() {
    let home = Home::with(&["sloppy"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(home.auditdeck(&["validate"]).stdout(writer));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(1), ""));
}

#[test]
fn a_terminal_gets_lines_that_break_between_words() {
    let home = overspent();
    let terminal = Pty::start(&home.auditdeck(&["validate", "shop/run-1"]), 40, 40);
    terminal.wait_for("unevaluated");
    let shown = String::from_utf8(terminal.bytes()).unwrap();
    assert!(shown.contains("the run says that it\r\n    spent 35 agents"), "{shown}");
    assert!(shown.lines().all(|line| line.len() <= 40), "{shown}");
}
