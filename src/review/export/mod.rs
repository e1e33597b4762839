//! Exports: reports, issues, SARIF, CSV and JSON. Text from a run stays text in each, and equal input gives equal bytes.

mod csv;
pub mod destination;
mod facts;
mod follow_up;
mod html;
mod issue;
pub mod json;
mod markdown;
mod paths;
pub mod questionnaire;
mod report;
mod reproduction;
mod sarif;
mod steps;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::bail;

pub use self::issue::{Existing, Written};
pub use self::summary::Cost;
use self::summary::Summary;
use crate::audit::compare::Comparison;
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::audit::source::{NoTarget, Target};
use crate::base::text::UntrustedText;
use crate::review::coverage::TreeCache;
use crate::review::filter::{self, Filter};
use crate::review::outline::Payloads;
use crate::review::session::Session;
use crate::review::standing::{Assessment, Earlier};
use crate::review::triage::Decisions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::EnumIter, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// A report, in Markdown
    Markdown,
    /// One page for a manager, in Markdown
    Summary,
    /// The whole report in one file, with charts and the cited source
    Html,
    /// An issue for one record, in Markdown; with --dir a folder for each, with its evidence
    Issue,
    /// Questions for the system's owner, in Markdown
    Questionnaire,
    /// A request for the next run, in Markdown
    FollowUp,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// One row a record, for a spreadsheet
    Csv,
    /// Every field and decision, for scripts
    Json,
}

/// What goes into a document.
pub struct Export<'a> {
    pub run: &'a Run,
    pub decisions: &'a Decisions,
    pub options: &'a Options,
    /// An earlier run to compare with, for SARIF.
    pub baseline: Option<&'a Comparison>,
    /// Where the source, the earlier runs and the receipts are. Without it they are unknown.
    pub session: Option<&'a Session>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub filter: Filter,
    /// If there are any, only these records.
    pub fingerprints: BTreeSet<UntrustedText>,
    pub payloads: Payloads,
    /// SARIF and the folders of issues: not only the real findings.
    pub all: bool,
    /// SARIF: the baseline's findings that this run did not recheck stay in.
    pub keep_unchecked: bool,
    /// SARIF: the baseline's findings that are gone are listed as absent.
    pub absent: bool,
    /// The follow-up: if there are any, only what lies below these paths of the target.
    pub scope: Vec<PathBuf>,
    /// The summary and the HTML report. `None` if it is unknown.
    pub cost: Option<Cost>,
}

pub struct Document {
    pub content: String,
    /// What the user should know before sharing it.
    pub remarks: Vec<String>,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Sarif => "sarif",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Html => "html",
            Self::Markdown | Self::Summary | Self::Issue | Self::Questionnaire | Self::FollowUp => "md",
        }
    }

    pub fn shows_cost(self) -> bool {
        matches!(self, Self::Summary | Self::Html)
    }
}

impl Options {
    pub fn chooses_every_record(&self) -> bool {
        self.filter.is_empty() && self.fingerprints.is_empty()
    }
}

impl<'a> Export<'a> {
    pub fn new(run: &'a Run, decisions: &'a Decisions, options: &'a Options) -> Self {
        Self { run, decisions, options, baseline: None, session: None }
    }

    fn first_remarks(&self, format: Format) -> anyhow::Result<Vec<String>> {
        // An empty document would say "no findings" where the truth is "unknown".
        if self.run.findings().is_none() && format != Format::FollowUp {
            bail!("{}: nothing to export: {}", self.run.name(), self.run.why_no(FINDINGS));
        }
        let mut remarks: Vec<String> = self.run.problems().map(ToString::to_string).collect();
        remarks.extend(self.decisions.caveats());
        if !self.options.filter.is_empty() && self.records().is_empty() {
            remarks.push("no record matches the filter".into());
        }
        remarks.extend(self.decisions.unreadable_receipts.iter().map(ToString::to_string));
        Ok(remarks)
    }

    pub fn render(&self, format: Format) -> anyhow::Result<Document> {
        let mut remarks = self.first_remarks(format)?;
        let content = match format {
            Format::Markdown => report::report(self),
            Format::Summary => {
                let earlier = self.earlier();
                let summary = Summary::of(self, &earlier, &mut TreeCache::default());
                remarks.extend(summary.remarks());
                summary.markdown()
            }
            Format::Html => html::write(self, &mut remarks)?,
            Format::Issue => issue::write(self, &mut remarks)?,
            Format::Questionnaire => questionnaire::write(self, &mut remarks),
            Format::FollowUp => follow_up::write(self),
            Format::Sarif => sarif::write(self, &mut remarks)?,
            Format::Csv => csv::write(self)?,
            Format::Json => json::write(self)?,
        };
        Ok(Document { content, remarks })
    }

    fn admits(&self, record: &Finding, run: &Run) -> bool {
        let Options { filter, fingerprints, .. } = self.options;
        (fingerprints.is_empty() || fingerprints.contains(&record.fingerprint))
            && filter.matches(|field| filter::record_values(record, run, self.decisions, field))
    }

    /// The chosen records: by verdict, then by severity or else the operator's priority.
    fn records(&self) -> Vec<&'a Finding> {
        let mut records: Vec<_> =
            self.decisions.records(self.run).filter(|record| self.admits(record, self.run)).collect();
        records.sort_by_cached_key(|record| self.decisions.urgency(record));
        records
    }

    /// The chosen findings, the most urgent first, with those of earlier runs that still matter.
    fn findings<'b>(&'b self, earlier: &'b Earlier) -> Vec<Assessment<'b>> {
        let mut findings = self.decisions.assess_all(self.run, earlier);
        findings.retain(|finding| self.admits(finding.record, self.run_of(finding, earlier)));
        findings
    }

    fn earlier(&self) -> Earlier {
        self.session.map(|session| session.earlier(self.run, self.decisions)).unwrap_or_default()
    }

    /// The run that wrote the finding's record, if it is on this machine.
    fn run_of<'b>(&'b self, finding: &Assessment, earlier: &'b Earlier) -> &'b Run {
        let last = finding.last_seen_in.and_then(|_| earlier.record(&finding.record.fingerprint));
        last.map_or(self.run, |(_, run)| run)
    }

    fn target(&self, run: &Run) -> Result<Target, NoTarget> {
        self.session.map_or(Err(NoTarget::Unrecorded), |session| session.target(run))
    }
}
