//! Which package manager a project needs, and in which version.

use nodejs_semver::{Range, Version};
use serde::Serialize;

use super::manifest::Manifest;
use super::settings::Configuration;

/// Where a directory has several, and does not say which tool it uses, the first wins.
pub const LOCKS: [&str; 4] = ["pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json"];

const MAX_MAJOR: u64 = 40;
const MAX_RANGE_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Npm,
    Pnpm,
    /// Version 1.
    YarnClassic,
    /// Version 2 and later, which is another program.
    Yarn,
}

/// The versions of a tool that will do.
#[derive(Debug, Serialize)]
pub struct Versions {
    /// The sandbox's own tool is used if it has one of these.
    majors: Vec<u64>,
    /// A release that is better than any other, since Yarn's lock file has hashes of Yarn's own patches.
    exact: Option<String>,
    /// What to ask the registry for, until one runs.
    ranges: Vec<String>,
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::Yarn => "yarn",
        }
    }

    /// The lock file that it writes.
    pub fn lock_name(self) -> &'static str {
        match self {
            Self::Npm => "package-lock.json",
            Self::Pnpm => "pnpm-lock.yaml",
            Self::YarnClassic | Self::Yarn => "yarn.lock",
        }
    }

    pub fn of_lock(name: &str, content: &str) -> Self {
        match name {
            "pnpm-lock.yaml" => Self::Pnpm,
            "yarn.lock" if content.lines().any(|line| line.starts_with("__metadata:")) => Self::Yarn,
            "yarn.lock" => Self::YarnClassic,
            _ => Self::Npm,
        }
    }

    /// The one that a project names, or has settings for.
    pub fn asked_for(manifest: &Manifest, configuration: &Configuration) -> Option<Self> {
        match manifest.package_manager() {
            Some(("npm", _)) => Some(Self::Npm),
            Some(("pnpm", _)) => Some(Self::Pnpm),
            Some(("yarn", range)) if majors(range) == [1] => Some(Self::YarnClassic),
            Some(("yarn", _)) => Some(Self::Yarn),
            _ => configuration.tool(),
        }
    }

    /// `lock` is empty if there is none.
    pub fn versions(self, manifest: &Manifest, configuration: &Configuration, lock: &str) -> Versions {
        let (readers, usual) = self.readers(configuration, lock);
        let named = manifest.package_manager().filter(|it| it.0 == self.program()).map(|it| it.1);
        let asked = match self {
            Self::Npm | Self::YarnClassic => named,
            Self::Pnpm => named.or(manifest.engine("pnpm")),
            Self::Yarn => named.or(configuration.yarn_release()),
        };
        let asked = asked.and_then(parse).map(|it| it.to_string());
        let release = asked.clone().filter(|it| Version::parse(it).is_ok());
        // A project that names one release knows best, but a wide range says little.
        let possible = majors(match self {
            Self::Npm | Self::Pnpm if release.is_some() => "*",
            Self::Yarn if release.is_some() => ">=2",
            _ => readers,
        });
        let mut fitting = majors(asked.as_deref().unwrap_or(readers));
        fitting.retain(|it| possible.contains(it));
        if fitting.is_empty() {
            return Versions { majors: majors(readers), exact: None, ranges: vec![usual.into()] };
        }
        // Otherwise a major version's last release is best: early ones fail on a later Node.
        let exact = release.filter(|_| self == Self::Yarn);
        let nearest = fitting.first().filter(|_| !majors(usual).iter().any(|it| fitting.contains(it)));
        let ranges = exact.iter().cloned().chain(nearest.map(u64::to_string)).chain([usual.into()]).collect();
        Versions { majors: fitting, exact, ranges }
    }

    /// The versions that read this lock file, and the usual one among them.
    fn readers(self, configuration: &Configuration, lock: &str) -> (&'static str, &'static str) {
        let number = |label: &str| {
            let text = lock.lines().find_map(|line| line.strip_prefix(label))?;
            text.trim_matches([' ', '\'', '"']).parse::<f32>().ok()
        };
        match self {
            Self::Npm => (">=7", "10"),
            Self::YarnClassic => ("1", "1"),
            Self::Yarn => match number("  version:") {
                Some(..5.0) => ("2", "2"),
                Some(..7.0) => ("3", "3"),
                _ => (">=4", "4"),
            },
            Self::Pnpm => match number("lockfileVersion:") {
                Some(..6.0) => ("6 || 7", "7"),
                Some(..7.0) => ("8", "8"),
                // Version 11 no longer reads them there, and version 9 reads them nowhere else.
                _ if configuration.has_pnpm_settings_in_manifest() => ("9 || 10", "10"),
                _ if configuration.tool() == Some(Self::Pnpm) => (">=10", "10"),
                _ => (">=9", "10"),
            },
        }
    }
}

/// Only a range reaches the registry, and never a URL or the name of another package.
fn parse(range: &str) -> Option<Range> {
    Some(range).filter(|it| it.len() <= MAX_RANGE_BYTES).and_then(|it| Range::parse(it).ok())
}

/// The major versions of which a range allows some release.
fn majors(range: &str) -> Vec<u64> {
    let Some(range) = parse(range) else { return Vec::new() };
    let lowest = range.min_version().map(|it| it.major());
    let is_allowed = |major: &u64| {
        lowest == Some(*major)
            || [0, 999].iter().any(|minor| range.satisfies(&Version::from((*major, *minor, 0))))
    };
    (1..=MAX_MAJOR).filter(is_allowed).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::base::files::OpenDirectory;
    use crate::testing::Workspace;

    #[test]
    fn the_version_follows_the_manifest_and_then_the_lock_file() {
        let (pnpm_8, pnpm_9) = ("lockfileVersion: '6.0'", "lockfileVersion: '9.0'");
        let (yarn_3, yarn_4) = ("__metadata:\n  version: 6", "__metadata:\n  version: 8");
        for (tool, fields, lock, lowest, ranges) in [
            (Tool::Pnpm, "", "lockfileVersion: 5.4", 6, "7"),
            (Tool::Pnpm, "", pnpm_8, 8, "8"),
            (Tool::Pnpm, r#""engines": {"pnpm": ">=7"}"#, pnpm_8, 8, "8"),
            (Tool::Pnpm, r#""packageManager": "pnpm@11.2.0+sha512.00""#, pnpm_9, 11, "11 10"),
            (
                Tool::Pnpm,
                r#""devEngines": {"packageManager": [{"name": "pnpm", "version": "~9.4"}]}"#,
                pnpm_9,
                9,
                "9 10",
            ),
            (Tool::Pnpm, r#""packageManager": "pnpm@https://example.com/pnpm.tgz""#, pnpm_9, 9, "10"),
            (Tool::Yarn, "", yarn_3, 3, "3"),
            (Tool::Yarn, r#""packageManager": "yarn@4.4.1""#, yarn_4, 4, "4.4.1 4"),
            (Tool::Yarn, r#""packageManager": "yarn@1.22.22""#, yarn_4, 4, "4"),
            (Tool::YarnClassic, r#""packageManager": "yarn@4.4.1""#, "", 1, "1"),
            (Tool::Npm, r#""packageManager": "npm@11.0.0""#, "", 11, "11 10"),
        ] {
            let target = Workspace::new();
            target.write("package.json", format!("{{{fields}}}"));
            let dir = OpenDirectory::open(&target.at("")).unwrap();
            let manifest = Manifest::read(&dir, Path::new("")).unwrap();
            let versions = tool.versions(&manifest, &Configuration::read(&dir, &manifest).unwrap(), lock);
            assert_eq!(
                (versions.majors[0], &*versions.ranges.join(" ")),
                (lowest, ranges),
                "{fields} {lock}"
            );
        }
    }
}
