//! File events for a changing set of directories.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// One watch for each directory. A recursive watch would walk `scratch/`, which may hold a whole source tree.
pub struct Watches {
    watcher: RecommendedWatcher,
    /// A directory that is replaced needs a new watch, so each is known by its inode and creation time.
    watched: HashMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl Watches {
    /// `changed` gets the paths of an event, and none after an error or an overflow of the kernel's queue.
    pub fn new(changed: impl Fn(Vec<PathBuf>) + Send + 'static) -> notify::Result<Self> {
        // Our own reading must not wake us.
        let config =
            notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let on_event = move |event: notify::Result<notify::Event>| {
            changed(
                event.ok().filter(|event| !event.need_rescan()).map(|event| event.paths).unwrap_or_default(),
            )
        };
        Ok(Self { watcher: RecommendedWatcher::new(on_event, config)?, watched: HashMap::default() })
    }

    /// Watches exactly these directories. Returns whether a watch is new: what was written before it began has no
    /// event, so the caller must reload.
    pub fn cover(&mut self, directories: impl IntoIterator<Item = PathBuf>) -> notify::Result<bool> {
        let identified = |directory: PathBuf| {
            let info = directory.symlink_metadata().ok().filter(std::fs::Metadata::is_dir)?;
            Some((directory, (info.ino(), info.created().ok())))
        };
        let mut wanted: HashMap<_, _> = directories.into_iter().filter_map(identified).collect();
        for directory in
            self.watched.keys().filter(|directory| wanted.get(*directory) != self.watched.get(*directory))
        {
            // The kernel has already dropped the watch of a deleted directory.
            let _ = self.watcher.unwatch(directory);
        }
        let (mut has_begun, mut refused) = (false, Vec::new());
        for directory in
            wanted.keys().filter(|directory| wanted.get(*directory) != self.watched.get(*directory))
        {
            match self.watcher.watch(directory, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => return Err(error),
                // The directory went away or may not be read; the next call tries again.
                Err(error) => {
                    tracing::debug!("cannot watch {}: {error}", directory.display());
                    refused.push(directory.clone());
                }
                Ok(()) => has_begun = true,
            }
        }
        wanted.retain(|directory, _| !refused.contains(directory));
        self.watched = wanted;
        Ok(has_begun)
    }
}
