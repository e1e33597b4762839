//! Prints the progress and the results of `poc run` and `poc verify`.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde::Serialize;

use crate::base::text::{self, UntrustedText};
use crate::cli::output;
use crate::review::poc::{
    FixOutcome, OracleKind, Poc, PocEvidence, Progress, Strength, Verdict, Verification,
};
use crate::review::repro::{ReceiptId, Revision};

/// Of each command's output in the deciding trial. The receipt has more.
const SHOWN_LINES: usize = 12;
const SHOWN_CHARACTERS: usize = 300;

/// One line on a terminal that counts the trials, and is erased at the end.
pub struct Meter {
    runs: usize,
    ended: AtomicUsize,
    is_shown: bool,
}

impl Meter {
    pub fn new(runs: usize) -> Self {
        Self { runs, ended: AtomicUsize::new(0), is_shown: io::stderr().is_terminal() }
    }

    pub fn show(&self, progress: &Progress) {
        match progress {
            Progress::Ran { .. } => drop(self.ended.fetch_add(1, Ordering::Relaxed)),
            Progress::Trials { done, all, .. } if self.is_shown => {
                let (run, runs) = ((self.ended.load(Ordering::Relaxed) + 1).min(self.runs), self.runs);
                let _ = write!(
                    io::stderr().lock(),
                    "\r{:<50}",
                    format!("run {run} of {runs}, trial {done} of {all}")
                );
            }
            Progress::Trials { .. } => {}
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr().lock(), "\r{:<50}\r", "");
        }
    }
}

#[derive(Serialize)]
struct Results<T> {
    pocs: Vec<T>,
}

#[derive(Serialize)]
struct RunResult<'a> {
    path: String,
    fingerprint: Option<&'a UntrustedText>,
    verdict: Verdict,
    /// `None` if no trial could be made.
    strength: Option<Strength>,
    reason: UntrustedText,
    receipt: Option<&'a ReceiptId>,
    oracle: OracleKind,
    revision: Option<&'a Revision>,
    /// What made the oracle fire in the deciding trial.
    sign: Option<&'a UntrustedText>,
    /// What the commands of the deciding trial printed.
    output: String,
    notes: &'a [UntrustedText],
}

#[derive(Serialize)]
struct FixResult<'a> {
    path: String,
    fingerprint: Option<&'a UntrustedText>,
    outcome: FixOutcome,
    reason: UntrustedText,
    before: RunResult<'a>,
    after: RunResult<'a>,
}

impl<'a> RunResult<'a> {
    fn of(poc: &'a Poc, result: Result<&'a PocEvidence, &anyhow::Error>) -> Self {
        let evidence = result.ok();
        let outputs = evidence.into_iter().flat_map(|it| it.deciding().2);
        Self {
            path: poc.path.to_string_lossy().into_owned(),
            fingerprint: poc.spec.fingerprint.as_ref(),
            verdict: evidence.map_or(Verdict::Inconclusive, |it| it.receipt.verdict),
            strength: evidence.map(|it| it.receipt.strength),
            reason: result.map_or_else(|error| format!("{error:#}").into(), |it| it.receipt.reason.clone()),
            receipt: evidence.filter(|it| it.folder.is_some()).map(|it| &it.receipt.id),
            oracle: poc.spec.oracle.kind(),
            revision: evidence.map(|it| &it.receipt.revision),
            sign: evidence.and_then(|it| it.deciding().1),
            output: outputs.map(|it| format!("{}\n{}\n", it.title(), it.text.raw().trim_end())).collect(),
            notes: evidence.map_or(&[], |it| &it.receipt.notes),
        }
    }
}

/// `has_run` says whether there are records to decide on.
pub fn runs(results: &[(&Poc, &Result<PocEvidence>)], is_json: bool, has_run: bool) -> Result<()> {
    warn(results.iter().filter_map(|(_, it)| it.as_ref().ok()));
    if is_json {
        let pocs = results.iter().map(|(poc, result)| RunResult::of(poc, result.as_ref())).collect();
        return Ok(output::json(&Results { pocs })?);
    }
    for (poc, result) in results {
        match result {
            Err(error) => output::line(format_args!("{}: inconclusive\n  {error:#}\n", poc.name()))?,
            Ok(evidence) => {
                let verdict = evidence.receipt.verdict;
                one_run(&poc.name(), evidence, results.len() == 1 || verdict != Verdict::NotReproduced)?;
                offer(poc, evidence, Some("reproduced").filter(|_| has_run && verdict.shows_the_fault()))?;
            }
        }
    }
    totals(results.iter().map(|(_, result)| Verdict::of(result).to_string()).collect())
}

pub fn verifications(results: &[(&Poc, &Result<Verification>)], is_json: bool, has_run: bool) -> Result<()> {
    warn(results.iter().filter_map(|(_, it)| it.as_ref().ok()).flat_map(|it| [&it.before, &it.after]));
    let rows = results.iter().map(|(poc, result)| FixResult {
        path: poc.path.to_string_lossy().into_owned(),
        fingerprint: poc.spec.fingerprint.as_ref(),
        outcome: result.as_ref().map_or(FixOutcome::Inconclusive, |it| it.outcome),
        reason: result.as_ref().map_or_else(|error| format!("{error:#}").into(), |it| it.reason.into()),
        before: RunResult::of(poc, result.as_ref().map(|it| &it.before)),
        after: RunResult::of(poc, result.as_ref().map(|it| &it.after)),
    });
    let rows: Vec<_> = rows.collect();
    if is_json {
        return Ok(output::json(&Results { pocs: rows })?);
    }
    for ((poc, result), row) in results.iter().zip(&rows) {
        output::line(format_args!("{}: {}\n  {}", poc.name(), row.outcome, row.reason))?;
        let Ok(Verification { outcome, before, after, .. }) = result else { continue };
        one_run("before", before, before.receipt.verdict != Verdict::Reproduced)?;
        one_run("after", after, after.receipt.verdict != Verdict::NotReproduced)?;
        offer(poc, after, Some("fixed").filter(|_| has_run && *outcome == FixOutcome::Fixed))?;
    }
    totals(rows.iter().map(|it| it.outcome.to_string()).collect())
}

/// Each note and warning once, however many PoCs have it.
fn warn<'a>(all: impl Iterator<Item = &'a PocEvidence>) {
    let lines = all.flat_map(|PocEvidence { receipt, .. }| {
        receipt
            .notes
            .iter()
            .map(ToString::to_string)
            .chain(receipt.proof.warnings.iter().map(ToString::to_string))
    });
    lines.collect::<BTreeSet<_>>().iter().for_each(output::notice);
}

fn one_run(label: &str, evidence: &PocEvidence, shows_output: bool) -> Result<()> {
    let receipt = &evidence.receipt;
    let stored = evidence.folder.as_ref().map(|_| format!("; receipt {}", receipt.id)).unwrap_or_default();
    output::line(format_args!("{label}: {} ({})\n  {}", receipt.verdict, receipt.strength, receipt.reason))?;
    output::line(format_args!("  at {}{stored}", receipt.place()))?;
    let (trial, sign, outputs) = evidence.deciding();
    if !shows_output {
        return Ok(());
    }
    output::line(format_args!(
        "  decided by {trial}{}",
        sign.map(|it| format!(", which fired on: {it}")).unwrap_or_default()
    ))?;
    for printed in outputs {
        output::line(format_args!("    {}", printed.title()))?;
        let lines: Vec<_> = printed.text.raw().lines().collect();
        let skipped = lines.len().saturating_sub(SHOWN_LINES);
        if skipped > 0 {
            output::line(format_args!("    | [{} before these]", text::count(skipped, "line")))?;
        }
        for line in &lines[skipped..] {
            let line = line.replace('\t', "    ");
            output::line(format_args!("    | {}", text::one_line(&text::shorten(&line, SHOWN_CHARACTERS))))?;
        }
    }
    Ok(())
}

/// A verdict decides nothing, so this only says how to.
fn offer(poc: &Poc, evidence: &PocEvidence, state: Option<&str>) -> Result<()> {
    if let (Some(state), Some(fingerprint), Some(_)) = (state, &poc.spec.fingerprint, &evidence.folder) {
        let (fingerprint, id) = (shell_words::quote(fingerprint.raw()), &evidence.receipt.id);
        output::line(format_args!(
            "  if you agree: auditdeck triage set {} {state} --receipt {id}",
            text::one_line(&fingerprint)
        ))?;
    }
    Ok(output::line("")?)
}

fn totals(results: Vec<String>) -> Result<()> {
    let kinds: BTreeSet<_> = results.iter().collect();
    let counts =
        kinds.iter().map(|kind| format!("{} {kind}", results.iter().filter(|it| it == kind).count()));
    if results.len() > 1 {
        output::line(Vec::from_iter(counts).join(", "))?;
    }
    Ok(())
}
