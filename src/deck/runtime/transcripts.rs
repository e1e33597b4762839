//! Following the open run's transcripts. They are polled: a watch on every project's directories would use up
//! the machine's watches, and wake us for the user's other work.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Outbox;
use super::worker::Worker;
use crate::agent::usage::{Prices, Reader, Sources, Usage};
use crate::audit::run::Run;
use crate::base::throttle::Backoff;
use crate::deck::app::event::Event;

/// After a reload, lets its frame be drawn first.
const DELAY: Duration = Duration::from_millis(40);
const MIN_INTERVAL: Duration = Duration::from_millis(500);
const MAX_INTERVAL: Duration = Duration::from_secs(4);
/// For this long after a transcript grew, polling does not back off.
const ACTIVE_PERIOD: Duration = Duration::from_secs(60);

pub struct TranscriptOptions {
    pub sources: Sources,
    pub prices: Prices,
}

struct Followed {
    run: Arc<Run>,
    reader: Reader,
    backoff: Backoff,
    grew: Option<Instant>,
    sent: Option<Arc<Usage>>,
}

/// Each request polls the transcripts once, for the run that it carries.
pub fn start(TranscriptOptions { sources, prices }: TranscriptOptions, outbox: &Outbox) -> Worker<Arc<Run>> {
    let mut kept: Option<Followed> = None;
    Worker::start_paced(outbox, Duration::ZERO, MIN_INTERVAL, move |run: Arc<Run>| {
        let is_reloaded = kept.as_ref().is_none_or(|followed| !Arc::ptr_eq(&followed.run, &run));
        if is_reloaded {
            std::thread::sleep(DELAY);
        }
        kept.take_if(|followed| !followed.reader.is_for(&run) || followed.run.location != run.location);
        let followed = kept.get_or_insert_with(|| {
            let mut reader = Reader::new(&sources, &run);
            reader.refresh();
            Followed {
                run: Arc::clone(&run),
                reader,
                backoff: Backoff::new(MIN_INTERVAL, MAX_INTERVAL),
                grew: None,
                sent: None,
            }
        });
        followed.run = run;
        if !followed.has_grown(is_reloaded) && !is_reloaded {
            return None;
        }
        let usage = Arc::new(followed.reader.usage(&followed.run, &prices));
        let is_new = followed.sent.replace(Arc::clone(&usage)).as_ref() != Some(&usage);
        is_new.then(|| Event::Usage(followed.run.location.path.clone(), usage))
    })
}

impl Followed {
    fn has_grown(&mut self, is_reloaded: bool) -> bool {
        let is_active = is_reloaded || self.grew.is_some_and(|grew| grew.elapsed() < ACTIVE_PERIOD);
        let has_grown = (is_active || self.backoff.is_due()) && self.backoff.record(self.reader.poll());
        self.grew = has_grown.then(Instant::now).or(self.grew);
        has_grown
    }
}
