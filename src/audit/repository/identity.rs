//! The facts that say which repository a run audited, and how two sets of them compare.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::audit::run::Run;
use crate::audit::run::locate::checkout_of;
use crate::audit::run::source_ref::Commit;
use crate::audit::source::{Target, checkout, subdirectory};
use crate::base::text::{self, UntrustedText};

/// What was known about a run's repository when something was stored for it. The serde form is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// [`Run::repo`].
    pub name: UntrustedText,
    /// The metadata's `repo`, or else its `repository`.
    pub stated_name: Option<UntrustedText>,
    pub commit: Option<Commit>,
    /// The directory that holds the run and its siblings.
    pub runs_directory: Option<UntrustedText>,
    /// The metadata's `target`, if it is an absolute path.
    pub recorded_target: Option<UntrustedText>,
    /// The audited source, if it is on this machine.
    pub directory: Option<Directory>,
    pub git: Option<Git>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Directory {
    pub path: UntrustedText,
    /// The inode and the creation time, which a rename keeps and a new directory at the same path does not.
    inode: Option<(u64, u64)>,
}

/// The facts that are the same in every clone, and so can be shared with a team.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    pub remote: Option<UntrustedText>,
    pub first_commit: Option<Commit>,
    /// The audited directory, relative to the top of the checkout. Empty for the top itself.
    pub subdirectory: UntrustedText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Same,
    Unsure(Doubt),
    /// Nothing suggests that they are the same repository.
    Unrelated,
    /// git shows that they are different repositories.
    Different,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    #[strum(to_string = "they share history but have different remotes")]
    OtherRemote,
    #[strum(to_string = "the directory is the same but its history is not")]
    OtherHistory,
    #[strum(to_string = "they are alike, but no git history connects them")]
    NoEvidence,
}

impl Identity {
    /// `chosen_target` is the directory given with `--target`, if any.
    pub fn of_run(run: &Run, chosen_target: Option<&Path>) -> Self {
        let metadata = run.metadata();
        let recorded = metadata.and_then(|it| it.target.as_ref()).map(|it| it.raw().replace('\\', "/"));
        let is_absolute = |path: &String| path.starts_with(['/', '~']) || path.get(1..3) == Some(":/");
        let runs_directory = run.location.runs_directory().unwrap_or(&run.location.path);
        let source = Target::of(run, chosen_target).ok().map(|target| {
            target
                .root
                .join(subdirectory::audited(&target.root, run))
                .components()
                .collect::<std::path::PathBuf>()
        });
        Self {
            name: run.repo.clone(),
            stated_name: metadata.and_then(|it| it.repo.clone().or_else(|| it.repository.clone())),
            commit: run.commit().cloned(),
            runs_directory: Some(runs_directory.to_string_lossy().into()),
            recorded_target: recorded.filter(is_absolute).map(|path| path.trim_end_matches('/').into()),
            ..source.filter(|it| is_source_of(it, run)).map(|it| Self::of_directory(&it)).unwrap_or_default()
        }
    }

    /// `directory` is absolute, with symlinks resolved.
    pub fn of_directory(directory: &Path) -> Self {
        let inode = directory.metadata().ok().and_then(|info| {
            let created = info.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((info.ino(), u64::try_from(created.as_micros()).ok()?))
        });
        let git = checkout_of(directory).map(|top| {
            let checkout::Origin { remote, first_commit, .. } = checkout::origin(&top);
            let subdirectory = directory.strip_prefix(&top).unwrap_or(Path::new("")).to_string_lossy().into();
            Git { remote, first_commit, subdirectory }
        });
        Self {
            name: directory.file_name().unwrap_or_default().to_string_lossy().into(),
            directory: Some(Directory { path: directory.to_string_lossy().into(), inode }),
            git,
            ..Self::default()
        }
    }

    pub fn relation(&self, other: &Self) -> Relation {
        if self.is_same_audit(other) {
            return Relation::Same;
        }
        self.relation_by_git(other).unwrap_or_else(|| self.relation_by_place(other))
    }

    /// Whether both runs audited the same commit, lie in the same directory and recorded the same target.
    pub(super) fn is_same_audit(&self, other: &Self) -> bool {
        self.shares_commit(other)
            && both_equal(&self.runs_directory, &other.runs_directory)
            && self.recorded_target == other.recorded_target
    }

    /// Compares remotes and first commits. `None` unless both have a remote or both have a first commit.
    pub(super) fn relation_by_git(&self, other: &Self) -> Option<Relation> {
        let (ours, theirs) = self.git.as_ref().zip(other.git.as_ref())?;
        let remotes = ours.remote.as_ref().zip(theirs.remote.as_ref());
        let same_remote = remotes.map(|(ours, theirs)| ours == theirs);
        let same_history = ours.first_commit.as_ref().zip(theirs.first_commit.as_ref()).map(|(a, b)| a == b);
        // An alias in ~/.ssh/config changes only the host.
        let path = |remote: &UntrustedText| remote.raw().split_once('/').map(|(_, path)| path.to_owned());
        let is_alias = remotes.is_some_and(|(ours, theirs)| path(ours) == path(theirs));
        let same_directory = self.shares_directory(other);
        Some(match (same_remote, same_history) {
            (None, None) => return None,
            _ if ours.subdirectory != theirs.subdirectory && !same_directory => Relation::Different,
            (Some(true), _) | (None, Some(true)) => Relation::Same,
            (_, Some(false)) if same_directory => Relation::Unsure(Doubt::OtherHistory),
            (_, Some(false)) => Relation::Different,
            (Some(false), _) if same_directory => Relation::Same,
            (Some(false), Some(true)) if is_alias => Relation::Same,
            (Some(false), Some(true)) => Relation::Unsure(Doubt::OtherRemote),
            (Some(false), None) if is_alias || self.shares_commit(other) => {
                Relation::Unsure(Doubt::OtherRemote)
            }
            (Some(false), None) => Relation::Different,
        })
    }

    /// For when git cannot say: compares directories, audited commits, recorded targets and names.
    fn relation_by_place(&self, other: &Self) -> Relation {
        let same_name = plain_name(self.name.raw()) == plain_name(other.name.raw());
        let side_by_side = both_equal(&self.runs_directory, &other.runs_directory);
        let is_alike = same_name || side_by_side;
        // Two parts of one repository are audited at the same commit, too.
        let same_commit = self.shares_commit(other) && !self.is_next_to(other);
        let holds_other = || self.holds(other.commit.as_ref()) || other.holds(self.commit.as_ref());
        let is_same = match (&self.directory, &other.directory) {
            (Some(ours), Some(theirs)) => {
                let has_history = self.git.is_some() || other.git.is_some();
                ours.path == theirs.path || self.shares_directory(other) || (same_commit && has_history)
            }
            _ if same_commit => true,
            _ => match self.recorded_target.as_ref().zip(other.recorded_target.as_ref()) {
                // In a container every project has the same path.
                Some((ours, theirs)) if ours == theirs => is_alike && !self.states_another_name(other),
                Some(_) => false,
                None => same_name && side_by_side,
            },
        };
        match is_same || (is_alike && !self.is_next_to(other) && holds_other()) {
            true => Relation::Same,
            false if is_alike || both_equal(&self.recorded_target, &other.recorded_target) => {
                Relation::Unsure(Doubt::NoEvidence)
            }
            false => Relation::Unrelated,
        }
    }

    pub(super) fn shares_commit(&self, other: &Self) -> bool {
        self.commit.as_ref().zip(other.commit.as_ref()).is_some_and(|(ours, theirs)| ours.is(theirs))
    }

    fn shares_directory(&self, other: &Self) -> bool {
        self.directory.as_ref().zip(other.directory.as_ref()).is_some_and(|(ours, theirs)| {
            ours.inode.zip(theirs.inode).map_or(ours.path == theirs.path, |(ours, theirs)| ours == theirs)
        })
    }

    /// Whether the recorded targets are two directories with one parent, or one lies in the other.
    fn is_next_to(&self, other: &Self) -> bool {
        self.recorded_target.as_ref().zip(other.recorded_target.as_ref()).is_some_and(|(ours, theirs)| {
            let (ours, theirs) = (Path::new(ours.raw()), Path::new(theirs.raw()));
            ours != theirs
                && (ours.parent() == theirs.parent() || ours.starts_with(theirs) || theirs.starts_with(ours))
        })
    }

    fn states_another_name(&self, other: &Self) -> bool {
        self.stated_name.as_ref().zip(other.stated_name.as_ref()).is_some_and(|(ours, theirs)| {
            let (ours, theirs) = (plain_name(ours.raw()), plain_name(theirs.raw()));
            !ours.contains(&theirs) && !theirs.contains(&ours)
        })
    }

    fn checkout(&self) -> Option<&Path> {
        self.git.as_ref().and(self.directory.as_ref()).map(|directory| Path::new(directory.path.raw()))
    }

    /// Whether the checkout has this commit.
    pub fn holds(&self, commit: Option<&Commit>) -> bool {
        self.checkout().zip(commit).is_some_and(|(path, commit)| checkout::holds(path, commit))
    }

    /// Whether the checkout has a complete history without this commit.
    pub fn lacks(&self, commit: &Commit) -> bool {
        self.checkout().is_some_and(|path| checkout::lacks(path, commit))
    }

    /// Whether both are of one source directory and one directory of runs, at whatever commit.
    pub(super) fn is_same_place(&self, other: &Self) -> bool {
        let path = |identity: &Self| identity.directory.as_ref().map(|it| it.path.clone());
        (&self.runs_directory, &self.recorded_target, path(self))
            == (&other.runs_directory, &other.recorded_target, path(other))
    }

    /// "api (git.example.test/acme/api, /home/me/api)", as one safe line.
    pub fn describe(&self) -> String {
        let remote = self.git.as_ref().and_then(|git| git.remote.as_ref());
        let place = self.directory.as_ref().map(|it| &it.path).or(self.recorded_target.as_ref());
        let facts = remote.into_iter().chain(place.or(self.runs_directory.as_ref()));
        match facts.map(ToString::to_string).collect::<Vec<_>>().join(", ") {
            facts if facts.is_empty() => self.name.to_string(),
            facts => format!("{} ({facts})", self.name),
        }
    }

    /// What the decision store and the receipts are filed under.
    pub fn key(&self) -> UntrustedText {
        format!("id:{}", &text::sha256(serde_json::to_string(self).unwrap_or_default())[..32]).into()
    }
}

fn both_equal(ours: &Option<UntrustedText>, theirs: &Option<UntrustedText>) -> bool {
    ours.is_some() && ours == theirs
}

/// `shop` for `Shop`, `acme/shop` and `https://git.example.test/acme/shop.git`.
pub(super) fn plain_name(name: &str) -> String {
    // A run with no name at all is named by its directory's path.
    if name.starts_with('/') {
        return name.to_owned();
    }
    let last = name.trim().trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(name);
    last.strip_suffix(".git").unwrap_or(last).to_lowercase()
}

/// Whether `directory` really is what the run audited. A checkout may merely store other projects' runs, and `/app`
/// on this machine is not a container's `/app`.
fn is_source_of(directory: &Path, run: &Run) -> bool {
    let name = plain_name(&directory.file_name().unwrap_or_default().to_string_lossy());
    let recorded = run.metadata().and_then(|it| it.target.as_ref());
    let is_recorded = recorded.is_some_and(|it| Path::new(it.raw()) == directory);
    let is_kept_inside = run.location.path.ancestors().skip(1).take(3).any(|it| it == directory)
        && run.location.is_in_a_usual_place();
    name == plain_name(run.repo.raw())
        || is_kept_inside
        || run.commit().is_some_and(|commit| checkout::holds(directory, commit))
        || subdirectory::has_cited_files(directory, run).unwrap_or(is_recorded)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    #[test]
    fn the_repository_field_tells_runs_apart_and_renames_none() {
        let workspace = Workspace::new();
        let identity = |number: u8, repository: &str| {
            let metadata = serde_json::json!({"repository": repository, "target": "/in/a/container"});
            workspace.write(&format!("../project/run-{number}/run-metadata.json"), metadata.to_string());
            Identity::of_run(&workspace.run(&format!("../project/run-{number}")), None)
        };
        let shop = identity(1, "acme/shop");
        assert_eq!(shop.name.raw(), "project");
        assert_eq!(shop.relation(&identity(2, "Shop")), Relation::Same);
        assert_eq!(shop.relation(&identity(3, "/in/a/container")), Relation::Same);
        assert_eq!(shop.relation(&identity(4, "acme/blog")), Relation::Unsure(Doubt::NoEvidence));
    }
}
