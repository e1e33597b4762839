//! The mount guard: which folders may be shown to a sandbox at all.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Error, proof};
use crate::paths::{self, OffLimits};
use crate::text;

/// A run may name a path below these, but a sandbox has no business there.
const SYSTEM_TREES: &[&str] = &[
    "/lib32",
    "/libx32",
    "/usr/bin",
    "/usr/sbin",
    "/var/backups",
    "/var/lib/containerd",
    "/var/lib/containers",
    "/var/lib/docker",
    "/var/lib/kubelet",
    "/var/log",
    "/var/mail",
    "/var/run",
    "/var/spool",
    "/private/var/db",
    "/private/var/run",
];

const SYSTEM_FOLDERS: &[&str] = &[
    "/media",
    "/mnt",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local",
    "/usr/share",
    "/var/cache",
    "/var/tmp",
    "/private",
    "/private/tmp",
    "/private/var",
];

const CREDENTIAL_FOLDERS: &[&str] = &[
    ".gemini",
    ".mozilla",
    ".oci",
    ".pki",
    ".terraform.d",
    ".config/git",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    "Library/Keychains",
];

/// The places that the sandbox makes for itself.
const OWN_MOUNTS: &[&str] = &["/src", "/scratch", "/.sandbox"];

/// The canonical path of a folder that may be mounted.
pub fn admit_mount(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = resolve(folder)?;
    match off_limits(&resolved) {
        Some(cause) => Err(refusal(&resolved, cause)),
        None => Ok(resolved),
    }
}

/// A toolchain folder keeps its path inside, so that path has to be free.
pub fn admit_toolchain(folder: &Path) -> Result<PathBuf, Error> {
    let resolved = admit_mount(folder)?;
    match OWN_MOUNTS.iter().find(|own| resolved.starts_with(own)) {
        Some(own) => Err(refusal(&resolved, format_args!("the sandbox needs {own} for itself"))),
        None => Ok(resolved),
    }
}

/// A folder to copy into scratch. Unlike a mount it may lie below auditdeck's data, as saved harnesses do.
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
        return Err(refusal(folder, "it is not a folder"));
    }
    if resolved.to_str().is_none() {
        return Err(refusal(folder, "its path is not UTF-8"));
    }
    Ok(resolved)
}

pub fn off_limits(folder: &Path) -> Option<OffLimits> {
    let overlaps = |other: PathBuf| {
        let other = other.canonicalize().unwrap_or(other);
        other.starts_with(folder) || folder.starts_with(other)
    };
    let is_credentials = |name: &&str| {
        folder.ancestors().any(|ancestor| ancestor.ends_with(name))
            || paths::home().is_some_and(|home| overlaps(home.join(name)))
    };
    paths::off_limits(folder).or_else(|| {
        if SYSTEM_TREES.iter().any(|tree| folder.starts_with(tree))
            || SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system))
        {
            Some(OffLimits::System)
        } else if account_home().is_some_and(|home| home.starts_with(folder)) {
            Some(OffLimits::Home)
        } else if CREDENTIAL_FOLDERS.iter().any(is_credentials) || folder.ends_with(".config") {
            Some(OffLimits::Credentials)
        } else {
            proof::cache_folder().is_some_and(overlaps).then_some(OffLimits::OwnData)
        }
    })
}

/// The home folder that the account database names, whatever `HOME` says.
fn account_home() -> Option<PathBuf> {
    let mut strings = [0; 4096];
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let mut found = std::ptr::null_mut();
    // SAFETY: every pointer is to a live local of the stated size. `found` is null unless `entry` was
    // filled, and then its strings point into `strings`, which outlives their use.
    let home = unsafe {
        libc::getpwuid_r(libc::getuid(), entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        CStr::from_ptr(found.as_ref().map(|entry| entry.pw_dir).filter(|home| !home.is_null())?)
    };
    Path::new(OsStr::from_bytes(home.to_bytes())).canonicalize().ok()
}

pub fn refusal(folder: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Guard(format!("refusing to show {} to the sandbox: {cause}", text::path(folder)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_folders_are_known_by_name() {
        for folder in
            ["/", "/etc/ssl", "/usr", "/usr/bin", "/var", "/var/lib/docker/volumes", "/run/user/1", "/mnt"]
        {
            assert_eq!(off_limits(Path::new(folder)), Some(OffLimits::System), "{folder}");
        }
        for folder in ["/srv/shop", "/usr/local/go", "/var/www/shop"] {
            assert_eq!(off_limits(Path::new(folder)), None, "{folder}");
        }
    }
}
