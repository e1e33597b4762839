//! Everything that is copied into a sandbox, as one tar archive whose paths start at the sandbox's root.

use std::fs::{File, FileTimes, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::FileType;
use tar::{EntryType, Header};

use super::input::{InputDir, Kind};
use crate::base::text;
use crate::sandbox::mounts::{HostView, Layered, merged};
use crate::sandbox::types::{Layering, TARGET};

const BUFFER: usize = 128 << 10;

/// The directories of the user's that a launch copies in.
#[derive(Default)]
pub struct Inputs {
    pub scratch: Option<InputDir>,
    /// Laid over `/src`.
    pub overlay: Option<InputDir>,
}

impl Inputs {
    /// Whether [`Self::write`] has anything to write.
    pub fn needs_archive(&self, view: &HostView) -> bool {
        self.scratch.is_some() || self.overlay.is_some() || writable_copies(view).next().is_some()
    }

    /// The directories in `existing` get no entry of their own.
    pub fn write(&self, view: &HostView, existing: &[&Path], sink: impl Write) -> io::Result<()> {
        let mut archive = Archive::new(sink, existing);
        writable_copies(view).try_for_each(|dir| archive.add_copy(view, dir))?;
        for (input, place) in [(&self.scratch, "/scratch"), (&self.overlay, TARGET)] {
            input.iter().try_for_each(|input| archive.add_input(input, place.as_ref()))?;
        }
        archive.finish()
    }
}

fn writable_copies(view: &HostView) -> impl Iterator<Item = &Layered> {
    view.layered.iter().filter(|dir| view.layering == Layering::Copy && dir.writable)
}

pub struct Archive<'a, W: Write> {
    builder: tar::Builder<BufWriter<W>>,
    existing: &'a [&'a Path],
    now: i64,
}

impl<'a, W: Write> Archive<'a, W> {
    pub fn new(sink: W, existing: &'a [&'a Path]) -> Self {
        let builder = tar::Builder::new(BufWriter::with_capacity(BUFFER, sink));
        Self { builder, existing, now: jiff::Timestamp::now().as_second() }
    }

    pub fn finish(self) -> io::Result<()> {
        self.builder.into_inner()?.flush()
    }

    pub fn add_directory(&mut self, inside: &Path) -> io::Result<()> {
        self.directory(inside, 0o755, self.now)
    }

    /// Times are kept, since build tools go by them.
    #[allow(clippy::unnecessary_cast, reason = "the type of a mode differs between systems")]
    pub fn add_copy(&mut self, view: &HostView, dir: &Layered) -> io::Result<()> {
        self.add_directory(&dir.inside)?;
        // The command owns a writable copy. A read-only one stays the launcher's.
        let (file_rights, dir_rights) = if dir.writable { (0o400, 0o700) } else { (0o444, 0o755) };
        let copy = |item: merged::Item| {
            let (mode, time) = (item.stat.st_mode as u32 & 0o777, item.stat.st_mtime);
            match item.kind() {
                FileType::Directory => self.directory(item.inside, mode | dir_rights, time)?,
                FileType::Symlink => self.symlink(item.inside, &item.link()?, time)?,
                _ => {
                    if let Some(file) = item.open()? {
                        self.file(item.inside, mode | file_rights, time, item.stat.st_size as u64, file)?;
                    }
                }
            }
            Ok(ControlFlow::<()>::Continue(()))
        };
        merged::walk(view, dir, copy).map(drop)
    }

    /// One of the sandbox's own files, from inside it. A socket or a FIFO is left out.
    pub fn add_own(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        let (mode, time) = (metadata.mode() & 0o777, metadata.mtime());
        let added = match metadata.file_type() {
            kind if kind.is_dir() => self.directory(path, mode | 0o700, time),
            kind if kind.is_symlink() => {
                path.read_link().and_then(|target| self.symlink(path, &target, time))
            }
            kind if kind.is_file() => {
                File::open(path).and_then(|it| self.file(path, mode, time, metadata.len(), it))
            }
            _ => Ok(()),
        };
        added.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", text::path(path))))
    }

    pub fn add_input(&mut self, input: &InputDir, place: &Path) -> io::Result<()> {
        input.entries.iter().try_for_each(|entry| {
            let inside = place.join(&entry.path);
            let added = match &entry.kind {
                Kind::Directory => self.add_directory(&inside),
                Kind::Symlink(target) => self.symlink(&inside, target, self.now),
                Kind::File { size, mode } => {
                    input.open(entry).and_then(|file| self.file(&inside, *mode, self.now, *size, file))
                }
            };
            added.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", text::path(&inside))))
        })
    }

    fn directory(&mut self, inside: &Path, mode: u32, time: i64) -> io::Result<()> {
        if self.existing.contains(&inside) {
            return Ok(());
        }
        self.builder.append_data(
            &mut header(EntryType::Directory, mode, time, 0),
            relative(inside),
            io::empty(),
        )
    }

    fn symlink(&mut self, inside: &Path, target: &Path, time: i64) -> io::Result<()> {
        self.builder.append_link(&mut header(EntryType::Symlink, 0o777, time, 0), relative(inside), target)
    }

    fn file(&mut self, inside: &Path, mode: u32, time: i64, size: u64, file: File) -> io::Result<()> {
        let mut content = file.take(size);
        self.builder.append_data(
            &mut header(EntryType::Regular, mode, time, size),
            relative(inside),
            &mut content,
        )?;
        if content.limit() == 0 { Ok(()) } else { Err(io::Error::other("it shrank while it was copied")) }
    }
}

/// Where the sandbox's path `inside` lies once an archive is unpacked in `root`.
pub fn place_in(root: &Path, inside: &Path) -> PathBuf {
    root.join(relative(inside))
}

fn relative(inside: &Path) -> &Path {
    inside.strip_prefix("/").unwrap_or(inside)
}

fn header(kind: EntryType, mode: u32, time: i64, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(time.try_into().unwrap_or(0));
    header.set_size(size);
    header
}

/// Reads to the very end of the archive, so that `source` can carry something else afterwards.
pub fn unpack(source: impl Read, root: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER, source));
    let mut directories = Vec::<(PathBuf, u64)>::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = root.join(entry.path()?);
        entry.unpack_in(root).map_err(|error| {
            // The library's own messages repeat the path, and leave the cause to the last of them.
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
            io::Error::other(format!("{}: {}", text::path(&path), causes.last().unwrap_or(&error)))
        })?;
        if entry.header().entry_type().is_dir() {
            directories.push((path, entry.header().mtime()?));
        }
    }
    for (path, time) in directories {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(time);
        File::open(path)?.set_times(FileTimes::new().set_modified(time))?;
    }
    // An archive ends with two empty blocks, and the library stops at the first.
    archive.into_inner().read_exact(&mut [0; 512])
}
