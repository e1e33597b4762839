//! The sandbox's writable file systems, through descriptors that stay readable after it has ended.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use super::staging::{Overlay, STAGING};
use crate::sandbox::mounts::HostView;
use crate::sandbox::scratch::listing::{Listing, Stamp};
use crate::sandbox::scratch::promote::{self, FileStat, Refusal, Source};
use crate::sandbox::types::{Changes, TARGET};

pub struct Files {
    view: HostView,
    scratch: OwnedFd,
    source: OwnedFd,
    /// The staging directory, and the namespace without which its mounts would go away.
    staging: Option<[OwnedFd; 2]>,
}

/// Called by the stage that made the overlays.
pub fn send_staging(channel: &UnixStream) -> io::Result<()> {
    send(channel, [STAGING, "/proc/self/ns/mnt"])
}

/// Called inside the sandbox, before anything untrusted runs. These lead to `/scratch` and `/src`, or to what an
/// agent's container has in their place.
pub fn send_own(channel: &UnixStream) -> io::Result<()> {
    send(channel, ["/tmp", "."])
}

fn send(channel: &UnixStream, [first, second]: [&str; 2]) -> io::Result<()> {
    let files = [File::open(first)?, File::open(second)?];
    let descriptors = files.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive(channel: &UnixStream) -> io::Result<[OwnedFd; 2]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let descriptors = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => Some([descriptors.next()?, descriptors.next()?]),
        _ => None,
    });
    descriptors.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn path_of(descriptor: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd()).into()
}

impl Files {
    pub fn receive(channel: &UnixStream, view: &HostView) -> io::Result<Self> {
        let staging = view.has_overlays().then(|| receive(channel)).transpose()?;
        let [scratch, source] = receive(channel)?;
        Ok(Self { view: view.clone(), scratch, source, staging })
    }

    pub fn is_full(&self) -> bool {
        let is_full = |dir| rustix::fs::fstatvfs(dir).is_ok_and(|space| space.f_bavail == 0);
        is_full(&self.scratch) || (self.view.is_writable() && is_full(&self.source))
    }

    /// The overlays in `dir`, each with its place below it.
    fn overlays_in<'a>(&'a self, dir: &'a str) -> impl Iterator<Item = (&'a Path, Overlay)> {
        self.view.layered.iter().enumerate().filter_map(move |(index, layered)| {
            let [staging, _] = self.staging.as_ref()?;
            Some((layered.inside.strip_prefix(dir).ok()?, Overlay::at(&path_of(staging), index)))
        })
    }

    /// A file below `/scratch`.
    pub fn open(&self, name: &str) -> Result<File, Refusal> {
        let in_cache = self.overlays_in("/scratch").filter_map(|(place, overlay)| {
            Some((overlay, Path::new(name).strip_prefix(place).ok()?.to_str().filter(|it| !it.is_empty())?))
        });
        match in_cache.min_by_key(|(_, rest)| rest.len()) {
            Some((overlay, rest)) => open_below(File::open(overlay.merged)?.into(), rest),
            None => open_below(self.scratch.try_clone()?, name),
        }
    }

    /// What a writable `/src` holds now. Of an overlay, only the directories that were written to are listed.
    pub fn list(&self) -> io::Result<Listing> {
        if self.staging.is_some() {
            return self.list_overlays(|overlay| &overlay.merged);
        }
        let (mut listing, target) = (Listing::default(), Path::new(TARGET));
        let is_copied = |dir: &Path| self.view.bound().all(|mount| mount.inside != target.join(dir));
        listing.add(&path_of(&self.source), "".as_ref(), is_copied).map(|()| listing)
    }

    fn list_overlays(&self, side: fn(&Overlay) -> &Path) -> io::Result<Listing> {
        let mut listing = Listing::default();
        for (place, overlay) in self.overlays_in(TARGET) {
            let stamp =
                |root: &Path, dir: &Path| root.join(dir).symlink_metadata().ok().map(|it| Stamp::of(&it));
            // A directory that was moved or deleted with its parent has no trace of its own in the upper layer.
            let differs = |dir: &Path| match dir.as_os_str().is_empty() {
                true => !overlay.upper.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
                false => {
                    stamp(&overlay.upper, dir).is_some()
                        || stamp(&overlay.merged, dir) != stamp(&overlay.unchanged, dir)
                }
            };
            listing.add(side(&overlay), place, differs)?;
        }
        Ok(listing)
    }

    /// `at_start` is what [`Self::list`] gave before the command ran.
    pub fn changes(&self, at_start: Listing) -> io::Result<Changes> {
        let now = self.list()?;
        let mut before = self.list_overlays(|overlay| &overlay.unchanged)?;
        before.extend(at_start);
        Ok(now.changes_since(&before))
    }
}

/// Walks from the descriptor, and follows no symlink.
fn open_below(mut dir: OwnedFd, name: &str) -> Result<File, Refusal> {
    let look = |dir: &OwnedFd, name| match rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(entry) => promote::require_regular(entry.st_mode),
        Err(Errno::NOENT) => Err(Refusal::Missing),
        Err(errno) => Err(errno.into()),
    };
    let (parents, leaf) = name.rsplit_once('/').unwrap_or(("", name));
    for parent in parents.split_terminator('/') {
        let opened = rustix::fs::openat(&dir, parent, promote::OPEN_DIR, Mode::empty());
        dir = opened.map_err(|errno| match look(&dir, parent) {
            Err(Refusal::Link) => Refusal::Link,
            _ if matches!(errno, Errno::NOENT | Errno::NOTDIR) => Refusal::Missing,
            _ => errno.into(),
        })?;
    }
    look(&dir, leaf)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(&dir, leaf, flags, Mode::empty())?.into())
}

impl Source for File {
    fn stat(&mut self) -> Result<FileStat, Refusal> {
        let metadata = self.metadata()?;
        let changed_at = (metadata.ctime(), metadata.ctime_nsec());
        Ok(FileStat {
            mode: metadata.mode(),
            links: metadata.nlink(),
            size: metadata.len(),
            inode: metadata.ino(),
            changed_at,
        })
    }
}
