//! Decides which directories of a launch are bound, and which are made of layers: `/src`, packages and caches.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::index::{self, Kind};
use super::{HostView, Mount, WarningKind};
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::host::mountinfo::{self, MountEntry};
use crate::sandbox::settings::{Settings, mount_check};
use crate::sandbox::types::{Additions, BackendKind, Layering, Placed, TARGET, Tree};

/// Each is a mount, and a launch slows down with their number.
const MAX_LAYERED_IN_SCRATCH: usize = 16;

/// A directory of the sandbox that is an overlay on directories of the host, or a copy of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layered {
    /// A file of an earlier layer hides that of a later one.
    pub layers: Vec<Mount>,
    pub inside: PathBuf,
    pub writable: bool,
}

/// The sizes of a launch's file systems. Each has room for what is copied into it, and its share of the disk limit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Space {
    pub scratch: u64,
    /// Only a writable copy at `/src` has a file system of its own.
    pub source: Option<u64>,
    pub copied: u64,
}

/// False where an overlay is known not to work. Whether it does work, only a launch shows.
pub fn may_overlay(target: &Path, settings: &Settings) -> bool {
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid());
    // An ordinary user's namespace has only that user's ids, and files with any other cannot be changed.
    let is_own = |it: std::fs::Metadata| (it.uid(), it.gid()) == (user.as_raw(), group.as_raw());
    let is_nested = |mount: &MountEntry| mount.point.starts_with(target) && mount.point != target;
    settings.backend == BackendKind::Bubblewrap
        && settings.may_use_overlayfs
        && (user.is_root() || !settings.writable || target.metadata().is_ok_and(is_own))
        && !mountinfo::own().iter().any(is_nested)
}

/// Whether binding the target at `/src` is not enough.
pub fn tree_needs_layers(target: &Path, settings: &Settings, additions: &Additions) -> bool {
    let has_mount_point = |package: &Placed| {
        let mut places = below_target(&package.inside).ancestors();
        places.all(|place| target.join(place).symlink_metadata().is_ok_and(|it| it.is_dir()))
    };
    settings.writable
        || !additions.beneath_source.is_empty()
        || !additions.packages.iter().all(has_mount_point)
}

fn below_target(inside: &Path) -> &Path {
    inside.strip_prefix(TARGET).unwrap_or(inside)
}

/// Leaves out, with a warning, packages whose directory would lie behind a symlink or a file.
pub(super) fn drop_blocked_packages(view: &mut HostView, target: &Path, additions: &mut Additions) {
    let layers: Vec<_> =
        [target].into_iter().chain(additions.beneath_source.iter().map(AsRef::as_ref)).collect();
    let is_blocked = |package: &mut Placed| {
        let blocks = |parent: &Path| {
            layers.iter().any(|layer| layer.join(parent).symlink_metadata().is_ok_and(|it| !it.is_dir()))
        };
        below_target(&package.inside).ancestors().skip(1).any(blocks)
    };
    for Placed { inside, .. } in additions.packages.extract_if(.., is_blocked) {
        let cause = format!("{} lies behind a symlink or a file", text::path(&inside));
        view.warn(WarningKind::UnusableDependencies, cause.as_ref());
    }
}

/// A directory that auditdeck wrote. It is never scanned.
fn prepared(source: &Path, inside: &Path) -> Result<Mount, Error> {
    if !source.canonicalize().is_ok_and(|resolved| resolved == source) {
        return Err(mount_check::refusal(source, "it has been removed, or has become a symlink"));
    }
    Ok(Mount { is_prepared: true, ..Mount::of(source, inside, &[])? })
}

impl HostView {
    /// `None` if the target is simply bound.
    pub fn layered_tree(&self) -> Option<&Layered> {
        self.layered.first().filter(|it| it.inside == Path::new(TARGET))
    }

    pub fn tree(&self) -> Tree {
        match (self.layered_tree(), self.layering) {
            (None, _) => Tree::Bound,
            (_, Layering::Overlay) => Tree::Overlay,
            (_, Layering::Copy) => Tree::Copy,
        }
    }

    pub fn is_writable(&self) -> bool {
        self.layered_tree().is_some_and(|tree| tree.writable)
    }

    pub fn has_overlays(&self) -> bool {
        self.layering == Layering::Overlay && !self.layered.is_empty()
    }

    /// The directories that are bound read-only.
    pub fn bound(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().skip(usize::from(self.layered_tree().is_some()))
    }

    /// The masks that take a mount. A copy leaves out what is masked.
    pub fn mounted_masks<'a>(&'a self, masks: &'a [PathBuf]) -> impl Iterator<Item = &'a PathBuf> {
        masks.iter().filter(|mask| {
            self.tree() != Tree::Copy
                || !mask.starts_with(TARGET)
                || self.bound().any(|mount| mask.starts_with(&mount.inside))
        })
    }

    /// The places below `dir` that show another directory.
    pub fn places_below<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        let places = self.bound().map(|it| &*it.inside).chain(self.layered.iter().map(|it| &*it.inside));
        places.filter(move |place| place.starts_with(dir) && *place != dir)
    }

    /// The paths on the host that may hold what first shows at `inside`, from the top layer down.
    pub fn layers_at<'a>(&'a self, inside: &'a Path) -> impl Iterator<Item = PathBuf> {
        let holders =
            self.layered.iter().filter_map(|dir| Some((dir, inside.strip_prefix(&dir.inside).ok()?)));
        let innermost = holders.min_by_key(|(_, rest)| rest.as_os_str().len());
        innermost
            .into_iter()
            .flat_map(|(dir, rest)| dir.layers.iter().map(move |layer| layer.source.join(rest)))
    }

    /// Gives each writable directory the one at the same path below `root` as its top layer. A directory that `root`
    /// has in `/scratch` becomes such a directory.
    fn lay_above(&mut self, root: &Path) -> Result<(), Error> {
        let in_scratch = index::list(&root.join("scratch")).unwrap_or_default().into_iter();
        let names = in_scratch.filter(|(name, kind)| *kind == Kind::Directory && name.to_str().is_some());
        let mut places: Vec<_> = names.map(|(name, _)| Path::new("/scratch").join(name)).collect();
        places.retain(|place| self.layered.iter().all(|dir| dir.inside != *place));
        places.sort();
        for inside in places.into_iter().take(MAX_LAYERED_IN_SCRATCH) {
            self.layered.push(Layered { layers: Vec::new(), inside, writable: true });
        }
        for dir in self.layered.iter_mut().filter(|dir| dir.writable) {
            let source = root.join(dir.inside.strip_prefix("/").unwrap_or(&dir.inside));
            if source.canonicalize().is_ok_and(|resolved| resolved == source && source.is_dir()) {
                dir.layers.insert(0, prepared(&source, &dir.inside)?);
            }
        }
        Ok(())
    }

    /// Adds everything in `additions`, and makes `/src` writable if the settings say so.
    pub(super) fn arrange(
        &mut self,
        target: &Mount,
        settings: &Settings,
        additions: Additions,
        above: &[PathBuf],
        mounted: &[MountEntry],
    ) -> Result<(), Error> {
        let layers_of = |sources: &[PathBuf], inside: &Path| -> Result<Vec<_>, _> {
            sources.iter().map(|source| prepared(source, inside)).collect()
        };
        if tree_needs_layers(&target.source, settings, &additions) {
            let beneath = layers_of(&additions.beneath_source, &target.inside)?;
            let layers = [vec![target.clone()], beneath].concat();
            self.layered.push(Layered { layers, inside: TARGET.into(), writable: settings.writable });
        }
        let Additions { mounts, mut packages, caches, outdated, .. } = additions;
        packages.sort_by(|a, b| a.inside.cmp(&b.inside));
        for Placed { source, inside } in packages.extract_if(.., |_| settings.writable) {
            self.layered.push(Layered { layers: vec![prepared(&source, &inside)?], inside, writable: true });
        }
        for Placed { source, inside } in mounts.into_iter().chain(packages) {
            self.mounts.push(prepared(&source, &inside)?);
        }
        for cache in caches {
            let layers = layers_of(&cache.layers, &cache.inside)?;
            self.layered.push(Layered { layers, inside: cache.inside, writable: true });
        }
        above.iter().rev().try_for_each(|root| self.lay_above(root))?;
        if settings.writable {
            self.rebuilds = outdated;
        } else {
            outdated.iter().for_each(|it| self.warn(WarningKind::OutdatedBuild, it.name.as_ref()));
        }
        self.space.scratch = settings.limits.disk.0;
        match self.layering {
            // The scan saw those mounts, and an overlay would show what they cover.
            Layering::Overlay if self.layered_tree().is_some() && !target.nested.is_empty() => {
                Err(mount_check::refusal(&target.source, "something was mounted in it since the check"))
            }
            Layering::Overlay => Ok(()),
            Layering::Copy => self.plan_copies(target, settings, mounted),
        }
    }
}
