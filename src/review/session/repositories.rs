//! Which repository a run audited, and which other runs audited the same one.

use std::collections::BTreeSet;
use std::path::Path;

use super::Session;
use crate::audit::compare::Comparison;
use crate::audit::repository::{self, Identity, Registry, Relation, Repository};
use crate::audit::run::locate::Location;
use crate::audit::run::{Run, catalogue};
use crate::base::text;
use crate::review::repro::Archive;
use crate::review::triage::store::StoreError;

impl Session {
    /// The facts about a run's repository. `--target` supplies them only where the run's own target cannot,
    /// since it may be a patched copy.
    pub fn identity(&self, run: &Run) -> Identity {
        let own = Identity::of_run(run, None);
        let is_insufficient =
            || own.directory.is_none() || run.commit().is_some_and(|commit| own.lacks(commit));
        let chosen = self
            .chosen_target
            .as_deref()
            .filter(|_| is_insufficient())
            .map(|chosen| Identity::of_run(run, Some(chosen)));
        chosen.filter(|it| own.directory.is_none() || it.holds(run.commit())).unwrap_or(own)
    }

    /// Every owner of decisions or receipts.
    pub fn registry(&self) -> Result<Registry, StoreError> {
        Ok(self.with_archives(self.store().registry()?))
    }

    pub(super) fn with_archives(&self, mut registry: Registry) -> Registry {
        Archive::add_owners(self.data.as_deref(), &mut registry);
        registry
    }

    pub fn repository(&self, run: &Run) -> Result<Repository, StoreError> {
        Ok(self.repository_in(run, &self.registry()?))
    }

    pub(super) fn repository_in(&self, run: &Run, registry: &Registry) -> Repository {
        Repository::of(run, self.identity(run), registry, &self.finder.root)
    }

    /// Whether `other` audited the same repository as `run`. If the store is unreadable, joins and parts are
    /// ignored.
    pub fn relation(&self, run: &Run, other: &Run) -> Relation {
        let repository = self.repository_in(run, &self.registry().unwrap_or_default());
        repository.relation(&self.without_chosen_target().identity(other))
    }

    /// Fails where an unreadable file would make every record look new or gone.
    pub fn comparison(&self, old: Run, new: Run) -> anyhow::Result<Comparison> {
        let is_across_repositories = self.relation(&new, &old) != Relation::Same;
        Ok(Comparison { is_across_repositories, ..Comparison::of(old, new)? })
    }

    /// Every run of the repository that `run` belongs to, and those that only may be.
    pub fn history(&self, run: &Run) -> History {
        let repository = self.repository_in(run, &self.registry().unwrap_or_default());
        self.history_among(&repository, self.finder.all(Some(&run.location)))
    }

    /// The repository's other runs in the directories where it is known to have any, oldest first.
    pub(super) fn other_runs(&self, run: &Run, repository: &Repository) -> Vec<Run> {
        let directories: BTreeSet<_> =
            repository.members.iter().filter_map(|it| it.runs_directory.as_ref()).collect();
        let locations = directories.into_iter().flat_map(|it| self.finder.runs_in(Path::new(it.raw())));
        self.history_among(repository, locations.filter(|it| it.path != run.location.path).collect()).runs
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
