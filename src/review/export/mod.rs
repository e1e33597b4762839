//! Exports: reports, SARIF, CSV and JSON. Text from a run stays text in each, and equal input gives equal bytes.

mod csv;
pub mod destination;
mod follow_up;
pub mod json;
mod markdown;
pub mod questionnaire;
mod report;
mod sarif;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::audit::compare::Comparison;
use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::base::text::UntrustedText;
use crate::review::filter::{self, Filter};
use crate::review::outline::Payloads;
use crate::review::triage::Decisions;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::EnumIter, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// A report, in Markdown
    Markdown,
    /// An issue draft for one record, in Markdown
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
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub filter: Filter,
    /// If there are any, only these records.
    pub fingerprints: Vec<UntrustedText>,
    pub payloads: Payloads,
    /// SARIF: leads, rejected and dismissed records too.
    pub all: bool,
    /// SARIF: the baseline's findings that this run did not recheck stay in.
    pub keep_unchecked: bool,
    /// SARIF: the baseline's findings that are gone are listed as absent.
    pub absent: bool,
    /// The follow-up: if there are any, only what lies below these paths of the target.
    pub scope: Vec<PathBuf>,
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
            Self::Markdown | Self::Issue | Self::Questionnaire | Self::FollowUp => "md",
        }
    }
}

impl<'a> Export<'a> {
    pub fn render(&self, format: Format) -> anyhow::Result<Document> {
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
        let content = match format {
            Format::Markdown => report::report(self),
            Format::Issue => report::issue(self, self.only_record()?),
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
        records.sort_by_key(|record| self.decisions.urgency(record));
        records
    }

    fn only_record(&self) -> anyhow::Result<&'a Finding> {
        let records = self.records();
        let only = records.first().copied().filter(|_| records.len() == 1);
        only.with_context(|| {
            format!("an issue is about one record, not {}; choose it with --fingerprint", records.len())
        })
    }
}
