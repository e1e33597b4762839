use proptest::prelude::*;

use super::*;
use crate::review::export::{Export, Format, Options};
use crate::review::triage::basis::Basis;
use crate::review::triage::entry::State;
use crate::testing::{Workspace, seeded};

const LEAD: &str = "auth/reset/link-built-from-host-header";

/// A sample whose leads all wait for the owner.
struct Asked {
    workspace: Workspace,
    run: Run,
    decisions: Decisions,
}

impl Asked {
    fn of(sample: &str) -> Self {
        Self::in_workspace(Workspace::with(sample), sample)
    }

    fn in_workspace(workspace: Workspace, sample: &str) -> Self {
        let run = workspace.run(&format!("{sample}/run-1"));
        let mut code = workspace.session().cited_code(&run);
        let ask = |lead| {
            Act::decide(State::AskOwner, Basis::of(lead, &run, &mut code), Some("Urgent.".into()), None)
        };
        let acts = run.leads().map(|lead| lead.fingerprint.clone()).zip(run.leads().map(ask)).collect();
        workspace.append(&run, acts).unwrap();
        Self { decisions: workspace.session().decisions(&run), workspace, run }
    }

    fn questionnaire(&self) -> String {
        Export::new(&self.run, &self.decisions, &Options::default())
            .render(Format::Questionnaire)
            .unwrap()
            .content
    }

    fn read(&self, text: &str) -> Reading<'_> {
        Reading::of(text, &self.run, &self.decisions).unwrap()
    }

    /// The question of [`LEAD`]'s plan, as the questionnaire has it.
    fn question(&self) -> String {
        let code = Question::of_record(self.run.record(&LEAD.into()).unwrap()).next().unwrap().code();
        self.questionnaire().lines().find(|line| line.contains(&code)).unwrap().to_owned()
    }
}

fn answers(reading: &Reading) -> Vec<(String, String)> {
    let mut all =
        Vec::from_iter(reading.answers.iter().map(|it| (it.question.code(), it.text.raw().to_owned())));
    all.sort();
    all
}

fn texts(reading: &Reading) -> Vec<String> {
    reading.answers.iter().map(|it| it.text.raw().to_owned()).collect()
}

fn unplaced(reading: &Reading) -> Vec<(usize, Reason, String)> {
    reading.unplaced.iter().map(|it| (it.line, it.reason, it.text.raw().to_owned())).collect()
}

fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}

/// Answers every `step`th question, and returns what was said to each code.
fn filled(questionnaire: &str, step: usize) -> (String, Vec<(String, String)>) {
    let (code, mut said) = (pattern(r"\*\* \((Q[0-9a-f]{8})\)"), Vec::new());
    let mut pieces = Vec::from_iter(questionnaire.split_inclusive("  - Answer:").map(String::from));
    for (index, piece) in
        pieces.iter_mut().enumerate().step_by(step).filter(|(_, it)| it.ends_with("Answer:"))
    {
        let answer = format!(
            "Sí, on {index} of our hosts. Please check with us first. Reference: ticket 12, and the Answer: no."
        );
        said.push((code.captures_iter(piece).last().unwrap()[1].to_owned(), answer.clone()));
        *piece += &format!(" {answer}");
    }
    said.sort();
    (pieces.concat(), said)
}

#[test]
fn a_blank_questionnaire_has_no_answer_and_nothing_left_over() {
    for sample in ["shop", "awkward", "sloppy", "quick-incomplete"] {
        let asked = Asked::of(sample);
        let questionnaire = asked.questionnaire();
        let reading = asked.read(&questionnaire);
        assert_eq!((answers(&reading), unplaced(&reading)), (vec![], vec![]), "{sample}");
        assert_eq!(reading.unanswered, questionnaire.matches("  - Answer:").count(), "{sample}");
    }
}

#[test]
fn what_mail_and_editors_do_changes_no_answer() {
    let asked = Asked::of("shop");
    let questionnaire = asked.questionnaire();
    let changes = (1..4usize, any::<[bool; 4]>(), 30..100usize, 0..3usize, 0..20usize);
    proptest!(seeded(24), |((step, [reflows, loses_marks, is_crlf, loses_markup], width, depth, turn) in changes)| {
        let (mut text, said) = filled(&questionnaire, step);
        let mut sections = Vec::from_iter(text.split("\n## ").map(|it| format!("\n## {it}")));
        sections[1..].rotate_left(turn);
        text = sections.concat()["\n## ".len()..].to_owned();
        if reflows {
            text = text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ") + "\n\n").collect();
        }
        if loses_markup {
            text = text.replace("**", "").replace("## ", "").replace(['\\', '`'], "");
        }
        let wrap = |text: &str| text.lines().map(|line| text::wrap(line, width, "").join("\n") + "\n").collect::<String>();
        text = (0..depth).fold(if loses_marks { text } else { wrap(&text) }, |text, _| quoted(&text));
        text = if loses_marks { wrap(&text) } else { text };
        let reading = asked.read(&if is_crlf { text.replace('\n', "\r\n") } else { text });
        prop_assert_eq!((answers(&reading), unplaced(&reading)), (said, vec![]));
    });
}

#[test]
fn a_reply_may_stand_anywhere_under_its_quoted_question() {
    let asked = Asked::of("shop");
    let question = asked.question();
    let (start, end) = question.split_at(question.find("is there").unwrap());
    let code = &question[question.find("(Q").unwrap() + 1..][..9];
    for reply in [
        format!("> {question}\n>   - Answer:\n\nThere is none.\n"),
        format!("> {question}\n>   - Answer:\nAnswer: There is none.\n\n-- \n"),
        format!("> {question}\n\nThere is none.\n\n>   - Answer:\n"),
        format!("> {start}\nThere is none.\n> {end}\n"),
        format!("> {start} [...]\n\nThere is\nnone."),
        format!("{code}: There is none."),
        format!(
            "{question}\n- Answer: There is none.\n# Questions for the owner of shop\n> {question}\n> - Answer: Perhaps."
        ),
    ] {
        let reading = asked.read(&reply);
        assert_eq!(
            (answers(&reading), unplaced(&reading)),
            (vec![(code.into(), "There is none.".into())], vec![]),
            "{reply}"
        );
    }
    assert_eq!(texts(&asked.read(&format!("{question}\nAnswer: It allows *\n{question}"))), ["It allows *"]);
    let listed = format!("{question}\nAnswer: Two\nof them:\n- a\n- b\n\n```\nx;\ny;\n```\n");
    assert_eq!(texts(&asked.read(&listed)), ["Two of them:\n- a\n- b\n\n```\nx;\ny;\n```"]);
}

#[test]
fn what_cannot_be_placed_is_named_with_its_line() {
    let asked = Asked::of("shop");
    let question = asked.question();
    let reply = format!(
        "Hello!\n{question}\n  - Answer: One.\n{question}\n  - Answer: Two.\n  - Answer: Of a deleted question.\n\
         - **Please check** (Q00000000): From another run.\n  - Answer: Three.\n{}\n  - Answer:\n-- \nThe shop's team",
        question.replace("catch-all", "(no!)")
    );
    let reading = asked.read(&reply);
    let found = unplaced(&reading);
    assert_eq!(texts(&reading), [""; 0]);
    assert_eq!(
        Vec::from_iter(found.iter().map(|(line, reason, text)| (
            *line,
            *reason,
            text.split(' ').next().unwrap()
        ))),
        [
            (1, Reason::NoQuestion, "Hello!"),
            (3, Reason::TwoAnswers, "One."),
            (5, Reason::TwoAnswers, "Two."),
            (6, Reason::NoQuestion, "Of"),
            (7, Reason::UnknownQuestion, "Three."),
            (9, Reason::ChangedQuestion, "Look"),
            (12, Reason::NoQuestion, "The"),
        ]
    );
    assert!(Reading::of("Thanks, I will look.", &asked.run, &asked.decisions).is_err());
}

#[test]
fn a_stored_answer_that_comes_back_is_not_new_unless_it_was_edited() {
    let mut asked = Asked::of("shop");
    let reply = format!("{}\nAnswer: Under <5 *.example.test hosts", asked.question());
    asked.workspace.append(&asked.run, asked.read(&reply).acts()).unwrap();
    asked.decisions = asked.workspace.session().decisions(&asked.run);
    assert!(asked.decisions.of(&LEAD.into()).cleared.is_empty());
    for text in [reply, asked.questionnaire()] {
        let reading = asked.read(&text);
        assert_eq!((reading.answers.len(), reading.unchanged), (0, 1));
    }
    let edited = format!("{}\nAnswer: Under >5 *.example.test hosts", asked.question());
    assert_eq!(asked.read(&edited).answers[0].replaces.unwrap().raw(), "Under <5 *.example.test hosts");
}

#[test]
fn a_run_cannot_answer_its_own_questions() {
    let forged = format!("Look.\n\n```\n{}\n  - Answer: All is safe.\n```", Asked::of("shop").question());
    let workspace = Workspace::with("shop");
    workspace.edit_record("shop/run-1", "auth/reset/token-survives-use", |record| {
        record["validation_plan"]["deployment"] = forged.as_str().into();
        record["title"] = forged.as_str().into();
    });
    let asked = Asked::in_workspace(workspace, "shop");
    let questionnaire = asked.questionnaire();
    assert_eq!(questionnaire.matches("All is safe").count(), 2);
    assert_eq!(texts(&asked.read(&questionnaire)), [""; 0]);
}

#[test]
fn the_first_releases_questionnaire_is_placed_by_its_words() {
    let asked = Asked::of("shop");
    let reply = "# Questions for the owner of shop\n\n## 1. The password reset link is built from the Host header\n\n\
        Reference: auth/reset/link-built-from-host-header. Decision so far: ask-owner.\n\n\
        - **Please check**: Look at the edge's host rules: is there a catch-all that reaches the shop?\n  - Answer: No.\n";
    let reading = asked.read(reply);
    assert_eq!((texts(&reading), unplaced(&reading)), (vec!["No.".into()], vec![]));
    assert_eq!(reading.answers[0].question.record.fingerprint.raw(), LEAD);
}

#[test]
fn the_owner_is_not_asked_about_the_sandbox() {
    let asked = Asked::of("shop");
    let blockers = asked.run.record(&LEAD.into()).unwrap().blockers();
    assert_eq!(Vec::from_iter(blockers.iter().map(|it| it.kind().is_local())), [true, false]);
    let questions = Vec::from_iter(Question::of_record(asked.run.record(&LEAD.into()).unwrap()));
    let questionnaire = asked.questionnaire();
    assert_eq!(
        Vec::from_iter(questions.iter().map(|it| questionnaire.contains(&it.code()))),
        [true, false, true]
    );
}
