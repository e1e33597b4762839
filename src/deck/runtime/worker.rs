//! A worker thread for jobs of which only the latest request matters.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::Outbox;
use crate::base::throttle;
use crate::deck::app::event::Event;

pub struct Worker<Job> {
    /// One slot, since a job may hold a whole run.
    waiting: Arc<Mutex<Option<Job>>>,
    wake: mpsc::SyncSender<()>,
}

impl<Job: Send + 'static> Worker<Job> {
    /// The thread ends when the worker is dropped.
    pub(super) fn start(outbox: &Outbox, work: impl FnMut(Job) -> Option<Event> + Send + 'static) -> Self {
        Self::start_paced(outbox, Duration::ZERO, Duration::ZERO, work)
    }

    /// For work that the user is not waiting for. A job starts `delay` after its request, so that a burst of
    /// requests costs one job, and at least `interval` after the previous job ended.
    pub(super) fn start_paced(
        outbox: &Outbox,
        delay: Duration,
        interval: Duration,
        mut work: impl FnMut(Job) -> Option<Event> + Send + 'static,
    ) -> Self {
        let (waiting, (wake, woken)) = (Arc::new(Mutex::new(None)), mpsc::sync_channel(1));
        let (slot, outbox) = (Arc::clone(&waiting), outbox.clone());
        std::thread::spawn(move || {
            throttle::lower_thread_priority();
            let mut due = Instant::now();
            for () in woken {
                std::thread::sleep(delay.max(due.saturating_duration_since(Instant::now())));
                let job = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
                if let Some(event) = job.and_then(&mut work) {
                    outbox.send(event);
                }
                due = Instant::now() + interval;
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
