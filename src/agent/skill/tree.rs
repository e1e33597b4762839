//! A skill's files, held in memory.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rustix::fs::FileType;

use crate::base::files::{OpenDirectory, ReadError};
use crate::base::text;

pub const MAX_FILES: usize = 1000;
pub const MAX_BYTES: u64 = 16 << 20;

/// By path below the skill's directory.
#[derive(Default)]
pub struct Tree(pub BTreeMap<String, Entry>);

pub enum Entry {
    File {
        content: Vec<u8>,
        is_executable: bool,
    },
    /// A symlink, a FIFO, or a file that could not be read.
    Unread,
}

impl Tree {
    /// `None` if nothing is there. The directory itself may be a symlink, but no symlink in it is followed.
    pub fn read(path: &Path) -> anyhow::Result<Option<Self>> {
        let root = match OpenDirectory::open(path) {
            Err(ReadError::Missing) if path.symlink_metadata().is_err() => return Ok(None),
            root => root.context("its directory cannot be opened")?,
        };
        let (mut tree, mut pending) = (Self::default(), vec![(PathBuf::new(), root.entries(MAX_FILES)?)]);
        let (mut seen, mut room) = (0, MAX_BYTES);
        while let Some((directory, entries)) = pending.pop() {
            seen += entries.len();
            ensure!(seen <= 2 * MAX_FILES && entries.len() <= MAX_FILES, "it holds too many files");
            for (name, kind) in entries {
                let path = directory.join(name);
                if kind == FileType::Directory {
                    let entries = root.subdirectory(&path).and_then(|directory| directory.entries(MAX_FILES));
                    pending.push((path.clone(), entries.with_context(|| text::path(&path))?));
                    continue;
                }
                let entry = root.read(&path, room).map_or(Entry::Unread, |content| {
                    room -= content.len() as u64;
                    Entry::File { content, is_executable: false }
                });
                tree.0.insert(path.to_string_lossy().into_owned(), entry);
            }
        }
        Ok(Some(tree))
    }

    pub fn content(&self, path: &str) -> Option<&[u8]> {
        match self.0.get(path)? {
            Entry::File { content, .. } => Some(content),
            Entry::Unread => None,
        }
    }

    pub fn hashes(&self) -> BTreeMap<String, String> {
        self.0.keys().filter_map(|path| Some((path.clone(), text::sha256(self.content(path)?)))).collect()
    }

    /// Writes the files into a new directory.
    pub fn write(&self, directory: &Path) -> anyhow::Result<()> {
        for (name, entry) in &self.0 {
            let Entry::File { content, is_executable } = entry else { continue };
            let path = directory.join(name);
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(directory))?;
                let mode = if *is_executable { 0o755 } else { 0o644 };
                OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?.write_all(content)
            };
            write().with_context(|| text::path(&path))?;
        }
        Ok(())
    }
}
