//! Scans every directory to be mounted before a launch, for what must be masked and what deserves a warning.

pub mod agent;
mod copies;
mod index;
mod layers;
pub mod merged;
mod run_files;

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

use serde::{Deserialize, Serialize};

use self::index::{Directory, Kind};
pub use self::layers::{Layered, Space, may_overlay, tree_needs_layers};
use self::run_files::AuditResults;
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::host::mountinfo::{self, MountEntry};
use crate::sandbox::settings::{Settings, mount_check};
use crate::sandbox::types::{Additions, BackendKind, Layering, Rebuild, TARGET};

/// Each mask is a mount, and a target must not be able to make a launch take minutes.
const MAX_MASKS: usize = 256;
const PATHS_PER_WARNING: usize = 5;

/// Marks a directory whose content a tool can make again, such as Cargo's `target`.
const CACHE_TAG: &str = "CACHEDIR.TAG";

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostView {
    /// The target comes first, also where it is not bound but a layer.
    pub mounts: Vec<Mount>,
    /// `/src` comes first, if it is among them.
    pub layered: Vec<Layered>,
    pub layering: Layering,
    pub space: Space,
    /// What has to be built again before the user's command.
    pub rebuilds: Vec<Rebuild>,
    /// The directories in the target that have a [`CACHE_TAG`].
    #[serde(skip)]
    tool_caches: Vec<PathBuf>,
    /// The command does not have the launcher's rights to files.
    is_read_by_another_user: bool,
    pub masked_files: Vec<PathBuf>,
    pub masked_dirs: Vec<PathBuf>,
    pub warnings: Vec<Warning>,
    /// Set if this is a coding agent's container, and no sandbox for the target's code.
    pub agent: Option<agent::Layout>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub inside: PathBuf,
    /// Device and inode, to notice a directory that was swapped after it was checked.
    pub identity: (u64, u64),
    /// File systems mounted below it, relative to it.
    pub nested: Vec<PathBuf>,
    /// It may lie in a private directory, such as auditdeck's cache, and is meant to be seen.
    pub is_prepared: bool,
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
    OutdatedBuild,
    ReadOnlyPackages,
    EmptyCache,
}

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
            WarningKind::OutdatedBuild => {
                "the source has changed since `auditdeck sandbox prepare`, so the project's own build is left out; \
                 --writable builds it again"
            }
            WarningKind::ReadOnlyPackages => "too large to copy within half of --memory, and so read-only",
            WarningKind::EmptyCache => "too large to copy within half of --memory, and so empty",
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
        Ok(Self {
            source: source.to_owned(),
            inside: inside.to_owned(),
            identity,
            nested,
            is_prepared: false,
        })
    }

    /// Opens the directory, if it is still the one that was checked.
    pub fn open(&self) -> io::Result<(File, Metadata)> {
        let flags = rustix::fs::OFlags::DIRECTORY | rustix::fs::OFlags::CLOEXEC;
        let dir = File::from(rustix::fs::open(&self.source, flags, rustix::fs::Mode::empty())?);
        let metadata = dir.metadata()?;
        if (metadata.dev(), metadata.ino()) != self.identity {
            let source = text::path(&self.source);
            return Err(io::Error::other(format!("{source} is not the directory that was checked")));
        }
        Ok((dir, metadata))
    }
}

/// Only bubblewrap, started by an ordinary user, reads a mount with that user's own rights.
pub fn is_read_by_another_user(backend: BackendKind) -> bool {
    match backend {
        BackendKind::Bubblewrap => rustix::process::geteuid().is_root(),
        BackendKind::Docker | BackendKind::Podman => cfg!(target_os = "linux"),
        BackendKind::Wrapper => false,
    }
}

impl HostView {
    fn empty(settings: &Settings, layering: Layering) -> Self {
        Self {
            mounts: Vec::new(),
            layered: Vec::new(),
            layering,
            space: Space::default(),
            rebuilds: Vec::new(),
            tool_caches: Vec::new(),
            is_read_by_another_user: is_read_by_another_user(settings.backend),
            masked_files: Vec::new(),
            masked_dirs: Vec::new(),
            warnings: Vec::new(),
            agent: None,
        }
    }

    /// Checks the directories again, since they may have changed since the settings were loaded.
    pub fn scan(
        target: &Path,
        settings: &Settings,
        mut additions: Additions,
        above: &[PathBuf],
        layering: Layering,
    ) -> Result<Self, Error> {
        let mut view = Self::empty(settings, layering);
        layers::drop_blocked_packages(&mut view, target, &mut additions);
        let covered: Vec<_> = additions.packages.iter().map(|it| it.inside.as_path()).collect();
        let mounted = mountinfo::own();
        let dirs = settings.toolchain.iter().map(|dir| (dir.as_path(), dir.as_path()));
        for (source, inside) in [(target, Path::new(TARGET))].into_iter().chain(dirs) {
            if mount_check::check_mount(source)? != source {
                return Err(mount_check::refusal(source, "it has become a symlink"));
            }
            view.add(Mount::of(source, inside, &mounted)?, &covered)?;
        }
        // A target below the host's /usr would show there a second time, without its masks.
        if settings.backend == BackendKind::Bubblewrap
            && target.starts_with("/usr")
            && !settings.toolchain.iter().any(|dir| dir.starts_with(target) || target.starts_with(dir))
        {
            view.masked_dirs.push(target.to_owned());
        }
        view.arrange(&view.mounts[0].clone(), settings, additions, above, &mounted)?;
        for prepared in &settings.prepared.usable {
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

    /// Other directories will be mounted at the `covered` places, so what is there does not matter.
    fn add(&mut self, mut mount: Mount, covered: &[&Path]) -> Result<(), Error> {
        self.walk(&mount, covered)?;
        let is_hidden = |inside: &Path| self.masks(inside) || covered.iter().any(|it| inside.starts_with(it));
        mount.nested.retain(|relative| !is_hidden(&mount.inside.join(relative)));
        self.mounts.push(mount);
        Ok(())
    }

    pub fn masks(&self, inside: &Path) -> bool {
        self.masked_files.iter().chain(&self.masked_dirs).any(|mask| inside.starts_with(mask))
    }

    fn walk(&mut self, mount: &Mount, covered: &[&Path]) -> Result<(), Error> {
        let refusal = |cause: String| mount_check::refusal(&mount.source, cause);
        let skipped: Vec<_> = covered.iter().filter_map(|it| it.strip_prefix(&mount.inside).ok()).collect();
        let dirs =
            index::directories(mount, &skipped, is_notable).map_err(|error| refusal(error.to_string()))?;
        for dir in dirs.iter().filter(|dir| dir.size.is_none() || !dir.notable.is_empty()) {
            self.judge(mount, dir).map_err(refusal)?;
            if self.masked_files.len() + self.masked_dirs.len() > MAX_MASKS {
                return Err(refusal(format!(
                    "it holds more than {MAX_MASKS} sockets, FIFOs and run directories"
                )));
            }
        }
        let masks = || self.masked_files.iter().chain(&self.masked_dirs);
        match masks().chain(&mount.nested).find(|mask| mask.to_str().is_none()) {
            Some(mask) => Err(refusal(format!("{} cannot be masked, as it is not UTF-8", text::path(mask)))),
            None => Ok(()),
        }
    }

    /// Masks and warns of what is in one directory. The error is why the mount is refused.
    fn judge(&mut self, mount: &Mount, dir: &Directory) -> Result<(), String> {
        let (source, inside) = (mount.source.join(&dir.path), mount.inside.join(&dir.path));
        if self.masks(&inside) {
            return Ok(());
        }
        let Some(size) = dir.size else {
            // A socket in it could still be reached by name.
            self.mask(inside, true, WarningKind::Unlisted);
            return Ok(());
        };
        let results = match self.agent {
            // An agent is meant to read earlier runs.
            Some(_) => AuditResults::default(),
            None => AuditResults::find(&source, &dir.path, &dir.notable, size),
        };
        // The top directory cannot be hidden whole.
        if results.is_run_dir && inside != mount.inside {
            self.mask(inside, true, WarningKind::HiddenRun);
            return Ok(());
        }
        let is_tagged = dir.notable.iter().any(|(name, _)| name == CACHE_TAG);
        let is_subdirectory = inside.parent().is_some_and(|parent| parent.starts_with(TARGET));
        if is_tagged && is_subdirectory && inside.to_str().is_some() && self.tool_caches.len() < MAX_MASKS {
            self.tool_caches.push(inside.clone());
        }
        // A file in a toolchain's own packages is not the user's secret, whatever its name.
        let is_public =
            mount.inside != Path::new(TARGET) && dir.path.iter().any(|name| name == "node_modules");
        for (name, kind) in &dir.notable {
            let (inside, warning) = (inside.join(name), warning_for(name).filter(|_| !is_public));
            if *kind != Kind::Symlink && results.names.iter().any(|hidden| name == hidden) {
                self.mask(inside, *kind == Kind::Directory, WarningKind::HiddenRun);
                continue;
            }
            // In the sandbox a symlink exposes nothing, but an agent on the host follows it.
            if let Some(warning) =
                warning.filter(|it| *kind != Kind::Symlink || *it == WarningKind::AgentHook)
            {
                self.warn(warning, &inside);
            }
            match kind {
                Kind::Socket if is_engine_socket(&source.join(name)) => {
                    let socket = text::path(&source.join(name));
                    return Err(format!("it holds the container engine's socket {socket}"));
                }
                Kind::Socket | Kind::Special => self.mask(inside, false, WarningKind::MaskedSocket),
                Kind::File | Kind::Directory | Kind::Symlink => {}
            }
        }
        Ok(())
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

fn is_notable(name: &OsStr) -> bool {
    warning_for(name).is_some() || name == CACHE_TAG || name.to_str().is_some_and(AuditResults::may_be_named)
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
