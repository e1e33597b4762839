//! Divides a reply into the questionnaire's own words and the text between them.
//!
//! Whatever follows a label is compared with the text that the questionnaire has there, and passed over if it is the
//! same. So labels inside a run's text or a note start no section.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::reply::{KnownTexts, Reply};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::base::text::UntrustedText;
use crate::review::export::questionnaire::{self as words, Question, QuestionKind, as_written};
use crate::review::triage::Decisions;
use crate::review::triage::entry::Act;

static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    super::pattern(
        r"(?mx)
          (?<question> \*\*(Please\s+check|Blocker\s+\d+|Our\s+question)\*\* (\s*\((?<code>Q[0-9a-f]{8})\))? :?
            | (Please\s+check|Blocker\s+\d+|Our\s+question)\s*\((?<plain_code>Q[0-9a-f]{8})\):?
            | ^(?<short_code>Q[0-9a-f]{8}): )
        | (?<answer> \**\bAnswer\**\s?:\** )
        | (?<heading> (?<hashes>\#\#\s*)? \b\d+\.\s )
        | (?<reference> \bReference: )
        | (?<ours> Questions\s+for\s+the\s+owner\s+of\b | End\s+of\s+the\s+questions\.
            | Decision\s+so\s+far:\s+[\w-]+(\s+\(\w+\))?\. )
        | (?<mail> ^--$ | ^On\s.*\n?.*\bwrote:$ | ^-+\s?(Original|Forwarded)\s[Mm]essage | ^Sent\sfrom\smy\s )",
    )
});

/// What the first release wrote in place of [`words::OPENING`].
const FIRST_OPENING: &str = "A security audit of the source code raised these leads. None is a proven finding: each \
    depends on a fact that the source does not show. Please answer from the deployed system, and send no secrets.";

pub struct Section<'a> {
    pub place: Place<'a>,
    /// Where its label is.
    pub at: usize,
    /// What follows the label and the questionnaire's own words.
    pub body: Range<usize>,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// Not under any question.
    Outside,
    /// `None` if the run has no such question. If its wording is not intact, the body starts with what is left of it.
    Question { question: Option<Question<'a>>, is_intact: bool },
    /// Of the question before it.
    Answer,
}

/// Every text that a questionnaire of the run can have held, whatever its filter and the decisions at the time.
pub struct Vocabulary<'a> {
    by_code: HashMap<String, Vec<Question<'a>>>,
    questions: KnownTexts<Question<'a>>,
    titles: KnownTexts<()>,
    fingerprints: KnownTexts<&'a Finding>,
    prose: KnownTexts<()>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(run: &'a Run, decisions: &'a Decisions) -> Self {
        let notes = |record: &'a Finding| {
            decisions.of(&record.fingerprint).history.iter().filter_map(|past| match &past.entry.act {
                Act::Note { note } | Act::Decide { note: Some(note), .. } => Some(note),
                _ => None,
            })
        };
        let questions = decisions.records(run).flat_map(|record| {
            let own = notes(record).map(move |text| Question { record, kind: QuestionKind::Note, text });
            Question::of_record(record).chain(own)
        });
        let questions: Vec<_> = questions.collect();
        let mut by_code = HashMap::<_, Vec<_>>::new();
        questions.iter().for_each(|question| by_code.entry(question.code()).or_default().push(*question));
        let sentences = [
            words::OPENING,
            FIRST_OPENING,
            words::INSTRUCTIONS,
            words::REPRODUCED,
            words::CONFIRMED,
            words::UNPROVEN,
        ];
        let notes = decisions
            .records(run)
            .flat_map(notes)
            .map(|note| format!("{} {}", words::NOTE_LABEL, as_written(note)));
        let prose = sentences.into_iter().map(String::from).chain([run.repo.raw().into()]).chain(notes);
        Self {
            by_code,
            questions: questions.iter().map(|it| (as_written(it.text), *it)).collect(),
            titles: decisions.records(run).map(|it| (it.title.raw().into(), ())).collect(),
            fingerprints: decisions.records(run).map(|it| (it.fingerprint.raw().into(), it)).collect(),
            prose: prose.map(|text| (text, ())).collect(),
        }
    }

    pub fn sections(&self, reply: &Reply) -> Vec<Section<'a>> {
        let mut sections = Vec::new();
        let mut open = Section { place: Place::Outside, at: 0, body: self.after_prose(reply, 0)..0 };
        let (mut cursor, mut record) = (open.body.start, None);
        while let Some(label) = LABEL.captures_at(&reply.text, cursor) {
            let whole = label.get_match();
            cursor = whole.end();
            if let Some((place, start)) = self.classify(reply, &label, &open, &mut record) {
                open.body.end = whole.start();
                sections.push(std::mem::replace(
                    &mut open,
                    Section { place, at: whole.start(), body: start..start },
                ));
                cursor = cursor.max(start);
            }
        }
        open.body.end = reply.text.len();
        sections.push(open);
        sections
    }

    /// What a label starts, and where its body does. `None` if it is only a part of what the owner wrote.
    fn classify(
        &self,
        reply: &Reply,
        label: &Captures,
        open: &Section,
        record: &mut Option<&'a UntrustedText>,
    ) -> Option<(Place<'a>, usize)> {
        let (Range { start, end }, has) = (label.get_match().range(), |name| label.name(name).is_some());
        let outside = |offset| Some((Place::Outside, self.after_prose(reply, offset)));
        if has("question") {
            let code = ["code", "plain_code", "short_code"].into_iter().find_map(|name| label.name(name));
            let question = match code {
                Some(code) => self.by_code.get(code.as_str()).and_then(|all| only(all, None)),
                None => reply.after_known(end, &self.questions).and_then(|(_, all)| only(all, *record)),
            };
            // An answer that follows a bare code has no question's text before it.
            let after_text = question
                .and_then(|it| reply.after(end, &as_written(it.text)))
                .or(has("short_code").then_some(end));
            Some((Place::Question { question, is_intact: after_text.is_some() }, after_text.unwrap_or(end)))
        } else if has("answer") {
            match open.place {
                Place::Question { .. } => Some((Place::Answer, end)),
                Place::Answer if super::tidy(&reply.text[open.body.start..start]).is_empty() => {
                    Some((Place::Answer, end))
                }
                // Its own question has been deleted.
                _ => reply.text[..start].trim_end().ends_with('-').then_some((Place::Outside, end)),
            }
        } else if has("heading") {
            let after_title = reply.after_known(end, &self.titles).map(|(end, _)| end);
            *record = record.filter(|_| after_title.is_none() && !has("hashes"));
            outside(after_title.or(has("hashes").then_some(end))?)
        } else if has("reference") {
            let (end, records) = reply.after_known(end, &self.fingerprints)?;
            *record = if let [only] = records { Some(&only.fingerprint) } else { None };
            outside(end)
        } else if has("ours") {
            outside(end)
        } else {
            Some((Place::Outside, start))
        }
    }

    fn after_prose(&self, reply: &Reply, mut offset: usize) -> usize {
        while let Some((end, _)) = reply.after_known(offset, &self.prose) {
            offset = end;
        }
        offset
    }
}

/// The question among those of the same wording or code, which must be of `record` if that is known.
fn only<'a>(all: &[Question<'a>], record: Option<&UntrustedText>) -> Option<Question<'a>> {
    let mut fitting = all.iter().filter(|it| record.is_none_or(|record| it.record.fingerprint == *record));
    let first = fitting.next()?;
    fitting
        .all(|it| it.record.fingerprint == first.record.fingerprint && it.text == first.text)
        .then_some(*first)
}
