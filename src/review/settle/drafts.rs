//! Stores the drafts that an agent has left, and runs them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::assignment::may_take_draft;
use crate::audit::run::Run;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text::{self, UntrustedText};
use crate::review::poc::{
    AgentNote, Poc, PocStore, Progress, Replace, Runner, Site, StoredPocs, Strength, Verdict, folder_name,
};
use crate::review::repro::ReceiptId;
use crate::sandbox::trial::Cancel;

const MAX_REASON_BYTES: u64 = 64 << 10;
const MAX_REASON_CHARACTERS: usize = 2000;

/// Where one lead stands after `settle`.
#[derive(Serialize)]
pub struct Outcome {
    pub fingerprint: UntrustedText,
    pub verdict: Option<Verdict>,
    pub strength: Option<Strength>,
    /// The verdict's.
    pub reason: Option<UntrustedText>,
    pub receipt: Option<ReceiptId>,
    pub agent_reason: Option<UntrustedText>,
    pub problem: Option<UntrustedText>,
}

pub fn outcomes(pocs: &StoredPocs, leads: &[UntrustedText]) -> Vec<Outcome> {
    let outcome = |lead: &UntrustedText| {
        let (receipt, note) =
            (pocs.states.get(lead).and_then(|it| it.current_verdict()), pocs.agent_notes.get(lead));
        Outcome {
            fingerprint: lead.clone(),
            verdict: receipt.map(|it| it.verdict),
            strength: receipt.map(|it| it.strength),
            reason: receipt.map(|it| it.reason.clone()),
            receipt: receipt.map(|it| it.id.clone()),
            agent_reason: note.and_then(|it| it.reason.clone()),
            problem: note.and_then(|it| it.problem.clone()),
        }
    };
    leads.iter().map(outcome).collect()
}

/// "3 reproduced, 1 invalid, 2 left open with a reason".
pub fn in_brief(outcomes: &[Outcome]) -> String {
    let mut counts = BTreeMap::new();
    for outcome in outcomes {
        let group = match (outcome.verdict, &outcome.agent_reason) {
            (Some(verdict), _) => (u8::from(!verdict.shows_the_fault()), verdict.to_string()),
            (None, Some(_)) => (2, "left open with a reason".into()),
            (None, None) => (3, "with no verdict".into()),
        };
        *counts.entry(group).or_insert(0) += 1;
    }
    Vec::from_iter(counts.iter().map(|((_, words), count)| format!("{count} {words}"))).join(", ")
}

/// Takes from `directory` only what belongs to `leads`. The agent must have ended. `on_progress` hears how many of
/// how many PoCs have run.
pub fn judge(
    (run, pocs, site): (&Run, &StoredPocs, &Site),
    directory: &Path,
    leads: &[UntrustedText],
    cancel: Cancel,
    on_progress: &(dyn Fn(usize, usize) + Sync),
) -> Result<()> {
    let store = site.store.as_ref().context("there is no place to store PoCs")?;
    let drafts = OpenDirectory::open(directory).with_context(|| text::path(directory))?;
    let (mut due, mut notes) = (Vec::new(), Vec::new());
    for lead in leads.iter().filter(|lead| run.record(lead).is_some()) {
        let digest = pocs.agent_notes.get(lead).and_then(|note| note.digest.clone());
        let (empty, reason) = (AgentNote::empty(lead.clone()), read_reason(&drafts, lead));
        let mut note = empty.clone();
        (note.digest, note.reason) = (digest, reason.as_ref().ok().cloned().flatten());
        let poc = store_draft(store, pocs, &directory.join(folder_name(lead)), lead);
        note.problem = poc.as_ref().err().or(reason.as_ref().err()).map(|error| format!("{error:#}").into());
        if let Ok(Some(poc)) = poc {
            note.digest = Some(poc.digest.clone());
            due.push(poc);
            notes.push(note.clone());
        }
        if note != empty {
            store.add_note(&note)?;
        }
    }
    if due.is_empty() {
        return Ok(());
    }
    on_progress(0, due.len());
    let done = AtomicUsize::new(0);
    let count = |progress: Progress| {
        if let Progress::Ran { .. } = progress {
            on_progress(done.fetch_add(1, Ordering::Relaxed) + 1, due.len());
        }
    };
    let results = Runner::new(site, cancel, &count).run(&due, &site.source(None)?);
    for (mut note, result) in notes.into_iter().zip(results) {
        if let Err(error) = result {
            note.problem = Some(format!("it could not be run: {error:#}").into());
            store.add_note(&note)?;
        }
    }
    Ok(())
}

/// `None` if there is no draft, or it has its verdict already.
fn store_draft(
    store: &PocStore,
    pocs: &StoredPocs,
    draft: &Path,
    lead: &UntrustedText,
) -> Result<Option<Poc>> {
    let Ok(found) = draft.symlink_metadata() else { return Ok(None) };
    ensure!(found.is_dir(), "{} is not a directory, and symlinks are not followed", text::path(draft));
    let poc = Poc::load(draft)?.naming(lead)?;
    let verdict = pocs.states.get(lead).and_then(|it| it.current_verdict());
    if verdict.is_some_and(|receipt| receipt.digest == poc.digest) {
        return Ok(None);
    }
    if !may_take_draft(pocs, lead) {
        bail!("the lead has another PoC by now, so the draft stays in {}", text::path(draft));
    }
    Poc::load(&store.add(&poc, lead, Replace::Always)?).map(Some)
}

fn read_reason(drafts: &OpenDirectory, lead: &UntrustedText) -> Result<Option<UntrustedText>> {
    let name = folder_name(lead) + ".reason";
    let reason = match drafts.read(&name, MAX_REASON_BYTES) {
        Err(ReadError::Missing) => return Ok(None),
        bytes => files::decode(bytes.with_context(|| format!("cannot read {name}"))?).text,
    };
    let reason = UntrustedText::from(text::shorten(reason.trim(), MAX_REASON_CHARACTERS).into_owned());
    Ok(Some(reason).filter(|it| !it.is_blank()))
}
