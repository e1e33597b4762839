//! The thirteen controls, and what a check can say about each.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Control {
    Network,
    Environment,
    TargetReadonly,
    ToolchainReadonly,
    ScratchOnly,
    HostHidden,
    Privileges,
    Cpu,
    Memory,
    Processes,
    FileSize,
    Disk,
    WallClock,
}

impl Control {
    /// The user may consent to a weaker limit, but never to weaker isolation.
    pub fn is_limit(self) -> bool {
        matches!(
            self,
            Self::Cpu | Self::Memory | Self::Processes | Self::FileSize | Self::Disk | Self::WallClock
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    Unevaluated,
}

/// What the probes showed of one control.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation<Name = Control> {
    pub name: Name,
    pub result: Verdict,
    /// The limit itself was not seen, so the result is `Unevaluated`, but a weaker mechanism applies.
    pub weaker: bool,
    /// One line, safe to show.
    pub evidence: String,
}
