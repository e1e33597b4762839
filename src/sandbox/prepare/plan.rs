//! What a `sandbox prepare` would change, worked out before anything runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use strum::IntoEnumIterator;

use super::suites;
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::dependencies::{FORMAT, Prepared};
use crate::sandbox::ecosystem::paths::normalise;
use crate::sandbox::ecosystem::{Ecosystem, Input, Inventory, Recipe, Suite};
use crate::sandbox::network::routes::Routes;
use crate::sandbox::types::Toolchain;

#[derive(Default)]
pub struct PlanOptions {
    /// Empty for all.
    pub only: Vec<Ecosystem>,
    /// Lock files to take in place of those that would be found for their ecosystems.
    pub locks: Vec<PathBuf>,
    /// Optional sets of dependencies to take in place of the usual ones.
    pub with: Vec<String>,
    pub refresh: bool,
}

/// What the user chose for one ecosystem. The next plan starts from it.
#[derive(Default)]
pub struct Choice {
    pub locks: Vec<PathBuf>,
    pub with: Vec<String>,
}

pub enum Change {
    Fetch {
        recipe: Box<Recipe>,
        choice: Choice,
        replaces: bool,
    },
    UpToDate {
        /// The source has changed since the project itself was built.
        is_project_outdated: bool,
    },
    /// Its lock files are gone.
    Retire,
    /// Why its lock files cannot be used.
    Impossible(String),
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<(Ecosystem, Change)>,
    /// What else the target may need and will not get.
    pub left_out: Vec<String>,
    /// The tests of each project. Those of an ecosystem can run only once it is prepared.
    pub suites: Vec<(Option<Ecosystem>, Suite)>,
}

impl Plan {
    pub fn of(
        target: &Path,
        options: &PlanOptions,
        routes: &Routes,
        toolchain: Option<&Toolchain>,
    ) -> Result<Self> {
        let unreadable = || format!("cannot read {}", text::path(target));
        let dir = OpenDirectory::open(target).with_context(unreadable)?;
        let inventory = Inventory::of(&dir).with_context(unreadable)?;
        let named: Vec<_> =
            options.locks.iter().map(|lock| resolve_lock(target, lock)).collect::<Result<_>>()?;
        let mut plan = Self::default();
        for ecosystem in Ecosystem::iter().filter(|it| options.only.is_empty() || options.only.contains(it)) {
            let loaded = Prepared::load(target, ecosystem);
            let prepared = loaded.as_ref().and_then(|it| it.as_ref().ok());
            let locks = named.iter().filter(|it| it.0 == ecosystem).map(|it| it.1.clone()).collect();
            let choice = Choice { locks, with: options.with.clone() }.or_earlier(prepared, target);
            let mirror = routes.mirror.get(&ecosystem).map(|mirror| mirror.url.as_str());
            let change = match plan.recipe(ecosystem, &choice, &dir, &inventory, mirror) {
                None if loaded.is_none() => continue,
                None => Change::Retire,
                Some(Err(error)) => Change::Impossible(format!("{error:#}")),
                Some(Ok(recipe)) => {
                    let is_current = |Prepared { record, .. }: &&Prepared| {
                        (record.format, &record.with, record.toolchain.as_ref())
                            == (FORMAT, &choice.with, toolchain)
                            && record.dependencies.locks == recipe.locks
                            && record.missing.is_empty()
                    };
                    match prepared.filter(is_current).filter(|_| !options.refresh) {
                        Some(it) => Change::UpToDate { is_project_outdated: it.is_project_outdated(target) },
                        None => {
                            Change::Fetch { recipe: Box::new(recipe), choice, replaces: loaded.is_some() }
                        }
                    }
                }
            };
            plan.changes.push((ecosystem, change));
        }
        if plan.suites.is_empty() && options.only.is_empty() {
            plan.suites.extend(suites::of_build_system(&dir, &inventory).map(|suite| (None, suite)));
        }
        Ok(plan)
    }

    /// `None` if the target has no project of this ecosystem. Adds its tests, and what it leaves out, to the plan.
    fn recipe(
        &mut self,
        ecosystem: Ecosystem,
        choice: &Choice,
        target: &OpenDirectory,
        inventory: &Inventory,
        mirror: Option<&str>,
    ) -> Option<Result<Recipe>> {
        let definition = ecosystem.definition();
        let usual =
            || (definition.default_locks)(inventory.projects(ecosystem)).into_iter().map(Path::to_owned);
        let mut locks = if choice.locks.is_empty() { usual().collect() } else { choice.locks.clone() };
        let recipe = (!locks.is_empty()).then(|| {
            let input = Input {
                target,
                paths: inventory.as_slice(),
                locks: &locks,
                is_named: !choice.locks.is_empty(),
                mirror,
                with: &choice.with,
            };
            let mut recipe = Recipe::default();
            (definition.write_recipe)(&mut recipe, input).map(|()| recipe)
        });
        // Manifests that only configure tools make no project.
        let recipe = recipe.filter(|it| !it.as_ref().is_ok_and(|recipe| recipe.locks.is_empty()));
        if let Some(Ok(recipe)) = &recipe {
            self.left_out.extend(recipe.left_out.iter().cloned());
            self.suites.extend(recipe.suites.iter().map(|suite| (Some(ecosystem), suite.clone())));
            locks.extend(recipe.locks.iter().map(|lock| lock.path.clone()));
        }
        let is_left_out = |path: &&Path| choice.locks.is_empty() && !locks.iter().any(|lock| lock == path);
        let others = inventory.locks(ecosystem).filter(is_left_out);
        self.left_out.extend(others.map(|it| format!("{}: name it with --lock", text::path(it))));
        recipe
    }
}

impl Choice {
    fn or_earlier(mut self, prepared: Option<&Prepared>, target: &Path) -> Self {
        let Some(Prepared { record, .. }) = prepared else { return self };
        if self.locks.is_empty() {
            self.locks.extend(record.named.iter().filter(|lock| target.join(lock).is_file()).cloned());
        }
        if self.with.is_empty() {
            self.with.clone_from(&record.with);
        }
        self
    }
}

/// A named lock file's ecosystem, and its path: relative to the target, or absolute if it lies outside.
fn resolve_lock(target: &Path, lock: &Path) -> Result<(Ecosystem, PathBuf)> {
    let mistake = |cause: &str| anyhow!("--lock {}: {cause}", text::path(lock));
    let given = [target.join(lock), std::path::absolute(lock)?].into_iter().find(|it| it.exists());
    let given = given.ok_or_else(|| mistake("there is no such file"))?;
    let found = given.canonicalize().map_err(|error| mistake(&error.to_string()))?;
    let takes_extension = |ecosystem: &Ecosystem| {
        ecosystem.definition().lock_extensions.iter().any(|it| found.extension() == Some(it.as_ref()))
    };
    let by_extension = Ecosystem::iter().find(takes_extension);
    let Ok(path) = found.strip_prefix(target) else {
        // The target chose where such a symlink leads.
        if normalise(&given).is_none_or(|it| it.starts_with(target)) {
            return Err(mistake("it is a symlink that leads out of the target"));
        }
        let ecosystem =
            by_extension.ok_or_else(|| mistake("only a requirements file may lie outside the target"))?;
        return Ok((ecosystem, found));
    };
    let by_manifest = || Ecosystem::iter().find(|ecosystem| ecosystem.has_manifest(path));
    let ecosystem = Ecosystem::of_lock(path).or_else(by_manifest).or(by_extension);
    let unknown = || mistake(&format!("it is no lock file or manifest of {}", Ecosystem::titles()));
    Ok((ecosystem.ok_or_else(unknown)?, path.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    #[test]
    fn the_usual_lock_files_are_taken_and_the_others_named() {
        let target = Workspace::new();
        for path in [
            "api/go.mod",
            "cli/go.mod",
            "cli/tools/go.mod",
            "vendor/x/go.mod",
            "Cargo.toml",
            "fuzz/Cargo.lock",
        ] {
            target.write(path, "");
        }
        for path in ["requirements.txt", "requirements/test.txt", "requirements-docs.txt"] {
            target.write(path, "six==1\n");
        }
        let summary = |options: PlanOptions| {
            let plan = Plan::of(&target.at("").canonicalize().unwrap(), &options, &Routes::default(), None)?;
            let locks = plan.changes.iter().flat_map(|(_, change)| match change {
                Change::Fetch { recipe, .. } => recipe.locks.iter().map(|lock| text::path(&lock.path)),
                _ => panic!("nothing was prepared before"),
            });
            anyhow::Ok((locks.collect::<Vec<_>>().join(" "), plan.left_out))
        };
        let (locks, left_out) = summary(PlanOptions::default()).unwrap();
        assert_eq!(
            locks,
            "Cargo.toml requirements.txt requirements/test.txt api/go.mod cli/go.mod cli/tools/go.mod"
        );
        let expected = ["fuzz/Cargo.lock: name it with --lock", "requirements-docs.txt: name it with --lock"];
        assert_eq!(left_out, expected);

        let named = |lock: &str| PlanOptions {
            only: vec![Ecosystem::Go],
            locks: vec![lock.into()],
            ..PlanOptions::default()
        };
        assert_eq!(summary(named("cli/tools/go.mod")).unwrap(), ("cli/tools/go.mod".into(), vec![]));
        assert!(summary(named("src")).is_err() && summary(named("../go.mod")).is_err());
    }
}
