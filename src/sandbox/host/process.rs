//! Finding and starting the programs that a launch needs, and handing descriptors to them.

use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::io::FdFlags;

use crate::base::{child, text};
use crate::sandbox::error::{During, Error};
use crate::sandbox::types::{Attachment, POLICY_DIR};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// How long an engine may take over one step before it counts as hung.
pub const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Looks `name` up in `PATH`, but never in a relative directory or in the target.
pub fn find(name: &str, under_policy: bool, target: Option<&Path>) -> Option<PathBuf> {
    let in_target = |program: &Path| {
        target
            .is_some_and(|target| program.canonicalize().map_or(true, |program| program.starts_with(target)))
    };
    candidates(name, under_policy).into_iter().find(|program| is_program(program) && !in_target(program))
}

/// Every path at which [`find`] looks for `name`.
pub fn candidates(name: &str, under_policy: bool) -> Vec<PathBuf> {
    let path = env::var_os("PATH").filter(|_| !under_policy).unwrap_or_else(|| SYSTEM_PATH.into());
    env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join(name)).collect()
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// Under a system policy, the caller's environment cannot redirect this command to another engine.
pub fn engine_command(program: &Path, under_policy: bool) -> Command {
    let mut command = Command::new(program);
    if under_policy {
        let kept = ["HOME", "USER", "XDG_RUNTIME_DIR"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten());
        command.env("PATH", SYSTEM_PATH).env("DOCKER_CONFIG", POLICY_DIR);
    }
    command
}

/// The running binary, even if an upgrade has replaced its file.
pub fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

/// Lets the child inherit a descriptor under its present number, which is returned.
#[expect(unsafe_code, reason = "pre_exec")]
pub fn pass_descriptor(command: &mut Command, descriptor: impl Into<OwnedFd>) -> RawFd {
    let descriptor = descriptor.into();
    let number = descriptor.as_raw_fd();
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&descriptor, FdFlags::empty())?)) };
    number
}

/// Takes ownership of the inherited descriptor whose number is this stage's argument at `position`.
#[expect(unsafe_code, reason = "an inherited descriptor is known only by its number")]
pub fn inherited(position: usize) -> Result<OwnedFd, Error> {
    let number = env::args_os().nth(position).and_then(|number| number.to_str()?.parse::<RawFd>().ok());
    // SAFETY: asking for the flags of any number is harmless.
    let is_open = |number: &RawFd| *number > 2 && unsafe { libc::fcntl(*number, libc::F_GETFD) } != -1;
    let number = number.filter(is_open).ok_or("only a launch starts this stage").during("start")?;
    // SAFETY: it is open, and the stage claims each position once, before it opens anything itself.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// The channel to the stage before this one.
pub fn inherited_channel() -> Result<UnixStream, Error> {
    inherited(2).map(UnixStream::from)
}

/// Makes sure that no descriptor but the standard three passes to a child by accident.
#[expect(unsafe_code, reason = "fcntl on descriptors that nothing here owns")]
pub fn close_descriptors_on_exec() -> io::Result<()> {
    for entry in fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })? {
        if let Some(number @ 3..) = entry?.file_name().to_str().and_then(|name| name.parse::<RawFd>().ok()) {
            // SAFETY: setting this flag closes nothing, and on a number that is not open it just fails.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

/// Starts the child in a new session. With a terminal, its standard input becomes its controlling terminal.
#[expect(unsafe_code, reason = "pre_exec")]
pub fn in_new_session(command: &mut Command, attachment: Attachment) {
    let detach = move || {
        rustix::process::setsid()?;
        if attachment == Attachment::Terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(detach) };
}

/// Waits for a child of ours, and kills it after `timeout`. True if it succeeded.
pub fn finish(child: &mut Child, timeout: Duration) -> bool {
    let deadline = Instant::now() + timeout;
    loop {
        match child.try_wait() {
            Ok(Some(status)) => return status.success(),
            Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            _ => {
                let _ = child.kill();
                let _ = child.wait();
                return false;
            }
        }
    }
}

/// Reads a stream on a thread, so that its writer never blocks, and keeps the first MiB.
pub fn read_in_background(stream: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut stream) = stream {
            let _ = stream.by_ref().take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
            let _ = io::copy(&mut stream, &mut io::sink());
        }
        String::from_utf8_lossy(&bytes).trim().to_owned()
    })
}

/// A short command's output. The error is what it wrote to standard error.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = child::run(command, b"", TIMEOUT, MAX_OUTPUT_BYTES)?;
    anyhow::ensure!(output.status.success(), one_line(&String::from_utf8_lossy(&output.stderr)));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A child's standard error as one short, safe line.
pub fn summary(errors: thread::JoinHandle<String>) -> String {
    one_line(&errors.join().unwrap_or_default())
}

fn one_line(errors: &str) -> String {
    match errors.split_whitespace().collect::<Vec<_>>().join(" ") {
        line if line.is_empty() => "it ended without saying why".to_owned(),
        line => text::one_line(&text::shorten(&line, 600)).into_owned(),
    }
}
