//! The sandbox's first process. The command shares its user, but can neither signal nor inspect it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use rustix::process::{DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::CpuSet;
use serde::{Deserialize, Serialize};

use super::{files, rlimits, seccomp};
use crate::base::text;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::mounts::agent::Layout;
use crate::sandbox::network::relay;
use crate::sandbox::scratch::archive;
use crate::sandbox::types::{Attachment, Control, Environment, Limits, Status};

pub const STAGE: &str = "__sandbox-init";

/// The bytes that the supervisor sends: `RUN` once, and then only `TERMINATE`.
pub const RUN: u8 = b'r';
pub const TERMINATE: u8 = b't';

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub command: Vec<OsString>,
    pub environment: Environment,
    pub attachment: Attachment,
    pub limits: Limits,
    /// The limits that no cgroup enforces, for which something weaker stands in.
    pub fallbacks: Vec<Control>,
    pub first_cpu: Option<usize>,
    /// The device and inode that each mount must have.
    pub mounts: Vec<(PathBuf, (u64, u64))>,
    /// Whether an archive of files to copy in follows on the channel.
    pub has_archive: bool,
    pub agent: Option<Layout>,
}

pub fn main() -> Result<(), Error> {
    let (channel, stderr) = (process::inherited_channel()?, File::from(process::inherited(3)?));
    // Signalling "every process" is safe only in a process namespace of our own.
    if !rustix::process::getpid().is_init() {
        return Err(Error::Broken("the sandbox shares its processes with the host".into()));
    }
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during("refuse tracing")?;
    process::close_descriptors_on_exec().during("list the open descriptors")?;
    files::send_own(&channel).during("hand out /scratch")?;
    let setup: Setup = ipc::receive(&channel).during("read the plan")?;
    let prepared = prepare(&setup, &channel);
    ipc::send(&channel, &prepared).during("report")?;
    prepared?;

    let mut orders = channel.try_clone().during("listen to the supervisor")?;
    orders.read_exact(&mut [RUN]).during("listen to the supervisor")?;
    let listener = std::thread::spawn(move || {
        while orders.read_exact(&mut [TERMINATE]).is_ok() {
            // This is `kill(-1)`, which reaches every other process of this namespace.
            let _ = rustix::process::kill_process_group(Pid::INIT, Signal::TERM);
        }
        std::process::exit(0)
    });
    ipc::send(&channel, &run(&setup, stderr).during("run the command")?).during("report")?;
    // The supervisor reads the cgroup's counters before it ends us.
    listener.join().map_err(|_| Error::Broken("the supervisor's orders were lost".into()))
}

fn prepare(setup: &Setup, channel: &UnixStream) -> Result<(), Error> {
    for (place, identity) in &setup.mounts {
        if !place.metadata().is_ok_and(|found| (found.dev(), found.ino()) == *identity) {
            return Err(Error::MountRefused(format!(
                "{} is not the directory that was checked",
                text::path(place)
            )));
        }
    }
    if setup.has_archive {
        archive::unpack(channel, "/".as_ref()).during("copy files into the sandbox")?;
    }
    if setup.fallbacks.contains(&Control::Cpu) {
        confine_to_cpus(setup.limits.cpu.0.ceil() as usize, setup.first_cpu)
            .during("confine the command to its CPUs")?;
    }
    seccomp::apply().during("load the seccomp filter")?;
    setup.agent.as_ref().map_or(Ok(()), start_relays).during("listen on the container's loopback")
}

/// They are threads of this process, so the agent cannot end them.
fn start_relays(layout: &Layout) -> io::Result<()> {
    for bridge in layout.gateway.iter().chain([&layout.proxy]) {
        match relay::start(bridge.port, &bridge.socket) {
            // Only a network that is shared has a port in use, and the probe has to run to say so.
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => return Err(error),
            _ => {}
        }
    }
    relay::start_tunnels(&layout.private, &layout.proxy.socket);
    Ok(())
}

fn confine_to_cpus(count: usize, first: Option<usize>) -> rustix::io::Result<()> {
    let (allowed, mut chosen) = (rustix::thread::sched_getaffinity(None)?, CpuSet::new());
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).collect();
    // Starting from the present CPU spreads launches over the machine.
    let first =
        first.or_else(|| cpus.iter().position(|cpu| *cpu == rustix::thread::sched_getcpu())).unwrap_or(0);
    cpus.iter().cycle().skip(first % cpus.len().max(1)).take(count).for_each(|cpu| chosen.set(*cpu));
    rustix::thread::sched_setaffinity(None, &chosen)
}

/// Runs the command, and reaps orphans until it ends.
#[expect(unsafe_code, reason = "pre_exec")]
fn run(setup: &Setup, mut stderr: File) -> io::Result<Status> {
    let (program, arguments) = setup.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(&setup.environment).stderr(stderr.try_clone()?);
    process::in_new_session(&mut command, setup.attachment);
    let rlimits = rlimits::of(&setup.limits, &setup.fallbacks);
    let limit =
        move || rlimits.iter().try_for_each(|(resource, to)| Ok(rustix::process::setrlimit(*resource, *to)?));
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(limit) };
    let child = match command.spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) => {
            let _ = writeln!(
                stderr,
                "auditdeck: cannot run {} in the sandbox: {error}",
                text::path(program.as_ref())
            );
            return Ok(Status::Exited(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    loop {
        match rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))? {
            Some((pid, status)) if pid == child => return Ok(ExitStatus::from_raw(status.as_raw()).into()),
            _ => {}
        }
    }
}
