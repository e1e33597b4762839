//! The command line of `bwrap`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::staging::{self, Overlay, STAGING};
use super::system_files;
use crate::sandbox::mounts::HostView;
use crate::sandbox::types::{NOBODY, TARGET};

const SYSTEM_DIRS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// bwrap's own `/dev` has a `shm` directory that no link can replace, so it goes here and `/dev` links to it.
const DEVICES: &str = "/.sandbox/dev";
const DEVICE_NAMES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "tty", "console", "pts", "ptmx", "fd", "stdin", "stdout",
    "stderr",
];

pub fn add(command: &mut Command, view: &HostView) -> io::Result<()> {
    let nobody = NOBODY.to_string();
    command.args(["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"]);
    command.args(["--unshare-cgroup-try", "--uid", &nobody, "--gid", &nobody, "--hostname", "sandbox"]);
    command.args(["--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1"]);

    for dir in SYSTEM_DIRS {
        match fs::read_link(dir) {
            Ok(target) => command.arg("--symlink").arg(target).arg(dir),
            Err(_) => command.args(["--ro-bind-try", dir, dir]),
        };
    }
    system_files::add(command, view.agent.as_ref().map_or(&[], |layout| &layout.files))?;

    command.args(["--proc", "/proc", "--dev", DEVICES, "--remount-ro", DEVICES]);
    for name in DEVICE_NAMES {
        command.args(["--symlink", &format!("{DEVICES}/{name}"), &format!("/dev/{name}")]);
    }
    match &view.agent {
        None => add_scratch(command, view),
        // Directories keep their paths here, so none may lead through a symlink.
        Some(layout) => {
            command.args(["--size", &view.space.scratch.to_string(), "--tmpfs", "/tmp"]);
            command.args(["--symlink", "/tmp", "/dev/shm"]);
            command.arg("--symlink").arg(&layout.wrapper.1).arg(&layout.wrapper.0);
        }
    }

    let option = |inside| if view.is_bound_writable(inside) { "--bind" } else { "--ro-bind" };
    let mut binds: Vec<_> =
        view.bound().map(|it| (place(view, &it.inside), option(&it.inside), it.source.clone())).collect();
    for (index, dir) in view.layered.iter().enumerate().filter(|_| view.has_overlays()) {
        let option = if dir.writable { "--bind" } else { "--ro-bind" };
        binds.push((dir.inside.clone(), option, Overlay::at(STAGING.as_ref(), index).merged));
    }
    // A directory comes before those that are mounted in it.
    binds.sort();
    for (inside, option, source) in binds {
        command.arg(option).arg(source).arg(inside);
    }
    for file in view.mounted_masks(&view.masked_files).cloned().chain(system_sockets()) {
        command.args(["--ro-bind", "/dev/null"]).arg(place(view, &file));
    }
    for dir in view.mounted_masks(&view.masked_dirs) {
        command.arg("--tmpfs").arg(place(view, dir)).arg("--remount-ro").arg(place(view, dir));
    }
    command.args(["--remount-ro", "/", "--chdir"]).arg(&view.mounts[0].inside);
    Ok(())
}

fn add_scratch(command: &mut Command, view: &HostView) {
    if view.has_overlays() {
        command.arg("--bind").arg(staging::scratch()).arg("/scratch");
    } else {
        command.args(["--size", &view.space.scratch.to_string(), "--tmpfs", "/scratch"]);
    }
    if let Some(size) = view.space.source {
        command.args(["--size", &size.to_string(), "--tmpfs", TARGET]);
    }
    command.args(["--symlink", "/scratch", "/tmp", "--symlink", "/scratch", "/dev/shm"]);
    for (path, target) in system_files::LINKS {
        command.args(["--symlink", target, path]);
    }
}

/// Where a path really lies in the sandbox, whose `/tmp` and `/var/tmp` are symlinks.
pub fn place(view: &HostView, inside: &Path) -> PathBuf {
    let below = inside.strip_prefix("/tmp").or(inside.strip_prefix("/var/tmp")).ok();
    below
        .filter(|_| view.agent.is_none())
        .map_or_else(|| inside.to_owned(), |rest| Path::new("/scratch").join(rest))
}

/// `/usr` is too large to walk at each launch, but the kernel lists the sockets that are bound there.
fn system_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let bound = table.lines().filter_map(|line| Path::new(&line[line.find(" /")? + 1..]).canonicalize().ok());
    let mut sockets: Vec<_> = bound.filter(|it| SYSTEM_DIRS.iter().any(|top| it.starts_with(top))).collect();
    sockets.retain(|socket| {
        socket.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_socket(&it.file_type()))
    });
    sockets.sort();
    sockets.dedup();
    sockets
}
