//! What a coding agent left for a lead under `settle`. It never changes a verdict or a standing.

use serde::{Deserialize, Serialize};

use crate::base::text::UntrustedText;

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentNote {
    pub(super) format: u32,
    pub fingerprint: UntrustedText,
    /// The digest of the PoC that was stored from its draft.
    pub digest: Option<String>,
    /// Its own words on why no local run can settle the lead.
    pub reason: Option<UntrustedText>,
    /// Why its draft was not stored, or could not be run.
    pub problem: Option<UntrustedText>,
}

impl AgentNote {
    pub fn empty(fingerprint: UntrustedText) -> Self {
        Self { format: FORMAT, fingerprint, digest: None, reason: None, problem: None }
    }
}
