//! Loading and reloading a run directory: unchanged files are not parsed twice, and a file that is
//! broken for the moment keeps its last good content.

use std::fs::File;
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use foldhash::quality::RandomState;

use super::findings::Findings;
use super::inventory::Inventory;
use super::json::{Document, Limits, Node, Position};
use super::ledger::Ledger;
use super::locate::Location;
use super::metadata::Metadata;
use super::reading::{Problem, Reader};
use super::{Run, layout};
use crate::base::files::{self, OpenDirectory, ReadError};

/// Two writes this close together can leave the same timestamp, on the coarsest file systems.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_secs(2);

static DIGESTS: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// One of the three JSON files.
#[derive(Debug)]
pub struct Loaded<T> {
    pub content: Option<Arc<T>>,
    /// The file cannot be read now, and `content` is from an earlier reading.
    pub stale: bool,
    pub problems: Vec<Problem>,
    stamp: Option<Stamp>,
    digest: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

type Read<'a, T> = &'a dyn Fn(&mut Reader, Node) -> anyhow::Result<T>;

impl<T> Default for Loaded<T> {
    fn default() -> Self {
        Self { content: None, stale: false, problems: Vec::new(), stamp: None, digest: None }
    }
}

impl<T> Clone for Loaded<T> {
    fn clone(&self) -> Self {
        Self { content: self.content.clone(), problems: self.problems.clone(), ..*self }
    }
}

impl<T> Loaded<T> {
    /// Whether both hold the very same reading of their file.
    pub fn is_same(&self, other: &Self) -> bool {
        self.digest == other.digest && self.stale == other.stale && self.problems == other.problems
    }

    /// Tells one content of the file from another, within this process. `None` if no bytes were read.
    pub fn digest(&self) -> Option<u64> {
        self.digest
    }

    /// The content, unless it is from an earlier reading.
    pub fn current(&self) -> Option<&T> {
        self.content.as_deref().filter(|_| !self.stale)
    }

    pub fn is_missing(&self) -> bool {
        self.content.is_none() && self.problems.is_empty()
    }

    fn reload(&self, directory: &OpenDirectory, name: &'static str, read: Read<T>) -> Self {
        let reloaded = directory.file(name).and_then(|file| self.reread(&file, name, read));
        reloaded.unwrap_or_else(|error| match error {
            ReadError::Missing => Self::default(),
            error => self.broken(name, "$".into(), error.to_string()),
        })
    }

    fn reread(&self, file: &File, name: &'static str, read: Read<T>) -> Result<Self, ReadError> {
        let info = file.metadata()?;
        let stamp = Stamp { inode: info.ino(), size: info.len(), changed: (info.ctime(), info.ctime_nsec()) };
        if self.stamp == Some(stamp) {
            return Ok(self.clone());
        }
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(info.ctime().try_into().unwrap_or(0));
        let settled = changed.elapsed().is_ok_and(|age| age > TIMESTAMP_RESOLUTION);
        let bytes = files::read_capped(file, Limits::GENEROUS.bytes)?;
        let digest = Some(DIGESTS.hash_one(&bytes));
        let loaded = if digest == self.digest { self.clone() } else { self.parse(bytes, name, read) };
        Ok(Self { stamp: settled.then_some(stamp), digest, ..loaded })
    }

    fn parse(&self, bytes: Vec<u8>, name: &'static str, read: Read<T>) -> Self {
        let decoded = files::decode(bytes);
        let text = &decoded.text;
        let document = match Document::parse(text) {
            Ok(document) => document,
            Err(error) => return self.broken(name, error.position.to_string(), error.fault.to_string()),
        };
        let mut reader = Reader::new(name);
        reader.problems.extend(decoded.damaged_at.map(|offset| Problem {
            file: name,
            location: Position::of(offset, text).to_string(),
            message: "bytes that are not UTF-8 are shown as \u{fffd}".into(),
        }));
        match read(&mut reader, document.root()) {
            Ok(content) => {
                Self { content: Some(Arc::new(content)), problems: reader.problems, ..Self::default() }
            }
            Err(error) => self.broken(name, "$".into(), format!("{error:#}")),
        }
    }

    fn broken(&self, file: &'static str, location: String, message: String) -> Self {
        let problems = vec![Problem { file, location, message }];
        Self { content: self.content.clone(), stale: self.content.is_some(), problems, ..Self::default() }
    }
}

impl Run {
    pub fn load(location: &Location) -> Self {
        Self::assemble(location, Contents::default().reload(&location.path))
    }

    /// A run with only its metadata read, for choosing among many.
    pub fn load_metadata(location: &Location) -> Self {
        let read = |directory: OpenDirectory| {
            Loaded::default().reload(&directory, layout::METADATA, &Metadata::read)
        };
        let metadata = OpenDirectory::open(&location.path).map(read).unwrap_or_default();
        Self::assemble(location, Contents { metadata, ..Contents::default() })
    }

    /// A run made from these three files, with no directory on disk.
    #[cfg(any(test, fuzzing))]
    pub fn from_bytes(location: &Location, findings: &[u8], ledger: &[u8], metadata: &[u8]) -> Self {
        let contents = Contents {
            metadata: Loaded::default().parse(metadata.into(), layout::METADATA, &Metadata::read),
            ledger: Loaded::default()
                .parse(ledger.into(), layout::LEDGER, &|reader, root| Ledger::read(reader, root, None)),
            findings: Loaded::default().parse(findings.into(), layout::FINDINGS, &Findings::read),
            ..Contents::default()
        };
        Self::assemble(location, contents)
    }

    pub fn reload(&self) -> Self {
        let contents = self.contents.reload(&self.location.path);
        if contents.is_same(&self.contents) {
            Self { contents, ..self.clone() }
        } else {
            Self::assemble(&self.location, contents)
        }
    }
}

impl Findings {
    /// Reads records that are in no run's file.
    pub fn from_json(json: &str) -> Option<Self> {
        Self::read(&mut Reader::new(layout::FINDINGS), Document::parse(json).ok()?.root()).ok()
    }
}

/// What was read from the directory.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub metadata: Loaded<Metadata>,
    pub ledger: Loaded<Ledger>,
    pub findings: Loaded<Findings>,
    pub inventory: Arc<Inventory>,
    /// Why the directory itself cannot be read now. All else is then from the last time that it could.
    pub lost: Option<Problem>,
}

impl Contents {
    fn reload(&self, path: &Path) -> Self {
        match OpenDirectory::open(path) {
            Ok(directory) => Self {
                metadata: self.metadata.reload(&directory, layout::METADATA, &Metadata::read),
                ledger: self.ledger.reload(&directory, layout::LEDGER, &|reader, root| {
                    Ledger::read(reader, root, self.ledger.content.as_deref())
                }),
                findings: self.findings.reload(&directory, layout::FINDINGS, &Findings::read),
                inventory: Arc::new(Inventory::take(&directory, path)),
                lost: None,
            },
            Err(error) => {
                let message = format!("the run directory cannot be read: {error}");
                Self { lost: Some(Problem { file: ".", location: "$".into(), message }), ..self.clone() }
            }
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.metadata.is_same(&other.metadata)
            && self.ledger.is_same(&other.ledger)
            && self.findings.is_same(&other.findings)
            && self.inventory == other.inventory
            && self.lost == other.lost
    }
}
