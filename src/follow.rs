//! Following a run as it is written: by file events where they arrive, and by polling regardless.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use crate::run::Run;
use crate::run::locate::{self, Finder, Location};

/// Lets a truncation and the write behind it arrive as one change.
const SETTLE: Duration = Duration::from_millis(8);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Network and container file systems accept a watch and then stay silent, so events are not relied on.
const SAFETY_INTERVAL: Duration = Duration::from_secs(2);
/// One unannounced change may only have raced its event.
const MISSES_BEFORE_POLLING: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Events,
    Polling,
}

#[derive(Debug)]
pub enum Update {
    Run(Arc<Run>),
    /// A run appeared beside the one being followed.
    NewRun(Location),
    /// Events are not to be had, for this reason.
    Polling(String),
}

/// Follows `run`, or waits for a first run to appear, until the receiver is dropped.
pub fn follow(finder: Finder, run: Option<Arc<Run>>, method: Method) -> mpsc::Receiver<Update> {
    // With room for one, a slow consumer skips readings instead of queueing them.
    let (sender, receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        let changed = Arc::new(Notify::new());
        let mut follower = Follower::new(finder, run, method, &changed);
        let mut announced = true;
        loop {
            let looked = tokio::task::spawn_blocking(move || (follower.look(announced), follower)).await;
            let Ok((updates, returned)) = looked else { return };
            follower = returned;
            for update in updates {
                if sender.send(update).await.is_err() {
                    return;
                }
            }
            announced = tokio::select! {
                () = sender.closed() => return,
                woken = timeout(follower.interval(), changed.notified()) => woken.is_ok(),
            };
            if announced {
                sleep(SETTLE).await;
            }
        }
    });
    receiver
}

struct Follower {
    finder: Finder,
    run: Option<Arc<Run>>,
    siblings: BTreeSet<PathBuf>,
    watches: Option<Watches>,
    misses: u8,
    updates: Vec<Update>,
}

impl Follower {
    fn new(finder: Finder, run: Option<Arc<Run>>, method: Method, changed: &Arc<Notify>) -> Self {
        let siblings = run.as_deref().map(siblings).unwrap_or_default();
        let mut follower = Self { finder, run, siblings, watches: None, misses: 0, updates: Vec::new() };
        if method == Method::Events {
            match Watches::new(Arc::clone(changed)) {
                Ok(watches) => follower.watches = Some(watches),
                Err(error) => follower.fall_back(error.to_string()),
            }
        }
        follower
    }

    fn interval(&self) -> Duration {
        let is_watched = self.run.as_ref().is_some_and(|run| run.contents.lost.is_none());
        if self.watches.is_some() && is_watched { SAFETY_INTERVAL } else { POLL_INTERVAL }
    }

    fn fall_back(&mut self, reason: String) {
        self.watches = None;
        self.updates.push(Update::Polling(reason));
    }

    fn look(&mut self, announced: bool) -> Vec<Update> {
        let events_were_due = self.interval() == SAFETY_INTERVAL;
        match self.run.take() {
            Some(run) => {
                let changed = self.reload(&run);
                if changed && events_were_due {
                    self.misses = if announced { 0 } else { self.misses + 1 };
                }
            }
            None => self.find_first_run(),
        }
        if self.misses == MISSES_BEFORE_POLLING {
            self.misses = 0;
            self.fall_back("changes arrive without events".into());
        }
        if let (Some(watches), Some(run)) = (&mut self.watches, &self.run)
            && let Err(error) = watches.cover(run)
        {
            self.fall_back(error.to_string());
        }
        std::mem::take(&mut self.updates)
    }

    fn find_first_run(&mut self) {
        if let Ok(Some(location)) = self.finder.resolve(None) {
            let run = Arc::new(Run::load(&location));
            self.siblings = siblings(&run);
            self.updates.push(Update::Run(Arc::clone(&run)));
            self.run = Some(run);
        }
    }

    fn reload(&mut self, before: &Run) -> bool {
        let run = Arc::new(before.reload());
        let changed = !run.contents.is_same(&before.contents);
        if changed {
            self.updates.push(Update::Run(Arc::clone(&run)));
        }
        let siblings = siblings(&run);
        let newcomers = siblings.difference(&self.siblings).filter(|path| **path != run.location.path);
        self.updates.extend(newcomers.map(|path| Update::NewRun(self.finder.location(path))));
        self.siblings = siblings;
        self.run = Some(run);
        changed
    }
}

fn siblings(run: &Run) -> BTreeSet<PathBuf> {
    run.location.folder_of_runs().map(locate::runs_in).unwrap_or_default().into_iter().collect()
}

/// One watch a folder. A recursive watch would walk `scratch/`, which may hold a whole source tree.
struct Watches {
    watcher: RecommendedWatcher,
    changed: Arc<Notify>,
    /// A folder that is replaced needs a new watch, so each is known by its inode and birth.
    watched: BTreeMap<PathBuf, (u64, Option<std::time::SystemTime>)>,
}

impl Watches {
    fn new(changed: Arc<Notify>) -> notify::Result<Self> {
        // Our own reading must not wake us. Errors and overflows do, like any event.
        let config =
            notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let wake = Arc::clone(&changed);
        let watcher = RecommendedWatcher::new(move |_| wake.notify_one(), config)?;
        Ok(Self { watcher, changed, watched: BTreeMap::new() })
    }

    fn cover(&mut self, run: &Run) -> notify::Result<()> {
        let path = &run.location.path;
        let inner = run.inventory().folders.iter().map(|folder| path.join(folder));
        let folders = inner.chain([path.clone()]).chain(run.location.folder_of_runs().map(PathBuf::from));
        let wanted: BTreeMap<_, _> = folders
            .filter_map(|folder| {
                let about = folder.symlink_metadata().ok().filter(std::fs::Metadata::is_dir)?;
                Some((folder, (about.ino(), about.created().ok())))
            })
            .collect();
        for folder in self.watched.keys().filter(|folder| wanted.get(*folder) != self.watched.get(*folder)) {
            // The kernel has already dropped the watch of a deleted folder.
            let _ = self.watcher.unwatch(folder);
        }
        for folder in wanted.keys().filter(|folder| wanted.get(*folder) != self.watched.get(*folder)) {
            match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => return Err(error),
                // The folder went away or may not be read; polling covers it.
                Err(_) => {}
                // Whatever was written before the watch began has no event.
                Ok(()) => self.changed.notify_one(),
            }
        }
        self.watched = wanted;
        Ok(())
    }
}
