//! Stands in for a cgroup's memory limit: it measures the sandbox's processes from outside, many times a second.
//!
//! An rlimit cannot do this. It counts what a process reserves, and AddressSanitizer reserves terabytes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::sandbox::error::Error;
use crate::sandbox::types::Size;

const INTERVAL: Duration = Duration::from_millis(50);

pub struct MemoryWatch {
    stop: Sender<()>,
    was_exceeded: JoinHandle<bool>,
}

impl MemoryWatch {
    /// Watches `bwrap` and everything below it, and calls `end` if together they use more than `limit`.
    pub fn start(bwrap: u32, limit: Size, end: impl FnOnce() + Send + 'static) -> Result<Self, Error> {
        // The sandbox's first process is running by now.
        if processes(bwrap).len() < 2 {
            return Err(Error::Unavailable(
                "no cgroup limits the sandbox's memory here, and /proc does not show its processes, so nothing \
                 could; use --backend docker or podman"
                    .into(),
            ));
        }
        let (stop, stopped) = mpsc::channel();
        let was_exceeded = thread::spawn(move || {
            // Between vfork and exec a child seems to double its parent's memory, so once is not enough.
            let mut times_over = 0;
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                times_over = if exceeds(&processes(bwrap), limit) { times_over + 1 } else { 0 };
                if times_over == 2 {
                    end();
                    return true;
                }
            }
            false
        });
        Ok(Self { stop, was_exceeded })
    }

    /// Whether it has ended the sandbox.
    pub fn finish(self) -> bool {
        drop(self.stop);
        self.was_exceeded.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Process {
    /// In `/proc`, for a thread that is alive. The first thread may have exited, and then reports no memory.
    thread: PathBuf,
    /// Bytes that no file backs. A page that several processes share counts in full for each.
    resident: u64,
}

fn processes(first: u32) -> Vec<Process> {
    let (mut found, mut pending) = (Vec::new(), vec![first]);
    while let Some(id) = pending.pop() {
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let threads: Vec<_> = threads.map(|entry| entry.path()).collect();
        for children in threads.iter().filter_map(|thread| fs::read_to_string(thread.join("children")).ok()) {
            pending.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        found.extend(threads.into_iter().find_map(|thread| {
            let resident = sum(&thread.join("status"), ["RssAnon:", "RssShmem:", "VmSwap:"])?;
            Some(Process { thread, resident })
        }));
    }
    found
}

/// Dividing shared pages among their processes is slow, so it is done only when it can change the answer.
fn exceeds(processes: &[Process], limit: Size) -> bool {
    let share = |process: &Process| {
        let divided = sum(&process.thread.join("smaps_rollup"), ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
        divided.or_else(|| process.thread.exists().then_some(process.resident)).unwrap_or(0)
    };
    processes.iter().map(|process| process.resident).sum::<u64>() > limit.0
        && processes.iter().map(share).sum::<u64>() > limit.0
}

/// In bytes, from lines such as `RssAnon:  12 kB`. A process chooses its name, which need not be UTF-8.
fn sum(file: &Path, labels: [&str; 3]) -> Option<u64> {
    let content = fs::read(file).ok()?;
    let content = String::from_utf8_lossy(&content);
    let kibibytes = |label| {
        let value = content.lines().find_map(|line| line.strip_prefix(label))?;
        value.split_whitespace().next()?.parse::<u64>().ok()
    };
    labels.into_iter().map(|label| Some(kibibytes(label)? << 10)).sum()
}
