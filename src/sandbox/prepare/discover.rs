//! The files near the top of a target that say what it is built with.

use std::path::{Component, Path, PathBuf};

use rustix::fs::FileType;

use crate::base::files::{Folder, ReadError};
use crate::sandbox::dependencies::Ecosystem;

const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 5000;
const MAX_ENTRIES_PER_FOLDER: usize = 50_000;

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

/// The relative paths of files and of hidden directories, the shallowest first. No link is followed.
pub struct Inventory(Vec<PathBuf>);

impl Inventory {
    pub fn of(target: &Folder) -> Result<Self, ReadError> {
        let (mut files, mut folders, mut next) = (Vec::new(), vec![PathBuf::new()], 0);
        while let Some(folder) = folders.get(next).cloned() {
            let list = |folder: &Folder| folder.entries(MAX_ENTRIES_PER_FOLDER);
            let entries = match next {
                0 => list(target)?,
                _ => target.folder(&folder).and_then(|it| list(&it)).unwrap_or_default(),
            };
            let has_room = depth(&folder) < MAX_DEPTH && folders.len() < MAX_FOLDERS;
            for (name, kind) in entries.iter().filter_map(|(name, kind)| Some((name.to_str()?, *kind))) {
                if kind != FileType::Directory || name.starts_with('.') {
                    files.push(folder.join(name));
                } else if has_room && !SKIPPED.contains(&name) {
                    folders.push(folder.join(name));
                }
            }
            next += 1;
        }
        Ok(Self(files))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// The shallowest file that has one of these names.
    pub fn first(&self, names: &[&str]) -> Option<&Path> {
        self.paths().find(|path| names.contains(&name(path)))
    }

    pub fn locks(&self, ecosystem: Ecosystem) -> impl Iterator<Item = &Path> {
        self.paths().filter(move |path| ecosystem_of(path) == Some(ecosystem))
    }
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

fn depth(path: &Path) -> usize {
    path.components().count()
}

fn is_in_requirements_folder(path: &Path) -> bool {
    name(folder_of(path)) == "requirements"
}

/// How deep the project lies that a lock file belongs to.
pub fn project_depth(lock: &Path) -> usize {
    depth(lock) - usize::from(is_in_requirements_folder(lock) && name(lock).ends_with(".txt"))
}

/// Whose lock file this is.
pub fn ecosystem_of(path: &Path) -> Option<Ecosystem> {
    match name(path) {
        "Cargo.lock" => Some(Ecosystem::Cargo),
        "package-lock.json" | "npm-shrinkwrap.json" => Some(Ecosystem::Npm),
        "go.mod" => Some(Ecosystem::Go),
        name => (name.ends_with(".txt")
            && (name.contains("requirements") || is_in_requirements_folder(path)))
        .then_some(Ecosystem::Pip),
    }
}

/// Without `.` and `..`, or `None` if it climbs above its start.
pub fn normalise(path: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => plain.pop().then_some(())?,
            other => plain.push(other),
        }
    }
    Some(plain)
}

/// Where a path that a file in `folder` gives lies in the target, if it does.
pub fn within(folder: &Path, path: &str) -> Option<PathBuf> {
    normalise(&folder.join(path)).filter(|path| path.is_relative())
}
