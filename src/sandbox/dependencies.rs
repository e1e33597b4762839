//! A target's prepared dependencies, as a launch finds and mounts them. `crate::sandbox::prepare` fetches them.
//!
//! Where they are mounted and which variables they bring is fixed here, so the cache cannot choose either.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::base::files::{self, Folder, ReadError};
use crate::base::{paths, text};
use crate::sandbox::types::{Environment, Toolchain};

pub const FORMAT: u32 = 1;
pub const CURRENT: &str = "current";
pub const RECORD: &str = "record.json";
pub const FILES: &str = "files";

const MAX_RECORD_BYTES: u64 = 1 << 20;
pub const MAX_LOCK_BYTES: u64 = 64 << 20;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    clap::ValueEnum,
)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Ecosystem {
    Cargo,
    Npm,
    Pip,
    Go,
}

impl TryFrom<String> for Ecosystem {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        clap::ValueEnum::from_str(name.trim(), true)
            .map_err(|_| format!("unknown ecosystem {name:?}; choose cargo, npm, pip or go"))
    }
}

impl Ecosystem {
    /// Cargo and Node look in every directory above the working directory, so they find theirs unaided.
    pub fn mount_point(self) -> &'static Path {
        Path::new(match self {
            Self::Cargo => "/.cargo",
            Self::Npm => "/node_modules",
            Self::Pip => "/deps/pip",
            Self::Go => "/deps/go",
        })
    }

    fn variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Cargo => &[("CARGO_NET_OFFLINE", "true"), ("CARGO_TARGET_DIR", "/scratch/target")],
            Self::Npm => &[("npm_config_offline", "true"), ("npm_config_update_notifier", "false")],
            Self::Pip => &[("PYTHONUSERBASE", "/deps/pip"), ("PIP_NO_INDEX", "1")],
            Self::Go => &[("GOMODCACHE", "/deps/go"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")],
        }
    }

    /// These come last in `PATH`, and `probe.sh` takes them off again.
    fn programs(self) -> Option<&'static str> {
        match self {
            Self::Npm => Some("/node_modules/.bin"),
            Self::Pip => Some("/deps/pip/bin"),
            Self::Cargo | Self::Go => None,
        }
    }
}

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

/// A file that decided what was fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Relative to the target.
    pub path: PathBuf,
    /// Of its text with plain line ends, so that a checkout's conversions do not count as a change.
    pub sha256: String,
}

impl Lock {
    pub fn read(target: &Folder, path: &Path) -> Result<(Self, String), ReadError> {
        let content = files::decode(target.read(path, MAX_LOCK_BYTES)?).text.replace("\r\n", "\n");
        Ok((Self { path: path.to_owned(), sha256: text::sha256(&content) }, content))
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
pub struct Stock {
    pub record: Record,
    pub files: PathBuf,
}

/// Where a target's dependencies are kept, whether or not there are any.
pub fn folder(target: &Path) -> Option<PathBuf> {
    let name = &text::sha256(target.as_os_str().as_encoded_bytes())[..16];
    let cache = paths::cache_dir()?;
    Some(cache.canonicalize().unwrap_or(cache).join("dependencies").join(name))
}

impl Stock {
    /// `None` if nothing was prepared.
    pub fn find(target: &Path, ecosystem: Ecosystem) -> Option<Result<Self, String>> {
        let shelf = folder(target)?.join(ecosystem.to_string());
        let found = match fs::read_link(shelf.join(CURRENT)) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return None;
            }
            found => found.map_err(|error| error.to_string()),
        };
        Some(
            found
                .and_then(|name| Self::read(&shelf, &name, ecosystem))
                .map_err(|cause| format!("{}: {}", text::path(&shelf.join(CURRENT)), text::one_line(&cause))),
        )
    }

    fn read(shelf: &Path, name: &Path, ecosystem: Ecosystem) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        // The mount guard does not judge these files, so they must be where they claim to be.
        let files = shelf.join(name).join(FILES);
        if !files.starts_with(shelf) || !files.canonicalize().is_ok_and(|it| it == files && it.is_dir()) {
            return Err("its files are missing, or lie behind a link".into());
        }
        let fault = |cause: &dyn fmt::Display| format!("{RECORD}: {cause}");
        let bytes = Folder::open(shelf).and_then(|it| it.read(name.join(RECORD), MAX_RECORD_BYTES));
        let json = files::decode(bytes.map_err(|error| fault(&error))?).text;
        let Version { format } = serde_json::from_str(&json).map_err(|error| fault(&error))?;
        if format != FORMAT {
            return Err(fault(&format_args!("its format is {format}, and this auditdeck reads {FORMAT}")));
        }
        let record: Record = serde_json::from_str(&json).map_err(|error| fault(&error))?;
        if record.dependencies.ecosystem != ecosystem {
            return Err(fault(&format_args!("it is not about {ecosystem}")));
        }
        Ok(Self { record, files })
    }

    /// The lock files that differ in `source`, which is the target or a copy of it.
    pub fn changed_in(&self, source: &Path) -> Vec<&Path> {
        let source = Folder::open(source).ok();
        let now = |lock: &Lock| Some(Lock::read(source.as_ref()?, &lock.path).ok()?.0);
        let locks = self.record.dependencies.locks.iter();
        locks.filter(|lock| now(lock).as_ref() != Some(lock)).map(|lock| lock.path.as_path()).collect()
    }
}

/// All that a launch mounts, and why anything else is not.
#[derive(Clone, Debug, Default)]
pub struct Supplies {
    pub stocks: Vec<Stock>,
    pub unusable: Vec<String>,
}

impl Supplies {
    pub fn of(target: &Path) -> Self {
        let mut supplies = Self::default();
        for found in Ecosystem::iter().filter_map(|ecosystem| Stock::find(target, ecosystem)) {
            match found {
                Ok(stock) => supplies.stocks.push(stock),
                Err(cause) => supplies.unusable.push(cause),
            }
        }
        supplies
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &Dependencies> {
        self.stocks.iter().map(|stock| &stock.record.dependencies)
    }

    /// What the user has set stays.
    pub(super) fn add_variables(&self, environment: &mut Environment) {
        for ecosystem in self.dependencies().map(|it| it.ecosystem) {
            for (name, value) in ecosystem.variables() {
                environment.entry((*name).to_owned()).or_insert_with(|| value.into());
            }
            if let (Some(programs), Some(path)) = (ecosystem.programs(), environment.get_mut("PATH")) {
                path.push(format!(":{programs}"));
            }
        }
    }
}
