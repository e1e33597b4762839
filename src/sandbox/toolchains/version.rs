//! Versions, and the ways in which a project names the ones that it accepts.

use std::fmt;
use std::str::FromStr;

/// Major, minor and patch. What follows them, such as `rc1` or `-nightly`, is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub [u64; 3]);

impl Version {
    /// From what a program says about itself, such as `go version go1.19.8 linux/amd64`.
    pub fn in_output(output: &str) -> Option<Self> {
        Some(Self::padded(&first_numbers(output)?))
    }

    pub fn padded(numbers: &[u64]) -> Self {
        Self(std::array::from_fn(|index| numbers.get(index).copied().unwrap_or(0)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&dotted(&self.0))
    }
}

/// The first run of up to three numbers with dots between them.
pub fn first_numbers(text: &str) -> Option<Vec<u64>> {
    let mut runs = text.split(|it: char| !it.is_ascii_digit() && it != '.').map(|run| run.trim_matches('.'));
    let run = runs.find(|run| !run.is_empty())?;
    Some(run.split('.').map_while(|number| number.parse().ok()).take(3).collect::<Vec<_>>())
        .filter(|numbers| !numbers.is_empty())
}

pub fn dotted(numbers: &[u64]) -> String {
    numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".")
}

/// The versions that a project can run on.
#[derive(Clone, Debug)]
pub enum Range {
    AtLeast(Version),
    Npm(nodejs_semver::Range),
    Pep440(pep440_rs::VersionSpecifiers),
}

impl Range {
    pub fn at_least(text: &str) -> Option<Self> {
        Version::in_output(text).map(Self::AtLeast)
    }

    pub fn npm(text: &str) -> Option<Self> {
        nodejs_semver::Range::parse(text).ok().map(Self::Npm)
    }

    pub fn pep440(text: &str) -> Option<Self> {
        pep440_rs::VersionSpecifiers::from_str(text.trim_matches([' ', ','])).ok().map(Self::Pep440)
    }

    /// Poetry takes both kinds, with commas.
    pub fn poetry(text: &str) -> Option<Self> {
        Self::pep440(text).or_else(|| Self::npm(&with_npm_operators(text)))
    }

    /// Composer's `~8.1` allows every later 8, where npm's allows only 8.1.
    pub fn composer(text: &str) -> Option<Self> {
        let text = with_npm_operators(text);
        let words = text.split_whitespace().map(|word| match word.strip_prefix('~') {
            Some(version) if version.split('.').count() < 3 => format!("^{version}"),
            _ => word.to_owned(),
        });
        Self::npm(&words.collect::<Vec<_>>().join(" "))
    }

    /// RubyGems' `~>` is Python's `~=`, and a bare version is an exact one.
    pub fn rubygems(text: &str) -> Option<Self> {
        let specifiers = text.split(',').map(|it| match it.trim().trim_start_matches(['=', ' ']) {
            exact if exact.starts_with(|first: char| first.is_ascii_digit()) => format!("=={exact}"),
            other => other.replace("~>", "~="),
        });
        Self::pep440(&specifiers.collect::<Vec<_>>().join(","))
    }

    pub fn allows(&self, version: Version) -> bool {
        match self {
            Self::AtLeast(least) => version >= *least,
            Self::Npm(range) => range.satisfies(&<(u64, u64, u64)>::from(version.0).into()),
            Self::Pep440(specifiers) => specifiers.contains(&pep440_rs::Version::new(version.0)),
        }
    }
}

fn with_npm_operators(text: &str) -> String {
    text.replace(',', " ").replace("||", "|").replace('|', " || ").replace("==", "=")
}

/// The one version that a project's developers use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pin {
    /// `3.12` stands for every 3.12.
    Numbers(Vec<u64>),
    /// One of Rust's, such as `stable` or `nightly-2025-01-31`.
    Channel(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_what_programs_say() {
        for (output, version) in [
            ("go version go1.19.8 linux/amd64", [1, 19, 8]),
            ("v20.20.2", [20, 20, 2]),
            ("Python 3.14.0rc1", [3, 14, 0]),
            ("rustc 1.97.0-nightly (e50aa6fba 2026-05-19)", [1, 97, 0]),
            ("javac 21", [21, 0, 0]),
        ] {
            assert_eq!(Version::in_output(output), Some(Version(version)));
        }
        assert_eq!(Version::in_output("... 99999999999999999999999"), None);
    }

    #[test]
    fn each_kind_of_range_keeps_its_own_meaning() {
        for (range, inside, outside) in [
            (Range::npm("^22 || ^24 || >=26"), "24.1.0", "20.20.2"),
            (Range::npm("^22 || ^24 || >=26"), "27.0.0", "23.0.0"),
            (Range::npm(">= 18 <21"), "20.20.2", "21.0.0"),
            (Range::npm("18.x - 20.x"), "20.20.2", "22.0.0"),
            (Range::pep440(">=3.8, !=3.11.*"), "3.12.1", "3.11.2"),
            (Range::pep440("~=3.10"), "3.13.0", "3.9.18"),
            (Range::poetry("^3.9"), "3.13.0", "3.8.18"),
            (Range::poetry("~3.9"), "3.9.18", "3.10.0"),
            (Range::poetry("~2.7 || >=3.6,<3.12"), "3.11.2", "3.12.0"),
            (Range::poetry("3.11.*"), "3.11.2", "3.12.0"),
            (Range::composer("~8.1"), "8.2.7", "9.0.0"),
            (Range::composer("^7.4|~8.1.0"), "8.1.9", "8.2.0"),
            (Range::rubygems("~> 3.1"), "3.3.0", "3.0.9"),
            (Range::rubygems(">= 3.1, < 3.3"), "3.2.0", "3.3.0"),
            (Range::rubygems("3.2.2"), "3.2.2", "3.2.3"),
            (Range::at_least("1.22"), "1.22.0", "1.9.0"),
        ] {
            let allows = |version| range.as_ref().unwrap().allows(Version::in_output(version).unwrap());
            assert!(allows(inside) && !allows(outside), "{range:?}");
        }
    }
}
