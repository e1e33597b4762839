//! One record as a SARIF rule and result. Severity lives on the rule, so each record has its own.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Chosen;
use super::model::*;
use crate::audit::run::findings::{Citation, Finding, Rating, Severity, Verdict, VerdictKind};
use crate::base::text::{self, UntrustedText};
use crate::review::export::markdown::Markdown;
use crate::review::export::{Export, facts, paths};
use crate::review::outline;
use crate::review::standing::Assessment;

/// GitHub's limits.
const MAX_NAME: usize = 255;
const MAX_DESCRIPTION: usize = 1024;
const MAX_LOCATIONS: usize = 100;

/// For a result that cites no file of the repository. GitHub refuses a whole upload for one result without a place.
pub const FALLBACK_FILE: &str = "SECURITY.md";

/// No more than a URI needs: SARIF Explorer does not decode relative ones.
#[rustfmt::skip]
const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'!').remove(b'$').remove(b'&').remove(b'\'')
    .remove(b'(').remove(b')').remove(b'*').remove(b'+').remove(b',').remove(b';').remove(b'=').remove(b'@')
    .remove(b'/');

pub fn rule(export: &Export, record: &Finding) -> Rule {
    let finding = export.decisions.assess(record);
    let title = facts::headline(&finding);
    let help = match facts::is_real(&finding) {
        true => facts::still_to_settle(&finding, export.decisions),
        false => outline::blockers(record, export.decisions).then(outline::plan(record)),
    };
    let help = outline::standing(record, export.decisions)
        .then(help)
        .then(outline::substance(record, export.options.payloads));
    let mut markdown = Markdown::default();
    markdown.outline(3, &help);
    let confirmed = record.confirmation();
    Rule {
        id: rule_id(&record.fingerprint),
        name: text::shorten(&text::one_line(&title), MAX_NAME).into(),
        short_description: description(&title),
        full_description: description(record.description.as_ref().map_or(&title, UntrustedText::raw)),
        help: Help { text: message(&help.plain()).text, markdown: markdown.text },
        default_configuration: Configuration { level: grade(&finding).1 },
        properties: RuleProperties {
            tags: [record.kind().to_string()]
                .into_iter()
                .chain(is_failure(&finding).then(|| "security".into()))
                .collect(),
            // These only pick GitHub's bands; they are no CVSS scores.
            security_severity: rating(&finding).and_then(|severity| match severity {
                Severity::Critical => Some("9.5"),
                Severity::High => Some("8.0"),
                Severity::Medium => Some("5.5"),
                Severity::Low => Some("2.0"),
                Severity::Informational => None,
            }),
            precision: score(confirmed.map(|it| &it.confidence))
                .filter(|it| (Severity::Low..=Severity::High).contains(it)),
        },
    }
}

pub fn outcome(export: &Export, chosen: &Chosen, rule_index: usize) -> Outcome {
    let record = chosen.record;
    let finding = export.decisions.assess(record);
    let (kind, level) = grade(&finding);
    let (decision, state) =
        (export.decisions.of(&record.fingerprint), export.decisions.state(&record.fingerprint));
    let note = decision.note.as_ref().map(|note| note.paragraphs().into_owned());
    let location = |citation| location(export, citation);
    let evidence = record.evidence.iter().filter_map(location).take(MAX_LOCATIONS);
    let related_locations: Vec<_> =
        evidence.zip(1..).map(|(place, id)| Location { id: Some(id), ..place }).collect();
    let steps: Vec<_> =
        record.trace.iter().filter_map(location).map(|location| FlowStep { location }).collect();

    let title = facts::headline(&finding);
    let description = record.description.as_ref().map_or("", UntrustedText::raw);
    let mut summary = message(format!("{}. {description}", title.trim_end_matches('.')).trim_end());
    // GitHub shows only the related locations that the message links.
    summary.text.extend((1..=related_locations.len()).map(|id| format!(" [evidence {id}]({id})")));
    Outcome {
        rule_id: rule_id(&record.fingerprint),
        rule_index,
        kind,
        level,
        message: summary,
        locations: vec![primary_location(export, record).unwrap_or_else(fallback_location)],
        related_locations,
        code_flows: (!steps.is_empty())
            .then_some([CodeFlow { thread_flows: [ThreadFlow { locations: steps }] }]),
        fingerprints: [("securityAudit/v1", record.fingerprint.to_string())].into(),
        // `primaryLocationLineHash` is left out: GitHub's upload action computes it from the checkout.
        partial_fingerprints: [("securityAudit/v1", short_hash(&record.fingerprint))].into(),
        suppressions: decision.is_dismissed().then(|| {
            let justification = note
                .as_ref()
                .map_or(decision.state.to_string(), |note| format!("{}: {note}", decision.state));
            vec![Suppression { kind: "external", status: "accepted", justification }]
        }),
        baseline_state: chosen.baseline_state,
        properties: OutcomeProperties {
            verdict: record.kind(),
            // Only the ids: a command may hold a payload.
            receipts: export
                .decisions
                .receipt_lines(&record.fingerprint)
                .iter()
                .map(|(id, _)| id.to_string())
                .collect(),
            severity: record.severity(),
            likelihood: score(record.confirmation().map(|it| &it.likelihood)),
            impact: score(record.confirmation().map(|it| &it.impact)),
            decision: state,
            decision_stale: state.map(|_| decision.is_stale()),
            operator_priority: decision.priority,
            operator_note: note,
            not_rechecked_since: chosen.kept_from.clone(),
            standing: finding.standing,
            waiting_for_owner: state.map(|_| finding.is_waiting()),
            assignee: finding.assignee().map(ToString::to_string),
            poc_verdict: finding.poc_receipt().map(|receipt| receipt.verdict),
        },
    }
}

fn score(rating: Option<&Option<Rating>>) -> Option<Severity> {
    rating?.as_ref()?.score.as_ref()?.known()
}

/// A confirmed finding stays one when it is dismissed, with a suppression.
fn is_failure(finding: &Assessment) -> bool {
    finding.record.kind() == VerdictKind::Confirmed || facts::is_real(finding)
}

/// The audit's severity, or for a real finding without one the operator's priority.
fn rating(finding: &Assessment) -> Option<Severity> {
    finding.level().filter(|_| is_failure(finding)).map(|level| level.value())
}

/// Any kind but `fail` must have the level `none` (§3.27.10).
fn grade(finding: &Assessment) -> (Kind, Level) {
    let record = finding.record;
    match (&record.verdict, rating(finding)) {
        (_, Some(Severity::Critical | Severity::High)) => (Kind::Fail, Level::Error),
        (_, Some(Severity::Low | Severity::Informational)) => (Kind::Fail, Level::Note),
        _ if is_failure(finding) => (Kind::Fail, Level::Warning),
        (Verdict::NeedsValidation { plan, .. }, _) if plan.local_check().is_some() => {
            (Kind::Open, Level::None)
        }
        _ if record.kind() == VerdictKind::Rejected => (Kind::Pass, Level::None),
        _ => (Kind::Review, Level::None),
    }
}

fn short_hash(fingerprint: &UntrustedText) -> String {
    text::sha256(fingerprint.raw())[..16].into()
}

fn rule_id(fingerprint: &UntrustedText) -> String {
    let id = fingerprint.to_string();
    match id.chars().count() > MAX_NAME {
        true => format!("{}-{}", id.chars().take(MAX_NAME - 17).collect::<String>(), short_hash(fingerprint)),
        false => id,
    }
}

/// The sink, else the nearest citation that names a file of the repository.
pub fn primary_location(export: &Export, record: &Finding) -> Option<Location> {
    record.trace.iter().rev().chain(&record.evidence).find_map(|citation| location(export, citation))
}

fn fallback_location() -> Location {
    Location {
        id: None,
        physical_location: physical_location(FALLBACK_FILE, 1),
        logical_locations: None,
        message: Some(message("The audit cites no file of the repository for this result.")),
    }
}

fn physical_location(path: &str, line: u32) -> PhysicalLocation {
    let uri = utf8_percent_encode(path, ESCAPED_IN_A_PATH).collect();
    PhysicalLocation {
        artifact_location: Artifact { uri, uri_base_id: "%SRCROOT%" },
        region: Region { start_line: line, end_line: line },
    }
}

/// `None` for a path that leads outside the repository.
fn location(export: &Export, citation: &Citation) -> Option<Location> {
    let path = paths::in_repository(citation.file.as_ref()?.raw(), &export.decisions.repository.identity)?;
    let line = citation.line.unwrap_or(1).max(1);
    let kind = citation.kind.as_ref().map(ToString::to_string);
    let words = [
        kind.as_deref(),
        citation.scope.as_ref().map(UntrustedText::raw),
        citation.description.as_ref().map(UntrustedText::raw),
    ];
    let words = words.into_iter().flatten().collect::<Vec<_>>().join(": ");
    Some(Location {
        id: None,
        physical_location: physical_location(&path, line),
        logical_locations: citation.scope.as_ref().map(|scope| [Logical { name: scope.to_string() }]),
        message: (!words.is_empty()).then(|| message(&words)),
    })
}

/// Braces are placeholders (§3.11.5), and `](` makes a link (§3.11.6) even when escaped, in some readers.
pub fn message(text: &str) -> Message {
    Message { text: double_braces(&text::visible(text)).replace("](", "] (") }
}

fn double_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// Cut after escaping, so that it fits, and never between a pair of braces.
fn description(text: &str) -> Message {
    let whole = message(text).text;
    match text::shorten(&whole, MAX_DESCRIPTION)
        .strip_suffix('…')
        .filter(|_| whole.chars().count() > MAX_DESCRIPTION)
    {
        Some(start) => Message { text: format!("{}…", start.trim_end_matches(['{', '}'])) },
        None => Message { text: whole },
    }
}
