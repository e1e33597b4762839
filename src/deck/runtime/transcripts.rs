//! Following the open run's transcripts. They are polled: a watch on every project's directories would use up
//! the machine's watches, and wake us for the user's other work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::worker::Worker;
use super::{Message, Outbox};
use crate::agent::usage::{Prices, Reader, Sources, Usage};
use crate::audit::run::Run;
use crate::base::throttle::Throttle;
use crate::deck::app::event::Event;

/// Leaves the processor to the frame that shows the same change.
const DELAY: Duration = Duration::from_millis(40);
/// For so long after a transcript grew, no look is skipped.
const ALERT: Duration = Duration::from_secs(60);

pub struct Accounting {
    pub sources: Sources,
    pub prices: Prices,
}

struct Tail {
    run: Arc<Run>,
    reader: Reader,
    throttle: Throttle,
    grew: Option<Instant>,
    told: Option<Arc<Usage>>,
}

/// Each request is a look, on behalf of the run as it is now.
pub fn start(Accounting { sources, prices }: Accounting, outbox: Outbox) -> Worker<Arc<Run>> {
    let mut kept: Option<Tail> = None;
    Worker::start_unhurried(Duration::ZERO, move |run: Arc<Run>| {
        let is_reloaded = kept.as_ref().is_none_or(|tail| !Arc::ptr_eq(&tail.run, &run));
        if is_reloaded {
            std::thread::sleep(DELAY);
        }
        kept.take_if(|tail| !tail.reader.is_for(&run) || tail.run.location != run.location);
        let tail = kept.get_or_insert_with(|| {
            let mut reader = Reader::new(&sources, &run);
            reader.refresh();
            Tail { run: Arc::clone(&run), reader, throttle: Throttle::default(), grew: None, told: None }
        });
        tail.run = run;
        if tail.has_grown(is_reloaded) || is_reloaded {
            let usage = Arc::new(tail.reader.usage(&tail.run, &prices));
            if tail.told.replace(Arc::clone(&usage)).as_ref() != Some(&usage) {
                let _ = outbox.send(Message::Event(Event::Usage(tail.run.location.path.clone(), usage)));
            }
        }
    })
}

impl Tail {
    fn has_grown(&mut self, is_reloaded: bool) -> bool {
        let is_alert = is_reloaded || self.grew.is_some_and(|grew| grew.elapsed() < ALERT);
        let has_grown = (is_alert || self.throttle.is_due()) && self.throttle.spend(|| self.reader.poll());
        self.grew = has_grown.then(Instant::now).or(self.grew);
        has_grown
    }
}
