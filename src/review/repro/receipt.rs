//! What is known of one reproduction. It records what happened, and never what that means.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{OverlayFile, Revision, settings};
use crate::audit::run::source_ref::Commit;
use crate::base::quoting::show_command;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::{BackendKind, Changes, Choices, Control, Promoted, Proof, Refused, Status, Toolchain};
use crate::terminal::pane::Counts;

pub const FORMAT: u32 = 1;
const ID_LENGTH: usize = 8;

/// Eight lower-case hex digits, so it can name a directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ReceiptId(String);

impl ReceiptId {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().simple().to_string()[..ID_LENGTH].into())
    }
}

impl FromStr for ReceiptId {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let is_id = word.len() == ID_LENGTH && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self(word.to_ascii_lowercase())).ok_or("a receipt's id is 8 hex digits")
    }
}

impl TryFrom<String> for ReceiptId {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        word.parse()
    }
}

impl fmt::Display for ReceiptId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// `receipt.json`. The output and the files lie beside it, so that a listing stays cheap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub format: u32,
    pub id: ReceiptId,
    pub repo: UntrustedText,
    pub run: UntrustedText,
    pub fingerprint: UntrustedText,
    pub title: UntrustedText,
    pub target: PathBuf,
    pub audited_commit: Option<Commit>,
    /// The run says that the audit saw uncommitted changes.
    pub audited_dirty: bool,
    pub revision: Revision,
    pub notes: Vec<UntrustedText>,
    pub command: Vec<String>,
    pub harness: Option<Promoted>,
    /// The other files of a harness that was a folder.
    #[serde(default)]
    pub beside_harness: Vec<OverlayFile>,
    pub payloads: Vec<Promoted>,
    /// The files that were laid over `/src`.
    #[serde(default)]
    pub overlay: Vec<OverlayFile>,
    #[serde(default)]
    pub services: Vec<String>,
    /// The names that were asked for. `files` and `refused` say what became of them.
    pub keep: Vec<String>,
    pub proof: Proof,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub elapsed_ms: u64,
    pub status: Status,
    pub exit_code: u8,
    pub stopped: bool,
    pub ended_by: Option<Control>,
    pub limits_reached: Vec<Control>,
    pub files: Vec<Promoted>,
    pub refused: Vec<Refused>,
    /// `None` if `/src` was read-only, which the proof says, or if its changes could not be listed.
    #[serde(default)]
    pub changes: Option<Changes>,
    pub output: Output,
    pub clipboard: Option<Counts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    pub sha256: String,
    /// The middle was left out.
    pub cut: bool,
}

/// A receipt for lists and exports. `Display` gives one safe line.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub id: ReceiptId,
    pub fingerprint: UntrustedText,
    pub run: UntrustedText,
    pub started_at: Timestamp,
    pub command: String,
    pub harness: Option<Promoted>,
    pub revision: Revision,
    /// How many files were laid over that revision.
    pub laid_over: usize,
    pub backend: BackendKind,
    pub toolchain: Option<Toolchain>,
    /// All thirteen controls passed.
    pub proven: bool,
    pub exit_code: u8,
    pub ending: String,
    pub files: Vec<Promoted>,
}

impl Receipt {
    pub fn summary(&self) -> Summary {
        Summary {
            id: self.id.clone(),
            fingerprint: self.fingerprint.clone(),
            run: self.run.clone(),
            started_at: self.started_at,
            command: show_command(&self.command),
            harness: self.harness.clone(),
            revision: self.revision.clone(),
            laid_over: self.overlay.len(),
            backend: self.proof.backend,
            toolchain: self.proof.toolchain.clone(),
            proven: self.proof.passes(),
            exit_code: self.exit_code,
            ending: self.ending(),
            files: self.files.clone(),
        }
    }

    /// "exit 0", "signal 9 (stopped)", "exit 1 (memory limit)".
    pub fn ending(&self) -> String {
        let status = match self.status {
            Status::Exited(code) => format!("exit {code}"),
            Status::Signalled(signal) => format!("signal {signal}"),
        };
        match self.ended_by {
            Some(limit) => format!("{status} ({limit} limit)"),
            None if self.stopped => format!("{status} (stopped)"),
            None => status,
        }
    }

    /// "3 paths changed in /src". `None` if it was read-only.
    pub fn changes_in_brief(&self) -> Option<String> {
        self.proof.writable.then(|| match self.changes.as_ref().map(|changes| changes.count) {
            None => "the changes in /src are unknown".into(),
            Some(0) => "nothing changed in /src".into(),
            Some(count) => format!("{} changed in /src", text::count(count, "path")),
        })
    }

    /// For a rerun: `flags`, with this receipt's settings wherever they choose none.
    pub fn choices(&self, flags: Choices) -> Choices {
        settings::from_receipt(self, flags)
    }
}

impl Summary {
    /// What was at `/src`. A laid-over file can replace one of the revision, so they are always named together.
    pub fn code(&self) -> String {
        match self.laid_over {
            0 => self.revision.to_string(),
            count => format!("{}, with {} laid over it", self.revision, text::count(count, "file")),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { id, ending, .. }, code) = (self, self.code());
        let (when, command) =
            (self.started_at.strftime("%Y-%m-%d %H:%M UTC"), text::shorten(&self.command, 200));
        write!(formatter, "{id}  {when}  {ending} at {code}: {command}")
    }
}
