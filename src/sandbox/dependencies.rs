//! Finds a target's prepared dependencies in the cache, for a launch to mount. `prepare` puts them there.
//!
//! Mount points and variables come from the ecosystem's definition, so the cache cannot choose either.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::base::files::{self, OpenDirectory};
use crate::base::{paths, text};
use crate::sandbox::ecosystem::{Ecosystem, Lock};
use crate::sandbox::types::{Additions, Environment, Placed, Toolchain};

pub const FORMAT: u32 = 1;
pub const CURRENT: &str = "current";
pub const RECORD: &str = "record.json";
pub const FILES: &str = "files";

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
        let project = self.locks.first().and_then(|lock| lock.path.parent()).map(text::path);
        match project.filter(|project| definition.tests_run_beside_lock && !project.is_empty()) {
            Some(project) => {
                format!("cd {} && {}", shell_words::quote(&format!("./{project}")), definition.test_command)
            }
            None => definition.test_command.into(),
        }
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
    #[serde(flatten)]
    pub dependencies: Dependencies,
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
        let files = ecosystem_dir.join(name).join(FILES);
        ensure!(
            files.starts_with(ecosystem_dir)
                && files.canonicalize().is_ok_and(|it| it == files && it.is_dir()),
            "its files are missing, or lie behind a symlink"
        );
        let bytes =
            OpenDirectory::open(ecosystem_dir).and_then(|it| it.read(name.join(RECORD), MAX_RECORD_BYTES));
        let json = files::decode(bytes.context(RECORD)?).text;
        let Version { format } = serde_json::from_str(&json).context(RECORD)?;
        ensure!(format == FORMAT, "{RECORD}: its format is {format}, and this auditdeck reads {FORMAT}");
        let record: Record = serde_json::from_str(&json).context(RECORD)?;
        ensure!(record.dependencies.ecosystem == ecosystem, "{RECORD}: it is not about {ecosystem}");
        Ok(Self { record, files })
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
    pub(super) fn additions(&self, _source: &Path, _is_overlaid: bool) -> Additions {
        let placed = |it: &Prepared| Placed {
            source: it.files.clone(),
            inside: it.record.dependencies.ecosystem.mount_point().into(),
        };
        Additions { mounts: self.usable.iter().map(placed).collect(), ..Additions::default() }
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
                path.push(format!(":{programs}"));
            }
        }
    }
}
