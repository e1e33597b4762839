//! A lead's validation plan, and whether each half of it asks for anything.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;
use serde::Serialize;

use crate::audit::run::blocker::wording::{normalize, pattern};
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    pub local: Option<UntrustedText>,
    pub deployment: Option<UntrustedText>,
    /// Whether each half asks for something. The deck needs that in every frame, and most commands never do.
    #[serde(skip)]
    local_asks: OnceLock<bool>,
    #[serde(skip)]
    deployment_asks: OnceLock<bool>,
}

impl Plan {
    pub fn new(local: Option<UntrustedText>, deployment: Option<UntrustedText>) -> Self {
        Self { local, deployment, ..Self::default() }
    }

    /// The local plan, unless it only says that no local check is needed or possible.
    pub fn local_check(&self) -> Option<&UntrustedText> {
        self.local.as_ref().filter(|plan| *self.local_asks.get_or_init(|| asks_for_something(plan)))
    }

    /// The deployment plan, unless it only says that no such check is needed.
    pub fn deployment_check(&self) -> Option<&UntrustedText> {
        self.deployment.as_ref().filter(|plan| *self.deployment_asks.get_or_init(|| asks_for_something(plan)))
    }

    /// Whether the run says outright that the local check is all that the lead needs.
    pub fn is_local_only(&self) -> bool {
        self.local_check().is_some() && self.deployment.is_some() && self.deployment_check().is_none()
    }
}

/// How a plan opens that has no check.
static DECLINES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "^(deployment |owner |local )?(check )?(; )?(not (strictly )?(required|needed|necessary|applicable|relevant|possible|feasible)|n a|does not apply|unnecessary)",
        "^(none|nothing|nil|na|null|no)($| [.;] | (is )?(needed|required|necessary|beyond|further|to|for|as|because|since|this|the|it))",
        "^no ~(needed|required|necessary|applies|applicable|possible)|^no need|^cannot be ~locally",
        "no (\\w+ )?(deployment|owner|production|local) ~(needed|required|necessary|applies|applicable|involved|possible)",
        "^no (deployment|owner|local) (\\w+ )?(check|step|fact|action|validation|test|dependency)s?",
        "^(nao (e )?(aplicavel|necessari*|se aplica)|no (aplica|es necesari*)|nicht (erforderlich|notig)|non applicable|tidak (perlu|diperlukan))",
    ])
});

/// A clause that tells someone to find something out.
static REQUESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "(^| [.;] |but |just |only |please |instead )(ask|check|compare|confirm|inspect|list|look|query|read|record|report|review|run|send|state|tell|verify)",
        "(owner|operator|team) (should|must|needs to|checks|confirms|inspects|reviews|verifies|states)",
        "(beyond|except|other than|apart from) (to )?(ask|check|confirm|inspect|read|review|verify)*",
    ])
});

/// From here on a plan gives advice, which is no check.
static ADVICE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&["fix|fixing|remediation|mitigation|hardening|recommend*|optional*"]));

fn asks_for_something(plan: &UntrustedText) -> bool {
    let text = normalize(plan.raw());
    let text = text.as_bytes();
    if !DECLINES.is_match(text) {
        return plan.raw().contains(char::is_alphanumeric);
    }
    REQUESTS.is_match(&text[..ADVICE.find(text).map_or(text.len(), |advice| advice.start())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_that_only_declines_asks_for_nothing() {
        for plan in [
            "Not required. Suggested fix: check the session on every ping.",
            "N/A",
            "n/a (a desktop program)",
            "None.",
            "None needed; the local test decides it.",
            "-",
            "No deployment check is needed.",
            "No owner action required, since the code path is unconditional.",
            "The defect is wholly in the source, so no deployment check is necessary.",
            "**Not applicable**: this is a library. Optionally, ask who uses it.",
            "Nothing to check in production.",
            "Não se aplica.",
        ] {
            assert!(!asks_for_something(&plan.into()), "{plan}");
        }
    }

    #[test]
    fn a_plan_that_opens_with_a_negation_may_still_ask() {
        for plan in [
            "None of the workers may listen on a public address.",
            "No probing is needed: read the proxy's rules for /login.",
            "Not required for the verdict, but the owner should say who has the role.",
            "None beyond confirming that the flag is off.",
            "Note whether the key is set.",
            "Check that a login is not required for /status.",
            "Проверьте настройки прокси.",
        ] {
            assert!(asks_for_something(&plan.into()), "{plan}");
        }
    }
}
