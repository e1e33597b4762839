//! Python projects, with real build backends, and lock files that their own tools wrote.

mod locks;
mod packages;
mod projects;

use std::fs;
use std::path::PathBuf;

use crate::Site;
use crate::common::Outcome;
use crate::rig::{Rig, need};

/// A test that passes only with the registry's `greeting`.
const TEST: &str =
    "import unittest, greeting\nclass Shop(unittest.TestCase):\n    def test_greets(self): greeting.main()\n";

const SETUPTOOLS: &str =
    "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";

fn folder() -> PathBuf {
    std::env::var_os("AUDITDECK_TEST_WHEELS").map_or("/opt/auditdeck-test-wheels".into(), PathBuf::from)
}

/// An empty target. Its registry has `greeting` 1.0, and real backends, lock tools and pytest.
fn site_under(rig: Option<Rig>) -> Option<Site> {
    let site = Site::under(rig?, "lib/python3/dist-packages/pip")?;
    need(folder().join("installed").exists(), "the wheels that .ci/python-setup downloads")?;
    for wheel in folder().join("wheels").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let file = wheel.file_name().unwrap().to_str().unwrap();
        let name = file.split('-').next().unwrap().to_lowercase().replace(['_', '.'], "-");
        site.registry.python_file(&name, file, fs::read(&wheel).unwrap());
    }
    site.registry.wheel("greeting", "1.0", "");
    Some(site)
}

fn site() -> Option<Site> {
    site_under(Rig::bubblewrap())
}

impl Site {
    /// Runs a real uv, Poetry or Pipenv in the target, on the host.
    fn run_tool(&self, tool: &str, arguments: &[&str]) {
        let mut command = self.rig.home.program(folder().join("tools/bin").join(tool));
        command.env("PATH", "/usr/bin:/bin").env("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring");
        let outcome = Outcome::of(command.args(arguments).current_dir(&self.rig.target));
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
    }

    /// The version of `greeting` that a script ends by printing.
    #[track_caller]
    fn version(&self, script: &str) -> String {
        self.greets(&[], script).stdout.split_whitespace().last().unwrap().to_owned()
    }

    #[track_caller]
    fn has_module(&self, name: &str) -> bool {
        let script = format!("python -c 'import importlib.util as u; print(bool(u.find_spec({name:?})))'");
        self.rig.says(&[], &script) == "True\n"
    }
}
