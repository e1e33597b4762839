//! A lead's validation plan, and whether each half of it asks for anything.

use serde::Serialize;

use crate::text::Prose;

#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub local: Option<Prose>,
    pub deployment: Option<Prose>,
}

impl Plan {
    /// The local plan, unless it only says that no local check is needed or possible.
    pub fn local_check(&self) -> Option<&Prose> {
        self.local.as_ref().filter(|plan| asks_for_something(plan))
    }

    /// The deployment plan, unless it only says that no such check is needed.
    pub fn deployment_check(&self) -> Option<&Prose> {
        self.deployment.as_ref().filter(|plan| asks_for_something(plan))
    }
}

fn asks_for_something(plan: &Prose) -> bool {
    let opening = crate::text::shorten(plan.raw().trim(), 40).to_lowercase();
    !["not required", "not needed", "not applicable", "none", "n/a"].iter().any(|it| opening.starts_with(it))
}
