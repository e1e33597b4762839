//! Finds the directories that a project's workspace patterns name.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use rustix::fs::FileType;

use super::PACKAGES;
use super::manifest::MANIFEST;
use crate::base::files::OpenDirectory;
use crate::sandbox::ecosystem::paths::{depth, within};

const MAX_DEPTH: usize = 10;
const MAX_DIRS: usize = 100_000;
const MAX_ENTRIES_PER_DIR: usize = 50_000;

/// The matching directories that have a manifest, without `root` itself. No symlink is followed.
pub fn find(target: &OpenDirectory, root: &Path, patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let (excluded, included): (Vec<&str>, Vec<&str>) = patterns.iter().partition(|it| it.starts_with('!'));
    let relative = |patterns: Vec<&str>| -> Vec<_> {
        patterns.iter().filter_map(|it| within(Path::new(""), it.trim_start_matches('!'))).collect()
    };
    let (included, excluded) = (relative(included), relative(excluded));
    let (wanted, unwanted) = (matcher(&included)?, matcher(&excluded)?);
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![PathBuf::new()], 0);
    while let Some(dir) = pending.pop() {
        seen += 1;
        ensure!(seen <= MAX_DIRS, "its workspace patterns cover more than {MAX_DIRS} directories");
        let place: PathBuf = root.join(&dir).components().collect();
        let entries = match place.file_name() {
            None => target.entries(MAX_ENTRIES_PER_DIR),
            Some(_) => target.subdirectory(&place).and_then(|it| it.entries(MAX_ENTRIES_PER_DIR)),
        };
        for (name, kind) in entries.unwrap_or_default() {
            let path = dir.join(&name);
            // The tools match the manifest's path, so `a/**` covers `a` too.
            if name == MANIFEST && place != root && wanted.is_match(&path) && !unwanted.is_match(&path) {
                found.push(place.clone());
            } else if kind == FileType::Directory
                && name != PACKAGES
                && included.iter().any(|pattern| may_lead_to(&path, pattern))
            {
                pending.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

fn matcher(patterns: &[PathBuf]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(GlobBuilder::new(&pattern.join(MANIFEST).to_string_lossy()).literal_separator(true).build()?);
    }
    Ok(set.build()?)
}

/// Whether `dir`, or a directory below it, could match. A wildcard matches no hidden directory.
fn may_lead_to(dir: &Path, pattern: &Path) -> bool {
    let is_deep = pattern.iter().any(|part| part == "**");
    let fixed: PathBuf =
        pattern.iter().take_while(|it| !it.to_string_lossy().contains(['*', '?', '[', '{'])).collect();
    let is_hidden = dir.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."));
    fixed.starts_with(dir)
        || (dir.starts_with(&fixed)
            && !is_hidden
            && depth(dir) <= if is_deep { MAX_DEPTH } else { depth(pattern) })
}
