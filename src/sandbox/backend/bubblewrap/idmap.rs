//! Lets root show a directory as the sandbox user's own, without changing it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::process::{Pid, WaitOptions};

use crate::sandbox::types::NOBODY;

/// The user namespaces that describe the mappings made so far, by the user that they map.
#[derive(Default)]
pub struct IdMaps(HashMap<u32, File>);

impl IdMaps {
    /// In `mount`, which is not yet attached, the files of `owner` become those of the sandbox's user. Groups stay
    /// as they are, so no file of another user becomes readable.
    #[expect(unsafe_code, reason = "mount_setattr")]
    pub fn give_to_nobody(&mut self, mount: &OwnedFd, owner: u32) -> io::Result<()> {
        let namespace = match self.0.entry(owner) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(user_namespace(owner)?),
        };
        let change = libc::mount_attr {
            attr_set: libc::MOUNT_ATTR_IDMAP | libc::MOUNT_ATTR_RDONLY,
            attr_clr: 0,
            propagation: 0,
            userns_fd: namespace.as_raw_fd() as u64,
        };
        let (mount, size) = (mount.as_raw_fd(), size_of_val(&change));
        // SAFETY: the path and the attributes outlive the call, which only reads them.
        let result = unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                mount,
                c"".as_ptr(),
                libc::AT_EMPTY_PATH,
                &raw const change,
                size,
            )
        };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

/// A namespace can be made only with a process in it. That one just waits for its pipe to close.
#[expect(unsafe_code, reason = "clone")]
fn user_namespace(user: u32) -> io::Result<File> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: without a stack this is `fork`. There is no other thread, and the child only makes system calls.
    let child = unsafe { libc::syscall(libc::SYS_clone, libc::CLONE_NEWUSER | libc::SIGCHLD, 0, 0, 0, 0) };
    match child {
        ..0 => return Err(io::Error::last_os_error()),
        0 => {
            drop(writer);
            let _ = rustix::io::read(&reader, &mut [0]);
            // SAFETY: this ends the child without running anything of its parent's.
            unsafe { libc::_exit(0) }
        }
        _ => {}
    }
    let namespace = fs::write(format!("/proc/{child}/uid_map"), swap_with_nobody(user))
        .and_then(|()| fs::write(format!("/proc/{child}/gid_map"), format!("0 0 {}", u32::MAX)))
        .and_then(|()| File::open(format!("/proc/{child}/ns/user")));
    drop(writer);
    rustix::process::waitpid(Pid::from_raw(child as i32), WaitOptions::empty())?;
    namespace
}

/// Every other id stays as it is, since a file with an id that is not mapped can never be changed.
fn swap_with_nobody(id: u32) -> String {
    let (low, high) = (id.min(NOBODY), id.max(NOBODY));
    let ranges = [
        (0, 0, low),
        (low, high, 1),
        (low + 1, low + 1, (high - low).saturating_sub(1)),
        (high, low, u32::from(high != low)),
        (high + 1, high + 1, u32::MAX - high - 1),
    ];
    let used = ranges.into_iter().filter(|(_, _, count)| *count > 0);
    used.map(|(stored, shown, count)| format!("{stored} {shown} {count}\n")).collect()
}
