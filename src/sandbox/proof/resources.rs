//! Judges the six limits by what the kernel reports. No limit is tested by exhausting it.

use std::path::Path;

use super::Judgement::{self, Fail, Pass, Unevaluated, Weaker};
use super::probe::{Deadline, ProbeResult};
use crate::sandbox::host::cgroup::CgroupLimits;
use crate::sandbox::host::mountinfo;
use crate::sandbox::types::{BackendKind, Control, Limits, Seconds, Size};

/// A tmpfs rounds its size up to whole pages, which are at most this large.
const PAGE: u64 = 64 << 10;

impl ProbeResult {
    /// The hard limit in a row of `/proc/self/limits`. The inner `None` is "unlimited".
    fn rlimit(&self, label: &str) -> Option<Option<u64>> {
        Some(self.inside.labelled("limit", label)?.split_whitespace().nth(1)?.parse().ok())
    }

    /// `Cpu`, `Memory` or `Processes`.
    pub fn cgroup_limit(&self, control: Control) -> Judgement {
        let limits = &self.plan.limits;
        let reported = || {
            CgroupLimits::reported(&self.inside.all("cgroup").filter_map(|it| it.split_once(' ')).collect())
        };
        let in_force = self.outside.as_ref().map_or_else(reported, |outside| outside.in_force);
        let (found, wanted) = match control {
            Control::Cpu => (in_force.cpu.map(|cpu| cpu.to_string()), limits.cpu.to_string()),
            Control::Memory => {
                let swap = if in_force.swap_denied { "no swap" } else { "more in swap" };
                (
                    in_force.memory.map(|size| format!("{size} and {swap}")),
                    format!("{} and no swap", limits.memory),
                )
            }
            _ => (in_force.processes.map(|count| format!("{count} processes")), limits.processes.to_string()),
        };
        match (found, self.fallback(control, limits)) {
            (Some(found), _) if !in_force.shortfalls(limits).contains(&control) => {
                Pass(format!("its cgroup allows {found}"))
            }
            (_, Some(fallback)) => {
                // `cpu` is weaker whenever systemd could help, so the advice is given only there.
                let asks_systemd = control == Control::Cpu
                    && self.plan.backend.kind == BackendKind::Bubblewrap
                    && !rustix::process::geteuid().is_root();
                let user = rustix::process::geteuid().as_raw();
                let advice = asks_systemd.then(|| systemd_advice(Path::new("/"), user)).flatten();
                let advice =
                    advice.map(|it| format!(". To fix that, {it}, and run `auditdeck sandbox check`"));
                Weaker(format!("weaker: no cgroup enforces it; {fallback}{}", advice.unwrap_or_default()))
            }
            _ if self.outside.is_none() && in_force == CgroupLimits::default() => {
                Unevaluated("its cgroup shows neither from the host nor from inside".into())
            }
            (Some(found), _) => Fail(format!("its cgroup allows {found}, not {wanted}")),
            (None, _) => Fail(format!("no cgroup limits it to {wanted}")),
        }
    }

    fn fallback(&self, control: Control, limits: &Limits) -> Option<String> {
        let at_most = |label, most| self.rlimit(label).flatten().filter(|limit| *limit <= most);
        match control {
            Control::Cpu => {
                let cpus = self.inside.labelled("status", "Cpus_allowed_list:").unwrap_or("unknown");
                at_most("Max cpu time", u64::MAX)
                    .map(|_| format!("it starts on CPU {cpus}, and an rlimit bounds each process's CPU time"))
            }
            // Without a cgroup, no launch starts until its processes have been measured. The probe was one.
            Control::Memory if self.plan.backend.kind == BackendKind::Bubblewrap => Some(format!(
                "auditdeck measures its processes many times a second and ends them above {}, so they can \
                 briefly use more, and memory that no process maps is not counted",
                limits.memory
            )),
            Control::Memory => at_most("Max data size", limits.memory.0)
                .or(at_most("Max address space", limits.memory.0))
                .map(|bytes| {
                    format!("an rlimit gives each process {}, and nothing bounds their sum", Size(bytes))
                }),
            _ => at_most("Max processes", limits.processes.0)
                .map(|count| format!("an rlimit allows its user {count} processes")),
        }
    }

    pub fn file_size(&self) -> Judgement {
        let wanted = self.plan.limits.file_size;
        match self.rlimit("Max file size").map(|limit| limit.map(Size)) {
            None => Unevaluated("/proc/self/limits could not be read".into()),
            Some(None) => Fail(format!("a file may have any size, not {wanted}")),
            Some(Some(size)) if size > wanted => Fail(format!("a file may have {size}, not {wanted}")),
            Some(Some(size)) => Pass(format!("a hard rlimit allows {size} a file")),
        }
    }

    pub fn disk(&self) -> Judgement {
        let (mounts, wanted) = (self.mounts(), self.plan.limits.disk);
        let scratch =
            mountinfo::holding(&mounts, Path::new("/scratch")).filter(|it| it.point == Path::new("/scratch"));
        let size = self.inside.one("scratch").and_then(|line| {
            let (blocks, block) = line.split_once(' ')?;
            blocks.parse::<u64>().ok()?.checked_mul(block.parse().ok()?).map(Size)
        });
        match (scratch, size) {
            _ if mounts.is_empty() => Unevaluated("its mounts could not be read".into()),
            (None, _) => Fail("/scratch is no file system of its own".into()),
            (Some(mount), _) if mount.kind != "tmpfs" => {
                Fail(format!("/scratch is {}, not a tmpfs", mount.kind))
            }
            (_, None) => Unevaluated("the size of /scratch could not be read".into()),
            (_, Some(Size(0))) => Fail("/scratch has no limit".into()),
            (_, Some(size)) => self.disk_with_layers(size, wanted),
        }
    }

    /// Adds up scratch and each overlay or copy whose writes take no space from it.
    fn disk_with_layers(&self, scratch: Size, wanted: Size) -> Judgement {
        let Some(places) = self.places() else {
            return Unevaluated("the size of /src or of a cache could not be read".into());
        };
        let mut others: Vec<_> = places.iter().filter(|place| !place.shares_scratch).collect();
        others.sort_by_key(|place| place.device);
        others.dedup_by_key(|place| place.device);
        if let Some(unlimited) = others.iter().find(|place| place.size == 0) {
            return Fail(format!("{} has no limit", unlimited.path));
        }
        let copied = self.plan.view.space.copied;
        let total = others.iter().fold(scratch.0, |total, place| total.saturating_add(place.size));
        let room = Size(total.saturating_sub(copied));
        let names: Vec<_> = ["/scratch"].into_iter().chain(others.iter().map(|place| place.path)).collect();
        let holders = format!("{} {}", names.join(" and "), if others.is_empty() { "holds" } else { "hold" });
        let besides =
            if copied > 0 { format!(" besides the {} copied in", Size(copied)) } else { String::new() };
        if room.0 > wanted.0.next_multiple_of(PAGE) + PAGE * others.len() as u64 {
            Fail(format!("{holders} {room}{besides}, not {wanted}"))
        } else if !others.is_empty() || copied > 0 {
            Pass(format!("{holders} {room}{besides}"))
        } else if self.plan.view.is_writable() {
            Pass(format!("/scratch is a tmpfs of {scratch}, which also holds the changes to /src"))
        } else {
            Pass(format!("/scratch is a tmpfs of {scratch}"))
        }
    }

    pub fn wall_clock(&self, deadline: &Deadline, wanted: Seconds) -> Judgement {
        let held = match deadline {
            Deadline::NeverStarted => return Unevaluated("the probe did not start within its limit".into()),
            Deadline::Outlived(limit) => return Fail(format!("a process outlived a limit of {limit}")),
            Deadline::Held(limit) => format!("a limit of {limit} ended a probe and its detached child"),
        };
        if self.plan.backend.kind != BackendKind::Wrapper {
            return Pass(format!("{held}; the limit is {wanted}"));
        }
        // An agent calls a wrapper without auditdeck, so it needs a limit of its own.
        match self.inside.one("parent").and_then(own_timeout) {
            None => Unevaluated(format!("{held}, but the wrapper shows no `timeout` of its own")),
            Some((limit, _)) if limit > wanted => {
                Fail(format!("the wrapper's timeout is {limit}, not {wanted}"))
            }
            Some((_, false)) => {
                Fail("the wrapper's timeout never kills a command that ignores SIGTERM".into())
            }
            Some((limit, true)) => Pass(format!("{held}; the wrapper's own timeout is {limit}")),
        }
    }
}

/// What would let systemd give `user` a scope with all three controllers, on the machine at `root`.
fn systemd_advice(root: &Path, user: u32) -> Option<&'static str> {
    let cgroups = root.join("sys/fs/cgroup");
    if !root.join("run/systemd/system").is_dir() || !cgroups.join("cgroup.controllers").exists() {
        return None;
    }
    let manager = cgroups.join(format!("user.slice/user-{user}.slice/user@{user}.service"));
    let Ok(delegated) = std::fs::read_to_string(manager.join("cgroup.controllers")) else {
        return Some("log in as this user or run `loginctl enable-linger`");
    };
    delegated.split_whitespace().all(|controller| controller != "cpu").then_some(
        "add `Delegate=cpu memory pids` under `[Service]` with `sudo systemctl edit user@.service`, reboot",
    )
}

/// The limit in a command line of `timeout`, and whether it ends in SIGKILL.
fn own_timeout(command_line: &str) -> Option<(Seconds, bool)> {
    let mut words = command_line.split(' ');
    words.next().filter(|program| Path::new(program).ends_with("timeout"))?;
    let mut kills = false;
    loop {
        let word = words.next()?;
        if !word.starts_with('-') {
            // To `timeout`, zero means never.
            return Some((word.parse().ok().or((word == "0").then_some(Seconds(u64::MAX)))?, kills));
        }
        let value =
            if ["-k", "-s", "--kill-after", "--signal"].contains(&word) { words.next()? } else { word };
        kills |= word.starts_with("-k") || word.starts_with("--kill-after");
        kills |= value.ends_with("KILL") || ["9", "-s9", "--signal=9"].contains(&value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_names_what_systemd_lacks() {
        let root = tempfile::tempdir().unwrap();
        let advice_after = |path: &str, content: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
            systemd_advice(root.path(), 7)
        };
        let delegated = "sys/fs/cgroup/user.slice/user-7.slice/user@7.service/cgroup.controllers";
        assert_eq!(advice_after("sys/fs/cgroup/cgroup.controllers", "cpu memory pids\n"), None);
        assert!(advice_after("run/systemd/system/unit", "").unwrap().contains("enable-linger"));
        assert!(advice_after(delegated, "cpuset memory pids\n").unwrap().contains("Delegate=cpu"));
        assert_eq!(advice_after(delegated, "cpu memory pids\n"), None);
    }

    #[test]
    fn a_timeout_is_read_however_its_options_are_spelled() {
        assert_eq!(own_timeout("timeout --kill-after=10 600 sh -c"), Some((Seconds(600), true)));
        assert_eq!(own_timeout("/usr/bin/timeout -k 5 10m sh"), Some((Seconds(600), true)));
        assert_eq!(own_timeout("timeout -s KILL 30 sh"), Some((Seconds(30), true)));
        assert_eq!(own_timeout("timeout -s TERM 9 sh"), Some((Seconds(9), false)));
        assert_eq!(own_timeout("sleep 600"), None);
    }
}
