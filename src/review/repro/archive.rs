//! Where a repository's receipts and harnesses are kept. Names from a run only ever become hashes.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::launch::{Input, MAX_INPUT_BYTES};
use super::receipt::FORMAT;
use super::temporary::Temporary;
use super::{Inputs, Overlay, OverlayFile, Receipt, ReceiptId};
use crate::audit::repository::{Owner, Registry, Repository, StoredByName};
use crate::audit::run::locate::subdirectories;
use crate::base::files::{self, OpenDirectory};
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::Promoted;

const IDENTITY: &str = "identity.json";
const RECEIPTS: &str = "receipts";
const RECEIPT: &str = "receipt.json";
const OUTPUT: &str = "output.txt";
pub const SCRATCH: &str = "scratch";
pub const OVERLAY: &str = "overlay";
pub const FILES: &str = "files";

/// One repository's receipts and harnesses. Nothing is made until something is stored.
#[derive(Clone, Debug)]
pub struct Archive {
    /// Where anything new goes.
    pub(super) directory: PathBuf,
    pub(super) repository: Arc<Repository>,
    /// It gets no `identity.json`, so that no repository is taken to own it.
    is_anonymous: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// Newest first.
    pub receipts: Vec<Receipt>,
    /// One for each receipt that could not be read.
    pub problems: Vec<UntrustedText>,
}

/// A receipt with its output, harness, payloads and laid-over files, all checked against their hashes.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub receipt: Receipt,
    pub output: UntrustedText,
    /// Where the kept files are.
    pub files: PathBuf,
    pub(super) inputs: Inputs,
}

impl Archive {
    pub fn of(data: Option<&Path>, repository: &Repository) -> Result<Self> {
        let directory = base(data)?.join(key(&repository.identity.key()));
        Ok(Self { directory, repository: Arc::new(repository.clone()), is_anonymous: false })
    }

    /// For what is stored without a run.
    pub fn of_no_repository(data: Option<&Path>) -> Result<Self> {
        Self::of(data, &Repository::default()).map(|it| Self { is_anonymous: true, ..it })
    }

    /// Those of every repository.
    pub fn all_directories(data: Option<&Path>) -> Vec<PathBuf> {
        base(data).into_iter().flat_map(|base| subdirectories(&base)).collect()
    }

    /// For storing a rerun beside the receipt that it repeats.
    pub(super) fn around(evidence: &Evidence) -> Self {
        let directory = evidence.files.ancestors().nth(3).unwrap_or(&evidence.files).to_owned();
        Self { directory, repository: Arc::default(), is_anonymous: false }
    }

    pub fn belongs_to(&self, repository: &Repository) -> bool {
        repository.members.contains(&self.repository.identity)
    }

    /// Adds every owner that has receipts or harnesses to `registry`.
    pub fn add_owners(data: Option<&Path>, registry: &mut Registry) {
        for directory in Self::all_directories(data) {
            let identity = fs::read(directory.join(IDENTITY)).ok().and_then(|json| {
                let log = |error: &serde_json::Error| {
                    tracing::debug!("cannot read {IDENTITY} in {}: {error}", directory.display())
                };
                serde_json::from_slice(&json).inspect_err(log).ok()
            });
            match identity {
                Some(identity) if registry.identities.contains(&identity) => {}
                Some(identity) => registry.identities.push(identity),
                None => {
                    let receipt =
                        subdirectories(&directory.join(RECEIPTS)).iter().find_map(|it| read_receipt(it).ok());
                    registry.names.extend(receipt.map(|receipt| StoredByName {
                        name: receipt.repo,
                        commit: receipt.audited_commit,
                        target: Some(receipt.target),
                    }));
                }
            }
        }
    }

    /// Changes whenever anyone stores a receipt.
    pub fn stamp(data: Option<&Path>) -> Option<SystemTime> {
        base(data).ok()?.metadata().ok()?.modified().ok()
    }

    /// Where each owner of the repository keeps its things. This archive's own directory is first.
    pub fn directories(&self) -> impl Iterator<Item = (Owner, PathBuf)> {
        self.repository.owners().map(|owner| {
            let directory = self.directory.with_file_name(key(&owner.key()));
            (owner, directory)
        })
    }

    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        for (owner, directory) in self.directories() {
            let directory = directory.join(RECEIPTS);
            let entries = fs::read_dir(&directory).inspect_err(|error| {
                if error.kind() != io::ErrorKind::NotFound {
                    listing.problems.push(format!("cannot list {}: {error}", text::path(&directory)).into());
                }
            });
            let is_receipt =
                |entry: &fs::DirEntry| entry.file_name().to_string_lossy().parse::<ReceiptId>().is_ok();
            for entry in entries.into_iter().flatten().flatten().filter(is_receipt) {
                match read_receipt(&entry.path()) {
                    Ok(receipt)
                        if !self.repository.admits(
                            &owner,
                            receipt.audited_commit.as_ref(),
                            Some(&receipt.target),
                        ) => {}
                    Ok(receipt) => listing.receipts.push(receipt),
                    Err(error) => listing.problems.push(format!("{error:#}").into()),
                }
            }
        }
        listing.receipts.sort_by(|a, b| (b.started_at, &b.id).cmp(&(a.started_at, &a.id)));
        listing.problems.sort();
        listing
    }

    /// Writes `identity.json`, which says whose directory this is, before anything else is stored there.
    pub(super) fn register(&self) -> io::Result<()> {
        let (path, identity) = (self.directory.join(IDENTITY), &self.repository.identity);
        if self.is_anonymous || path.exists() || !self.directory.ends_with(key(&identity.key())) {
            return Ok(());
        }
        match write_new(&path, &serde_json::to_vec(identity)?) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            result => result,
        }
    }

    /// A private directory of this archive, made if need be.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        let directory = self.directory.join(name);
        let made = self.register().and_then(|()| make_private(&directory));
        made.with_context(|| format!("cannot write in {}", text::path(&directory))).map(|()| directory)
    }

    /// A temporary directory that is either renamed into a receipt or removed.
    pub(super) fn draft(&self) -> Result<Temporary> {
        let draft = self.make(RECEIPTS).and_then(|directory| Ok(Temporary::new(&directory)?));
        draft.with_context(|| {
            format!("cannot store a receipt in {}", text::path(&self.directory.join(RECEIPTS)))
        })
    }

    pub fn announce_change(&self) {
        Self::announce_change_in(&self.directory.with_file_name(""));
    }

    /// Open decks watch the time stamp of `base`, the directory that holds every archive.
    pub fn announce_change_in(base: &Path) {
        File::open(base)
            .and_then(|base| base.set_modified(SystemTime::now()))
            .or_log("tell open decks of a change");
    }

    pub(super) fn file(&self, draft: &Temporary, receipt: &Receipt, output: &str) -> Result<()> {
        let (draft, receipts) = (draft.path(), self.directory.join(RECEIPTS));
        let json = text::inert_json(&serde_json::to_string_pretty(receipt)?) + "\n";
        write_new(&draft.join(OUTPUT), output.as_bytes())?;
        write_new(&draft.join(RECEIPT), json.as_bytes())?;
        for file in &receipt.files {
            let path = draft.join(FILES).join(&file.name);
            path.ancestors().take_while(|it| it.starts_with(draft)).try_for_each(sync)?;
        }
        fs::rename(draft, receipts.join(receipt.id.to_string()))?;
        self.announce_change();
        tracing::debug!(id = %receipt.id, "stored a receipt in {}", receipts.display());
        Ok(receipts.ancestors().take(4).try_for_each(sync)?)
    }
}

impl Evidence {
    /// The directory of the receipt of this id, in whichever repository.
    pub fn locate(data: Option<&Path>, id: &ReceiptId) -> Result<PathBuf> {
        let archives = fs::read_dir(base(data)?).into_iter().flatten().flatten();
        let path = archives.map(|it| it.path().join(RECEIPTS).join(id.to_string())).find(|it| it.exists());
        path.with_context(|| format!("there is no receipt {id}; see `auditdeck receipts list`"))
    }

    /// The receipt of this id, in whichever repository.
    pub fn read(data: Option<&Path>, id: &ReceiptId) -> Result<Self> {
        let path = Self::locate(data, id)?;
        let receipt = read_receipt(&path)?;
        let checked = |name: &Path, sha256: &str| {
            let content = read(&path, name)?;
            let changed = || anyhow!("{} has changed since it was stored", text::path(&path.join(name)));
            if text::sha256(&content) == sha256 { Ok(content) } else { Err(changed()) }
        };
        let input = |Promoted { name, sha256, .. }: &Promoted| {
            ensure!(!name.contains('/'), "{} is damaged: {name:?} is no file name", text::path(&path));
            Ok(Input { content: checked(&Path::new(SCRATCH).join(name), sha256)?, name: name.clone() })
        };
        let below =
            |top: &str, OverlayFile { file: Promoted { name, sha256, .. }, executable }: &OverlayFile| {
                let is_plain = name.split('/').all(|part| !["", ".", ".."].contains(&part));
                ensure!(is_plain, "{} is damaged: {name:?} is no path below {top}", text::path(&path));
                let content = checked(&Path::new(top).join(name), sha256)?;
                Ok((Input { content, name: name.clone() }, *executable))
            };
        let inputs = Inputs {
            overlay: Overlay {
                files: receipt.overlay.iter().map(|it| below(OVERLAY, it)).collect::<Result<_>>()?,
            },
            beside_harness: Overlay {
                files: receipt.beside_harness.iter().map(|it| below(SCRATCH, it)).collect::<Result<_>>()?,
            },
            harness: receipt.harness.as_ref().map(input).transpose()?,
            payloads: receipt.payloads.iter().map(input).collect::<Result<_>>()?,
        };
        let output = String::from_utf8_lossy(&checked(OUTPUT.as_ref(), &receipt.output.sha256)?).into();
        Ok(Self { receipt, output, files: path.join(FILES), inputs })
    }

    /// What `/scratch` started with: each file's name, its content, and whether it is executable.
    pub fn scratch_files(&self) -> Vec<(&str, &[u8], bool)> {
        let Inputs { harness, payloads, beside_harness, .. } = &self.inputs;
        let plain = harness.iter().chain(payloads).map(|it| (it.name.as_str(), &it.content[..], false));
        plain.chain(beside_harness.contents()).collect()
    }

    /// Likewise what was laid over `/src`.
    pub fn overlay_files(&self) -> Vec<(&str, &[u8], bool)> {
        self.inputs.overlay.contents().collect()
    }

    pub fn harness_text(&self) -> Option<UntrustedText> {
        self.inputs.harness.as_ref().map(|harness| files::decode(harness.content.clone()).text.into())
    }
}

fn base(data: Option<&Path>) -> Result<PathBuf> {
    Ok(data.context("receipts need a home directory; set HOME or XDG_DATA_HOME")?.join("repro"))
}

pub fn key(name: &UntrustedText) -> String {
    text::sha256(name.raw())[..32].into()
}

fn read(directory: &Path, name: &Path) -> Result<Vec<u8>> {
    let content = OpenDirectory::open(directory).and_then(|directory| directory.read(name, MAX_INPUT_BYTES));
    content.map_err(|error| anyhow!("cannot read {}: {error}", text::path(&directory.join(name))))
}

fn read_receipt(directory: &Path) -> Result<Receipt> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let (json, place) =
        (files::decode(read(directory, RECEIPT.as_ref())?).text, text::path(&directory.join(RECEIPT)));
    let damaged = |error| anyhow!("{place} is damaged: {error}");
    let Header { format } = serde_json::from_str(&json).map_err(damaged)?;
    ensure!(
        format == FORMAT,
        "{place} has format {format}, and this auditdeck reads format {FORMAT}; update it"
    );
    let receipt: Receipt = serde_json::from_str(&json).map_err(damaged)?;
    ensure!(
        directory.ends_with(receipt.id.to_string()),
        "{place} is damaged: its id is not its directory's name"
    );
    Ok(receipt)
}

fn make_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A private file that appears whole or not at all, and replaces nothing.
pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    make_private(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    sync(directory)
}
