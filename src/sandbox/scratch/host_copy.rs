//! Copies that are made on the host and then mounted: a PoC's files, and a read-only `/src` that has layers where no
//! overlay can be used.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter};
use std::path::Path;

use tempfile::TempDir;

use super::archive::{self, Archive};
use super::input::InputDir;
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
        unpack(dir.path(), |archive| add_tree(archive, view, tree)).map(|()| Some(Self(dir)))
    }

    /// The directory to bind at `/src`.
    pub fn path(&self) -> std::path::PathBuf {
        archive::place_in(self.0.path(), TARGET.as_ref())
    }
}

/// Makes `root`, with a copy of `input` that everyone may read at the sandbox's path `inside` below it.
pub fn copy_input(input: &InputDir, inside: &Path, root: &Path) -> io::Result<()> {
    std::fs::create_dir(root)?;
    unpack(root, |archive| archive.add_directory(inside).and_then(|()| archive.add_input(input, inside)))
}

fn unpack(
    root: &Path,
    fill: impl FnOnce(&mut Archive<PipeWriter>) -> io::Result<()> + Send,
) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    let (unpacked, written) = std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            let mut archive = Archive::new(writer, &[]);
            fill(&mut archive).and_then(|()| archive.finish())
        });
        let unpacked = archive::unpack(reader, root);
        (unpacked, writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => unpacked,
    }
}

fn add_tree(archive: &mut Archive<PipeWriter>, view: &HostView, tree: &Layered) -> io::Result<()> {
    archive.add_copy(view, tree)?;
    let on_the_way = view.places_below(&tree.inside).flat_map(Path::ancestors);
    let mount_points: BTreeSet<_> = on_the_way.filter(|dir| dir.starts_with(TARGET)).collect();
    mount_points.into_iter().try_for_each(|dir| archive.add_directory(dir))
}
