//! The paths by which an agent can call this program.

use std::path::{Path, PathBuf};
use std::{env, io};

use crate::base::quoting::exact_command;
use crate::base::{paths, text};

/// The first file of that name on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&paths::absolute_search_path())
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
}

pub fn is_this_program(path: &Path) -> bool {
    let own = env::current_exe().and_then(|own| own.canonicalize());
    own.is_ok_and(|own| path.canonicalize().is_ok_and(|path| path == own))
}

/// Prefers the name on `PATH`, which outlasts an upgrade that moves the file behind it.
pub fn own_program() -> io::Result<PathBuf> {
    on_path("auditdeck").filter(|path| is_this_program(path)).map_or_else(env::current_exe, Ok)
}

/// A path as one shell word.
pub fn quoted(path: &Path) -> String {
    exact_command(&[path.to_string_lossy().into_owned()])
}

/// A target's path goes into commands that the user and the agent have to read.
pub fn require_printable(target: &Path) -> anyhow::Result<()> {
    let is_printable = target.to_str().is_some_and(|path| !path.contains(text::is_hidden));
    anyhow::ensure!(
        is_printable,
        "{}: the path holds a hidden character or is not UTF-8",
        text::path(target)
    );
    Ok(())
}
