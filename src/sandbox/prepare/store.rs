//! Changing a target's cache. A launch sees the old files or the new ones, never a part of either.
//!
//! Each ecosystem has a directory of generations, and the links `current` and `previous`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::base::text;
use crate::sandbox::dependencies::{self, CURRENT, RECORD, Record, Tested};
use crate::sandbox::ecosystem::Ecosystem;

const PREVIOUS: &str = "previous";
const LOCK: &str = "lock";
const REFUSALS: &str = "refusals.log";

/// A target's cache, locked against other processes until this is dropped.
pub struct Store {
    dir: PathBuf,
    _lock: File,
}

impl Store {
    pub fn directory(target: &Path) -> Result<PathBuf> {
        dependencies::dir(target).context("there is no home directory to keep dependencies in")
    }

    pub fn open(target: &Path) -> Result<Self> {
        let dir = Self::directory(target)?;
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            Ok::<_, io::Error>((File::create(dir.join(LOCK))?, dir.canonicalize()?))
        };
        let (lock, dir) = open().with_context(|| format!("cannot write in {}", text::path(&dir)))?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another `sandbox prepare` is at work on {}", text::path(target));
        }
        Ok(Self { dir, _lock: lock })
    }

    pub fn refusal_log(&self) -> PathBuf {
        self.dir.join(REFUSALS)
    }

    fn ecosystem_dir(&self, ecosystem: Ecosystem) -> PathBuf {
        self.dir.join(ecosystem.to_string())
    }

    /// A new generation, which is deleted when dropped. If we are killed, the next fetch deletes it.
    pub(super) fn draft(&self, ecosystem: Ecosystem) -> io::Result<tempfile::TempDir> {
        let ecosystem_dir = self.ecosystem_dir(ecosystem);
        fs::create_dir_all(&ecosystem_dir)?;
        remove_stale(&ecosystem_dir)?;
        tempfile::TempDir::with_prefix_in("set-", ecosystem_dir)
    }

    pub(super) fn commit(&self, draft: tempfile::TempDir, record: &Record) -> io::Result<()> {
        let mut file = File::create_new(draft.path().join(RECORD))?;
        file.write_all(&serde_json::to_vec_pretty(record)?)?;
        // The link must not reach the disk before the files do.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&file)?;
        let ecosystem_dir = self.ecosystem_dir(record.dependencies.ecosystem);
        let point = |name: &str, at: &Path| {
            symlink(at, ecosystem_dir.join("next"))?;
            fs::rename(ecosystem_dir.join("next"), ecosystem_dir.join(name))
        };
        // Launches that are running still use the old files.
        if let Ok(old) = fs::read_link(ecosystem_dir.join(CURRENT)) {
            point(PREVIOUS, &old)?;
        }
        point(CURRENT, draft.keep().file_name().unwrap_or_default().as_ref())?;
        remove_stale(&ecosystem_dir)
    }

    pub fn remember(&self, tested: &Tested) -> Result<()> {
        let path = self.dir.join(Tested::FILE);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
            file.write_all(&serde_json::to_vec_pretty(tested)?)?;
            file.as_file().sync_all()?;
            anyhow::Ok(file.persist(&path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", text::path(&path)))
    }

    pub fn forget_tests(&self) -> Result<()> {
        let path = self.dir.join(Tested::FILE);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", text::path(&path)))
    }

    /// Stops mounting an ecosystem. Its files stay as the previous ones.
    pub fn retire(&self, ecosystem: Ecosystem) -> Result<()> {
        let ecosystem_dir = self.ecosystem_dir(ecosystem);
        let retired = fs::rename(ecosystem_dir.join(CURRENT), ecosystem_dir.join(PREVIOUS))
            .and_then(|()| remove_stale(&ecosystem_dir));
        retired.with_context(|| format!("cannot change {}", text::path(&ecosystem_dir)))
    }

    /// Deletes an ecosystem's files, the previous ones too.
    pub fn remove(&self, ecosystem: Ecosystem) -> Result<()> {
        let ecosystem_dir = self.ecosystem_dir(ecosystem);
        let _ = fs::remove_file(ecosystem_dir.join(CURRENT));
        fs::remove_dir_all(&ecosystem_dir)
            .with_context(|| format!("cannot remove {}", text::path(&ecosystem_dir)))
    }
}

/// Removes all but the two links and what they lead to.
fn remove_stale(ecosystem_dir: &Path) -> io::Result<()> {
    let links = [CURRENT, PREVIOUS].map(|name| ecosystem_dir.join(name));
    let kept = links.each_ref().map(|link| link.read_link().map(|name| ecosystem_dir.join(name)).ok());
    for entry in fs::read_dir(ecosystem_dir)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        let is_link = kind.is_symlink() && links.contains(&path);
        if !is_link && !kept.iter().flatten().any(|it| *it == path) {
            if kind.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
    }
    Ok(())
}
