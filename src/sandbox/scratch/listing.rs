//! The files of a writable `/src` at one moment. Two listings give what a command changed.

use std::collections::BTreeMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::sandbox::types::{Change, ChangedPath, Changes};

/// A listing is held outside the sandbox's limits, so the command must not be able to make it any size.
const MAX_BYTES: usize = 128 << 20;
const BYTES_PER_ENTRY: usize = 128;

const MAX_CHANGES_SHOWN: usize = 300;
const MAX_PATH_SHOWN: usize = 500;

/// Differs once a file has been written or replaced. It has the ctime, which no command can set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Everything but directories, by its path below `/src`.
#[derive(Default)]
pub struct Listing {
    files: BTreeMap<PathBuf, Stamp>,
    bytes: usize,
}

impl Listing {
    pub fn insert(&mut self, path: PathBuf, stamp: Stamp) -> io::Result<()> {
        self.count(&path)?;
        self.files.insert(path, stamp);
        Ok(())
    }

    fn count(&mut self, path: &Path) -> io::Result<()> {
        self.bytes += path.as_os_str().len() + BYTES_PER_ENTRY;
        if self.bytes > MAX_BYTES { Err(io::Error::other("there are too many files")) } else { Ok(()) }
    }

    /// Lists `root` under the name `prefix`, while nothing runs in the sandbox. `enters` is asked about each
    /// directory, by its path below `root`.
    pub fn add(&mut self, root: &Path, prefix: &Path, enters: impl Fn(&Path) -> bool) -> io::Result<()> {
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            if !enters(&dir) {
                continue;
            }
            let place = root.join(&dir);
            // The command may have closed a directory of its own. If this fails, so may the listing.
            if place.metadata()?.mode() & 0o500 != 0o500 {
                let _ = fs::set_permissions(&place, Permissions::from_mode(0o700));
            }
            for entry in fs::read_dir(&place)? {
                let entry = entry?;
                let path = dir.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    self.count(&path)?;
                    pending.push(path);
                } else {
                    self.insert(prefix.join(path), Stamp::of(&entry.metadata()?))?;
                }
            }
        }
        Ok(())
    }

    /// The files of `later` replace those of the same name.
    pub fn extend(&mut self, later: Self) {
        self.files.extend(later.files);
    }

    pub fn changes_since(&self, before: &Self) -> Changes {
        let written = self.files.iter().filter_map(|(path, stamp)| match before.files.get(path) {
            None => Some((path, Change::Added)),
            Some(earlier) => (earlier != stamp).then_some((path, Change::Modified)),
        });
        let deleted = before.files.keys().filter(|path| !self.files.contains_key(*path));
        let mut all: Vec<_> = written.chain(deleted.map(|path| (path, Change::Deleted))).collect();
        all.sort_by_key(|(path, _)| *path);
        let shown = all.iter().take(MAX_CHANGES_SHOWN).map(|&(path, change)| ChangedPath {
            path: path.to_string_lossy().chars().take(MAX_PATH_SHOWN).collect(),
            change,
        });
        Changes { paths: shown.collect(), count: all.len() }
    }
}
