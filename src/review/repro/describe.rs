//! Launches, receipts and comparisons laid out for people.

use std::path::Path;

use serde::Serialize;

use super::{Clearance, Evidence, Order, Prepared, Receipt, Summary, diff};
use crate::base::outline::{Outline, Part};
use crate::base::quoting;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::{Changes, Promoted, Proof, Toolchain};

impl Order {
    /// The exact words, and what goes into and comes out of `/scratch`.
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        outline.field("Command", quoting::exact_command(&self.command));
        outline.optional(
            "In /scratch",
            joined(self.inputs.all().map(|input| text::one_line(&input.name).into())),
        );
        let laid_over = self.inputs.overlay.files.iter().map(|(input, _)| text::one_line(&input.name).into());
        outline.optional("Over /src", joined(laid_over));
        outline.optional("Keep", joined(self.keep.iter().cloned()));
        outline
    }
}

impl Prepared {
    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        match &self.clearance {
            Clearance::Ready => {}
            Clearance::NeedsConsent => {
                outline.warning("Some limits are weaker here. A launch needs your consent.")
            }
            Clearance::Refused(why) => outline.warning(format!("Nothing can run: {}", why.raw())),
        }
        outline.field("Target", target(&self.subject.target.root, self.proof()));
        let only = if self.checkout.is_some() { ", committed files only" } else { "" };
        outline.field("Revision", format!("{}{only}", self.revision));
        outline.optional("Services", services(&self.services));
        outline.then(sandbox(self.proof(), &self.notes)).then(controls(self.proof()))
    }
}

impl Evidence {
    pub fn outline(&self) -> Outline {
        let (receipt, mut outline) = (&self.receipt, Outline::default());
        outline.field("Receipt", receipt.id.to_string());
        outline.field("Finding", format!("{} in {}", receipt.fingerprint, receipt.run));
        outline.field("Command", quoting::exact_command(&receipt.command));
        outline.field("Status", receipt.ending());
        outline.optional("Limits reached", joined(receipt.limits_reached.iter().map(ToString::to_string)));
        let started = receipt.started_at.strftime("%Y-%m-%d %H:%M:%S UTC");
        outline.field("Time", format!("{started}, for {:.1} s", receipt.elapsed_ms as f64 / 1000.0));
        outline.field("Target", target(&receipt.target, &receipt.proof));
        outline.field("Revision", receipt.summary().code());
        outline.optional("Services", services(&receipt.services));
        outline.optional("Changes", receipt.changes_in_brief());
        let clipboard = receipt.clipboard.map(|it| {
            format!(
                "{} applied, {} held, {} expired, {} dropped",
                it.applied, it.held, it.expired, it.dropped
            )
        });
        outline.optional("Clipboard writes", clipboard);
        let mut outline = outline.then(sandbox(&receipt.proof, &receipt.notes));
        outline.heading(if receipt.output.cut { "Output, without its middle" } else { "Output" });
        outline.0.push(if self.output.is_blank() {
            Part::Text("None.".into())
        } else {
            code(self.output.raw())
        });
        outline.section("Kept files", |section| {
            section.optional("In", receipt.files.first().map(|_| text::path(&self.files)));
            receipt.files.iter().for_each(|it| section.text(file(it)));
            for refused in &receipt.refused {
                section.warning(format!(
                    "{} was not kept: {}",
                    text::one_line(&refused.name),
                    refused.reason
                ));
            }
        });
        outline.section("Changed in /src", |section| {
            section.0.extend(changed_paths(receipt).map(|it| code(&it)))
        });
        outline.section("Laid over /src", |section| {
            receipt.overlay.iter().for_each(|it| section.text(file(&it.file)));
        });
        outline.section("Harness", |section| {
            receipt.harness.iter().for_each(|it| section.text(file(it)));
            section.0.extend(self.harness_text().map(|it| code(it.raw())));
        });
        outline.section("Payloads", |section| receipt.payloads.iter().for_each(|it| section.text(file(it))));
        outline.then(controls(&receipt.proof))
    }
}

/// How two receipts differ.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub old: Summary,
    pub new: Summary,
    pub differences: Vec<Difference>,
    pub harness_diff: Vec<String>,
    pub output_diff: Vec<String>,
    /// An output lacks its middle, which is therefore not compared.
    pub output_cut: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub field: &'static str,
    pub old: String,
    pub new: String,
}

impl Comparison {
    pub fn of(old: &Evidence, new: &Evidence) -> Self {
        let pairs = compared_fields(&old.receipt).into_iter().zip(compared_fields(&new.receipt));
        let differing = pairs.filter(|(old, new)| old != new);
        let harness = |evidence: &Evidence| evidence.harness_text().unwrap_or_default();
        Self {
            old: old.receipt.summary(),
            new: new.receipt.summary(),
            differences: differing.map(|((field, old), (_, new))| Difference { field, old, new }).collect(),
            harness_diff: diff::lines(harness(old).raw(), harness(new).raw()),
            output_diff: diff::lines(old.output.raw(), new.output.raw()),
            output_cut: old.receipt.output.cut || new.receipt.output.cut,
        }
    }

    pub fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        outline.field("Old", self.old.to_string());
        outline.field("New", self.new.to_string());
        outline.section("Differences", |section| {
            for Difference { field, old, new } in &self.differences {
                section.item(*field, format!("- {old}\n+ {new}"));
            }
        });
        let diff = |lines: &[String]| (!lines.is_empty()).then(|| code(&lines.join("\n")));
        outline.section("Harness", |section| section.0.extend(diff(&self.harness_diff)));
        outline.heading("Output");
        outline.0.push(diff(&self.output_diff).unwrap_or(Part::Text("No line differs.".into())));
        if self.output_cut {
            outline.warning("The middle of a long output is not stored, and was not compared.");
        }
        outline
    }
}

fn compared_fields(receipt: &Receipt) -> [(&'static str, String); 17] {
    let files = |files: &[Promoted]| joined(files.iter().map(file)).unwrap_or("none".into());
    let beside_harness = receipt.beside_harness.iter().map(|it| &it.file);
    let weaker = joined(receipt.proof.shortfalls().map(|control| control.name.to_string()));
    let changes = match &receipt.changes {
        None if receipt.proof.writable => "unknown".into(),
        _ => changed_paths(receipt).map_or("none".into(), |paths| paths.replace('\n', ", ")),
    };
    [
        ("finding", format!("{} in {}", receipt.fingerprint, receipt.repo)),
        ("command", quoting::exact_command(&receipt.command)),
        ("harness", files(&Vec::from_iter(receipt.harness.iter().chain(beside_harness).cloned()))),
        ("payloads", files(&receipt.payloads)),
        ("overlay", joined(receipt.overlay.iter().map(|it| file(&it.file))).unwrap_or("none".into())),
        ("target", text::path(&receipt.target)),
        ("writable", if receipt.proof.writable { "yes" } else { "no" }.into()),
        ("services", services(&receipt.services).unwrap_or("none".into())),
        ("revision", receipt.revision.to_string()),
        ("backend", receipt.proof.backend.to_string()),
        ("toolchain", receipt.proof.toolchain.as_ref().map_or("unknown".into(), Toolchain::to_string)),
        ("dependencies", dependencies(&receipt.proof).unwrap_or("none".into())),
        ("limits", receipt.proof.limits.to_string()),
        ("weaker_limits", weaker.unwrap_or("none".into())),
        ("status", receipt.ending()),
        ("files", files(&receipt.files)),
        ("changes", changes),
    ]
}

pub fn sandbox(proof: &Proof, notes: &[UntrustedText]) -> Outline {
    let mut outline = Outline::default();
    let passed = proof.controls.len() - proof.shortfalls().count();
    outline
        .field("Backend", format!("{}, {passed} of {} controls pass", proof.backend, proof.controls.len()));
    outline.field("Limits", proof.limits.to_string());
    let caveat = |toolchain| format!("{toolchain}; versions may differ from those pinned");
    outline.optional("Toolchain", proof.toolchain.as_ref().map(caveat));
    outline.optional("Dependencies", dependencies(proof));
    notes.iter().for_each(|note| outline.warning(note.clone()));
    proof.warnings.iter().for_each(|warning| outline.warning(warning.to_string()));
    outline
}

fn target(path: &Path, proof: &Proof) -> String {
    let access =
        if proof.writable { "writable at /src; changes are thrown away" } else { "read-only at /src" };
    format!("{}, {access}", text::path(path))
}

fn services(names: &[String]) -> Option<String> {
    joined(names.iter().map(|name| text::one_line(name).into()))
}

/// One to a line. The command chose these names, so none may pass for two lines.
fn changed_paths(receipt: &Receipt) -> Option<String> {
    let Changes { paths, count } = receipt.changes.as_ref()?;
    let listed = paths.iter().map(|it| format!("{} {}", it.change, text::one_line(&it.path)));
    let rest = (*count > paths.len()).then(|| format!("and {} more", count - paths.len()));
    listed.chain(rest).reduce(|all, line| all + "\n" + &line)
}

fn dependencies(proof: &Proof) -> Option<String> {
    proof.dependencies.iter().map(ToString::to_string).reduce(|all, next| all + "; " + &next)
}

fn controls(proof: &Proof) -> Outline {
    let mut outline = Outline::default();
    outline.heading("Proof");
    for control in &proof.controls {
        outline.field(control.name.to_string(), format!("{}, {}", control.result, control.evidence));
    }
    outline
}

fn file(file: &Promoted) -> String {
    format!(
        "{} ({}, SHA-256 {})",
        text::one_line(&file.name),
        text::count(file.size as usize, "byte"),
        file.sha256
    )
}

fn code(text: &str) -> Part {
    Part::Code(text.trim_end_matches('\n').into())
}

fn joined(names: impl Iterator<Item = String>) -> Option<String> {
    names.reduce(|all, name| all + ", " + &name)
}
