//! The short marks that stand for a status. Each differs in its glyph or word, never only in colour.

use ratatui::text::Span;

use crate::agent::contained;
use crate::agent::usage::subagent::State;
use crate::audit::run::findings::{Finding, Severity, VerdictKind};
use crate::audit::run::ledger::UnitStatus;
use crate::audit::validate::Level;
use crate::base::text::{self, UntrustedText};
use crate::deck::config::theme::Theme;
use crate::review::standing::{self, Standing};
use crate::review::triage::Decisions;

/// From finished to not begun, as bars and legends list them.
pub const UNIT_ORDER: [UnitStatus; 9] = {
    use UnitStatus::*;
    [Covered, Candidate, InProgress, Planned, Blocked, Deferred, Unknown, OutOfScope, NotApplicable]
};

pub fn unit_glyph(status: UnitStatus) -> &'static str {
    match status {
        UnitStatus::Covered => "✓",
        UnitStatus::Candidate => "◆",
        UnitStatus::InProgress => "●",
        UnitStatus::Planned => "○",
        UnitStatus::Blocked => "✗",
        UnitStatus::Deferred => "~",
        UnitStatus::OutOfScope => "/",
        UnitStatus::NotApplicable => "-",
        UnitStatus::Unknown => "?",
    }
}

pub fn unit(theme: &Theme, status: UnitStatus, text: impl Into<String>) -> Span<'static> {
    theme.span(&format!("unit.{status}"), text)
}

pub fn subagent_glyph(state: State) -> &'static str {
    match state {
        State::Running => "●",
        State::Stuck => "?",
        State::Failed => "✗",
        State::Stopped => "~",
        State::Done => "✓",
    }
}

pub fn subagent(theme: &Theme, state: State, text: impl Into<String>) -> Span<'static> {
    theme.span(&format!("agent.{state}"), text)
}

pub fn check_glyph(level: Level) -> &'static str {
    match level {
        Level::Error => "✗",
        Level::Warning => "!",
        Level::Unevaluated => "?",
    }
}

pub fn check(theme: &Theme, level: Level, text: impl Into<String>) -> Span<'static> {
    theme.span(&format!("check.{level}"), text)
}

pub fn verdict(theme: &Theme, kind: VerdictKind, text: impl Into<String>) -> Span<'static> {
    theme.span(&format!("verdict.{kind}"), text)
}

pub fn severity(theme: &Theme, severity: Severity, text: impl Into<String>) -> Span<'static> {
    theme.span(&format!("severity.{severity}"), text)
}

pub fn short_severity(severity: Severity) -> String {
    if severity == Severity::Informational { "info".into() } else { severity.to_string() }
}

/// A record's verdict in at most nine cells, or its severity if it is confirmed.
pub fn verdict_or_severity(theme: &Theme, record: &Finding) -> Span<'static> {
    match record.severity() {
        Some(level) => severity(theme, level, short_severity(level)),
        None => verdict(theme, record.kind(), if record.is_lead() { "lead" } else { record.kind().label() }),
    }
}

pub fn standing(theme: &Theme, standing: Option<Standing>, text: impl Into<String>) -> Span<'static> {
    let style = match standing {
        Some(Standing::Real) => "decision.reproduced",
        Some(Standing::Waiting) => "decision.ask-owner",
        Some(Standing::Open) => "decision.open",
        Some(Standing::Fixed) => "decision.fixed",
        Some(Standing::Accepted) => "decision.accepted",
        Some(Standing::Dismissed) => "muted",
        None => "warning",
    };
    theme.span(style, text)
}

/// The skill's severity, or the operator's priority marked as theirs.
pub fn level(theme: &Theme, level: Option<standing::Level>) -> Span<'static> {
    match level {
        Some(standing::Level::Severity(level)) => severity(theme, level, short_severity(level)),
        Some(standing::Level::Priority(level)) => {
            theme.span("mark", format!("yours: {}", short_severity(level)))
        }
        None => theme.span("muted", "unrated"),
    }
}

pub fn assignee(theme: &Theme, name: &UntrustedText) -> Span<'static> {
    theme.span("label", format!("@{} ", text::shorten(&name.to_string(), 20)))
}

pub fn decision(theme: &Theme, decisions: &Decisions, fingerprint: &UntrustedText) -> Span<'static> {
    match decisions.state(fingerprint) {
        None => theme.span("warning", "unknown"),
        Some(_) if decisions.of(fingerprint).is_in_conflict() => theme.span("decision.stale", "conflict"),
        Some(state) if decisions.of(fingerprint).is_stale() => {
            theme.span("decision.stale", format!("stale {state}"))
        }
        Some(state) => theme.span(&format!("decision.{state}"), state.to_string()),
    }
}

/// "1.2 kB".
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn agent_state(theme: &Theme, state: contained::State, words: String) -> Span<'static> {
    let style = match state {
        contained::State::Running => "phase.current",
        contained::State::Complete => "good",
        contained::State::Failed => "error",
        _ => "warning",
    };
    theme.span(style, words)
}
