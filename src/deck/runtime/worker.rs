//! A thread for slow reading, of which only the latest request matters.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::base::throttle;

const REST_PER_WORK: u32 = 20;
const MAX_REST: Duration = Duration::from_secs(1);

pub struct Worker<Job> {
    /// One slot, since a job may hold a whole run.
    waiting: Arc<Mutex<Option<Job>>>,
    wake: mpsc::SyncSender<()>,
}

impl<Job: Send + 'static> Worker<Job> {
    /// The thread ends when the worker is dropped.
    pub fn start(work: impl FnMut(Job) + Send + 'static) -> Self {
        Self::spawn(Duration::ZERO, 0, work)
    }

    /// For work that the user is not waiting for. It waits for `delay` before each job, so that a burst of
    /// requests costs one, and rests after it, so that endless requests leave the processor to the keys.
    pub fn start_unhurried(delay: Duration, work: impl FnMut(Job) + Send + 'static) -> Self {
        Self::spawn(delay, REST_PER_WORK, work)
    }

    fn spawn(delay: Duration, rest_per_work: u32, mut work: impl FnMut(Job) + Send + 'static) -> Self {
        let (waiting, (wake, woken)) = (Arc::new(Mutex::new(None)), mpsc::sync_channel(1));
        let slot = Arc::clone(&waiting);
        std::thread::spawn(move || {
            throttle::give_way();
            let mut rested = Instant::now();
            for () in woken {
                // Only what is left of the rest is slept, since every waking counts against an idle deck.
                std::thread::sleep(delay.max(rested.saturating_duration_since(Instant::now())));
                let job = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
                let ((), cost) = throttle::cost_of(|| job.into_iter().for_each(&mut work));
                rested = Instant::now() + (cost * rest_per_work).min(MAX_REST);
            }
        });
        Self { waiting, wake }
    }

    /// Replaces any job that is still waiting.
    pub fn request(&self, job: Job) {
        *self.waiting.lock().unwrap_or_else(PoisonError::into_inner) = Some(job);
        let _ = self.wake.try_send(());
    }
}
