//! What a decision was made on, and whether that has since changed against it.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::entry::State;
use crate::files::ReadError;
use crate::run::Run;
use crate::run::findings::{Finding, Severity, VerdictKind};
use crate::run::source_ref::Commit;
use crate::source::Target;
use crate::text::{self, Prose};

/// The substance of a record. Texts are kept as digests, so a shared history quotes no source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    verdict: VerdictKind,
    severity: Option<Severity>,
    root_cause: Digest,
    blockers: BTreeSet<Digest>,
    files: BTreeSet<Prose>,
    /// The scope of the trace's last step.
    sink: Digest,
    /// Each cited line that could be read, with its file.
    lines: BTreeSet<(Prose, Digest)>,
    commit: Option<Commit>,
    run: Option<u32>,
}

/// Of a text with its white space folded. Digests are stored, so the recipe must never change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Digest(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Staleness {
    #[strum(to_string = "the verdict changed")]
    Verdict,
    #[strum(to_string = "the severity rose")]
    Severity,
    #[strum(to_string = "the root cause changed")]
    RootCause,
    #[strum(to_string = "it has a new blocker")]
    Blockers,
    #[strum(to_string = "the cited code changed")]
    CitedCode,
    #[strum(to_string = "a later run at another commit still reports it")]
    Recurred,
}

impl Digest {
    fn of(text: &str) -> Self {
        Self(text::sha256(text.split_whitespace().collect::<Vec<_>>().join(" "))[..16].into())
    }
}

impl Basis {
    pub fn of(record: &Finding, run: &Run, code: &mut CitedCode) -> Self {
        let lines = record.citations().filter_map(|citation| {
            let (file, index) = (citation.file.as_ref()?, citation.line?.checked_sub(1)?);
            Some((file.clone(), code.lines(file)?.get(index as usize)?.clone()))
        });
        Self { lines: lines.collect(), ..Self::without_code(record, run) }
    }

    fn without_code(record: &Finding, run: &Run) -> Self {
        let digest = |text: Option<&Prose>| Digest::of(text.map_or("", Prose::raw));
        Self {
            verdict: record.kind(),
            severity: record.severity(),
            root_cause: digest(record.root_cause.as_ref()),
            blockers: record.blockers().iter().map(|blocker| Digest::of(blocker.text.raw())).collect(),
            files: record.citations().filter_map(|citation| citation.file.clone()).collect(),
            sink: digest(record.trace.last().and_then(|step| step.scope.as_ref())),
            lines: BTreeSet::new(),
            commit: run.commit().cloned(),
            run: run.number(),
        }
    }

    pub fn changes(&self, state: State, record: &Finding, run: &Run, code: &mut CitedCode) -> Vec<Staleness> {
        let now = Self::without_code(record, run);
        let agrees = matches!(
            (state, now.verdict),
            (State::Reproduced, VerdictKind::Confirmed)
                | (State::Refuted | State::Fixed, VerdictKind::Rejected)
        );
        // A record is written anew when its verdict changes, so the rest of it differs as a matter of course.
        if now.verdict != self.verdict {
            return if agrees { Vec::new() } else { vec![Staleness::Verdict] };
        }
        let is_other_commit =
            self.commit.as_ref().zip(now.commit.as_ref()).is_some_and(|(then, now)| !then.is(now));
        let is_later_run = now.run > self.run;
        // Mending the code is what `fixed` says was done.
        let edits_expected = state == State::Fixed && !is_later_run;
        // A line that only moved is still found in its file.
        let is_gone =
            |(file, line): &(Prose, Digest)| code.lines(file).is_some_and(|lines| !lines.contains(line));
        let code_changed = now.files != self.files
            || now.sink != self.sink
            || (!edits_expected && self.lines.iter().any(is_gone));
        let changes = [
            (Staleness::Severity, state == State::Accepted && now.severity > self.severity),
            (Staleness::RootCause, now.root_cause != self.root_cause),
            (Staleness::Blockers, !now.blockers.is_subset(&self.blockers)),
            (Staleness::CitedCode, code_changed),
            (Staleness::Recurred, state == State::Fixed && !agrees && is_later_run && is_other_commit),
        ];
        changes.into_iter().filter(|(_, changed)| *changed).map(|(change, _)| change).collect()
    }
}

/// The cited files of one target, read again only when their working copy changes.
#[derive(Default)]
pub struct CitedCode {
    target: Option<Target>,
    files: HashMap<Prose, (Option<SystemTime>, Option<Vec<Digest>>)>,
}

impl CitedCode {
    pub fn new(target: Option<Target>) -> Self {
        Self { target, files: HashMap::new() }
    }

    pub fn aim_at(&mut self, target: Option<Target>) {
        if self.target != target {
            *self = Self::new(target);
        }
    }

    /// `None` where nothing can be said. A file that is gone has no lines.
    fn lines(&mut self, file: &Prose) -> Option<&[Digest]> {
        let target = self.target.as_ref()?;
        let modified = target.resolve(file).ok().and_then(|path| path.metadata().ok()?.modified().ok());
        if self.files.get(file).is_none_or(|(known, _)| *known != modified) {
            let lines = match target.read(file) {
                Ok(source) => Some(source.text.lines().map(Digest::of).collect()),
                Err(ReadError::Missing) => Some(Vec::new()),
                Err(_) => None,
            };
            self.files.insert(file.clone(), (modified, lines));
        }
        self.files.get(file)?.1.as_deref()
    }
}
