//! `triage`: decisions from the command line. Success is reported only once a change is on disk.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use clap::Subcommand;
use serde::Serialize;
use strum::VariantNames;

use super::{RunArgument, output, repository};
use crate::audit::repository::LinkKind;
use crate::audit::run::Run;
use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::{Finding, Severity, VerdictKind};
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::review::export::destination;
use crate::review::export::json::DecisionJson;
use crate::review::repro::ReceiptId;
use crate::review::session::{Session, find_record};
use crate::review::triage::basis::Basis;
use crate::review::triage::entry::{Act, State};
use crate::review::triage::{Decisions, exchange};

#[derive(Subcommand)]
pub enum Command {
    /// Record a decision
    Set {
        fingerprint: String,
        /// open, investigating, ask-owner, reproduced, refuted, accepted or fixed
        #[arg(value_parser = State::from_word)]
        state: State,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
        /// The reproduction that it rests on
        #[arg(long, value_name = "ID")]
        receipt: Option<ReceiptId>,
        /// A priority of your own, to go with it
        #[arg(long, ignore_case = true)]
        priority: Option<Severity>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Write a note without changing the decision
    Note {
        fingerprint: String,
        /// An empty one removes the note
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Give a record a priority of your own
    Priority {
        fingerprint: String,
        /// informational, low, medium, high, critical or none
        #[arg(value_parser = priority)]
        priority: Priority,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Tick a blocker off, reopen it, record its answer, or correct its kind
    #[command(group(clap::ArgGroup::new("change").required(true).multiple(true)))]
    Blocker {
        fingerprint: String,
        /// The blocker's number, from 1, as `leads` prints it
        number: usize,
        /// Tick it off
        #[arg(long, group = "change")]
        clear: bool,
        /// Take the tick away
        #[arg(long, group = "change", conflicts_with = "clear")]
        reopen: bool,
        /// What the owner said
        #[arg(long, group = "change", value_name = "TEXT", allow_hyphen_values = true)]
        answer: Option<String>,
        /// sandbox, toolchain, promotion, budget, deployment or other; or guess, to take a correction back
        #[arg(long, group = "change", value_parser = kind)]
        kind: Option<Kind>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Undo the last change to a record, by another entry in its history
    Undo {
        fingerprint: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// List the decisions of the run's repository
    List {
        /// Print JSON, with each history
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Print the repository's whole history, as a file to keep in git
    Export {
        /// Add it to this file instead, which keeps the lines that it has
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Merge such a file into the run's repository
    Import {
        /// A file from `triage export`, or - for standard input
        file: PathBuf,
        /// Take the lines with this name as this repository's, too; may be repeated
        #[arg(long, value_name = "NAME")]
        from_repo: Vec<String>,
        #[command(flatten)]
        run: RunArgument,
    },
    /// List the places whose decisions and receipts are this run's, and those that may be
    Repo {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Say that another place is this run's repository, so that they share decisions and receipts
    Join {
        /// An id from `triage repo`, or a run
        other: String,
        #[command(flatten)]
        run: RunArgument,
    },
    /// Say that another place is not this run's repository
    Part {
        /// An id from `triage repo`, or a run
        other: String,
        #[command(flatten)]
        run: RunArgument,
    },
}

#[derive(Clone)]
pub struct Priority(Option<Severity>);

fn priority(word: &str) -> anyhow::Result<Priority> {
    let choices = ["informational", "low", "medium", "high", "critical", "none"];
    Ok(Priority(match text::keyword(word).as_str() {
        "none" => None,
        level => Some(level.parse().map_err(|_| anyhow!(text::unknown("priority", word, choices)))?),
    }))
}

#[derive(Clone)]
pub struct Kind(Option<BlockerKind>);

fn kind(word: &str) -> anyhow::Result<Kind> {
    let choices = BlockerKind::VARIANTS.iter().copied().chain(["guess"]);
    Ok(Kind(match text::keyword(word).as_str() {
        "guess" => None,
        kind => Some(kind.parse().map_err(|_| anyhow!(text::unknown("kind", word, choices)))?),
    }))
}

pub fn run(session: &Session, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Set { fingerprint, state, note, receipt, priority, run } => {
            append(session, &run, &fingerprint, |run, decisions, record| {
                if let Some(id) = &receipt {
                    let of = session.evidence(id)?.receipt;
                    anyhow::ensure!(
                        decisions.receipts_of(&record.fingerprint).any(|it| it.id == *id),
                        "receipt {id} is of {} in {} ({})",
                        of.fingerprint,
                        of.repo,
                        text::path(&of.target)
                    );
                }
                let basis = Basis::of(record, run, &mut session.cited_code(run));
                let priority = priority.map(|priority| Act::Prioritize { priority: Some(priority) });
                Ok(priority
                    .into_iter()
                    .chain([Act::decide(state, basis, note.map(UntrustedText::from), receipt)])
                    .collect())
            })
        }
        Command::Note { fingerprint, text, run } => {
            append(session, &run, &fingerprint, |_, _, _| Ok(vec![Act::Note { note: text.into() }]))
        }
        Command::Priority { fingerprint, priority: Priority(priority), run } => {
            append(session, &run, &fingerprint, |_, _, _| Ok(vec![Act::Prioritize { priority }]))
        }
        Command::Blocker { fingerprint, number, clear, reopen, answer, kind, run } => {
            append(session, &run, &fingerprint, |_, _, record| {
                let blocker = number.checked_sub(1).and_then(|index| record.blockers().get(index));
                let has = text::count(record.blockers().len(), "blocker");
                let blocker = &blocker
                    .with_context(|| {
                        format!("there is no blocker {number}: {} has {has}", record.fingerprint)
                    })?
                    .text;
                let answer =
                    answer.map(|answer| Act::Answer { blocker: blocker.clone(), answer: answer.into() });
                Ok(answer
                    .into_iter()
                    .chain((clear || reopen).then(|| Act::Tick { blocker: blocker.clone(), cleared: clear }))
                    .chain(kind.map(|Kind(kind)| Act::Classify { blocker: blocker.clone(), kind }))
                    .collect())
            })
        }
        Command::Undo { fingerprint, run } => undo(session, &run.open(session)?, &fingerprint),
        Command::List { json, run } => list(session, &run.open(session)?, json),
        Command::Export { output, run } => export(session, &run.open(session)?, output.as_deref()),
        Command::Import { file, from_repo, run } => {
            let repository = session.repository(&run.open(session)?)?;
            let names: Vec<UntrustedText> = from_repo.into_iter().map(UntrustedText::from).collect();
            let imported = exchange::import(&session.store(), &repository, &file, &names)?;
            Ok([&imported.summary].into_iter().chain(&imported.conflicts).try_for_each(output::line)?)
        }
        Command::Repo { json, run } => repository::show(session, &run.open(session)?, json),
        Command::Join { other, run } => {
            repository::link(session, &run.open(session)?, &other, LinkKind::Joined)
        }
        Command::Part { other, run } => {
            repository::link(session, &run.open(session)?, &other, LinkKind::Parted)
        }
    }
}

fn append(
    session: &Session,
    run: &RunArgument,
    fingerprint: &str,
    acts: impl FnOnce(&Run, &Decisions, &Finding) -> anyhow::Result<Vec<Act>>,
) -> anyhow::Result<()> {
    let run = run.open(session)?;
    let decisions = known_decisions(session, &run)?;
    let record = find_record(&run, &decisions, fingerprint)?;
    store(session, &run, &decisions, &record.fingerprint, acts(&run, &decisions, record)?)
}

fn store(
    session: &Session,
    run: &Run,
    decisions: &Decisions,
    fingerprint: &UntrustedText,
    acts: Vec<Act>,
) -> anyhow::Result<()> {
    let acts = acts.into_iter().map(|act| (fingerprint.clone(), act)).collect();
    let entries = session.store().append(run, &decisions.repository, acts)?;
    Ok(entries.iter().try_for_each(|entry| {
        output::line(format_args!("{}: {}", entry.fingerprint, entry.act.describe()))
    })?)
}

/// It needs only a history, so it also reaches a record that the run does not have.
fn undo(session: &Session, run: &Run, fingerprint: &str) -> anyhow::Result<()> {
    let decisions = known_decisions(session, run)?;
    let Some(last) = decisions.of(&fingerprint.into()).standing_entries().next() else {
        anyhow::bail!("{}: nothing to undo", find_record(run, &decisions, fingerprint)?.fingerprint);
    };
    store(session, run, &decisions, &last.fingerprint, vec![Act::Undo { undoes: last.id.clone() }])
}

fn export(session: &Session, run: &Run, file: Option<&Path>) -> anyhow::Result<()> {
    let (store, repository) = (session.store(), session.repository(run)?);
    repository.questions().for_each(output::notice);
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return output::document(&exchange::write(&store, &repository)?, None);
    };
    destination::check(path, destination::Content::MergedHistory, session.data.as_deref())?;
    // Two exports at once would each drop the other's lines. The file itself is replaced, so its directory
    // is locked instead, where the file system allows that.
    let directory = std::path::absolute(path)?.parent().and_then(|directory| File::open(directory).ok());
    let _lock =
        directory.filter(|directory| directory.lock().or_log("lock the export's directory").is_some());
    output::document(&exchange::write_merged(&store, &repository, path)?, Some(path))
}

fn known_decisions(session: &Session, run: &Run) -> anyhow::Result<Decisions> {
    let decisions = session.decisions(run);
    decisions.repository.questions().for_each(output::notice);
    decisions.unavailable.clone().map_or(Ok(decisions), |why| Err(anyhow!(why)))
}

fn list(session: &Session, run: &Run, json: bool) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Listed<'a> {
        fingerprint: &'a UntrustedText,
        /// Null where this run has no such record.
        verdict: Option<VerdictKind>,
        #[serde(flatten)]
        decision: DecisionJson<'a>,
    }
    #[derive(Serialize)]
    struct Body<'a> {
        decisions: Vec<Listed<'a>>,
    }
    let decisions = known_decisions(session, run)?;
    if json {
        let listed = decisions.by_fingerprint.iter().map(|(fingerprint, decision)| Listed {
            fingerprint,
            verdict: run.record(fingerprint).map(Finding::kind),
            decision: DecisionJson::of(decision),
        });
        return Ok(output::json(&Body { decisions: listed.collect() })?);
    }
    let rows = decisions.by_fingerprint.iter().map(|(fingerprint, decision)| {
        [
            fingerprint.to_string(),
            match (run.record(fingerprint), decisions.carried.get(fingerprint)) {
                (Some(record), _) => record.standing(),
                (None, Some(carried)) => format!("not rechecked since {}", carried.since),
                (None, None) => "not in this run".into(),
            },
            decisions.label(fingerprint),
            decision.priority.map(|priority| priority.to_string()).unwrap_or_default(),
            decision
                .describe_conflict()
                .unwrap_or_else(|| decision.note.clone().unwrap_or_default().to_string()),
        ]
    });
    let head = ["FINGERPRINT", "VERDICT", "DECISION", "YOUR PRIORITY", "NOTE"].map(String::from);
    output::table(&[head].into_iter().chain(rows).collect::<Vec<_>>())?;
    Ok(decisions
        .progress(run.leads())
        .filter(|it| it.total > 0)
        .map_or(Ok(()), |it| output::line(format_args!("Leads: {it}")))?)
}
