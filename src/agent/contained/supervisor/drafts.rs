//! What follows the agent's end under `settle`: its drafts are run, while the supervisor still takes orders.

use std::thread;

use super::events::Event;
use super::{Ending, Supervisor};
use crate::agent::contained::job::{Job, Settling, Task};
use crate::agent::contained::status::State;
use crate::sandbox::trial::Cancel;

/// Stores and runs the drafts, and tells how many of how many have run. It returns their verdicts in a few
/// words. PoCs belong to another layer.
pub type JudgeDrafts = fn(&Job, &Settling, Cancel, &(dyn Fn(usize, usize) + Sync)) -> anyhow::Result<String>;

impl Supervisor<'_> {
    /// A cap or a failure still leaves results. Only the operator's stop skips them.
    pub(super) fn judge_drafts(&mut self, judge: JudgeDrafts, ending: Ending) -> Ending {
        let (job, sender, cancel) = (self.job.clone(), self.sender.clone(), Cancel::default());
        let Task::Settle(settling) = &job.task else { return ending };
        if self.was_stopped {
            return ending;
        }
        let result = thread::scope(|scope| {
            let report = move |done, all| drop(sender.send(Event::Judged { done, all }));
            let (job, cancelled) = (&job, cancel.clone());
            let judging = scope.spawn(move || judge(job, settling, cancelled, &report));
            while !judging.is_finished() {
                self.publish();
                if let Ok(event) = self.events.recv_timeout(super::turn::TICK) {
                    self.handle(event);
                }
                if self.was_stopped {
                    cancel.cancel();
                }
            }
            judging.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        match result {
            _ if self.was_stopped => (State::Stopped, Some("the operator stopped it".into())),
            Err(error) => (State::Failed, Some(format!("the drafts could not be run: {error:#}"))),
            Ok(verdicts) => (ending.0, Some(ending.1.map(|why| why + "; ").unwrap_or_default() + &verdicts)),
        }
    }
}
