//! One command of a trial: its output, its end and its memory.

use std::io::{self, PipeReader, Read};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags};
use rustix::process::{Pid, Signal};

use crate::sandbox::host::process;
use crate::sandbox::host::process_tree::{self, Process};
use crate::sandbox::trial::protocol::{CHUNK, Event, MAX_OUTPUT, Role, Sender};
use crate::sandbox::types::{Attachment, Size, Status};

const MEMORY_INTERVAL: Duration = Duration::from_millis(5);

/// A sanitizer's report has the first of these in its first line, and the second in its last.
const REPORT_START: &[u8] = b"Sanitizer: ";
const REPORT_END: &[u8] = b"SUMMARY: ";

pub struct Phase {
    role: Role,
    id: u32,
    events: Sender,
    pipe: PipeReader,
    output: Mutex<Output>,
    has_ended: AtomicBool,
}

#[derive(Default)]
struct Output {
    length: usize,
    /// The last bytes, in which to look for a report.
    tail: Vec<u8>,
}

impl Phase {
    pub fn start(
        role: Role,
        line: &str,
        variables: Vec<(String, String)>,
        memory: Option<Size>,
        events: &Sender,
    ) -> io::Result<Arc<Self>> {
        let (pipe, writer) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .envs(variables)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        process::in_new_session(&mut command, Attachment::Pipes);
        let (start, mut child) = (Instant::now(), command.spawn()?);
        let (events, output, has_ended) = (events.clone(), Mutex::default(), AtomicBool::new(false));
        let phase = Arc::new(Self { role, id: child.id(), events, pipe, output, has_ended });
        let in_background = |work: Box<dyn FnOnce(&Self) + Send>| {
            let phase = phase.clone();
            thread::Builder::new().spawn(move || work(&phase)).map(drop)
        };
        in_background(Box::new(Self::forward_output))?;
        in_background(Box::new(move |phase| {
            let (status, elapsed) = (child.wait().map_or(Status::KILLED, Status::from), start.elapsed());
            phase.drain();
            phase.events.send(&Event::Ended { role, status, elapsed }, &[]);
            phase.has_ended.store(true, Ordering::SeqCst);
        }))?;
        if let Some(limit) = memory {
            in_background(Box::new(move |phase| phase.watch_memory(limit)))?;
        }
        Ok(phase)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    /// Also true while it is exiting.
    pub fn is_busy(&self) -> bool {
        let processes = process_tree::processes(self.id);
        processes.is_empty() || processes.iter().any(Process::is_busy)
    }

    /// Whether a sanitizer has begun a report and not finished it.
    pub fn is_reporting(&self) -> bool {
        self.drain();
        let output = self.output();
        let last_line = memmem::rfind(&output.tail, REPORT_END)
            .map_or(0, |at| at + memchr::memchr(b'\n', &output.tail[at..]).unwrap_or(0));
        memmem::find(&output.tail[last_line..], REPORT_START).is_some()
    }

    pub fn kill(&self) {
        let descendants = process_tree::processes(self.id);
        let _ = Pid::from_raw(self.id as i32).map(|id| rustix::process::kill_process_group(id, Signal::KILL));
        for id in descendants.iter().filter_map(|process| Pid::from_raw(process.id as i32)) {
            let _ = rustix::process::kill_process(id, Signal::KILL);
        }
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Goes on after the command's end, for whatever it has left in the background.
    fn forward_output(&self) {
        loop {
            let mut waiting = [PollFd::new(&self.pipe, PollFlags::IN)];
            let polled = rustix::io::retry_on_intr(|| rustix::event::poll(&mut waiting, None));
            if polled.is_err() || !waiting[0].revents().contains(PollFlags::IN) {
                return;
            }
            self.drain();
        }
    }

    /// Sends what has been written so far.
    pub fn drain(&self) {
        let mut output = self.output();
        let mut bytes = vec![0; rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0) as usize];
        if (&self.pipe).read_exact(&mut bytes).is_err() {
            return;
        }
        let room = MAX_OUTPUT.saturating_sub(output.length);
        for chunk in bytes[..bytes.len().min(room)].chunks(CHUNK) {
            self.events.send(&Event::Output(self.role), chunk);
        }
        if output.length <= MAX_OUTPUT && bytes.len() > room {
            self.events.send(&Event::Cut(self.role), &[]);
        }
        output.length += bytes.len();
        output.tail.extend(bytes);
        let excess = output.tail.len().saturating_sub(CHUNK);
        output.tail.drain(..excess);
    }

    fn watch_memory(&self, limit: Size) {
        // Between vfork and exec a child seems to double its parent's memory, so once is not enough.
        let mut times_over = 0;
        while times_over < 2 {
            if self.has_ended() {
                return;
            }
            thread::sleep(if times_over == 0 { MEMORY_INTERVAL } else { MEMORY_INTERVAL / 5 });
            let is_over = process_tree::exceeds(&process_tree::processes(self.id), limit);
            times_over = if is_over { times_over + 1 } else { 0 };
        }
        self.events.send(&Event::PassedMemory(self.role), &[]);
        self.kill();
    }
}
