//! Reads a process's cgroups, v1 or v2, and the limits that they set. It changes nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::mountinfo::{self, MountEntry};
use crate::sandbox::types::{Control, Cpus, Limits, Processes, Size};

/// cgroup v1 writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

/// A process's place in one controller's hierarchy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub controller: &'static str,
    pub dir: PathBuf,
    pub unified: bool,
    top: PathBuf,
}

#[cfg(test)]
impl Group {
    pub fn unified(controller: &'static str, dir: &Path) -> Self {
        Self { controller, dir: dir.into(), unified: true, top: dir.into() }
    }
}

/// The `cpu`, `memory` and `pids` cgroups of a process, given by its name in `/proc`.
pub fn groups_of(process: &str) -> Vec<Group> {
    locate(&fs::read_to_string(format!("/proc/{process}/cgroup")).unwrap_or_default(), &mountinfo::own())
}

/// The memory limit that this process's cgroups set, as in a container.
pub fn own_memory_limit() -> Option<Size> {
    CgroupLimits::of(&groups_of("self")).memory
}

fn locate(membership: &str, mounts: &[MountEntry]) -> Vec<Group> {
    let lists = |list: &str, controller| list.split(',').any(|name| name == controller);
    let rows = || membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let group = |controller| {
        let legacy = rows().find(|(controllers, _)| lists(controllers, controller));
        let unified = legacy.is_none();
        let (_, path) = legacy.or_else(|| rows().find(|(controllers, _)| controllers.is_empty()))?;
        let serves = |mount: &&MountEntry| match mount.kind.as_str() {
            "cgroup2" => unified,
            "cgroup" => !unified && lists(&mount.options, controller),
            _ => false,
        };
        mounts.iter().rev().filter(serves).find_map(|mount| {
            let dir = mount.point.join(Path::new(path).strip_prefix(&mount.root).ok()?);
            dir.is_dir().then(|| Group { controller, dir, unified, top: mount.point.clone() })
        })
    };
    ["cpu", "memory", "pids"].into_iter().filter_map(group).collect()
}

/// The lowest limits that any cgroup above a process sets. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CgroupLimits {
    pub cpu: Option<Cpus>,
    pub memory: Option<Size>,
    pub swap_denied: bool,
    pub processes: Option<Processes>,
}

impl CgroupLimits {
    pub fn of(groups: &[Group]) -> Self {
        let levels = groups.iter().flat_map(|it| it.dir.ancestors().take_while(|up| up.starts_with(&it.top)));
        let mut in_force = Self::default();
        for level in levels {
            in_force.tighten(|file| fs::read_to_string(level.join(file)).ok());
        }
        in_force.swap_denied |=
            fs::read_to_string("/proc/swaps").is_ok_and(|table| table.lines().count() <= 1);
        in_force
    }

    /// From the files of one cgroup, as a probe read them inside.
    pub fn reported(files: &BTreeMap<&str, &str>) -> Self {
        let mut in_force = Self::default();
        in_force.tighten(|file| files.get(file).map(|content| (*content).to_owned()));
        in_force
    }

    fn tighten(&mut self, read: impl Fn(&str) -> Option<String>) {
        let word = |file, index| {
            read(file)?
                .split_whitespace()
                .nth(index)?
                .parse::<u64>()
                .ok()
                .filter(|number| *number < UNLIMITED)
        };
        let quota = word("cpu.max", 0).map(|quota| (quota, word("cpu.max", 1)));
        let quota = quota.or_else(|| Some((word("cpu.cfs_quota_us", 0)?, word("cpu.cfs_period_us", 0))));
        let cpu = quota.and_then(|(quota, period)| Some(Cpus(quota as f64 / period? as f64)));
        let memory = word("memory.max", 0).or_else(|| word("memory.limit_in_bytes", 0));
        self.cpu = self.cpu.into_iter().chain(cpu).min_by(|a, b| a.0.total_cmp(&b.0));
        self.memory = self.memory.into_iter().chain(memory.map(Size)).min();
        self.processes = self.processes.into_iter().chain(word("pids.max", 0).map(Processes)).min();
        self.swap_denied |= word("memory.swap.max", 0) == Some(0)
            || word("memory.memsw.limit_in_bytes", 0).is_some_and(|both| Some(Size(both)) <= self.memory);
    }

    /// Which of the three wanted limits these do not enforce.
    pub fn shortfalls(&self, limits: &Limits) -> Vec<Control> {
        let held = [
            (Control::Cpu, self.cpu.is_some_and(|cpu| cpu.0 <= limits.cpu.0 + 0.001)),
            (Control::Memory, self.swap_denied && self.memory.is_some_and(|memory| memory <= limits.memory)),
            (Control::Processes, self.processes.is_some_and(|processes| processes <= limits.processes)),
        ];
        held.into_iter().filter(|(_, holds)| !holds).map(|(control, _)| control).collect()
    }
}

/// The limit that a line of `memory.events`, `memory.oom_control` or `pids.events` shows to have been hit.
pub fn limit_reached(file: &str, line: &str) -> Option<Control> {
    let (event, count) = line.split_once(' ')?;
    let control = match event {
        "oom_kill" => Control::Memory,
        "max" if file == "pids.events" => Control::Processes,
        _ => return None,
    };
    count.trim().parse::<u64>().is_ok_and(|count| count > 0).then_some(control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn under_v2_the_tightest_ancestor_counts() {
        let top = tempfile::tempdir().unwrap();
        let scope = top.path().join("user.slice/run.scope");
        fs::create_dir_all(&scope).unwrap();
        for (file, content) in [
            ("cpu.max", "50000 100000\n"),
            ("memory.max", "max\n"),
            ("memory.swap.max", "0\n"),
            ("pids.max", "300\n"),
            ("../memory.max", "1048576\n"),
            ("../pids.max", "9000\n"),
        ] {
            fs::write(scope.join(file), content).unwrap();
        }
        let mount = format!("1 0 0:9 / {} rw - cgroup2 cgroup2 rw", top.path().display());
        let groups = locate("0::/user.slice/run.scope\n", &[mountinfo::parse(mount.as_bytes()).unwrap()]);
        let in_force = CgroupLimits::of(&groups);
        assert_eq!((in_force.cpu, in_force.memory), (Some(Cpus(0.5)), Some(Size(1 << 20))));
        assert_eq!(in_force.shortfalls(&Limits::default()), [Control::Processes]);
    }

    #[test]
    fn memory_that_may_swap_falls_short() {
        let files = |both| [("memory.limit_in_bytes", "4096"), ("memory.memsw.limit_in_bytes", both)].into();
        let falls_short = |both| CgroupLimits::reported(&files(both)).shortfalls(&Limits::default());
        assert!(falls_short("8192").contains(&Control::Memory));
        assert!(!falls_short("4096").contains(&Control::Memory));
    }

    #[test]
    fn reclaiming_memory_is_not_reaching_the_process_limit() {
        assert_eq!(limit_reached("memory.events", "max 7"), None);
        assert_eq!(limit_reached("pids.events", "max 7"), Some(Control::Processes));
        assert_eq!(limit_reached("memory.events", "oom_kill 0"), None);
    }
}
