//! The stage that executes `bwrap`. It has one thread, so that thread's cgroups and ids are the process's.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::fs::{Gid, Uid};
use rustix::thread;
use serde::{Deserialize, Serialize};

use super::{arguments, files, staging};
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::mounts::HostView;
use crate::sandbox::types::NOBODY;

pub const STAGE: &str = "__sandbox-enter";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub bwrap: PathBuf,
    pub cgroups: Vec<PathBuf>,
    pub view: HostView,
    pub first_process: Vec<String>,
}

pub fn main() -> Result<(), Error> {
    let channel = process::inherited_channel()?;
    let Request { bwrap, cgroups, mut view, first_process } =
        ipc::receive(&channel).during("read the plan")?;
    for join_file in cgroups {
        // A failure shows when the supervisor reads back which limits hold.
        let _ = fs::write(join_file, "0");
    }
    let is_root = rustix::process::geteuid().is_root();
    if view.has_overlays() {
        staging::stage(&mut view).during("mount an overlay")?;
        files::send_staging(&channel).during("hand out the overlays")?;
    } else if is_root {
        staging::stage(&mut view).during("bind the target in a private mount namespace")?;
    }
    // Started by root, bwrap's `--uid` would only give root another name.
    if is_root {
        become_nobody().during("give up root")?;
    }
    let mut command = Command::new(&bwrap);
    // bwrap's `--clearenv` would still leave our variables in /proc/1/environ.
    command.env_clear();
    arguments::add(&mut command, &view).during("prepare bubblewrap's arguments")?;
    Err(command.arg("--").args(first_process).exec()).during(&format!("run {}", bwrap.display()))
}

fn become_nobody() -> rustix::io::Result<()> {
    let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(group, group, group)?;
    thread::set_thread_res_uid(user, user, user)
}
