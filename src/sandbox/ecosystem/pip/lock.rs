//! The lock files of uv, Poetry and Pipenv. Each tool lists the packages of its own; this reads only which
//! directories of the target they install, and the versions to fall back on if the tool cannot be had.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::pyproject::{Sets, Table, is_for_tests};
use crate::sandbox::ecosystem::paths::name;
use crate::sandbox::ecosystem::recipe::fault;

/// In order of preference, where a project has several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Uv,
    Poetry,
    Pipenv,
}

#[derive(Default)]
pub struct Locked {
    /// Relative to the lock file.
    pub dirs: Vec<String>,
    /// `name==version`, for each package that is locked to one version only.
    pub pins: Vec<String>,
    /// All that it installs, if it says so plainly.
    pub requirements: Vec<String>,
}

#[derive(Deserialize)]
struct TomlLock {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Option<String>,
    #[serde(default)]
    source: Source,
}

#[derive(Default, Deserialize)]
struct Source {
    /// uv's forms.
    #[serde(alias = "directory", alias = "virtual")]
    editable: Option<String>,
    /// Poetry's form.
    r#type: Option<String>,
    url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pipfile {
    #[serde(alias = "packages")]
    default: Table,
    #[serde(alias = "dev-packages")]
    develop: Table,
}

impl Pipfile {
    pub fn requirements(&self) -> Vec<String> {
        [self.default.requirements(), self.develop.requirements()].concat()
    }
}

impl Tool {
    pub fn of_lock(path: &Path) -> Option<Self> {
        match name(path) {
            "uv.lock" => Some(Self::Uv),
            "poetry.lock" => Some(Self::Poetry),
            "Pipfile.lock" => Some(Self::Pipenv),
            _ => None,
        }
    }

    pub fn read(self, path: &Path, content: &str) -> Result<Locked> {
        if self == Self::Pipenv {
            let lock: Pipfile = serde_json::from_str(content).map_err(|error| fault(path, error))?;
            let (dirs, requirements) = lock.requirements().into_iter().partition(|it| it.starts_with("./"));
            return Ok(Locked { dirs, requirements, pins: Vec::new() });
        }
        let lock: TomlLock = toml::from_str(content).map_err(|error| fault(path, error))?;
        let (mut locked, mut versions) = (Locked::default(), BTreeMap::<_, Vec<_>>::new());
        for Package { name, version, source } in lock.package {
            match source.editable.or(source.url.filter(|_| source.r#type.as_deref() == Some("directory"))) {
                Some(dir) => locked.dirs.push(dir),
                None => versions.entry(name).or_default().extend(version),
            }
        }
        let only = versions.iter().filter(|(_, versions)| versions.len() == 1);
        locked.pins = only.map(|(name, versions)| format!("{name}=={}", versions[0])).collect();
        Ok(locked)
    }

    /// The command lines that print the lock file as requirements, to be tried in turn: sets may conflict.
    pub fn exports(self, sets: &Sets) -> Vec<Vec<String>> {
        let (start, group, extra) = match self {
            Self::Uv => (
                "export --frozen --offline --no-build --no-python-downloads --no-header --no-annotate \
                 --all-packages --no-default-groups",
                "--group",
                "--extra",
            ),
            Self::Poetry => ("export --without-urls --no-interaction", "--with", "--extras"),
            Self::Pipenv => return vec![["requirements", "--dev", "--hash"].map(Into::into).into()],
        };
        let line = |takes_extra: fn(&str) -> bool| {
            let groups = sets.groups.iter().map(|name| format!("{group}={name}"));
            let extras =
                sets.extras.iter().filter(|it| takes_extra(it)).map(|name| format!("{extra}={name}"));
            start.split(' ').map(str::to_owned).chain(groups).chain(extras).collect()
        };
        let mut lines = vec![line(|_| true), line(is_for_tests)];
        lines.dedup();
        lines
    }
}
