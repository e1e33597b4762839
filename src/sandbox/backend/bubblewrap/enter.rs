//! The stage that executes `bwrap`. It has one thread, so that thread's cgroups and ids are the process's.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Gid, Uid};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::thread::{self, UnshareFlags};
use serde::{Deserialize, Serialize};

use super::arguments;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::mounts::HostView;
use crate::sandbox::types::{NOBODY, Size};

pub const STAGE: &str = "__sandbox-enter";

/// A directory that every system has and bwrap does not need. It is covered only in our own namespace.
const STAGING: &str = "/dev/shm";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub bwrap: PathBuf,
    pub cgroups: Vec<PathBuf>,
    pub view: HostView,
    pub disk: Size,
    pub first_process: Vec<String>,
}

pub fn main() -> Result<(), Error> {
    let channel = process::inherited_channel()?;
    let Request { bwrap, cgroups, mut view, disk, first_process } =
        ipc::receive(&channel).during("read the plan")?;
    for join_file in cgroups {
        // A failure shows when the supervisor reads back which limits hold.
        let _ = fs::write(join_file, "0");
    }
    // A target below /usr would show there a second time, without its masks.
    if let [target, toolchain @ ..] = view.mounts.as_slice()
        && target.source.starts_with("/usr")
        && !toolchain
            .iter()
            .any(|it| it.source.starts_with(&target.source) || target.source.starts_with(&it.source))
    {
        view.masked_dirs.push(target.source.clone());
    }
    // Started by root, bwrap's `--uid` would only give root another name.
    if rustix::process::geteuid().is_root() {
        stage_mounts(&mut view).during("bind the target in a private mount namespace")?;
        become_nobody().during("give up root")?;
    }
    let mut command = Command::new(&bwrap);
    // bwrap's `--clearenv` would still leave our variables in /proc/1/environ.
    command.env_clear();
    arguments::add(&mut command, &view, disk).during("prepare bubblewrap's arguments")?;
    Err(command.arg("--").args(first_process).exec()).during(&format!("run {}", bwrap.display()))
}

/// Binds each directory at a path that anyone can reach, since its own may pass through a 0700 directory.
#[expect(unsafe_code, reason = "unshare")]
fn stage_mounts(view: &mut HostView) -> io::Result<()> {
    // SAFETY: unsharing mounts leaves the table of descriptors alone, and there is no other thread.
    unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS)? };
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let sources =
        view.mounts.iter().map(|mount| File::open(&mount.source)).collect::<io::Result<Vec<_>>>()?;
    mount::mount("tmpfs", STAGING, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")?;
    for (index, (mount, source)) in view.mounts.iter_mut().zip(sources).enumerate() {
        mount.source = Path::new(STAGING).join(index.to_string());
        fs::create_dir(&mount.source)?;
        mount::mount_bind_recursive(format!("/proc/self/fd/{}", source.as_raw_fd()), &mount.source)?;
    }
    Ok(())
}

fn become_nobody() -> rustix::io::Result<()> {
    let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(group, group, group)?;
    thread::set_thread_res_uid(user, user, user)
}
