//! Private directories that go when they are dropped or, if their process was killed, when the next is made.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use crate::base::log::LogError;

const PREFIX: &str = "auditdeck-repro-";

/// A younger directory may not be locked yet.
const SETTLED: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Temporary {
    folder: tempfile::TempDir,
    _lock: File,
}

impl Temporary {
    pub fn new(parent: &Path) -> io::Result<Self> {
        sweep(parent);
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        // Where directories cannot be locked, the sweep cannot lock them either.
        let _ = lock.try_lock();
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn sweep(parent: &Path) {
    let is_old_and_ours = |about: fs::Metadata| {
        let age = about.modified().ok().and_then(|time| time.elapsed().ok());
        about.is_dir() && about.uid() == rustix::process::geteuid().as_raw() && age > Some(SETTLED)
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_old_and_ours)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            fs::remove_dir_all(entry.path())
                .or_log("remove the temporary directory of an earlier reproduction");
        }
    }
}
