//! Reads the questionnaire as its owner sent it back: quoted, rewrapped, reordered or cut down.
//!
//! Every piece of text that is not the questionnaire's own ends up in an answer, or is named as unplaced.

#[cfg(fuzzing)]
pub mod fuzzing;
mod reply;
mod sections;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use mail_parser::{MessageParser, PartType};
use regex::Regex;

use self::reply::{Reply, letters, unwrapped};
use self::sections::{Place, Section, Vocabulary};
use crate::audit::run::Run;
use crate::base::files::{self, ReadError};
use crate::base::text::{self, UntrustedText};
use crate::review::export::questionnaire::{Question, as_written};
use crate::review::triage::Decisions;
use crate::review::triage::entry::Act;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub struct Reading<'a> {
    /// In the order of the reply.
    pub answers: Vec<Answer<'a>>,
    /// Questions whose answer is the one that is stored already.
    pub unchanged: usize,
    pub unanswered: usize,
    pub unplaced: Vec<Unplaced>,
}

#[derive(Debug)]
pub struct Answer<'a> {
    pub question: Question<'a>,
    pub text: UntrustedText,
    pub replaces: Option<&'a UntrustedText>,
    pub line: usize,
}

#[derive(Debug, serde::Serialize)]
pub struct Unplaced {
    pub line: usize,
    pub reason: Reason,
    pub text: UntrustedText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[strum(to_string = "it is under no question")]
    NoQuestion,
    #[strum(to_string = "this run has no such question; name the run that the questionnaire came from")]
    UnknownQuestion,
    #[strum(to_string = "the question's own words were changed")]
    ChangedQuestion,
    #[strum(to_string = "the question has two different answers; delete one")]
    TwoAnswers,
}

/// One of the places where a question was answered. A thread of mail can hold it several times.
struct Written {
    text: String,
    line: usize,
    depth: usize,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are our own")
}

/// The text of a file, or of standard input for `-`. Of a saved mail, `.eml`, it is the body and the attached texts.
pub fn read_file(path: &Path) -> Result<String> {
    let name = text::path(path);
    let file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path });
    let bytes = file.map_err(ReadError::from).and_then(|file| files::read_capped(&file, MAX_BYTES));
    let bytes = bytes.with_context(|| name.clone())?;
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("eml")) {
        let mail =
            MessageParser::default().parse(&bytes).with_context(|| format!("{name}: it is not a mail"))?;
        let attached = mail.attachments().filter_map(|part| match &part.body {
            PartType::Html(_) => None,
            _ => part.text_contents().map(Into::into),
        });
        let bodies = (0..mail.text_body_count()).filter_map(|index| mail.body_text(index));
        return Ok(Vec::from_iter(bodies.chain(attached)).join("\n--\n"));
    }
    let decoded = files::decode(bytes);
    if let Some(offset) = decoded.damaged_at {
        bail!(
            "{name}:{}: the file is not UTF-8; save it as that",
            decoded.text[..offset].split('\n').count()
        );
    }
    Ok(decoded.text)
}

impl<'a> Reading<'a> {
    pub fn of(text: &str, run: &'a Run, decisions: &'a Decisions) -> Result<Self> {
        let reply = Reply::new(text);
        let sections = Vocabulary::of(run, decisions).sections(&reply);
        ensure!(
            sections.iter().any(|section| matches!(section.place, Place::Question { .. })),
            "it has no question of a questionnaire, which `auditdeck export --format questionnaire` writes"
        );
        let (mut reading, mut found) = (Self::default(), IndexMap::<String, (Question, Vec<Written>)>::new());
        for group in sections.chunk_by(|_, next| matches!(next.place, Place::Answer)) {
            let (first, answers) = (&group[0], &group[1..]);
            let body = &reply.text[first.body.clone()];
            let mut parts = Vec::from_iter(answers.iter().map(|it| tidy(&reply.text[it.body.clone()])));
            match first.place {
                Place::Question { question: Some(question), is_intact } => {
                    let beside = if is_intact {
                        own_words(body)
                    } else {
                        reading.inside_question(&reply, first, &question)
                    };
                    parts.insert(0, beside);
                    parts.retain(|part| !part.is_empty());
                    let last = &group[group.len() - 1];
                    let written = Written {
                        text: parts.join("\n\n"),
                        line: reply.line_number(last.at),
                        depth: reply.depth(last.at),
                    };
                    let (_, all) = found.entry(question.code()).or_insert((question, Vec::new()));
                    all.extend(Some(written).filter(|it| !it.text.is_empty()));
                }
                Place::Question { .. } => {
                    let text = if answers.is_empty() { own_words(body) } else { parts.join("\n\n") };
                    reading.name(reply.line_number(first.at), Reason::UnknownQuestion, text);
                }
                _ => {
                    let first_word = first.body.start + body.find(char::is_alphanumeric).unwrap_or(0);
                    reading.name(reply.line_number(first_word), Reason::NoQuestion, own_words(body));
                }
            }
        }
        for (question, written) in found.into_values() {
            reading.choose(
                question,
                written,
                decisions.of(&question.record.fingerprint).answers.get(question.text),
            );
        }
        reading.unplaced.sort_by_key(|it| it.line);
        Ok(reading)
    }

    /// What to append to the history.
    pub fn acts(&self) -> Vec<(UntrustedText, Act)> {
        let act = |Answer { question, text, .. }: &Answer| {
            (
                question.record.fingerprint.clone(),
                Act::Answer { blocker: question.text.clone(), answer: text.clone() },
            )
        };
        self.answers.iter().map(act).collect()
    }

    /// A reply in the middle of a question can be told from the question only by its quoting.
    fn inside_question(&mut self, reply: &Reply, section: &Section, question: &Question) -> String {
        let later = tidy(&reply.written_later(section.body.clone(), reply.depth(section.at)));
        let body = &reply.text[section.body.clone()];
        if later.is_empty() && !letters(&as_written(question.text)).contains(&letters(body)) {
            self.name(reply.line_number(section.at), Reason::ChangedQuestion, own_words(body));
        }
        later
    }

    /// The least quoted answer is the newest.
    fn choose(
        &mut self,
        question: Question<'a>,
        mut written: Vec<Written>,
        stored: Option<&'a UntrustedText>,
    ) {
        let is_same = |one: &str, other: &str| {
            one.split_whitespace().flat_map(str::chars).eq(other.split_whitespace().flat_map(str::chars))
        };
        let Some(depth) = written.iter().map(|it| it.depth).min() else { return self.unanswered += 1 };
        let repeats =
            |text: &str| stored.is_some_and(|it| is_same(text, it.raw()) || is_same(text, &as_written(it)));
        written.retain(|it| it.depth == depth && !repeats(&it.text));
        match &written[..] {
            [] => self.unchanged += 1,
            [first, others @ ..] if others.iter().all(|it| is_same(&it.text, &first.text)) => {
                self.answers.push(Answer {
                    question,
                    text: first.text.as_str().into(),
                    replaces: stored,
                    line: first.line,
                })
            }
            _ => written.into_iter().for_each(|it| self.name(it.line, Reason::TwoAnswers, it.text)),
        }
    }

    fn name(&mut self, line: usize, reason: Reason, text: String) {
        if !text.is_empty() {
            self.unplaced.push(Unplaced { line, reason, text: text.into() });
        }
    }
}

/// What a section ends in that belongs to the next label: its bullet, or the mark of a heading.
static NEXT_BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"((^|\s)[-•#]|\n\*)\s*$"));

/// The words of an answer, or nothing if there are none.
fn tidy(text: &str) -> String {
    unwrapped(&NEXT_BULLET.replace(text, ""))
}

/// Of text that follows the questionnaire's own, and so begins with the punctuation that this ended in.
fn own_words(text: &str) -> String {
    let Some(first) = text.find(char::is_alphanumeric).filter(|_| !letters(text).is_empty()) else {
        return String::new();
    };
    tidy(&text[text[..first].rfind(char::is_whitespace).unwrap_or(first)..])
}
