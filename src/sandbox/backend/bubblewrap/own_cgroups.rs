//! The cgroups that hold a launch's limits: new children of our own, or a systemd scope.
//!
//! No cgroup that exists already is ever changed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::sandbox::host::cgroup::{self, Group};
use crate::sandbox::host::{process, unique_token};
use crate::sandbox::types::Limits;

/// Ours are named `auditdeck-<the supervisor's id>-<token>`.
const PREFIX: &str = "auditdeck-";
const PERIOD_MICROSECONDS: f64 = 100_000.0;

pub struct OwnCgroups(Vec<Group>);

impl OwnCgroups {
    /// Creates the cgroups that it is allowed to. Whether the limits apply is read back later.
    pub fn create(limits: &Limits) -> Self {
        let name = new_name();
        let mut made: Vec<Group> = Vec::new();
        for mut group in cgroup::groups_of("self").into_iter().filter(delegates) {
            let parent = group.dir.clone();
            group.dir.push(&name);
            if made.iter().any(|other| other.dir == group.dir) || fs::create_dir(&group.dir).is_ok() {
                remove_stale(&parent);
                for (file, value) in settings(&group, limits) {
                    let _ = fs::write(group.dir.join(file), value);
                }
                made.push(group);
            }
        }
        Self(made)
    }

    pub fn is_complete(&self) -> bool {
        self.0.len() == 3
    }

    /// The files to which a process with one thread writes `0` to join. Moving a thread through `tasks`
    /// spares it the global lock that `cgroup.procs` takes.
    pub fn join_files(&self) -> Vec<PathBuf> {
        self.0
            .iter()
            .map(|group| group.dir.join(if group.unified { "cgroup.procs" } else { "tasks" }))
            .collect()
    }
}

impl Drop for OwnCgroups {
    fn drop(&mut self) {
        for group in &self.0 {
            // A cgroup can stay busy for a moment after its last process was reaped.
            for _ in 0..200 {
                match fs::remove_dir(&group.dir) {
                    Err(error) if error.kind() == std::io::ErrorKind::ResourceBusy => {
                        std::thread::sleep(Duration::from_millis(5));
                    }
                    _ => break,
                }
            }
        }
    }
}

fn new_name() -> String {
    format!("{PREFIX}{}-{}", std::process::id(), &unique_token()[..12])
}

fn supervisor_of(dir: &Path) -> Option<u32> {
    let (supervisor, token) = dir.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    supervisor.parse().ok().filter(|_| token.trim_end_matches(".scope").len() == 12)
}

pub fn is_ours(dir: &Path) -> bool {
    supervisor_of(dir) == Some(std::process::id())
}

/// Under v2 a child has only the controllers that its parent already delegates.
fn delegates(group: &Group) -> bool {
    let handed_down = || fs::read_to_string(group.dir.join("cgroup.subtree_control")).unwrap_or_default();
    !group.unified || handed_down().split_whitespace().any(|name| name == group.controller)
}

/// Removes the cgroups of supervisors that were themselves killed. The kernel refuses unless they are empty.
fn remove_stale(parent: &Path) {
    for dir in fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if supervisor_of(&dir).is_some_and(|supervisor| !Path::new(&format!("/proc/{supervisor}")).exists()) {
            let _ = fs::remove_dir(dir);
        }
    }
}

fn settings(group: &Group, limits: &Limits) -> Vec<(&'static str, String)> {
    let quota = (limits.cpu.0 * PERIOD_MICROSECONDS).round();
    let memory = limits.memory.0.to_string();
    match (group.controller, group.unified) {
        ("cpu", true) => vec![("cpu.max", format!("{quota} {PERIOD_MICROSECONDS}"))],
        ("cpu", false) => {
            vec![
                ("cpu.cfs_period_us", PERIOD_MICROSECONDS.to_string()),
                ("cpu.cfs_quota_us", quota.to_string()),
            ]
        }
        ("memory", true) => vec![("memory.max", memory), ("memory.swap.max", "0".into())],
        ("memory", false) => {
            vec![("memory.limit_in_bytes", memory.clone()), ("memory.memsw.limit_in_bytes", memory)]
        }
        _ => vec![("pids.max", limits.processes.to_string())],
    }
}

/// A `systemd-run` that lacks only the program to run in a new scope, if systemd runs this machine.
pub fn systemd_scope(limits: &Limits) -> Option<Command> {
    let program =
        process::find("systemd-run", true, None).filter(|_| Path::new("/run/systemd/system").is_dir())?;
    let mut command = Command::new(program);
    command.env_clear().args(["--scope", "--quiet", "--collect", "--no-ask-password"]);
    let user = rustix::process::geteuid();
    if !user.is_root() {
        command.arg("--user").env("XDG_RUNTIME_DIR", format!("/run/user/{}", user.as_raw()));
    }
    command.arg(format!("--unit={}", new_name()));
    for property in [
        format!("CPUQuota={}%", (limits.cpu.0 * 100.0).round()),
        format!("MemoryMax={}", limits.memory.0),
        "MemorySwapMax=0".to_owned(),
        format!("TasksMax={}", limits.processes),
        // Or else systemd stops the whole scope when the kernel kills one process for its memory.
        "Delegate=yes".to_owned(),
    ] {
        command.arg(format!("--property={property}"));
    }
    command.arg("--");
    Some(command)
}
