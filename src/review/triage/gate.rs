//! `--fail-on`: whether a run holds anything at or above a severity that nobody has dismissed.

use super::entry::State;
use super::{Decision, Decisions};
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, Severity, VerdictKind};
use crate::audit::run::metadata::RunState;
use crate::base::text::count;

/// A longer list would bury the failures.
const MAX_NAMED: usize = 5;

/// Why the gate fails, one safe line each. What cannot be evaluated is not a pass.
pub fn failures(run: &Run, decisions: &Decisions, threshold: Severity) -> Vec<String> {
    let mut failures: Vec<String> =
        decisions.records(run).filter_map(|record| failure(record, decisions, threshold)).collect();
    if let Some(lost @ 1..) = run.findings().map(|findings| findings.lost) {
        failures.push(format!("{} could not be read", count(lost, "record")));
    }
    if !run.has_finished() {
        failures.push(format!("the run is not known to have finished ({})", run.state_label()));
    }
    failures.extend(decisions.unavailable.iter().map(|why| format!("decisions are unknown: {why}")));
    failures
}

fn failure(record: &Finding, decisions: &Decisions, threshold: Severity) -> Option<String> {
    let decision = decisions.of(&record.fingerprint);
    let reaches = |level: &Severity| *level >= threshold;
    let priority = decision.priority.filter(|_| decision.state == State::Reproduced).filter(reaches);
    let why = match (record.kind(), record.severity(), priority) {
        _ if decision.is_dismissed() => return None,
        (_, Some(severity), _) if reaches(&severity) => record.verdict_label(),
        (_, _, Some(priority)) => format!("reproduced, your priority {priority}"),
        (VerdictKind::Confirmed, None, _) => "confirmed, with no known severity".into(),
        (VerdictKind::Unknown, ..) => "no known verdict".into(),
        (VerdictKind::NeedsValidation, ..) => {
            format!("reproduced while it was confirmed, {}", reproduced_severity(decision).filter(reaches)?)
        }
        _ => return None,
    };
    let mut reasons = vec![why];
    reasons.extend(decision.is_stale().then(|| format!("your decision \"{}\" is stale", decision.state)));
    reasons.extend(decision.describe_conflict().map(|conflict| format!("decisions conflict: {conflict}")));
    reasons.extend(
        decisions.carried.get(&record.fingerprint).map(|it| format!("not rechecked since {}", it.since)),
    );
    Some(format!("{} ({})", record.fingerprint, reasons.join("; ")))
}

/// The severity that a record had when the operator reproduced it. A later run may have made it a lead again.
fn reproduced_severity(decision: &Decision) -> Option<Severity> {
    decision.deciding.as_ref().filter(|_| decision.state == State::Reproduced)?.act.basis()?.severity
}

/// What the gate did not judge, one safe line each. None of it fails the gate.
pub fn unchecked(run: &Run, decisions: &Decisions) -> Vec<String> {
    let mut remarks = Vec::new();
    if run.state() == Some(RunState::Incomplete) {
        let reason = run.metadata().and_then(|metadata| metadata.incomplete_reason.as_ref());
        remarks
            .push(format!("the run is incomplete{}", reason.map(|it| format!(": {it}")).unwrap_or_default()));
        let units = run.units().iter().filter(|it| it.status().is_in_scope() && !it.status().is_reviewed());
        remarks.extend(listed(units.map(|unit| unit.name()), "unit", "in scope left unchecked"));
        remarks.extend(listed(run.candidates.iter(), "candidate", "never validated"));
        remarks.extend(
            run.ledger().is_none().then(|| "without a ledger, what it left unchecked is unknown".into()),
        );
    }
    let has_no_level = |record: &&Finding| {
        let decision = decisions.of(&record.fingerprint);
        record.is_lead()
            && decision.state == State::Reproduced
            && decision.priority.or(reproduced_severity(decision)).is_none()
    };
    let leads = decisions.records(run).filter(has_no_level).map(|lead| &lead.fingerprint);
    remarks.extend(listed(leads, "reproduced lead", "not judged for lack of a priority (`triage priority`)"));
    remarks
}

/// "7 units left unchecked: a; b; c; d; e; and 2 more". `None` for no items.
fn listed(items: impl Iterator<Item = impl ToString>, noun: &str, outcome: &str) -> Option<String> {
    let items: Vec<_> = items.collect();
    let mut named: Vec<String> = items.iter().take(MAX_NAMED).map(ToString::to_string).collect();
    named.extend((items.len() > MAX_NAMED).then(|| format!("and {} more", items.len() - MAX_NAMED)));
    (!items.is_empty()).then(|| format!("{} {outcome}: {}", count(items.len(), noun), named.join("; ")))
}
