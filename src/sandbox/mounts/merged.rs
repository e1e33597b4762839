//! Walks the layers of a directory as one tree, to measure or copy it. No symlink is followed.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::{HostView, Layered};
use crate::base::text;
use crate::sandbox::types::NOBODY;

/// Each level holds a descriptor for each layer.
const MAX_DEPTH: usize = 200;

/// About what the kernel needs for a file of a tmpfs, apart from its content.
const MEMORY_PER_FILE: u64 = 1 << 10;

const READ: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// A file, a directory or a symlink. Nothing else is ever copied.
pub struct Item<'a> {
    pub inside: &'a Path,
    pub stat: &'a Stat,
    parent: &'a OwnedFd,
    name: &'a OsStr,
}

impl Item<'_> {
    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    /// `None` if it may not be read, or is no longer the file that was listed.
    pub fn open(&self) -> io::Result<Option<File>> {
        Ok(open_listed(self.parent, self.name, self.stat, OFlags::NOCTTY)?.map(File::from))
    }

    pub fn link(&self) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(rustix::fs::readlinkat(self.parent, self.name, Vec::new())?.into_bytes())
            .into())
    }
}

fn open_listed(parent: &OwnedFd, name: &OsStr, listed: &Stat, flags: OFlags) -> io::Result<Option<OwnedFd>> {
    let opened = match rustix::fs::openat(parent, name, READ | flags, Mode::empty()) {
        Err(Errno::ACCESS | Errno::NOENT | Errno::LOOP | Errno::NOTDIR) => return Ok(None),
        other => other?,
    };
    let found = rustix::fs::fstat(&opened)?;
    Ok(((found.st_ino, found.st_mode, found.st_uid) == (listed.st_ino, listed.st_mode, listed.st_uid))
        .then_some(opened))
}

/// One layer's directory at the place that the walk has reached.
struct Level {
    dir: OwnedFd,
    /// Whose private files the command may read, as it may under an overlay.
    owner: u32,
}

struct Walk<'a, Visit> {
    view: &'a HostView,
    /// What is masked, or shows another directory.
    left_out: HashSet<&'a Path>,
    visit: Visit,
}

/// Visits each directory before what it holds. A directory that is masked, or that the command may not read, is
/// empty. Such a file is left out.
pub fn walk<Stop>(
    view: &HostView,
    dir: &Layered,
    visit: impl FnMut(Item) -> io::Result<ControlFlow<Stop>>,
) -> io::Result<ControlFlow<Stop>> {
    let mut levels = Vec::new();
    for layer in &dir.layers {
        let (opened, metadata) = layer.open()?;
        let owner = if dir.writable { std::os::unix::fs::MetadataExt::uid(&metadata) } else { NOBODY };
        levels.push(Level { dir: opened.into(), owner });
    }
    let left_out =
        view.places_below(&dir.inside).chain(view.masked_files.iter().map(AsRef::as_ref)).collect();
    Walk { view, left_out, visit }.descend(&levels, &dir.inside)
}

impl<Stop, Visit: FnMut(Item) -> io::Result<ControlFlow<Stop>>> Walk<'_, Visit> {
    fn may_read(&self, level: &Level, stat: &Stat, rights: Mode) -> bool {
        !self.view.is_read_by_another_user
            || Mode::from_raw_mode(stat.st_mode).contains(rights)
            || stat.st_uid == level.owner
    }

    fn descend(&mut self, levels: &[Level], inside: &Path) -> io::Result<ControlFlow<Stop>> {
        let at = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", text::path(path)))
        };
        if inside.components().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("its directories are more than {MAX_DEPTH} deep")));
        }
        for (name, found) in list(levels).map_err(|error| at(inside, error))? {
            let (inside, (level, stat)) = (inside.join(&name), &found[0]);
            let item = Item { inside: &inside, stat, parent: &level.dir, name: &name };
            let kind = item.kind();
            let is_copied = match kind {
                FileType::RegularFile => self.may_read(level, stat, Mode::ROTH),
                kind => kind.is_dir() || kind.is_symlink(),
            };
            if !is_copied || self.left_out.contains(&*inside) {
                continue;
            }
            if let stop @ ControlFlow::Break(_) = (self.visit)(item).map_err(|error| at(&inside, error))? {
                return Ok(stop);
            }
            if !kind.is_dir() || self.view.masked_dirs.contains(&inside) {
                continue;
            }
            let mut below = Vec::new();
            for (level, stat) in
                found.iter().take_while(|(_, it)| FileType::from_raw_mode(it.st_mode).is_dir())
            {
                if self.may_read(level, stat, Mode::ROTH | Mode::XOTH) {
                    let opened = open_listed(&level.dir, &name, stat, OFlags::DIRECTORY);
                    let opened = opened.map_err(|error| at(&inside, error))?;
                    below.extend(opened.map(|dir| Level { dir, owner: level.owner }));
                }
            }
            if let stop @ ControlFlow::Break(_) = self.descend(&below, &inside)? {
                return Ok(stop);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// For each name, the levels that have it, in their order.
fn list(levels: &[Level]) -> io::Result<BTreeMap<OsString, Vec<(&Level, Stat)>>> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for level in levels {
        let entries = match Dir::read_from(&level.dir) {
            Err(Errno::ACCESS) => continue,
            other => other?,
        };
        for entry in entries {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            match rustix::fs::statat(&level.dir, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT | Errno::ACCESS) => {}
                stat => names.entry(name.to_owned()).or_default().push((level, stat?)),
            }
        }
    }
    Ok(names)
}

/// What a copy takes in a tmpfs.
#[derive(Default)]
pub struct CopySize {
    pub disk: u64,
    pub memory: u64,
}

pub enum Excess {
    Total,
    File(PathBuf),
}

/// Stops as soon as the copy needs more memory than `room`, or has a file above `largest`.
pub fn measure(
    view: &HostView,
    dir: &Layered,
    room: u64,
    largest: u64,
) -> io::Result<Result<CopySize, Excess>> {
    let (mut size, page) = (CopySize::default(), page_size());
    let end = walk(view, dir, |item| {
        let length = if item.kind().is_file() { item.stat.st_size as u64 } else { 0 };
        size.disk += length.next_multiple_of(page);
        size.memory += length.next_multiple_of(page) + MEMORY_PER_FILE;
        Ok(match () {
            () if size.memory > room => ControlFlow::Break(Excess::Total),
            () if length > largest => ControlFlow::Break(Excess::File(item.inside.to_owned())),
            () => ControlFlow::Continue(()),
        })
    })?;
    Ok(end.break_value().map_or(Ok(size), Err))
}

/// Of the kernel that runs the sandbox. Elsewhere than on Linux, that is a virtual machine's.
pub fn page_size() -> u64 {
    if cfg!(target_os = "linux") { rustix::param::page_size() as u64 } else { 4096 }
}
