//! Python. The fetch (`fetch.py`) downloads wheels and source packages with a pip that cannot start a process.
//! The build (`build.py`) makes a virtual environment from them, and links the target's own packages into it.

mod lock;
mod project;
mod pyproject;
mod requirements;
mod suites;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::lock::Tool;
use self::project::{Project, read_pyproject};
use super::Definition;
use super::job::{DOWNLOADS, Part, Step};
use super::paths::{dir_of, name};
use super::recipe::{Input, Recipe};
use crate::base::text;

const PYPROJECT: &str = "pyproject.toml";

pub const DEFINITION: Definition = Definition {
    title: "pip",
    hosts: &["pypi.org", "files.pythonhosted.org"],
    lock_names: &["requirements.txt", "uv.lock", "poetry.lock", "Pipfile.lock"],
    is_other_lock: is_requirements_file,
    lock_extensions: &["txt", "in"],
    manifests: &[PYPROJECT, "setup.py", "Pipfile"],
    default_locks,
    vendor_dir: None,
    write_recipe,
    mount_point: "/deps/pip",
    // A virtual environment has the layout of a user's base, so `/usr/bin/python3` finds the packages too.
    variables: &[("PYTHONUSERBASE", "/deps/pip"), ("PIP_NO_INDEX", "1")],
    programs: Some("/deps/pip/bin"),
    cache: None,
    test_command: "python3 -m pytest -p no:cacheprovider",
    tests_run_beside_lock: false,
};

/// Requirements files are used by default only if their names are made of these words.
const USUAL_REQUIREMENTS: &[&str] =
    &["requirements", "txt", "base", "common", "main", "dev", "development", "test", "tests", "testing"];

fn is_requirements_file(path: &Path) -> bool {
    name(path).ends_with(".txt")
        && (name(path).contains("requirements") || name(dir_of(path)) == "requirements")
}

fn is_manifest(path: &Path) -> bool {
    DEFINITION.manifests.contains(&name(path))
}

/// Requirements in a `requirements` or `tests` directory belong to the project above it.
fn project_dir(path: &Path) -> &Path {
    match dir_of(path) {
        _ if path.is_absolute() => Path::new(""),
        _ if is_manifest(path) || Tool::of_lock(path).is_some() => dir_of(path),
        _ if !is_requirements_file(path) => Path::new(""),
        dir if name(dir) == "requirements" || suites::is_tests_dir(dir) => dir_of(dir),
        dir => dir,
    }
}

/// A project's best lock file, or else its usual requirements files and its manifests.
fn default_locks(mut paths: Vec<&Path>) -> Vec<&Path> {
    let is_usual =
        |path: &Path| name(path).split(['-', '_', '.']).all(|word| USUAL_REQUIREMENTS.contains(&word));
    let is_sample = |dir: &Path| ["doc", "docs"].contains(&name(dir)) || suites::is_tests_dir(dir);
    paths.retain(|it| {
        (!is_requirements_file(it) || is_usual(it)) && !project_dir(it).ancestors().any(is_sample)
    });
    let best_lock =
        |dir: &Path| paths.iter().filter(|it| dir_of(it) == dir).filter_map(|it| Tool::of_lock(it)).min();
    paths.iter().copied().filter(|it| best_lock(project_dir(it)) == Tool::of_lock(it)).collect()
}

/// The projects' directories, the outermost first, each with its files.
fn group(recipe: &mut Recipe, input: Input) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
    let is_listed = |path: &Path| !is_manifest(path) && Tool::of_lock(path).is_none();
    // The requirements files that the user names are installed together.
    let together = input.locks.iter().find(|it| input.is_named && is_listed(it)).map(|it| project_dir(it));
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for path in input.locks {
        let only_configures = name(path) == PYPROJECT
            && read_pyproject(input.target, dir_of(path))?
                .is_none_or(|it| !it.is_project() && !it.is_package());
        if !only_configures {
            let dir = together.filter(|_| is_listed(path)).unwrap_or(project_dir(path));
            all.entry(dir.to_owned()).or_default().push(path.clone());
        }
    }
    let mut projects: Vec<(PathBuf, Vec<PathBuf>)> = Vec::new();
    for (dir, files) in all {
        let is_application =
            files.iter().any(|it| is_manifest(it)) || input.paths.contains(&dir.join("manage.py"));
        let stands_alone =
            files.iter().any(|it| Tool::of_lock(it).is_some() || (is_listed(it) && is_application));
        if input.is_named || stands_alone || !projects.iter().any(|(outer, _)| dir.starts_with(outer)) {
            projects.push((dir, files));
        } else {
            let listed = files.iter().filter(|it| is_listed(it));
            recipe.left_out.extend(listed.map(|it| format!("{}: name it with --lock", text::path(it))));
        }
    }
    Ok(projects)
}

fn write_recipe(recipe: &mut Recipe, input: Input) -> Result<()> {
    let mut projects = Vec::new();
    for (dir, files) in group(recipe, input)? {
        let mut project = Project::read(recipe, input, &dir, &files)?;
        recipe.suites.extend(suites::of(&mut project, input));
        recipe.has_packages |= !project.requirements.packages.is_empty() || !project.locals.is_empty();
        for (index, venv) in project.own_venvs.iter().enumerate() {
            recipe.build.bring_out(Part::Packages(venv.clone()), format!("venv-{}-{index}", projects.len()));
        }
        projects.push(project);
    }
    let Recipe { fetch, build, .. } = recipe;
    let projects = serde_json::to_string(&projects)?;
    for (job, script, source) in [
        (&mut *fetch, "fetch.py", include_str!("fetch.py")),
        (&mut *build, "build.py", include_str!("build.py")),
    ] {
        let files =
            [(script, source), ("common.py", include_str!("common.py")), ("projects.json", &projects)];
        job.files.extend(files.map(|(name, content)| (name.into(), content.to_owned())));
        job.steps.push(Step::new("", ["python3", script]));
    }
    fetch.files.push(("guard.py".into(), include_str!("guard.py").into()));
    fetch.bring_out(Part::Downloads, "downloads");
    fetch.set("PIP_INDEX_URL", input.mirror.unwrap_or("https://pypi.org/simple/"));
    // pip would ignore a mirror without TLS, which the user has chosen.
    if let Some(rest) = input.mirror.and_then(|url| url.strip_prefix("http://")) {
        fetch.set("PIP_TRUSTED_HOST", rest.split('/').next().unwrap_or(rest));
    }
    build.set("DOWNLOADS", DOWNLOADS);
    build.bring_out(Part::Files, "files");
    build.bring_out(Part::Tree, "tree");
    build.bring_out(Part::Project, "project");
    recipe.rebuild = Some("\"$(readlink /deps/pip/tools/python)\" /deps/pip/tools/build.py again".into());
    Ok(())
}
