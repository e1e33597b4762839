//! The target's own packages: installed, built, and never stale.

use std::fs;

use super::{SETUPTOOLS, TEST, site, site_under};
use crate::rig::{Rig, need};
use crate::{Site, assert_says};

#[test]
fn a_project_with_no_lock_file_is_resolved_linked_and_tested() {
    let Some(site) = site() else { return };
    for name in ["fast", "painter"] {
        site.registry.wheel(name, "1.0", "");
    }
    let project = format!(
        "{SETUPTOOLS}[project]\nname = 'shop'\nversion = '3'\ndependencies = ['greeting']\nscripts.shop = 'shop:main'\n\
         optional-dependencies = {{ speed = ['fast'], docs = ['painter'] }}"
    );
    site.write(&[
        ("pyproject.toml", &project),
        ("src/shop/__init__.py", "def main(): print('first')"),
        ("tests/test_shop.py", "import shop, fast, greeting\ndef test_it(): shop.main()"),
    ]);
    let outcome = site.prepare(&[]);
    for part in ["pyproject.toml has no lock file", "pytest was added", "`python -m pytest` passed"] {
        assert_says(&outcome, part);
    }
    assert!(!site.has_module("painter"));
    site.write(&[("src/shop/__init__.py", "def main(): print('second')")]);
    let version = "python -c 'import importlib.metadata as m; print(m.version(\"shop\"))'";
    let outcome =
        site.rig.shell(&[], &format!("cd /scratch && shop && {version} && pip list | grep -c greeting"));
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("second\n3\n1\n", ""));
}

#[test]
fn a_setup_py_tells_its_needs_only_in_the_build() {
    let Some(site) = site() else { return };
    site.registry.wheel("checker", "1.0", "");
    let setup = "import setuptools\nopen('shop_version.py', 'w').write('N = 7')\nsetuptools.setup(name='shop', version='1', \
                 py_modules=['shop_version'], install_requires=['greeting'], extras_require={'ci': ['checker']})";
    site.write(&[("setup.py", setup), ("requirements.txt", "-e .[ci]"), ("test_shop.py", TEST)]);
    assert_says(&site.prepare(&[]), "passed in");
    site.write(&[("README", "another revision")]);
    assert_eq!(
        site.rig.says(&[], "cd /scratch && python -c 'import checker, shop_version as v; print(v.N)'"),
        "7\n"
    );
}

#[test]
fn without_a_build_backend_the_source_goes_on_the_path() {
    let Some(site) = Rig::bubblewrap().and_then(Site::python) else { return };
    site.write(&[
        ("pyproject.toml", &format!("{SETUPTOOLS}[project]\nname = 'app'\nversion = '1'")),
        ("src/app.py", ""),
    ]);
    assert_says(&site.prepare(&[]), "/src/src is on Python's path instead");
    assert!(site.has_module("app"));
}

fn an_extension_is_compiled_again_for_another_revision(site: Option<Site>) {
    let Some(site) = site else { return };
    let has_headers =
        fs::read_dir("/usr/include").unwrap().any(|it| it.unwrap().path().join("Python.h").exists());
    let Some(()) = need(has_headers, "python3-dev") else { return };
    let module = |name: &str| {
        format!(
            "#include <Python.h>\nstatic struct PyModuleDef it = {{PyModuleDef_HEAD_INIT, \"fast\", {name:?}}};\n\
             PyMODINIT_FUNC PyInit_fast(void) {{ return PyModule_Create(&it); }}"
        )
    };
    let setup = "from setuptools import *\nsetup(name='fast', version='1', ext_modules=[Extension('fast', ['fast.c'])])";
    site.write(&[("setup.py", setup), ("fast.c", &module("first"))]);
    site.prepare(&[]);
    let script = "cd /scratch && python -c 'import fast; print(fast.__doc__)'";
    let same = site.rig.shell(&[], script);
    assert_eq!((&*same.stdout, &*same.stderr), ("first\n", ""));

    site.write(&[("fast.c", &module("second"))]);
    let read_only = site.rig.shell(&[], script);
    assert!(read_only.stdout.is_empty() && read_only.stderr.contains("--writable"), "{read_only:?}");
    assert_eq!(site.rig.says(&["--writable"], script), "second\n");
    assert_says(&site.prepare(&[]), "launches rebuild the project itself");
}

#[test]
fn an_extension_under_an_overlay() {
    an_extension_is_compiled_again_for_another_revision(site());
}

#[test]
fn an_extension_in_a_copy() {
    let rig =
        Rig::bubblewrap().inspect(|rig| drop(rig.configure("overlayfs = false\nallow_weaker_limits = true")));
    an_extension_is_compiled_again_for_another_revision(site_under(rig));
}

#[test]
fn each_project_of_a_repository_runs_its_own_versions() {
    let Some(site) = site() else { return };
    site.registry.wheel("greeting", "2.0", "");
    site.write(&[
        ("api/requirements.txt", "greeting==1.0"),
        ("api/test_api.py", TEST),
        ("my worker/requirements.txt", "greeting==2.0"),
        ("my worker/job.py", "import greeting; greeting.main()"),
        ("my worker/.venv/pyvenv.cfg", "home = /nowhere"),
    ]);
    assert_says(&site.prepare(&[]), "`cd ./api && python -m unittest` passed");
    assert_eq!(site.version("cd api && greeting"), "1.0");
    for script in [
        "cd my* && greeting",
        "python my*/job.py",
        "my*/.venv/bin/python my*/job.py",
        "my*/.venv/bin/greeting",
    ] {
        assert_eq!(site.version(script), "2.0", "{script}");
    }
    assert_says(&site.greets(&[], "greeting"), "using the packages of /src/api");
}
