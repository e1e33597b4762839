//! The three Markdown reports, against the records that they are derived from.

use std::time::{Duration, SystemTime};

use super::{CrossCheck, mentions, record_name};
use crate::audit::run::Format;
use crate::audit::run::findings::{Finding, Findings, Severity, VerdictKind};
use crate::audit::run::inventory::RunFile;
use crate::audit::run::layout::{FINDINGS, FINDINGS_DETAIL, NEEDS_VALIDATION, REPORT};
use crate::audit::run::metadata::RunState;
use crate::audit::run::phase::COPY_TIME_SPREAD;
use crate::audit::validate::{Item, Place, Rule, Subject};
use crate::base::files::{self, OpenDirectory};
use crate::base::text;

const REPORTS: [&str; 3] = [REPORT, FINDINGS_DETAIL, NEEDS_VALIDATION];
const MAX_REPORT_BYTES: u64 = 16 << 20;
/// A run calls itself complete before it writes its reports, and gets this long to write them.
const TIME_TO_WRITE: Duration = Duration::from_mins(15);
const REWRITE: &str = "Have the agent write the reports again from findings.json.";

/// For each report, which records it was found to name.
#[derive(Default)]
pub struct Cache([Option<Mentions>; 3]);

struct Mentions {
    /// The digest of the findings, and the report as it was listed.
    of: (Option<u64>, RunFile),
    named: Vec<bool>,
}

/// Whether the workflow asks for this record in this report.
fn belongs(record: &Finding, report: &str) -> bool {
    match record.kind() {
        VerdictKind::Confirmed if report == FINDINGS_DETAIL => record.severity() >= Some(Severity::Medium),
        VerdictKind::Confirmed => report == REPORT,
        VerdictKind::NeedsValidation => report != FINDINGS_DETAIL,
        VerdictKind::Rejected | VerdictKind::Unknown => false,
    }
}

impl CrossCheck<'_> {
    pub(super) fn reports(&mut self, cache: &mut Cache) {
        // Until a run ends its records may change, and its reports are drafts.
        let Some(findings) = self.findings.filter(|_| self.state != Some(RunState::InProgress)) else {
            return;
        };
        for (name, kept) in REPORTS.into_iter().zip(&mut cache.0) {
            let is_expected = name == REPORT || findings.records.iter().any(|record| belongs(record, name));
            match self.run.inventory().file(name) {
                Some(report) => {
                    self.omissions(findings, name, report, kept);
                    self.age(name, report);
                }
                None if is_expected => self.unwritten(name),
                None => {}
            }
        }
    }

    fn unwritten(&mut self, name: &str) {
        let is_quiet = self.run.quiet_for(SystemTime::now()).is_some_and(|quiet| quiet > TIME_TO_WRITE);
        if self.state.is_some_and(RunState::has_ended) && is_quiet {
            let message = format!("the run has ended without {name}");
            self.note(Rule::ReportOmission, |rule| {
                Item::new(rule, Subject::Document(name.into()), Place::file(name), message, REWRITE)
            });
        } else {
            self.skip(
                Rule::ReportOmission,
                Some(name),
                format_args!("there is no {name} to check"),
                "Check again once it is written.",
            );
        }
    }

    fn omissions(&mut self, findings: &Findings, name: &str, report: &RunFile, kept: &mut Option<Mentions>) {
        let of = (self.run.contents.findings.digest(), report.clone());
        let read = || -> anyhow::Result<_> {
            let text =
                files::decode(OpenDirectory::open(&self.run.location.path)?.read(name, MAX_REPORT_BYTES)?)
                    .text;
            Ok(mentions::named(&findings.records, |record| belongs(record, name), &text))
        };
        let mentioned =
            match kept.take().filter(|kept| kept.of == of).map_or_else(read, |kept| Ok(kept.named)) {
                Ok(named) => kept.insert(Mentions { of, named }),
                Err(error) => {
                    return self.skip(
                        Rule::ReportOmission,
                        Some(name),
                        format_args!("{name} was not checked: {error}"),
                        "Check again once it can be read.",
                    );
                }
            };
        let records = findings.records.iter().zip(&mentioned.named);
        for (record, _) in records.filter(|(record, is_named)| !**is_named && belongs(record, name)) {
            self.note(Rule::ReportOmission, |rule| {
                let what = if record.is_lead() { "lead" } else { "confirmed finding" };
                let message = format!(
                    "{name} names the {what} {} neither by fingerprint nor by title",
                    record_name(record)
                );
                Item::new(
                    rule,
                    Subject::Record(record.fingerprint.clone()),
                    Place::file(name),
                    message,
                    REWRITE,
                )
            });
        }
    }

    fn age(&mut self, name: &str, report: &RunFile) {
        let revised = self.run.inventory().file(FINDINGS).and_then(|file| file.modified);
        let lag =
            revised.zip(report.modified).and_then(|(revised, written)| revised.duration_since(written).ok());
        // The earlier format writes its reports first.
        if let Some(lag) = lag.filter(|lag| *lag > COPY_TIME_SPREAD && self.run.format() == Format::Current) {
            let message = format!(
                "{name} is {} older than {FINDINGS}, so it may tell of other records",
                text::age(lag)
            );
            self.note(Rule::StaleReport, |rule| {
                Item::new(rule, Subject::Document(name.into()), Place::file(name), message, REWRITE)
            });
        }
    }
}
