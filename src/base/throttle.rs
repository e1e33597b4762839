//! Keeps background work cheap: polling with back-off, thread priority and allocator settings.

use std::time::{Duration, Instant};

/// When to poll next. The interval doubles after each poll that finds nothing, and a change resets it.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    interval: Duration,
    due: Instant,
}

impl Backoff {
    /// The first poll is due at once.
    pub fn new(first: Duration, max: Duration) -> Self {
        Self { first, max, interval: Duration::ZERO, due: Instant::now() }
    }

    pub fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// Notes what a poll found, and returns it. After a change the next poll is due at once.
    pub fn record(&mut self, has_changed: bool) -> bool {
        self.interval =
            if has_changed { Duration::ZERO } else { (self.interval * 2).max(self.first).min(self.max) };
        self.due = Instant::now() + self.interval;
        has_changed
    }
}

/// Lowers the calling thread's priority below that of the thread that handles keys. Only Linux has priorities for
/// single threads.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// Makes glibc return large freed blocks to the system. It would otherwise keep a file-sized block for every thread
/// that has ever read a file.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "mallopt has no safe wrapper")]
    // SAFETY: it only sets two of the allocator's parameters, to values within their ranges.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 10);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_doubles_up_to_its_limit_and_a_change_resets_it() {
        let mut backoff = Backoff::new(Duration::from_secs(100), Duration::from_secs(300));
        assert!(backoff.is_due());
        for seconds in [100, 200, 300, 300] {
            assert!(!backoff.record(false) && !backoff.is_due());
            assert_eq!(backoff.interval.as_secs(), seconds);
        }
        assert!(backoff.record(true) && backoff.is_due());
    }
}
