//! The bubblewrap backend. This binary runs twice more for it, before `bwrap` and inside it.
//!
//! `enter` joins the cgroups, drops root and executes `bwrap`. That starts `init` as the sandbox's first
//! process, which runs the command only after the supervisor has seen the limits in force.

mod arguments;
mod counters;
pub mod enter;
mod files;
mod idmap;
pub mod init;
mod memory_watch;
mod own_cgroups;
mod rlimits;
mod seccomp;
mod staging;
mod system_files;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;
use std::time::Duration;

use rustix::fs::{Gid, MemfdFlags, Mode, Uid};
use rustix::process::WaitOptions;

use self::counters::Counters;
use self::files::Files;
use self::memory_watch::MemoryWatch;
use self::own_cgroups::OwnCgroups;
use super::{Event, Findings, Plan, Session};
use crate::base::log::LogError;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::cgroup::{self, CgroupLimits};
use crate::sandbox::host::ipc;
use crate::sandbox::host::process::{self, TIMEOUT};
use crate::sandbox::scratch::archive::Inputs;
use crate::sandbox::scratch::listing::Listing;
use crate::sandbox::scratch::promote::Promotion;
use crate::sandbox::types::{Attachment, Control, NOBODY};

pub struct Bubblewrap {
    tree: ProcessTree,
    files: Files,
    /// What a writable `/src` held before the command ran.
    at_start: Option<Listing>,
    counters: Counters,
    /// Only where no cgroup limits memory.
    memory_watch: Option<MemoryWatch>,
    /// Dropped after `tree`, once they are empty.
    _own_cgroups: OwnCgroups,
}

/// `bwrap` and everything below it.
struct ProcessTree {
    bwrap: Child,
    channel: UnixStream,
}

impl Bubblewrap {
    pub fn open(plan: &Plan, inputs: &Inputs) -> Result<Self, Error> {
        // When bwrap is killed the first process becomes ours, so we can wait for its end.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).during("adopt the sandbox")?;
        share_streams(plan.attachment);
        let own_cgroups = OwnCgroups::create(&plan.limits);
        let scope = if own_cgroups.is_complete() { None } else { own_cgroups::systemd_scope(&plan.limits) };
        let in_scope =
            scope.and_then(|scope| start(plan, Some(scope), Vec::new()).or_log("start in a systemd scope"));
        let (tree, files) = in_scope.map_or_else(|| start(plan, None, own_cgroups.join_files()), Ok)?;
        let groups = cgroup::groups_of(&tree.bwrap.id().to_string());
        let fallbacks = CgroupLimits::of(&groups).shortfalls(&plan.limits);
        let mut sandbox = Self {
            tree,
            files,
            at_start: None,
            counters: Counters::watch(groups),
            memory_watch: None,
            _own_cgroups: own_cgroups,
        };

        // The proof may come from another session, whose cgroups were not these.
        if let Some(limit) = fallbacks.iter().find(|limit| !plan.weaker.contains(limit)) {
            return Err(Error::NeedsConsent(format!(
                "no cgroup enforces the {limit} limit here, though one did for the proof; \
                 run `auditdeck sandbox check` again"
            )));
        }
        if fallbacks.contains(&Control::Memory) {
            let channel = sandbox.tree.channel.try_clone().during("watch the sandbox's memory")?;
            // That ends the wait for the command, and `finish` then ends every process.
            let end = move || drop(channel.shutdown(std::net::Shutdown::Both));
            sandbox.memory_watch =
                Some(MemoryWatch::start(sandbox.tree.bwrap.id(), plan.limits.memory, end)?);
        }
        let setup = init::Setup {
            command: plan.command.clone(),
            environment: plan.environment.clone(),
            attachment: plan.attachment,
            limits: plan.limits,
            fallbacks,
            first_cpu: plan.first_cpu,
            mounts: plan
                .view
                .bound()
                .map(|it| (arguments::place(&plan.view, &it.inside), it.identity))
                .collect(),
            agent: plan.view.agent.clone(),
            has_archive: inputs.needs_archive(&plan.view),
        };
        let channel = &sandbox.tree.channel;
        ipc::send(channel, &setup).during("instruct the sandbox")?;
        match setup.has_archive.then(|| inputs.write(&plan.view, &[], channel)) {
            // If the other end has given up, its reply says why.
            Some(Err(error))
                if !matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) =>
            {
                return Err(error).during("copy files into the sandbox");
            }
            _ => ipc::receive::<Result<(), Error>>(channel).during("hear from the sandbox")??,
        }
        if plan.lists_changes {
            sandbox.at_start = sandbox.files.list().or_log("list /src");
        }
        channel.set_read_timeout(None).during("wait for the command")?;
        Ok(sandbox)
    }
}

/// Lets the sandbox's user reopen its own streams, as `echo > /dev/stderr` does.
fn share_streams(attachment: Attachment) {
    if rustix::process::geteuid().is_root() {
        for stream in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
            let _ = match attachment {
                Attachment::Pipes => rustix::fs::fchmod(stream, Mode::from_raw_mode(0o666)),
                Attachment::Terminal => {
                    rustix::fs::fchown(stream, Some(Uid::from_raw(NOBODY)), Some(Gid::from_raw(NOBODY)))
                }
            };
        }
    }
}

/// Starts the chain of stages, and waits until the first process has handed out `/scratch`.
fn start(plan: &Plan, scope: Option<Command>, cgroups: Vec<PathBuf>) -> Result<(ProcessTree, Files), Error> {
    let (channel, theirs) = UnixStream::pair().during("make a socket")?;
    let is_scoped = scope.is_some();
    let mut command = scope.unwrap_or_else(|| Command::new("/proc/self/exe"));
    let theirs = process::pass_descriptor(&mut command, theirs);
    // We read bwrap's own errors, so the command's standard error is passed as another descriptor.
    let stderr = io::stderr().as_fd().try_clone_to_owned().during("pass on standard error")?;
    let stderr = process::pass_descriptor(&mut command, stderr);
    let binary = process::pass_descriptor(&mut command, executable().during("open auditdeck's own binary")?);
    let binary = format!("/proc/self/fd/{binary}");
    command
        .args(is_scoped.then_some(&binary))
        .args([enter::STAGE, &theirs.to_string()])
        .stderr(Stdio::piped());
    let mut tree = ProcessTree { bwrap: command.spawn().during("start bubblewrap")?, channel };
    drop(command);

    let errors = process::read_in_background(tree.bwrap.stderr.take());
    let request = enter::Request {
        bwrap: plan.backend.program.clone(),
        cgroups,
        view: plan.view.clone(),
        first_process: vec![binary, init::STAGE.to_owned(), theirs.to_string(), stderr.to_string()],
    };
    tree.channel.set_read_timeout(Some(TIMEOUT)).during("wait for bubblewrap")?;
    match ipc::send(&tree.channel, &request).and_then(|()| Files::receive(&tree.channel, &plan.view)) {
        Ok(files) => Ok((tree, files)),
        Err(_) => {
            process::finish(&mut tree.bwrap, Duration::from_secs(2));
            drop(tree);
            let setting = |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).ok();
            Err(explain(&process::summary(errors), setting))
        }
    }
}

/// Our own binary, in a form that the sandbox's user may execute.
fn executable() -> io::Result<File> {
    let mut binary = File::open("/proc/self/exe")?;
    if !rustix::process::geteuid().is_root() || binary.metadata()?.mode() & 0o005 == 0o005 {
        return Ok(binary);
    }
    let mut copy = File::from(rustix::fs::memfd_create("auditdeck", MemfdFlags::CLOEXEC)?);
    io::copy(&mut binary, &mut copy)?;
    File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&copy)))
}

/// `setting` reads a file below `/proc/sys`.
fn explain(errors: &str, setting: impl Fn(&str) -> Option<String>) -> Error {
    let is = |name, value| setting(name).is_some_and(|setting| setting.trim() == value);
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| errors.contains(phrase));
    let is_about_namespaces =
        mentions(&["namespace", "uid map", "RTM_NEWADDR", "RTM_NEWLINK", "Failed to make / slave"]);
    let advice = if mentions(&["Unknown option"]) {
        "It is too old: install bubblewrap 0.8 or later"
    } else if is_about_namespaces && is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "AppArmor restricts user namespaces here, as it does on Ubuntu 24.04. Load the distribution's profile for \
         bubblewrap. If /etc/apparmor.d/bwrap-userns-restrict is missing, run `sudo apt-get install \
         apparmor-profiles` and `sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict \
         /etc/apparmor.d/`. Then run `sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`. That profile \
         does not let one bubblewrap start inside another, such as Codex's sandbox: run auditdeck outside it"
    } else if is_about_namespaces && is("kernel/unprivileged_userns_clone", "0") {
        "User namespaces are off: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if is_about_namespaces && is("user/max_user_namespaces", "0") {
        "User namespaces are off: run `sudo sysctl user.max_user_namespaces=10000`"
    } else if is_about_namespaces {
        "It needs user namespaces, which most containers do not give: run it on the host"
    } else {
        "Fix that"
    };
    Error::Unavailable(format!(
        "bubblewrap could not start ({errors}). {advice}, or use --backend docker or podman"
    ))
}

impl Session for Bubblewrap {
    fn run(&mut self, _: &Plan, events: Sender<Event>) -> Result<(), Error> {
        let mut channel = self.tree.channel.try_clone().during("start the command")?;
        channel.write_all(&[init::RUN]).during("start the command")?;
        std::thread::spawn(move || events.send(Event::Ended(ipc::receive(&channel).ok())));
        Ok(())
    }

    fn terminate(&mut self) {
        let _ = self.tree.channel.write_all(&[init::TERMINATE]);
    }

    fn finish(&mut self, promotion: Option<&mut Promotion>) -> Option<Findings> {
        // Read first, since systemd removes a scope as soon as it is empty.
        let mut reached = self.counters.limits_reached();
        reached.extend(self.memory_watch.take().is_some_and(MemoryWatch::finish).then_some(Control::Memory));
        self.tree.end();
        reached.extend(self.files.is_full().then_some(Control::Disk));
        if let Some(promotion) = promotion {
            promotion.take_from(|name| self.files.open(name));
        }
        let changes =
            self.at_start.take().and_then(|it| self.files.changes(it).or_log("list the changes to /src"));
        Some(Findings { limits_reached: reached, changes })
    }
}

impl ProcessTree {
    /// Returns once every process has ended: the kernel reaps a namespace's first process last.
    fn end(&mut self) {
        let _ = self.channel.shutdown(std::net::Shutdown::Both);
        let _ = self.bwrap.kill();
        let _ = self.bwrap.wait();
        while rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty())).is_ok() {}
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apparmor_is_blamed_only_where_it_restricts_namespaces() {
        let restricted =
            |name: &str| name.ends_with("apparmor_restrict_unprivileged_userns").then(|| "1\n".into());
        for errors in [
            "bwrap: setting up uid map: Permission denied",
            "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
        ] {
            let advice = explain(errors, restricted).to_string();
            assert!(advice.contains("apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"), "{advice}");
            assert!(!explain(errors, |_| None).to_string().contains("AppArmor"));
        }
        assert!(!explain("bwrap: Can't find source path", restricted).to_string().contains("AppArmor"));
    }
}
