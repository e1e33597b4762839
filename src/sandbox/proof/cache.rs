//! Proofs are cached only while backend, image, policy, target and boot stay the same.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::sandbox::host::cache_file::{self, CacheFile};
use crate::sandbox::host::{mountinfo, process};
use crate::sandbox::launch::Sandbox;
use crate::sandbox::mounts;
use crate::sandbox::types::{Additions, BackendKind, Layering, Observation, Tree};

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

/// The file that caches a sandbox's proof. `None` if a change to the sandbox could go unnoticed.
pub fn file_of(sandbox: &Sandbox, additions: &Additions) -> Option<CacheFile> {
    let Sandbox { settings, target, backend, attachment, layering, .. } = sandbox;
    // A wrapper may use any image, and read any file to decide what it does.
    if backend.kind == BackendKind::Wrapper {
        return None;
    }
    let program = cache_file::version(&backend.program)?;
    let engine: Vec<_> = ENGINE_VARIABLES.iter().map(std::env::var_os).collect();
    // Each copy of a commit has a new path, but they are all plain files that we wrote on one file system.
    let copied_to = settings.copy.as_ref().map(|copy| copy.metadata().map(|it| it.dev())).transpose().ok()?;
    let additions = Additions { outdated: Vec::new(), ..additions.clone() };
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
    let key = (boot()?, rustix::process::geteuid().as_raw(), backend, program, engine, policy);
    CacheFile::of("proofs", &key)
}

/// The creation time tells apart two directories that got the same inode, one after the other.
fn identity(dir: &Path) -> Option<(u64, u64, Option<SystemTime>)> {
    dir.metadata().ok().map(|dir| (dir.dev(), dir.ino(), dir.created().ok()))
}

fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().or_else(|| {
        process::output(std::process::Command::new("/usr/sbin/sysctl").args(["-n", "kern.bootsessionuuid"]))
            .ok()
    })
}
