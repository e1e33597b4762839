//! The mount guard: which directories may be shown to a sandbox at all.

use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use crate::base::paths::{self, OffLimits, off_limits};
use crate::base::text;
use crate::sandbox::ecosystem::Ecosystem;
use crate::sandbox::error::Error;

/// The places that the sandbox makes for itself, besides the mount point of each ecosystem.
const OWN_MOUNTS: &[&str] = &["/src", "/scratch", "/.sandbox", "/deps"];

/// The canonical path of a directory that may be mounted.
pub fn admit_mount(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = resolve(folder)?;
    match off_limits(&resolved) {
        Some(cause) => Err(refusal(&resolved, cause)),
        None => Ok(resolved),
    }
}

/// A toolchain directory keeps its path inside, so that path has to be free.
pub fn admit_toolchain(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = admit_mount(folder)?;
    let ecosystems = Ecosystem::iter().map(|it| it.definition().mount_point);
    match OWN_MOUNTS.iter().copied().chain(ecosystems).find(|own| resolved.starts_with(own)) {
        Some(own) => Err(refusal(&resolved, format_args!("the sandbox needs {own} for itself"))),
        None => Ok(resolved),
    }
}

/// A directory to copy into scratch. Unlike a mount it may lie below auditdeck's data, as saved harnesses do.
pub fn admit_seed(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = resolve(folder)?;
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

fn resolve(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = folder.canonicalize().map_err(|error| refusal(folder, error))?;
    if !resolved.is_dir() {
        return Err(refusal(folder, "it is not a directory"));
    }
    if resolved.to_str().is_none() {
        return Err(refusal(folder, "its path is not UTF-8"));
    }
    Ok(resolved)
}

pub fn refusal(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Guard(format!("refusing to show {} to the sandbox: {cause}", text::path(folder)))
}
