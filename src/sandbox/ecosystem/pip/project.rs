//! One Python project, as `fetch.py` and `build.py` are told of it. Each gets a virtual environment of its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::lock::{Pipfile, Tool};
use super::pyproject::{Pyproject, Sets};
use super::requirements::{Requirements, is_package, normal_name};
use super::{PYPROJECT, is_manifest};
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::ecosystem::paths::{dir_of, name, within};
use crate::sandbox::ecosystem::recipe::{Input, Recipe, fault, read};

const MAX_LOCALS: usize = 200;

/// What pip assumes of a project that names no build system.
const USUAL_BUILD: &str = "setuptools>=40.8.0";

#[derive(Default, Serialize)]
pub struct Project {
    /// Relative to the target, like every path here.
    pub dir: PathBuf,
    /// With an `export`, these are used only if that fails.
    pub requirements: Requirements,
    pub export: Option<Export>,
    pub locals: Vec<Local>,
    /// Whether to add pytest if nothing asks for it.
    pub needs_pytest: bool,
    /// Virtual environments that were made on the host. The prepared one takes their place.
    pub own_venvs: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Export {
    tool: Tool,
    lock: PathBuf,
    attempts: Vec<Vec<String>>,
}

/// A directory of the target that is installed as a link to its source.
#[derive(Serialize)]
pub struct Local {
    pub dir: PathBuf,
    build_requires: Vec<String>,
    /// False if it is installed only on trial, as it does not say how.
    has_build_system: bool,
    extras: Vec<String>,
}

pub fn read_pyproject(target: &OpenDirectory, dir: &Path) -> Result<Option<Pyproject>> {
    let path = dir.join(PYPROJECT);
    read(target, &path)?
        .map(|content| toml::from_str(&content).map_err(|error| fault(&path, error)))
        .transpose()
}

impl Project {
    /// `files` are its lock file, or else its requirements files and manifests.
    pub fn read(recipe: &mut Recipe, input: Input, dir: &Path, files: &[PathBuf]) -> Result<Self> {
        let target = input.target;
        let mut project = Self { dir: dir.to_owned(), ..Self::default() };
        let lock = files.iter().filter_map(|path| Some((Tool::of_lock(path)?, path))).min();
        let listed: Vec<_> =
            files.iter().filter(|it| !is_manifest(it) && Tool::of_lock(it).is_none()).cloned().collect();
        // The tests of these are run, so they get their optional sets.
        let mut members = vec![dir.to_owned()];
        match lock {
            Some((tool, path)) => {
                let content = recipe.lock(target, path)?;
                let locked = tool.read(path, &content)?;
                recipe.fetch.files.push((Path::new("copies").join(path), content));
                for line in locked.requirements {
                    project.requirements.add(recipe, dir, &line, &text::path(path));
                }
                project.requirements.constraints.extend(locked.pins.into_iter().filter(|it| is_package(it)));
                let dirs: Vec<_> = locked.dirs.iter().filter_map(|it| within(dir, it)).collect();
                members.extend(dirs.iter().filter(|_| tool == Tool::Uv).cloned());
                project.requirements.locals.extend(dirs.into_iter().map(|it| (it, Vec::new())));
            }
            None if listed.is_empty() => {
                files.iter().take(1).for_each(|manifest| recipe.note_unlocked(manifest));
                for path in files.iter().filter(|it| name(it) == "Pipfile") {
                    let pipfile: Pipfile =
                        toml::from_str(&recipe.lock(target, path)?).map_err(|it| fault(path, it))?;
                    for line in pipfile.requirements() {
                        project.requirements.add(recipe, dir, &line, &text::path(path));
                    }
                }
            }
            None => {
                project.requirements.read(recipe, target, dir, &listed)?;
                if project.requirements.unpinned > 0 {
                    let count = text::count(project.requirements.unpinned, "requirement");
                    recipe
                        .notes
                        .push(format!("there is no pin for {count}, so pip takes the newest that fits"));
                }
            }
        }
        // A file that the user names stands for all that the project needs besides its own dependencies.
        if input.is_named && !listed.is_empty() && input.with.is_empty() {
            members.clear();
        }
        project.requirements.locals.insert(0, (dir.to_owned(), Vec::new()));
        let sets = project.add_locals(recipe, input, &members)?;
        if let Some((tool, path)) = lock {
            project.export = Some(Export { tool, lock: path.clone(), attempts: tool.exports(&sets) });
            let pipfile = read(target, &path.with_file_name("Pipfile"))?.filter(|_| tool == Tool::Pipenv);
            recipe
                .fetch
                .files
                .extend(pipfile.map(|it| (Path::new("copies").join(dir_of(path)).join("Pipfile"), it)));
        }
        if !sets.groups.is_empty() || !sets.extras.is_empty() {
            let names = Vec::from_iter(sets.groups.union(&sets.extras).map(String::as_str)).join(", ");
            recipe.notes.push(format!("with the groups and extras {names}; --with chooses others"));
        }
        let venvs = [".venv", "venv"].map(|name| dir.join(name));
        project.own_venvs =
            venvs.into_iter().filter(|it| target.file(it.join("pyvenv.cfg")).is_ok()).collect();
        Ok(project)
    }

    /// Adds what the target's own packages need. Returns the optional sets that were taken.
    fn add_locals(&mut self, recipe: &mut Recipe, input: Input, members: &[PathBuf]) -> Result<Sets> {
        let (mut taken, mut names, mut seen, mut next) = (Sets::default(), Vec::new(), Vec::new(), 0);
        while let Some((dir, _)) = self.requirements.locals.get(next).filter(|_| next < MAX_LOCALS).cloned() {
            next += 1;
            if seen.contains(&dir) {
                continue;
            }
            seen.push(dir.clone());
            let asked = self.requirements.locals.iter().filter(|it| it.0 == dir).flat_map(|it| it.1.clone());
            let extras: Vec<_> = asked.collect();
            let has_setup = input.target.file(dir.join("setup.py")).is_ok();
            let pyproject = read_pyproject(input.target, &dir)?.unwrap_or_default();
            if !has_setup && !pyproject.is_project() && !pyproject.is_package() {
                continue;
            }
            for path in [PYPROJECT, "setup.py", "setup.cfg"].map(|name| dir.join(name)) {
                if input.target.file(&path).is_ok() {
                    let content = recipe.lock(input.target, &path)?;
                    recipe.fetch.files.extend(
                        path.ends_with(PYPROJECT).then(|| (Path::new("copies").join(&path), content)),
                    );
                }
            }
            let mut sets = if members.contains(&dir) { pyproject.sets(input.with) } else { Sets::default() };
            sets.extras.extend(extras.iter().cloned());
            for line in pyproject.requirements(&sets) {
                self.requirements.add(recipe, &dir, &line, &text::path(&dir.join(PYPROJECT)));
            }
            taken.groups.extend(sets.groups);
            taken.extras.extend(sets.extras);
            names.push(pyproject.name());
            if has_setup || pyproject.is_package() {
                let has_build_system = has_setup || pyproject.build_system.is_some();
                let mut build_requires =
                    pyproject.build_system.map_or(vec![USUAL_BUILD.into()], |it| it.requires);
                build_requires.retain(|it| is_package(it));
                self.locals.push(Local { dir, build_requires, has_build_system, extras });
            }
        }
        // The index may have a package of the same name, at another version.
        self.requirements.packages.retain(|it| !names.contains(&normal_name(it)));
        Ok(taken)
    }
}
