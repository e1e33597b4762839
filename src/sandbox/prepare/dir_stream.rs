//! Sends a directory out of the sandbox as a stream. The receiver treats all of it as untrusted.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::base::text;
use crate::sandbox::host::ipc;
use crate::sandbox::types::Size;

const MAX_ENTRIES: usize = 2_000_000;

#[derive(Debug, Serialize, Deserialize)]
enum Item {
    /// Comes before what it holds.
    Directory(PathBuf),
    /// Its bytes follow. Compilers' caches are valid only while the time stays.
    File {
        path: PathBuf,
        size: u64,
        executable: bool,
        modified: SystemTime,
    },
    Symlink {
        path: PathBuf,
        target: PathBuf,
    },
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// With symlinks.
    pub files: usize,
    pub bytes: u64,
}

pub fn send(root: &Path, sink: &mut impl Write) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(parent) = pending.pop() {
        for entry in fs::read_dir(root.join(&parent))? {
            let entry = entry?;
            let (path, about) = (parent.join(entry.file_name()), entry.metadata()?);
            if about.is_dir() {
                ipc::send(&mut *sink, &Item::Directory(path.clone()))?;
                pending.push(path);
            } else if about.is_symlink() {
                let target = entry.path().read_link()?;
                ipc::send(&mut *sink, &Item::Symlink { path, target })?;
            } else if about.is_file() {
                let (size, executable) = (about.len(), about.mode() & 0o100 != 0);
                let modified = about.modified()?.max(SystemTime::UNIX_EPOCH);
                ipc::send(&mut *sink, &Item::File { path, size, executable, modified })?;
                io::copy(&mut File::open(entry.path())?.take(size), sink)?;
            }
        }
    }
    ipc::send(&mut *sink, &Item::End)?;
    sink.flush()
}

/// Makes `root`, which everyone may then read.
pub fn receive(source: &mut impl Read, root: &Path, room: Size) -> io::Result<Contents> {
    make_readable_dir(root)?;
    // An entry lies directly in a directory that was made here, and replaces nothing, so no symlink is followed.
    let (mut dirs, mut contents) = (HashSet::from([PathBuf::new()]), Contents::default());
    let place = |dirs: &HashSet<PathBuf>, path: &Path| {
        let is_name = matches!(path.components().next_back(), Some(Component::Normal(_)));
        let is_inside = is_name && path.parent().is_some_and(|parent| dirs.contains(parent));
        is_inside.then(|| root.join(path)).ok_or_else(|| {
            io::Error::other(format!("{} does not lie in the fetched directory", text::path(path)))
        })
    };
    for _ in 0..MAX_ENTRIES {
        match ipc::receive(&mut *source)? {
            Item::End => return Ok(contents),
            Item::Directory(path) => {
                make_readable_dir(&place(&dirs, &path)?)?;
                dirs.insert(path);
            }
            Item::Symlink { path, target } => {
                symlink(target, place(&dirs, &path)?)?;
                contents.files += 1;
            }
            Item::File { path, size, executable, modified } => {
                contents = Contents { files: contents.files + 1, bytes: contents.bytes.saturating_add(size) };
                if contents.bytes > room.0 {
                    return Err(io::Error::other(format!("there is more than {room}")));
                }
                let mut file = File::create_new(place(&dirs, &path)?)?;
                if io::copy(&mut source.by_ref().take(size), &mut file)? != size {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                file.set_permissions(Permissions::from_mode(if executable { 0o755 } else { 0o644 }))?;
                file.set_modified(modified)?;
            }
        }
    }
    Err(io::Error::other(format!("there are more than {MAX_ENTRIES} files")))
}

/// The sandbox's user may be another than ours, whatever our umask says.
pub fn make_readable_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dir_arrives_whole_or_is_an_error() {
        let outer = tempfile::tempdir().unwrap();
        let at = |path: &str| outer.path().join(path);
        fs::create_dir_all(at("sent/bin")).unwrap();
        fs::write(at("sent/bin/tool"), "abc").unwrap();
        fs::set_permissions(at("sent/bin/tool"), Permissions::from_mode(0o4700)).unwrap();
        symlink("bin/tool", at("sent/link")).unwrap();
        let mut stream = Vec::new();
        send(&at("sent"), &mut stream).unwrap();

        assert_eq!(receive(&mut &stream[..], &at("got"), Size(3)).unwrap(), Contents { files: 2, bytes: 3 });
        assert_eq!(fs::read(at("got/link")).unwrap(), b"abc");
        assert_eq!(at("got/bin/tool").metadata().unwrap().mode() & 0o7777, 0o755);
        assert!(receive(&mut &stream[..], &at("small"), Size(2)).is_err());
        for length in 0..stream.len() {
            assert!(receive(&mut &stream[..length], &at(&length.to_string()), Size(3)).is_err());
        }
    }

    #[test]
    fn nothing_is_written_outside_the_dir() {
        let outer = tempfile::tempdir().unwrap();
        let absolute = outer.path().join("out");
        for (index, path) in
            ["../out", absolute.to_str().unwrap(), "up/out", "out", "..", ""].iter().enumerate()
        {
            let mut stream = Vec::new();
            for item in [
                Item::Symlink { path: "up".into(), target: "..".into() },
                Item::Symlink { path: "out".into(), target: "../out".into() },
                Item::File {
                    path: path.into(),
                    size: 0,
                    executable: false,
                    modified: SystemTime::UNIX_EPOCH,
                },
                Item::End,
            ] {
                ipc::send(&mut stream, &item).unwrap();
            }
            assert!(
                receive(&mut &stream[..], &outer.path().join(index.to_string()), Size(1)).is_err(),
                "{path}"
            );
            assert!(!absolute.exists(), "{path}");
        }
    }
}
