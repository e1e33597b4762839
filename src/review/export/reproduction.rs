//! The one reproduction that an export offers as evidence of a finding. No other attempt is passed on.

use anyhow::{Context, Result, ensure};

use super::Export;
use crate::base::outline::{Outline, Part};
use crate::base::quoting::show_command;
use crate::base::text;
use crate::review::outline::Payloads;
use crate::review::poc::{Facts, Poc, PocEvidence, PocStore};
use crate::review::repro::{Evidence, ReceiptId};
use crate::review::standing::Assessment;
use crate::review::triage::entry::{Act, State};
use crate::sandbox::Proof;

pub enum Reproduction {
    /// With the PoC as it was when it ran.
    Poc(Box<PocEvidence>, Box<Poc>),
    /// A command's exit status proves nothing, so this is one on which the operator decided `reproduced`.
    Harness(Box<Evidence>),
}

impl Reproduction {
    /// A receipt that cannot be read becomes a remark.
    pub fn of(finding: &Assessment, export: &Export, remarks: &mut Vec<String>) -> Option<Self> {
        let read = Self::read(export.session?.data.as_deref(), receipt_of(finding)?);
        let name = &finding.record.fingerprint;
        read.inspect_err(|why| remarks.push(format!("{name} goes out without its evidence: {why:#}"))).ok()?
    }

    fn read(data: Option<&std::path::Path>, id: &ReceiptId) -> Result<Option<Self>> {
        let Some(folder) = PocStore::locate(data, id) else {
            return Ok(Some(Self::Harness(Evidence::read(data, id)?.into())));
        };
        let evidence = PocStore::evidence(&folder)?;
        let poc = PocStore::poc_of_receipt(&folder).context("its PoC is damaged")?;
        ensure!(poc.digest == evidence.receipt.digest, "the PoC in {} has changed", text::path(&folder));
        Ok(evidence.receipt.verdict.shows_the_fault().then(|| Self::Poc(evidence.into(), poc.into())))
    }

    pub fn sandbox(&self) -> &Proof {
        match self {
            Self::Poc(evidence, _) => &evidence.receipt.proof,
            Self::Harness(evidence) => &evidence.receipt.proof,
        }
    }

    /// The code that it ran on: "the audited commit 4f2a91c".
    pub fn place(&self) -> String {
        match self {
            Self::Poc(evidence, _) => evidence.receipt.place(),
            Self::Harness(evidence) => evidence.receipt.summary().code(),
        }
    }

    /// What happened. Commands and their output count as payloads.
    pub fn outline(&self, payloads: Payloads) -> Outline {
        let mut outline = Outline::default();
        let started_at = match self {
            Self::Poc(evidence, _) => {
                let receipt = &evidence.receipt;
                outline.optional("Claim", Some(receipt.claim.clone()).filter(|it| !it.is_blank()));
                outline.field("PoC", format!("{}: {}", receipt.verdict, receipt.reason.raw()));
                outline.field("Strength", format!("{}: {}", receipt.strength, receipt.strength.meaning()));
                receipt.started_at
            }
            Self::Harness(evidence) => {
                let ending = evidence.receipt.ending();
                outline.field(
                    "Harness",
                    format!("{ending}. The operator read its output, and decided reproduced."),
                );
                evidence.receipt.started_at
            }
        };
        outline.field("Ran", format!("{} on {}", started_at.strftime("%Y-%m-%d %H:%M UTC"), self.place()));
        if payloads == Payloads::Shown {
            outline.0.push(Part::Code(self.deciding_output().trim_end().into()));
        }
        outline
    }

    /// Whether the oracle fired in each of a PoC's trials.
    pub fn trials(&self) -> Outline {
        let mut outline = Outline::default();
        if let Self::Poc(evidence, _) = self {
            let trial = |facts: &Facts| format!("{}: {}", facts.name(), facts.result());
            outline.field("Trials", Vec::from_iter(evidence.receipt.trials.iter().map(trial)).join("\n"));
        }
        outline
    }

    fn deciding_output(&self) -> String {
        match self {
            Self::Poc(evidence, _) => {
                evidence.deciding().2.iter().map(|it| titled(&it.title(), it.text.raw())).collect()
            }
            Self::Harness(evidence) => {
                titled(&show_command(&evidence.receipt.command), evidence.output.raw())
            }
        }
    }

    /// All that was printed, as safe text. A PoC's starts with the trial that decided its verdict.
    pub fn output(&self) -> String {
        let Self::Poc(evidence, _) = self else { return self.deciding_output() };
        let (receipt, outputs) = (&evidence.receipt, &evidence.outputs);
        let mut trials = Vec::from_iter(receipt.trials.iter().zip(&outputs.trials).enumerate());
        trials.sort_by_key(|(index, _)| Some(*index) != receipt.deciding);
        let mut text = String::new();
        for (_, (facts, phases)) in trials {
            text += &format!("=== {}: {}\n", facts.name(), text::one_line(&facts.result()));
            text.extend(facts.sign.iter().map(|sign| format!("fired on: {sign}\n")));
            text.extend(phases.iter().map(|it| titled(&it.title(), it.text.raw())).chain(["\n".into()]));
        }
        text.extend(outputs.build.iter().map(|it| titled(&it.title(), it.text.raw())));
        text
    }
}

fn titled(title: &str, output: &str) -> String {
    format!("--- {title}\n{}", text::visible(output).trim_end()).trim_end().to_owned() + "\n"
}

/// The PoC's run that showed the fault, else the receipt that the last decision `reproduced` cites.
fn receipt_of<'a>(finding: &Assessment<'a>) -> Option<&'a ReceiptId> {
    // A fix or an acceptance leaves that decision true. Any other takes it back.
    let mut acts = finding.decision.counted_entries().map(|entry| &entry.act);
    let decided =
        acts.find(|act| act.state().is_some_and(|it| ![State::Fixed, State::Accepted].contains(&it)));
    let cited = match decided {
        Some(Act::Decide { state: State::Reproduced, receipt, .. }) => receipt.as_ref(),
        _ => None,
    };
    finding.proof().map(|receipt| &receipt.id).or(cited)
}
