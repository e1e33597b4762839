//! What a `sandbox prepare` would change, worked out before anything runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use strum::IntoEnumIterator;

use super::inventory::Inventory;
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::dependencies::Prepared;
use crate::sandbox::ecosystem::{Ecosystem, Recipe};
use crate::sandbox::network::routes::Routes;
use crate::sandbox::types::Toolchain;

#[derive(Default)]
pub struct PlanOptions {
    /// Empty for all.
    pub only: Vec<Ecosystem>,
    /// Lock files to take in place of those that would be found for their ecosystems.
    pub locks: Vec<PathBuf>,
    pub refresh: bool,
}

pub enum Change {
    Fetch {
        recipe: Box<Recipe>,
        /// The lock files that the user chose, which the next plan starts from.
        named: Vec<PathBuf>,
        replaces: bool,
    },
    UpToDate,
    /// Its lock files are gone.
    Retire,
    /// Why its lock files cannot be used.
    Impossible(String),
}

pub struct Plan {
    pub changes: Vec<(Ecosystem, Change)>,
    /// Manifests that have no lock file to go by.
    pub unlocked: Vec<String>,
    /// What else the target may need and will not get.
    pub left_out: Vec<String>,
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
        let mut plan = Self { changes: Vec::new(), unlocked: Vec::new(), left_out: Vec::new() };
        for ecosystem in Ecosystem::iter().filter(|it| options.only.is_empty() || options.only.contains(it)) {
            let prepared = Prepared::load(target, ecosystem);
            let mut named: Vec<_> =
                named.iter().filter(|it| it.0 == ecosystem).map(|it| it.1.clone()).collect();
            if let (true, Some(Ok(prepared))) = (named.is_empty(), &prepared) {
                named.extend(prepared.record.named.iter().filter(|lock| dir.file(lock).is_ok()).cloned());
            }
            let is_named = !named.is_empty();
            let mut locks = if is_named { named.clone() } else { default_locks(&inventory, ecosystem) };
            if locks.is_empty() && inventory.locks(ecosystem).next().is_none() {
                plan.unlocked.extend(unlocked(&inventory, ecosystem));
            }
            let recipe = (!locks.is_empty()).then(|| {
                let mirror = routes.mirror.get(&ecosystem).map(|mirror| mirror.url.as_str());
                let mut recipe = Recipe::default();
                (ecosystem.definition().write_recipe)(&mut recipe, &dir, &locks, mirror).map(|()| recipe)
            });
            if let Some(Ok(recipe)) = &recipe {
                plan.left_out.extend(recipe.left_out.iter().cloned());
                locks.extend(recipe.locks.iter().map(|lock| lock.path.clone()));
            }
            let others =
                inventory.locks(ecosystem).filter(|it| !is_named && !locks.iter().any(|lock| lock == it));
            plan.left_out.extend(others.map(|it| format!("{}: name it with --lock", text::path(it))));
            let change = match (recipe, prepared) {
                (None, None) => continue,
                (None, Some(_)) => Change::Retire,
                (Some(Err(error)), _) => Change::Impossible(format!("{error:#}")),
                (Some(Ok(recipe)), Some(Ok(Prepared { record, .. })))
                    if !options.refresh
                        && record.dependencies.locks == recipe.locks
                        && record.toolchain.as_ref() == toolchain =>
                {
                    Change::UpToDate
                }
                (Some(Ok(recipe)), prepared) => {
                    Change::Fetch { recipe: Box::new(recipe), named, replaces: prepared.is_some() }
                }
            };
            plan.changes.push((ecosystem, change));
        }
        Ok(plan)
    }
}

/// A named lock file's ecosystem, and its path in the target.
fn resolve_lock(target: &Path, lock: &Path) -> Result<(Ecosystem, PathBuf)> {
    let mistake = |cause: &str| anyhow!("--lock {}: {cause}", text::path(lock));
    let candidates = [target.join(lock), lock.to_owned()].into_iter().filter_map(|it| it.canonicalize().ok());
    let path = candidates.filter_map(|it| Some(it.strip_prefix(target).ok()?.to_owned())).next();
    let path = path.ok_or_else(|| mistake("the target has no such file"))?;
    let has_extension = |ecosystem: &Ecosystem| {
        ecosystem.definition().lock_extensions.iter().any(|it| path.extension() == Some(it.as_ref()))
    };
    let ecosystem = Ecosystem::of_lock(&path).or_else(|| Ecosystem::iter().find(has_extension));
    let known = Ecosystem::list(|it| it.definition().lock_names.join(", "));
    Ok((ecosystem.ok_or_else(|| mistake(&format!("it is not a {known} file")))?, path))
}

fn default_locks(inventory: &Inventory, ecosystem: Ecosystem) -> Vec<PathBuf> {
    let locks = (ecosystem.definition().default_locks)(inventory.locks(ecosystem).collect());
    locks.into_iter().map(Path::to_owned).collect()
}

/// A manifest that has no lock file which can be read here, and how to get one.
fn unlocked(inventory: &Inventory, ecosystem: Ecosystem) -> Option<String> {
    let (names, advice) = ecosystem.definition().manifests?;
    inventory.first(names).map(|manifest| format!("{}: {advice}", text::path(manifest)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    #[test]
    fn the_lock_files_nearest_the_top_are_taken_and_the_others_named() {
        let target = Workspace::new();
        for path in ["api/go.mod", "cli/go.mod", "cli/tools/go.mod", "vendor/x/go.mod", "Cargo.toml"] {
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
            anyhow::Ok((locks.collect::<Vec<_>>().join(" "), [plan.unlocked, plan.left_out].concat()))
        };
        let (locks, left_out) = summary(PlanOptions::default()).unwrap();
        assert_eq!(locks, "requirements.txt requirements/test.txt api/go.mod cli/go.mod");
        let expected = [
            "Cargo.toml: there is no Cargo.lock",
            "requirements-docs.txt: name it with --lock",
            "cli/tools/go.mod: name it with --lock",
        ];
        assert_eq!(left_out, expected);

        let named =
            |lock: &str| PlanOptions { only: vec![Ecosystem::Go], locks: vec![lock.into()], refresh: false };
        assert_eq!(summary(named("cli/tools/go.mod")).unwrap(), ("cli/tools/go.mod".into(), vec![]));
        assert!(summary(named("Cargo.toml")).is_err() && summary(named("../go.mod")).is_err());
    }
}
