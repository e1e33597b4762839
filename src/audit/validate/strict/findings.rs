//! The rules of `findings.json`.

use super::validator::Others::Refused;
use super::validator::{Field, Sequence, Validator, member};
use super::{lexical, weight};
use crate::audit::run::findings::{Severity, StepKind, VerdictKind};
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::schema::{ConditionKind, Confidence, Key, Vocabulary};
use crate::audit::validate::Rule;

pub fn validate<'a>(validator: &mut Validator<'a>, root: Node<'a>) {
    let mut fingerprints = Sequence::default();
    for record in validator.items(Some(root)) {
        if validator.is_full() {
            break;
        }
        let fingerprint = validator.record(record);
        fingerprints
            .push(validator.string(fingerprint, Rule::Fingerprint, lexical::fingerprint), fingerprint);
    }
    fingerprints.validate(validator, Key::Fingerprint);
}

/// The keys of every record, and then those of one verdict.
macro_rules! record_keys {
    ($($own:ident),*) => {
        [Key::Verdict, Key::Fingerprint, Key::Title, Key::Description, Key::Trace, Key::Evidence, $(Key::$own),*]
    };
}

impl<'a> Validator<'a> {
    /// Gives the fingerprint, for the caller to check.
    fn record(&mut self, record: Node<'a>) -> Field<'a> {
        let record = self.of_kind(Some(record), Kind::Object)?;
        let verdict = member(record, Key::Verdict);
        if verdict.is_none() {
            self.missing(record, Key::Verdict);
        }
        let [_, fingerprint, title, description, trace, evidence] = match self.word(verdict) {
            Some(VerdictKind::Confirmed) => self.confirmed(record)?,
            Some(VerdictKind::NeedsValidation) => self.lead(record)?,
            Some(VerdictKind::Rejected) => self.rejected(record)?,
            // Without a verdict nothing says which other fields belong.
            Some(VerdictKind::Unknown) | None => record_keys!().map(|key| member(record, key)),
        };
        self.text(title);
        self.text(description);
        self.trace(trace);
        let evidence = self.filled(evidence);
        self.weighed(evidence, |validator, item| {
            let [file, line, description] =
                validator.fields(item, [Key::File, Key::Line, Key::Description], 0, Refused)?;
            let (file, line, description) =
                (validator.path(file), validator.ordinal(line), validator.decoded_text(description));
            Some((line?.to_bits(), file?, description?))
        });
        fingerprint
    }

    /// A list whose items must differ, which here also limits their weight.
    fn weighed<T: Ord>(&mut self, list: Field<'a>, read: impl FnMut(&mut Self, Field<'a>) -> Option<T>) {
        let items = self.distinct(list, read);
        if let Some(list) = list {
            weight::validate(self, list, items.iter().map(|(_, item)| *item));
        }
    }

    fn trace(&mut self, trace: Field<'a>) {
        let steps = self.filled(trace).into_iter().flat_map(Node::items).count();
        let mut number = 0;
        self.weighed(trace, |validator, step| {
            number += 1;
            let keys = [Key::Kind, Key::File, Key::Line, Key::Scope, Key::Description];
            let [kind, file, line, scope, description] = validator.fields(step, keys, 0, Refused)?;
            let kind = validator.step_kind(kind, number, steps);
            let (file, line) = (validator.path(file), validator.ordinal(line));
            let (scope, description) = (validator.decoded_text(scope), validator.decoded_text(description));
            Some((line?.to_bits(), kind?, file?, scope?, description?))
        });
    }

    fn step_kind(&mut self, field: Field<'a>, number: usize, steps: usize) -> Option<StepKind> {
        let kind = self.word(field)?;
        let (place, wanted): (_, &[StepKind]) = match (number == 1, number == steps) {
            (true, true) => ("the only step", &[StepKind::Entrypoint, StepKind::Sink]),
            (true, false) => ("the first step", &[StepKind::Entrypoint]),
            (false, true) => ("the last step", &[StepKind::Sink]),
            (false, false) => ("a step between the first and the last", &[StepKind::Propagation]),
        };
        if !wanted.contains(&kind) {
            let wanted: Vec<_> = wanted.iter().map(|kind| format!("\"{kind}\"")).collect();
            let fix = format!("Make it {}, or reorder the trace.", wanted.join(" or "));
            self.note(field?, Rule::TraceOrder, format_args!("{place} cannot be \"{kind}\""), fix);
        }
        Some(kind)
    }

    fn confirmed(&mut self, record: Node<'a>) -> Option<[Field<'a>; 6]> {
        let keys = record_keys!(
            RootCause,
            IntendedBehavior,
            Conditions,
            Execution,
            Remediation,
            Severity,
            Confidence
        );
        let [common @ .., cause, intended, conditions, execution, remediation, severity, confidence] =
            self.fields(Some(record), keys, 0, Refused)?;
        self.text(cause);
        self.text(intended);
        self.weighed(conditions, |validator, item| {
            let [kind, description] = validator.fields(item, [Key::Kind, Key::Description], 0, Refused)?;
            validator.word::<ConditionKind>(kind).zip(validator.decoded_text(description))
        });
        self.execution(execution);
        self.remediation(remediation);
        self.severity(severity);
        self.rating::<Confidence>(confidence);
        Some(common)
    }

    fn execution(&mut self, field: Field<'a>) {
        let keys = [Key::AttackerPerspective, Key::Payloads, Key::Instructions, Key::ObservedResult];
        let Some([perspective, payloads, instructions, result]) = self.fields(field, keys, 0, Refused) else {
            return;
        };
        self.text(perspective);
        let payloads = self.filled(payloads);
        self.weighed(payloads, |validator, item| {
            let payload = validator.of_kind(item, Kind::String)?;
            // Lone surrogates all decode to U+FFFD, yet differ.
            Some((payload.string()?, payload.has_lone_surrogate().then(|| payload.utf16())))
        });
        let instructions = self.filled(instructions);
        for instruction in self.items(instructions) {
            self.text(Some(instruction));
        }
        self.text(result);
    }

    fn remediation(&mut self, field: Field<'a>) {
        let Some([strategy, changes]) = self.fields(field, [Key::Strategy, Key::CodeChanges], 1, Refused)
        else {
            return;
        };
        self.text(strategy);
        for change in self.items(changes) {
            if let Some([file, code]) = self.fields(Some(change), [Key::FileName, Key::FixedCode], 0, Refused)
            {
                self.path(file);
                self.of_kind(code, Kind::String);
            }
        }
    }

    fn severity(&mut self, field: Field<'a>) {
        let keys = [Key::Likelihood, Key::Impact, Key::OverallSeverity];
        let Some([likelihood, impact, stated]) = self.fields(field, keys, 0, Refused) else { return };
        self.rating::<Severity>(likelihood);
        if let (Some(impact), Some(overall), Some(node)) =
            (self.rating::<Severity>(impact), self.word::<Severity>(stated), stated)
            && overall > impact
        {
            let message = format!("the overall severity \"{overall}\" exceeds the impact \"{impact}\"");
            self.note(node, Rule::Severity, message, format_args!("Lower it to \"{impact}\" or less."));
        }
    }

    fn rating<T: Vocabulary>(&mut self, field: Field<'a>) -> Option<T> {
        let [score, reason] = self.fields(field, [Key::Score, Key::Reason], 0, Refused)?;
        self.text(reason);
        self.word(score)
    }

    fn lead(&mut self, record: Node<'a>) -> Option<[Field<'a>; 6]> {
        let keys = record_keys!(ClaimedRootCause, Blockers, ValidationPlan);
        let [common @ .., cause, blockers, plan] = self.fields(Some(record), keys, 0, Refused)?;
        self.text(cause);
        let blockers = self.filled(blockers);
        self.weighed(blockers, Self::decoded_text);
        match self.fields(plan, [Key::Local, Key::Deployment], 2, Refused) {
            Some([None, None]) => {
                self.note(
                    plan?,
                    Rule::MissingField,
                    "the plan is empty",
                    "Add \"local\", \"deployment\" or both.",
                );
            }
            Some([local, deployment]) => {
                self.text(local);
                self.text(deployment);
            }
            None => {}
        }
        Some(common)
    }

    fn rejected(&mut self, record: Node<'a>) -> Option<[Field<'a>; 6]> {
        let [common @ .., cause, reason] =
            self.fields(Some(record), record_keys!(ClaimedRootCause, Reason), 0, Refused)?;
        self.text(cause);
        self.text(reason);
        Some(common)
    }
}
