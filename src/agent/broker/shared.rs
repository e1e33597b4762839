//! The directory that the agent can write in. It may swap any part of a path there for a symlink at any time, so every
//! path is walked from one retained descriptor, and no link is followed.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::base::files::{OpenDirectory, ReadError};
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::Size;

const MAX_ENTRIES: usize = 100_000;
const MAX_DEPTH: usize = 64;

pub struct Shared {
    path: PathBuf,
    root: OpenDirectory,
}

/// What a launch's copies may still take.
pub struct Room {
    limit: Size,
    bytes: u64,
    entries: usize,
}

impl Room {
    pub fn new(limit: Size) -> Self {
        Self { limit, bytes: limit.0, entries: MAX_ENTRIES }
    }
}

impl Shared {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { root: OpenDirectory::open(path)?, path: path.canonicalize()? })
    }

    /// The part of `path` below this directory.
    pub fn relative<'a>(&self, path: &'a Path) -> Result<&'a Path> {
        let is_below = |relative: &&Path| {
            (1..=MAX_DEPTH).contains(&relative.components().count())
                && relative.components().all(|part| matches!(part, Component::Normal(_)))
        };
        path.strip_prefix(&self.path).ok().filter(is_below).with_context(|| {
            let path = text::shorten(&text::path(path), 300).into_owned();
            format!("refusing {path}: only a directory below {} may be named", text::path(&self.path))
        })
    }

    /// Makes `copy` a copy of the directory at `path`. Symlinks in it are copied as links.
    pub fn copy_out(&self, path: &Path, copy: &Path, room: &mut Room) -> Result<()> {
        let source = self.root.subdirectory(self.relative(path)?).map_err(anyhow::Error::from);
        let copied = source.and_then(|source| copy_tree(&source, copy, room, 0));
        copied.with_context(|| format!("cannot copy {}", text::path(path)))
    }

    /// Whether there is anything at `path`. It is an error if the way there is blocked.
    pub fn has(&self, path: &Path) -> Result<bool> {
        match self.root.file(self.relative(path)?) {
            Ok(_) | Err(ReadError::NotRegular) => Ok(true),
            Err(ReadError::Missing) => Ok(false),
            Err(error) => Err(error).with_context(|| format!("cannot keep {}", text::path(path))),
        }
    }

    /// Creates the file at `path`, and the directories on the way to it. Nothing is overwritten.
    pub fn create(&self, path: &Path, mut content: impl Read) -> Result<()> {
        let relative = self.relative(path)?;
        let (parents, name) = relative.parent().zip(relative.file_name()).context("it has no name")?;
        // Under root the agent is another user, who must be able to go on working in these directories.
        let owner = rustix::fs::fstat(&self.root)?;
        let adopt = |made: &OwnedFd, mode| {
            if rustix::process::geteuid().is_root() {
                std::os::unix::fs::fchown(made, Some(owner.st_uid), Some(owner.st_gid))?;
            }
            io::Result::Ok(rustix::fs::fchmod(made, Mode::from_raw_mode(mode))?)
        };
        let mut directory = self.root.as_fd().try_clone_to_owned()?;
        for parent in parents {
            let is_new = match rustix::fs::mkdirat(&directory, parent, Mode::from_raw_mode(0o755)) {
                Err(Errno::EXIST) => false,
                made => made.map(|()| true)?,
            };
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            directory = rustix::fs::openat(&directory, parent, flags, Mode::empty())
                .ok()
                .context("its place lies behind a symlink or a file")?;
            if is_new {
                adopt(&directory, 0o755)?;
            }
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&directory, name, flags, Mode::from_raw_mode(0o644))?;
        let written = adopt(&file, 0o644).and_then(|()| io::copy(&mut content, &mut File::from(file)));
        if written.is_err() {
            rustix::fs::unlinkat(&directory, name, AtFlags::empty())
                .or_log("remove a file that was kept in part");
        }
        Ok(written.map(drop)?)
    }
}

fn copy_tree(source: &OpenDirectory, copy: &Path, room: &mut Room, depth: usize) -> Result<()> {
    ensure!(depth < MAX_DEPTH, "it is more than {MAX_DEPTH} directories deep");
    fs::create_dir(copy)?;
    let entries = source.entries(room.entries + 1)?;
    let left = room.entries.checked_sub(entries.len());
    room.entries = left.with_context(|| format!("it holds more than {MAX_ENTRIES} files"))?;
    for (name, kind) in entries {
        let (place, shown) = (copy.join(&name), || text::path(name.as_ref()));
        match kind {
            FileType::Directory => {
                copy_tree(&source.subdirectory(&name).with_context(shown)?, &place, room, depth + 1)?
            }
            FileType::Symlink => {
                let link = rustix::fs::readlinkat(source, &name, Vec::new()).with_context(shown)?;
                std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(link.as_bytes()), place)?;
            }
            FileType::RegularFile => {
                let file = source.file(&name).with_context(shown)?;
                let about = file.metadata()?;
                let left = room.bytes.checked_sub(about.len());
                room.bytes = left.with_context(|| format!("it holds more than {}", room.limit))?;
                let mut sink = File::create_new(place)?;
                io::copy(&mut file.take(about.len()), &mut sink)?;
                sink.set_permissions(Permissions::from_mode(if about.mode() & 0o100 == 0 {
                    0o644
                } else {
                    0o755
                }))?;
            }
            _ => bail!("{} is a socket, a FIFO or a device", shown()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;
    use crate::testing::Workspace;

    /// A run with `agents/a/scratch/file`, and beside the run the same tree with another content.
    fn workspace() -> (Workspace, Shared) {
        let workspace = Workspace::new();
        workspace.write("run/agents/a/scratch/file", "inside");
        workspace.write("private/scratch/file", "outside");
        let shared = Shared::open(&workspace.at("run")).unwrap();
        (workspace, shared)
    }

    #[test]
    fn a_path_that_leaves_the_directory_is_refused() {
        let (workspace, shared) = workspace();
        symlink(workspace.at("private"), workspace.at("run/link")).unwrap();
        for path in ["private", "run", "run-2", "run/../private", "run/link", "run/link/scratch"] {
            let (path, copy) = (workspace.at(path), workspace.at("copy"));
            assert!(
                shared.copy_out(&path, &copy, &mut Room::new(Size(99))).is_err() && !copy.exists(),
                "{path:?}"
            );
        }
        for path in
            ["private/new", "run/../private/new", "run/link/new", "run/link", "run/agents/a/scratch/file"]
        {
            assert!(shared.create(&workspace.at(path), &b"new"[..]).is_err(), "{path}");
        }
        assert_eq!(fs::read_dir(workspace.at("private")).unwrap().count(), 1);
        assert_eq!(fs::read(workspace.at("run/agents/a/scratch/file")).unwrap(), b"inside");
    }

    #[test]
    fn a_copy_keeps_links_as_links_and_has_a_limit() {
        let (workspace, shared) = workspace();
        let (scratch, mut room) = (workspace.at("run/agents/a/scratch"), Room::new(Size(11)));
        symlink(workspace.at("private"), scratch.join("link")).unwrap();
        shared.copy_out(&scratch, &workspace.at("first"), &mut room).unwrap();
        assert!(workspace.at("first/link").is_symlink());
        let error = shared.copy_out(&scratch, &workspace.at("second"), &mut room).unwrap_err();
        assert!(format!("{error:#}").contains("holds more than 11"), "{error:#}");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn swapping_a_directory_for_a_link_meanwhile_gains_nothing() {
        use rustix::fs::{CWD, RenameFlags, renameat_with};

        let ((workspace, shared), is_done) = (workspace(), AtomicBool::new(false));
        let (agent, link) = (workspace.at("run/agents/a"), workspace.at("run/link"));
        symlink(workspace.at("private"), &link).unwrap();
        let (mut copied, mut refused) = (Vec::new(), 0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    renameat_with(CWD, &agent, CWD, &link, RenameFlags::EXCHANGE).unwrap();
                }
            });
            for number in 0..1_000_000 {
                let copy = workspace.at(&format!("copy-{number}"));
                match shared.copy_out(&agent.join("scratch"), &copy, &mut Room::new(Size(99))) {
                    Ok(()) => copied.push(copy),
                    Err(_) => refused += 1,
                }
                let _ = shared.create(&agent.join(format!("artifacts/{number}")), &b"kept"[..]);
                if copied.len().min(refused) >= 100 {
                    break;
                }
            }
            is_done.store(true, Ordering::Relaxed);
        });
        assert!(
            !copied.is_empty() && copied.iter().all(|it| fs::read(it.join("file")).unwrap() == b"inside")
        );
        assert!(!workspace.at("private/artifacts").exists());
    }
}
