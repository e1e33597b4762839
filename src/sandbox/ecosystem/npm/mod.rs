//! `npm ci` on copies of the lock file and the manifests, so that the target's `.npmrc` is never read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Definition;
use super::job::{Part, Step};
use super::paths::{dir_of, within};
use super::recipe::{Input, Recipe, fault, read};
use crate::base::files::OpenDirectory;
use crate::base::text;

pub const DEFINITION: Definition = Definition {
    title: "npm",
    hosts: &["registry.npmjs.org"],
    lock_names: &["package-lock.json", "npm-shrinkwrap.json"],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[],
    default_locks: |locks| locks.into_iter().take(1).collect(),
    vendor_dir: Some("node_modules"),
    write_recipe,
    // Node looks in every directory above the working directory.
    mount_point: "/node_modules",
    variables: &[("npm_config_offline", "true"), ("npm_config_update_notifier", "false")],
    programs: Some("/node_modules/.bin"),
    cache: None,
    test_command: "npm test",
    tests_run_beside_lock: true,
};

#[derive(Deserialize)]
struct LockFile {
    /// By the directory that each is installed in. Version 1 has only `dependencies`.
    #[serde(default)]
    packages: BTreeMap<String, Package>,
    #[serde(default)]
    dependencies: BTreeMap<String, OldPackage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    resolved: Option<Source>,
    #[serde(default)]
    link: bool,
    #[serde(default)]
    has_install_script: bool,
    #[serde(default)]
    optional: bool,
}

/// Some versions of npm wrote `false` here.
#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Place(String),
    Other(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct OldPackage {
    version: Option<String>,
    #[serde(default)]
    dependencies: BTreeMap<String, OldPackage>,
}

fn write_recipe(recipe: &mut Recipe, Input { target, locks, mirror, .. }: Input) -> Result<()> {
    let [path] = locks else { bail!("only one npm lock file can be mounted; name one with --lock") };
    let (content, project) = (recipe.lock(target, path)?, dir_of(path));
    let lock: LockFile = serde_json::from_str(&content).map_err(|error| fault(path, error))?;
    recipe.fetch.files.push((path.clone(), content));

    recipe.has_packages = lock.packages.len() > 1 || !lock.dependencies.is_empty();
    let mut sources = Vec::new();
    old_sources(&lock.dependencies, &mut sources);
    let (mut dirs, mut archives, mut unbuilt) =
        (BTreeSet::from([project.to_owned()]), BTreeSet::new(), Vec::new());
    for (place, package) in &lock.packages {
        match &package.resolved {
            Some(Source::Place(dir)) if package.link => dirs.extend(within(project, dir)),
            Some(Source::Place(source)) => sources.push((place, source)),
            _ => {}
        }
        match place.strip_prefix("node_modules/") {
            Some(name) if package.has_install_script && !package.optional => unbuilt.push(name),
            None if place.contains("/node_modules/") => {
                recipe
                    .left_out
                    .push(format!("{}: only the top node_modules is mounted", text::one_line(place)));
            }
            _ => {}
        }
    }
    for (name, source) in sources {
        if is_repository(source) {
            return Err(fault(
                path,
                format_args!("{name} comes from git, and npm would run its scripts to pack it"),
            ));
        }
        let local = source.strip_prefix("file:").and_then(|local| within(project, local));
        archives.extend(local.filter(|local| target.file(local).is_ok()));
    }
    if !unbuilt.is_empty() {
        recipe.left_out.push(format!("the install scripts of {}", text::one_line(&unbuilt.join(", "))));
    }
    recipe.fetch.links = archives.into_iter().filter(|it| it.extension().is_some_and(is_archive)).collect();
    for manifest in dirs.iter().map(|dir| dir.join("package.json")) {
        let content = read(target, &manifest)?.ok_or_else(|| fault(&manifest, "it does not exist"))?;
        recipe
            .fetch
            .files
            .push((manifest.clone(), without_scripts(&content).map_err(|it| fault(&manifest, it))?));
    }

    recipe
        .fetch
        .steps
        .push(Step::new(project, ["npm", "ci", "--no-audit", "--no-fund", "--no-update-notifier"]));
    // As variables, these also bind any npm that this one starts. The last two hold if the first is ignored.
    recipe.fetch.set("npm_config_ignore_scripts", "true");
    recipe.fetch.set("npm_config_script_shell", "/bin/false");
    recipe.fetch.set("npm_config_git", "/bin/false");
    // A toolchain's own configuration may hold a token.
    recipe.fetch.set("npm_config_globalconfig", "/dev/null");
    recipe.fetch.set("npm_config_registry", mirror.unwrap_or("https://registry.npmjs.org/"));
    if has_legacy_peers(target, project) {
        recipe.fetch.set("npm_config_legacy_peer_deps", "true");
    }
    recipe.fetch.bring_out(Part::Files, project.join("node_modules"));
    Ok(())
}

fn old_sources<'a>(packages: &'a BTreeMap<String, OldPackage>, sources: &mut Vec<(&'a String, &'a String)>) {
    for (name, package) in packages {
        sources.extend(package.version.iter().map(|version| (name, version)));
        old_sources(&package.dependencies, sources);
    }
}

fn is_repository(source: &str) -> bool {
    let scheme = source.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    scheme
        .is_some_and(|it| it.starts_with("git") || ["bitbucket", "gist", "sourcehut", "ssh"].contains(&&*it))
}

fn is_archive(extension: &std::ffi::OsStr) -> bool {
    ["tgz", "gz", "tar"].iter().any(|known| extension == *known)
}

/// Some versions of npm run a workspace's `prepare` script despite `--ignore-scripts`.
fn without_scripts(manifest: &str) -> serde_json::Result<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(manifest)?;
    fields.remove("scripts");
    serde_json::to_string(&fields)
}

/// The one setting without which `npm ci` may find a good lock file out of date.
fn has_legacy_peers(target: &OpenDirectory, project: &Path) -> bool {
    let settings = read(target, &project.join(".npmrc")).ok().flatten().unwrap_or_default();
    settings.lines().any(|line| line.split_whitespace().collect::<String>() == "legacy-peer-deps=true")
}
