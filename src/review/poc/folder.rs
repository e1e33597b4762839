//! A PoC's folder, read whole, so that what runs is what was shown and what the receipt stores.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::FileType;

use super::spec::{self, Spec};
use crate::base::files::{self, OpenDirectory};
use crate::base::text;

/// Its files are laid over `/src`.
pub const OVERLAY: &str = "overlay";

const MAX_ENTRIES: usize = 1000;
const MAX_BYTES: u64 = 32 << 20;
const MAX_SPEC_BYTES: usize = 1 << 20;
const MAX_POCS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Poc {
    pub path: PathBuf,
    pub spec: Spec,
    /// Of every file's name, mode and content. It changes with any edit.
    pub digest: String,
    pub files: FileSet,
}

/// Regular files, in order of their relative paths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSet(pub Vec<File>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub is_executable: bool,
}

/// What editors and interpreters leave behind is no part of a PoC.
fn is_leftover(name: &str) -> bool {
    [".git", "__pycache__", ".DS_Store"].contains(&name)
        || name.ends_with('~')
        || name.starts_with(".#")
        || (name.starts_with('.') && (name.ends_with(".swp") || name.ends_with(".swo")))
}

impl Poc {
    pub fn load(path: &Path) -> Result<Self> {
        Self::of_files(
            path,
            FileSet::read(path).with_context(|| format!("cannot read the PoC {}", text::path(path)))?,
        )
    }

    pub(super) fn of_files(path: &Path, files: FileSet) -> Result<Self> {
        let name = text::path(&path.join(spec::FILE));
        let content = files.get(spec::FILE).with_context(|| format!("there is no {name}"))?;
        ensure!(content.len() <= MAX_SPEC_BYTES, "{name} is larger than {} MiB", MAX_SPEC_BYTES >> 20);
        let spec = Spec::parse(&name, &files::decode(content.to_vec()).text)?;
        Ok(Self { path: path.to_owned(), spec, digest: files.digest(), files })
    }

    /// The PoC at `path`, which may be its `poc.toml`, or else those in the folders directly below it.
    pub fn load_all(path: &Path) -> Result<Vec<Self>> {
        let is_poc = |dir: &Path| dir.join(spec::FILE).symlink_metadata().is_ok();
        if let Some(dir) = path.parent().filter(|_| path.ends_with(spec::FILE) && path.is_file()) {
            return Ok(vec![Self::load(if dir.as_os_str().is_empty() { ".".as_ref() } else { dir })?]);
        }
        if is_poc(path) {
            return Ok(vec![Self::load(path)?]);
        }
        let entries = OpenDirectory::open(path).and_then(|it| it.entries(MAX_POCS + 1));
        let entries = entries.with_context(|| format!("cannot read {}", text::path(path)))?;
        ensure!(entries.len() <= MAX_POCS, "{} has more than {MAX_POCS} entries", text::path(path));
        let mut dirs: Vec<_> =
            entries.iter().map(|(name, _)| path.join(name)).filter(|it| is_poc(it)).collect();
        dirs.sort();
        ensure!(!dirs.is_empty(), "{} holds no {}, and no folder that does", text::path(path), spec::FILE);
        let load = |dir: &PathBuf| {
            ensure!(!dir.is_symlink(), "{} is a symlink, and symlinks are not followed", text::path(dir));
            Self::load(dir)
        };
        dirs.iter().map(load).collect()
    }

    pub(super) fn has_overlay(&self) -> bool {
        self.files.0.iter().any(|file| file.path.parent().is_some_and(|it| it.starts_with(OVERLAY)))
    }

    /// The same PoC, naming this record.
    pub fn naming(&self, fingerprint: &text::UntrustedText) -> Result<Self> {
        if self.spec.fingerprint.as_ref() == Some(fingerprint) {
            return Ok(self.clone());
        }
        let mut files = self.files.clone();
        for file in files.0.iter_mut().filter(|file| file.path == Path::new(spec::FILE)) {
            let mut document: toml_edit::DocumentMut = files::decode(file.content.clone()).text.parse()?;
            document["fingerprint"] = toml_edit::value(fingerprint.raw());
            file.content = document.to_string().into_bytes();
        }
        Self::of_files(&self.path, files)
    }
}

impl FileSet {
    /// A symlink or a special file is an error.
    pub fn read(root: &Path) -> Result<Self> {
        let (dir, mut files) = (OpenDirectory::open(root)?, Vec::new());
        let (mut pending, mut count, mut room) = (vec![PathBuf::new()], 0, MAX_BYTES);
        while let Some(parent) = pending.pop() {
            let listed = match parent.parent() {
                None => dir.entries(MAX_ENTRIES + 1),
                Some(_) => dir.subdirectory(&parent).and_then(|it| it.entries(MAX_ENTRIES + 1)),
            };
            for (name, kind) in listed.with_context(|| text::path(&root.join(&parent)))? {
                count += 1;
                ensure!(count <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files and folders");
                let path = parent.join(&name);
                match kind {
                    _ if is_leftover(&name.to_string_lossy()) => {}
                    FileType::Directory => pending.push(path),
                    _ => {
                        let file = dir.file(&path).with_context(|| text::path(&path))?;
                        let about = file.metadata()?;
                        ensure!(
                            about.len() <= room,
                            "it is larger than the limit of {} MiB",
                            MAX_BYTES >> 20
                        );
                        let content = files::read_capped(&file, room).with_context(|| text::path(&path))?;
                        room -= content.len() as u64;
                        files.push(File { path, content, is_executable: about.mode() & 0o100 != 0 });
                    }
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self(files))
    }

    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.0.iter().find(|file| file.path == Path::new(path)).map(|file| &file.content[..])
    }

    pub fn digest(&self) -> String {
        let line = |it: &File| {
            let name = text::hex(it.path.as_os_str().as_encoded_bytes());
            format!("{name} {} {}\n", it.is_executable, text::sha256(&it.content))
        };
        text::sha256(self.0.iter().map(line).collect::<String>())
    }

    /// Makes `root`, which everyone who can reach it may read: the sandbox's user may be another than ours.
    pub fn write(&self, root: &Path) -> io::Result<()> {
        fs::create_dir(root)?;
        fs::set_permissions(root, Permissions::from_mode(0o755))?;
        for File { path, content, is_executable } in &self.0 {
            let place = root.join(path);
            fs::create_dir_all(place.parent().unwrap_or(root))?;
            io::Write::write_all(&mut fs::File::create_new(&place)?, content)?;
            for (depth, it) in place.ancestors().take_while(|it| *it != root).enumerate() {
                fs::set_permissions(
                    it,
                    Permissions::from_mode(if depth > 0 || *is_executable { 0o755 } else { 0o644 }),
                )?;
            }
        }
        Ok(())
    }
}
