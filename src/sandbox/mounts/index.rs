//! Lists every directory below a mount. The list is cached, and a directory is read again only if it has changed.
//!
//! The kernel sets a directory's ctime whenever an entry is added, removed or renamed, and no program can set it
//! back. What a file holds is not covered by that, so nothing about content is cached.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::thread;

use rustix::fs::{AtFlags, FileType};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Mount;
use crate::base::log::LogError;
use crate::sandbox::host::cache_file::CacheFile;

const MAX_ENTRIES: usize = 5_000_000;

/// A smaller tree is listed in a few milliseconds, and gets no file in the cache.
const MIN_CACHED_ENTRIES: usize = 2_000;

/// A file system may count time in whole seconds, so that a second change soon after leaves the same ctime.
const SETTLING_SECONDS: i64 = 2;

const MIN_DIRS_PER_THREAD: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Socket,
    /// A FIFO or a device.
    Special,
}

/// Device, inode, and the seconds and nanoseconds of the ctime.
type Stamp = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
pub struct Directory {
    /// Relative to the mount.
    pub path: PathBuf,
    /// `None` if it has to be read again next time.
    stamp: Option<Stamp>,
    /// The number of its entries, or `None` if it cannot be listed.
    pub size: Option<usize>,
    /// Its sockets, FIFOs and devices, and the entries whose names were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notable: Vec<(OsString, Kind)>,
}

struct Indexer<'a> {
    source: &'a Path,
    root: File,
    is_notable: fn(&OsStr) -> bool,
    /// The device whose ctimes can be relied on, if there is one.
    device: Option<u64>,
    settled_before: i64,
}

/// A directory comes before those in it. Those at the relative paths in `skipped` are left out with all that they
/// hold. `is_notable` must be the same at every call, since its answers are cached.
pub fn directories(
    mount: &Mount,
    skipped: &[&Path],
    is_notable: fn(&OsStr) -> bool,
) -> io::Result<Vec<Directory>> {
    let (root, _) = mount.open()?;
    let device = keeps_ctimes(&root).then_some(mount.identity.0);
    let settled_before = jiff::Timestamp::now().as_second() - SETTLING_SECONDS;
    let indexer = Indexer { source: &mount.source, root, is_notable, device, settled_before };
    let cache = device.and_then(|_| CacheFile::of("scans", &(&mount.source, mount.identity, skipped)));
    let known: Vec<Directory> = cache.as_ref().and_then(CacheFile::read).unwrap_or_default();
    let stamps = indexer.stamps(&known);
    let is_current = |(dir, stamp): (&Directory, &Result<Stamp, Errno>)| dir.stamp.map(Ok) == Some(*stamp);
    if !known.is_empty() && known.iter().zip(&stamps).all(is_current) {
        return Ok(known);
    }
    let (dirs, has_learned) = indexer.update(known, stamps, skipped)?;
    let entries: usize = dirs.iter().filter_map(|dir| dir.size).sum();
    if let Some(cache) = cache.filter(|_| has_learned && entries >= MIN_CACHED_ENTRIES) {
        cache.write(&dirs).or_log("cache the scan of a mount");
    }
    Ok(dirs)
}

/// A network, FUSE or FAT file system may report an old ctime, or none.
#[cfg(target_os = "linux")]
fn keeps_ctimes(dir: &File) -> bool {
    const ZFS: u32 = 0x2fc1_2fc1;
    let local = [
        libc::EXT4_SUPER_MAGIC,
        libc::XFS_SUPER_MAGIC,
        libc::BTRFS_SUPER_MAGIC,
        libc::F2FS_SUPER_MAGIC,
        libc::TMPFS_MAGIC,
    ];
    let is_local = |kind: u32| kind == ZFS || local.iter().any(|it| *it as u32 == kind);
    rustix::fs::fstatfs(dir).is_ok_and(|it| is_local(it.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
fn keeps_ctimes(_: &File) -> bool {
    false
}

impl Indexer<'_> {
    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    fn stamp(&self, path: &Path) -> Result<Stamp, Errno> {
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        let stat = rustix::fs::statat(&self.root, path, AtFlags::SYMLINK_NOFOLLOW)?;
        let stamp = (stat.st_dev as u64, stat.st_ino, stat.st_ctime, stat.st_ctime_nsec as i64);
        if FileType::from_raw_mode(stat.st_mode).is_dir() { Ok(stamp) } else { Err(Errno::NOTDIR) }
    }

    fn stamps(&self, dirs: &[Directory]) -> Vec<Result<Stamp, Errno>> {
        let threads =
            if dirs.is_empty() { 1 } else { thread::available_parallelism().map_or(1, NonZero::get) };
        let share = dirs.len().div_ceil(threads).max(MIN_DIRS_PER_THREAD);
        let mut stamps = vec![Err(Errno::AGAIN); dirs.len()];
        thread::scope(|scope| {
            for (dirs, stamps) in dirs.chunks(share).zip(stamps.chunks_mut(share)) {
                scope.spawn(move || {
                    dirs.iter().zip(stamps).for_each(|(dir, stamp)| *stamp = self.stamp(&dir.path))
                });
            }
        });
        stamps
    }

    /// Also says whether the result would save work that `known` does not.
    fn update(
        &self,
        known: Vec<Directory>,
        stamps: Vec<Result<Stamp, Errno>>,
        skipped: &[&Path],
    ) -> io::Result<(Vec<Directory>, bool)> {
        let mut pending = if known.is_empty() { vec![PathBuf::new()] } else { Vec::new() };
        let (mut dirs, mut closed, mut entries, mut has_learned) = (Vec::new(), HashSet::new(), 0, false);
        let mut read = |path: PathBuf, pending: &mut Vec<PathBuf>| -> io::Result<Option<Directory>> {
            let dir = self.read(path, pending)?;
            has_learned |= dir.as_ref().is_some_and(|dir| dir.stamp.is_some());
            Ok(dir)
        };
        let mut add = |dirs: &mut Vec<Directory>, dir: Option<Directory>| {
            entries += dir.as_ref().and_then(|dir| dir.size).unwrap_or(0);
            dirs.extend(dir);
            if entries > MAX_ENTRIES {
                return Err(io::Error::other(format!("it holds more than {MAX_ENTRIES} files")));
            }
            Ok(())
        };
        for (dir, stamp) in known.into_iter().zip(stamps) {
            // Its path may still lead somewhere, through a symlink that has taken its parent's place.
            if !closed.is_empty() && dir.path.parent().is_some_and(|parent| closed.contains(parent)) {
                closed.insert(dir.path);
            } else if dir.stamp.map(Ok) == Some(stamp) {
                add(&mut dirs, Some(dir))?;
            } else {
                let again = read(dir.path.clone(), &mut pending)?;
                closed.extend(again.as_ref().is_none_or(|it| it.size.is_none()).then_some(dir.path));
                add(&mut dirs, again)?;
            }
        }
        let listed: HashSet<_, foldhash::fast::RandomState> =
            dirs.iter().map(|dir| dir.path.as_os_str()).collect();
        pending.retain(|path| !listed.contains(path.as_os_str()));
        while let Some(path) = pending.pop() {
            if !skipped.contains(&&*path) {
                add(&mut dirs, read(path, &mut pending)?)?;
            }
        }
        Ok((dirs, has_learned))
    }

    /// Adds its subdirectories to `pending`. `None` if it is no longer a directory.
    fn read(&self, path: PathBuf, pending: &mut Vec<PathBuf>) -> io::Result<Option<Directory>> {
        // The stamp is taken first, so that a change during the listing shows next time.
        let stamp = self.stamp(&path).map_err(io::Error::from);
        let (stamp, entries) = match stamp.and_then(|stamp| Ok((stamp, list(&self.source.join(&path))?))) {
            Ok(found) => found,
            Err(error) if path.as_os_str().is_empty() => return Err(error),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(_) => return Ok(Some(Directory { path, stamp: None, size: None, notable: Vec::new() })),
        };
        let size = Some(entries.len());
        pending.extend(
            entries.iter().filter(|(_, kind)| *kind == Kind::Directory).map(|(name, _)| path.join(name)),
        );
        let is_notable = |(name, kind): &(OsString, Kind)| {
            matches!(kind, Kind::Socket | Kind::Special) || (self.is_notable)(name)
        };
        let notable = entries.into_iter().filter(is_notable).collect();
        let (device, _, changed, _) = stamp;
        let stamp = (Some(device) == self.device && changed < self.settled_before).then_some(stamp);
        Ok(Some(Directory { path, stamp, size, notable }))
    }
}

pub fn list(dir: &Path) -> io::Result<Vec<(OsString, Kind)>> {
    let kind = |kind: fs::FileType| match kind {
        _ if kind.is_file() => Kind::File,
        _ if kind.is_dir() => Kind::Directory,
        _ if kind.is_symlink() => Kind::Symlink,
        _ if kind.is_socket() => Kind::Socket,
        _ => Kind::Special,
    };
    fs::read_dir(dir)?.map(|entry| entry.and_then(|it| Ok((it.file_name(), kind(it.file_type()?))))).collect()
}
