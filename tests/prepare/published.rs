//! Filling the registry with packages that a real tool has made.

use std::fs;
use std::path::Path;

use crate::Site;
use crate::common::Outcome;

#[track_caller]
pub fn on_host(site: &Site, dir: &Path, script: &str) -> String {
    let mut shell = site.rig.home.program("sh");
    let outcome =
        Outcome::of(shell.args(["-ec", script]).current_dir(dir).env("PATH", "/usr/local/bin:/usr/bin:/bin"));
    assert_eq!(outcome.code, Some(0), "{script}: {outcome:?}");
    outcome.stdout
}

pub fn serve_dir(site: &Site, dir: &Path, at: &str) {
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let place = format!("{at}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            serve_dir(site, &entry.path(), &place);
        } else if let Ok(content) = fs::read(entry.path()) {
            site.registry.serve(&place, content);
        }
    }
}

/// The tests' packages and projects ask the registry for `/called-home` whenever their code runs.
#[track_caller]
pub fn assert_nothing_called_home(site: &Site) {
    assert!(site.registry.requests().iter().all(|request| !request.contains("/called-home")));
}
