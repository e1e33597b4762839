//! Makes the copy of a lock file that a fetch may see. Only the tool itself reads the versions in it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::REGISTRY;
use super::tool::Tool;

const PUBLIC_REGISTRIES: [&str; 4] =
    [REGISTRY, "https://registry.yarnpkg.com/", "http://registry.npmjs.org/", "http://registry.yarnpkg.com/"];

/// A package in npm's lock file, or the whole file. Version 1 has only `dependencies`.
#[derive(Deserialize)]
struct NpmEntry {
    version: Option<Lenient<String>>,
    resolved: Option<Lenient<String>>,
    #[serde(default)]
    packages: BTreeMap<String, NpmEntry>,
    dependencies: Option<Lenient<BTreeMap<String, NpmEntry>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Lenient<T> {
    Known(T),
    Other(IgnoredAny),
}

pub fn sanitised(tool: Tool, content: &str, registry: &str) -> Result<String> {
    // `guard.cjs` would stop the tool anyway, but with a message that explains nothing.
    let from_git = match tool {
        Tool::Npm => serde_json::from_str::<NpmEntry>(content)?.find_repository("").map(str::to_owned),
        _ => find_repository(content).map(str::to_owned),
    };
    if let Some(name) = from_git {
        bail!("{name} comes from git or from a script, and {} would run its code to pack it", tool.program());
    }
    let copy = with_registry(tool, content, registry);
    if tool != Tool::Pnpm {
        return Ok(copy);
    }
    // An earlier document locks pnpm itself and its plugins. The fetch has neither those nor the pnpmfile.
    let packages = copy.rsplit("\n---\n").next().unwrap_or_default();
    Ok(packages.split_inclusive('\n').filter(|line| !line.starts_with("pnpmfileChecksum:")).collect())
}

/// Yarn 2 and later keep no registry in a lock file, and a URL there is part of a package's identity.
pub fn with_registry(tool: Tool, content: &str, registry: &str) -> String {
    let known = PUBLIC_REGISTRIES.iter().filter(|_| tool != Tool::Yarn);
    known.fold(content.to_owned(), |text, public| text.replace(public, registry))
}

impl NpmEntry {
    fn find_repository<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let mut sources = [&self.version, &self.resolved].into_iter().flatten();
        if sources.any(|it| matches!(it, Lenient::Known(source) if is_repository(source))) {
            return Some(name);
        }
        let old = match &self.dependencies {
            Some(Lenient::Known(entries)) => Some(entries),
            _ => None,
        };
        self.packages.iter().chain(old.into_iter().flatten()).find_map(|(name, it)| it.find_repository(name))
    }
}

/// In the lock files of pnpm and Yarn, a package's source is indented below its name.
fn find_repository(content: &str) -> Option<&str> {
    let mut name = "";
    for line in content.lines().map(str::trim) {
        let is_built = match line.split_once(' ') {
            _ if line.ends_with(':') => {
                name = line.trim_matches([':', '"', '\'']);
                false
            }
            Some(("resolved", source)) => is_repository(source.trim_matches('"')),
            Some(("resolution:", source)) => {
                ["type: git}", "#commit=", "@exec:"].iter().any(|it| source.contains(it))
            }
            _ => false,
        };
        if is_built {
            return Some(name);
        }
    }
    None
}

fn is_repository(source: &str) -> bool {
    let scheme = source.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    scheme
        .is_some_and(|it| it.starts_with("git") || ["bitbucket", "gist", "sourcehut", "ssh"].contains(&&*it))
}
