//! The process behind `auditdeck shell`. It gets the pane's PTY, and no way to reach the real terminal.

use std::ffi::{OsStr, OsString};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use rustix::io::FdFlags;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::base::text;
use crate::sandbox::{Attachment, Status, in_new_session};

/// How long a program has to tidy up after a hang-up.
const GRACE: Duration = Duration::from_secs(3);

/// These describe the outer terminal. With `TMUX`, programs would copy through tmux, around the gate.
const OUTER_TERMINAL: [&str; 14] = [
    "COLUMNS",
    "ITERM_SESSION_ID",
    "KITTY_LISTEN_ON",
    "KITTY_WINDOW_ID",
    "LC_TERMINAL",
    "LINES",
    "STY",
    "TERMCAP",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "VTE_VERSION",
    "WEZTERM_PANE",
];

/// These name the terminal's device, and scripts write OSC 52 straight to it.
const DEVICE_NAMES: [&str; 3] = ["GPG_TTY", "SSH_TTY", "TTY"];

pub struct Program {
    child: Child,
    /// Keeps the pane open for a program that closes its terminal and opens `/dev/tty` later.
    _terminal: OwnedFd,
}

pub fn name(command: &[OsString]) -> String {
    let program = command.first().map_or(Path::new(""), Path::new);
    text::path(program.file_name().map_or(program, Path::new))
}

impl Program {
    pub fn start(command: &[OsString], slave: OwnedFd) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(arguments).env("TERM", "xterm-256color");
        for variable in OUTER_TERMINAL {
            command.env_remove(variable);
        }
        for variable in DEVICE_NAMES.into_iter().filter(|variable| env::var_os(variable).is_some()) {
            command
                .env(variable, OsStr::from_bytes(rustix::termios::ttyname(&slave, Vec::new())?.as_bytes()));
        }
        command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
        withhold_inherited_terminals();
        in_new_session(&mut command, Attachment::Terminal);
        Ok(Self { child: command.spawn()?, _terminal: slave })
    }

    /// A child that has given `slave` to a process of its own.
    pub fn adopt(child: Child, slave: OwnedFd) -> Self {
        Self { child, _terminal: slave }
    }

    /// The exit status as a shell would give it, once there is one.
    pub fn status(&mut self) -> io::Result<Option<u8>> {
        Ok(self.child.try_wait()?.map(code))
    }

    /// No shell is there to bring back a program that suspends itself, so it would look hung for good.
    pub fn continue_if_stopped(&self) {
        let id = Pid::from_child(&self.child);
        let stopped =
            rustix::process::waitid(WaitId::Pid(id), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG);
        if matches!(stopped, Ok(Some(_))) {
            let _ = rustix::process::kill_process_group(id, Signal::CONT);
        }
    }

    /// Call after closing the PTY. Waits for the program, and kills its group if it ignores the hang-up.
    pub fn hang_up(mut self) -> io::Result<u8> {
        let start = Instant::now();
        while self.status()?.is_none() {
            if start.elapsed() > GRACE {
                // Not yet reaped, so the id is still this program's.
                rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL)?;
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        self.child.wait().map(code)
    }
}

fn code(status: ExitStatus) -> u8 {
    Status::from(status).code()
}

/// Whoever started auditdeck may have left further descriptors of the real terminal open.
#[expect(unsafe_code, reason = "an inherited descriptor is known only by its number")]
fn withhold_inherited_terminals() {
    let Ok(entries) = fs::read_dir("/dev/fd") else { return };
    let numbers = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<RawFd>().ok());
    for number in numbers.filter(|&number| number > 2) {
        // SAFETY: it was just listed as open, and no other thread closes descriptors yet.
        let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
        if rustix::termios::isatty(descriptor) {
            let _ = rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC);
        }
    }
}
