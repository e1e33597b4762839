//! Following a run as it is written: by file events where they arrive, and by polling regardless.

mod watches;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
pub use watches::Watches;

use crate::audit::run::catalogue::Stamps;
use crate::audit::run::feed::{News, Reporter};
use crate::audit::run::locate::{self, Finder, Location};
use crate::audit::run::{Run, layout};
use crate::base::throttle::{self, Backoff};

/// The wait after an event, so that a truncation and the write that follows it count as one change.
const DEBOUNCE: Duration = Duration::from_millis(8);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Network and container file systems accept a watch and then stay silent, so events are not relied on.
const FALLBACK_INTERVAL: Duration = Duration::from_secs(2);
/// While the main files look unchanged and no event arrives, a full reload happens at least this often.
const MAX_FULL_RELOAD_INTERVAL: Duration = Duration::from_secs(10);
/// One change without an event is forgiven, since the event may only have been late.
const MISSES_BEFORE_POLLING: u8 = 2;
/// After this many reloads in a row during which the run changed again, reloading gets a third of a core.
const OVERRUNS_BEFORE_SLOWING: u64 = 3;
/// Of the directories beside the run that may become runs.
const MAX_WATCHED_CANDIDATES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Events,
    Polling,
}

#[derive(Debug)]
pub enum Update {
    /// The reloaded run, and what has changed in it.
    Run(Arc<Run>, Vec<News>),
    /// A run appeared beside the one being followed.
    NewRun(Location),
    /// File events do not work, for this reason.
    Polling(String),
}

/// Follows `run`, or waits for a first run to appear, until the receiver is dropped.
pub fn follow(finder: Finder, run: Option<Arc<Run>>, method: Method) -> mpsc::Receiver<Update> {
    // The channel holds one update, so a slow consumer delays the next reload instead of building a queue.
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        throttle::lower_thread_priority();
        let (wake, woken) = sync_channel(1);
        let mut follower = Follower::new(finder, run, method, wake, sender);
        let (mut had_event, mut overruns) = (true, 0);
        while !follower.sender.is_closed() {
            let start = Instant::now();
            follower.poll(had_event);
            let is_overrun = woken.try_recv().is_ok();
            overruns = if is_overrun { overruns + 1 } else { 0 };
            if overruns > OVERRUNS_BEFORE_SLOWING {
                std::thread::sleep((start.elapsed() * 2).min(POLL_INTERVAL));
            }
            had_event = is_overrun || woken.recv_timeout(follower.interval()).is_ok();
            if had_event {
                std::thread::sleep(DEBOUNCE);
                let _ = woken.try_recv();
            }
        }
    });
    receiver
}

struct Follower {
    finder: Finder,
    followed: Option<(Arc<Run>, Reporter)>,
    siblings: BTreeSet<PathBuf>,
    watches: Option<Watches>,
    wake: SyncSender<()>,
    /// The main files' times and sizes at the last reload.
    stamps: Option<Stamps>,
    backoff: Backoff,
    misses: u8,
    sender: mpsc::Sender<Update>,
}

impl Follower {
    fn new(
        finder: Finder,
        run: Option<Arc<Run>>,
        method: Method,
        wake: SyncSender<()>,
        sender: mpsc::Sender<Update>,
    ) -> Self {
        let mut follower = Self {
            finder,
            followed: None,
            siblings: BTreeSet::new(),
            watches: None,
            wake: wake.clone(),
            stamps: None,
            backoff: Backoff::new(FALLBACK_INTERVAL, MAX_FULL_RELOAD_INTERVAL),
            misses: 0,
            sender,
        };
        run.into_iter().for_each(|run| follower.begin(run));
        if method == Method::Events {
            match Watches::new(move |_| _ = wake.try_send(())) {
                Ok(watches) => follower.watches = Some(watches),
                Err(error) => follower.switch_to_polling(error.to_string()),
            }
        }
        follower
    }

    fn begin(&mut self, run: Arc<Run>) {
        self.siblings = sibling_directories(&run).0;
        let reporter = Reporter::new(&run);
        self.followed = Some((run, reporter));
    }

    fn run(&self) -> Option<&Run> {
        self.followed.as_ref().map(|(run, _)| &**run)
    }

    fn expects_events(&self) -> bool {
        self.watches.is_some() && self.run().is_some_and(|run| run.contents.lost.is_none())
    }

    fn interval(&self) -> Duration {
        if self.expects_events() { FALLBACK_INTERVAL } else { POLL_INTERVAL }
    }

    fn switch_to_polling(&mut self, reason: String) {
        tracing::info!("polling for changes instead of watching: {reason}");
        self.watches = None;
        let _ = self.sender.blocking_send(Update::Polling(reason));
    }

    /// Reloads the run, unless events seem to work and nothing suggests a change.
    fn poll(&mut self, had_event: bool) {
        let (stamps, expected_events) =
            (self.run().map(|run| Stamps::of(&run.location)), self.expects_events());
        if !had_event && expected_events && stamps == self.stamps && !self.backoff.is_due() {
            return;
        }
        let has_changed = self.reload();
        self.backoff.record(has_changed);
        self.stamps = stamps;
        if has_changed && expected_events {
            self.misses = if had_event { 0 } else { self.misses + 1 };
        }
        if self.misses == MISSES_BEFORE_POLLING {
            self.misses = 0;
            self.switch_to_polling("changes arrive without events".into());
        }
    }

    /// Sends what has changed, and updates the watches. Returns whether the run has changed.
    fn reload(&mut self) -> bool {
        if self.followed.is_none()
            && let Ok(Some(location)) = self.finder.resolve(None)
        {
            let run = Arc::new(Run::load(&location));
            let _ = self.sender.blocking_send(Update::Run(Arc::clone(&run), Vec::new()));
            self.begin(run);
        }
        let Some((run, reporter)) = &mut self.followed else { return false };
        let reloaded = Arc::new(run.reload());
        let before = std::mem::replace(run, reloaded);
        let has_changed = !run.contents.is_same(&before.contents);
        if has_changed {
            tracing::info!(
                path = %run.location.path.display(),
                units = run.ledger().map(|it| it.units.len()),
                records = run.findings().map(|it| it.records.len()),
                problems = run.problems().count(),
                "reloaded the run"
            );
            // A problem's message may quote the run, so only its place is logged.
            run.problems()
                .take(1)
                .for_each(|it| tracing::debug!("first problem: {} {}", it.file, it.location));
            let _ = self.sender.blocking_send(Update::Run(Arc::clone(run), reporter.report(&before, run)));
        }

        let ((siblings, candidates), path) = (sibling_directories(run), &run.location.path);
        let new_runs = siblings.difference(&self.siblings).filter(|sibling| *sibling != path);
        new_runs
            .for_each(|sibling| _ = self.sender.blocking_send(Update::NewRun(self.finder.location(sibling))));
        self.siblings = siblings;

        let inner = run.inventory().directories.iter().map(|directory| path.join(directory));
        let directories = inner.chain([path.clone()]).chain(run.location.runs_directory().map(PathBuf::from));
        let directories = directories.chain(candidates.into_iter().rev().take(MAX_WATCHED_CANDIDATES));
        match self.watches.as_mut().map(|watches| watches.cover(directories)) {
            Some(Ok(true)) => _ = self.wake.try_send(()),
            Some(Err(error)) => self.switch_to_polling(error.to_string()),
            Some(Ok(false)) | None => {}
        }
        has_changed
    }
}

/// The directories beside a run: those that are runs, and those that may become one.
fn sibling_directories(run: &Run) -> (BTreeSet<PathBuf>, BTreeSet<PathBuf>) {
    let directories = run.location.runs_directory().map(locate::subdirectories).unwrap_or_default();
    directories.into_iter().partition(|directory| layout::is_run(directory))
}
