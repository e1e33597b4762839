//! Scans every directory to be mounted before a launch, for what must be masked and what deserves a warning.

mod run_files;

use std::ffi::OsStr;
use std::fs::{self, FileType};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use serde::{Deserialize, Serialize};

use self::run_files::AuditResults;
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::host::mountinfo::{self, MountEntry};
use crate::sandbox::settings::{Settings, mount_check};
use crate::sandbox::types::TARGET;

/// Each mask is a mount, and a target must not be able to make a launch take minutes.
const MAX_MASKS: usize = 256;
const MAX_ENTRIES: usize = 5_000_000;
const PATHS_PER_WARNING: usize = 5;

const ENGINE_SOCKETS: &[&str] =
    &["docker.sock", "docker.raw.sock", "podman.sock", "containerd.sock", "crio.sock", "buildkitd.sock"];
const SECRETS: &[&str] = &[
    ".aws",
    ".env",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "credentials.json",
    "credentials.toml",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
pub const AGENT_HOOKS: &[&str] = &[".claude", ".codex", ".cursor", ".gemini", ".mcp.json"];

/// The part of the host that a sandbox sees. Paths named `inside` are the sandbox's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostView {
    /// The target comes first.
    pub mounts: Vec<Mount>,
    pub masked_files: Vec<PathBuf>,
    pub masked_dirs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub inside: PathBuf,
    /// Device and inode, to notice a directory that was swapped after it was checked.
    pub identity: (u64, u64),
    /// File systems mounted below it, relative to it.
    pub nested: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// The first few, as the sandbox names them.
    pub paths: Vec<String>,
    pub count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    Secret,
    AgentHook,
    HiddenRun,
    MaskedSocket,
    Unlisted,
    StaleDependencies,
    UnusableDependencies,
}

/// Picks the warning for a file's name, if any.
type NameCheck = fn(&OsStr) -> Option<WarningKind>;

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lead = match self.kind {
            WarningKind::Secret => "the command can read what may be secrets",
            WarningKind::AgentHook => "a coding agent started in the target may run hooks from",
            WarningKind::HiddenRun => "audit results are hidden from the command",
            WarningKind::MaskedSocket => "sockets, FIFOs and devices are masked",
            WarningKind::Unlisted => "directories that cannot be listed are hidden",
            WarningKind::StaleDependencies => {
                "changed since `auditdeck sandbox prepare` fetched the dependencies"
            }
            WarningKind::UnusableDependencies => "prepared dependencies are not mounted",
        };
        write!(formatter, "{lead}: {}", self.paths.join(", "))?;
        match self.count.saturating_sub(self.paths.len()) {
            0 => Ok(()),
            more => write!(formatter, " and {more} more"),
        }
    }
}

impl Mount {
    pub fn of(source: &Path, inside: &Path, mounted: &[MountEntry]) -> Result<Self, Error> {
        let metadata = source.metadata().map_err(|error| mount_check::refusal(source, error))?;
        let below = mounted.iter().filter_map(|mount| mount.point.strip_prefix(source).ok());
        let mut nested: Vec<_> = below.filter(|it| it != &Path::new("")).map(Path::to_owned).collect();
        nested.sort();
        nested.dedup();
        let identity = (metadata.dev(), metadata.ino());
        Ok(Self { source: source.to_owned(), inside: inside.to_owned(), identity, nested })
    }
}

impl HostView {
    /// Checks the directories again, since they may have changed since the settings were loaded.
    pub fn scan(target: &Path, settings: &Settings) -> Result<Self, Error> {
        let mut view = Self::default();
        let mounted = mountinfo::own();
        let dirs = settings.toolchain.iter().map(|dir| (dir.as_path(), dir.as_path()));
        for (source, inside) in [(target, Path::new(TARGET))].into_iter().chain(dirs) {
            if mount_check::check_mount(source)? != source {
                return Err(mount_check::refusal(source, "it has become a symlink"));
            }
            view.add(Mount::of(source, inside, &mounted)?, warning_for)?;
        }
        for prepared in &settings.prepared.usable {
            if !prepared.files.canonicalize().is_ok_and(|resolved| resolved == prepared.files) {
                return Err(mount_check::refusal(
                    &prepared.files,
                    "it has been removed, or has become a symlink",
                ));
            }
            // A file in a public package is not the user's secret, whatever its name.
            let inside = prepared.record.dependencies.ecosystem.mount_point();
            view.add(Mount::of(&prepared.files, inside, &mounted)?, |_| None)?;
            for lock in prepared.changed_in(target) {
                view.warn(WarningKind::StaleDependencies, &Path::new(TARGET).join(lock));
            }
        }
        for cause in &settings.prepared.unusable {
            view.warn(WarningKind::UnusableDependencies, cause.as_ref());
        }
        view.warnings.sort_by_key(|warning| warning.kind);
        Ok(view)
    }

    fn add(&mut self, mut mount: Mount, warning_for: NameCheck) -> Result<(), Error> {
        self.walk(&mount, warning_for)?;
        mount.nested.retain(|relative| !self.masks(&mount.inside.join(relative)));
        self.mounts.push(mount);
        Ok(())
    }

    pub fn masks(&self, inside: &Path) -> bool {
        self.masked_files.iter().chain(&self.masked_dirs).any(|mask| inside.starts_with(mask))
    }

    fn walk(&mut self, mount: &Mount, warning_for: NameCheck) -> Result<(), Error> {
        let refusal = |cause: String| mount_check::refusal(&mount.source, cause);
        let mut pending = vec![(mount.source.clone(), mount.inside.clone())];
        let mut seen = 0;
        while let Some((dir, inside)) = pending.pop() {
            let is_top = dir == mount.source;
            let entries = match list(&dir) {
                Ok(entries) => entries,
                Err(error) if is_top => return Err(refusal(error.to_string())),
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                // A socket in it could still be reached by name.
                Err(_) => {
                    self.mask(inside, true, WarningKind::Unlisted);
                    continue;
                }
            };
            let relative = dir.strip_prefix(&mount.source).unwrap_or(&dir);
            let results = AuditResults::find(&dir, relative, &entries);
            // The top directory cannot be hidden whole.
            if results.is_run_dir && !is_top {
                self.mask(inside, true, WarningKind::HiddenRun);
                continue;
            }
            seen += entries.len();
            for (name, kind) in entries {
                if kind.is_symlink() {
                    // In the sandbox a symlink exposes nothing, but an agent on the host follows it.
                    if warning_for(&name) == Some(WarningKind::AgentHook) {
                        self.warn(WarningKind::AgentHook, &inside.join(&name));
                    }
                    continue;
                }
                if results.names.iter().any(|hidden| name == *hidden) {
                    self.mask(inside.join(&name), kind.is_dir(), WarningKind::HiddenRun);
                    continue;
                }
                if let Some(warning_for) = warning_for(&name) {
                    self.warn(warning_for, &inside.join(&name));
                }
                if kind.is_dir() {
                    pending.push((dir.join(&name), inside.join(&name)));
                } else if kind.is_socket() && is_engine_socket(&dir.join(&name)) {
                    let socket = text::path(&dir.join(&name));
                    return Err(refusal(format!("it holds the container engine's socket {socket}")));
                } else if !kind.is_file() {
                    self.mask(inside.join(&name), false, WarningKind::MaskedSocket);
                }
            }
            if seen > MAX_ENTRIES {
                return Err(refusal(format!("it holds more than {MAX_ENTRIES} files")));
            }
        }
        let masks = || self.masked_files.iter().chain(&self.masked_dirs);
        if masks().count() > MAX_MASKS {
            return Err(refusal(format!(
                "it holds more than {MAX_MASKS} sockets, FIFOs and run directories"
            )));
        }
        match masks().chain(&mount.nested).find(|mask| mask.to_str().is_none()) {
            Some(mask) => Err(refusal(format!("{} cannot be masked, as it is not UTF-8", text::path(mask)))),
            None => Ok(()),
        }
    }

    fn mask(&mut self, inside: PathBuf, is_dir: bool, why: WarningKind) {
        self.warn(why, &inside);
        if is_dir { &mut self.masked_dirs } else { &mut self.masked_files }.push(inside);
    }

    fn warn(&mut self, kind: WarningKind, inside: &Path) {
        let index = self.warnings.iter().position(|warning| warning.kind == kind).unwrap_or_else(|| {
            self.warnings.push(Warning { kind, paths: Vec::new(), count: 0 });
            self.warnings.len() - 1
        });
        let warning = &mut self.warnings[index];
        warning.count += 1;
        if warning.paths.len() < PATHS_PER_WARNING {
            warning.paths.push(text::path(inside));
            warning.paths.sort();
        }
    }
}

fn list(dir: &Path) -> io::Result<Vec<(std::ffi::OsString, FileType)>> {
    fs::read_dir(dir)?
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
        .collect()
}

fn warning_for(name: &OsStr) -> Option<WarningKind> {
    let name = name.to_str()?;
    let is_sample = |suffix| ["example", "sample", "template", "dist"].contains(&suffix);
    if SECRETS.contains(&name) || name.strip_prefix(".env.").is_some_and(|suffix| !is_sample(suffix)) {
        Some(WarningKind::Secret)
    } else {
        AGENT_HOOKS.contains(&name).then_some(WarningKind::AgentHook)
    }
}

fn is_engine_socket(socket: &Path) -> bool {
    let is_named_by = |variable| {
        let address = env::var(variable).unwrap_or_default();
        address
            .strip_prefix("unix://")
            .is_some_and(|path| fs::canonicalize(path).is_ok_and(|path| path == socket))
    };
    ENGINE_SOCKETS.iter().any(|name| socket.ends_with(name))
        || ["DOCKER_HOST", "CONTAINER_HOST"].into_iter().any(is_named_by)
}
