//! The cache of checkouts.
//!
//! A checkout is a directory named for its target and its git tree. It is written under another name and then
//! renamed, and it is renamed again before it is removed, so one that has its name is whole. Whoever uses it holds
//! a shared lock on its record, and removing it takes an exclusive one.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::base::log::LogError;
use crate::base::paths::{self, CHECKOUT_FILES};
use crate::base::{files, text};
use crate::review::repro::temporary::{self, Temporary};

const MAX_CHECKOUTS: usize = 8;
const MAX_BYTES: u64 = 4 << 30;

/// Its time of modification is when the checkout was last used.
const RECORD: &str = "checkout.json";
const MAX_RECORD_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub submodules: usize,
    /// On disk.
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Record {
    contents: Contents,
    written_at: SystemTime,
}

impl Record {
    fn read(file: &File) -> Option<Self> {
        serde_json::from_slice(&files::read_capped(file, MAX_RECORD_BYTES).ok()?).ok()
    }

    /// The files are not flushed to disk, which would take longer than writing them, so a crash may have cut them.
    fn is_of_this_boot(&self) -> bool {
        let uptime = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        self.written_at.elapsed().is_ok_and(|age| age < uptime)
    }
}

/// A checkout that nobody removes while this exists.
#[derive(Debug)]
pub struct Held {
    directory: PathBuf,
    pub contents: Contents,
    _lock: Option<File>,
    _temporary: Option<Temporary>,
}

impl Held {
    /// Removed when it is dropped.
    pub fn temporary(directory: Temporary, contents: Contents) -> Self {
        Self { directory: directory.path().into(), contents, _lock: None, _temporary: Some(directory) }
    }

    pub fn files(&self) -> PathBuf {
        self.directory.join(CHECKOUT_FILES)
    }
}

pub struct Cache {
    directory: PathBuf,
}

struct Cached {
    path: PathBuf,
    used_at: Option<SystemTime>,
    bytes: u64,
}

impl Cache {
    pub fn open() -> Result<Self> {
        let directory = paths::checkouts_dir().context("there is no home directory")?;
        DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        let (directory, user) = (directory.canonicalize()?, rustix::process::geteuid().as_raw());
        let metadata = directory.metadata()?;
        ensure!(
            metadata.uid() == user && metadata.mode() & 0o022 == 0,
            "another user can write in {}",
            text::path(&directory)
        );
        Ok(Self { directory })
    }

    /// A repository can give an object any id, so targets never share a checkout.
    fn place(&self, target: &Path, tree: &str) -> PathBuf {
        self.directory.join(prefix(target) + tree)
    }

    /// A checkout that cannot be trusted is removed, to make way for a new one.
    pub fn find(&self, target: &Path, tree: &str) -> Option<Held> {
        let place = self.place(target, tree);
        let found = hold(&place);
        if found.is_none() && place.exists() {
            self.remove(&place).or_log("remove a checkout");
        }
        found
    }

    /// Makes room for `contents` by removing the checkouts that were used longest ago.
    pub fn draft(&self, contents: Contents) -> io::Result<Temporary> {
        let draft = Temporary::new(&self.directory)?;
        let mut cached = self.list()?;
        cached.sort_by_key(|it| it.used_at);
        let mut count = cached.len() + 1;
        let mut bytes = cached.iter().fold(contents.bytes, |sum, it| sum.saturating_add(it.bytes));
        for oldest in cached {
            if (count > MAX_CHECKOUTS || bytes > MAX_BYTES)
                && self.remove(&oldest.path).or_log("remove a checkout") == Some(true)
            {
                (count, bytes) = (count - 1, bytes.saturating_sub(oldest.bytes));
            }
        }
        Ok(draft)
    }

    /// If another process has added the same checkout meanwhile, `draft` stays temporary.
    pub fn add(&self, target: &Path, tree: &str, draft: Temporary, contents: Contents) -> Result<Held> {
        let mut record = File::create_new(draft.path().join(RECORD))?;
        record.write_all(&serde_json::to_vec(&Record { contents, written_at: SystemTime::now() })?)?;
        let directory = self.place(target, tree);
        let added = record.lock_shared().and_then(|()| fs::rename(draft.path(), &directory));
        Ok(match added.or_log("cache a checkout") {
            Some(()) => Held { directory, contents, _lock: Some(record), _temporary: None },
            None => Held::temporary(draft, contents),
        })
    }

    fn list(&self) -> io::Result<Vec<Cached>> {
        let describe = |path: PathBuf| {
            let record = File::open(path.join(RECORD)).ok();
            let used_at = record.as_ref().and_then(|file| file.metadata().ok()?.modified().ok());
            let bytes = record.as_ref().and_then(Record::read).map_or(0, |it| it.contents.bytes);
            Cached { path, used_at, bytes }
        };
        let paths = fs::read_dir(&self.directory)?.flatten().map(|entry| entry.path());
        Ok(paths.filter(|path| !temporary::is_one(path)).map(describe).collect())
    }

    /// False if it is in use.
    fn remove(&self, place: &Path) -> io::Result<bool> {
        let record = File::options().append(true).create(true).open(place.join(RECORD))?;
        match record.try_lock() {
            Ok(()) if is_record_of(place, &record) => {}
            Ok(()) | Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let removed = Temporary::new(&self.directory)?;
        fs::rename(place, removed.path().join("removed"))?;
        drop(record);
        removed.remove().map(|()| true)
    }
}

fn hold(place: &Path) -> Option<Held> {
    let file = File::open(place.join(RECORD)).ok()?;
    file.lock_shared().ok()?;
    let record = Record::read(&file).filter(Record::is_of_this_boot)?;
    (is_record_of(place, &file) && place.join(CHECKOUT_FILES).is_dir()).then(|| {
        file.set_modified(SystemTime::now()).or_log("note the use of a checkout");
        Held { directory: place.into(), contents: record.contents, _lock: Some(file), _temporary: None }
    })
}

/// The checkout may have been removed, or replaced, between the opening of its record and the lock.
fn is_record_of(place: &Path, record: &File) -> bool {
    let inodes = place.join(RECORD).metadata().and_then(|named| Ok((named.ino(), record.metadata()?.ino())));
    inodes.is_ok_and(|(named, opened)| named == opened)
}

fn prefix(target: &Path) -> String {
    format!("{}-", &text::sha256(target.as_os_str().as_bytes())[..32])
}

/// The cached checkouts of one target.
pub struct CachedCheckouts {
    cache: Cache,
    pub paths: Vec<PathBuf>,
}

impl CachedCheckouts {
    /// `target` is a canonical path. `None` if it has none.
    pub fn of(target: &Path) -> Result<Option<Self>> {
        if !paths::checkouts_dir().is_some_and(|directory| directory.exists()) {
            return Ok(None);
        }
        let (cache, prefix) = (Cache::open().context("cannot open the cache of checkouts")?, prefix(target));
        temporary::remove_abandoned(&cache.directory);
        let is_own =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.as_bytes().starts_with(prefix.as_bytes()));
        let cached = cache.list().context("cannot list the cached checkouts")?;
        let paths: Vec<_> = cached.into_iter().map(|it| it.path).filter(is_own).collect();
        Ok((!paths.is_empty()).then_some(Self { cache, paths }))
    }

    /// Returns those that stay, because a reproduction is using them.
    pub fn remove(self) -> Result<Vec<PathBuf>> {
        let mut in_use = Vec::new();
        for path in self.paths {
            if !self.cache.remove(&path).with_context(|| format!("cannot remove {}", text::path(&path)))? {
                in_use.push(path);
            }
        }
        Ok(in_use)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET: &str = "/srv/shop";

    fn cache() -> (tempfile::TempDir, Cache) {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache { directory: directory.path().into() };
        (directory, cache)
    }

    /// Each is recorded as used a second later than the one with the number before.
    fn add(cache: &Cache, number: u64, bytes: u64) -> Held {
        let contents = Contents { submodules: 0, bytes };
        let draft = cache.draft(contents).unwrap();
        fs::create_dir(draft.path().join(CHECKOUT_FILES)).unwrap();
        let held = cache.add(TARGET.as_ref(), &number.to_string(), draft, contents).unwrap();
        let record = File::open(held.directory.join(RECORD)).unwrap();
        record.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(number)).unwrap();
        held
    }

    /// A child that another test is starting may share a lock for a moment after it is dropped.
    fn release(held: Held) {
        held._lock.unwrap().unlock().unwrap();
    }

    fn numbers(cache: &Cache) -> Vec<u64> {
        (0..20).filter(|number| cache.place(TARGET.as_ref(), &number.to_string()).exists()).collect()
    }

    #[test]
    fn the_least_recently_used_goes_first_unless_it_is_in_use() {
        let (_directory, cache) = cache();
        let in_use = add(&cache, 0, 1);
        (1..8).for_each(|number| release(add(&cache, number, 1)));
        release(cache.find(TARGET.as_ref(), "1").unwrap());
        release(add(&cache, 8, 1));
        assert_eq!(numbers(&cache), [0, 1, 3, 4, 5, 6, 7, 8]);
        release(add(&cache, 9, MAX_BYTES - 2));
        assert_eq!(numbers(&cache), [0, 1, 9]);
        assert!(in_use.files().is_dir());
    }

    #[test]
    fn the_second_writer_of_a_checkout_keeps_its_own_copy() {
        let (directory, cache) = cache();
        let (first, second) = (add(&cache, 1, 1), add(&cache, 1, 1));
        assert!(first.files() != second.files() && second.files().is_dir());
        drop(second);
        assert_eq!((fs::read_dir(&directory).unwrap().count(), first.files().is_dir()), (1, true));
    }

    #[test]
    fn a_checkout_of_an_earlier_boot_or_with_a_damaged_record_is_not_used() {
        let (_directory, cache) = cache();
        let old =
            Record { contents: Contents { submodules: 0, bytes: 1 }, written_at: SystemTime::UNIX_EPOCH };
        for record in [serde_json::to_vec(&old).unwrap(), Vec::new()] {
            let held = add(&cache, 1, 1);
            assert!(cache.find("/srv/other".as_ref(), "1").is_none());
            fs::write(held.directory.join(RECORD), record).unwrap();
            release(held);
            assert!(cache.find(TARGET.as_ref(), "1").is_none());
            assert!(numbers(&cache).is_empty());
        }
    }
}
