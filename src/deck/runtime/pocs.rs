//! Reads, starts and runs PoCs for the app, away from the loop's thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Outbox;
use super::jobs::Snapshot;
use crate::base::text::UntrustedText;
use crate::deck::app::event::{Content, Event};
use crate::deck::app::pocs::{Order, Step, Task};
use crate::review::poc::{
    Place, Poc, PocEvidence, PocStore, Progress, Purpose, Replace, Runner, Site, StoredPocs,
};
use crate::review::repro::{Clearance, ReceiptId};
use crate::review::session::{Session, exact_record};
use crate::sandbox::Choices;
use crate::sandbox::trial::Cancel;

/// Changes whenever a file at the top of a stored PoC's folder does, as when another editor saves it.
pub fn stamp(pocs: &StoredPocs) -> Option<SystemTime> {
    let folders = pocs.states.values().filter_map(|state| state.folder.clone());
    let with_files = |folder: PathBuf| {
        let files = std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.chain([folder])
    };
    folders.flat_map(with_files).filter_map(|path| path.symlink_metadata().ok()?.modified().ok()).max()
}

pub fn commands(folder: &Path) -> Result<Content> {
    let mut outline = Poc::load(folder)?.outline();
    outline.field("Folder", crate::base::text::path(folder));
    Ok(Content::Outline(outline))
}

pub fn runs(session: &Session, id: &ReceiptId, before: Option<&ReceiptId>) -> Result<Content> {
    let read = |id: &ReceiptId| {
        let folder = PocStore::locate(session.data.as_deref(), id)
            .with_context(|| format!("there is no receipt {id}"))?;
        PocStore::evidence(&folder).map(Box::new)
    };
    Ok(Content::PocRuns { shown: read(id)?, before: before.map(read).transpose()? })
}

impl Snapshot {
    /// Creates the record's PoC if it has none, and lists its files.
    pub fn start_poc(&self, record: UntrustedText, copy_of: Option<&Path>) -> Result<Event> {
        let store = PocStore::of(&self.session.archive(&self.decisions.repository)?);
        if let Some(other) = copy_of {
            store.add(&Poc::load(other)?, &record, Replace::Never)?;
        }
        let finding = exact_record(&self.run, &self.decisions, &record)?;
        let started = store.start(&self.run, finding, &self.session.target(&self.run)?)?;
        let (folder, files) = (started.folder, started.files_to_edit);
        Ok(Event::PocStarted { record, folder, files })
    }

    pub fn plan_pocs(&self, records: Vec<UntrustedText>, task: Task) -> Result<Order> {
        let first =
            exact_record(&self.run, &self.decisions, records.first().context("no record has a PoC")?)?;
        let subject = self.session.subject(&self.run, first, &self.decisions.repository)?;
        let (site, store) = (Site::of(&subject, Choices::default()), PocStore::of(&subject.archive));
        let load = |record| {
            let folder = store.find(record).with_context(|| format!("{record} has no PoC"))?;
            Poc::load(&folder)?.naming(record)
        };
        let pocs = records.iter().map(load).collect::<Result<Vec<_>>>()?;
        let (source, fixed) = match task {
            Task::Run => (site.source(None)?, None),
            Task::CheckFix => {
                (site.source(Some(&Place::Commit))?, Some(site.source(Some(&Place::Worktree))?))
            }
        };
        let proven = site.prove(&pocs[0].spec, &source)?;
        let (proof, clearance) = (proven.proof().clone(), Clearance::of(&proven));
        Ok(Order { records, pocs, site, source, fixed, proof, clearance })
    }
}

/// The thread that runs a batch.
pub struct RunningBatch {
    cancel: Cancel,
    thread: JoinHandle<()>,
}

impl RunningBatch {
    pub(super) fn start(
        order: Arc<Order>,
        accept_weaker_limits: bool,
        snapshot: Snapshot,
        outbox: Outbox,
    ) -> Self {
        let cancel = Cancel::default();
        let own_cancel = cancel.clone();
        let thread = thread::spawn(move || {
            let Snapshot { session, run, decisions } = &snapshot;
            let report = |progress: Progress| match progress {
                Progress::Trials { poc, done, all } => {
                    outbox.send(Event::PocAdvanced(poc, Step::Trials { done, all }))
                }
                Progress::Ran { result: Ok(evidence), .. }
                    if evidence.receipt.purpose == Purpose::BeforeFix => {}
                Progress::Ran { poc, result } => {
                    // The verdict has to be known before the row stops saying that it runs.
                    outbox
                        .send(Event::Pocs(run.location.path.clone(), Arc::new(session.pocs(run, decisions))));
                    outbox.send(Event::PocAdvanced(poc, last_step(result)));
                }
            };
            let site = Site { accept_weaker_limits, ..order.site.clone() };
            let runner = Runner::new(&site, own_cancel, &report);
            match &order.fixed {
                Some(fixed) => drop(runner.verify(&order.pocs, &order.source, fixed)),
                None => drop(runner.run(&order.pocs, &order.source)),
            }
            // Two threads may have sent their listings out of order.
            outbox.send(Event::Pocs(run.location.path.clone(), Arc::new(session.pocs(run, decisions))));
            outbox.send(Event::PocsEnded);
        });
        Self { cancel, thread }
    }

    pub fn stop(&self) {
        self.cancel.cancel();
    }

    /// Returns once every sandbox has ended and its files are removed.
    pub fn end(self) {
        self.stop();
        if self.thread.join().is_err() {
            tracing::warn!("the thread of a batch of PoCs panicked");
        }
    }
}

fn last_step(result: &Result<PocEvidence>) -> Step {
    match result {
        Ok(PocEvidence { receipt, folder: Some(_), .. }) => Step::Ended(receipt.id.clone()),
        Ok(PocEvidence { receipt, .. }) => {
            Step::Failed(receipt.notes.last().map(ToString::to_string).unwrap_or_default())
        }
        Err(why) => Step::Failed(format!("{why:#}")),
    }
}
