//! Node. The fetch (`fetch.cjs`) has npm, pnpm or Yarn install from sanitised copies of a project's files, unable
//! to start a process. The build (`build.cjs`) runs the packages' install scripts, and then the project's own.

mod lock;
mod manifest;
mod project;
mod settings;
mod suites;
mod tool;
mod workspaces;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::manifest::{MANIFEST, Manifest};
use self::project::Project;
use super::Definition;
use super::job::{MESSAGES, Part, Step};
use super::paths::{dir_of, in_source, name};
use super::recipe::{Input, Recipe};
use crate::base::text;

const REGISTRY: &str = "https://registry.npmjs.org/";
const PACKAGES: &str = "node_modules";

/// Where a launch finds the scripts and package managers that the fetch kept.
const OWN_DIR: &str = "/node_modules/.auditdeck";

pub const DEFINITION: Definition = Definition {
    title: "npm",
    hosts: &["registry.npmjs.org"],
    lock_names: &tool::LOCKS,
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[MANIFEST],
    default_locks,
    vendor_dir: Some(PACKAGES),
    write_recipe,
    // Node looks in every directory above a script, so one in `/scratch` finds the links that are kept here.
    mount_point: "/node_modules",
    variables: &[
        ("npm_config_offline", "true"),
        ("npm_config_update_notifier", "false"),
        ("COREPACK_ENABLE_NETWORK", "0"),
    ],
    programs: Some("/node_modules/.bin"),
    cache: None,
    test_command: "npm test",
    tests_run_beside_lock: true,
};

/// The projects in these directories are seldom the one that is audited, and often large.
const SIDE_PROJECTS: &[&str] = &[
    "__tests__",
    "bench",
    "benchmark",
    "benchmarks",
    "demo",
    "doc",
    "docs",
    "example",
    "test",
    "tests",
    "website",
];

fn default_locks(mut paths: Vec<&Path>) -> Vec<&Path> {
    paths.retain(|it| !dir_of(it).ancestors().any(|dir| SIDE_PROJECTS.contains(&name(dir))));
    paths
}

fn write_recipe(recipe: &mut Recipe, input: Input) -> Result<()> {
    let (projects, failures) = find_projects(recipe, input)?;
    let Recipe { fetch, build, .. } = recipe;
    // A directory that is a project of its own, and a local package of another, keeps its own packages.
    let mut owners = BTreeMap::new();
    for (index, project) in projects.iter().enumerate() {
        for dir in &project.local_packages {
            owners.entry(dir).or_insert(index);
        }
        owners.extend(project.members.iter().map(|dir| (dir, index)));
        let copies = project.copies.iter().map(|(path, text)| (copy_dir(index).join(path), text.clone()));
        fetch.files.extend(copies);
    }
    for (dir, index) in owners {
        let place = dir.join(PACKAGES);
        fetch.bring_out(Part::Packages(place.clone()), copy_dir(index).join(&place));
        build.bring_out(Part::Packages(place.clone()), in_source(&place));
    }

    let projects = serde_json::to_string(&projects)?;
    let messages: String = failures.iter().map(|it| format!("missing {it}\n")).collect();
    let files = [
        ("fetch.cjs", include_str!("fetch.cjs")),
        ("guard.cjs", include_str!("guard.cjs")),
        ("links.cjs", include_str!("links.cjs")),
        ("tools.cjs", include_str!("tools.cjs")),
        ("files/.auditdeck/build.cjs", include_str!("build.cjs")),
        ("files/.auditdeck/common.cjs", include_str!("common.cjs")),
        ("files/.auditdeck/projects.json", &projects),
        (MESSAGES, &messages),
    ];
    fetch.files.extend(files.map(|(name, content)| (name.into(), content.to_owned())));
    fetch.set("REGISTRY", registry(input));
    fetch.steps.push(Step::new("", ["node", "fetch.cjs"]));
    fetch.bring_out(Part::Files, "files");
    fetch.bring_out(Part::Tree, "tree");

    let script = format!("{OWN_DIR}/build.cjs");
    build.steps.push(Step::new("", ["node", &script, "packages"]));
    build.project_steps.push(Step::new("", ["node", &script, "project"]));
    build.bring_out(Part::Project, "project");
    // It is never mounted. A file in it says that the build depends on the source, even if `project` is empty.
    build.bring_out(Part::ProjectCache, "depends-on-source");
    recipe.rebuild = Some(format!("node {script} again"));
    Ok(())
}

/// The projects, the outermost first, and why any others cannot be fetched.
fn find_projects(recipe: &mut Recipe, input: Input) -> Result<(Vec<Project>, Vec<String>)> {
    let mut by_dir = BTreeMap::<_, Vec<_>>::new();
    for path in input.locks {
        by_dir.entry(dir_of(path)).or_default().extend((name(path) != MANIFEST).then_some(name(path)));
    }
    let (mut projects, mut failures, mut taken) = (Vec::<Project>::new(), Vec::new(), BTreeSet::new());
    for (dir, locks) in by_dir {
        let path = dir.join(MANIFEST);
        let is_nested = projects.iter().any(|outer| dir.starts_with(&outer.dir));
        let is_member = projects.iter().any(|outer| outer.members.iter().any(|it| it == dir));
        if !input.is_named && (is_member || !input.paths.contains(&path)) {
            continue;
        }
        if !input.is_named && locks.is_empty() {
            let manifest = Manifest::read(input.target, dir).ok();
            if is_nested || dir.ancestors().any(|it| taken.contains(it)) {
                let is_local = projects.iter().any(|it| it.local_packages.contains(dir));
                if is_nested && !is_local && manifest.is_some_and(|it| it.has_dependencies()) {
                    recipe.left_out.push(format!("{}: name it with --lock", text::path(&path)));
                }
                continue;
            }
            let has_workspaces = input.paths.contains(&dir.join(settings::PNPM_WORKSPACE));
            if !has_workspaces && manifest.is_some_and(|it| !it.is_project()) {
                continue;
            }
        }
        taken.insert(dir);
        match Project::read(recipe, input, dir, &locks) {
            Ok(project) => projects.push(project),
            Err(error) => failures.push(error),
        }
    }
    if projects.is_empty() && !failures.is_empty() {
        return Err(failures.remove(0));
    }
    let failures: Vec<_> =
        failures.iter().map(|it| text::one_line(&format!("{it:#}")).into_owned()).collect();
    recipe.left_out.extend(failures.iter().cloned());
    Ok((projects, failures))
}

/// Each project is installed in a tree of its own, where no tool can take it for a part of another.
fn copy_dir(index: usize) -> PathBuf {
    format!("copies/{index}").into()
}

/// With a slash at its end.
fn registry(input: Input) -> String {
    format!("{}/", input.mirror.unwrap_or(REGISTRY).trim_end_matches('/'))
}
