//! What one invocation works with: where runs are, where decisions go, and which checkout is the target.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::anyhow;

use crate::audit::compare::Comparison;
use crate::audit::repository::{self, Identity, Registry, Relation, Repository};
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::{FINDINGS, is_run};
use crate::audit::run::locate::{Finder, Location};
use crate::audit::run::{Run, catalogue};
use crate::audit::source::{NoTarget, Target};
use crate::base::text;
use crate::review::repro::{Archive, Evidence, Listing, ReceiptId, Subject};
use crate::review::triage::basis::CitedCode;
use crate::review::triage::store::{Store, StoreError};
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
    pub fn is_audited(&self, run: &Run, folder: &Path) -> bool {
        self.target(run).is_ok_and(|target| folder.starts_with(target.root)) || folder.ancestors().any(is_run)
    }

    pub fn store(&self) -> Store {
        Store::in_folder(self.data.clone())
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
        decisions.carried = carried::find(&decisions.by_fingerprint, run, || self.nearby_history(repository));
        Decisions { receipts, unreadable_receipts: problems, ..decisions }
    }

    /// The facts about a run's repository. `--target` supplies them only where the run's own target cannot,
    /// since it may be a patched copy.
    pub fn identity(&self, run: &Run) -> Identity {
        let with = |chosen| Identity::of_run(run, Target::of(run, chosen).ok().as_ref());
        let own = with(None);
        let is_wanting = || own.directory.is_none() || run.commit().is_some_and(|commit| own.lacks(commit));
        let chosen = self.chosen_target.as_deref().filter(|_| is_wanting()).map(|chosen| with(Some(chosen)));
        chosen.filter(|it| own.directory.is_none() || it.holds(run.commit())).unwrap_or(own)
    }

    /// Every owner of decisions or receipts.
    pub fn registry(&self) -> Result<Registry, StoreError> {
        Ok(self.with_archives(self.store().registry()?))
    }

    fn with_archives(&self, mut registry: Registry) -> Registry {
        Archive::add_owners(self.data.as_deref(), &mut registry);
        registry
    }

    pub fn repository(&self, run: &Run) -> Result<Repository, StoreError> {
        Ok(self.repository_in(run, &self.registry()?))
    }

    fn repository_in(&self, run: &Run, registry: &Registry) -> Repository {
        Repository::of(run, self.identity(run), registry, &self.finder.root)
    }

    /// How another run stands to the repository of `run`. An unreadable store only hides the operator's links.
    pub fn relation(&self, run: &Run, other: &Run) -> Relation {
        let repository = self.repository_in(run, &self.registry().unwrap_or_default());
        repository.relation(&self.without_chosen_target().identity(other))
    }

    /// Fails where an unreadable file would make every record look new or gone.
    pub fn comparison(&self, old: Run, new: Run) -> anyhow::Result<Comparison> {
        let is_across_repositories = self.relation(&new, &old) != Relation::Same;
        Ok(Comparison { is_across_repositories, ..Comparison::of(old, new)? })
    }

    pub fn compare(&self, old: Run, new: Run) -> Result<Comparison, String> {
        self.comparison(old, new).map_err(|error| format!("{error:#}"))
    }

    /// Every run of the repository that `run` belongs to, and those that only may be.
    pub fn history(&self, run: &Run) -> History {
        let repository = self.repository_in(run, &self.registry().unwrap_or_default());
        self.history_among(&repository, self.finder.all(Some(&run.location)))
    }

    /// The repository's runs in the directories where it is known to have any, oldest first.
    fn nearby_history(&self, repository: &Repository) -> Vec<Run> {
        let directories: BTreeSet<_> =
            repository.members.iter().filter_map(|it| it.runs_directory.as_ref()).collect();
        let locations = directories.into_iter().flat_map(|it| self.finder.runs_in(Path::new(it.raw())));
        self.history_among(repository, locations.collect()).runs
    }

    fn history_among(&self, repository: &Repository, locations: Vec<Location>) -> History {
        let (mut history, plain) = (History::default(), self.without_chosen_target());
        for other in locations.iter().map(Run::load) {
            match repository.relation(&plain.identity(&other)) {
                _ if repository.is_of(&other) => history.runs.push(other),
                Relation::Same => history.runs.push(other),
                Relation::Unsure(doubt) => {
                    let path = &other.location.path;
                    history.questions.push(format!(
                        "{} is left out, because it may be of another repository: {doubt}. {}",
                        text::path(path),
                        repository.how_to_settle(&path.to_string_lossy())
                    ));
                }
                Relation::Unrelated | Relation::Different => {}
            }
        }
        history
            .runs
            .sort_by_key(|run| (run.number(), run.inventory().last_change(), run.location.path.clone()));
        history
    }

    /// Gives the listings of one repository one label.
    pub fn label(&self, listings: &mut [catalogue::Listing]) {
        repository::label(listings, &self.registry().unwrap_or_default(), &self.finder.root);
    }
}

/// The runs of one repository.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<Run>,
    /// For each run that may belong too, a safe sentence with the commands that settle it.
    pub questions: Vec<String>,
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
