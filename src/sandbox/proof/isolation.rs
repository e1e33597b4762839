//! Judging the seven controls that isolate. Whatever was not seen is unevaluated.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Judgement::{self, Fail, Pass, Unevaluated};
use super::probe::ProbeResult;
use crate::base::paths::{self, OffLimits};
use crate::sandbox::host::mountinfo::{self, MountEntry};
use crate::sandbox::types::{Attachment, BackendKind};

/// A loaded tunnel module puts one of these, down and without an address, in every network namespace.
const DORMANT_INTERFACES: &[&str] =
    &["tunl0", "gre0", "gretap0", "erspan0", "sit0", "ip6tnl0", "ip6gre0", "ip_vti0", "ip6_vti0"];

const TOOLCHAIN_DIRS: &[&str] = &["/", "/usr", "/bin", "/lib", "/etc"];

/// The first few, and how many more there are.
pub fn some(items: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = items.iter().take(6).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl ProbeResult {
    pub fn mounts(&self) -> Vec<MountEntry> {
        self.inside.all("mount").filter_map(|line| mountinfo::parse(line.as_bytes())).collect()
    }

    /// `None` if either side cannot say.
    fn shares_namespace(&self, kind: &str) -> Option<bool> {
        let theirs = PathBuf::from(self.inside.one(&format!("{kind}-namespace"))?);
        // Without a /proc here, the probe can only have run on another kernel.
        let ours = fs::read_link(format!("/proc/self/ns/{kind}")).ok();
        ours.map(|ours| ours == theirs).or((!cfg!(target_os = "linux")).then_some(false))
    }

    pub fn network(&self) -> Judgement {
        let names: Vec<_> =
            self.inside.all("interface").filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
        let others: Vec<_> =
            names.iter().filter(|name| **name != "lo" && !DORMANT_INTERFACES.contains(name)).collect();
        match (self.inside.one("tried"), self.shares_namespace("net")) {
            _ if self.reached_listener => Fail("it reached a listener on the host's loopback".into()),
            (_, Some(true)) => Fail("it shares the host's network".into()),
            _ if !others.is_empty() => Fail(format!("it has interfaces besides loopback: {}", some(&others))),
            _ if !self.inside.has("interface") => Unevaluated("/proc/net/dev could not be read".into()),
            (Some(tool), _) => {
                Pass(format!("only loopback; {tool} could not reach a listener on the host's"))
            }
            (None, Some(false)) => Pass("only loopback, in a network namespace of its own".into()),
            (None, None) => Unevaluated("it has neither bash nor nc, and its namespace is unknown".into()),
        }
    }

    pub fn environment(&self) -> Judgement {
        let found: BTreeMap<_, _> =
            self.inside.all("variable").filter_map(|line| line.split_once('=')).collect();
        let expected = &self.plan.environment;
        let mut extra: Vec<_> = found.keys().filter(|name| !expected.contains_key(**name)).collect();
        let inherits = extra.extract_if(.., |name| self.plan.canary.as_deref() == Some(**name)).count() > 0;
        // A wrapper does not know that it was given a terminal.
        let is_optional =
            |name: &str| self.plan.backend.kind == BackendKind::Wrapper && ["TERM", "LANG"].contains(&name);
        let differs = |(name, value): &(&String, &std::ffi::OsString)| {
            let value = value.to_string_lossy().replace(['\n', '\r'], " ");
            !is_optional(name) && found.get(name.as_str()) != Some(&value.as_str())
        };
        let wrong: Vec<_> = expected.iter().filter(differs).map(|(name, _)| name).collect();
        if inherits {
            Fail("it inherits the launcher's variables".into())
        } else if let Some(file) = self.inside.one("leak") {
            Fail(format!("{file} shows the launcher's variables"))
        } else if found.is_empty() && !self.inside.has("status") {
            Unevaluated("/proc/self/environ could not be read".into())
        } else if !extra.is_empty() {
            Fail(format!("it also has {}", some(&extra)))
        } else if !wrong.is_empty() {
            Fail(format!("missing or with another value: {}", some(&wrong)))
        } else {
            Pass(format!("exactly {}", found.into_keys().collect::<Vec<_>>().join(", ")))
        }
    }

    /// The writable mounts that hold `dir` or lie below it.
    pub fn writable_mounts(mounts: &[MountEntry], dir: &Path) -> Vec<String> {
        let below = mounts.iter().map(|mount| &*mount.point).filter(|point| point.starts_with(dir));
        let places = [dir].into_iter().chain(below.filter(|_| dir != Path::new("/")));
        let on_top = places.filter_map(|place| mountinfo::holding(mounts, place));
        on_top.filter(|mount| !mount.read_only).map(|mount| mount.point.display().to_string()).collect()
    }

    pub fn toolchain_readonly(&self) -> Judgement {
        let mounts = self.mounts();
        let extra = self.plan.view.mounts.iter().skip(1).map(|mount| mount.inside.as_path());
        // Where /tmp is only a symlink, a directory below it shows under /scratch.
        let extra: Vec<_> = extra
            .map(|dir| match dir.strip_prefix("/tmp").or(dir.strip_prefix("/var/tmp")) {
                Ok(rest) if !mounts.iter().any(|it| it.point == dir) => Path::new("/scratch").join(rest),
                _ => dir.to_owned(),
            })
            .collect();
        let dirs = TOOLCHAIN_DIRS.iter().map(Path::new).chain(extra.iter().map(AsRef::as_ref));
        let mut writable: Vec<_> = dirs.flat_map(|dir| Self::writable_mounts(&mounts, dir)).collect();
        writable.sort();
        writable.dedup();
        match extra.len() {
            _ if mounts.is_empty() => Unevaluated("its mounts could not be read".into()),
            _ if !writable.is_empty() => Fail(format!("mounted writable: {}", some(&writable))),
            0 => Pass("the root file system is read-only".into()),
            1 => Pass("the root file system and 1 extra directory are read-only".into()),
            count => Pass(format!("the root file system and {count} extra directories are read-only")),
        }
    }

    pub fn scratch_only(&self) -> Judgement {
        let mounts = self.mounts();
        let on_writable_mount = |line| {
            let [device, resolved, path] = str::splitn(line, 3, '\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            mountinfo::holding(&mounts, Path::new(resolved))
                .is_none_or(|mount| !mount.read_only)
                .then_some((device, path))
        };
        let writable: Vec<_> = self.inside.all("writable").filter_map(on_writable_mount).collect();
        let scratch = writable.iter().find(|(_, path)| *path == "/scratch").map(|(device, _)| *device);
        // A /scratch that is no mount of its own shares its device with directories that do not lead into it.
        let is_mount = mounts.iter().any(|mount| mount.point == Path::new("/scratch"));
        let (mut into_scratch, mut elsewhere) = (Vec::new(), Vec::new());
        for (device, path) in writable.iter().copied().filter(|(_, path)| *path != "/scratch") {
            // `target_readonly` and `disk` judge these.
            if self.is_layered_and_writable(path.as_ref()) {
                continue;
            }
            let list = if is_mount && Some(device) == scratch { &mut into_scratch } else { &mut elsewhere };
            if !list.contains(&path) {
                list.push(path);
            }
        }
        let only = if self.plan.view.is_writable() {
            "only /scratch and /src are writable"
        } else {
            "only /scratch is writable"
        };
        let it = if self.plan.view.is_writable() { "/scratch" } else { "it" };
        match scratch {
            Some("") => Unevaluated("it has no `stat` to tell file systems apart".into()),
            _ if !elsewhere.is_empty() => Fail(format!("writable outside /scratch: {}", some(&elsewhere))),
            None => Fail("there is no writable /scratch".into()),
            Some(_) if mounts.is_empty() => Unevaluated("its mounts could not be read".into()),
            Some(_) if into_scratch.is_empty() => Pass(only.into()),
            Some(_) => Pass(format!("{only}; leading into {it}: {}", some(&into_scratch))),
        }
    }

    /// The private directories of the host that show in the sandbox, wherever they are mounted.
    fn private_mounts(&self) -> Vec<String> {
        let ours = mountinfo::own();
        let is_private = |dir: &Path| {
            let why = paths::off_limits(dir);
            dir == Path::new("/")
                || paths::home().is_some_and(|home| home.starts_with(dir))
                || matches!(why, Some(OffLimits::Home | OffLimits::Credentials | OffLimits::OwnData))
        };
        // The target's own `.codex` or `.aws` is meant to be seen, also where it is a mount, as Codex makes it.
        // If it is mounted from a private directory, that directory is another of its sources.
        let is_targets_own = |source: &Path, theirs: &MountEntry| {
            self.plan.view.mounts.first().is_some_and(|target| {
                source
                    .strip_prefix(&target.source)
                    .is_ok_and(|below| theirs.point == target.inside.join(below))
            })
        };
        let exposure = |theirs: &MountEntry| {
            let same_device = ours.iter().filter(|mount| mount.device == theirs.device);
            let mut sources =
                same_device.filter_map(|it| Some(it.point.join(theirs.root.strip_prefix(&it.root).ok()?)));
            let source: PathBuf = sources
                .find(|source| is_private(source) && !is_targets_own(source, theirs))?
                .components()
                .collect();
            Some(format!("the host's {} at {}", source.display(), theirs.point.display()))
        };
        // Prepared dependencies lie in auditdeck's cache, but are meant to be seen.
        let is_prepared = |theirs: &MountEntry| {
            self.plan.view.bound().any(|mount| mount.is_prepared && mount.inside == theirs.point)
        };
        self.mounts().iter().filter(|theirs| !is_prepared(theirs)).filter_map(exposure).collect()
    }

    pub fn host_hidden(&self) -> Judgement {
        let mut exposed = self.private_mounts();
        let shares_processes = self.shares_namespace("pid");
        exposed.extend((shares_processes == Some(true)).then(|| "the host's processes".to_owned()));
        exposed.extend(self.inside.all("exposed").map(str::to_owned));
        // The terminal is the fifth field after the program's name.
        let terminal =
            self.inside.one("stat").and_then(|stat| stat.rsplit_once(')')?.1.split_whitespace().nth(4));
        let hidden = "no home, credentials, sockets, runs or processes of the host";
        match (self.plan.attachment, terminal.map(|number| number != "0")) {
            _ if !exposed.is_empty() => Fail(format!("it sees {}", some(&exposed))),
            _ if shares_processes.is_none() || !self.inside.has("mount") => {
                Unevaluated("/proc could not be read".into())
            }
            (_, None) => Unevaluated("its controlling terminal could not be read".into()),
            (Attachment::Pipes, Some(true)) => Fail("it has a controlling terminal".into()),
            (Attachment::Terminal, Some(true)) if self.inside.has("terminal") => {
                Pass(format!("{hidden}; its controlling terminal is its own PTY"))
            }
            _ => Pass(format!("{hidden}; no controlling terminal")),
        }
    }

    pub fn privileges(&self) -> Judgement {
        let status = |label| self.inside.labelled("status", label);
        let (Some(users), Some(no_new_privileges)) = (status("Uid:"), status("NoNewPrivs:")) else {
            return Unevaluated("/proc/self/status does not give its user and NoNewPrivs".into());
        };
        let has_capabilities = ["CapInh:", "CapPrm:", "CapEff:", "CapBnd:", "CapAmb:"]
            .into_iter()
            .any(|set| status(set).is_some_and(|bits| bits.chars().any(|digit| digit != '0')));
        let is_filtered = status("Seccomp:") == Some("2");
        let outside = self.outside.as_ref().map(|outside| outside.users.as_slice());
        let faults = [
            (users.split_whitespace().any(|user| user == "0"), "it is root"),
            (outside.is_some_and(|users| users.contains(&0)), "on the host it is root"),
            (has_capabilities, "it has or may gain capabilities"),
            (no_new_privileges != "1", "it may gain new privileges"),
            (self.inside.has("kernel-writable"), "/proc/sys is writable"),
            (!is_filtered && self.plan.backend.kind == BackendKind::Bubblewrap, "it has no seccomp filter"),
        ];
        let faults: Vec<_> = faults.into_iter().filter(|(holds, _)| *holds).map(|(_, fault)| fault).collect();
        let on_host = match outside.and_then(<[u32]>::first) {
            _ if !faults.is_empty() => return Fail(faults.join("; ")),
            Some(user) => format!("{user} on the host"),
            None if self.plan.backend.kind == BackendKind::Bubblewrap => {
                return Unevaluated("the probe could not be seen from outside".into());
            }
            None => "not visible from the host".to_owned(),
        };
        let user = users.split_whitespace().next().unwrap_or_default();
        let filter = if is_filtered { ", a seccomp filter" } else { "" };
        Pass(format!("user {user} ({on_host}), no capabilities, no new privileges{filter}"))
    }
}
