//! Private temporary directories. They are removed when they are dropped or, if their process was killed, when the
//! next is made.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use crate::base::log::LogError;

const PREFIX: &str = "auditdeck-repro-";

/// A younger directory may not be locked yet.
const MIN_AGE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Temporary {
    directory: tempfile::TempDir,
    _lock: File,
}

impl Temporary {
    pub fn new(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let private = Permissions::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(&directory)?;
        // Where directories cannot be locked, `remove_abandoned` cannot lock them either.
        let _ = lock.try_lock();
        Ok(Self { directory, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Dropping it does the same, but reports no error.
    pub fn remove(self) -> io::Result<()> {
        self.directory.close()
    }
}

pub fn is_one(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

pub fn remove_abandoned(parent: &Path) {
    let is_old_and_ours = |info: fs::Metadata| {
        let age = info.modified().ok().and_then(|time| time.elapsed().ok());
        info.is_dir() && info.uid() == rustix::process::geteuid().as_raw() && age > Some(MIN_AGE)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if is_one(&entry.path())
            && entry.metadata().is_ok_and(is_old_and_ours)
            && File::open(entry.path()).is_ok_and(|directory| directory.try_lock().is_ok())
        {
            fs::remove_dir_all(entry.path())
                .or_log("remove the temporary directory of an earlier reproduction");
        }
    }
}
