//! Questions for the system's owner. [`crate::review::answers`] reads the filled-in document, and goes by the words here.

use std::fmt;

use super::Export;
use super::markdown::{Markdown, inline};
use crate::audit::run::findings::Finding;
use crate::base::text::{self, UntrustedText};
use crate::review::triage::Decision;
use crate::review::triage::entry::State;

pub const OPENING: &str = "A security audit of the source code raised these points. Each question is about a fact \
    that the source does not show. Please answer from the deployed system, and send no secrets.";
pub const INSTRUCTIONS: &str = "Write below or beside each question, skip what you do not know, and send this text \
    back as a file or as a reply. Please keep the code in brackets that each question has.";
pub const REPRODUCED: &str = "We have reproduced this on a copy of the code. What we do not know is how far the \
    deployed system is affected.";
pub const CONFIRMED: &str = "The audit confirmed this in the source.";
pub const UNPROVEN: &str = "This is a lead, and not a proven finding.";
pub const NOTE_LABEL: &str = "Operator's note";

/// Something that an owner can be asked about a record. The answer is stored under its text.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub record: &'a Finding,
    pub kind: QuestionKind,
    pub text: &'a UntrustedText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuestionKind {
    /// The lead's deployment plan.
    Plan,
    /// Counted from 1.
    Blocker(usize),
    /// The operator's note, where the record itself has nothing to ask.
    Note,
}

impl<'a> Question<'a> {
    /// Those that the run itself has, whether or not they are still open.
    pub fn of_record(record: &'a Finding) -> impl Iterator<Item = Self> {
        let plan = record.plan().and_then(|plan| plan.deployment_check()).map(|it| (QuestionKind::Plan, it));
        let blockers =
            record.blockers().iter().zip(1..).map(|(it, at)| (QuestionKind::Blocker(at), &it.text));
        plan.into_iter().chain(blockers).map(move |(kind, text)| Self { record, kind, text })
    }

    /// Such as `Q1f0c93ab`. It places an answer whatever has become of the text around it.
    pub fn code(&self) -> String {
        let digest = text::sha256(format!("{}\0{}", self.record.fingerprint.raw(), self.text.raw()));
        format!("Q{}", &digest[..8])
    }
}

impl fmt::Display for QuestionKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan => formatter.write_str("Please check"),
            Self::Blocker(number) => write!(formatter, "Blocker {number}"),
            Self::Note => formatter.write_str("Our question"),
        }
    }
}

/// Every deployment plan is asked, and for a record that waits for the owner also each open blocker that is not local.
fn asked<'a>(record: &'a Finding, decision: &'a Decision, is_waiting: bool) -> Vec<Question<'a>> {
    let is_for_owner = |text: &UntrustedText| {
        let mut open = decision.open_blockers(record).filter(|blocker| blocker.text == *text);
        open.any(|blocker| decision.kinds_of(blocker).iter().any(|kind| !kind.is_local()))
    };
    // A partial answer leaves the rest asked.
    let is_waiting = is_waiting || decision.state == State::AskOwner;
    let is_asked = |question: &Question| {
        question.kind == QuestionKind::Plan
            || decision.answers.contains_key(question.text)
            || (is_waiting && is_for_owner(question.text))
    };
    let mut questions: Vec<_> = Question::of_record(record).filter(is_asked).collect();
    if is_waiting && questions.is_empty() {
        questions.extend(decision.note.iter().map(|text| Question {
            record,
            kind: QuestionKind::Note,
            text,
        }));
    }
    questions
}

/// A question, a note or a stored answer as the questionnaire has it.
pub fn as_written(text: &UntrustedText) -> String {
    let mut markdown = Markdown::default();
    markdown.paragraphs(text);
    markdown.text
}

pub fn write(export: &Export, remarks: &mut Vec<String>) -> String {
    let mut markdown = Markdown::default();
    markdown.heading(1, &format!("Questions for the owner of {}", export.run.repo));
    markdown.block(OPENING);
    markdown.block(INSTRUCTIONS);
    let mut number = 0;
    for record in export.records() {
        let assessment = export.decisions.assess(record);
        let (decision, is_waiting) = (assessment.decision, assessment.is_waiting());
        let questions = asked(record, decision, is_waiting);
        if is_waiting && questions.is_empty() {
            remarks.push(format!(
                "{} is left out, since only local checks block it; a note on it would be asked as a question",
                record.fingerprint
            ));
        }
        if questions.is_empty() || decision.is_dismissed() {
            continue;
        }
        number += 1;
        let proof = match record.is_lead() {
            _ if decision.state == State::Reproduced || assessment.proof().is_some() => REPRODUCED,
            true => UNPROVEN,
            false => CONFIRMED,
        };
        markdown.block(format!("## {number}. {}", inline(record.title.raw())));
        markdown.block(format!("Reference: {}. {proof}", inline(record.fingerprint.raw())));
        if questions.iter().all(|question| question.kind != QuestionKind::Note) {
            decision.note.iter().for_each(|note| markdown.field(NOTE_LABEL, note));
        }
        for question in questions {
            markdown.field(format_args!("**{}** ({})", question.kind, question.code()), question.text);
            markdown.detail("Answer", &decision.answers.get(question.text).cloned().unwrap_or_default());
        }
    }
    markdown.block(if number == 0 {
        "No lead has a question for the owner."
    } else {
        "End of the questions."
    });
    markdown.text
}
