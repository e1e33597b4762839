//! The rules for the work on a unit: its earlier attempts, and then its present assignment.

use std::collections::BTreeSet;

use super::judge::Others::Allowed;
use super::judge::{Field, Judge, Text, quote};
use super::lexical;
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

/// What a unit's attempts so far have used up.
#[derive(Default)]
pub struct History<'a> {
    wave: f64,
    owners: BTreeSet<Text<'a>>,
    artifacts: BTreeSet<Text<'a>>,
}

impl<'a> History<'a> {
    pub fn judge(judge: &mut Judge<'a>, attempts: Field<'a>, present: Work<'a>) {
        #[rustfmt::skip]
        let keys = [
            Key::Wave, Key::Status, Key::AgentId, Key::ReviewedPaths, Key::LocalChecks, Key::ResultFingerprints,
            Key::Unresolved, Key::ReassignmentReason,
        ];
        let mut history = Self::default();
        for attempt in judge.items(attempts) {
            if let Some([work @ .., reason]) = judge.fields(Some(attempt), keys, 0, Allowed) {
                history.work(judge, work, Age::Earlier);
                judge.short_text(reason);
            }
        }
        history.work(judge, present, Age::Present);
    }

    fn work(&mut self, judge: &mut Judge<'a>, work: Work<'a>, age: Age) {
        let [wave, status, owner, paths, checks, fingerprints, unresolved] = work;
        if let (Some(number), Some(node)) = (judge.ordinal(wave), wave) {
            if number <= self.wave {
                let message =
                    format!("wave {} does not come after the wave of the attempt before it", quote(node));
                judge.note(
                    node,
                    Rule::Attempts,
                    message,
                    "List attempts oldest first, each in an earlier wave than the unit.",
                );
            }
            self.wave = number;
        }
        match (judge.word(status), status) {
            (Some(status @ (UnitStatus::Covered | UnitStatus::Candidate | UnitStatus::Blocked)), _) => {
                fit(judge, status, work)
            }
            (Some(status), Some(node)) if age == Age::Earlier => {
                let mend = "Keep only attempts that ended covered, candidate or blocked.";
                judge.note(node, Rule::Attempts, format_args!("an attempt cannot be \"{status}\""), mend);
            }
            (Some(status), _) => fit(judge, status, work),
            (None, _) => {}
        }
        let owner = self.agent(judge, owner.filter(|owner| owner.kind() != Kind::Null));
        let breaches = judge.breaches.len();
        let reviewed = judge.distinct(paths, Judge::path);
        let mut checked = Vec::new();
        for check in judge.items(checks) {
            self.check(judge, check, age, &mut checked);
        }
        if judge.breaches.len() == breaches && paths.is_some() && checks.is_some() {
            compare_paths(judge, &reviewed, checked);
        }
        judge.distinct(fingerprints, |judge, item| {
            judge.limited(item, MAX_LEDGER_TEXT, Rule::Fingerprint, lexical::fingerprint)
        });
        judge.distinct(unresolved, Judge::short_text);
        self.owners.extend(owner.filter(|_| age == Age::Earlier));
    }

    fn agent(&self, judge: &mut Judge<'a>, field: Field<'a>) -> Option<Text<'a>> {
        let agent = judge.string(field, Rule::AgentId, lexical::agent_id)?;
        if self.owners.contains(&agent) {
            let mend = "Name a fresh agent, and keep an earlier owner's checks in its own attempt.";
            judge.note(field?, Rule::Attempts, format_args!("\"{agent}\" owned an earlier attempt"), mend);
        }
        Some(agent)
    }

    fn check(
        &mut self,
        judge: &mut Judge<'a>,
        check: Node<'a>,
        age: Age,
        checked: &mut Vec<(Text<'a>, Node<'a>)>,
    ) {
        let keys =
            [Key::AgentId, Key::ReviewedPaths, Key::Invariant, Key::Method, Key::Result, Key::Artifact];
        let Some([agent, paths, invariant, method, result, artifact]) =
            judge.fields(Some(check), keys, 0, Allowed)
        else {
            return;
        };
        let agent = self.agent(judge, agent);
        let paths = judge.filled(paths);
        checked.extend(judge.distinct(paths, Judge::path));
        judge.short_text(invariant);
        judge.short_text(result);
        let (Some(method), Some(artifact)) = (judge.word(method), artifact) else { return };
        match (method, artifact.kind()) {
            (Method::Source, Kind::Null) => {}
            (Method::Source, _) => {
                let mend = "Write null, or make the method \"local\" if something ran.";
                judge.note(artifact, Rule::Artifact, "a source check has no artifact", mend);
            }
            (Method::Local, Kind::Null) => {
                let mend = "Name the promoted file, or make the method \"source\" if nothing ran.";
                judge.note(artifact, Rule::Artifact, "a local check needs an artifact", mend);
            }
            (Method::Local, _) => self.artifact(judge, artifact, agent.as_deref(), age),
        }
    }

    fn artifact(&mut self, judge: &mut Judge<'a>, node: Node<'a>, agent: Option<&str>, age: Age) {
        let Some(path) = judge.path(Some(node)) else { return };
        if let Some(agent) = agent.filter(|agent| !layout::is_artifact_of(agent, &path)) {
            let mend = format!("Promote the file to {}, and name it there.", layout::artifacts_of(agent));
            judge.note(
                node,
                Rule::Artifact,
                format_args!("{} is outside its agent's directory", quote(node)),
                mend,
            );
        } else if self.artifacts.contains(&path) {
            let message = format!("{} is already the artifact of a check in an attempt", quote(node));
            judge.note(node, Rule::Attempts, message, "Give this check an artifact of its own.");
        } else if age == Age::Earlier {
            self.artifacts.insert(path);
        }
    }
}

/// Which fields a status needs filled, and which empty.
fn fit<'a>(judge: &mut Judge<'a>, status: UnitStatus, work: Work<'a>) {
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
            judge.note(
                node,
                Rule::Status,
                format_args!("the status \"{status}\" needs {what}"),
                "Fill this in, or change the status.",
            );
        } else if is_filled && !is_wanted {
            let mend = format!("Write {nothing}, or change the status.");
            judge.note(node, Rule::Status, format_args!("the status \"{status}\" cannot have {what}"), mend);
        }
    }
}

/// `reviewed`, which is sorted, must be the union of the checks' paths.
fn compare_paths<'a>(
    judge: &mut Judge<'a>,
    reviewed: &[(Text<'a>, Node<'a>)],
    mut checked: Vec<(Text<'a>, Node<'a>)>,
) {
    checked.sort_by(|a, b| a.0.cmp(&b.0));
    checked.dedup_by(|a, b| a.0 == b.0);
    for (these, those, what, mend) in [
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
            judge.note(*node, Rule::ReviewedPaths, format_args!("{} {what}", quote(*node)), mend);
        }
    }
}
