//! Whether a run can be trusted: each file against the skill's rules, then the files against each other
//! and against the source. This module only reads.

pub mod cross;
mod report;
pub mod strict;
#[cfg(test)]
mod tests;

use std::path::Path;

use foldhash::HashMap;
pub use report::{Item, Level, Place, Report, Rule, Standing, Subject};
pub use strict::{FileKind, Outcome};

use crate::audit::run::metadata::RunState;
use crate::audit::run::{Format, Run};
use crate::audit::source::{NoTarget, Target};
use crate::base::text;

/// The skill's validators stop at this many errors.
pub const MAX_ERRORS: usize = 100;
/// In a run, of one file's errors or of one rule's warnings. It lets every record of a usual run have its mark.
const MAX_LISTED: usize = 1000;

/// Checks a run repeatedly, and repeats only the slow work whose input changed. A check reads files
/// and waits for git, so the deck keeps its checker on a worker thread.
#[derive(Default)]
pub struct Checker {
    /// With the digest of the bytes that were checked.
    outcomes: [Option<(u64, Outcome)>; 2],
    cache: cross::Cache,
}

/// One file alone, as the skill's validator would check it.
pub fn check_file(kind: FileKind, path: &Path) -> (Report, Outcome) {
    let outcome = strict::check_path(kind, path, &path.to_string_lossy().into(), MAX_ERRORS);
    let (standing, errors) = outcome.clone().into_parts();
    (Report::new(vec![(kind, standing)], errors.into_iter().map(|(item, _)| item).collect(), false), outcome)
}

impl Checker {
    /// `target` is what [`Target::of`] gives for the run. Any run may follow any other.
    pub fn check(&mut self, run: &Run, target: &Result<Target, NoTarget>) -> Report {
        if let Some(lost) = &run.contents.lost {
            let item = Item::new(Rule::File, Subject::Run, Place::default(), lost, "Restore the directory.");
            return Report::new(Vec::new(), vec![item.unevaluated()], false);
        }
        let mut items = Vec::new();
        let files =
            [FileKind::Ledger, FileKind::Findings].map(|kind| (kind, self.file(run, kind, &mut items)));
        items.extend(cross::check(run, target, &mut self.cache));
        Report::new(files.into(), items, run.state() == Some(RunState::InProgress))
    }

    fn file(&mut self, run: &Run, kind: FileKind, items: &mut Vec<Item>) -> Standing {
        let (name, contents) = (kind.file(), &run.contents);
        let about_file = |rule, message: &str, fix: &str| {
            Item::new(rule, Subject::Document(name.into()), Place::file(name), message, fix)
        };
        let (is_missing, digest) = match kind {
            FileKind::Findings => (contents.findings.is_missing(), contents.findings.digest()),
            FileKind::Ledger => (contents.ledger.is_missing(), contents.ledger.digest()),
        };
        if is_missing && run.state() == Some(RunState::Complete) {
            let message = format!("the run calls itself complete, and has no {name}");
            items.push(about_file(Rule::File, &message, "Have the agent write it, if only as []."));
            return Standing::Fail;
        } else if is_missing {
            return Standing::Unwritten;
        }
        let kept = &mut self.outcomes[kind as usize];
        let outcome = match kept.take() {
            Some((checked, outcome)) if Some(checked) == digest => outcome,
            _ => strict::check_path(kind, &run.location.path.join(name), &name.into(), MAX_LISTED),
        };
        // A file that is unusable now may be between two writes of the same content.
        let is_usable = !matches!(outcome, Outcome::Unusable(_));
        *kept = digest.filter(|_| is_usable).map(|digest| (digest, outcome.clone()));

        let (standing, errors) = outcome.into_parts();
        if is_usable && !errors.is_empty() && run.format() == Format::Legacy {
            let message = format!(
                "{name} is in the earlier format, in which the current rules find {}",
                text::count(errors.len(), "error")
            );
            let fix = "Nothing needs fixing to read it. `validate --kind findings FILE` lists the errors.";
            items.push(about_file(Rule::EarlierFormat, &message, fix));
        } else if !errors.is_empty() {
            if errors.len() == MAX_LISTED {
                let message = format!("{name} was checked only up to error {MAX_LISTED}");
                items.push(about_file(Rule::Limit, &message, "Fix these, and check again.").unevaluated());
            }
            let subjects = subjects(run, kind);
            items.extend(errors.into_iter().map(
                |(item, index)| match index.and_then(|it| subjects.get(&it)) {
                    Some(subject) => Item { subject: subject.clone(), ..item },
                    None if index.is_some() => Item { subject: Subject::Document(name.into()), ..item },
                    None => item,
                },
            ));
        }
        standing
    }
}

/// The name that the readers gave each record, by its index in the file. It differs from the record's own if that
/// is missing or repeated.
fn subjects(run: &Run, kind: FileKind) -> HashMap<usize, Subject> {
    match kind {
        FileKind::Findings => (run.contents.findings.current().iter().flat_map(|it| &it.records))
            .filter_map(|record| Some((record.excerpt.index()?, Subject::Record(record.fingerprint.clone()))))
            .collect(),
        FileKind::Ledger => (run.contents.ledger.current().iter().flat_map(|it| &it.units))
            .filter_map(|unit| Some((unit.excerpt.index()?, Subject::Unit(unit.id.clone()))))
            .collect(),
    }
}
