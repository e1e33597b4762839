//! Paths relative to a target, judged by their text alone.

use std::path::{Component, Path, PathBuf};

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn dir_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub fn depth(path: &Path) -> usize {
    path.components().count()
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

/// Where a path that a file in `dir` gives lies in the target, if it does.
pub fn within(dir: &Path, path: &str) -> Option<PathBuf> {
    normalise(&dir.join(path)).filter(|path| path.is_relative())
}

/// The lock files of least depth. Deeper ones tend to belong to samples and tools, and one bad file fails them all.
pub fn shallowest(mut locks: Vec<&Path>, depth: fn(&Path) -> usize) -> Vec<&Path> {
    let least = locks.iter().map(|lock| depth(lock)).min();
    locks.retain(|lock| Some(depth(lock)) == least);
    locks
}
