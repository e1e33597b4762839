//! Who can take a lead further.

use super::BlockerKind;
use crate::audit::run::findings::Plan;

/// Who can take a lead further, going by the kinds of its open blockers and by its plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, serde::Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Settler {
    You,
    Both,
    Owner,
}

impl Settler {
    /// `kinds` are those of every blocker that is still open and unanswered, whether guessed or corrected.
    pub fn of(kinds: impl IntoIterator<Item = BlockerKind>, plan: Option<&Plan>) -> Self {
        // Where the run says that the owner is not needed, what is left of `other` is a condition of the attack.
        let is_local_only = plan.is_some_and(Plan::is_local_only);
        let is_local = |kind: &BlockerKind| kind.is_local() || (is_local_only && *kind == BlockerKind::Other);
        let (local, remote): (Vec<_>, Vec<_>) = kinds.into_iter().partition(is_local);
        let only_the_owner_has_a_check =
            plan.is_some_and(|plan| plan.local_check().is_none() && plan.deployment_check().is_some());
        match (local.is_empty(), remote.is_empty()) {
            (true, true) => Self::You,
            (true, false) => Self::Owner,
            (false, _) if only_the_owner_has_a_check => Self::Owner,
            (false, true) => Self::You,
            (false, false) => Self::Both,
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::You => "you can settle it here",
            Self::Both => "needs a local check and the owner",
            Self::Owner => "needs the system's owner",
        }
    }
}
