//! What must hold of the readers and the validators, whatever a run's files contain.

use std::path::Path;

use crate::audit::run::Run;
use crate::audit::run::locate::Finder;
use crate::audit::run::status::Status;
use crate::audit::source::NoTarget;
use crate::audit::validate::strict::check_bytes;
use crate::audit::validate::{FileKind, MAX_ERRORS, Outcome, Report, cross};
use crate::base::text::is_hidden;
use crate::review::outline;

/// `input` is the findings, the ledger, the metadata and a report, with a NUL between them.
pub fn readers(input: &[u8]) {
    let mut parts = input.splitn(4, |byte| *byte == 0);
    let [findings, ledger, metadata, report] = std::array::from_fn(|_| parts.next().unwrap_or_default());
    let run = run_of(findings, ledger, metadata);
    serde_json::to_string(&(Status::of(&run), run.records())).expect("what was read can be written");
    for record in run.records() {
        assert!(std::ptr::eq(run.record(&record.fingerprint).expect("it is found by its name"), record));
        assert!(record.excerpt.json().raw().starts_with('{'));
    }
    for unit in run.units() {
        assert!(std::ptr::eq(run.unit(&unit.id).expect("it is found by its name"), unit));
        outline::unit(unit).plain();
    }
    let named = cross::mentions::named(run.records(), |_| true, &String::from_utf8_lossy(report));
    assert_eq!(named.len(), run.records().len());
    let items = cross::check(&run, &Err(NoTarget::Unrecorded), &mut cross::Cache::default());
    let mut keys: Vec<_> =
        Report::new(Vec::new(), items, false).items.into_iter().map(|item| item.key).collect();
    keys.sort();
    assert!(keys.windows(2).all(|pair| pair[0] != pair[1]));
}

/// What a validator accepts, the readers read whole. What it refuses, it places, in safe words.
pub fn validators(input: &[u8]) {
    for kind in [FileKind::Findings, FileKind::Ledger] {
        let outcome = check_bytes(kind, input, &"file".into(), MAX_ERRORS);
        if let Outcome::Valid { records } = outcome {
            let run = run_of(input, input, b"{}");
            assert_eq!(
                records,
                if kind == FileKind::Findings { run.records().len() } else { run.units().len() }
            );
            assert!(serde_json::from_slice::<serde::de::IgnoredAny>(input).is_ok());
        }
        let (_, errors) = outcome.into_parts();
        assert!(errors.len() <= MAX_ERRORS);
        for (item, _) in errors {
            let position = item.place.position.expect("every error has a position");
            let line = input.split(|byte| *byte == b'\n').nth(position.line - 1).expect("the line exists");
            assert!(position.column <= line.len() + 1);
            let words = [item.message.raw(), item.fix.raw(), item.place.path.as_deref().unwrap_or_default()];
            assert!(!words.concat().chars().any(|character| is_hidden(character) && character < '\u{200c}'));
        }
    }
}

fn run_of(findings: &[u8], ledger: &[u8], metadata: &[u8]) -> Run {
    let nowhere = Path::new("/dev/null/run-1");
    Run::from_bytes(&Finder::new(nowhere.into(), None).location(nowhere), findings, ledger, metadata)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::audit::run::layout::{FINDINGS, LEDGER, METADATA, REPORT};
    use crate::testing::{fixture, seeded};

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn a_damaged_run_keeps_the_invariants(at: prop::sample::Index, damage in r#"[a-z0-9é ]{0,3}|\\ud800|["\[\]{},:]"#) {
            let files = [FINDINGS, LEDGER, METADATA, REPORT].map(|name| fixture("runs/quick-incomplete/run-1").join(name));
            let mut input = files.map(|file| std::fs::read(file).unwrap()).join(&0);
            let at = at.index(input.len());
            input.splice(at..=at, damage.bytes());
            readers(&input);
            input.split(|byte| *byte == 0).for_each(validators);
        }
    }
}
