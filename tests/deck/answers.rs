//! The questionnaire out, and the owner's answers in.

use std::fs;

use serde_json::Value;

use crate::common::Home;
use crate::team::text;

const RUN: &str = "shop/run-1";
const LEAD: &str = "auth/reset/link-built-from-host-header";

fn questionnaire(home: &Home) -> String {
    home.ok(&["export", "--format", "questionnaire", "--fingerprint", LEAD, RUN]).stdout
}

#[test]
fn answers_are_shown_and_then_recorded_only_with_consent() {
    let home = Home::with(&["shop"]);
    let file = home.path.join("reply.md");
    fs::write(&file, questionnaire(&home).replace("Answer:", "Answer: None\x1b]52;c;eA==\x07.")).unwrap();
    let refused = home.run(&["triage", "answers", text(&file), RUN]);
    assert_eq!(refused.code, Some(2), "{refused:?}");
    assert!(refused.stdout.contains(r"A: None\x1b]52") && refused.stderr.contains("--yes"), "{refused:?}");
    assert!(home.ok(&["triage", "answers", "--dry-run", text(&file), RUN]).stdout.contains("1 new answer."));

    assert!(home.ok(&["triage", "answers", "--yes", text(&file), RUN]).stdout.contains("1 lead is now"));
    assert!(home.ok(&["show", LEAD, RUN]).stdout.contains(r"None\x1b]52"));
    let listed: Value = serde_json::from_str(&home.ok(&["triage", "list", "--json", RUN]).stdout).unwrap();
    assert_eq!(listed["decisions"][0]["state"], "open");
    assert!(
        home.ok(&["triage", "answers", text(&file), RUN]).stdout.contains("0 new answers, 1 stored already.")
    );
}

#[test]
fn a_saved_mail_is_decoded() {
    let home = Home::with(&["shop"]);
    let (file, questions) = (home.path.join("reply.eml"), questionnaire(&home));
    let body =
        questions.replace("Answer:", "Answer: Sie lehnt sie ab, gepr=\n=C3=BCft.").replace('\n', "\r\n");
    let headers = "Subject: Re: questions\r\nContent-Type: text/plain; charset=utf-8\r\n\
        Content-Transfer-Encoding: quoted-printable\r\n\r\n";
    fs::write(&file, format!("{headers}{body}")).unwrap();
    let printed = home.ok(&["triage", "answers", "--yes", "--json", text(&file), RUN]).stdout;
    let printed: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(
        (&printed["recorded"], &printed["answers"][0]["answer"]),
        (&true.into(), &"Sie lehnt sie ab, geprüft.".into())
    );
    assert_eq!(printed["unplaced"], serde_json::json!([]));
}

#[test]
fn a_reproduced_lead_is_not_called_unproven() {
    let home = Home::with(&["shop"]);
    assert!(questionnaire(&home).contains("not a proven finding"));
    home.ok(&["triage", "set", LEAD, "reproduced", RUN]);
    let questions = questionnaire(&home);
    assert!(questions.contains("We have reproduced this") && !questions.contains("proven"), "{questions}");
    home.ok(&["triage", "set", LEAD, "refuted", RUN]);
    assert!(questionnaire(&home).contains("No lead has a question"));
}
