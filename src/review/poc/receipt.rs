//! What is stored of one run of a PoC.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::oracle::OracleKind;
use super::verdict::{Facts, FixOutcome, Strength, Verdict};
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;
use crate::review::repro::{ReceiptId, Revision};
use crate::sandbox::Proof;
use crate::sandbox::trial::Phase;

pub const FORMAT: u32 = 1;

/// Of a long output, this much of the start and of the end is stored. The oracle has read all of it.
const KEPT_BYTES: usize = 8 << 10;

/// `receipt.json`. The outputs, the PoC's files and any patch lie beside it, so that a listing stays cheap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PocReceipt {
    pub format: u32,
    pub id: ReceiptId,
    pub fingerprint: Option<UntrustedText>,
    pub claim: UntrustedText,
    /// Where the PoC's folder was.
    pub path: UntrustedText,
    /// [`super::Poc::digest`].
    pub digest: String,
    pub run: Option<UntrustedText>,
    pub target: PathBuf,
    pub audited_commit: Option<Commit>,
    pub revision: Revision,
    /// The SHA-256 of the patch that was applied to the revision.
    pub patch: Option<String>,
    pub purpose: Purpose,
    pub notes: Vec<UntrustedText>,
    pub oracle: OracleKind,
    pub verdict: Verdict,
    pub strength: Strength,
    pub reason: UntrustedText,
    /// The index in `trials` of the one that decided the verdict. `None` if the build did.
    pub deciding: Option<usize>,
    pub trials: Vec<Facts>,
    pub proof: Proof,
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    Run,
    BeforeFix,
    AfterFix { before: ReceiptId, outcome: FixOutcome },
}

/// `outputs.json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    pub build: Option<Output>,
    /// The phases of each trial, in the receipt's order.
    pub trials: Vec<Vec<Output>>,
}

/// One command's part in a trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The command's name in `poc.toml`.
    pub name: UntrustedText,
    /// `None` if it was still running when the trial ended.
    pub exit_code: Option<u8>,
    pub elapsed_ms: u64,
    pub text: UntrustedText,
}

/// A receipt with its outputs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PocEvidence {
    pub receipt: PocReceipt,
    pub outputs: Outputs,
    /// Holds `poc/`, and `patch.diff` if there was one. `None` if the receipt was not stored.
    pub folder: Option<PathBuf>,
}

impl Output {
    pub(super) fn of(name: &str, phase: &Phase) -> Self {
        let all = String::from_utf8_lossy(&phase.output);
        let (head, tail) = (
            all.floor_char_boundary(KEPT_BYTES),
            all.ceil_char_boundary(all.len().saturating_sub(KEPT_BYTES)),
        );
        let text = match tail.checked_sub(head).filter(|left_out| *left_out > 0) {
            Some(left_out) => format!("{}\n[{left_out} bytes left out]\n{}", &all[..head], &all[tail..]),
            None => all.into_owned(),
        };
        let (exit_code, elapsed_ms) = (phase.status.map(|it| it.code()), phase.elapsed.as_millis() as u64);
        Self { name: name.into(), exit_code, elapsed_ms, text: text.into() }
    }
}

impl PocReceipt {
    /// Whether it ran on the code that was audited, as far as can be told.
    pub fn is_at_audited_code(&self) -> bool {
        let is_audited = |commit: &Commit| {
            self.audited_commit
                .as_ref()
                .is_some_and(|audited| commit.to_string().starts_with(&audited.to_string()))
        };
        self.patch.is_none()
            && match &self.revision {
                Revision::Commit { commit } => is_audited(commit),
                Revision::Worktree { commit, dirty } => {
                    *dirty == Some(false) && commit.as_ref().is_some_and(is_audited)
                }
            }
    }

    /// "the audited commit 1a2b3c4, with a patch".
    pub fn place(&self) -> String {
        let unpatched = Self { patch: None, ..self.clone() };
        let revision = match &self.revision {
            Revision::Commit { commit } if !unpatched.is_at_audited_code() => {
                format!("the commit {}", commit.short())
            }
            revision => revision.to_string(),
        };
        if self.patch.is_some() { revision + ", with a patch" } else { revision }
    }
}
