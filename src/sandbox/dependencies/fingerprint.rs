//! Tells whether a source tree is still the one that a project was built from.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::base::text;

const MAX_ENTRIES: usize = 2_000_000;

/// Directories that change with ordinary work on the host, and that a build in the sandbox does not read.
const IGNORED: &[&str] = &[".git", ".venv", "__pycache__", "node_modules"];

/// Marks the directory of a build or a cache, such as Cargo's `target`.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// A hash of every file's path, inode and change time, which no edit can keep. `None` if it cannot be told.
pub fn fingerprint(source: &Path) -> Option<String> {
    let (mut hash, mut pending, mut seen) = (Sha256::new(), vec![PathBuf::new()], 0);
    while let Some(dir) = pending.pop() {
        let mut entries: Vec<_> = match fs::read_dir(source.join(&dir)) {
            // A launch does not see it either.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
            entries => entries.ok()?.collect::<Result<_, _>>().ok()?,
        };
        if dir.parent().is_some() && entries.iter().any(|entry| entry.file_name() == CACHE_TAG) {
            continue;
        }
        seen = Some(seen + entries.len()).filter(|seen| *seen <= MAX_ENTRIES)?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries.iter().filter(|entry| IGNORED.iter().all(|name| entry.file_name() != *name)) {
            let path = dir.join(entry.file_name());
            if entry.file_type().ok()?.is_dir() {
                pending.push(path);
                continue;
            }
            let about = entry.metadata().ok()?;
            hash.update(path.as_os_str().as_encoded_bytes());
            hash.update(format!(
                "\0{} {} {}.{}\0",
                about.ino(),
                about.len(),
                about.ctime(),
                about.ctime_nsec()
            ));
        }
    }
    Some(text::hex(&hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Workspace;

    #[test]
    fn it_follows_the_source_and_not_what_the_host_builds() {
        let source = Workspace::new();
        source.write("src/lib.rs", "a");
        let first = fingerprint(&source.at("")).unwrap();
        for path in [".git/index", "target/CACHEDIR.TAG", "target/debug/x", "src/__pycache__/a.pyc"] {
            source.write(path, "");
        }
        assert_eq!(fingerprint(&source.at("")).unwrap(), first);
        source.write("src/lib.rs", "ab");
        let edited = fingerprint(&source.at("")).unwrap();
        source.write("src/new.rs", "");
        assert!(edited != first && fingerprint(&source.at("")).unwrap() != edited);
        assert_eq!(fingerprint(&source.at("absent")), None);
    }
}
