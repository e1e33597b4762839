//! Limits the frame rate on a slow connection.
//!
//! sshd and tmux buffer megabytes before a write blocks, so nothing tells a program that its link is slow.
//! A frame that would only queue up is skipped: the next one holds its changes too.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// What an SSH connection is taken to carry, unless the user says otherwise.
const REMOTE_KBITS: u32 = 256;
/// The rest is left to the framing of SSH and tmux, and to draining a burst.
const USABLE_SHARE: f64 = 0.75;
/// Output for this long may go at once, so that a key after a pause is drawn at once.
const BURST: Duration = Duration::from_millis(400);

/// The connection to the user's screen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    pub(super) is_remote: bool,
    kbits: Option<NonZeroU32>,
}

impl Link {
    /// A `configured` speed of zero is no limit.
    pub fn of(configured: Option<u32>) -> Self {
        let is_remote = crate::terminal::tty::is_remote();
        Self { is_remote, kbits: configured.or(is_remote.then_some(REMOTE_KBITS)).and_then(NonZeroU32::new) }
    }
}

pub(super) struct Pace {
    link: Link,
    /// When the link will have carried all that was sent.
    drained: Instant,
}

impl Pace {
    pub fn new(link: Link, now: Instant) -> Self {
        Self { link, drained: now }
    }

    pub fn sent(&mut self, bytes: usize, now: Instant) {
        if let Some(kbits) = self.link.kbits {
            let seconds = bytes as f64 * 8.0 / (f64::from(kbits.get()) * 1000.0 * USABLE_SHARE);
            self.drained = self.drained.max(now) + Duration::from_secs_f64(seconds);
        }
    }

    /// When the next frame may go, if that is not `now`.
    pub fn busy_until(&self, now: Instant) -> Option<Instant> {
        self.drained.checked_sub(BURST).filter(|until| *until > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes that a minute of frames of 5 kB comes to, offered every 10 ms.
    fn flood(kbits: u32) -> usize {
        let start = Instant::now();
        let (mut pace, mut sent) = (Pace::new(Link::of(Some(kbits)), start), 0);
        for now in (0..6000).map(|tick| start + Duration::from_millis(10) * tick) {
            if pace.busy_until(now).is_none() {
                pace.sent(5000, now);
                sent += 5000;
            }
        }
        sent
    }

    #[test]
    fn a_flood_uses_most_of_a_slow_link_and_no_more() {
        assert!((60 * 20_000..60 * 32_000).contains(&flood(256)), "{}", flood(256));
        assert_eq!(flood(0), 6000 * 5000);
    }
}
