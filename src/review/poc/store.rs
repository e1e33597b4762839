//! Where a repository's PoCs and their receipts are kept. A receipt appears whole or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::agent_note::{self, AgentNote};
use super::folder::{FileSet, Poc};
use super::receipt::{FORMAT, Outputs, PocEvidence, PocReceipt};
use super::spec;
use crate::audit::run::locate::subdirectories;
use crate::base::files::{self, OpenDirectory};
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::review::repro::{Archive, ReceiptId, Temporary, write_new};

const POCS: &str = "pocs";
const RECEIPTS: &str = "poc-receipts";
const NOTES: &str = "agent-notes";
const RECEIPT: &str = "receipt.json";
const OUTPUTS: &str = "outputs.json";
const COPY: &str = "poc";
const PATCH: &str = "patch.diff";

const MAX_JSON_BYTES: u64 = 64 << 20;
const MAX_NAME_CHARACTERS: usize = 60;

/// Runs in CI and `git bisect` belong to no repository, and nobody deletes their receipts.
const MAX_RECEIPTS_WITHOUT_RUN: usize = 200;

/// Nothing is made until something is stored.
#[derive(Clone, Debug)]
pub struct PocStore {
    archive: Archive,
    has_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replace {
    Never,
    Always,
}

/// A folder's name that a person can recognise. The hash keeps two fingerprints apart.
pub fn folder_name(fingerprint: &UntrustedText) -> String {
    let words = fingerprint.raw().split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let plain: String = Vec::from_iter(words).join("-").chars().take(MAX_NAME_CHARACTERS).collect();
    let hash = &text::sha256(fingerprint.raw())[..8];
    format!("{}-{hash}", if plain.is_empty() { "poc" } else { plain.trim_end_matches('-') })
}

impl PocStore {
    pub fn of(archive: &Archive) -> Self {
        Self { archive: archive.clone(), has_run: true }
    }

    /// For the receipts of PoCs that are run on a bare target.
    pub fn without_run(data: Option<&Path>) -> Result<Self> {
        Ok(Self { archive: Archive::of_no_repository(data)?, has_run: false })
    }

    /// The folder of a record's PoC, if it has one.
    pub fn find(&self, fingerprint: &UntrustedText) -> Option<PathBuf> {
        let mut folders =
            self.archive.directories().map(|(_, it)| it.join(POCS).join(folder_name(fingerprint)));
        folders.find(|folder| folder.is_dir())
    }

    /// Every stored PoC's folder, in order of their names.
    pub fn folders(&self) -> Vec<PathBuf> {
        let mut by_name = BTreeMap::new();
        for folder in self.archive.directories().flat_map(|(_, it)| subdirectories(&it.join(POCS))) {
            if folder.join(spec::FILE).exists() {
                by_name.entry(folder.file_name().unwrap_or_default().to_owned()).or_insert(folder);
            }
        }
        by_name.into_values().collect()
    }

    /// Stores a copy of `poc` that names this record, and returns its folder.
    pub fn add(&self, poc: &Poc, fingerprint: &UntrustedText, replace: Replace) -> Result<PathBuf> {
        let folder = self
            .find(fingerprint)
            .map_or_else(|| self.archive.make(POCS).map(|pocs| pocs.join(folder_name(fingerprint))), Ok)?;
        poc.naming(fingerprint)?.files.put(&folder, replace)?;
        self.archive.announce_change();
        Ok(folder)
    }

    /// Replaces the record's earlier note.
    pub fn add_note(&self, note: &AgentNote) -> Result<()> {
        let directory = self.archive.make(NOTES)?;
        let (draft, name) = (Temporary::new(&directory)?, folder_name(&note.fingerprint) + ".json");
        write_new(&draft.path().join(&name), text::inert_json(&serde_json::to_string(note)?).as_bytes())?;
        fs::rename(draft.path().join(&name), directory.join(name))?;
        self.archive.announce_change();
        Ok(())
    }

    /// The notes by fingerprint, and a line for each that cannot be read.
    pub fn notes(&self) -> (BTreeMap<UntrustedText, AgentNote>, Vec<UntrustedText>) {
        let (mut notes, mut problems) = (BTreeMap::new(), Vec::new());
        for directory in self.archive.directories().map(|(_, it)| it.join(NOTES)) {
            let names = fs::read_dir(&directory).into_iter().flatten().flatten().map(|it| it.file_name());
            for name in names.filter_map(|it| it.into_string().ok()).filter(|it| it.ends_with(".json")) {
                match read_in_format::<AgentNote>(&directory, &name, agent_note::FORMAT) {
                    Ok(note) => drop(notes.entry(note.fingerprint.clone()).or_insert(note)),
                    Err(error) => problems.push(format!("{error:#}").into()),
                }
            }
        }
        (notes, problems)
    }

    /// The newest first, and a line for each that cannot be read.
    pub fn receipts(&self) -> (Vec<PocReceipt>, Vec<UntrustedText>) {
        let (mut receipts, mut problems) = (Vec::new(), Vec::new());
        for folder in self.receipt_folders() {
            match read_receipt(&folder) {
                Ok(receipt) => receipts.push(receipt),
                Err(error) => problems.push(format!("{error:#}").into()),
            }
        }
        receipts.sort_by(|a, b| (b.started_at, &b.id).cmp(&(a.started_at, &a.id)));
        (receipts, problems)
    }

    fn receipt_folders(&self) -> impl Iterator<Item = PathBuf> {
        let all = self.archive.directories().flat_map(|(_, it)| subdirectories(&it.join(RECEIPTS)));
        all.filter(|it| {
            it.file_name().is_some_and(|name| name.to_string_lossy().parse::<ReceiptId>().is_ok())
        })
    }

    /// The folder of the PoC receipt of this id, in whichever repository.
    pub fn locate(data: Option<&Path>, id: &ReceiptId) -> Option<PathBuf> {
        Archive::all_directories(data)
            .into_iter()
            .map(|it| it.join(RECEIPTS).join(id.to_string()))
            .find(|it| it.exists())
    }

    /// Deletes the receipt in `folder`, as [`Self::locate`] gave it. Nobody sees a part of it meanwhile.
    pub fn delete(folder: &Path) -> Result<()> {
        let delete = || {
            let trash = Temporary::new(folder.parent().unwrap_or(folder))?;
            fs::rename(folder, trash.path().join("receipt"))?;
            trash.remove()
        };
        delete().with_context(|| format!("cannot delete {}", text::path(folder)))?;
        folder.ancestors().nth(3).into_iter().for_each(Archive::announce_change_in);
        Ok(())
    }

    pub fn evidence(folder: &Path) -> Result<PocEvidence> {
        Ok(PocEvidence {
            receipt: read_receipt(folder)?,
            outputs: read(folder, OUTPUTS)?,
            folder: Some(folder.into()),
        })
    }

    /// The PoC as it was when the receipt in `folder` was made.
    pub fn poc_of_receipt(folder: &Path) -> Result<Poc> {
        Poc::load(&folder.join(COPY))
    }

    /// Returns the receipt's folder.
    pub(super) fn file(
        &self,
        receipt: &PocReceipt,
        outputs: &Outputs,
        poc: &Poc,
        patch: Option<&[u8]>,
    ) -> Result<PathBuf> {
        let receipts = self.archive.make(RECEIPTS)?;
        let (draft, folder) = (Temporary::new(&receipts)?, receipts.join(receipt.id.to_string()));
        poc.files.write(&draft.path().join(COPY))?;
        patch.iter().try_for_each(|patch| write_new(&draft.path().join(PATCH), patch))?;
        for (name, json) in
            [(OUTPUTS, serde_json::to_string(outputs)?), (RECEIPT, serde_json::to_string_pretty(receipt)?)]
        {
            write_new(&draft.path().join(name), (text::inert_json(&json) + "\n").as_bytes())?;
        }
        fs::rename(draft.path(), &folder)?;
        self.archive.announce_change();
        if !self.has_run {
            let mut all: Vec<_> = self.receipt_folders().collect();
            all.sort_by_cached_key(|it| std::cmp::Reverse(it.metadata().and_then(|it| it.modified()).ok()));
            for old in all.iter().skip(MAX_RECEIPTS_WITHOUT_RUN) {
                fs::remove_dir_all(old).or_log("delete an old receipt");
            }
        }
        Ok(folder)
    }
}

impl FileSet {
    /// Makes `folder` hold exactly these files, whole or not at all.
    pub fn put(&self, folder: &Path, replace: Replace) -> Result<()> {
        let exists = folder.symlink_metadata().is_ok();
        if exists && Self::read(folder).is_ok_and(|present| present == *self) {
            return Ok(());
        }
        ensure!(
            !exists || replace == Replace::Always,
            "{} holds another PoC; --force replaces it",
            text::path(folder)
        );
        let put = || {
            let draft = Temporary::new(folder.parent().unwrap_or(folder))?;
            self.write(&draft.path().join("new"))?;
            if exists {
                fs::rename(folder, draft.path().join("old"))?;
            }
            fs::rename(draft.path().join("new"), folder)
        };
        put().with_context(|| format!("cannot write {}", text::path(folder)))
    }
}

fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let place = || text::path(&folder.join(name));
    let bytes = OpenDirectory::open(folder).and_then(|it| it.read(name, MAX_JSON_BYTES));
    let json = files::decode(bytes.with_context(|| format!("cannot read {}", place()))?).text;
    serde_json::from_str(&json).map_err(|error| anyhow!("{} is damaged: {error}", place()))
}

fn read_in_format<T: DeserializeOwned>(folder: &Path, name: &str, known: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let (Header { format }, place) = (read(folder, name)?, text::path(&folder.join(name)));
    ensure!(
        format == known,
        "{place} has format {format}, and this auditdeck reads format {known}; update it"
    );
    read(folder, name)
}

fn read_receipt(folder: &Path) -> Result<PocReceipt> {
    let (receipt, place) =
        (read_in_format::<PocReceipt>(folder, RECEIPT, FORMAT)?, text::path(&folder.join(RECEIPT)));
    ensure!(
        folder.ends_with(receipt.id.to_string()),
        "{place} is damaged: its id is not its directory's name"
    );
    Ok(receipt)
}
