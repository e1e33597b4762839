//! `auditdeck receipts`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::Subcommand;
use serde::Serialize;

use super::{SandboxFlags, reproduce};
use crate::base::text::UntrustedText;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::cli::sandbox::launch;
use crate::review::export::json::PocReceiptJson;
use crate::review::repro::{self, At, Clearance, Comparison, Evidence, Receipt, ReceiptId, Subject, Summary};
use crate::review::session::{Session, find_fingerprint, find_record};
use crate::sandbox::Attachment;

#[derive(Subcommand)]
pub enum Receipts {
    /// List the receipts of a run's repository, newest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Only those of this finding
        #[arg(long)]
        fingerprint: Option<String>,
        /// Any run of the repository [default: the newest]
        run: Option<PathBuf>,
    },
    /// Print a receipt with its output
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The receipt
        id: ReceiptId,
    },
    /// Print what differs between two receipts, such as before and after a fix
    Compare {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// The earlier receipt
        old: ReceiptId,
        /// The later receipt
        new: ReceiptId,
    },
    /// Delete receipts; a decision that cites one keeps its id
    Delete {
        #[command(flatten)]
        consent: Consent,
        /// The receipts
        #[arg(required = true, value_name = "ID")]
        ids: Vec<ReceiptId>,
    },
    /// Show a receipt's command, ask, and run it again with its stored harness
    #[command(after_help = "Exits as `repro` does, or with 1 if the answer is no.")]
    Rerun {
        /// Which code to run against [default: as in the receipt]
        #[arg(long, ignore_case = true)]
        at: Option<At>,
        #[command(flatten)]
        consent: Consent,
        /// The receipt
        id: ReceiptId,
        #[command(flatten)]
        sandbox: Box<SandboxFlags>,
    },
}

#[derive(Serialize)]
struct List<'a> {
    receipts: Vec<Summary>,
    poc_receipts: Vec<PocReceiptJson<'a>>,
    problems: &'a [UntrustedText],
}

#[derive(Serialize)]
struct Shown<'a> {
    receipt: &'a Receipt,
    output: &'a UntrustedText,
    harness: Option<UntrustedText>,
    #[serde(rename = "files_folder")]
    files_directory: String,
}

pub fn receipts(session: &Session, command: Receipts) -> Result<ExitCode> {
    match command {
        Receipts::List { json, fingerprint, run } => {
            list(session, run.as_deref(), fingerprint.as_deref(), json)?
        }
        Receipts::Delete { consent, ids } => delete(session, ids, consent)?,
        Receipts::Show { json, id } if let Some(evidence) = session.poc_evidence(&id) => {
            let evidence = evidence?;
            if json { output::json(&evidence) } else { output::line(evidence.outline().plain()) }?;
        }
        Receipts::Show { json: false, id } => output::line(session.evidence(&id)?.outline().plain())?,
        Receipts::Show { json: true, id } => {
            let evidence = session.evidence(&id)?;
            let Evidence { receipt, output, files, .. } = &evidence;
            let (harness, files_directory) = (evidence.harness_text(), files.to_string_lossy().into());
            output::json(&Shown { receipt, output, harness, files_directory })?;
        }
        Receipts::Compare { json, old, new } => {
            let comparison = Comparison::of(&session.evidence(&old)?, &session.evidence(&new)?);
            if json { output::json(&comparison) } else { output::line(comparison.outline().plain()) }?;
        }
        Receipts::Rerun { at, consent, id, sandbox } => {
            let evidence = session.evidence(&id)?;
            ensure!(
                consent.is_possible(),
                "there is no terminal to ask on; pass --yes to run this:\n  {}",
                crate::base::quoting::show_command(&evidence.receipt.command)
            );
            let subject = Subject::of_receipt(session.chosen_target.as_deref(), &evidence)?;
            return Ok(launch::exit_code(rerun(subject, &evidence, at, *sandbox, consent)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(session: &Session, run: Option<&Path>, typed: Option<&str>, json: bool) -> Result<()> {
    let run = session.open(run)?;
    let decisions = crate::cli::decisions_or_warn(session, &run);
    session.archive(&decisions.repository)?;
    let whole = typed.map(|typed| match find_fingerprint(&run, &decisions, typed)? {
        Some(whole) => Ok(whole),
        None => find_record(&run, &decisions, typed).map(|record| record.fingerprint.clone()),
    });
    let whole = whole.transpose()?;
    let is_wanted = |record: Option<&_>| {
        whole
            .as_ref()
            .is_none_or(|whole| record.is_some_and(|it| decisions.aliases.names(whole).contains(it)))
    };
    let receipts = decisions.receipts.iter().filter(|it| is_wanted(Some(&it.fingerprint)));
    let receipts: Vec<_> = receipts.map(Receipt::summary).collect();
    let of_pocs = decisions.pocs.receipts.iter().filter(|it| is_wanted(it.fingerprint.as_ref()));
    let problems = &decisions.unreadable_receipts;
    problems.iter().for_each(output::notice);
    if json {
        return Ok(output::json(&List {
            receipts,
            poc_receipts: of_pocs.map(PocReceiptJson::of).collect(),
            problems,
        })?);
    }
    let of_pocs =
        of_pocs.map(|it| (it.started_at, format!("{it}  [{}]", it.fingerprint.as_ref().unwrap_or(&it.path))));
    let mut lines: Vec<_> = receipts
        .iter()
        .map(|it| (it.started_at, format!("{it}  [{}]", it.fingerprint)))
        .chain(of_pocs)
        .collect();
    lines.sort_by_key(|(started_at, _)| std::cmp::Reverse(*started_at));
    if lines.is_empty() {
        output::notice("no receipts; `auditdeck repro FINGERPRINT -- CMD` makes one");
    }
    Ok(lines.iter().try_for_each(|(_, line)| output::line(line))?)
}

/// Nothing is deleted unless every receipt is there.
fn delete(session: &Session, mut ids: Vec<ReceiptId>, consent: Consent) -> Result<()> {
    ids.sort();
    ids.dedup();
    ids.iter().try_for_each(|id| session.receipt_folder(id).map(drop))?;
    for id in &ids {
        let line = match session.poc_evidence(id) {
            Some(evidence) => evidence.map(|it| it.receipt.to_string()),
            None => session.evidence(id).map(|it| it.receipt.summary().to_string()),
        };
        output::line(format_args!("delete {}", line.unwrap_or_else(|_| format!("{id}, which is damaged"))))?;
    }
    consent.require("Go ahead?")?;
    ids.iter().try_for_each(|id| session.delete_receipt(id))
}

fn rerun(
    subject: Subject,
    evidence: &Evidence,
    at: Option<At>,
    flags: SandboxFlags,
    consent: Consent,
) -> Result<u8> {
    let (receipt, mut order) = (&evidence.receipt, evidence.order());
    flags.read_overlay(&mut order.inputs)?;
    let (at, attachment) = (at.unwrap_or(receipt.revision.at()), flags.options.attachment());
    // A shell or an editor that ran in a pane needs a terminal again.
    let was_terminal = receipt.proof.attachment == Attachment::Terminal;
    let attachment = if was_terminal { receipt.proof.attachment } else { attachment };
    let prepared = repro::prepare(subject, Some(at), receipt.choices(flags.choices()), attachment)?;
    if let Clearance::Refused(why) = &prepared.clearance {
        bail!("{}", why.raw());
    }
    let (place, command) = (prepared.outline().plain(), order.outline().plain());
    output::notice(format_args!("rerun of {} for {}\n{place}\n{command}", receipt.id, receipt.fingerprint));
    if prepared.clearance == Clearance::Ready && !consent.ask("run it?")? {
        output::notice("nothing was run");
        // As after any other no; 1 would pass for the command's own failure.
        return Ok(2);
    }
    // Without consent to weaker limits, the launch refuses and names the flag.
    reproduce(&prepared, order, None)
}
