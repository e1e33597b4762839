//! The rules for the work on a unit: its earlier attempts, and then its present assignment.

use std::collections::BTreeSet;

use super::lexical;
use super::validator::Others::Allowed;
use super::validator::{Field, Text, Validator, quote};
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::layout;
use crate::audit::run::ledger::{Method, UnitStatus};
use crate::audit::run::schema::{Key, MAX_LEDGER_TEXT};
use crate::audit::validate::Rule;

/// Wave, status, owner, reviewed paths, checks, fingerprints and what is unresolved.
type Work<'a> = [Field<'a>; 7];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Age {
    Earlier,
    Present,
}

/// The wave, owners and artifacts of a unit's earlier attempts, which a later one may not repeat.
#[derive(Default)]
pub struct History<'a> {
    wave: f64,
    owners: BTreeSet<Text<'a>>,
    artifacts: BTreeSet<Text<'a>>,
}

impl<'a> History<'a> {
    pub fn validate(validator: &mut Validator<'a>, attempts: Field<'a>, present: Work<'a>) {
        #[rustfmt::skip]
        let keys = [
            Key::Wave, Key::Status, Key::AgentId, Key::ReviewedPaths, Key::LocalChecks, Key::ResultFingerprints,
            Key::Unresolved, Key::ReassignmentReason,
        ];
        let mut history = Self::default();
        for attempt in validator.items(attempts) {
            if let Some([work @ .., reason]) = validator.fields(Some(attempt), keys, 0, Allowed) {
                history.work(validator, work, Age::Earlier);
                validator.short_text(reason);
            }
        }
        history.work(validator, present, Age::Present);
    }

    fn work(&mut self, validator: &mut Validator<'a>, work: Work<'a>, age: Age) {
        let [wave, status, owner, paths, checks, fingerprints, unresolved] = work;
        if let (Some(number), Some(node)) = (validator.ordinal(wave), wave) {
            if number <= self.wave {
                let message =
                    format!("wave {} does not come after the wave of the attempt before it", quote(node));
                validator.note(
                    node,
                    Rule::Attempts,
                    message,
                    "List attempts oldest first, each in an earlier wave than the unit.",
                );
            }
            self.wave = number;
        }
        match (validator.word(status), status) {
            (Some(status @ (UnitStatus::Covered | UnitStatus::Candidate | UnitStatus::Blocked)), _) => {
                check_status_fields(validator, status, work)
            }
            (Some(status), Some(node)) if age == Age::Earlier => {
                let fix = "Keep only attempts that ended covered, candidate or blocked.";
                validator.note(node, Rule::Attempts, format_args!("an attempt cannot be \"{status}\""), fix);
            }
            (Some(status), _) => check_status_fields(validator, status, work),
            (None, _) => {}
        }
        let owner = self.agent(validator, owner.filter(|owner| owner.kind() != Kind::Null));
        let violations = validator.violations.len();
        let reviewed = validator.distinct(paths, Validator::path);
        let mut checked = Vec::new();
        for check in validator.items(checks) {
            self.check(validator, check, age, &mut checked);
        }
        if validator.violations.len() == violations && paths.is_some() && checks.is_some() {
            compare_paths(validator, &reviewed, checked);
        }
        validator.distinct(fingerprints, |validator, item| {
            validator.limited(item, MAX_LEDGER_TEXT, Rule::Fingerprint, lexical::fingerprint)
        });
        validator.distinct(unresolved, Validator::short_text);
        self.owners.extend(owner.filter(|_| age == Age::Earlier));
    }

    fn agent(&self, validator: &mut Validator<'a>, field: Field<'a>) -> Option<Text<'a>> {
        let agent = validator.string(field, Rule::AgentId, lexical::agent_id)?;
        if self.owners.contains(&agent) {
            let fix = "Name a fresh agent, and keep an earlier owner's checks in its own attempt.";
            validator.note(field?, Rule::Attempts, format_args!("\"{agent}\" owned an earlier attempt"), fix);
        }
        Some(agent)
    }

    fn check(
        &mut self,
        validator: &mut Validator<'a>,
        check: Node<'a>,
        age: Age,
        checked: &mut Vec<(Text<'a>, Node<'a>)>,
    ) {
        let keys =
            [Key::AgentId, Key::ReviewedPaths, Key::Invariant, Key::Method, Key::Result, Key::Artifact];
        let Some([agent, paths, invariant, method, result, artifact]) =
            validator.fields(Some(check), keys, 0, Allowed)
        else {
            return;
        };
        let agent = self.agent(validator, agent);
        let paths = validator.filled(paths);
        checked.extend(validator.distinct(paths, Validator::path));
        validator.short_text(invariant);
        validator.short_text(result);
        let (Some(method), Some(artifact)) = (validator.word(method), artifact) else { return };
        match (method, artifact.kind()) {
            (Method::Source, Kind::Null) => {}
            (Method::Source, _) => {
                let fix = "Write null, or make the method \"local\" if something ran.";
                validator.note(artifact, Rule::Artifact, "a source check has no artifact", fix);
            }
            (Method::Local, Kind::Null) => {
                let fix = "Name the promoted file, or make the method \"source\" if nothing ran.";
                validator.note(artifact, Rule::Artifact, "a local check needs an artifact", fix);
            }
            (Method::Local, _) => self.artifact(validator, artifact, agent.as_deref(), age),
        }
    }

    fn artifact(&mut self, validator: &mut Validator<'a>, node: Node<'a>, agent: Option<&str>, age: Age) {
        let Some(path) = validator.path(Some(node)) else { return };
        if let Some(agent) = agent.filter(|agent| !layout::is_artifact_of(agent, &path)) {
            let fix = format!("Promote the file to {}, and name it there.", layout::artifacts_of(agent));
            validator.note(
                node,
                Rule::Artifact,
                format_args!("{} is outside its agent's directory", quote(node)),
                fix,
            );
        } else if self.artifacts.contains(&path) {
            let message = format!("{} is already the artifact of a check in an attempt", quote(node));
            validator.note(node, Rule::Attempts, message, "Give this check an artifact of its own.");
        } else if age == Age::Earlier {
            self.artifacts.insert(path);
        }
    }
}

/// Which fields a status needs filled, and which empty.
fn check_status_fields<'a>(validator: &mut Validator<'a>, status: UnitStatus, work: Work<'a>) {
    use UnitStatus::*;
    let [_, _, owner, paths, checks, fingerprints, unresolved] = work;
    let has_evidence = matches!(status, Blocked | Covered | Candidate);
    for (field, is_wanted, what) in [
        (owner, has_evidence || status == InProgress, "an owner"),
        (paths, has_evidence, "reviewed paths"),
        (checks, has_evidence, "checks"),
        (fingerprints, status == Candidate, "fingerprints"),
        (
            unresolved.filter(|_| status != Candidate),
            !matches!(status, Planned | InProgress | Covered),
            "an unresolved entry",
        ),
    ] {
        let Some(node) = field else { continue };
        let (is_filled, nothing) = match node.kind() {
            Kind::Array => (node.items().next().is_some(), "[]"),
            kind => (kind != Kind::Null, "null"),
        };
        if is_wanted && !is_filled {
            validator.note(
                node,
                Rule::Status,
                format_args!("the status \"{status}\" needs {what}"),
                "Fill this in, or change the status.",
            );
        } else if is_filled && !is_wanted {
            let fix = format!("Write {nothing}, or change the status.");
            validator.note(
                node,
                Rule::Status,
                format_args!("the status \"{status}\" cannot have {what}"),
                fix,
            );
        }
    }
}

/// `reviewed`, which is sorted, must be the union of the checks' paths.
fn compare_paths<'a>(
    validator: &mut Validator<'a>,
    reviewed: &[(Text<'a>, Node<'a>)],
    mut checked: Vec<(Text<'a>, Node<'a>)>,
) {
    checked.sort_by(|a, b| a.0.cmp(&b.0));
    checked.dedup_by(|a, b| a.0 == b.0);
    for (these, those, what, fix) in [
        (
            reviewed,
            &checked[..],
            "is in none of the checks",
            "Add it to the check that reviewed it, or remove it.",
        ),
        (&checked, reviewed, "is missing from the reviewed_paths beside local_checks", "Add it there."),
    ] {
        for (_, node) in these.iter().filter(|(path, _)| those.binary_search_by(|it| it.0.cmp(path)).is_err())
        {
            validator.note(*node, Rule::ReviewedPaths, format_args!("{} {what}", quote(*node)), fix);
        }
    }
}
