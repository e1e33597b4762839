//! Stands in for a cgroup's memory limit: it measures the sandbox's processes from outside, many times a second.
//!
//! An rlimit cannot do this. It counts what a process reserves, and AddressSanitizer reserves terabytes.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::sandbox::error::Error;
use crate::sandbox::host::process_tree::{exceeds, processes};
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
