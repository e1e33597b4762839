//! A thread for slow reading, of which only the latest request matters.

use std::sync::mpsc;

pub struct Worker<Job>(mpsc::Sender<Job>);

impl<Job: Send + 'static> Worker<Job> {
    /// The thread ends when the worker is dropped.
    pub fn start(mut work: impl FnMut(Job) + Send + 'static) -> Self {
        let (sender, jobs) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(job) = jobs.recv() {
                work(jobs.try_iter().last().unwrap_or(job));
            }
        });
        Self(sender)
    }

    /// Replaces any job that is still waiting.
    pub fn request(&self, job: Job) {
        let _ = self.0.send(job);
    }
}
