//! The skill's format: its field names, its vocabularies and its limits. The lenient readers and the
//! strict validator both take them from here.

use std::sync::LazyLock;

use foldhash::HashMap;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use super::findings::{Severity, StepKind, VerdictKind};
use super::json::Limits;
use super::ledger::{Method, UnitStatus};

pub const FINDINGS_LIMITS: Limits =
    Limits { bytes: 5 << 20, depth: 64, records: 1000, items: 1000, members: usize::MAX, values: usize::MAX };
pub const LEDGER_LIMITS: Limits =
    Limits { records: 10_000, members: 1000, values: 500_000, ..FINDINGS_LIMITS };

/// In UTF-16 units.
pub const MAX_LEDGER_TEXT: usize = 4096;
pub const MAX_REFERENCE: usize = 1024;
/// Of one item in a findings list whose items must differ, and of that whole list.
pub const MAX_ITEM_WEIGHT: usize = 1 << 20;
pub const MAX_LIST_WEIGHT: usize = 5 << 20;

/// What a unit is about: the names of its labels, and of its references in the order of its id. Only the
/// last is optional.
pub const DIMENSIONS: [Key; 5] =
    [Key::Surface, Key::Boundary, Key::Subsystem, Key::AttackClass, Key::Lifecycle];

/// Every field name that auditdeck knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Key {
    // findings.json
    Verdict, Fingerprint, Title, Description, Trace, Evidence, Kind, File, Line, Scope,
    RootCause, IntendedBehavior, Conditions, Execution, AttackerPerspective, Payloads, Instructions,
    ObservedResult, Remediation, Strategy, CodeChanges, FileName, FixedCode,
    Severity, Likelihood, Impact, OverallSeverity, Confidence, Score, Reason,
    ClaimedRootCause, Blockers, ValidationPlan, Local, Deployment,
    // Its earlier format
    ExpectedResult,
    // coverage-ledger.json
    CoverageId, CanonicalRefs, Surface, Boundary, Subsystem, AttackClass, Lifecycle, StartingPaths,
    OrdinaryAttackClassBlock, SelectedCompanionBlocks, ExcludedBlocks, Block, PriorStatus,
    Attempts, ReassignmentReason, Wave, Status, AgentId, ReviewedPaths, LocalChecks, ResultFingerprints,
    Unresolved, Invariant, Method, Result, Artifact,
    // run-metadata.json
    Repo, Target, SourceRef, Profile, ScopePaths, Budget, RunStatus, IncompleteReason,
    // What models write instead or besides, which only the readers take
    Findings, Records, Results, Id, Name, Summary, Blocker, Overall, Path, Components, Role,
    Units, CoverageUnits, Ledger, Coverage,
    Repository, AgentsSpent, AgentsUsed, BudgetSpent, AgentBudget, AgentsBudget, MaxAgentInvocations, MaxAgents, Max, Limit, Total,
    Commit, Sha, Hash, Head, Revision, Ref, SourceCommit, Dirty, SourceDirty, WorktreeDirty, Worktree,
}

impl Key {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `run_status`, `runStatus` and `Run-Status` are one key.
    pub fn loosely(written: &str) -> Option<Self> {
        fn letters(name: &str) -> Vec<u8> {
            name.bytes()
                .filter(|it| !matches!(it, b'_' | b'-' | b' '))
                .map(|it| it.to_ascii_lowercase())
                .collect()
        }
        static BY_LETTERS: LazyLock<HashMap<Vec<u8>, Key>> =
            LazyLock::new(|| Key::iter().map(|key| (letters(key.name()), key)).collect());
        written.parse().ok().or_else(|| BY_LETTERS.get(&letters(written)).copied())
    }
}

/// The words that an enumerated field may hold.
pub trait Vocabulary: Copy + IntoEnumIterator + Into<&'static str> {
    /// False for a variant that stands for all the words that the format lacks.
    fn is_defined(self) -> bool {
        true
    }
}

impl Vocabulary for VerdictKind {
    fn is_defined(self) -> bool {
        self != Self::Unknown
    }
}

impl Vocabulary for UnitStatus {
    fn is_defined(self) -> bool {
        self != Self::Unknown
    }
}

impl Vocabulary for Severity {}
impl Vocabulary for StepKind {}
impl Vocabulary for Method {}
impl Vocabulary for Confidence {}
impl Vocabulary for ConditionKind {}
impl Vocabulary for PriorStatus {}

#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ConditionKind {
    AuthenticationLevel,
    AuthorizationRole,
    UserInteraction,
    SystemConfiguration,
    NetworkRouting,
    EnvironmentalDependency,
    DataState,
    TimingDependency,
    ThirdPartyDependency,
}

#[derive(Clone, Copy, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PriorStatus {
    New,
    None,
    PriorConfirmedSameSource,
    PriorConfirmedChangedSource,
    PriorNeedsValidation,
    PriorDeferred,
    PriorBlocked,
    PriorOutOfScope,
    PriorCoveredSameSource,
    PriorCoveredChangedSource,
    PriorRejectedClaimChanged,
}
