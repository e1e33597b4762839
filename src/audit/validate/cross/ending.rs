//! What the metadata claims, against what the run did: how it ended, and what it spent.

use super::{CrossCheck, named};
use crate::audit::run::excerpt::Step;
use crate::audit::run::layout::{LEDGER, METADATA};
use crate::audit::run::ledger::{Ledger, UnitStatus};
use crate::audit::run::metadata::{Metadata, RunState};
use crate::audit::run::schema::Key;
use crate::audit::validate::{Item, Place, Rule, Subject};

impl CrossCheck<'_> {
    pub(super) fn ending(&mut self) {
        for problem in &self.run.contents.metadata.problems {
            let subject = Subject::Document(METADATA.into());
            self.note(Rule::Metadata, |rule| {
                Item::new(rule, subject, Place::file(METADATA), problem, "Have the agent write it again.")
            });
        }
        let Some(metadata) = self.run.contents.metadata.current() else {
            let message =
                format!("the run's ending and its budget were not checked: {}", self.absence(METADATA));
            return self.skip(Rule::Metadata, Some(METADATA), message, "Check again once it can be read.");
        };
        match (metadata.state(), self.ledger) {
            (RunState::Complete, Some(ledger)) => {
                self.open_units(ledger);
                self.candidates(ledger);
            }
            (RunState::Incomplete, _) if metadata.incomplete_reason.is_none() => {
                self.note(Rule::IncompleteReason, |rule| {
                    let message = "the run calls itself incomplete, and gives no reason";
                    about_metadata(rule, metadata, Key::RunStatus, message, "Add incomplete_reason.")
                });
            }
            (RunState::Unknown, _) => {
                let message = "the run's ending was not checked: it has no known run_status";
                self.skip(
                    Rule::Metadata,
                    Some(METADATA),
                    message,
                    "Write in_progress, complete or incomplete.",
                );
            }
            _ => {}
        }
        self.budget(metadata);
    }

    fn open_units(&mut self, ledger: &Ledger) {
        for unit in ledger
            .units
            .iter()
            .filter(|it| matches!(it.status(), UnitStatus::Planned | UnitStatus::InProgress))
        {
            self.note(Rule::OpenUnit, |rule| {
                let place = Place::within(LEDGER, &unit.excerpt, &[Step::Field(Key::Status)]);
                let (name, status) = (named(&unit.name().into()), unit.status().label());
                let message = format!("the run calls itself complete, but the unit {name} is still {status}");
                let fix = "Finish the unit, defer it with a reason, or call the run incomplete.";
                Item::new(rule, Subject::Unit(unit.id.clone()), place, message, fix)
            });
        }
    }

    fn candidates(&mut self, ledger: &Ledger) {
        for fingerprint in self.findings.iter().flat_map(|_| self.run.candidates.iter()).collect::<Vec<_>>() {
            self.note(Rule::UnrecordedCandidate, |rule| {
                let unit = ledger.producers(fingerprint).next();
                let place = unit.map(|unit| {
                    Place::within(LEDGER, &unit.excerpt, &[Step::Field(Key::ResultFingerprints)])
                });
                let message = format!(
                    "the run calls itself complete, but the candidate {} has no record",
                    named(fingerprint)
                );
                let fix = "Validate it and record the verdict, or call the run incomplete.";
                Item::new(rule, Subject::Record(fingerprint.clone()), place.unwrap_or_default(), message, fix)
            });
        }
    }

    fn budget(&mut self, metadata: &Metadata) {
        let spending = self.run.spending();
        match (spending.budget, spending.spent) {
            (Some(budget), Some(spent)) if spent > budget => self.note(Rule::OverBudget, |rule| {
                let message = if metadata.spent < Some(spent) {
                    format!("the ledger and agents/ name {spent} agents, and the budget allowed {budget}")
                } else {
                    let at_least = if spending.is_lower_bound { "at least " } else { "" };
                    format!(
                        "the run says that it spent {at_least}{spent} agents, and the budget allowed {budget}"
                    )
                };
                about_metadata(
                    rule,
                    metadata,
                    Key::Budget,
                    message,
                    "Ask the agent why, or raise the next run's budget.",
                )
            }),
            (Some(_), None) if self.state != Some(RunState::InProgress) => {
                let message = "the budget was not checked: nothing says how many agents were spent";
                self.skip(Rule::OverBudget, Some(METADATA), message, "Add agents_spent.");
            }
            _ => {}
        }
    }
}

fn about_metadata(rule: Rule, metadata: &Metadata, key: Key, message: impl ToString, fix: &str) -> Item {
    Item::new(
        rule,
        Subject::Run,
        Place::within(METADATA, &metadata.excerpt, &[Step::Field(key)]),
        message,
        fix,
    )
}
