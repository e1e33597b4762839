//! Where no overlay can be used: decides what is copied, and how large each file system then has to be.

use std::path::{Path, PathBuf};

use super::index::{self, Kind};
use super::merged::{self, CopySize, Excess};
use super::{HostView, Layered, Mount, Space, WarningKind};
use crate::base::text;
use crate::sandbox::error::Error;
use crate::sandbox::host::mountinfo::MountEntry;
use crate::sandbox::settings::{Settings, mount_check};
use crate::sandbox::types::{BackendKind, Size, TARGET};

/// Each is a mount, and a launch slows down with their number.
const MAX_BOUND_SUBDIRECTORIES: usize = 32;

impl HostView {
    /// Copies are held in memory, and may take half of its limit. The tree has the first claim, and caches the last.
    pub(super) fn plan_copies(
        &mut self,
        target: &Mount,
        settings: &Settings,
        mounted: &[MountEntry],
    ) -> Result<(), Error> {
        let limits = &settings.limits;
        let (mut room, mut in_source, mut in_scratch) = (limits.memory.0 / 2, 0, 0);
        if let Some(tree) = self.layered_tree().cloned() {
            if !tree.writable {
                self.bind_untouched_subdirectories(target, mounted)?;
            }
            let size = self.fit_tree(&tree, settings, room)?;
            // A read-only copy is made on the host.
            if tree.writable {
                (room, in_source) = (room - size.memory, size.disk);
            }
        }
        let others: Vec<_> = self.layered.iter().filter(|dir| dir.inside != target.inside).cloned().collect();
        for dir in others {
            match (self.measure(&dir, settings, room)?, dir.inside.starts_with(TARGET)) {
                (Ok(size), is_in_source) => {
                    room -= size.memory;
                    *if is_in_source { &mut in_source } else { &mut in_scratch } += size.disk;
                }
                (Err(_), true) => {
                    self.warn(WarningKind::ReadOnlyPackages, &dir.inside);
                    self.layered.retain(|it| it.inside != dir.inside);
                    self.mounts.extend(dir.layers.last().cloned());
                }
                (Err(_), false) => {
                    self.warn(WarningKind::EmptyCache, &dir.inside);
                    self.layered
                        .iter_mut()
                        .filter(|it| it.inside == dir.inside)
                        .for_each(|it| it.layers.clear());
                }
            }
        }
        let source_share = self.is_writable().then_some(limits.disk.0 / 2);
        self.space = Space {
            scratch: limits.disk.0 - source_share.unwrap_or(0) + in_scratch,
            source: source_share.map(|share| share + in_source),
            copied: in_source + in_scratch,
        };
        Ok(())
    }

    /// A tree that is too large is tried again without what build tools have cached in it.
    fn fit_tree(&mut self, tree: &Layered, settings: &Settings, room: u64) -> Result<CopySize, Error> {
        let mut size = self.measure(tree, settings, room)?;
        if size.is_err() && !self.tool_caches.is_empty() {
            let is_copied = |dir: &&PathBuf| self.bound().all(|mount| !dir.starts_with(&mount.inside));
            for dir in self.tool_caches.iter().filter(is_copied).cloned().collect::<Vec<_>>() {
                self.mask(dir, true, WarningKind::EmptyCache);
            }
            size = self.measure(tree, settings, room)?;
        }
        size.map_err(|excess| match excess {
            Excess::Total => refusal(tree, format_args!(
                "no overlay can be used here, and a copy may take only {}, which is half of the memory limit; \
                 raise that with --memory",
                Size(room)
            )),
            Excess::File(file) => refusal(tree, format_args!(
                "{} is larger than the limit of {} a file; raise that with --file-size",
                text::path(&file),
                settings.limits.file_size
            )),
        })
    }

    fn measure(
        &self,
        dir: &Layered,
        settings: &Settings,
        room: u64,
    ) -> Result<Result<CopySize, Excess>, Error> {
        // An engine's limit on the size of a file also binds the program that unpacks the copy.
        let is_limited = dir.writable && settings.backend != BackendKind::Bubblewrap;
        let largest = if is_limited { settings.limits.file_size.0 } else { u64::MAX };
        merged::measure(self, dir, room, largest).map_err(|error| refusal(dir, error))
    }

    /// A read-only copy needs only the directories to which something is added.
    fn bind_untouched_subdirectories(&mut self, target: &Mount, mounted: &[MountEntry]) -> Result<(), Error> {
        let entries =
            index::list(&target.source).map_err(|error| mount_check::refusal(&target.source, error))?;
        let beneath = self.layered_tree().map_or(&[][..], |tree| &tree.layers[1..]);
        let is_untouched = |name: &str| {
            let inside = target.inside.join(name);
            !self.masks(&inside)
                && !self.places_below(&target.inside).any(|place| place.starts_with(&inside))
                && beneath.iter().all(|layer| layer.source.join(name).symlink_metadata().is_err())
        };
        let dirs =
            entries.iter().filter(|(_, kind)| *kind == Kind::Directory).filter_map(|(name, _)| name.to_str());
        let mut names: Vec<_> = dirs.filter(|name| is_untouched(name)).collect();
        names.sort_unstable();
        for name in names.into_iter().take(MAX_BOUND_SUBDIRECTORIES) {
            let mut mount = Mount::of(&target.source.join(name), &target.inside.join(name), mounted)?;
            mount.nested.retain(|relative| !self.masks(&mount.inside.join(relative)));
            self.mounts.push(mount);
        }
        Ok(())
    }

    /// Has `copy`, which was made of the layers of a read-only `/src`, bound in their place.
    pub fn bind_copy(&mut self, copy: &Path) -> Result<(), Error> {
        let files = self.mounted_masks(&self.masked_files).cloned().collect();
        let dirs = self.mounted_masks(&self.masked_dirs).cloned().collect();
        (self.masked_files, self.masked_dirs) = (files, dirs);
        self.layered.retain(|dir| dir.inside != Path::new(TARGET));
        self.mounts[0] = Mount::of(copy, TARGET.as_ref(), &[])?;
        Ok(())
    }
}

fn refusal(dir: &Layered, cause: impl std::fmt::Display) -> Error {
    let source =
        dir.layers.iter().find(|layer| !layer.is_prepared).map_or(&dir.inside, |layer| &layer.source);
    Error::MountRefused(format!("cannot copy {} into the sandbox: {cause}", text::path(source)))
}
