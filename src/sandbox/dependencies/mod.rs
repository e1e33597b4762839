//! Finds a target's prepared dependencies in the cache, for a launch to mount. `prepare` puts them there.
//!
//! Mount points and variables come from the ecosystem's definition, so the cache cannot choose either.

mod fingerprint;
mod tested;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

pub(super) use self::fingerprint::fingerprint;
pub use self::tested::{TestRun, Tested};
use crate::base::files::{self, OpenDirectory};
use crate::base::{paths, text};
use crate::sandbox::ecosystem::paths::{dir_of, in_source, normalise};
use crate::sandbox::ecosystem::{Ecosystem, Lock, Part, Suite};
use crate::sandbox::types::{Additions, Cache, Environment, Placed, Rebuild, Toolchain};

/// Format 1 had only `files`, and nothing in it was built.
pub const FORMAT: u32 = 2;
pub const CURRENT: &str = "current";
pub const RECORD: &str = "record.json";

const MAX_RECORD_BYTES: u64 = 1 << 20;

/// What was fetched for one ecosystem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies {
    pub ecosystem: Ecosystem,
    pub prepared_at: jiff::Timestamp,
    pub locks: Vec<Lock>,
}

impl fmt::Display for Dependencies {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ecosystem, at) = (self.ecosystem, self.prepared_at.strftime("%Y-%m-%d %H:%M:%S UTC"));
        write!(formatter, "{ecosystem} at {}, prepared {at}", ecosystem.mount_point().display())
    }
}

impl Dependencies {
    /// The usual shell command that runs the target's tests with these.
    pub fn test_line(&self) -> String {
        let definition = self.ecosystem.definition();
        let lock = self.locks.first().filter(|_| definition.tests_run_beside_lock);
        Suite::in_dir(lock.map_or(Path::new(""), |lock| dir_of(&lock.path)), [definition.test_command])
            .0
            .concat()
    }
}

/// `record.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub target: PathBuf,
    /// What did the fetching.
    pub toolchain: Option<Toolchain>,
    /// The lock files that the user chose, if any.
    pub named: Vec<PathBuf>,
    /// The optional sets of dependencies that the user chose, if any.
    #[serde(default)]
    pub with: Vec<String>,
    /// The places below `/src` that have a [`Part::Packages`].
    #[serde(default)]
    pub packages: Vec<PathBuf>,
    /// Present if [`Part::Project`] or [`Part::ProjectCache`] is.
    #[serde(default)]
    pub project: Option<ProjectBuild>,
    /// What could not be fetched or built.
    #[serde(default)]
    pub missing: Vec<String>,
    #[serde(flatten)]
    pub dependencies: Dependencies,
}

/// A build of the target's own code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProjectBuild {
    /// The [`fingerprint`] of the source that it is valid for. `None` if every launch has to build again.
    pub source: Option<String>,
    /// The script that builds it again, unless the compiler does that by itself.
    pub rebuild: Option<String>,
}

/// One ecosystem's files, with their record.
#[derive(Clone, Debug)]
pub struct Prepared {
    pub record: Record,
    pub files: PathBuf,
}

/// Where a target's dependencies are kept, whether or not there are any.
pub fn dir(target: &Path) -> Option<PathBuf> {
    let name = &text::sha256(target.as_os_str().as_encoded_bytes())[..16];
    let cache = paths::cache_dir()?;
    Some(cache.canonicalize().unwrap_or(cache).join("dependencies").join(name))
}

impl Prepared {
    /// `None` if nothing was prepared.
    pub fn load(target: &Path, ecosystem: Ecosystem) -> Option<Result<Self>> {
        let ecosystem_dir = dir(target)?.join(ecosystem.to_string());
        let current = ecosystem_dir.join(CURRENT);
        let found = match fs::read_link(&current) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return None;
            }
            Err(error) => Err(error.into()),
            Ok(name) => Self::read(&ecosystem_dir, &name, ecosystem),
        };
        Some(
            found.map_err(|error| {
                anyhow!("{}: {}", text::path(&current), text::one_line(&format!("{error:#}")))
            }),
        )
    }

    fn read(ecosystem_dir: &Path, name: &Path, ecosystem: Ecosystem) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        // `mount_check` does not judge these files, so they must be where they claim to be.
        let files = ecosystem_dir.join(name).join(Part::Files.name());
        ensure!(
            files.starts_with(ecosystem_dir)
                && files.canonicalize().is_ok_and(|it| it == files && it.is_dir()),
            "its files are missing, or lie behind a symlink"
        );
        let bytes =
            OpenDirectory::open(ecosystem_dir).and_then(|it| it.read(name.join(RECORD), MAX_RECORD_BYTES));
        let json = files::decode(bytes.context(RECORD)?).text;
        let Version { format } = serde_json::from_str(&json).context(RECORD)?;
        ensure!(
            (1..=FORMAT).contains(&format),
            "{RECORD}: its format is {format}, and this auditdeck reads up to {FORMAT}"
        );
        let record: Record = serde_json::from_str(&json).context(RECORD)?;
        ensure!(record.dependencies.ecosystem == ecosystem, "{RECORD}: it is not about {ecosystem}");
        let is_below =
            |at: &PathBuf| at.is_relative() && at.file_name().is_some() && normalise(at).as_ref() == Some(at);
        ensure!(record.packages.iter().all(is_below), "{RECORD}: it places packages outside the target");
        Ok(Self { record, files })
    }

    /// A part's directory, if it has one. A symlink does not count.
    fn part(&self, part: &Part) -> Option<PathBuf> {
        let dir = self.files.with_file_name(part.name());
        dir.symlink_metadata().is_ok_and(|it| it.is_dir()).then_some(dir)
    }

    /// Whether the target's own code was built from files other than those in `source`.
    pub fn is_project_outdated(&self, source: &Path) -> bool {
        let is_current = |it: &ProjectBuild| it.source.is_some() && it.source == fingerprint(source);
        self.record.project.as_ref().is_some_and(|project| !is_current(project))
    }

    fn add_to(&self, additions: &mut Additions, uses_project: bool) {
        let ecosystem = self.record.dependencies.ecosystem;
        let layers = |project: Part, lasting: Part| {
            self.part(&project).filter(|_| uses_project).into_iter().chain(self.part(&lasting))
        };
        additions.mounts.push(Placed { source: self.files.clone(), inside: ecosystem.mount_point().into() });
        additions.beneath_source.extend(layers(Part::Project, Part::Tree));
        for at in &self.record.packages {
            let source = self.part(&Part::Packages(at.clone()));
            additions.packages.extend(source.map(|source| Placed { source, inside: in_source(at) }));
        }
        let cache: Vec<_> = layers(Part::ProjectCache, Part::Cache).collect();
        if let Some(inside) = ecosystem.definition().cache.filter(|_| !cache.is_empty()) {
            additions.caches.push(Cache { layers: cache, inside: inside.into() });
        }
        if let Some(script) =
            self.record.project.as_ref().and_then(|it| it.rebuild.clone()).filter(|_| !uses_project)
        {
            additions.outdated.push(Rebuild { name: ecosystem.to_string(), script });
        }
    }

    /// The lock files that differ in `source`, which is the target or a copy of it.
    pub fn changed_in(&self, source: &Path) -> Vec<&Path> {
        let source = OpenDirectory::open(source).ok();
        let now = |lock: &Lock| Some(Lock::read(source.as_ref()?, &lock.path).ok()?.0);
        let locks = self.record.dependencies.locks.iter();
        locks.filter(|lock| now(lock).as_ref() != Some(lock)).map(|lock| lock.path.as_path()).collect()
    }
}

/// All that a launch mounts, and why anything else is not.
#[derive(Clone, Debug, Default)]
pub struct PreparedSet {
    pub usable: Vec<Prepared>,
    pub unusable: Vec<String>,
}

impl PreparedSet {
    pub fn of(target: &Path) -> Self {
        let mut set = Self::default();
        for found in Ecosystem::iter().filter_map(|ecosystem| Prepared::load(target, ecosystem)) {
            match found {
                Ok(prepared) => set.usable.push(prepared),
                Err(cause) => set.unusable.push(cause.to_string()),
            }
        }
        set
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &Dependencies> {
        self.usable.iter().map(|prepared| &prepared.record.dependencies)
    }

    /// For a launch of `source`, which is the target or a copy of it. `is_overlaid` says that files will be laid
    /// over it.
    pub(super) fn additions(&self, source: &Path, is_overlaid: bool) -> Additions {
        let mut additions = Additions::default();
        for prepared in &self.usable {
            prepared.add_to(&mut additions, !is_overlaid && !prepared.is_project_outdated(source));
        }
        additions
    }

    /// What the user has set stays.
    pub(super) fn add_variables(&self, environment: &mut Environment) {
        for ecosystem in self.dependencies().map(|it| it.ecosystem) {
            for (name, value) in ecosystem.definition().variables {
                environment.entry((*name).to_owned()).or_insert_with(|| value.into());
            }
            if let (Some(programs), Some(path)) =
                (ecosystem.definition().programs, environment.get_mut("PATH"))
            {
                *path = [OsString::from(programs), path.clone()].join(":".as_ref());
            }
        }
    }
}
