//! Keeps background work cheap: polling with back-off, thread priority and allocator settings.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// Each kind of look may take one part in this many of a core.
const PARTS: u32 = 10_000;
const MAX_REST: Duration = Duration::from_secs(60);

/// Spaces out looks that keep finding nothing, so that their cost stays small however much they cover.
#[derive(Default)]
pub struct Throttle {
    rests_until: Option<Instant>,
}

impl Throttle {
    pub fn is_due(&self) -> bool {
        self.rests_until.is_none_or(|until| until <= Instant::now())
    }

    /// `look` says whether it found a change, after which the next look is due at once.
    pub fn spend(&mut self, look: impl FnOnce() -> bool) -> bool {
        let (has_changed, cost) = cost_of(look);
        let rest = (cost * PARTS).min(MAX_REST);
        self.rests_until = (!has_changed).then(|| Instant::now() + rest);
        has_changed
    }
}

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
pub fn give_way() {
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

/// With the processor time that it took.
pub fn cost_of<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let before = processor_time();
    (work(), processor_time().saturating_sub(before))
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn costly(has_changed: bool) -> bool {
        let start = processor_time();
        while processor_time() - start < MAX_REST / PARTS {}
        has_changed
    }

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

    #[test]
    fn only_a_look_that_found_nothing_is_followed_by_a_rest() {
        let mut throttle = Throttle::default();
        assert!(throttle.spend(|| costly(true)) && throttle.is_due());
        assert!(!throttle.spend(|| costly(false)) && !throttle.is_due());
    }
}
