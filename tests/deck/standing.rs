//! Standings on the command line, and what a team's file carries of them.

use serde_json::{Value, json};

use crate::common::Home;
use crate::team::{HIGH, edit};

const LEAD: &str = "auth/reset/link-built-from-host-header";
const RENAMED: &str = "password-reset/host-header-poisoning";

fn fingerprints(leads: &Value) -> Vec<&str> {
    leads["leads"].as_array().unwrap().iter().map(|lead| lead["fingerprint"].as_str().unwrap()).collect()
}

#[test]
fn status_leads_and_show_agree_on_a_finding_that_is_real_waiting_and_assigned() {
    let home = Home::with(&["shop"]);
    home.ok(&["triage", "set", LEAD, "reproduced", "--priority", "critical", "shop/run-1"]);
    home.ok(&["triage", "ask", LEAD, "shop/run-1"]);
    home.ok(&["triage", "assign", LEAD, "Ana \x1b[31m", "shop/run-1"]);
    home.ok(&["triage", "set", HIGH, "accepted", "shop/run-1"]);

    let status = home.ok(&["status", "--json", "shop/run-1"]).json();
    let counts = json!({"real": 3, "waiting": 0, "open": 23, "fixed": 0, "accepted": 1, "dismissed": 3});
    assert_eq!(status["standings"]["by_standing"], counts);
    assert_eq!(status["standings"]["real_by_priority"], json!({"critical": 1}));
    assert_eq!((&status["severities"]["critical"], &status["since_last_run"]), (&json!(0), &Value::Null));
    let plain = home.ok(&["status", "shop/run-1"]).stdout;
    assert!(
        plain.contains("Real: 3; 1 critical, 1 high, 1 medium; 1 by your priority, 1 waiting"),
        "{plain}"
    );

    for filter in ["standing:real", "is:waiting", "assignee:ana", "is:rated is:assigned poc:none"] {
        assert_eq!(
            fingerprints(&home.ok(&["leads", "--json", "--filter", filter, "shop/run-1"]).json()),
            [LEAD]
        );
    }
    assert!(home.run(&["leads", "--filter", "standing:reel"]).stderr.contains("\"standing:real\""));
    let shown = home.ok(&["show", LEAD, "shop/run-1"]).stdout;
    for line in
        ["Standing: real, waiting for the owner", "Verdict: needs validation", r"Assignee: Ana \x1b[31m"]
    {
        assert!(shown.contains(line), "{shown}");
    }
    assert_eq!(home.run(&["status", "--fail-on", "critical", "shop/run-1"]).code, Some(1));

    home.ok(&["triage", "ask", "--withdraw", LEAD, "shop/run-1"]);
    home.ok(&["triage", "assign", LEAD, "", "shop/run-1"]);
    let decision = &home.ok(&["show", "--json", LEAD, "shop/run-1"]).json()["decision"];
    assert_eq!((&decision["waiting"], &decision["assignee"]), (&json!(false), &Value::Null));
}

#[test]
fn leads_keep_their_order_unless_the_suggested_one_is_asked_for() {
    let home = Home::with(&["shop"]);
    assert!(fingerprints(&home.ok(&["leads", "--json", "shop/run-1"]).json()).is_sorted());
    let suggested = home.ok(&["leads", "--sort", "suggested", "shop/run-1"]).stdout;
    assert!(suggested.starts_with("The anonymous product search"), "{suggested}");
    assert!(suggested.contains("(a guess): no login needed, SQL sink"), "{suggested}");
}

#[test]
fn a_match_travels_in_the_decisions_file_and_can_be_undone() {
    let home = Home::with(&["shop"]);
    edit(&home.runs("shop/run-2/findings.json"), |records| {
        let mut records = records.as_array_mut().unwrap().iter_mut();
        records.find(|it| it["fingerprint"] == LEAD).unwrap()["fingerprint"] = json!(RENAMED);
    });
    home.ok_by("ana", &["triage", "set", LEAD, "refuted", "shop/run-1"]);
    home.ok_by("ana", &["triage", "assign", LEAD, "ben", "shop/run-1"]);
    let matches = home.ok_by("ana", &["triage", "matches", "--json"]).json();
    assert_eq!(
        (&matches["matches"][0]["fingerprint"], &matches["matches"][0]["earlier"]),
        (&json!(RENAMED), &json!(LEAD))
    );
    assert!(home.by("ana", &["triage", "match", HIGH]).stderr.contains("no match is suggested"));
    assert!(
        home.by("ana", &["triage", "match", RENAMED, "--earlier", "nonsense"])
            .stderr
            .contains("unknown earlier")
    );
    home.ok_by("ana", &["triage", "match", "poisoning"]);

    home.ok_by("ana", &["triage", "export", "-o", "team.jsonl"]);
    let file = std::fs::read_to_string(home.path.join("team.jsonl")).unwrap();
    let formats: Vec<_> =
        file.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["format"].clone()).collect();
    assert_eq!(formats, [1, 2, 2]);
    home.ok_by("ben", &["triage", "import", "team.jsonl"]);
    let shown = || home.ok_by("ben", &["show", "--json", RENAMED]).json();
    assert_eq!(
        (&shown()["standing"], &shown()["decision"]["assignee"]),
        (&json!("dismissed"), &json!("ben"))
    );
    assert_eq!(shown()["other_fingerprints"], json!([LEAD]));
    home.ok_by("ben", &["triage", "undo", RENAMED]);
    assert_eq!(shown()["standing"], "open");
}
