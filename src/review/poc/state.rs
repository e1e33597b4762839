//! What the stored PoCs and their receipts say of each record.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::agent_note::AgentNote;
use super::folder::Poc;
use super::receipt::{PocReceipt, Purpose};
use super::store::PocStore;
use super::verdict::Verdict;
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;
use crate::review::aliases::{Aliases, ByRecord};
use crate::review::repro::ReceiptId;

/// All that is stored of one repository's PoCs.
#[derive(Debug, Default, PartialEq)]
pub struct StoredPocs {
    /// For each record that has a PoC or a receipt of one.
    pub states: BTreeMap<UntrustedText, PocState>,
    /// Newest first.
    pub receipts: ByRecord<PocReceipt>,
    /// Why each of the others cannot be read.
    pub unreadable_receipts: Vec<UntrustedText>,
    pub agent_notes: BTreeMap<UntrustedText, AgentNote>,
}

/// What is known of one record's PoC.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PocState {
    /// The stored PoC's folder. `None` if it has only receipts.
    pub folder: Option<PathBuf>,
    /// The stored PoC's digest, or why it cannot be read.
    pub digest: Option<Result<String, UntrustedText>>,
    /// The digests that the same PoC has under the finding's other fingerprints.
    other_digests: Vec<String>,
    /// The newest run on the code that the open run audited, else on the code that another run audited, else the
    /// newest that was not the check of a fix.
    pub verdict: Option<PocReceipt>,
    /// The later half of the newest check of a fix.
    pub fix: Option<PocReceipt>,
}

impl PocState {
    /// Whether the stored PoC has been edited since this receipt.
    pub fn is_outdated(&self, receipt: &PocReceipt) -> bool {
        self.digest.as_ref().is_some_and(|digest| digest.as_ref() != Ok(&receipt.digest))
            && !self.other_digests.contains(&receipt.digest)
    }

    /// The verdict, unless it is out of date.
    pub fn current_verdict(&self) -> Option<&PocReceipt> {
        self.verdict.as_ref().filter(|receipt| !self.is_outdated(receipt))
    }

    pub fn current_fix(&self) -> Option<&PocReceipt> {
        self.fix.as_ref().filter(|receipt| !self.is_outdated(receipt))
    }
}

impl PocReceipt {
    /// Whether it was made for an audit of other code than `audited`, as far as can be told.
    pub fn is_of_another_commit(&self, audited: Option<&Commit>) -> bool {
        self.audited_commit.as_ref().zip(audited).is_some_and(|(own, audited)| !own.is(audited))
    }
}

impl StoredPocs {
    /// Has a state for each of `records` that has a PoC, and for each record that has a receipt.
    pub fn read<'a>(
        store: &PocStore,
        records: impl IntoIterator<Item = &'a UntrustedText>,
        aliases: &Aliases,
        audited: Option<&Commit>,
    ) -> Self {
        let ((receipts, mut unreadable_receipts), (agent_notes, unreadable_notes)) =
            (store.receipts(), store.notes());
        unreadable_receipts.extend(unreadable_notes);
        let receipts = ByRecord::new(receipts, aliases, |receipt| receipt.fingerprint.as_ref());
        let has_pocs = !store.folders().is_empty();
        let state = |fingerprint: &UntrustedText| {
            let folder = has_pocs.then(|| store.find(fingerprint)).flatten();
            let digest = folder
                .as_deref()
                .map(|it| Poc::load(it).map(|it| it.digest).map_err(|it| format!("{it:#}").into()));
            let twin = |other: &UntrustedText| {
                let poc = Poc::load(&store.find(other)?).ok()?;
                (Some(Ok(poc.naming(fingerprint).ok()?.digest)) == digest).then_some(poc.digest)
            };
            let other_digests = aliases.others(fingerprint).filter_map(twin).collect();
            let is_fix = |it: &&PocReceipt| matches!(it.purpose, Purpose::AfterFix { .. });
            let runs = receipts.of(fingerprint).filter(|it| !is_fix(it) && it.patch.is_none());
            let verdict = runs.min_by_key(|it| (!it.is_at_audited_code(), it.is_of_another_commit(audited)));
            let fix = receipts.of(fingerprint).find(is_fix);
            PocState { folder, digest, other_digests, verdict: verdict.cloned(), fix: fix.cloned() }
        };
        let mut states = BTreeMap::new();
        let mut add = |fingerprint: &UntrustedText| {
            states.entry(fingerprint.clone()).or_insert_with(|| state(fingerprint));
        };
        records.into_iter().filter(|_| has_pocs || !receipts.is_empty()).for_each(&mut add);
        let of_receipts = receipts.iter().filter_map(|receipt| receipt.fingerprint.as_ref());
        of_receipts.flat_map(|fingerprint| aliases.names(fingerprint)).for_each(&mut add);
        states.retain(|_, state| *state != PocState::default());
        Self { states, receipts, unreadable_receipts, agent_notes }
    }

    pub fn receipt(&self, id: &ReceiptId) -> Option<&PocReceipt> {
        self.receipts.iter().find(|receipt| receipt.id == *id)
    }

    pub fn has_poc(&self, record: &UntrustedText) -> bool {
        self.states.get(record).is_some_and(|state| state.folder.is_some())
    }

    /// Whether the record's PoC is as a coding agent drafted it.
    pub fn is_agents_draft(&self, record: &UntrustedText) -> bool {
        let drafted = self.agent_notes.get(record).and_then(|note| note.digest.clone());
        drafted.is_some_and(|digest| self.states.get(record).is_some_and(|it| it.digest == Some(Ok(digest))))
    }

    /// Whether the PoC of `record` has been edited since this receipt.
    pub fn is_outdated(&self, record: &UntrustedText, receipt: &PocReceipt) -> bool {
        self.states.get(record).is_some_and(|state| state.is_outdated(receipt))
    }

    /// The receipt that speaks against calling the record fixed: the fault showed, and has not been seen to go.
    pub fn against_fixed(&self, record: &UntrustedText) -> Option<&PocReceipt> {
        let is_clear =
            |it: &&PocReceipt| it.verdict.shows_the_fault() || it.verdict == Verdict::NotReproduced;
        let clear = || self.receipts.of(record).filter(is_clear);
        let newest = clear().find(|receipt| !receipt.is_at_audited_code()).or_else(|| clear().next());
        newest.filter(|receipt| receipt.verdict.shows_the_fault())
    }
}
