//! The files that are laid over `/src`. A receipt stores them, so that a rerun has the same.
//! A harness's folder is read and stored in the same way.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::archive::write_new;
use super::launch::{Input, MAX_INPUT_BYTES};
use crate::base::files::{self, OpenDirectory};
use crate::base::text;
use crate::sandbox::{self, Promoted};

const MAX_ENTRIES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// What a receipt says of one file. Its name is a path below `/src`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverlayFile {
    #[serde(flatten)]
    pub file: Promoted,
    pub executable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// Each with whether it is executable, in order of their names.
    pub(super) files: Vec<(Input, bool)>,
}

impl Overlay {
    /// Every file below `dir`, as it is now. Anything but a regular file or a directory is an error.
    pub fn read(dir: &Path) -> Result<Self> {
        let dir = sandbox::Settings::check_input(dir)?;
        Self::read_below(&dir).with_context(|| format!("cannot lay {} over /src", text::path(&dir)))
    }

    pub(super) fn read_below(root: &Path) -> Result<Self> {
        let (dir, mut files) = (OpenDirectory::open(root)?, Vec::new());
        let (mut pending, mut entries, mut bytes) = (vec![PathBuf::new()], 0, 0);
        while let Some(parent) = pending.pop() {
            for entry in fs::read_dir(root.join(&parent)).with_context(|| text::path(&parent))? {
                let entry = entry?;
                let path = parent.join(entry.file_name());
                if entry.file_type()?.is_dir() {
                    pending.push(path);
                } else {
                    let (input, executable) = read_file(&dir, &path).with_context(|| text::path(&path))?;
                    bytes += input.content.len();
                    files.push((input, executable));
                }
                entries += 1;
                ensure!(
                    entries <= MAX_ENTRIES && bytes <= MAX_TOTAL_BYTES,
                    "a receipt stores at most {MAX_ENTRIES} files and directories, of {} MiB in all",
                    MAX_TOTAL_BYTES >> 20
                );
            }
        }
        ensure!(!files.is_empty(), "it holds no file");
        files.sort_by(|a, b| a.0.name.cmp(&b.0.name));
        Ok(Self { files })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn write(&self, dir: &Path) -> io::Result<()> {
        self.files.iter().try_for_each(|(input, executable)| {
            let path = dir.join(&input.name);
            write_new(&path, &input.content)?;
            fs::set_permissions(path, Permissions::from_mode(if *executable { 0o700 } else { 0o600 }))
        })
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = (&str, &[u8], bool)> {
        self.files.iter().map(|(input, executable)| (input.name.as_str(), &input.content[..], *executable))
    }

    pub(super) fn facts(&self) -> Vec<OverlayFile> {
        self.files
            .iter()
            .map(|(input, executable)| OverlayFile { file: input.facts(), executable: *executable })
            .collect()
    }
}

fn read_file(dir: &OpenDirectory, path: &Path) -> Result<(Input, bool)> {
    let (name, file) = (path.to_str().context("its name is not UTF-8")?.into(), dir.file(path)?);
    let content = files::read_capped(&file, MAX_INPUT_BYTES)?;
    Ok((Input { name, content }, file.metadata()?.mode() & 0o100 != 0))
}
