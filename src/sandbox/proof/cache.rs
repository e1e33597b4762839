//! Proofs are cached only while backend, image, policy, target and boot stay the same.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::files::OpenDirectory;
use crate::base::log::LogError;
use crate::base::paths;
use crate::base::text::hex;
use crate::sandbox::host::{mountinfo, process};
use crate::sandbox::launch::Sandbox;
use crate::sandbox::mounts;
use crate::sandbox::types::{Additions, BackendKind, Layering, Observation, Tree};

const MAX_BYTES: u64 = 64 << 10;
const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);

/// Variables that send an engine's client to another engine.
const ENGINE_VARIABLES: &[&str] = &[
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "CONTAINER_HOST",
    "CONTAINER_CONNECTION",
    "CONTAINERS_CONF",
];

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub checked_at: jiff::Timestamp,
    pub controls: Vec<Observation>,
    /// What the probes found to work, and so what a launch uses.
    pub layering: Layering,
    pub tree: Tree,
}

/// The file that caches one sandbox's proof.
pub struct CacheEntry {
    dir: PathBuf,
    name: String,
}

impl CacheEntry {
    /// `None` if a change to the sandbox could go unnoticed. Its proof is then not cached.
    pub fn of(sandbox: &Sandbox) -> Option<Self> {
        let Sandbox { settings, target, backend, attachment, layering, .. } = sandbox;
        // A wrapper may use any image, and read any file to decide what it does.
        if backend.kind == BackendKind::Wrapper {
            return None;
        }
        let programs = [version(&backend.program)?, version(&process::own_binary().ok()?)?];
        let engine: Vec<_> = ENGINE_VARIABLES.iter().map(std::env::var_os).collect();
        // Each copy of a commit has a new path, but they are all plain files that we wrote on one file system.
        let copied_to =
            settings.copy.as_ref().map(|copy| copy.metadata().map(|it| it.dev())).transpose().ok()?;
        let additions = Additions { outdated: Vec::new(), ..settings.prepared.additions(target, false) };
        let tree = (settings.writable, mounts::tree_needs_layers(target, settings, &additions), layering);
        // Another project may be moved, cloned or mounted to a path that was proven before.
        let dirs = || settings.target.iter().chain(&settings.toolchain);
        let identities = dirs().map(|dir| identity(dir)).collect::<Option<Vec<_>>>()?;
        // The probes judge each file system that is mounted inside those directories too.
        let nested: Vec<_> = mountinfo::own()
            .into_iter()
            .filter(|mount| dirs().any(|dir| mount.point.starts_with(dir)))
            .map(|mount| (mount.device, mount.root, mount.point))
            .collect();
        let mounts = (&settings.target, identities, nested, copied_to, additions, tree);
        let policy = (settings.limits, settings.environment.keys().collect::<Vec<_>>(), attachment, mounts);
        let key = (boot()?, rustix::process::geteuid().as_raw(), backend, programs, engine, policy);
        let name = hex(&Sha256::digest(serde_json::to_vec(&key).ok()?));
        let dir = paths::cache_dir()?.join("proofs");
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).or_log("make the cache of proofs")?;
        let is_private =
            |it: fs::Metadata| it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o022 == 0;
        dir.metadata().is_ok_and(is_private).then_some(Self { dir, name })
    }

    pub fn read(&self) -> Option<Record> {
        serde_json::from_slice(&OpenDirectory::open(&self.dir).ok()?.read(&self.name, MAX_BYTES).ok()?).ok()
    }

    /// Held while proving, so that twenty launches at once run the probes only once.
    pub fn lock(&self) -> Option<File> {
        let file = File::create(self.dir.join(&self.name).with_extension("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    pub fn write(&self, record: &Record) -> std::io::Result<()> {
        self.prune();
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&serde_json::to_vec(record)?)?;
        Ok(file.persist(self.dir.join(&self.name)).map(drop)?)
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.dir.join(&self.name));
    }

    fn prune(&self) {
        let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            if age(&entry).is_some_and(|age| age > MAX_AGE) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

/// The creation time tells apart two directories that got the same inode, one after the other.
fn identity(dir: &Path) -> Option<(u64, u64, Option<SystemTime>)> {
    dir.metadata().ok().map(|dir| (dir.dev(), dir.ino(), dir.created().ok()))
}

/// Changes whenever the file is replaced or rewritten.
fn version(program: &Path) -> Option<(u64, u64, i64, i64)> {
    program.metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().or_else(|| {
        process::output(std::process::Command::new("/usr/sbin/sysctl").args(["-n", "kern.bootsessionuuid"]))
            .ok()
    })
}
