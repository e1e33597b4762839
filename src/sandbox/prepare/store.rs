//! Changing a target's cache. A launch sees the old files or the new ones, never a part of either.
//!
//! Each ecosystem has a directory of generations, and the links `current` and `previous`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::base::text;
use crate::sandbox::dependencies::{self, CURRENT, RECORD, Record};
use crate::sandbox::ecosystem::Ecosystem;

const PREVIOUS: &str = "previous";
const LOCK: &str = "lock";
const REFUSALS: &str = "refusals.log";

/// A target's cache, which nobody else changes while this lives.
pub struct Store {
    folder: PathBuf,
    _lock: File,
}

impl Store {
    pub fn folder(target: &Path) -> Result<PathBuf> {
        dependencies::folder(target).context("there is no home directory to keep dependencies in")
    }

    pub fn open(target: &Path) -> Result<Self> {
        let folder = Self::folder(target)?;
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            Ok::<_, io::Error>((File::create(folder.join(LOCK))?, folder.canonicalize()?))
        };
        let (lock, folder) = open().with_context(|| format!("cannot write in {}", text::path(&folder)))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another `sandbox prepare` is at work on {}", text::path(target));
        }
        Ok(Self { folder, _lock: lock })
    }

    pub fn refusal_log(&self) -> PathBuf {
        self.folder.join(REFUSALS)
    }

    fn shelf(&self, ecosystem: Ecosystem) -> PathBuf {
        self.folder.join(ecosystem.to_string())
    }

    /// A new generation, which goes when it is dropped. If we are killed, it goes with the next one's sweep.
    pub(super) fn draft(&self, ecosystem: Ecosystem) -> io::Result<tempfile::TempDir> {
        let shelf = self.shelf(ecosystem);
        fs::create_dir_all(&shelf)?;
        sweep(&shelf)?;
        tempfile::TempDir::with_prefix_in("set-", shelf)
    }

    pub(super) fn adopt(&self, draft: tempfile::TempDir, record: &Record) -> io::Result<()> {
        let mut file = File::create_new(draft.path().join(RECORD))?;
        file.write_all(&serde_json::to_vec_pretty(record)?)?;
        // The link must not reach the disk before the files do.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&file)?;
        let shelf = self.shelf(record.dependencies.ecosystem);
        let point = |name: &str, at: &Path| {
            symlink(at, shelf.join("next"))?;
            fs::rename(shelf.join("next"), shelf.join(name))
        };
        // Launches that are running still use the old files.
        if let Ok(old) = fs::read_link(shelf.join(CURRENT)) {
            point(PREVIOUS, &old)?;
        }
        point(CURRENT, draft.keep().file_name().unwrap_or_default().as_ref())?;
        sweep(&shelf)
    }

    /// Stops mounting an ecosystem. Its files stay as the previous ones.
    pub fn retire(&self, ecosystem: Ecosystem) -> Result<()> {
        let shelf = self.shelf(ecosystem);
        let retired = fs::rename(shelf.join(CURRENT), shelf.join(PREVIOUS)).and_then(|()| sweep(&shelf));
        retired.with_context(|| format!("cannot change {}", text::path(&shelf)))
    }

    /// Deletes an ecosystem's files, the previous ones too.
    pub fn remove(&self, ecosystem: Ecosystem) -> Result<()> {
        let shelf = self.shelf(ecosystem);
        let _ = fs::remove_file(shelf.join(CURRENT));
        fs::remove_dir_all(&shelf).with_context(|| format!("cannot remove {}", text::path(&shelf)))
    }
}

/// Removes all but the two links and what they lead to.
fn sweep(shelf: &Path) -> io::Result<()> {
    let links = [CURRENT, PREVIOUS].map(|name| shelf.join(name));
    let kept = links.each_ref().map(|link| link.read_link().map(|name| shelf.join(name)).ok());
    for entry in fs::read_dir(shelf)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        let is_link = kind.is_symlink() && links.contains(&path);
        if !is_link && !kept.iter().flatten().any(|it| *it == path) {
            if kind.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
    }
    Ok(())
}
