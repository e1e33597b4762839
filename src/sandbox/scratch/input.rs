//! A directory that is copied into `/scratch` or laid over `/src`. Symlinks are copied, never followed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::mounts::HostView;
use crate::sandbox::types::{Size, TARGET};

const MAX_ENTRIES: usize = 100_000;

pub struct InputDir {
    dir: OpenDirectory,
    /// A directory comes before what it holds.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

pub enum Kind {
    Directory,
    File { size: u64, mode: u32 },
    Symlink(PathBuf),
}

impl InputDir {
    pub fn for_scratch(root: &Path, room: Size) -> Result<Self, Error> {
        Self::list(root, "scratch", room)
    }

    /// Only a file may replace a file, and only a directory join a directory, so that nothing lands elsewhere
    /// than its path says.
    pub fn for_source(root: &Path, view: &HostView, room: Size) -> Result<Self, Error> {
        let input = Self::list(root, TARGET, room)?;
        for Entry { path, kind } in &input.entries {
            let inside = Path::new(TARGET).join(path);
            let mut present = view.layers_at(&inside).filter_map(|it| it.symlink_metadata().ok());
            let cause = match (present.next().map(|it| it.is_dir()), matches!(kind, Kind::Directory)) {
                _ if view.masks(&inside) => "is masked",
                _ if view.bound().any(|mount| mount.inside == inside) => "is read-only",
                (Some(true), false) => "is a directory",
                (Some(false), true) => "is a file or a symlink",
                _ => continue,
            };
            let (source, inside) = (text::path(&root.join(path)), text::path(&inside));
            return Err(Error::Settings(format!("cannot copy {source} into {TARGET}: {inside} {cause}")));
        }
        Ok(input)
    }

    /// `place` says in an error where it was to go.
    pub fn list(root: &Path, place: &str, room: Size) -> Result<Self, Error> {
        let refusal = |path: &Path, cause: &dyn std::fmt::Display| {
            Error::Settings(format!("cannot copy {} into {place}: {cause}", text::path(path)))
        };
        let dir = OpenDirectory::open(root).map_err(|error| refusal(root, &error))?;
        let (mut entries, mut pending, mut total) = (Vec::new(), vec![PathBuf::new()], 0u64);
        while let Some(parent) = pending.pop() {
            let place = root.join(&parent);
            for entry in fs::read_dir(&place).map_err(|error| refusal(&place, &error))? {
                let path = parent.join(entry.map_err(|error| refusal(&place, &error))?.file_name());
                let source = root.join(&path);
                let kind = kind_of(&source).map_err(|error| refusal(&source, &error))?;
                match kind {
                    Kind::Directory => pending.push(path.clone()),
                    Kind::File { size, .. } => total = total.saturating_add(size),
                    Kind::Symlink(_) => {}
                }
                entries.push(Entry { path, kind });
                if total > room.0 || entries.len() > MAX_ENTRIES {
                    return Err(refusal(root, &format!("it holds more than {room} or {MAX_ENTRIES} files")));
                }
            }
        }
        Ok(Self { dir, entries })
    }

    pub fn open(&self, entry: &Entry) -> io::Result<File> {
        self.dir.file(&entry.path).map_err(io::Error::other)
    }

    /// The file at `path`, if there is one.
    pub fn file(&self, path: &Path) -> io::Result<Option<File>> {
        let is_it = |entry: &&Entry| entry.path == path && matches!(entry.kind, Kind::File { .. });
        self.entries.iter().find(is_it).map(|entry| self.open(entry)).transpose()
    }
}

fn kind_of(path: &Path) -> io::Result<Kind> {
    let metadata = path.symlink_metadata()?;
    let link = metadata.is_symlink().then(|| path.read_link()).transpose()?;
    if link.as_deref().into_iter().chain([path]).any(|path| path.to_str().is_none()) {
        Err(io::Error::other("its name is not UTF-8"))
    } else if let Some(target) = link {
        Ok(Kind::Symlink(target))
    } else if metadata.is_dir() {
        Ok(Kind::Directory)
    } else if metadata.is_file() {
        Ok(Kind::File {
            size: metadata.len(),
            mode: if metadata.mode() & 0o100 == 0 { 0o644 } else { 0o755 },
        })
    } else {
        Err(io::Error::other("it is a socket, a FIFO or a device"))
    }
}
