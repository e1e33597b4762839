//! A process with its descendants, and their memory, as `/proc` shows them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::types::Size;

pub struct Process {
    pub id: u32,
    /// In `/proc`, for a thread that is alive. The first thread may have exited, and then reports no memory.
    thread: PathBuf,
    /// Bytes that no file backs. A page that several processes share counts in full for each.
    resident: u64,
}

impl Process {
    /// Whether one of its threads is running, or waiting for the disk.
    pub fn is_busy(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id)).into_iter().flatten().flatten();
        threads.filter_map(|thread| fs::read(thread.path().join("stat")).ok()).any(|stat| {
            let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
            matches!(after_name, [b' ', b'R' | b'D', ..])
        })
    }
}

/// `first` and its descendants.
pub fn processes(first: u32) -> Vec<Process> {
    let (mut found, mut pending) = (Vec::new(), vec![first]);
    while let Some(id) = pending.pop() {
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let threads: Vec<_> = threads.map(|entry| entry.path()).collect();
        for children in threads.iter().filter_map(|thread| fs::read_to_string(thread.join("children")).ok()) {
            pending.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        found.extend(threads.into_iter().find_map(|thread| {
            let resident = sum(&thread.join("status"), ["RssAnon:", "RssShmem:", "VmSwap:"])?;
            Some(Process { id, thread, resident })
        }));
    }
    found
}

/// Dividing shared pages among their processes is slow, so it is done only when it can change the answer.
pub fn exceeds(processes: &[Process], limit: Size) -> bool {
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
