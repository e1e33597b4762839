//! Guesses how a Python project's tests are run.

use std::path::{Path, PathBuf};

use super::project::Project;
use crate::sandbox::ecosystem::paths::{dir_of, name};
use crate::sandbox::ecosystem::recipe::{Input, Suite, read};

const PYTEST: &str = "python -m pytest";

/// Tests that render pages often need the static files' manifest.
const DJANGO: [&str; 2] =
    ["python manage.py test", "python manage.py collectstatic --noinput && python manage.py test"];

/// The project's own tests, or else those of the packages in it. Sets `needs_pytest`.
pub fn of(project: &mut Project, input: Input) -> Vec<Suite> {
    let members: Vec<_> = project.locals.iter().map(|it| &it.dir).filter(|it| **it != project.dir).collect();
    let inner_projects = input.locks.iter().map(|it| dir_of(it)).filter(|it| !project.dir.starts_with(it));
    let others: Vec<_> =
        inner_projects.filter(|it| !is_tests_dir(it)).chain(members.iter().map(|it| it.as_path())).collect();
    let own = commands(project, input, &project.dir, &others).map(|it| (&project.dir, it));
    let of_members = members.iter().filter_map(|dir| Some((*dir, commands(project, input, dir, &[])?)));
    let found: Vec<_> = own.map_or_else(|| of_members.collect(), |own| vec![own]);
    let needs_pytest = found.iter().any(|(_, commands)| commands[0] == PYTEST);
    let suites = found.into_iter().map(|(dir, commands)| Suite::in_dir(dir, commands)).collect();
    project.needs_pytest = needs_pytest;
    suites
}

pub fn is_tests_dir(dir: &Path) -> bool {
    ["test", "tests"].contains(&name(dir))
}

/// `None` if `dir` has no tests outside `others`.
fn commands(project: &Project, input: Input, dir: &Path, others: &[&Path]) -> Option<Vec<String>> {
    let is_own = |path: &&PathBuf| path.starts_with(dir) && !others.iter().any(|it| path.starts_with(it));
    let is_test =
        |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
    let test = input.paths.iter().filter(is_own).find(|path| is_test(name(path)));
    let has = |name: &str| input.paths.contains(&dir.join(name));
    let mentions =
        |path: &Path, word| read(input.target, path).ok().flatten().is_some_and(|it| it.contains(word));
    let is_required =
        |name| project.requirements.packages.iter().any(|it| it.to_ascii_lowercase().starts_with(name));
    if has("manage.py") {
        let with_pytest = is_required("pytest-django").then_some(PYTEST);
        return Some(with_pytest.into_iter().chain(DJANGO).map(Into::into).collect());
    }
    let configures_pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has)
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|it| mentions(&dir.join(it), "pytest"));
    let Some(test) = test else {
        // They may lie deeper than the inventory looks.
        return (configures_pytest && others.is_empty()).then(|| vec![PYTEST.into()]);
    };
    let start = dir_of(test).strip_prefix(dir).unwrap_or(Path::new(""));
    let unittest = match start.to_string_lossy() {
        name if name.is_empty() || input.paths.contains(&test.with_file_name("__init__.py")) => {
            "python -m unittest".into()
        }
        name => format!("python -m unittest discover -s {}", shell_words::quote(&name)),
    };
    let uses_unittest = mentions(test, "import unittest") || mentions(test, "from unittest import TestCase");
    let uses_pytest = configures_pytest || is_required("pytest") || !uses_unittest;
    Some(uses_pytest.then(|| PYTEST.into()).into_iter().chain(uses_unittest.then_some(unittest)).collect())
}
