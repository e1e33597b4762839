//! What would clear a blocker, guessed from its words and its lead's plans.

mod cues;
mod guess;
mod settler;
#[cfg(test)]
mod tests;
pub mod wording;

use std::sync::{Arc, OnceLock};

use serde::ser::{Serialize, SerializeStruct, Serializer};
use strum::{Display, EnumIter};

pub use self::settler::Settler;
use super::findings::Plan;
use crate::base::text::UntrustedText;

#[derive(Debug)]
pub struct Blocker {
    pub text: UntrustedText,
    plan: Arc<Plan>,
    kinds: OnceLock<Vec<BlockerKind>>,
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
    strum::EnumString,
    strum::VariantNames,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum BlockerKind {
    Sandbox,
    Toolchain,
    Promotion,
    Budget,
    Deployment,
    Other,
}

impl Blocker {
    /// `plan` is that of the blocker's lead.
    pub fn new(text: UntrustedText, plan: Arc<Plan>) -> Self {
        Self { text, plan, kinds: OnceLock::new() }
    }

    /// Never empty, and the main kind is first.
    pub fn kinds(&self) -> &[BlockerKind] {
        self.kinds.get_or_init(|| guess::kinds(self.text.raw(), &self.plan))
    }

    pub fn kind(&self) -> BlockerKind {
        self.kinds()[0]
    }

    /// "sandbox+toolchain".
    pub fn label(&self) -> String {
        self.kinds().iter().map(ToString::to_string).collect::<Vec<_>>().join("+")
    }
}

impl Serialize for Blocker {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut blocker = serializer.serialize_struct("Blocker", 3)?;
        blocker.serialize_field("text", &self.text)?;
        blocker.serialize_field("kind", &self.kind())?;
        blocker.serialize_field("kinds", self.kinds())?;
        blocker.end()
    }
}

impl BlockerKind {
    /// Whether an operator with a sandbox can clear it without asking anyone.
    pub fn is_local(self) -> bool {
        !matches!(self, Self::Deployment | Self::Other)
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox missing",
            Self::Toolchain => "toolchain missing",
            Self::Promotion => "evidence not promoted",
            Self::Budget => "budget ran out",
            Self::Deployment => "deployment fact",
            Self::Other => "other",
        }
    }
}
