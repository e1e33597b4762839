//! File events for a changing set of directories.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// One watch a directory. A recursive watch would walk `scratch/`, which may hold a whole source tree.
pub struct Watches {
    watcher: RecommendedWatcher,
    /// A directory that is replaced needs a new watch, so each is known by its inode and birth.
    watched: HashMap<PathBuf, (u64, Option<SystemTime>)>,
}

impl Watches {
    /// `changed` gets the paths of an event, and none after an error or an overflow of the kernel's queue.
    pub fn new(changed: impl Fn(Vec<PathBuf>) + Send + 'static) -> notify::Result<Self> {
        // Our own reading must not wake us.
        let config =
            notify::Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let heard = move |event: notify::Result<notify::Event>| {
            changed(
                event.ok().filter(|event| !event.need_rescan()).map(|event| event.paths).unwrap_or_default(),
            )
        };
        Ok(Self { watcher: RecommendedWatcher::new(heard, config)?, watched: HashMap::default() })
    }

    /// Returns whether a watch has begun. What was written before it has no event.
    pub fn cover(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> notify::Result<bool> {
        let identified = |folder: PathBuf| {
            let about = folder.symlink_metadata().ok().filter(std::fs::Metadata::is_dir)?;
            Some((folder, (about.ino(), about.created().ok())))
        };
        let mut wanted: HashMap<_, _> = folders.into_iter().filter_map(identified).collect();
        for folder in self.watched.keys().filter(|folder| wanted.get(*folder) != self.watched.get(*folder)) {
            // The kernel has already dropped the watch of a deleted directory.
            let _ = self.watcher.unwatch(folder);
        }
        let (mut has_begun, mut refused) = (false, Vec::new());
        for folder in wanted.keys().filter(|folder| wanted.get(*folder) != self.watched.get(*folder)) {
            match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => return Err(error),
                // The directory went away or may not be read; the next call tries again.
                Err(error) => {
                    tracing::debug!("cannot watch {}: {error}", folder.display());
                    refused.push(folder.clone());
                }
                Ok(()) => has_begun = true,
            }
        }
        wanted.retain(|folder, _| !refused.contains(folder));
        self.watched = wanted;
        Ok(has_begun)
    }
}
