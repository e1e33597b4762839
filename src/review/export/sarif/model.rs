//! The part of SARIF 2.1.0 that auditdeck writes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::audit::run::findings::{Severity, VerdictKind};
use crate::audit::run::metadata::Profile;
use crate::audit::run::source_ref::Commit;
use crate::audit::run::status::UnitCounts;
use crate::review::poc;
use crate::review::standing::Standing;
use crate::review::triage::entry::State;

/// Declares wire types: camel case, and no member for an absent value, since SARIF allows no null.
macro_rules! wire {
    ($(struct $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* $(;$($optional:ident: $inner:ty,)*)? })*) => {$(
        #[derive(Clone, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
            $($(#[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$inner>,)*)?
        }
    )*};
}

// The fields after a semicolon are optional.
wire! {
    struct Log { #[serde(rename = "$schema")] schema: &'static str, version: &'static str, runs: [Analysis; 1], }
    struct Analysis {
        tool: Tool,
        automation_details: Automation,
        invocations: [Invocation; 1],
        column_kind: &'static str,
        results: Vec<Outcome>,
        properties: RunProperties,
    }
    struct Tool { driver: Driver, }
    struct Driver { name: &'static str, semantic_version: &'static str, rules: Vec<Rule>, }
    struct Automation { id: String, }
    struct Invocation { execution_successful: bool, tool_execution_notifications: Vec<Notification>, }
    struct Notification { level: Level, message: Message, }
    struct RunProperties { ; commit: Commit, profile: Profile, coverage: UnitCounts, }
    struct Rule {
        id: String,
        name: String,
        short_description: Message,
        full_description: Message,
        help: Help,
        default_configuration: Configuration,
        properties: RuleProperties,
    }
    struct Help { text: String, markdown: String, }
    struct Configuration { level: Level, }
    struct RuleProperties {
        tags: Vec<String>,
        #[serde(rename = "security-severity", skip_serializing_if = "Option::is_none")]
        security_severity: Option<&'static str>,
        ; precision: Severity,
    }
    struct Outcome {
        rule_id: String,
        rule_index: usize,
        kind: Kind,
        level: Level,
        message: Message,
        locations: Vec<Location>,
        related_locations: Vec<Location>,
        fingerprints: BTreeMap<&'static str, String>,
        partial_fingerprints: BTreeMap<&'static str, String>,
        properties: OutcomeProperties,
        ; code_flows: [CodeFlow; 1], suppressions: Vec<Suppression>, baseline_state: BaselineState,
    }
    struct OutcomeProperties {
        verdict: VerdictKind,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        receipts: Vec<String>,
        ; severity: Severity, likelihood: Severity, impact: Severity,
        decision: State, decision_stale: bool, operator_priority: Severity, operator_note: String,
        not_rechecked_since: String,
        standing: Standing, waiting_for_owner: bool, assignee: String, poc_verdict: poc::Verdict,
    }
    struct Suppression { kind: &'static str, status: &'static str, justification: String, }
    struct CodeFlow { thread_flows: [ThreadFlow; 1], }
    struct ThreadFlow { locations: Vec<FlowStep>, }
    struct FlowStep { location: Location, }
    struct Location { physical_location: PhysicalLocation, ; id: usize, logical_locations: [Logical; 1], message: Message, }
    struct PhysicalLocation { artifact_location: Artifact, region: Region, }
    struct Artifact { uri: String, uri_base_id: &'static str, }
    struct Region { start_line: u32, end_line: u32, }
    struct Logical { name: String, }
    struct Message { text: String, }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Fail,
    Open,
    Review,
    Pass,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    None,
    Note,
    Warning,
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum BaselineState {
    New,
    Unchanged,
    Updated,
    Absent,
}
