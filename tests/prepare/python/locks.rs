//! uv, Poetry and Pipenv read their own lock files.

use super::{TEST, site};
use crate::common::Outcome;
use crate::rig::{Rig, assert_ends};
use crate::{Site, assert_says};

/// After the lock file is written, so that a resolver would now choose otherwise.
fn prepare_with_a_newer_version(site: &Site, tool: &str) -> Outcome {
    site.registry.wheel("greeting", "2.0", "");
    let outcome = site.prepare(&[]);
    assert!(
        outcome.stderr.contains(&format!("with {tool}")) && !outcome.stdout.contains("note:"),
        "{outcome:?}"
    );
    assert_says(&outcome, "passed in");
    outcome
}

#[test]
fn a_uv_workspace_gets_its_locked_versions_and_its_own_members() {
    let Some(site) = site() else { return };
    for name in ["checker", "painter"] {
        site.registry.wheel(name, "1.0", "");
    }
    site.registry.wheel("till", "9.0", "");
    let member = "[project]\nname = 'till'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['greeting']\n\
                  [build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'";
    let top = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['till']\n\
               [dependency-groups]\ntest = ['checker']\ndocs = ['painter']\n\
               [tool.uv]\nworkspace.members = ['till']\nsources.till.workspace = true";
    site.write(&[
        ("pyproject.toml", top),
        ("till/pyproject.toml", member),
        ("till/src/till/__init__.py", ""),
        ("till/tests/test_till.py", TEST),
    ]);
    site.run_tool("uv", &["lock", "--default-index", &site.registry.url("/simple")]);
    assert_says(
        &prepare_with_a_newer_version(&site, "uv"),
        "`cd ./till && python -m unittest discover -s tests`",
    );
    assert_eq!(site.version("uv run greeting"), "1.0");
    assert_eq!(
        site.rig.says(&[], "python -c 'import till; print(till.__file__)'"),
        "/src/till/src/till/__init__.py\n"
    );
    assert!(site.has_module("checker") && !site.has_module("painter"));

    site.prepare(&["--with=docs", "--no-tests"]);
    assert!(site.has_module("painter") && !site.has_module("checker"));
    assert_says(&site.prepare(&["--no-tests"]), "up to date");
}

#[test]
fn poetry_lists_its_lock_file() {
    let Some(site) = site() else { return };
    let project = format!(
        "[tool.poetry]\npackage-mode = false\nsource = [{{ name = 'own', url = '{}' }}]\n\
         [tool.poetry.dependencies]\npython = '^3.9'\n[tool.poetry.group.test.dependencies]\ngreeting = '>=1'",
        site.registry.url("/simple")
    );
    site.write(&[("pyproject.toml", &project), ("test_shop.py", TEST)]);
    site.run_tool("poetry", &["lock"]);
    prepare_with_a_newer_version(&site, "poetry");
    assert_eq!(site.version("poetry run greeting"), "1.0");
}

#[test]
fn pipenv_lists_its_lock_file() {
    let Some(site) = site() else { return };
    let pipfile = format!(
        "[[source]]\nname = 'own'\nurl = '{}'\nverify_ssl = false\n[dev-packages]\ngreeting = '*'",
        site.registry.url("/simple")
    );
    site.write(&[("Pipfile", &pipfile), ("test_shop.py", TEST)]);
    site.run_tool("pipenv", &["lock", "--python", "/usr/bin/python3"]);
    prepare_with_a_newer_version(&site, "pipenv");
    assert_eq!(site.version("pipenv run greeting"), "1.0");
}

#[test]
fn without_its_tool_a_lock_file_still_gives_the_versions_and_that_is_said() {
    let Some(site) = Rig::bubblewrap().and_then(|rig| Site::under(rig, "lib/python3/dist-packages/pip"))
    else {
        return;
    };
    for version in ["1.0", "2.0"] {
        site.registry.wheel("greeting", version, "");
    }
    site.write(&[
        ("pyproject.toml", "[tool.poetry]\npackage-mode = false\ndependencies = { greeting = '*' }"),
        ("poetry.lock", "[[package]]\nname = 'greeting'\nversion = '1.0'"),
    ]);
    assert_says(&site.prepare(&[]), "poetry could not read poetry.lock, so pip took its versions");
    assert_eq!(site.version("greeting"), "1.0");

    site.write(&[("poetry.lock", "[[package]]\nname = ")]);
    let broken = site.attempt(&[]);
    assert_ends(&broken, 1, "");
    assert_says(&broken, "poetry.lock: TOML parse error at line 2");
}
