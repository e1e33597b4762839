//! Finds the files that a project's own build has written.

use std::collections::HashMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

/// The time, size and mode of each file and symlink below a directory.
pub struct Snapshot {
    root: PathBuf,
    skipped: Vec<PathBuf>,
    files: HashMap<PathBuf, (SystemTime, u64, u32)>,
}

impl Snapshot {
    /// `skipped` are directories, relative to `root`.
    pub fn take(root: &Path, skipped: Vec<PathBuf>) -> io::Result<Self> {
        let (mut files, mut pending) = (HashMap::new(), vec![PathBuf::new()]);
        while let Some(dir) = pending.pop() {
            let entries = match fs::read_dir(root.join(&dir)) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
                entries => entries?,
            };
            for entry in entries {
                let entry = entry?;
                let (path, about) = (dir.join(entry.file_name()), entry.metadata()?);
                if about.is_file() || about.is_symlink() {
                    files.insert(path, (about.modified()?, about.len(), about.mode()));
                } else if about.is_dir() && entry.file_name() != ".git" && !skipped.contains(&path) {
                    pending.push(path);
                }
            }
        }
        Ok(Self { root: root.to_owned(), skipped, files })
    }

    /// Copies what was added or changed since, with its modification time.
    pub fn copy_changes(self, destination: &Path) -> io::Result<()> {
        let now = Self::take(&self.root, self.skipped)?.files;
        for (path, (modified, ..)) in now.iter().filter(|(path, state)| self.files.get(*path) != Some(state))
        {
            let (from, to) = (self.root.join(path), destination.join(path));
            fs::create_dir_all(to.parent().unwrap_or(destination))?;
            match from.read_link() {
                Ok(target) => symlink(target, to)?,
                Err(_) => fs::copy(from, &to).and_then(|_| fs::File::open(to)?.set_modified(*modified))?,
            }
        }
        Ok(())
    }
}
