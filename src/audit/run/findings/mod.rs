//! The records of `findings.json`, in the current and the earlier format.

pub mod commands;
mod plan;
mod read;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

pub use self::plan::Plan;
use super::blocker::Blocker;
use super::excerpt::Excerpt;
use super::reading::{Extra, Word};
use crate::base::text::UntrustedText;

#[derive(Debug)]
pub struct Findings {
    /// Sorted by fingerprint, each fingerprint once.
    pub records: Vec<Finding>,
    /// Items of the file that were no records.
    pub lost: usize,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub fingerprint: UntrustedText,
    /// The record had no fingerprint, so one was derived from its title and place.
    pub fingerprint_derived: bool,
    pub title: UntrustedText,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub description: Option<UntrustedText>,
    pub root_cause: Option<UntrustedText>,
    pub trace: Vec<Citation>,
    pub evidence: Vec<Citation>,
    pub extras: Vec<Extra>,
    #[serde(skip)]
    pub excerpt: Excerpt,
}

/// Only a confirmed finding has a severity, so no view can invent one for a lead.
#[derive(Debug, Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Confirmed(Box<Confirmation>),
    NeedsValidation { blockers: Vec<Blocker>, plan: Plan },
    Rejected { reason: Option<UntrustedText> },
    Unknown { stated_verdict: Option<UntrustedText> },
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum VerdictKind {
    Confirmed,
    NeedsValidation,
    Unknown,
    Rejected,
}

#[derive(Debug, Serialize)]
pub struct Confirmation {
    pub severity: Option<Word<Severity>>,
    pub likelihood: Option<Rating>,
    pub impact: Option<Rating>,
    pub confidence: Option<Rating>,
    pub intended_behavior: Option<UntrustedText>,
    pub conditions: Vec<Condition>,
    pub execution: Execution,
    pub remediation: Remediation,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[strum(serialize = "info", to_string = "informational")]
    #[value(alias = "info")]
    Informational,
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Serialize)]
pub struct Rating {
    pub score: Option<Word<Severity>>,
    pub reason: Option<UntrustedText>,
}

#[derive(Debug, Serialize)]
pub struct Condition {
    pub kind: Option<UntrustedText>,
    pub description: UntrustedText,
}

#[derive(Debug, Serialize)]
pub struct Execution {
    pub attacker_perspective: Option<UntrustedText>,
    pub payloads: Vec<UntrustedText>,
    pub instructions: Vec<UntrustedText>,
    pub observed_result: Option<UntrustedText>,
    /// The earlier format predicts a result instead of observing one.
    pub expected_result: Option<UntrustedText>,
}

#[derive(Debug, Serialize)]
pub struct Remediation {
    pub strategy: Option<UntrustedText>,
    pub code_changes: Vec<CodeChange>,
}

#[derive(Debug, Serialize)]
pub struct CodeChange {
    pub file_name: Option<UntrustedText>,
    pub fixed_code: UntrustedText,
}

/// A step of the trace or a piece of evidence.
#[derive(Debug, Default, Serialize)]
pub struct Citation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Word<StepKind>>,
    pub file: Option<UntrustedText>,
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<UntrustedText>,
    pub description: Option<UntrustedText>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Entrypoint,
    Propagation,
    Sink,
}

impl Findings {
    pub fn get(&self, fingerprint: &UntrustedText) -> Option<&Finding> {
        let index = self.records.binary_search_by(|record| record.fingerprint.cmp(fingerprint)).ok()?;
        Some(&self.records[index])
    }

    pub fn count(&self, kind: VerdictKind) -> usize {
        self.records.iter().filter(|record| record.kind() == kind).count()
    }
}

impl Finding {
    pub fn kind(&self) -> VerdictKind {
        match self.verdict {
            Verdict::Confirmed(_) => VerdictKind::Confirmed,
            Verdict::NeedsValidation { .. } => VerdictKind::NeedsValidation,
            Verdict::Rejected { .. } => VerdictKind::Rejected,
            Verdict::Unknown { .. } => VerdictKind::Unknown,
        }
    }

    pub fn is_lead(&self) -> bool {
        self.kind() == VerdictKind::NeedsValidation
    }

    pub fn confirmation(&self) -> Option<&Confirmation> {
        if let Verdict::Confirmed(confirmation) = &self.verdict { Some(confirmation) } else { None }
    }

    pub fn severity(&self) -> Option<Severity> {
        self.confirmation()?.severity.as_ref()?.known()
    }

    pub fn blockers(&self) -> &[Blocker] {
        if let Verdict::NeedsValidation { blockers, .. } = &self.verdict { blockers } else { &[] }
    }

    pub fn plan(&self) -> Option<&Plan> {
        if let Verdict::NeedsValidation { plan, .. } = &self.verdict { Some(plan) } else { None }
    }

    pub fn rejection(&self) -> Option<&UntrustedText> {
        if let Verdict::Rejected { reason } = &self.verdict { reason.as_ref() } else { None }
    }

    /// The trace, then the evidence.
    pub fn citations(&self) -> impl Iterator<Item = &Citation> {
        self.trace.iter().chain(&self.evidence)
    }

    /// The one place that stands for the record: its sink, if it has a trace.
    pub fn place(&self) -> Option<&Citation> {
        self.trace.iter().rev().chain(&self.evidence).find(|citation| citation.file.is_some())
    }

    /// "confirmed, high", "needs validation", "unknown (inconclusive)".
    pub fn verdict_label(&self) -> String {
        match (&self.verdict, self.confirmation().and_then(|confirmed| confirmed.severity.as_ref())) {
            (_, Some(severity)) => format!("confirmed, {severity}"),
            (Verdict::Unknown { stated_verdict: Some(word) }, _) => format!("unknown ({word})"),
            _ => self.kind().label().into(),
        }
    }
}

impl VerdictKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::NeedsValidation => "needs validation",
            Self::Rejected => "rejected",
            Self::Unknown => "unknown",
        }
    }
}

impl Citation {
    /// `file:line`, as one safe line.
    pub fn location(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) => file.to_string(),
            (None, _) => "no file named".into(),
        }
    }
}

impl Rating {
    /// "high: One request is enough."
    pub fn summary(&self) -> UntrustedText {
        let score = self.score.as_ref().map(ToString::to_string);
        let parts: Vec<_> =
            score.as_deref().into_iter().chain(self.reason.as_ref().map(UntrustedText::raw)).collect();
        parts.join(": ").into()
    }
}
