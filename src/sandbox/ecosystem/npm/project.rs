//! One Node project: what the fetch and the build are told about it, and the copies of its files that they get.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use percent_encoding::percent_decode_str;
use serde::Serialize;

use super::manifest::{MANIFEST, Manifest};
use super::settings::{Builds, Configuration, PNPM_WORKSPACE};
use super::tool::{LOCKS, Tool, Versions};
use super::{PACKAGES, lock, registry, suites, workspaces};
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::ecosystem::paths::{dir_of, name, within};
use crate::sandbox::ecosystem::recipe::{Input, Recipe, fault};

/// Each one's `node_modules` is a mount in every launch.
const MAX_MEMBERS: usize = 500;

/// No tool takes a file with one of these for its configuration.
const DATA_EXTENSIONS: [&str; 5] = ["diff", "gz", "patch", "tar", "tgz"];

/// An entry of `projects.json`. Its paths are relative to the target.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub dir: PathBuf,
    tool: Tool,
    program: &'static str,
    versions: Versions,
    lock: PathBuf,
    is_locked: bool,
    /// `dir`, and then its workspaces.
    pub members: Vec<PathBuf>,
    /// The other directories that it depends on by path.
    pub local_packages: BTreeSet<PathBuf>,
    /// Archives and patches, which are copied as they are.
    data: BTreeSet<PathBuf>,
    builds: Builds,
    variables: BTreeSet<String>,
    #[serde(skip)]
    pub copies: Vec<(PathBuf, String)>,
}

impl Project {
    /// `locks` are the names of the lock files in `dir` to choose from.
    pub fn read(recipe: &mut Recipe, input: Input, dir: &Path, locks: &[&str]) -> Result<Self> {
        let target = input.target;
        let top = Manifest::read(target, dir)?;
        let configuration = Configuration::read(target, &top)?;
        let asked = Tool::asked_for(&top, &configuration);
        let present = || LOCKS.into_iter().filter(|it| locks.contains(it));
        let is_asked =
            |name: &&str| asked.is_some_and(|it| it.program() == Tool::of_lock(name, "").program());
        let chosen = present().find(is_asked).or(present().next());
        let content =
            chosen.map(|name| recipe.lock(target, &dir.join(name))).transpose()?.unwrap_or_default();
        // An empty `yarn.lock` only marks the top of a project.
        let chosen = chosen.filter(|name| *name != "yarn.lock" || !content.trim().is_empty());
        let unlocked_tool = asked.unwrap_or(if locks.is_empty() { Tool::Npm } else { Tool::YarnClassic });
        let tool = chosen.map_or(unlocked_tool, |name| Tool::of_lock(name, &content));

        let (patterns, source) = match tool {
            Tool::Pnpm => (configuration.pnpm_workspaces(), dir.join(PNPM_WORKSPACE)),
            _ => (top.workspaces(), top.path()),
        };
        let mut members = read_workspaces(target, dir, &patterns, tool).map_err(|it| fault(&source, it))?;
        recipe.suites.extend(suites::of(tool, &top, &members));
        let mut project = Self {
            dir: dir.to_owned(),
            tool,
            program: tool.program(),
            versions: tool.versions(&top, &configuration, &content),
            lock: dir.join(chosen.unwrap_or(tool.lock_name())),
            is_locked: chosen.is_some(),
            members: [&top].into_iter().chain(&members).map(|it| it.dir.clone()).collect(),
            local_packages: BTreeSet::new(),
            data: BTreeSet::new(),
            builds: configuration.builds(&top),
            variables: configuration.variables.clone(),
            copies: configuration.sanitised(tool),
        };
        if project.is_locked {
            project.copy_lock(input, &project.lock.clone(), &content)?;
        } else {
            recipe.note_unlocked(&top.path());
            if ["bun.lock", "bun.lockb"].iter().any(|name| input.paths.contains(&dir.join(name))) {
                recipe.notes.push("Bun's lock file is not read, so they may differ from those in it".into());
            }
        }
        if tool == Tool::Pnpm && configuration.has_lock_in_each_workspace() {
            for path in members.iter().map(|it| it.dir.join(tool.lock_name())) {
                project.copy_lock(input, &path, &recipe.lock(target, &path)?)?;
            }
        }
        if top.script("postinstall").is_some_and(|it| it.contains("patch-package")) {
            for patch in input.paths.iter().filter(|it| dir_of(it) == dir.join("patches")) {
                recipe.lock(target, patch)?;
            }
        }
        project.data.extend(configuration.pnpm_patches().iter().filter_map(|it| data_file(target, dir, it)));
        members.insert(0, top);
        project.copy_manifests(recipe, input, members, &configuration)?;
        Ok(project)
    }

    fn copy_lock(&mut self, input: Input, path: &Path, content: &str) -> Result<()> {
        let copy =
            lock::sanitised(self.tool, content, &registry(input)).map_err(|cause| fault(path, cause))?;
        self.copies.push((path.to_owned(), copy));
        Ok(())
    }

    /// Also follows their dependencies on files and directories of the target.
    fn copy_manifests(
        &mut self,
        recipe: &mut Recipe,
        input: Input,
        mut manifests: Vec<Manifest>,
        configuration: &Configuration,
    ) -> Result<()> {
        let catalogs = manifests.first().map(Manifest::catalogs).filter(|_| self.tool == Tool::Npm);
        while let Some(mut manifest) = manifests.pop() {
            if !self.is_locked {
                recipe.lock(input.target, &manifest.path())?;
            }
            recipe.has_packages |= manifest.has_dependencies();
            let settings = configuration.specifiers().into_iter().filter(|_| manifest.dir == self.dir);
            for path in manifest.specifiers().into_iter().chain(settings).flat_map(local_paths) {
                // Yarn's `~/` is the top of the project.
                let (base, path) =
                    path.strip_prefix("~/").map_or((&manifest.dir, &*path), |it| (&self.dir, it));
                let Some(place) = within(base, path) else {
                    let (manifest, path) = (text::path(&manifest.path()), text::one_line(path));
                    recipe.left_out.push(format!("{manifest}: {path} lies outside the target"));
                    continue;
                };
                if let Some(file) = data_file(input.target, base, path) {
                    self.data.insert(file);
                } else if input.target.file(place.join(MANIFEST)).is_ok()
                    && !place.iter().any(|it| it == PACKAGES)
                    && !self.members.contains(&place)
                    && self.local_packages.insert(place.clone())
                {
                    manifests.push(Manifest::read(input.target, &place)?);
                }
            }
            if self.members.len() + self.local_packages.len() > MAX_MEMBERS {
                return Err(fault(&self.lock, format_args!("it has more than {MAX_MEMBERS} local packages")));
            }
            catalogs.iter().for_each(|it| manifest.translate_for_npm(it));
            self.copies.push((
                manifest.path(),
                lock::with_registry(self.tool, &manifest.sanitised(), &registry(input)),
            ));
        }
        if !self.is_locked {
            // No lock file has their hashes.
            self.data.iter().try_for_each(|file| recipe.lock(input.target, file).map(drop))?;
        }
        Ok(())
    }
}

fn read_workspaces(
    target: &OpenDirectory,
    dir: &Path,
    patterns: &[&str],
    tool: Tool,
) -> Result<Vec<Manifest>> {
    let (mut found, mut pending) = (Vec::<Manifest>::new(), workspaces::find(target, dir, patterns)?);
    while let Some(dir) = pending.pop() {
        anyhow::ensure!(found.len() < MAX_MEMBERS, "it has more than {MAX_MEMBERS} workspaces");
        if found.iter().all(|it| it.dir != dir) {
            let manifest = Manifest::read(target, &dir)?;
            if tool == Tool::Yarn {
                pending.extend(workspaces::find(target, &dir, &manifest.workspaces())?);
            }
            found.push(manifest);
        }
    }
    found.sort_by(|a, b| a.dir.cmp(&b.dir));
    Ok(found)
}

fn data_file(target: &OpenDirectory, dir: &Path, path: &str) -> Option<PathBuf> {
    let is_data = |it: &PathBuf| name(it).rsplit_once('.').is_some_and(|it| DATA_EXTENSIONS.contains(&it.1));
    within(dir, path).filter(|it| is_data(it) && target.file(it).is_ok())
}

/// The files and directories that a dependency's specifier names.
fn local_paths(specifier: &str) -> Vec<String> {
    match specifier.split_once(':') {
        Some(("file" | "link" | "portal", path)) => vec![path.into()],
        // Such as `patch:left@npm%3A1.0.0#~/.yarn/patches/left.patch::version=1.0.0`.
        Some(("patch", rest)) => {
            let (source, patches) = rest.split_once('#').unwrap_or_default();
            let decode = |it: &str| percent_decode_str(it).decode_utf8_lossy().into_owned();
            let source = decode(source.rsplit_once('@').unwrap_or_default().1);
            let patches = patches.split("::").next().unwrap_or_default().split('&');
            let patches = patches.map(|it| decode(it.trim_start_matches("optional!")));
            patches.chain(local_paths(&source)).collect()
        }
        None if specifier.starts_with(['.', '/']) || specifier.ends_with(".tgz") => vec![specifier.into()],
        _ => Vec::new(),
    }
}
