//! Where auditdeck keeps its own files, and the directories that may never be a target.

use std::env;
use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use super::text;

const CREDENTIAL_DIRECTORIES: &[&str] = &[
    ".aws",
    ".azure",
    ".claude",
    ".codex",
    ".config/containers",
    ".config/gcloud",
    ".config/gh",
    ".config/git",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".docker",
    ".gemini",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".oci",
    ".password-store",
    ".pki",
    ".ssh",
    ".terraform.d",
    "Library/Keychains",
];

/// Nothing below these is a project.
const SYSTEM_TREES: &[&str] = &[
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/private/etc",
    "/private/var/db",
    "/private/var/run",
    "/proc",
    "/run",
    "/sbin",
    "/sys",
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
];

/// Projects live below these, but none of them is one.
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/",
    "/home",
    "/media",
    "/mnt",
    "/opt",
    "/private",
    "/private/tmp",
    "/private/var",
    "/root",
    "/srv",
    "/tmp",
    "/Users",
    "/usr",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local",
    "/usr/share",
    "/var",
    "/var/cache",
    "/var/lib",
    "/var/log",
    "/var/tmp",
];

pub fn home() -> Option<PathBuf> {
    directories::BaseDirs::new().map(|directories| directories.home_dir().to_owned())
}

pub fn config_dir() -> Option<PathBuf> {
    own_directory("XDG_CONFIG_HOME", ".config")
}

pub fn data_dir() -> Option<PathBuf> {
    own_directory("XDG_DATA_HOME", ".local/share")
}

/// What is kept about a run that `auditdeck audit` started. A new run at the path of a deleted one gets another.
pub fn audit_dir(run: &Path) -> Option<PathBuf> {
    let run = run.canonicalize().ok()?;
    let created = run.metadata().ok()?.created().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    let created = created.unwrap_or_default().as_nanos().to_string();
    let hash = text::sha256([run.as_os_str().as_bytes(), b"\0", created.as_bytes()].concat());
    Some(data_dir()?.join("audits").join(&hash[..16]))
}

/// The agent's private home, within an [`audit_dir`].
pub const AUDIT_HOME: &str = "home";

pub fn cache_dir() -> Option<PathBuf> {
    own_directory("XDG_CACHE_HOME", ".cache")
}

/// Holds a directory for each cached checkout of a commit, with the files in its [`CHECKOUT_FILES`].
pub fn checkouts_dir() -> Option<PathBuf> {
    cache_dir().map(|cache| cache.join("checkouts"))
}

pub const CHECKOUT_FILES: &str = "src";

/// Where the log is.
pub fn state_dir() -> Option<PathBuf> {
    own_directory("XDG_STATE_HOME", ".local/state")
}

/// Claude Code's settings, skills and transcripts.
pub fn claude_dir() -> Option<PathBuf> {
    agent_directory("CLAUDE_CONFIG_DIR", ".claude")
}

/// Codex's settings, skills and transcripts.
pub fn codex_dir() -> Option<PathBuf> {
    agent_directory("CODEX_HOME", ".codex")
}

fn agent_directory(variable: &str, under_home: &str) -> Option<PathBuf> {
    let chosen = env::var_os(variable).filter(|path| !path.is_empty());
    chosen.map(|path| expand_home(path.as_ref())).or_else(|| Some(home()?.join(under_home)))
}

/// The XDG layout applies on macOS too, as it does for most terminal programs.
fn own_directory(variable: &str, under_home: &str) -> Option<PathBuf> {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(home()?.join(under_home)))?.join("auditdeck"))
}

/// Expands a leading `~`, which no shell has done for a path read from a file.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// `PATH` without the entries that depend on the working directory, which may be a target.
pub fn absolute_search_path() -> OsString {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::join_paths(env::split_paths(&path).filter(|directory| directory.is_absolute())).unwrap_or_default()
}

/// Why a directory is neither read as a target nor mounted in a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OffLimits {
    #[error("it is a system directory")]
    System,
    #[error("it is the home directory or holds it")]
    Home,
    #[error("it is a credential directory, or lies in one or holds one")]
    Credentials,
    #[error("it holds auditdeck's own data or configuration")]
    OwnData,
}

/// Checks a directory whose symlinks are already resolved.
pub fn off_limits(directory: &Path) -> Option<OffLimits> {
    let resolved = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let overlaps = |other: PathBuf| {
        let other = resolved(other);
        other.starts_with(directory) || directory.starts_with(other)
    };
    let home = home().map(resolved);
    let is_credentials = |name: &&str| {
        directory.ancestors().any(|ancestor| ancestor.ends_with(name))
            || home.as_ref().is_some_and(|home| overlaps(home.join(name)))
    };
    if SYSTEM_DIRECTORIES.iter().any(|system| directory == Path::new(system))
        || SYSTEM_TREES.iter().any(|system| directory.starts_with(system))
    {
        Some(OffLimits::System)
    } else if home.iter().chain(account_home()).any(|home| home.starts_with(directory))
        || directory.parent() == Some(Path::new("/home"))
    {
        Some(OffLimits::Home)
    } else if CREDENTIAL_DIRECTORIES.iter().any(is_credentials)
        || directory.ends_with(".config")
        || [claude_dir(), codex_dir()].into_iter().flatten().any(overlaps)
    {
        Some(OffLimits::Credentials)
    } else if [config_dir(), data_dir(), cache_dir(), state_dir()].into_iter().flatten().any(overlaps) {
        Some(OffLimits::OwnData)
    } else {
        None
    }
}

/// The home directory that the account database names, whatever `HOME` says.
fn account_home() -> Option<&'static PathBuf> {
    static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(look_up_account_home);
    HOME.as_ref()
}

fn look_up_account_home() -> Option<PathBuf> {
    let mut strings = [0; 4096];
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    let mut found = std::ptr::null_mut();
    // SAFETY: every pointer is to a live local of the stated size. `found` is null unless `entry` was
    // filled, and then its strings point into `strings`, which outlives their use.
    #[expect(unsafe_code, reason = "std has no call that reads the account database")]
    let home = unsafe {
        libc::getpwuid_r(libc::getuid(), entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        CStr::from_ptr(found.as_ref().map(|entry| entry.pw_dir).filter(|home| !home.is_null())?)
    };
    Path::new(OsStr::from_bytes(home.to_bytes())).canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_directories_are_known_by_name() {
        for directory in
            ["/", "/etc/ssl", "/usr", "/usr/bin", "/var", "/var/lib/docker/volumes", "/run/user/1", "/mnt"]
        {
            assert_eq!(off_limits(Path::new(directory)), Some(OffLimits::System), "{directory}");
        }
        for directory in ["/srv/shop", "/usr/local/go", "/var/www/shop"] {
            assert_eq!(off_limits(Path::new(directory)), None, "{directory}");
        }
    }
}
