//! The files near the top of a target that say what it is built with.

use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::Ecosystem;
use super::paths::depth;
use crate::base::files::{OpenDirectory, ReadError};

const MAX_DEPTH: usize = 3;
const MAX_DIRS: usize = 5000;
const MAX_ENTRIES_PER_DIR: usize = 50_000;

/// Other people's code, build products and samples.
const SKIPPED: &[&str] = &[
    "build",
    "dist",
    "examples",
    "fixtures",
    "node_modules",
    "target",
    "testdata",
    "third_party",
    "vendor",
    "venv",
];

/// The relative paths of files and of hidden directories, the shallowest first. No symlink is followed.
pub struct Inventory(Vec<PathBuf>);

impl Inventory {
    pub fn of(target: &OpenDirectory) -> Result<Self, ReadError> {
        let (mut files, mut dirs, mut next) = (Vec::new(), vec![PathBuf::new()], 0);
        while let Some(dir) = dirs.get(next).cloned() {
            let list = |dir: &OpenDirectory| dir.entries(MAX_ENTRIES_PER_DIR);
            let entries = match next {
                0 => list(target)?,
                _ => target.subdirectory(&dir).and_then(|it| list(&it)).unwrap_or_default(),
            };
            let has_room = depth(&dir) < MAX_DEPTH && dirs.len() < MAX_DIRS;
            for (name, kind) in entries.iter().filter_map(|(name, kind)| Some((name.to_str()?, *kind))) {
                if kind != FileType::Directory || name.starts_with('.') {
                    files.push(dir.join(name));
                } else if has_room && !SKIPPED.contains(&name) {
                    dirs.push(dir.join(name));
                }
            }
            next += 1;
        }
        Ok(Self(files))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    pub fn as_slice(&self) -> &[PathBuf] {
        &self.0
    }

    /// The ecosystem's lock files and manifests.
    pub fn projects(&self, ecosystem: Ecosystem) -> Vec<&Path> {
        self.paths()
            .filter(|it| Ecosystem::of_lock(it) == Some(ecosystem) || ecosystem.has_manifest(it))
            .collect()
    }

    pub fn locks(&self, ecosystem: Ecosystem) -> impl Iterator<Item = &Path> {
        self.paths().filter(move |path| Ecosystem::of_lock(path) == Some(ecosystem))
    }
}
