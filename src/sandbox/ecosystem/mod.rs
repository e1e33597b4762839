//! The package ecosystems whose dependencies `sandbox prepare` can fetch and build.
//!
//! To add one, write a file with its [`Definition`] and give it a row in the table below. Everything else,
//! from the flags and the proxy's rules to `doctor`, reads the definition.

mod bundler;
mod cargo;
mod composer;
mod go;
mod inventory;
mod job;
mod maven;
mod npm;
pub mod paths;
mod pip;
mod recipe;
mod scripted;

use std::path::Path;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

pub use self::inventory::Inventory;
pub use self::job::{Job, MESSAGES, Message, Part, Step, WANTED, WORK};
pub use self::recipe::{Input, Lock, Recipe, Suite, read};
use crate::sandbox::error::InvalidValue;

macro_rules! ecosystems {
    ($($variant:ident => $definition:path,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumIter, clap::ValueEnum)]
        #[serde(rename_all = "snake_case", try_from = "String")]
        #[strum(serialize_all = "snake_case")]
        pub enum Ecosystem {
            $($variant,)*
        }

        impl Ecosystem {
            pub fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$variant => &$definition,)*
                }
            }
        }
    };
}

// A variant's name in snake case is its name in flags, in the configuration and in the cache.
ecosystems! {
    Cargo => cargo::DEFINITION,
    Npm => npm::DEFINITION,
    Pip => pip::DEFINITION,
    Go => go::DEFINITION,
    Maven => maven::DEFINITION,
    Bundler => bundler::DEFINITION,
    Composer => composer::DEFINITION,
}

/// All that auditdeck knows of one ecosystem.
pub struct Definition {
    /// Its name in a sentence.
    pub title: &'static str,
    /// The public hosts that a fetch may reach, unless a mirror replaces them.
    pub hosts: &'static [&'static str],
    pub lock_names: &'static [&'static str],
    /// Recognises lock files that have no fixed name.
    pub is_other_lock: fn(&Path) -> bool,
    /// `--lock` also accepts any file with one of these extensions.
    pub lock_extensions: &'static [&'static str],
    /// The files that show a project, whether or not it has a lock file.
    pub manifests: &'static [&'static str],
    /// Which of the target's lock files and manifests to go by when the user names none.
    pub default_locks: fn(Vec<&Path>) -> Vec<&Path>,
    /// The directory beside a lock file in which the tool finds packages without being told.
    pub vendor_dir: Option<&'static str>,
    pub write_recipe: fn(&mut Recipe, Input) -> anyhow::Result<()>,
    /// Where a launch mounts what was fetched: below `/deps`, unless the tool looks elsewhere by itself.
    pub mount_point: &'static str,
    /// What makes the tool use that mount, offline.
    pub variables: &'static [(&'static str, &'static str)],
    /// A directory of the mount to put first in `PATH`.
    pub programs: Option<&'static str>,
    /// Where the compiler keeps its cache, below `/scratch`.
    pub cache: Option<&'static str>,
    /// The usual way to run a project's tests, for when `prepare` has found none that works.
    pub test_command: &'static str,
    /// Whether that command must start in the lock file's directory.
    pub tests_run_beside_lock: bool,
}

impl Ecosystem {
    pub fn mount_point(self) -> &'static Path {
        Path::new(self.definition().mount_point)
    }

    /// Whose lock file this is.
    pub fn of_lock(path: &Path) -> Option<Self> {
        Self::iter().find(|ecosystem| {
            let definition = ecosystem.definition();
            definition.lock_names.contains(&paths::name(path)) || (definition.is_other_lock)(path)
        })
    }

    pub fn has_manifest(self, path: &Path) -> bool {
        self.definition().manifests.contains(&paths::name(path))
    }

    /// Every ecosystem in the form "a, b or c".
    pub fn list(describe: impl Fn(Self) -> String) -> String {
        let mut all: Vec<_> = Self::iter().map(describe).collect();
        let last = all.pop().unwrap_or_default();
        format!("{} or {last}", all.join(", "))
    }

    /// Such as "Cargo, npm or Go".
    pub fn titles() -> String {
        Self::list(|ecosystem| ecosystem.definition().title.into())
    }
}

impl TryFrom<String> for Ecosystem {
    type Error = InvalidValue;

    fn try_from(name: String) -> Result<Self, InvalidValue> {
        clap::ValueEnum::from_str(name.trim(), true).map_err(|_| {
            InvalidValue(format!("unknown ecosystem {name:?}; choose {}", Self::list(|it| it.to_string())))
        })
    }
}
