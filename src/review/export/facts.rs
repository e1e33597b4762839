//! What several formats say of a finding in the same words.

use crate::audit::run::findings::VerdictKind;
use crate::base::outline::Outline;
use crate::review::outline;
use crate::review::poc::Purpose;
use crate::review::standing::{Assessment, Standing};
use crate::review::triage::Decisions;

/// The title, with a prefix unless the fault has been shown.
pub fn headline(finding: &Assessment) -> String {
    let prefix = match (finding.record.kind(), finding.standing) {
        (VerdictKind::Confirmed, _) => "",
        _ if is_real(finding) => "",
        (_, Some(Standing::Fixed)) => "Fixed: ",
        (_, Some(Standing::Accepted)) => "Accepted: ",
        (VerdictKind::Rejected, _) => "Rejected: ",
        (_, Some(Standing::Dismissed)) => "Refuted: ",
        (VerdictKind::NeedsValidation, _) => "Needs validation: ",
        (VerdictKind::Unknown, _) => "Unknown verdict: ",
    };
    format!("{prefix}{}", finding.record.title.raw())
}

/// While the decisions cannot be read, nothing is known to have been dismissed.
pub fn is_real(finding: &Assessment) -> bool {
    let is_shown = || finding.record.kind() == VerdictKind::Confirmed || finding.proof().is_some();
    finding.standing.map_or_else(is_shown, |standing| standing == Standing::Real)
}

/// "reproduced (isolated)".
pub fn poc_verdict(finding: &Assessment) -> Option<String> {
    let receipt = finding.poc_receipt()?;
    Some(format!("{} ({})", receipt.verdict, receipt.strength).replace('_', " "))
}

/// "fixed", "not fixed" or "inconclusive", from the last check of a fix.
pub fn fix_check(finding: &Assessment) -> Option<String> {
    let Purpose::AfterFix { outcome, .. } = &finding.poc?.current_fix()?.purpose else { return None };
    Some(outcome.to_string().replace('_', " "))
}

/// Who has shown the fault: "the audit", "a PoC", "the operator".
pub fn shown_by(finding: &Assessment) -> String {
    let is_reproduced = finding.decision.state == crate::review::triage::entry::State::Reproduced;
    let all = [
        (finding.record.kind() == VerdictKind::Confirmed, "the audit"),
        (finding.proof().is_some(), "a PoC"),
        (is_reproduced && finding.proof().is_none(), "the operator"),
    ];
    Vec::from_iter(all.into_iter().filter_map(|(has, who)| has.then_some(who))).join(" and ")
}

/// The standing, then the three facts that it comes from, for a reader who does not know auditdeck.
pub fn standing(finding: &Assessment, decisions: &Decisions) -> Outline {
    let (record, mut outline) = (finding.record, Outline::default());
    outline.field("Standing", finding.label());
    outline.optional("Operator's priority", finding.decision.priority.map(|it| it.to_string()));
    outline.optional("Assignee", finding.assignee().cloned());
    outline.field("Audit's verdict", record.verdict_label());
    outline.optional("PoC's verdict", poc_verdict(finding));
    outline.optional("Last check of a fix", fix_check(finding));
    outline.field("Operator's decision", decisions.label(&record.fingerprint));
    outline.optional("Operator's note", finding.decision.note.clone());
    outline.optional("Last seen in", finding.last_seen_in.cloned());
    outline.field("Fingerprint", record.fingerprint.clone());
    outline
}

/// The blockers and the plan, which only distract once a lead is settled and nobody is being asked.
pub fn still_to_settle(finding: &Assessment, decisions: &Decisions) -> Outline {
    let is_unsettled = matches!(finding.standing, Some(Standing::Open | Standing::Waiting) | None);
    match (is_unsettled && !is_real(finding)) || finding.is_waiting() || finding.is_answered() {
        true => outline::blockers(finding.record, decisions).then(outline::plan(finding.record)),
        false => Outline::default(),
    }
}

/// The heading of the findings with this standing.
pub fn section_title(standing: Option<Standing>) -> &'static str {
    match standing {
        Some(Standing::Real) => "Real findings",
        Some(Standing::Waiting) => "Waiting for the owner",
        Some(Standing::Open) => "Open leads",
        Some(Standing::Fixed) => "Fixed",
        Some(Standing::Accepted) => "Accepted",
        Some(Standing::Dismissed) => "Dismissed",
        None => "Standing unknown",
    }
}
