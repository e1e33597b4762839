//! What one invocation works with: where runs are, where decisions go, and which checkout is the target.

mod repositories;

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use crate::audit::repository::{self, Registry, Repository};
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::{FINDINGS, is_run};
use crate::audit::run::locate::{Finder, Location};
use crate::audit::source::{NoTarget, Target};
use crate::base::text;
use crate::review::repro::{Archive, Evidence, Listing, ReceiptId, Subject};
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
        Evidence::read(self.data.as_deref(), receipt)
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
        let repository = &decisions.repository;
        let Listing { receipts, problems } = self.archive(repository).map(|it| it.list()).unwrap_or_default();
        decisions.carried =
            carried::find(&decisions.by_fingerprint, run, || self.history_in_known_directories(repository));
        Decisions { receipts, unreadable_receipts: problems, ..decisions }
    }
}

/// The record that the user named, or an error that suggests the nearest.
pub fn find_record<'a>(
    run: &'a Run,
    decisions: &'a Decisions,
    fingerprint: &str,
) -> anyhow::Result<&'a Finding> {
    decisions.record(run, &fingerprint.into()).ok_or_else(|| {
        let cause = match run.findings() {
            _ if run.candidates.contains(&fingerprint.into()) => {
                format!(
                    "\"{}\" is only a candidate in the ledger, and has no record",
                    text::one_line(fingerprint)
                )
            }
            Some(all) => {
                text::unknown("fingerprint", fingerprint, all.records.iter().map(|it| it.fingerprint.raw()))
            }
            None => run.why_no(FINDINGS),
        };
        anyhow!("{}: {cause}", run.name())
    })
}
