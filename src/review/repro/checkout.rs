//! A copy of the audited commit's files.

mod cache;

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use self::cache::CachedCheckouts;
use self::cache::{Cache, Contents, Held};
use super::temporary::Temporary;
use super::tree::{self, Entry, Kind};
use crate::audit::run::source_ref::Commit;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::paths::CHECKOUT_FILES;

/// A file takes whole blocks of about this size.
const BLOCK: u64 = 4096;

/// The files stay in place until this is dropped.
#[derive(Debug)]
pub struct Checkout {
    /// Open to the sandbox's user, inside a directory that is closed to the host's other users.
    pub path: PathBuf,
    pub commit: Commit,
    pub submodules: usize,
    _held: Held,
}

impl Checkout {
    pub fn of(target: &Target) -> Result<Self> {
        let audited = target.commit.as_ref().context("the run records no commit")?;
        Self::at(&target.root, audited)
            .with_context(|| format!("the audited commit {} is unavailable", audited.short()))
    }

    pub fn at(root: &Path, audited: &Commit) -> Result<Self> {
        let commit = tree::resolve(root, &audited.to_string())?;
        let tree = tree::id(root, &commit)?.context("it holds no file of the target")?;
        let cache = Cache::open().or_log("open the cache of checkouts");
        let held = match cache.as_ref().and_then(|cache| cache.find(root, &tree)) {
            Some(held) => held,
            None => {
                let entries = tree::entries(root, &commit)?;
                ensure!(!entries.is_empty(), "it holds no file of the target");
                let contents = Contents {
                    submodules: entries.iter().filter(|entry| entry.kind == Kind::Submodule).count(),
                    bytes: entries.iter().map(|entry| entry.size.next_multiple_of(BLOCK)).sum(),
                };
                // The cache is read-only inside Codex's sandbox.
                let draft = cache.as_ref().and_then(|cache| cache.draft(contents).or_log("cache a checkout"));
                let (cache, draft) = match draft {
                    Some(draft) => (cache, draft),
                    None => (None, temporary_outside(root)?),
                };
                write(root, &entries, &draft.path().join(CHECKOUT_FILES))?;
                match cache {
                    Some(cache) => {
                        cache.add(root, &tree, draft, contents).context("cannot cache its files")?
                    }
                    None => Held::temporary(draft, contents),
                }
            }
        };
        Ok(Self { path: held.files(), commit, submodules: held.contents.submodules, _held: held })
    }
}

fn temporary_outside(root: &Path) -> Result<Temporary> {
    let parent = env::temp_dir().canonicalize().context("cannot find the temporary directory")?;
    ensure!(!parent.starts_with(root), "TMPDIR lies in the target, where nothing is written");
    Temporary::new(&parent).context("cannot make a temporary directory")
}

fn write(root: &Path, entries: &[Entry], path: &Path) -> Result<()> {
    // Every directory exists before any symlink does, and no name is used twice, so nothing is written
    // through a symlink.
    let mut directories = HashSet::new();
    for entry in entries {
        let own = entry.path.ancestors().skip(usize::from(entry.kind != Kind::Submodule));
        let new: Vec<_> = own.take_while(|it| directories.insert(*it)).map(|it| path.join(it)).collect();
        for directory in new.iter().rev() {
            fs::create_dir_all(directory)?;
            fs::set_permissions(directory, Permissions::from_mode(0o755))?;
        }
    }
    tree::each_blob(root, entries, |entry, content| {
        let place = path.join(&entry.path);
        let Kind::File { executable } = entry.kind else {
            return symlink(OsStr::from_bytes(&tree::bytes(content)?), place);
        };
        let mut file = File::create_new(place)?;
        io::copy(content, &mut file)?;
        file.set_permissions(Permissions::from_mode(if executable { 0o755 } else { 0o644 }))
    })
}
