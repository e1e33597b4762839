//! A descriptor of `/scratch`, which stays readable after the sandbox has ended.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use crate::sandbox::scratch::promote::{self, FileStat, Refusal, Source};

pub struct Scratch(OwnedFd);

impl Scratch {
    /// Called inside the sandbox, before anything untrusted runs.
    pub fn send(channel: &UnixStream) -> io::Result<()> {
        let scratch = File::open("/scratch")?;
        let descriptors = [scratch.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(())
    }

    pub fn receive(channel: &UnixStream) -> io::Result<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::io::retry_on_intr(|| {
            rustix::net::recvmsg(
                channel,
                &mut [IoSliceMut::new(&mut [0])],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        })?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        descriptor.map(Self).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    pub fn is_full(&self) -> bool {
        rustix::fs::fstatvfs(&self.0).is_ok_and(|space| space.f_bavail == 0)
    }

    /// Walks from the descriptor, and follows no symlink.
    pub fn open(&self, name: &str) -> Result<File, Refusal> {
        let look = |dir: &OwnedFd, name| match rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(entry) => promote::require_regular(entry.st_mode),
            Err(Errno::NOENT) => Err(Refusal::Missing),
            Err(errno) => Err(errno.into()),
        };
        let (parents, leaf) = name.rsplit_once('/').unwrap_or(("", name));
        let mut dir = self.0.try_clone()?;
        for parent in parents.split_terminator('/') {
            dir =
                rustix::fs::openat(&dir, parent, promote::OPEN_DIR, Mode::empty()).map_err(
                    |errno| match look(&dir, parent) {
                        Err(Refusal::Link) => Refusal::Link,
                        _ if matches!(errno, Errno::NOENT | Errno::NOTDIR) => Refusal::Missing,
                        _ => errno.into(),
                    },
                )?;
        }
        look(&dir, leaf)?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&dir, leaf, flags, Mode::empty())?.into())
    }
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
