//! The directory that is copied into `/scratch` before the command starts. Symlinks are copied, never followed.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::types::Size;

const MAX_ENTRIES: usize = 100_000;
const BLOCK: usize = 512;

pub struct ScratchInput {
    dir: OpenDirectory,
    /// A directory comes before what it holds.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Kind {
    Directory,
    File { size: u64, mode: u32 },
    Symlink(PathBuf),
}

impl ScratchInput {
    pub fn list(root: &Path, room: Size) -> Result<Self, Error> {
        let refusal = |path: &Path, cause: &dyn std::fmt::Display| {
            Error::Settings(format!("cannot copy {} into scratch: {cause}", text::path(path)))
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

    /// Writes exactly the bytes that were listed for an entry: none, unless it is a file.
    pub fn copy(&self, entry: &Entry, sink: &mut impl Write) -> io::Result<()> {
        let Kind::File { size, .. } = entry.kind else { return Ok(()) };
        let fault = |cause: String| io::Error::other(format!("{}: {cause}", text::path(&entry.path)));
        let file = self.dir.file(&entry.path).map_err(|error| fault(error.to_string()))?;
        if io::copy(&mut file.take(size), sink)? == size { Ok(()) } else { Err(fault("it shrank".into())) }
    }

    /// The SHA-256 of the file at `path`, if there is one.
    pub fn sha256(&self, path: &Path) -> io::Result<Option<String>> {
        let is_it = |entry: &&Entry| entry.path == path && matches!(entry.kind, Kind::File { .. });
        let Some(entry) = self.entries.iter().find(is_it) else { return Ok(None) };
        let mut content = Vec::new();
        self.copy(entry, &mut content).map(|()| Some(text::sha256(content)))
    }

    /// As a GNU tar archive, which is what an image can unpack.
    pub fn write_tar(&self, sink: &mut impl Write) -> io::Result<()> {
        for entry in &self.entries {
            let name = entry.path.as_os_str().as_bytes();
            let (flag, size, mode, link) = match &entry.kind {
                Kind::Directory => (b'5', 0, 0o755, &[][..]),
                Kind::File { size, mode } => (b'0', *size, *mode, &[][..]),
                Kind::Symlink(target) => (b'2', 0, 0o777, target.as_os_str().as_bytes()),
            };
            for (flag, long) in [(b'K', link), (b'L', name)].into_iter().filter(|(_, text)| text.len() >= 100)
            {
                sink.write_all(&tar_header(b"././@LongLink", flag, long.len() as u64 + 1, 0, b""))?;
                sink.write_all(long)?;
                sink.write_all(&[0; BLOCK][long.len() % BLOCK..])?;
            }
            sink.write_all(&tar_header(name, flag, size, mode, link))?;
            self.copy(entry, sink)?;
            sink.write_all(&[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize])?;
        }
        sink.write_all(&[0; 2 * BLOCK])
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

fn tar_header(name: &[u8], flag: u8, size: u64, mode: u32, link: &[u8]) -> [u8; BLOCK] {
    let mut header = [0; BLOCK];
    let now = jiff::Timestamp::now().as_second();
    // Mode, owner, group, size, time, and the checksum's field as spaces.
    let numbers = format!("{mode:07o}\0{0:07o}\0{0:07o}\0{size:011o}\0{now:011o}\0        ", 0);
    for (offset, field) in
        [(0, name), (100, numbers.as_bytes()), (156, &[flag]), (157, link), (257, b"ustar  ")]
    {
        let field = &field[..field.len().min(99)];
        header[offset..][..field.len()].copy_from_slice(field);
    }
    let checksum: u32 = header.iter().copied().map(u32::from).sum();
    header[148..155].copy_from_slice(format!("{checksum:06o}\0").as_bytes());
    header
}
