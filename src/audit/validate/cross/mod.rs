//! Checks across files and against the source, which the skill's validators do not make. A check whose input is
//! missing says so, unless the
//! run has simply not got that far.

mod artifacts;
mod citations;
mod ending;
pub mod mentions;
mod provenance;
mod reports;

use foldhash::HashMap;

use super::{Item, MAX_LISTED, Place, Rule, Subject};
use crate::audit::run::Run;
use crate::audit::run::excerpt::Step;
use crate::audit::run::findings::{Finding, Findings};
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::run::ledger::Ledger;
use crate::audit::run::metadata::RunState;
use crate::audit::source::{NoTarget, Target};
use crate::base::text::{self, UntrustedText};

/// Slow results, kept from one check to the next.
#[derive(Default)]
pub struct Cache {
    source: citations::Cache,
    reports: reports::Cache,
}

/// One check of a run. A file that is broken now counts as unreadable, even if the run holds its last good content.
struct CrossCheck<'a> {
    run: &'a Run,
    ledger: Option<&'a Ledger>,
    findings: Option<&'a Findings>,
    state: Option<RunState>,
    items: Vec<Item>,
    counts: HashMap<Rule, usize>,
}

pub fn check(run: &Run, target: &Result<Target, NoTarget>, cache: &mut Cache) -> Vec<Item> {
    let mut cross_check = CrossCheck {
        run,
        ledger: run.contents.ledger.current(),
        findings: run.contents.findings.current(),
        state: run.contents.metadata.current().map(|metadata| metadata.state()),
        items: Vec::new(),
        counts: HashMap::default(),
    };
    cross_check.inputs();
    cross_check.provenance();
    cross_check.ending();
    cross_check.artifacts();
    cross_check.citations(target, &mut cache.source);
    cross_check.reports(&mut cache.reports);
    cross_check.items
}

impl CrossCheck<'_> {
    /// Adds an item, up to the limit for its rule. `item` is a closure because finding its position is slow.
    fn note(&mut self, rule: Rule, item: impl FnOnce(Rule) -> Item) {
        let count = self.counts.entry(rule).or_default();
        *count += 1;
        if *count <= MAX_LISTED {
            self.items.push(item(rule));
        } else if *count == MAX_LISTED + 1 {
            let message = format!("only the first {MAX_LISTED} cases of {rule} are listed");
            self.skip(rule, None, message, "Fix these, and check again.");
        }
    }

    /// Says that a check could not be made, perhaps because `file` is missing.
    fn skip(&mut self, rule: Rule, file: Option<&str>, message: impl ToString, fix: &str) {
        let subject = file.map_or(Subject::Run, |file| Subject::Document(file.into()));
        let place = file.map(Place::file).unwrap_or_default();
        self.items.push(Item::new(rule, subject, place, message, fix).unevaluated());
    }

    /// Reports the checks that cannot be made because a file is missing or unreadable.
    fn inputs(&mut self) {
        let (contents, is_in_progress) = (&self.run.contents, self.state == Some(RunState::InProgress));
        let ledger_is_due =
            !(is_in_progress && contents.ledger.is_missing() && contents.findings.is_missing());
        let findings_are_due = !(is_in_progress && contents.findings.is_missing());
        for (file, is_lacking, checks) in [
            (LEDGER, self.ledger.is_none() && ledger_is_due, "units, artifacts and the origin of records"),
            (FINDINGS, self.findings.is_none() && findings_are_due, "records, citations and reports"),
        ] {
            if is_lacking {
                let message = format!("{} were not checked: {}", checks, self.absence(file));
                self.skip(Rule::File, Some(file), message, "Check again once it can be read.");
            }
        }
    }

    fn absence(&self, file: &str) -> String {
        let is_unreadable = self.run.problems().any(|problem| problem.file == file);
        if is_unreadable { format!("{file} cannot be read") } else { format!("there is no {file}") }
    }
}

/// A warning about a record, placed in `findings.json`.
fn about_record(rule: Rule, record: &Finding, steps: &[Step], message: impl ToString, fix: &str) -> Item {
    let place = Place::within(FINDINGS, &record.excerpt, steps);
    Item::new(rule, Subject::Record(record.fingerprint.clone()), place, message, fix)
}

/// A record, for a message. A derived fingerprint is in no file, so it would tell the reader nothing.
fn record_name(record: &Finding) -> String {
    named(if record.fingerprint_derived { &record.title } else { &record.fingerprint })
}

/// A name from the run, for a message.
fn named(name: &UntrustedText) -> String {
    format!("\"{}\"", text::one_line(&text::shorten(name.raw(), 200)))
}
