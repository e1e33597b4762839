//! A JSON file in auditdeck's cache that saves a launch some work. Any of them may be lost.

use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::process;
use crate::base::files::OpenDirectory;
use crate::base::log::LogError;
use crate::base::{paths, text};

const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);

/// For each kind of file. The oldest go first.
const MAX_TOTAL_BYTES: u64 = 64 << 20;

pub struct CacheFile {
    dir: PathBuf,
    name: String,
}

impl CacheFile {
    /// The file for `key` and this build of auditdeck, in the directory `kind`. `None` if another user could write it.
    pub fn of(kind: &str, key: &impl Serialize) -> Option<Self> {
        let key = (version(&process::own_binary().ok()?)?, key);
        let name = text::sha256(serde_json::to_vec(&key).ok()?);
        let dir = paths::cache_dir()?.join(kind);
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).or_log("make a directory of the cache")?;
        let is_private =
            |it: fs::Metadata| it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o022 == 0;
        dir.metadata().is_ok_and(is_private).then_some(Self { dir, name })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = OpenDirectory::open(&self.dir).ok()?.read(&self.name, MAX_TOTAL_BYTES).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Held while the content is worked out, so that twenty launches at once do that only once.
    pub fn lock(&self) -> Option<File> {
        let file = File::create(self.dir.join(&self.name).with_extension("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    pub fn write(&self, content: &impl Serialize) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&serde_json::to_vec(content)?)?;
        file.persist(self.dir.join(&self.name))?;
        self.prune();
        Ok(())
    }

    pub fn forget(&self) {
        let _ = fs::remove_file(self.dir.join(&self.name));
    }

    fn prune(&self) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry.path()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.dir).into_iter().flatten().flatten().filter_map(describe).collect();
        files.sort();
        let mut total = 0;
        for (age, size, path) in files {
            total += size;
            if age > MAX_AGE || total > MAX_TOTAL_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Changes whenever the file is replaced or rewritten.
pub fn version(program: &Path) -> Option<(u64, u64, i64, i64)> {
    program.metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}
