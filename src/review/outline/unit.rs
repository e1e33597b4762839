//! A unit of the ledger, and the checks that explain a change between runs.

use super::build;
use crate::audit::compare::Comparison;
use crate::audit::run::ledger::{Unit, Work};
use crate::base::outline::Outline;
use crate::base::text::UntrustedText;

/// A whole unit, apart from its name.
pub fn unit(unit: &Unit) -> Outline {
    build(|outline| {
        assignment(outline, &unit.work);
        outline.field("Subsystem", unit.subsystem.clone());
        outline.field("Boundary", unit.boundary.clone());
        outline.list("Starts at", &unit.starting_paths);
        outline.optional(
            "Earlier runs",
            unit.prior_status.as_ref().map(|status| status.raw().replace('_', " ")),
        );
        outline.section("Checks", |section| checks(section, &unit.work));
        for (attempt, number) in unit.attempts.iter().zip(1..) {
            outline.heading(format!("Earlier attempt {number}"));
            assignment(outline, &attempt.work);
            outline.optional("Reassigned", attempt.reason.clone());
            checks(outline, &attempt.work);
        }
        super::extras(outline, &unit.extras);
    })
}

pub fn unit_checks(unit: &Unit) -> Outline {
    build(|outline| checks(outline, &unit.work))
}

fn assignment(outline: &mut Outline, work: &Work) {
    let stated = work.status.as_ref().filter(|status| status.known().is_none());
    let stated = stated.map(|word| format!(" ({word})")).unwrap_or_default();
    let wave = work.wave.map(|wave| format!(", wave {wave}")).unwrap_or_default();
    outline.field("Status", format!("{}{stated}{wave}", work.status().label()));
    work.unresolved.iter().for_each(|reason| outline.field("Unresolved", reason.clone()));
    outline.optional("Owner", work.owner.clone());
    outline.list("Results", &work.fingerprints);
    outline.list("Reviewed", &work.reviewed_paths);
}

fn checks(outline: &mut Outline, work: &Work) {
    for (check, number) in work.checks.iter().zip(1..) {
        let agent = check.agent.as_ref().map(|agent| format!(" by {agent}")).unwrap_or_default();
        let method = check.method.as_ref().map(|method| format!("{method} ")).unwrap_or_default();
        let artifact = check.artifact.as_ref().map(|artifact| format!("Artifact: {artifact}"));
        let result = check.result.as_ref().map(|result| format!("→ {}", result.raw()));
        let lines =
            [check.invariant.as_ref().map(UntrustedText::raw), result.as_deref(), artifact.as_deref()];
        outline.item(
            format!("{number} {method}check{agent}"),
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        );
    }
}

/// What became of a record between two runs, and the best explanation that the files hold.
pub fn change(comparison: &Comparison, fingerprint: &UntrustedText) -> Outline {
    build(|outline| {
        outline.optional("Reason", comparison.reason(fingerprint));
        for unit in comparison.rechecks(fingerprint) {
            outline.field("Rechecked in", format!("{} ({})", unit.name(), unit.status().label()));
            checks(outline, &unit.work);
        }
    })
}
