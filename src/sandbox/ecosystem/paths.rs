//! Paths relative to a target, judged by their text alone.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use crate::sandbox::types::TARGET;

/// A manifest below one of these is seldom the product's own.
const SECONDARY_DIRECTORIES: &[&str] =
    &["bench", "benches", "benchmark", "benchmarks", "doc", "docs", "fuzz", "samples", "test", "tests"];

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

pub fn is_own(path: &Path) -> bool {
    !path.iter().any(|part| SECONDARY_DIRECTORIES.iter().any(|name| part == *name))
}

pub fn own(paths: Vec<&Path>) -> Vec<&Path> {
    paths.into_iter().filter(|path| is_own(path)).collect()
}

/// The files that have none of the others in a directory above theirs.
pub fn outermost(paths: Vec<&Path>) -> Vec<&Path> {
    let dirs: HashSet<_> = paths.iter().map(|path| dir_of(path)).collect();
    paths.into_iter().filter(|path| !dir_of(path).ancestors().skip(1).any(|dir| dirs.contains(dir))).collect()
}

/// One file for each outermost project: its lock file if it has one, else its manifest.
pub fn outermost_projects<'a>(paths: Vec<&'a Path>, lock: &str) -> Vec<&'a Path> {
    let all = outermost(paths);
    all.iter().copied().filter(|it| name(it) == lock || !all.contains(&&*it.with_file_name(lock))).collect()
}

/// A directory of the target, as the sandbox sees it.
pub fn in_source(dir: &Path) -> PathBuf {
    Path::new(TARGET).join(dir).components().collect()
}
