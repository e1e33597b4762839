//! Format 1 stored everything under the repository's name alone, which mixed repositories of the same name. This
//! works out which of those decisions and receipts belong to the open run's repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::identity::plain_name;
use super::{Doubt, Identity, LinkKind, Owner, Registry, Relation, Repository};
use crate::audit::run::Run;
use crate::audit::run::locate::subdirectories;
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;

/// What a decision or a receipt of format 1 says about its repository.
#[derive(Clone, Debug)]
pub struct StoredByName {
    pub name: UntrustedText,
    pub commit: Option<Commit>,
    /// Only a receipt has one.
    pub target: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub name: UntrustedText,
    /// Commits, stored under this name, that seem to be those of another repository with the same name.
    foreign: Vec<Commit>,
    /// The operator has said that all of it is this repository's.
    is_joined: bool,
}

impl Repository {
    pub(super) fn collect_names(&mut self, run: &Run, registry: &Registry, root: &Path) {
        // Harnesses alone do not say which name they were stored under, so the run's own is always tried.
        let names: BTreeSet<&UntrustedText> =
            registry.names.iter().map(|it| &it.name).chain([&run.repo]).collect();
        for name in names {
            let owner = Owner::Name(name.clone());
            let stored: Vec<&StoredByName> = registry.names.iter().filter(|it| it.name == *name).collect();
            let commits = || stored.iter().filter_map(|it| it.commit.as_ref());
            let has_name = |member: &Identity| plain_name(member.name.raw()) == plain_name(name.raw());
            let was_renamed = |member: &Identity| {
                member.commit.as_ref().is_some_and(|audited| commits().any(|it| it.is(audited)))
                    && !root.join(name.raw()).exists()
            };
            match self.members.iter().find_map(|member| self.link_between(member, &owner)) {
                Some(LinkKind::Joined) => {
                    self.names.push(Name { name: name.clone(), foreign: Vec::new(), is_joined: true })
                }
                None if self.members.iter().any(|member| has_name(member) || was_renamed(member)) => {
                    let foreign = stored.iter().filter(|it| self.seems_foreign(it, run));
                    let foreign: Vec<Commit> = foreign.filter_map(|it| it.commit.clone()).collect();
                    if !foreign.is_empty() {
                        self.leave_undecided(owner, Doubt::NoEvidence);
                    }
                    if foreign.is_empty() || commits().any(|commit| !foreign.contains(commit)) {
                        self.names.push(Name { name: name.clone(), foreign, is_joined: false });
                    }
                }
                Some(LinkKind::Parted) | None => {}
            }
        }
    }

    /// Whether `stored` seems to belong to another repository. A receipt names its checkout, which is compared with
    /// ours. A decision has only a commit: it is foreign if the audited checkout lacks that commit, and no run in
    /// the same directory audited this repository at it.
    fn seems_foreign(&self, stored: &StoredByName, run: &Run) -> bool {
        let is_missing = |commit: &Commit| {
            self.identity.lacks(commit)
                && self.identity.holds(run.commit())
                && !self.has_sibling_run_at(run, commit)
        };
        match &stored.target {
            Some(target) => self.is_another_checkout(target),
            None => stored.commit.as_ref().is_some_and(is_missing),
        }
    }

    fn is_another_checkout(&self, directory: &Path) -> bool {
        directory.is_dir()
            && self.identity.relation(&Identity::of_directory(directory)) == Relation::Different
    }

    /// Whether a run in the same directory audited this repository at `commit`. The checkout may no longer have it,
    /// since a commit leaves the history when its branch is squashed or rebased.
    fn has_sibling_run_at(&self, run: &Run, commit: &Commit) -> bool {
        let siblings = run.location.runs_directory().map(subdirectories).unwrap_or_default();
        siblings.into_iter().map(|path| Run::load_metadata(&run.location.beside(path))).any(|sibling| {
            let identity = || Identity::of_run(&sibling, None);
            sibling.commit().is_some_and(|it| it.is(commit)) && self.relation(&identity()) == Relation::Same
        })
    }

    /// Whether something that `owner` stored for this commit, and for a receipt in this checkout, is ours.
    pub fn admits(&self, owner: &Owner, commit: Option<&Commit>, checkout: Option<&Path>) -> bool {
        let Owner::Name(name) = owner else { return true };
        self.names.iter().find(|it| it.name == *name).is_some_and(|Name { foreign, is_joined, .. }| {
            *is_joined
                || !(commit.is_some_and(|it| foreign.contains(it))
                    || checkout.is_some_and(|it| self.is_another_checkout(it)))
        })
    }
}
