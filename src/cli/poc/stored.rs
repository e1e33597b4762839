//! `poc add`, `poc list` and `poc export`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::base::text::{self, UntrustedText};
use crate::cli::{RunArgument, decisions_or_warn, output};
use crate::review::export::destination::{self, Content};
use crate::review::poc::{
    FixOutcome, Poc, PocState, PocStore, Purpose, Replace, StoredPocs, Strength, Verdict,
};
use crate::review::repro::ReceiptId;
use crate::review::session::{Session, find_record};

#[derive(clap::Args)]
pub struct Add {
    /// The record, or a unique part of its fingerprint [default: the one that poc.toml names]
    #[arg(long)]
    fingerprint: Option<String>,
    /// Replace the PoC that the record has
    #[arg(long)]
    force: bool,
    /// A PoC's folder, or a folder of such folders
    dir: PathBuf,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(clap::Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(clap::Args)]
pub struct Export {
    /// Replace the folders there that differ
    #[arg(long)]
    force: bool,
    /// Where to put a folder for each PoC
    dir: PathBuf,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(Serialize)]
struct Listing {
    pocs: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    fingerprint: UntrustedText,
    path: Option<PathBuf>,
    verdict: Option<Verdict>,
    strength: Option<Strength>,
    reason: Option<UntrustedText>,
    receipt: Option<ReceiptId>,
    /// The PoC has been edited since that verdict.
    out_of_date: bool,
    /// The last check of a fix, if the PoC is unchanged since.
    fix: Option<FixOutcome>,
    /// Why the PoC cannot be read.
    problem: Option<UntrustedText>,
}

fn replace(is_forced: bool) -> Replace {
    if is_forced { Replace::Always } else { Replace::Never }
}

pub fn add(session: &Session, arguments: &Add) -> Result<()> {
    let pocs = Poc::load_all(&arguments.dir)?;
    ensure!(
        arguments.fingerprint.is_none() || pocs.len() == 1,
        "--fingerprint is for one PoC, and these are {}",
        pocs.len()
    );
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let store = PocStore::of(&session.archive(&decisions.repository)?);
    let record_of = |poc: &Poc| {
        let named =
            arguments.fingerprint.as_deref().or(poc.spec.fingerprint.as_ref().map(UntrustedText::raw));
        let named = named.context("it has no `fingerprint`; add one, or give --fingerprint");
        named.and_then(|it| find_record(&run, &decisions, it)).with_context(|| text::path(&poc.path))
    };
    let records: Vec<_> = pocs.iter().map(record_of).collect::<Result<_>>()?;
    for (poc, record) in pocs.iter().zip(records) {
        let folder = match super::draft_folder(&record.fingerprint) {
            Some(draft) => {
                poc.naming(&record.fingerprint)?.files.put(&draft, Replace::Always).map(|()| draft)
            }
            None => store.add(poc, &record.fingerprint, replace(arguments.force)),
        }?;
        output::line(format_args!("{}: {}", record.fingerprint, text::path(&folder)))?;
    }
    Ok(())
}

impl Row {
    fn of((fingerprint, state): (UntrustedText, PocState)) -> Self {
        let verdict = state.verdict.as_ref();
        let fix = state.current_fix().and_then(|it| match it.purpose {
            Purpose::AfterFix { outcome, .. } => Some(outcome),
            _ => None,
        });
        Self {
            fingerprint,
            verdict: verdict.map(|it| it.verdict),
            strength: verdict.map(|it| it.strength),
            reason: verdict.map(|it| it.reason.clone()),
            receipt: verdict.map(|it| it.id.clone()),
            out_of_date: verdict.is_some_and(|it| state.is_outdated(it)),
            fix,
            problem: state.digest.clone().and_then(Result::err),
            path: state.folder,
        }
    }

    fn cells(&self) -> [String; 4] {
        let verdict = match (&self.problem, self.verdict) {
            (Some(_), _) => "unreadable".into(),
            (None, None) => "not run".into(),
            (None, Some(verdict)) if self.out_of_date => format!("{verdict} (out of date)"),
            (None, Some(verdict)) => verdict.to_string(),
        };
        let or_dash = |it: Option<String>| it.unwrap_or("-".into());
        [
            verdict,
            or_dash(self.strength.map(|it| it.to_string())),
            or_dash(self.fix.map(|it| it.to_string())),
            self.fingerprint.to_string(),
        ]
    }
}

pub fn list(session: &Session, arguments: &List) -> Result<()> {
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let store = PocStore::of(&session.archive(&decisions.repository)?);
    // A PoC outlives its record, so those of earlier runs are listed too.
    let stored: Vec<_> =
        store.folders().iter().filter_map(|it| Poc::load(it).ok()?.spec.fingerprint).collect();
    let records = run.findings().into_iter().flat_map(|it| &it.records).map(|it| &it.fingerprint);
    let mut states =
        StoredPocs::read(&store, records.chain(&stored), &decisions.aliases, run.commit()).states;
    states.retain(|fingerprint, state| state.folder.is_some() || run.record(fingerprint).is_some());
    let pocs: Vec<_> = states.into_iter().map(Row::of).collect();
    if arguments.json {
        return Ok(output::json(&Listing { pocs })?);
    }
    if pocs.is_empty() {
        output::notice("no PoCs; `auditdeck poc new FINGERPRINT` starts one");
        return Ok(());
    }
    pocs.iter().filter_map(|it| it.problem.as_ref()).for_each(output::notice);
    let head = ["VERDICT", "STRENGTH", "FIX", "FINGERPRINT"].map(Into::into);
    Ok(output::table(&Vec::from_iter([head].into_iter().chain(pocs.iter().map(Row::cells))))?)
}

pub fn export(session: &Session, arguments: &Export) -> Result<()> {
    let run = arguments.run.open(session)?;
    let store = PocStore::of(&session.archive(&decisions_or_warn(session, &run).repository)?);
    let pocs: Vec<_> = store.folders().iter().map(|it| Poc::load(it)).collect::<Result<_>>()?;
    ensure!(!pocs.is_empty(), "there are no PoCs; `auditdeck poc new FINGERPRINT` starts one");
    let places: Vec<_> =
        pocs.iter().map(|it| arguments.dir.join(it.path.file_name().unwrap_or_default())).collect();
    let is_free = |place: &PathBuf| destination::check(place, Content::Document, session.data.as_deref());
    places.iter().chain([&arguments.dir]).try_for_each(is_free)?;
    std::fs::create_dir_all(&arguments.dir).with_context(|| text::path(&arguments.dir))?;
    for (poc, place) in pocs.iter().zip(places) {
        poc.files.put(&place, replace(arguments.force))?;
        output::line(text::path(&place))?;
    }
    Ok(())
}
