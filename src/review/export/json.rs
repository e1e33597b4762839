//! Records with their decisions, as JSON. `show`, `triage list` and `export` share these shapes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Export;
use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::{Finding, Severity};
use crate::audit::run::status::Status;
use crate::base::text::{self, UntrustedText};
use crate::review::poc::{self, OracleKind, PocReceipt, Purpose, Strength};
use crate::review::repro::{Receipt, ReceiptId, Revision, Summary};
use crate::review::standing::{Standing, Tally};
use crate::review::triage::basis::Staleness;
use crate::review::triage::entry::{Entry, State};
use crate::review::triage::{Decision, Decisions, Past};

/// The version of every JSON document. Fields may be added without raising it.
const SCHEMA: u32 = 1;

/// `body`, which must be a struct, with the `schema` field first.
pub fn versioned(body: impl Serialize) -> impl Serialize {
    #[derive(Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        body: T,
    }
    Versioned { schema: SCHEMA, body }
}

#[derive(Serialize)]
pub struct DecisionJson<'a> {
    state: State,
    note: &'a Option<UntrustedText>,
    stale: bool,
    stale_because: &'a [Staleness],
    operator_priority: Option<Severity>,
    assignee: &'a Option<UntrustedText>,
    /// The owner has been asked, and has not answered since.
    waiting: bool,
    /// The owner's answer is newer than the decision.
    answered: bool,
    cleared_blockers: &'a BTreeSet<UntrustedText>,
    answers: &'a BTreeMap<UntrustedText, UntrustedText>,
    corrected_kinds: &'a BTreeMap<UntrustedText, BlockerKind>,
    /// The entries that contradict each other. `state` is the stricter.
    conflict: &'a [Entry],
    history: &'a [Past],
}

#[derive(Serialize)]
pub struct RecordJson<'a> {
    #[serde(flatten)]
    record: &'a Finding,
    /// Null while the store cannot be read, like `decision`.
    standing: Option<Standing>,
    /// The run of its PoC that counts. Null if there is none, or the PoC has been edited since.
    poc: Option<PocReceiptJson<'a>>,
    /// Fingerprints that other runs have for this finding.
    other_fingerprints: Vec<&'a UntrustedText>,
    decision: Option<DecisionJson<'a>>,
    receipts: Vec<Summary>,
    poc_receipts: Vec<PocReceiptJson<'a>>,
    /// For a reproduced finding that this run does not have, the last run that had it.
    not_rechecked_since: Option<&'a UntrustedText>,
}

/// A run of a PoC, for lists. It has none of the PoC's commands or output, which may hold a payload.
#[derive(Serialize)]
pub struct PocReceiptJson<'a> {
    id: &'a ReceiptId,
    fingerprint: &'a Option<UntrustedText>,
    started_at: jiff::Timestamp,
    revision: &'a Revision,
    patched: bool,
    purpose: &'a Purpose,
    oracle: OracleKind,
    verdict: poc::Verdict,
    strength: Strength,
}

impl<'a> PocReceiptJson<'a> {
    pub fn of(receipt: &'a PocReceipt) -> Self {
        let &PocReceipt { started_at, oracle, verdict, strength, .. } = receipt;
        let PocReceipt { id, fingerprint, revision, patch, purpose, .. } = receipt;
        Self {
            id,
            fingerprint,
            started_at,
            revision,
            patched: patch.is_some(),
            purpose,
            oracle,
            verdict,
            strength,
        }
    }
}

impl<'a> DecisionJson<'a> {
    pub fn of(decision: &'a Decision) -> Self {
        Self {
            state: decision.state,
            note: &decision.note,
            stale: decision.is_stale(),
            stale_because: &decision.stale,
            operator_priority: decision.priority,
            assignee: &decision.assignee,
            waiting: decision.is_waiting(),
            answered: decision.is_answered,
            cleared_blockers: &decision.cleared,
            answers: &decision.answers,
            corrected_kinds: &decision.kinds,
            conflict: &decision.conflict,
            history: &decision.history,
        }
    }
}

impl<'a> RecordJson<'a> {
    pub fn of(record: &'a Finding, decisions: &'a Decisions) -> Self {
        let decision =
            decisions.state(&record.fingerprint).map(|_| DecisionJson::of(decisions.of(&record.fingerprint)));
        let assessment = decisions.assess(record);
        Self {
            record,
            standing: assessment.standing,
            poc: assessment.poc_receipt().map(PocReceiptJson::of),
            other_fingerprints: decisions.aliases.others(&record.fingerprint).collect(),
            decision,
            receipts: decisions.receipts_of(&record.fingerprint).map(Receipt::summary).collect(),
            poc_receipts: decisions.poc_receipts_of(&record.fingerprint).map(PocReceiptJson::of).collect(),
            not_rechecked_since: decisions.carried.get(&record.fingerprint).map(|carried| &carried.since),
        }
    }
}

pub fn write(export: &Export) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Body<'a> {
        #[serde(flatten)]
        status: Status,
        /// Of `records`.
        standings: Option<Tally>,
        records: Vec<RecordJson<'a>>,
    }
    let (records, decisions) = (export.records(), export.decisions);
    let findings = Vec::from_iter(records.iter().map(|record| decisions.assess(record)));
    let standings = Tally::of(&findings).filter(|_| decisions.unavailable.is_none());
    let records = records.into_iter().map(|record| RecordJson::of(record, decisions)).collect();
    pretty(&versioned(Body { status: Status::of(export.run), standings, records }))
}

pub fn pretty(document: &impl Serialize) -> serde_json::Result<String> {
    Ok(text::inert_json(&serde_json::to_string_pretty(document)?) + "\n")
}
