//! What one invocation works with: where runs are, where decisions go, and which checkout is the target.

mod find;
mod matches;
mod repositories;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::find::{exact_record, find_among, find_fingerprint, find_record};
use crate::audit::repository::{self, Registry, Repository};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::is_run;
use crate::audit::run::locate::{Finder, Location};
use crate::audit::source::{NoTarget, Target};
use crate::review::aliases::ByRecord;
use crate::review::poc::{PocEvidence, PocStore, StoredPocs};
use crate::review::repro::{Archive, Evidence, ReceiptId, Subject};
use crate::review::standing::Earlier;
use crate::review::triage::basis::CitedCode;
use crate::review::triage::store::Store;
use crate::review::triage::{Decisions, carried};

#[derive(Clone, Debug)]
pub struct Session {
    pub finder: Finder,
    /// auditdeck's own data. `None` without a home directory.
    pub data: Option<PathBuf>,
    /// `--target`.
    pub chosen_target: Option<PathBuf>,
}

impl Session {
    /// The run that a `RUN` argument means.
    pub fn open(&self, argument: Option<&Path>) -> anyhow::Result<Run> {
        Ok(Run::load(&self.locate(argument)?.map_or_else(|| self.finder.require(argument), Ok)?))
    }

    /// `None` if no run is named and there is none yet.
    pub fn locate(&self, argument: Option<&Path>) -> anyhow::Result<Option<Location>> {
        if argument.is_some() { self.finder.resolve(argument) } else { repository::default_run(&self.finder) }
    }

    /// For runs other than the one that `--target` was given for.
    pub fn without_chosen_target(&self) -> Self {
        Self { chosen_target: None, ..self.clone() }
    }

    pub fn target(&self, run: &Run) -> Result<Target, NoTarget> {
        Target::of(run, self.chosen_target.as_deref())
    }

    /// Whether a resolved directory lies in the run's target or in any run, where auditdeck does not write.
    pub fn is_audited(&self, run: &Run, directory: &Path) -> bool {
        self.target(run).is_ok_and(|target| directory.starts_with(target.root))
            || directory.ancestors().any(is_run)
    }

    pub fn store(&self) -> Store {
        Store::in_directory(self.data.clone())
    }

    pub fn archive(&self, repository: &Repository) -> anyhow::Result<Archive> {
        Archive::of(self.data.as_deref(), repository)
    }

    pub fn evidence(&self, receipt: &ReceiptId) -> anyhow::Result<Evidence> {
        anyhow::ensure!(
            PocStore::locate(self.data.as_deref(), receipt).is_none(),
            "receipt {receipt} is a PoC's; `auditdeck poc run` repeats that, and `poc verify` compares"
        );
        Evidence::read(self.data.as_deref(), receipt)
    }

    /// `None` if the receipt is not a PoC's.
    pub fn poc_evidence(&self, receipt: &ReceiptId) -> Option<anyhow::Result<PocEvidence>> {
        PocStore::locate(self.data.as_deref(), receipt).map(|folder| PocStore::evidence(&folder))
    }

    /// Of either kind, even if it is damaged.
    pub fn receipt_folder(&self, receipt: &ReceiptId) -> anyhow::Result<PathBuf> {
        let data = self.data.as_deref();
        PocStore::locate(data, receipt).map_or_else(|| Evidence::locate(data, receipt), Ok)
    }

    /// A decision that cites it keeps its id.
    pub fn delete_receipt(&self, receipt: &ReceiptId) -> anyhow::Result<()> {
        PocStore::delete(&self.receipt_folder(receipt)?)
    }

    pub fn subject(&self, run: &Run, record: &Finding, repository: &Repository) -> anyhow::Result<Subject> {
        Subject::of(run, record, self.archive(repository)?, self.chosen_target.as_deref())
    }

    pub fn cited_code(&self, run: &Run) -> CitedCode {
        CitedCode::new(self.target(run).ok())
    }

    pub fn decisions(&self, run: &Run) -> Decisions {
        self.decisions_with(run, &mut self.cited_code(run))
    }

    /// For a caller that loads them again and again, and keeps the cited files.
    pub fn decisions_with(&self, run: &Run, code: &mut CitedCode) -> Decisions {
        let mut decisions = match self.repository(run) {
            Ok(repository) => Decisions::load(&self.store(), run, repository, code),
            Err(error) => {
                let repository = self.repository_in(run, &self.with_archives(Registry::default()));
                Decisions { repository, ..Decisions::unknown(error.to_string()) }
            }
        };
        decisions.carried = carried::find(&decisions, run, || self.other_runs(run, &decisions.repository));
        let listing = self.archive(&decisions.repository).map(|archive| archive.list()).unwrap_or_default();
        let pocs = Arc::new(self.pocs(run, &decisions));
        let receipts =
            ByRecord::new(listing.receipts, &decisions.aliases, |receipt| Some(&receipt.fingerprint));
        let unreadable_receipts = [&listing.problems[..], &pocs.unreadable_receipts].concat();
        Decisions { receipts, pocs, unreadable_receipts, ..decisions }
    }

    /// Without an archive there are none, and starting one tells the user why.
    pub fn pocs(&self, run: &Run, decisions: &Decisions) -> StoredPocs {
        let Ok(archive) = self.archive(&decisions.repository) else { return StoredPocs::default() };
        let records = decisions.records(run).map(|record| &record.fingerprint);
        StoredPocs::read(&PocStore::of(&archive), records, &decisions.aliases, run.commit())
    }

    /// Reads every earlier run of the repository.
    pub fn earlier(&self, run: &Run, decisions: &Decisions) -> Earlier {
        Earlier::among(self.other_runs(run, &decisions.repository), run)
    }
}
