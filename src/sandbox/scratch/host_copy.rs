//! A read-only `/src` that has layers, where no overlay can be used. It is put together in a temporary directory.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::archive::{self, Archive};
use crate::sandbox::mounts::{HostView, Layered};
use crate::sandbox::types::{TARGET, Tree};

pub struct HostCopy(TempDir);

impl HostCopy {
    /// `None` if the launch needs none.
    pub fn make(view: &HostView) -> io::Result<Option<Self>> {
        let Some(tree) = view.layered_tree().filter(|tree| view.tree() == Tree::Copy && !tree.writable)
        else {
            return Ok(None);
        };
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let dir = tempfile::Builder::new().prefix("auditdeck-src-").permissions(private).tempdir()?;
        let (reader, writer) = io::pipe()?;
        let (unpacked, written) = std::thread::scope(|scope| {
            let writing = scope.spawn(|| write(view, tree, writer));
            let unpacked = archive::unpack(reader, dir.path());
            (unpacked, writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => unpacked.map(|()| Some(Self(dir))),
        }
    }

    /// The directory to bind at `/src`.
    pub fn path(&self) -> std::path::PathBuf {
        self.0.path().join(TARGET.trim_start_matches('/'))
    }
}

fn write(view: &HostView, tree: &Layered, sink: io::PipeWriter) -> io::Result<()> {
    let mut archive = Archive::new(sink, &[]);
    archive.add_copy(view, tree)?;
    let on_the_way = view.places_below(&tree.inside).flat_map(Path::ancestors);
    let mount_points: BTreeSet<_> = on_the_way.filter(|dir| dir.starts_with(TARGET)).collect();
    mount_points.into_iter().try_for_each(|dir| archive.add_directory(dir))?;
    archive.finish()
}
