//! `--fail-on`: whether a run holds anything at or above a severity that nobody has dismissed.

use super::Decisions;
use super::entry::State;
use crate::run::findings::{Findings, Severity, VerdictKind};
use crate::text::count;

/// Why the gate fails, one safe line each. What cannot be evaluated is not a pass.
pub fn failures(findings: &Findings, decisions: &Decisions, threshold: Severity) -> Vec<String> {
    let failures = findings.records.iter().filter_map(|record| {
        let decision = decisions.of(&record.fingerprint);
        let reproduced = decision
            .priority
            .filter(|priority| decision.state == State::Reproduced && *priority >= threshold);
        let why = match (record.kind(), record.severity(), reproduced) {
            _ if decision.is_dismissed() => return None,
            (_, Some(severity), _) if severity >= threshold => record.standing(),
            (_, _, Some(priority)) => format!("reproduced, your priority {priority}"),
            (VerdictKind::Confirmed, None, _) => "confirmed, with no known severity".into(),
            (VerdictKind::Unknown, ..) => "no known verdict".into(),
            _ => return None,
        };
        let stale = if decision.is_stale() {
            format!("; your decision \"{}\" is stale", decision.state)
        } else {
            String::new()
        };
        Some(format!("{} ({why}{stale})", record.fingerprint))
    });
    let lost = (findings.lost > 0).then(|| format!("{} could not be read", count(findings.lost, "record")));
    failures.chain(lost).collect()
}
