//! `triage answers`: shows what a filled-in questionnaire says, and records it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::base::text::{self, UntrustedText};
use crate::cli::consent::Consent;
use crate::cli::{RunArgument, output};
use crate::review::answers::{self, Answer, Reading, Unplaced};
use crate::review::session::Session;

const WIDTH: usize = 79;
const MAX_QUESTION_CHARACTERS: usize = 140;
const MAX_UNPLACED_CHARACTERS: usize = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// The questionnaire as it came back: text, a saved mail (.eml), or - for standard input
    file: PathBuf,
    #[command(flatten)]
    consent: Consent,
    /// Show what it says, and record nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(Serialize)]
struct Body<'a> {
    recorded: bool,
    answers: Vec<AnswerJson<'a>>,
    unchanged: usize,
    unanswered: usize,
    unplaced: &'a [Unplaced],
}

#[derive(Serialize)]
struct AnswerJson<'a> {
    fingerprint: &'a UntrustedText,
    question: &'a UntrustedText,
    answer: &'a UntrustedText,
    replaces: Option<&'a UntrustedText>,
    line: usize,
}

pub fn run(session: &Session, arguments: &Arguments) -> Result<()> {
    let run = arguments.run.open(session)?;
    let decisions = super::known_decisions(session, &run)?;
    let name = text::path(&arguments.file);
    let reading =
        Reading::of(&answers::read_file(&arguments.file)?, &run, &decisions).context(name.clone())?;
    if !arguments.json {
        show(&reading, &name)?;
    }
    let records = !arguments.dry_run && !reading.answers.is_empty();
    if records {
        arguments.consent.require(&format!("Record {}?", text::count(reading.answers.len(), "answer")))?;
        session.store().append(&run, &decisions.repository, reading.acts())?;
    }
    if arguments.json {
        let answers = reading.answers.iter().map(|Answer { question, text, replaces, line }| AnswerJson {
            fingerprint: &question.record.fingerprint,
            question: question.text,
            answer: text,
            replaces: *replaces,
            line: *line,
        });
        let Reading { unchanged, unanswered, ref unplaced, .. } = reading;
        output::json(&Body {
            recorded: records,
            answers: answers.collect(),
            unchanged,
            unanswered,
            unplaced,
        })?;
    } else if records {
        let leads: BTreeSet<_> = reading.answers.iter().map(|it| &it.question.record.fingerprint).collect();
        output::line(format_args!(
            "Recorded. An answer clears nothing: {} now \"answered, decide now\".\n  auditdeck leads --filter is:answered",
            if leads.len() == 1 { "1 lead is".into() } else { format!("{} leads are", leads.len()) }
        ))?;
    }
    Ok(())
}

fn show(reading: &Reading, file: &str) -> Result<()> {
    let indented = |label: &str, text: &str| {
        let lines = format!("{label} {text}");
        let wrapped = lines.lines().zip(0..).flat_map(|(line, index)| {
            text::wrap(&format!("{}{line}", if index == 0 { "  " } else { "     " }), WIDTH, "     ")
        });
        output::line(Vec::from_iter(wrapped).join("\n"))
    };
    for of_record in
        reading.answers.chunk_by(|a, b| a.question.record.fingerprint == b.question.record.fingerprint)
    {
        output::line(&of_record[0].question.record.fingerprint)?;
        for Answer { question, text, replaces, .. } in of_record {
            indented("Q:", &text::shorten(&question.text.to_string(), MAX_QUESTION_CHARACTERS))?;
            indented("A:", &text.paragraphs())?;
            replaces.iter().try_for_each(|old| indented("It replaces:", &old.paragraphs()))?;
        }
        output::line("")?;
    }
    for Unplaced { line, reason, text } in &reading.unplaced {
        output::line(format_args!("{file}:{line}: not placed: {reason}"))?;
        let words = Vec::from_iter(text.raw().split_whitespace()).join(" ");
        indented(">", &text::shorten(&text::one_line(&words), MAX_UNPLACED_CHARACTERS))?;
    }
    let others = [
        (reading.unchanged, "stored already"),
        (reading.unanswered, "unanswered"),
        (reading.unplaced.len(), "not placed"),
    ];
    let others =
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    Ok(output::line(format_args!(
        "{}{}.",
        text::count(reading.answers.len(), "new answer"),
        String::from_iter(others)
    ))?)
}
