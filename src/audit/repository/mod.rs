//! Which stored decisions and receipts belong to the repository that a run audited.
//!
//! Everything is stored under the [`Identity`] of the run that was open at the time. A [`Repository`] is the
//! set of stored identities that are the same repository as the run's. Nothing stored is ever moved or
//! merged, so a wrong match can always be undone.

mod current;
mod groups;
mod identity;
mod names;
mod registry;

use std::path::Path;

pub use self::current::default_run;
pub use self::groups::label;
pub use self::identity::{Doubt, Git, Identity, Relation};
pub use self::names::StoredByName;
pub use self::registry::{Link, LinkKind, Owner, Registry};
use crate::audit::run::Run;
use crate::base::text::{self, UntrustedText};

#[derive(Clone, Debug, Default)]
pub struct Repository {
    /// The open run's identity, under which anything new is stored.
    pub identity: Identity,
    /// A name that stays the same however the metadata spells it.
    pub name: UntrustedText,
    /// The identities that are this repository, the run's own first.
    pub members: Vec<Identity>,
    /// The names under which format 1 stored things for this repository.
    names: Vec<names::Name>,
    /// Owners that may be this repository. What they have stored is not applied.
    pub undecided: Vec<(Owner, Doubt)>,
    /// The target directory has been replaced by another repository since this audit.
    pub target_was_replaced: bool,
    /// The run's directory, for the commands that messages suggest.
    run_path: UntrustedText,
    links: Vec<Link>,
}

impl Repository {
    /// `root` is the directory under which runs are filed by their repository's name.
    pub fn of(run: &Run, identity: Identity, registry: &Registry, root: &Path) -> Self {
        // If another repository now lies at the target's path, the identity stored for this audit still holds.
        let stored_for_audit = registry.identities.iter().find(|stored| {
            stored.is_same_audit(&identity)
                && stored.relation_by_git(&identity) == Some(Relation::Different)
                && identity.commit.as_ref().is_some_and(|commit| identity.lacks(commit))
        });
        let identity = stored_for_audit.cloned().unwrap_or(identity);
        let mut repository = Self {
            name: stable_name(run, &identity),
            members: vec![identity.clone()],
            identity,
            target_was_replaced: stored_for_audit.is_some(),
            run_path: run.location.path.to_string_lossy().into(),
            links: registry.links.clone(),
            ..Self::default()
        };
        repository.collect_members(registry);
        repository.collect_names(run, registry, root);
        for stored in &registry.identities {
            if let Relation::Unsure(doubt) = repository.relation(stored) {
                repository.leave_undecided(Owner::of(stored), doubt);
            }
        }
        repository
    }

    /// Adds each stored identity that is the same as a member, and each that the operator joined to one.
    fn collect_members(&mut self, registry: &Registry) {
        // Matches form chains: A is the same as B, and B as C. Each match is also compared with the start of
        // its chain, so that a B without git facts cannot connect an A and a C that git tells apart.
        let mut pending = vec![(self.identity.clone(), self.identity.clone())];
        while let Some((member, start)) = pending.pop() {
            let matching = registry.identities.iter().filter(|stored| {
                !self.members.contains(stored)
                    && member.relation(stored) == Relation::Same
                    && (member == start
                        || start.relation_by_git(stored).is_none_or(|it| it == Relation::Same))
            });
            let joined = registry.links.iter().filter_map(|link| link.joined_to(&member));
            // An identity that the operator joined starts a new chain.
            let joined = joined.map(|identity| (identity, identity));
            let found: Vec<_> = matching.map(|stored| (stored, &start)).chain(joined).collect();
            for (stored, start) in found {
                if !self.members.contains(stored) && !self.is_parted_from(&Owner::of(stored)) {
                    self.members.push(stored.clone());
                    pending.push((stored.clone(), start.clone()));
                }
            }
        }
    }

    fn leave_undecided(&mut self, owner: Owner, doubt: Doubt) {
        if !self.undecided.iter().any(|(known, _)| known.is_same_place(&owner)) {
            self.undecided.push((owner, doubt));
        }
    }

    /// The operator's latest `triage join` or `triage part` of the two.
    fn link_between(&self, identity: &Identity, owner: &Owner) -> Option<LinkKind> {
        self.links.iter().rev().find(|link| link.connects(identity, owner)).map(|link| link.kind)
    }

    fn is_parted_from(&self, owner: &Owner) -> bool {
        self.link_between(&self.identity, owner) == Some(LinkKind::Parted)
    }

    /// Whether this value was built for `run`.
    pub fn is_of(&self, run: &Run) -> bool {
        Path::new(self.run_path.raw()) == run.location.path
    }

    /// Whether another run's identity, stored or not, is this repository.
    pub fn relation(&self, other: &Identity) -> Relation {
        let is_same_as = |member: &Identity| member.relation(other) == Relation::Same;
        match self.identity.relation(other) {
            _ if self.is_parted_from(&Owner::of(other)) => Relation::Different,
            _ if self.members.contains(other) => Relation::Same,
            Relation::Unsure(Doubt::NoEvidence) | Relation::Unrelated
                if self.members.iter().any(is_same_as) =>
            {
                Relation::Same
            }
            _ if self.link_between(&self.identity, &Owner::of(other)) == Some(LinkKind::Joined) => {
                Relation::Same
            }
            relation => relation,
        }
    }

    /// Everything that this repository's decisions and receipts are stored under, the run's own identity first.
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        let names = self.names.iter().map(|it| Owner::Name(it.name.clone()));
        self.members.iter().map(Owner::of).chain(names)
    }

    /// For each owner that may be this repository, a safe sentence with the commands that settle it.
    pub fn questions(&self) -> impl Iterator<Item = String> {
        self.undecided.iter().map(|(owner, doubt)| {
            format!(
                "decisions or receipts of {} are not applied, because it may be another repository: {doubt}. {}",
                owner.describe(),
                self.how_to_settle(&owner.id())
            )
        })
    }

    /// `other` is an owner's id or a run's path.
    pub fn how_to_settle(&self, other: &str) -> String {
        let quoted = |word: &str| text::one_line(&shell_words::quote(word)).into_owned();
        format!(
            "If it is this one, run `auditdeck triage join {} {}`; if not, the same with `part`",
            quoted(other),
            quoted(self.run_path.raw())
        )
    }
}

/// For a run under the root, the name of its repository's directory there. Otherwise the name that git gives, if
/// any, since the metadata's `repo` is spelled differently from run to run.
fn stable_name(run: &Run, identity: &Identity) -> UntrustedText {
    let last_part = |name: &str| name.trim_end_matches('/').rsplit('/').next().unwrap_or(name).to_owned();
    match identity.git.as_ref().zip(identity.directory.as_ref()) {
        _ if run.location.names_repository() => run.repo.clone(),
        Some((Git { remote, subdirectory, .. }, directory)) => {
            let checkout =
                last_part(directory.path.raw().strip_suffix(subdirectory.raw()).unwrap_or_default());
            // A remote is kept in lower case, and a checkout usually has its name with the capitals.
            let of_remote = remote.as_ref().map(|it| last_part(it.raw()));
            let name = of_remote.filter(|it| !it.eq_ignore_ascii_case(&checkout)).unwrap_or(checkout);
            format!("{name}/{}", subdirectory.raw()).trim_end_matches('/').into()
        }
        None => last_part(run.repo.raw().trim_end_matches(".git")).into(),
    }
}
