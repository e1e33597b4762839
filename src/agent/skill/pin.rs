//! The record of what was installed in a directory, kept with auditdeck's own data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::tree::Tree;
use crate::audit::run::source_ref::Commit;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::{paths, text};

const SCHEMA: u32 = 1;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
pub struct Pin {
    schema: u32,
    /// The URL or path that was cloned.
    pub source: String,
    pub commit: Commit,
    /// Each file's SHA-256.
    pub files: BTreeMap<String, String>,
}

impl Pin {
    pub fn new(source: String, commit: Commit, tree: &Tree) -> Self {
        Self { schema: SCHEMA, source, commit, files: tree.hashes() }
    }

    /// Where the record for the skill in `directory` is kept.
    pub fn path(directory: &Path) -> anyhow::Result<PathBuf> {
        let key = text::sha256(directory.components().collect::<PathBuf>().as_os_str().as_encoded_bytes());
        Ok(paths::data_dir().context("there is no home directory")?.join(format!("skills/{key:.16}.json")))
    }

    pub fn load(directory: &Path) -> anyhow::Result<Option<Self>> {
        let path = Self::path(directory)?;
        let parent = OpenDirectory::open(path.parent().unwrap_or(&path));
        let pin = match parent
            .and_then(|parent| parent.read(path.file_name().unwrap_or_default(), MAX_FILE_BYTES))
        {
            Err(ReadError::Missing) => return Ok(None),
            bytes => bytes.map_err(Into::into).and_then(Self::parse),
        };
        pin.map(Some).with_context(|| format!("its record {} is unreadable", text::path(&path)))
    }

    fn parse(bytes: Vec<u8>) -> anyhow::Result<Self> {
        let pin: Self = serde_json::from_str(&files::decode(bytes).text)?;
        ensure!(pin.schema == SCHEMA, "it has format {}, and this auditdeck reads {SCHEMA}", pin.schema);
        Ok(pin)
    }
}
