//! The mounts that are made before `bwrap` starts, in a mount namespace that only this launch has.
//!
//! Each directory to bind is put at a path that anyone can reach, since its own may pass through a 0700
//! directory. Overlays are made here too: bubblewrap's own need version 0.11, and have no limit on their size.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::thread::{self, UnshareFlags};

use super::idmap::IdMaps;
use crate::sandbox::mounts::{HostView, Layered};
use crate::sandbox::types::{NOBODY, TARGET};

/// A directory that every system has and bwrap does not need. It is covered only in our own namespace.
pub const STAGING: &str = "/dev/shm";

/// The tmpfs that has the size of the disk limit. It holds scratch, and the changes to every overlay.
const SPACE: &str = "space";

const FLAGS: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub fn scratch() -> PathBuf {
    Path::new(STAGING).join(SPACE).join("scratch")
}

/// The directories of one overlay.
pub struct Overlay {
    /// What the command sees.
    pub merged: PathBuf,
    /// The same layers without the changes. Only a writable overlay in `/src` has it.
    pub unchanged: PathBuf,
    pub upper: PathBuf,
    work: PathBuf,
    /// The top layer, which has only the mount points that the overlay needs.
    mount_points: PathBuf,
}

impl Overlay {
    /// `index` is its place among the view's layered directories.
    pub fn at(staging: &Path, index: usize) -> Self {
        let named = |dir: &Path, name: &str| dir.join(format!("{name}-{index}"));
        Self {
            merged: named(staging, "merged"),
            unchanged: named(staging, "unchanged"),
            upper: named(&staging.join(SPACE), "upper"),
            work: named(&staging.join(SPACE), "work"),
            mount_points: named(staging, "mount-points"),
        }
    }
}

struct Staging {
    is_root: bool,
    id_maps: IdMaps,
    count: usize,
}

/// Moves the source of each of the view's mounts into the staging directory, and mounts its overlays.
pub fn stage(view: &mut HostView) -> io::Result<()> {
    let mut staging =
        Staging { is_root: rustix::process::geteuid().is_root(), id_maps: IdMaps::default(), count: 0 };
    staging.unshare()?;
    // They are opened first, in case one lies below the staging directory.
    let sources = view.mounts.iter().map(|it| File::open(&it.source)).collect::<io::Result<Vec<_>>>()?;
    let overlays = if view.has_overlays() { view.layered.as_slice() } else { &[] };
    let open_layers = |dir: &Layered| dir.layers.iter().map(|layer| Ok(layer.open()?.0)).collect();
    let layers = overlays.iter().map(open_layers).collect::<io::Result<Vec<Vec<_>>>>()?;
    mount::mount("tmpfs", STAGING, "tmpfs", FLAGS, c"mode=755")?;
    if view.has_overlays() {
        let space = Path::new(STAGING).join(SPACE);
        staging.make_dir(&space)?;
        let options = CString::new(format!("mode=755,size={}", view.space.scratch))?;
        mount::mount("tmpfs", &space, "tmpfs", FLAGS, &*options)?;
        staging.make_dir(&scratch())?;
    }
    for (index, (dir, layers)) in overlays.iter().zip(layers).enumerate() {
        staging.mount_overlay(view, dir, &layers, &Overlay::at(STAGING.as_ref(), index))?;
    }
    for (mount, source) in view.mounts.iter_mut().zip(sources) {
        mount.source = if source.metadata()?.is_dir() { staging.next_dir() } else { staging.next_file() }?;
        mount::mount_bind_recursive(format!("/proc/self/fd/{}", source.as_raw_fd()), &mount.source)?;
    }
    Ok(())
}

impl Staging {
    /// An ordinary user may mount only in a user namespace. The rights that it gives end at `exec`.
    #[expect(unsafe_code, reason = "unshare")]
    fn unshare(&self) -> io::Result<()> {
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let own_users = if self.is_root { UnshareFlags::empty() } else { UnshareFlags::NEWUSER };
        // SAFETY: unsharing these leaves the table of descriptors alone, and there is no other thread.
        unsafe { thread::unshare_unsafe(UnshareFlags::NEWNS | own_users)? };
        if !self.is_root {
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
    }

    /// A directory of the sandbox's user, with any parent that is missing.
    fn make_dir(&self, dir: &Path) -> io::Result<()> {
        if dir.exists() {
            return Ok(());
        }
        dir.parent().map_or(Ok(()), |parent| self.make_dir(parent))?;
        fs::create_dir(dir)?;
        fs::set_permissions(dir, Permissions::from_mode(0o755))?;
        let owner = self.is_root.then_some(NOBODY);
        std::os::unix::fs::chown(dir, owner, owner)
    }

    fn next_dir(&mut self) -> io::Result<PathBuf> {
        self.count += 1;
        let dir = Path::new(STAGING).join(self.count.to_string());
        fs::create_dir(&dir).map(|()| dir)
    }

    fn next_file(&mut self) -> io::Result<PathBuf> {
        self.count += 1;
        let file = Path::new(STAGING).join(self.count.to_string());
        File::create(&file).map(|_| file)
    }

    /// A layer gets a path of our own, since the options of an overlay show in the sandbox and need no escapes.
    fn mount_layer(&mut self, layer: &File, is_for_writing: bool) -> io::Result<PathBuf> {
        let clone =
            OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
        let tree = mount::open_tree(layer, "", clone)?;
        if self.is_root && is_for_writing {
            self.id_maps.give_to_nobody(&tree, layer.metadata()?.uid())?;
        }
        let dir = self.next_dir()?;
        mount::move_mount(&tree, "", CWD, &dir, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        Ok(dir)
    }

    fn mount_overlay(
        &mut self,
        view: &HostView,
        dir: &Layered,
        layers: &[File],
        at: &Overlay,
    ) -> io::Result<()> {
        self.make_dir(&at.mount_points)?;
        for place in view.places_below(&dir.inside).filter_map(|place| place.strip_prefix(&dir.inside).ok()) {
            self.make_dir(&at.mount_points.join(place))?;
        }
        let mut lower = format!("lowerdir={}", at.mount_points.display());
        for layer in layers {
            lower += &format!(":{}", self.mount_layer(layer, dir.writable)?.display());
        }
        // Only root's overlay can rename a directory of a lower layer.
        let kind = if self.is_root { "redirect_dir=on" } else { "userxattr" };
        let mount = |place: &Path, options: String, flags: MountFlags| {
            self.make_dir(place)?;
            let options = CString::new(format!("{options},{kind},index=off,metacopy=off"))?;
            io::Result::Ok(mount::mount("overlay", place, "overlay", FLAGS | flags, &*options)?)
        };
        if !dir.writable {
            return mount(&at.merged, lower, MountFlags::RDONLY);
        }
        self.make_dir(&at.upper)?;
        self.make_dir(&at.work)?;
        let options = format!("{lower},upperdir={},workdir={}", at.upper.display(), at.work.display());
        mount(&at.merged, options, MountFlags::empty())?;
        if dir.inside.starts_with(TARGET) { mount(&at.unchanged, lower, MountFlags::RDONLY) } else { Ok(()) }
    }
}
