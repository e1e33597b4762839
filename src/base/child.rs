//! Running a child process to its end, with a timeout and a limit on its output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Standard error past this size is read and discarded.
const MAX_STDERR_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ChildError {
    #[error("{0}")]
    Start(io::Error),
    #[error("it did not finish within {} seconds", .0.as_secs())]
    Timeout(Duration),
    #[error("its output is too long")]
    TooLarge,
    #[error("{0}")]
    Io(io::Error),
}

/// What a child left behind. An unsuccessful exit is not an error: see `status`.
pub struct Output<T = Vec<u8>> {
    pub status: ExitStatus,
    pub stdout: T,
    pub stderr: Vec<u8>,
}

/// Runs `command` with `input` on its standard input. It is killed after `timeout`, or once it has printed
/// more than `max_bytes`.
pub fn run(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    max_bytes: u64,
) -> Result<Output, ChildError> {
    stream(command, input, timeout, |stdout| {
        let mut bytes = Vec::new();
        stdout.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(ChildError::Io)?;
        if bytes.len() as u64 > max_bytes { Err(ChildError::TooLarge) } else { Ok(bytes) }
    })
}

/// Like [`run`], but `read` parses standard output as it arrives. The child is killed if `read` fails.
pub fn stream<T, E: From<ChildError>>(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, E>,
) -> Result<Output<T>, E> {
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(ChildError::Start)?;
    if let Some(mut stdin) = child.stdin.take() {
        let input = input.to_vec();
        std::thread::spawn(move || stdin.write_all(&input));
    }
    let mut running = Running {
        pipes: [child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)],
        child,
        stderr: Vec::new(),
        deadline: Instant::now() + timeout,
        timed_out: false,
    };
    let result = read(&mut BufReader::with_capacity(1 << 16, &mut running)).and_then(|stdout| {
        let status = io::copy(&mut running, &mut io::sink()).and_then(|_| running.child.wait());
        Ok(Output {
            status: status.map_err(ChildError::Io)?,
            stdout,
            stderr: std::mem::take(&mut running.stderr),
        })
    });
    if running.timed_out { Err(ChildError::Timeout(timeout).into()) } else { result }
}

/// Has the system send the child SIGTERM when the calling thread ends, even by a kill. Only Linux can.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "pre_exec"))]
pub fn end_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
        let parent = getpid();
        let arrange = move || {
            set_parent_process_death_signal(Some(Signal::TERM))?;
            if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, arrange) };
    }
    command
}

/// Reads as the child's standard output, and collects its standard error meanwhile. Dropping it kills the child.
struct Running {
    child: Child,
    /// Standard output and standard error, each until it is closed.
    pipes: [Option<OwnedFd>; 2],
    stderr: Vec<u8>,
    deadline: Instant,
    timed_out: bool,
}

impl Running {
    /// Which pipes can be read without blocking, after waiting up to `milliseconds` for either.
    fn ready(&self, milliseconds: i32) -> io::Result<[bool; 2]> {
        let mut open: Vec<_> = self.pipes.iter().flatten().map(|it| PollFd::new(it, PollFlags::IN)).collect();
        let wait = Timespec { tv_sec: 0, tv_nsec: (milliseconds * 1_000_000).into() };
        rustix::io::retry_on_intr(|| poll(&mut open, Some(&wait)))?;
        let mut ready = open.iter().map(|pipe| !pipe.revents().is_empty());
        Ok(self.pipes.each_ref().map(|pipe| pipe.is_some() && ready.next() == Some(true)))
    }

    fn read_pipe(&mut self, index: usize, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipes[index].as_ref().map_or(Ok(0), |pipe| rustix::io::read(pipe, buffer))?;
        self.pipes[index].take_if(|_| count == 0);
        Ok(count)
    }
}

impl Read for Running {
    /// The output ends when the child does, even if a daemon that it started keeps the pipes open.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while Instant::now() < self.deadline {
            let has_exited = self.child.try_wait()?.is_some();
            // A child that has closed its output is usually about to exit.
            let wait = if self.pipes[0].is_some() { 50 } else { 1 };
            let [has_stdout, has_stderr] = self.ready(if has_exited { 0 } else { wait })?;
            if has_stderr {
                let mut chunk = [0; 8192];
                let count = self.read_pipe(1, &mut chunk)?;
                self.stderr.extend(&chunk[..count.min(MAX_STDERR_BYTES - self.stderr.len())]);
            }
            let count = if has_stdout { self.read_pipe(0, buffer)? } else { 0 };
            if count > 0 || (has_exited && !has_stderr) {
                return Ok(count);
            }
        }
        self.timed_out = true;
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Neither does anything to a child that has already been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, input: &[u8], timeout: Duration) -> Result<Output, ChildError> {
        run(Command::new("sh").args(["-c", script]), input, timeout, 300_000)
    }

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn both_streams_and_the_status_come_back_whatever_their_size() {
        let input = vec![b'x'; 300_000];
        let output = shell("head -c 2000000 /dev/zero >&2; cat; exit 3", &input, LONG).unwrap();
        assert!(output.stdout == input);
        assert_eq!((output.status.code(), output.stderr.len()), (Some(3), MAX_STDERR_BYTES));
    }

    #[test]
    fn a_child_is_stopped_at_either_limit() {
        assert!(matches!(shell("exec yes", b"", LONG), Err(ChildError::TooLarge)));
        for script in ["exec sleep 60", "exec sleep 60 >&- 2>&-"] {
            assert!(matches!(shell(script, b"", Duration::from_millis(50)), Err(ChildError::Timeout(_))));
        }
    }

    #[test]
    fn a_background_process_that_keeps_the_pipes_is_not_waited_for() {
        let output = shell("sleep 90 & echo $!", b"", LONG).unwrap();
        let pid = String::from_utf8(output.stdout).unwrap();
        assert!(shell(&format!("kill {pid}"), b"", LONG).unwrap().status.success());
    }
}
