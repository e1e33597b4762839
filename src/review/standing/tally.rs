//! How many findings have each standing.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Assessment, Level, Standing};
use crate::audit::run::findings::Severity;
use crate::base::text::UntrustedText;

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Has every standing, and each finding once.
    pub by_standing: BTreeMap<Standing, usize>,
    /// The real findings that the skill gave a severity.
    pub real_by_severity: BTreeMap<Severity, usize>,
    /// The other real findings, by the operator's priority.
    pub real_by_priority: BTreeMap<Severity, usize>,
    pub real_unrated: usize,
    pub real_and_waiting: usize,
    pub real_in_earlier_runs: usize,
    pub answered: usize,
    /// Of the findings that are real, waiting or open.
    pub by_assignee: BTreeMap<UntrustedText, usize>,
    pub only_in_earlier_runs: usize,
}

impl Tally {
    /// `None` if the standings are unknown.
    pub fn of(findings: &[Assessment]) -> Option<Self> {
        let mut tally = Self { by_standing: Standing::iter().map(|it| (it, 0)).collect(), ..Self::default() };
        for finding in findings {
            let standing = finding.standing?;
            *tally.by_standing.entry(standing).or_default() += 1;
            tally.answered += usize::from(finding.is_answered());
            tally.only_in_earlier_runs += usize::from(finding.last_seen_in.is_some());
            if let Some(assignee) = finding.assignee().filter(|_| standing <= Standing::Open) {
                *tally.by_assignee.entry(assignee.clone()).or_default() += 1;
            }
            if standing == Standing::Real {
                tally.real_and_waiting += usize::from(finding.is_waiting());
                tally.real_in_earlier_runs += usize::from(finding.last_seen_in.is_some());
                *match finding.level() {
                    Some(Level::Severity(severity)) => tally.real_by_severity.entry(severity).or_default(),
                    Some(Level::Priority(priority)) => tally.real_by_priority.entry(priority).or_default(),
                    None => &mut tally.real_unrated,
                } += 1;
            }
        }
        Some(tally)
    }

    pub fn count(&self, standing: Standing) -> usize {
        self.by_standing.get(&standing).copied().unwrap_or_default()
    }

    /// "5 by your priority, 2 unrated, 1 waiting for the owner".
    pub fn real_remarks(&self) -> Option<String> {
        let remarks = [
            (self.real_by_priority.values().sum(), "by your priority"),
            (self.real_unrated, "unrated"),
            (self.real_and_waiting, Standing::Waiting.label()),
            (self.real_in_earlier_runs, "only in earlier runs"),
        ];
        let remarks = remarks.into_iter().filter(|(count, _)| *count > 0);
        let remarks: Vec<_> = remarks.map(|(count, words)| format!("{count} {words}")).collect();
        (!remarks.is_empty()).then(|| remarks.join(", "))
    }

    /// The real findings by severity or priority, the highest first, without the unrated ones.
    pub fn real_levels(&self) -> Vec<(Severity, usize)> {
        let count = |level| {
            let counts = [&self.real_by_severity, &self.real_by_priority];
            (level, counts.into_iter().filter_map(|it| it.get(&level)).sum())
        };
        Severity::iter().rev().map(count).filter(|(_, count)| *count > 0).collect()
    }
}
