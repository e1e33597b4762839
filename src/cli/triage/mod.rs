//! `triage`: decisions from the command line. Success is reported only once a change is on disk.

mod answers;
mod arguments;
mod matches;
mod repository;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde::Serialize;

pub use self::arguments::Command;
use self::arguments::{Kind, Priority};
use super::{RunArgument, output};
use crate::audit::repository::LinkKind;
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::review::export::destination;
use crate::review::export::json::DecisionJson;
use crate::review::repro::ReceiptId;
use crate::review::session::{Session, find_fingerprint, find_record};
use crate::review::triage::basis::Basis;
use crate::review::triage::entry::{Act, State};
use crate::review::triage::{Decisions, exchange};

pub fn run(session: &Session, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Set { fingerprint, state, note, receipt, priority, run } => {
            append(session, &run, &fingerprint, |run, decisions, record| {
                if let Some(id) = &receipt {
                    let owner = owner_of(session, id)?;
                    let is_own = decisions.receipt_lines(&record.fingerprint).iter().any(|(it, _)| it == id);
                    anyhow::ensure!(is_own, "receipt {id} is of {owner}");
                }
                if state == State::AskOwner && decisions.of(&record.fingerprint).state == State::Reproduced {
                    output::notice("this replaces `reproduced`; `triage ask` would have kept it");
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
        Command::Assign { fingerprint, name, run } => {
            append(session, &run, &fingerprint, |_, _, _| Ok(vec![Act::assign(&name)]))
        }
        Command::Ask { fingerprint, withdraw, run } => {
            append(session, &run, &fingerprint, |_, decisions, record| {
                anyhow::ensure!(
                    !withdraw || decisions.of(&record.fingerprint).state != State::AskOwner,
                    "{} waits because its decision is ask-owner; `triage set` makes another",
                    record.fingerprint
                );
                Ok(vec![Act::Ask { waiting: !withdraw }])
            })
        }
        Command::Matches { json, run } => matches::list(session, &run.open(session)?, json),
        Command::Match { fingerprint, earlier, no, run } => {
            matches::answer(session, &run.open(session)?, &fingerprint, earlier.as_deref(), !no)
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
        Command::Answers(arguments) => answers::run(session, &arguments),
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

/// Reads the whole receipt, so that a damaged one is never cited.
fn owner_of(session: &Session, id: &ReceiptId) -> anyhow::Result<String> {
    if let Some(evidence) = session.poc_evidence(id) {
        let of = evidence?.receipt;
        let record = of.fingerprint.map_or("a PoC that names no record".into(), |it| it.to_string());
        let run = of.run.map_or("no run".into(), |it| it.to_string());
        return Ok(format!("{record} in {run} ({})", text::path(&of.target)));
    }
    let of = session.evidence(id)?.receipt;
    Ok(format!("{} in {} ({})", of.fingerprint, of.repo, text::path(&of.target)))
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
    let whole = find_fingerprint(run, &decisions, fingerprint)?.unwrap_or_else(|| fingerprint.into());
    let Some(last) = decisions.of(&whole).counted_entries().next() else {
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
                (Some(record), _) => record.verdict_label(),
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
