//! An issue for a developer, who has the repository and nothing of the audit: alone, or in a folder with its evidence.

mod audit_files;
mod folders;
mod rerun;

use anyhow::{Result, bail};

use self::audit_files::AuditFiles;
pub use self::folders::{Existing, Written};
use super::markdown::{Markdown, inline};
use super::reproduction::Reproduction;
use super::steps::{Sources, Step};
use super::{Export, facts};
use crate::audit::run::Run;
use crate::base::outline::{Outline, Part};
use crate::base::text;
use crate::review::outline::{self, Payloads};
use crate::review::standing::{Assessment, Earlier};

/// One finding, with all that is known to show it.
struct Issue<'a> {
    export: &'a Export<'a>,
    finding: &'a Assessment<'a>,
    /// The run that wrote its record.
    run: &'a Run,
    trace: Vec<Step<'a>>,
    evidence: Vec<Step<'a>>,
    /// Of the excerpts.
    revision: Option<String>,
    reproduction: Option<Reproduction>,
}

pub fn write(export: &Export, remarks: &mut Vec<String>) -> Result<String> {
    let earlier = export.earlier();
    let findings = export.findings(&earlier);
    let [finding] = &findings[..] else {
        bail!(
            "an issue is about one record, not {}; choose it with --fingerprint, or write a folder for each with --dir",
            findings.len()
        );
    };
    let mut sources = Sources::new(export);
    let issue = Issue::of(export, finding, &earlier, &mut sources, remarks);
    remarks.extend(missing_files(&sources));
    remarks.extend(
        issue.reproduction.as_ref().map(|_| "--dir adds the reproduction, for a developer to rerun".into()),
    );
    Ok(issue.markdown(&AuditFiles::default(), |_| {}))
}

fn missing_files(sources: &Sources) -> Option<String> {
    let first = sources.missing.first()?;
    let count = text::count(sources.missing.len(), "cited file");
    Some(format!("not named, since the repository lacks them: {count}, such as {first}"))
}

impl<'a> Issue<'a> {
    fn of(
        export: &'a Export<'a>,
        finding: &'a Assessment<'a>,
        earlier: &'a Earlier,
        sources: &mut Sources,
        remarks: &mut Vec<String>,
    ) -> Self {
        let run = export.run_of(finding, earlier);
        Self {
            export,
            finding,
            run,
            trace: sources.steps(run, &finding.record.trace),
            evidence: sources.steps(run, &finding.record.evidence),
            revision: sources.revision(run),
            reproduction: Reproduction::of(finding, export, remarks),
        }
    }

    /// `about_folder` says what comes with it.
    fn markdown(&self, included: &AuditFiles, about_folder: impl FnOnce(&mut Markdown)) -> String {
        let (record, payloads) = (self.finding.record, self.export.options.payloads);
        let portable = |outline: Outline| included.name_only_these(outline, self.export, self.run);
        let mut head = facts::standing(self.finding, self.export.decisions);
        head.field("Found by", format!("the security audit {}, {}", self.run.name(), self.run.state_label()));
        head.optional("Commit", self.run.commit().map(ToString::to_string));
        let mut body = head.then(outline::claim(record));
        body.section("Where", |section| {
            let Some(step) = self.place() else { return };
            section.text(format!("{} {}:", step.label(), self.revision.as_deref().unwrap_or_default()));
            section.0.extend(step.listing().map(Part::Code));
        });
        for (heading, steps) in [("Trace", &self.trace), ("Evidence", &self.evidence)] {
            body.section(heading, |section| {
                for (step, number) in steps.iter().zip(1..) {
                    let description = step.citation.description.clone().unwrap_or_default();
                    section.item(format!("{number} {}", step.label()), description);
                }
            });
        }
        body.section("Reproduction", |section| {
            section.0.extend(self.reproduction.iter().flat_map(|it| it.outline(payloads).0))
        });
        let mut markdown = Markdown::default();
        markdown.heading(1, &facts::headline(self.finding));
        markdown.outline(2, &portable(body));
        about_folder(&mut markdown);
        let mut rest = outline::rating_and_remedy(record)
            .then(facts::still_to_settle(self.finding, self.export.decisions));
        if payloads == Payloads::Shown {
            rest = rest.then(outline::execution(record));
        }
        markdown.outline(2, &portable(rest));
        markdown.text
    }

    /// The sink, or the nearest step that has an excerpt.
    fn place(&self) -> Option<&Step<'a>> {
        self.trace.iter().rev().chain(&self.evidence).find(|step| !step.excerpt.is_empty())
    }

    /// Every step with its excerpt. `None` if none has one.
    fn source(&self) -> Option<String> {
        self.place()?;
        let mut markdown = Markdown::default();
        markdown.heading(1, &format!("The cited source, {}", self.revision.as_deref()?));
        for step in self.trace.iter().chain(&self.evidence) {
            let Some(listing) = step.listing() else { continue };
            markdown.block(format!("## {}", inline(&step.label())));
            markdown.outline(3, &Outline(vec![Part::Code(listing)]));
        }
        Some(markdown.text)
    }
}
