//! Which directories may be mounted in a sandbox, or copied into one.
//!
//! The list of private and system directories is `base::paths::off_limits`.

use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use super::Settings;
use crate::base::paths::{self, OffLimits, off_limits};
use crate::base::text;
use crate::sandbox::ecosystem::Ecosystem;
use crate::sandbox::error::Error;

/// The places that the sandbox makes for itself, besides the mount point of each ecosystem.
const OWN_MOUNTS: &[&str] = &["/src", "/scratch", "/.sandbox", "/deps"];

/// The canonical path of a directory that may be mounted.
pub fn check_mount(dir: &Path) -> Result<PathBuf, Error> {
    let resolved = resolve(dir)?;
    match off_limits(&resolved) {
        Some(OffLimits::OwnData) if is_cached_checkout(&resolved) => Ok(resolved),
        Some(cause) => Err(refusal(&resolved, cause)),
        None => Ok(resolved),
    }
}

/// Such a directory lies in auditdeck's cache, but holds only the files of one commit.
fn is_cached_checkout(dir: &Path) -> bool {
    let cache = paths::checkouts_dir().and_then(|cache| cache.canonicalize().ok());
    dir.ends_with(paths::CHECKOUT_FILES) && cache.is_some_and(|cache| dir.ancestors().nth(2) == Some(&cache))
}

/// A toolchain directory keeps its path inside, so that path has to be free.
pub fn check_toolchain(dir: &Path) -> Result<PathBuf, Error> {
    let resolved = check_mount(dir)?;
    let ecosystems = Ecosystem::iter().map(|it| it.definition().mount_point);
    match OWN_MOUNTS.iter().copied().chain(ecosystems).find(|own| resolved.starts_with(own)) {
        Some(own) => Err(refusal(&resolved, format_args!("the sandbox needs {own} for itself"))),
        None => Ok(resolved),
    }
}

/// A directory to copy into scratch. Unlike a mount it may lie below auditdeck's data, as saved harnesses do.
pub fn check_scratch_input(dir: &Path) -> Result<PathBuf, Error> {
    let resolved = resolve(dir)?;
    let data = paths::data_dir().and_then(|data| data.canonicalize().ok());
    match off_limits(&resolved) {
        Some(OffLimits::OwnData)
            if data.is_some_and(|data| resolved.starts_with(&data) && resolved != data) =>
        {
            Ok(resolved)
        }
        Some(cause) => Err(refusal(&resolved, cause)),
        None => Ok(resolved),
    }
}

impl Settings {
    /// The canonical path of a directory whose files may be copied into a sandbox.
    pub fn check_input(dir: &Path) -> Result<PathBuf, Error> {
        check_scratch_input(dir)
    }
}

fn resolve(dir: &Path) -> Result<PathBuf, Error> {
    let resolved = dir.canonicalize().map_err(|error| refusal(dir, error))?;
    if !resolved.is_dir() {
        return Err(refusal(dir, "it is not a directory"));
    }
    if resolved.to_str().is_none() {
        return Err(refusal(dir, "its path is not UTF-8"));
    }
    Ok(resolved)
}

pub fn refusal(dir: &Path, cause: impl std::fmt::Display) -> Error {
    Error::MountRefused(format!("refusing to show {} to the sandbox: {cause}", text::path(dir)))
}
