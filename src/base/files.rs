//! Reading from directories that someone else controls: regular files only, no symlinks, and nothing that blocks.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use encoding_rs::{Encoding, UTF_8};
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it does not exist")]
    Missing,
    #[error("it is a symlink or lies behind one, and symlinks are not followed")]
    Link,
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is not a directory")]
    NotDirectory,
    #[error("the path leads outside its directory")]
    Escapes,
    #[error("it is larger than the limit of {} MiB", .limit >> 20)]
    TooLarge { limit: u64 },
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Io(error) }
    }
}

impl From<rustix::io::Errno> for ReadError {
    fn from(errno: rustix::io::Errno) -> Self {
        io::Error::from(errno).into()
    }
}

/// An open directory. Paths are walked from its descriptor, so swapping a parent for a symlink gains nothing.
pub struct OpenDirectory(OwnedFd);

const READ_ONLY: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);

impl OpenDirectory {
    /// Opens a directory that the user chose. Symlinks on the way to it are the user's own, and are followed.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Ok(Self(rustix::fs::open(path, READ_ONLY | OFlags::DIRECTORY, Mode::empty())?))
    }

    pub fn subdirectory(&self, relative: impl AsRef<Path>) -> Result<Self, ReadError> {
        self.walk(relative.as_ref(), FileType::Directory).map(Self)
    }

    pub fn file(&self, relative: impl AsRef<Path>) -> Result<File, ReadError> {
        let file = File::from(self.walk(relative.as_ref(), FileType::RegularFile)?);
        if file.metadata()?.is_file() { Ok(file) } else { Err(ReadError::NotRegular) }
    }

    pub fn read(&self, relative: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>, ReadError> {
        read_capped(&self.file(relative)?, limit)
    }

    /// Up to `limit` entries, sorted by name.
    pub fn entries(&self, limit: usize) -> Result<Vec<(OsString, FileType)>, ReadError> {
        let mut entries = Vec::new();
        for entry in Dir::read_from(&self.0)?.take(limit.saturating_add(2)) {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let kind = match entry.file_type() {
                FileType::Unknown => self.kind_of(name).unwrap_or(FileType::Unknown),
                kind => kind,
            };
            if name != "." && name != ".." {
                entries.push((name.to_owned(), kind));
            }
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    fn kind_of(&self, name: &OsStr) -> Result<FileType, ReadError> {
        Ok(FileType::from_raw_mode(rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode))
    }

    fn walk(&self, relative: &Path, wanted: FileType) -> Result<OwnedFd, ReadError> {
        let names = relative.components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(ReadError::Escapes),
        });
        let names = names.collect::<Result<Vec<_>, _>>()?;
        let (last, parents) = names.split_last().ok_or(ReadError::NotRegular)?;
        let mut parent: Option<Self> = None;
        for name in parents {
            parent = Some(Self(parent.as_ref().unwrap_or(self).child(name, FileType::Directory)?));
        }
        parent.as_ref().unwrap_or(self).child(last, wanted)
    }

    fn child(&self, name: &OsStr, wanted: FileType) -> Result<OwnedFd, ReadError> {
        // Merely opening a device or a FIFO has effects, so look first. The flags cover the race.
        let flags = match (self.kind_of(name)?, wanted) {
            (FileType::Symlink, _) => return Err(ReadError::Link),
            (FileType::Directory, FileType::Directory) => OFlags::DIRECTORY,
            (FileType::RegularFile, FileType::RegularFile) => OFlags::empty(),
            (_, FileType::Directory) => return Err(ReadError::NotDirectory),
            _ => return Err(ReadError::NotRegular),
        };
        Ok(rustix::fs::openat(&self.0, name, READ_ONLY | OFlags::NOFOLLOW | flags, Mode::empty())?)
    }
}

impl AsFd for OpenDirectory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The whole file, unless it is over `limit` now or grows past it while being read.
pub fn read_capped(file: &File, limit: u64) -> Result<Vec<u8>, ReadError> {
    let size = file.metadata()?.len();
    if size > limit {
        return Err(ReadError::TooLarge { limit });
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(ReadError::TooLarge { limit }) } else { Ok(bytes) }
}

/// A text file's characters, whichever way it was saved.
pub struct Decoded {
    pub text: String,
    /// Where in `text` the first undecodable bytes were replaced.
    pub damaged_at: Option<usize>,
}

/// Reads UTF-8 with or without a BOM, and the UTF-16 that PowerShell writes.
pub fn decode(bytes: Vec<u8>) -> Decoded {
    let (text, encoding, had_errors) = UTF_8.decode(&bytes);
    let after_bom = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let damaged_at = (had_errors && encoding == UTF_8).then(|| Encoding::utf8_valid_up_to(after_bom));
    Decoded { text: text.into_owned(), damaged_at }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_regular_files_below_the_directory_are_read() {
        let outer = tempfile::tempdir().unwrap();
        let inner = outer.path().join("inner");
        fs::create_dir_all(inner.join("sub")).unwrap();
        fs::write(outer.path().join("secret"), "no").unwrap();
        fs::write(inner.join("sub/file"), "yes").unwrap();
        symlink("../secret", inner.join("link")).unwrap();
        symlink("..", inner.join("up")).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(inner.join("fifo")).status().unwrap().success());

        let directory = OpenDirectory::open(&inner).unwrap();
        assert_eq!(directory.read("./sub/file", 3).unwrap(), b"yes");
        assert!(matches!(directory.read("sub/file", 2), Err(ReadError::TooLarge { .. })));
        assert!(matches!(directory.read("link", 9), Err(ReadError::Link)));
        assert!(matches!(directory.read("up/secret", 9), Err(ReadError::Link)));
        assert!(matches!(directory.read("../secret", 9), Err(ReadError::Escapes)));
        assert!(matches!(directory.read(outer.path().join("secret"), 9), Err(ReadError::Escapes)));
        assert!(matches!(directory.read("fifo", 9), Err(ReadError::NotRegular)));
        assert!(matches!(directory.read("absent", 9), Err(ReadError::Missing)));
    }

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        for bytes in [&b"\xEF\xBB\xBF\xC3\xA9"[..], b"\xFF\xFE\xE9\x00", b"\xFE\xFF\x00\xE9"] {
            assert_eq!(decode(bytes.to_vec()).text, "é");
        }
        assert_eq!(decode(b"ab\xFF".to_vec()).damaged_at, Some(2));
        assert_eq!(decode(b"\xEF\xBB\xBF\xEF\xBF\xBDa\xFF".to_vec()).damaged_at, Some(4));
    }
}
