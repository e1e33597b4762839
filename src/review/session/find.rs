//! Which record the user means by a fingerprint, or by a part of one.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};

use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::base::text::{self, UntrustedText};
use crate::review::triage::Decisions;

const MAX_LISTED: usize = 10;

/// The whole fingerprint that `typed` is, or is a part of. `None` if there is none.
///
/// A whole fingerprint always means itself, even one that only a decision or a receipt still has, so that a script
/// never reaches another record by it. A part is looked for among the records first.
pub fn find_fingerprint(run: &Run, decisions: &Decisions, typed: &str) -> Result<Option<UntrustedText>> {
    let records = || decisions.records(run).map(|record| &record.fingerprint);
    let others = || {
        let of_pocs = decisions.pocs.receipts.iter().filter_map(|it| it.fingerprint.as_ref());
        let of_receipts = decisions.receipts.iter().map(|it| &it.fingerprint).chain(of_pocs);
        run.candidates.iter().chain(decisions.by_fingerprint.keys()).chain(of_receipts)
    };
    if let Some(whole) = records().chain(others()).find(|it| it.raw() == typed) {
        return Ok(Some(whole.clone()));
    }
    find_among(run, records(), typed)?.map_or_else(|| find_among(run, others(), typed), |it| Ok(Some(it)))
}

/// The one of `known` that `typed` is, or else is a part of.
pub fn find_among<'a>(
    run: &Run,
    known: impl Iterator<Item = &'a UntrustedText>,
    typed: &str,
) -> Result<Option<UntrustedText>> {
    let mut matches: BTreeSet<_> =
        known.filter(|it| !typed.trim().is_empty() && it.raw().contains(typed)).collect();
    if let Some(whole) = matches.get(&UntrustedText::from(typed)) {
        return Ok(Some((*whole).clone()));
    }
    if matches.len() > 1 {
        let listed: String = matches.iter().take(MAX_LISTED).map(|it| format!("\n  {it}")).collect();
        let more = matches.len().saturating_sub(MAX_LISTED);
        let more = if more > 0 { format!("\n  and {more} more") } else { String::new() };
        bail!(
            "{}: \"{}\" is a part of {} fingerprints:{listed}{more}",
            run.name(),
            text::one_line(typed),
            matches.len()
        );
    }
    Ok(matches.pop_first().cloned())
}

/// The record that the user named, or an error that suggests the nearest.
pub fn find_record<'a>(run: &'a Run, decisions: &'a Decisions, typed: &str) -> Result<&'a Finding> {
    let fingerprint = find_fingerprint(run, decisions, typed)?.unwrap_or_else(|| typed.into());
    exact_record(run, decisions, &fingerprint)
}

/// For a fingerprint that the user did not type. If its record is gone, it must not pass for a part of another.
pub fn exact_record<'a>(
    run: &'a Run,
    decisions: &'a Decisions,
    fingerprint: &UntrustedText,
) -> Result<&'a Finding> {
    decisions.record(run, fingerprint).ok_or_else(|| {
        let cause = match run.findings() {
            _ if run.candidates.contains(fingerprint) => {
                format!("\"{fingerprint}\" is only a candidate in the ledger, and has no record")
            }
            Some(all) => text::unknown(
                "fingerprint",
                fingerprint.raw(),
                all.records.iter().map(|it| it.fingerprint.raw()),
            ),
            None => run.why_no(FINDINGS),
        };
        anyhow!("{}: {cause}", run.name())
    })
}
