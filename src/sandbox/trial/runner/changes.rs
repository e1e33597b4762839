//! Sends out what a build has done to `/src` and `/scratch`, so that every trial can start from it.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::sandbox::scratch::archive::Archive;
use crate::sandbox::scratch::listing::Stamp;
use crate::sandbox::trial::protocol::{CHUNK, Event, Sender};
use crate::sandbox::types::TARGET;

/// A directory comes before what it holds.
#[derive(Default)]
pub struct Snapshot(BTreeMap<PathBuf, Metadata>);

impl Snapshot {
    pub fn take() -> io::Result<Self> {
        let (mut found, mut pending) = (BTreeMap::new(), vec![PathBuf::from(TARGET), "/scratch".into()]);
        while let Some(dir) = pending.pop() {
            let entries = match fs::read_dir(&dir) {
                // No trial could read it either.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
                entries => entries?,
            };
            for entry in entries {
                let entry = entry?;
                let Ok(metadata) = entry.metadata() else { continue };
                pending.extend(metadata.is_dir().then(|| entry.path()));
                found.insert(entry.path(), metadata);
            }
        }
        Ok(Self(found))
    }

    pub fn send_changes(&self, events: &Sender) -> io::Result<()> {
        let now = Self::take()?.0;
        let mut archive = Archive::new(Chunks(events), &[]);
        for (path, metadata) in &now {
            if self.0.get(path).is_none_or(|before| Stamp::of(before) != Stamp::of(metadata)) {
                archive.add_own(path, metadata)?;
            }
        }
        archive.finish()?;
        // What lay in a directory that is gone, or that a file has replaced, needs no mention.
        let is_dir =
            |path: &Path| path.parent() == Some("/".as_ref()) || now.get(path).is_some_and(Metadata::is_dir);
        let deleted =
            self.0.keys().filter(|path| !now.contains_key(*path) && path.parent().is_some_and(is_dir));
        events.send(&Event::Deleted(deleted.map(|path| path.into()).collect()), &[]);
        Ok(())
    }
}

struct Chunks<'a>(&'a Sender);

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK)];
        self.0.send(&Event::Archive, chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
