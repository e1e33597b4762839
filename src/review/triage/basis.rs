//! A snapshot of the record that a decision was made on, to tell later whether the decision is stale.

use std::collections::{BTreeSet, HashMap};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::entry::State;
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, Findings, Severity, VerdictKind};
use crate::audit::run::source_ref::Commit;
use crate::audit::source::Target;
use crate::base::files::ReadError;
use crate::base::text::{self, UntrustedText};

/// The parts of a record that matter to a decision. Texts are kept as digests, so a shared history quotes no source
/// code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Basis {
    verdict: VerdictKind,
    pub(super) severity: Option<Severity>,
    root_cause: Digest,
    blockers: BTreeSet<Digest>,
    files: BTreeSet<UntrustedText>,
    /// The scope of the trace's last step.
    sink: Digest,
    /// Each cited line that could be read, with its file.
    lines: BTreeSet<(UntrustedText, Digest)>,
    pub(super) commit: Option<Commit>,
    run: Option<u32>,
    /// Tells two audits apart that have the same commit and number. Format 1 lacks it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    audit: Option<Digest>,
    /// Kept with `reproduced`, so that the finding can be reported where its run is not at hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Summary {
    title: UntrustedText,
    file: Option<UntrustedText>,
    line: Option<u32>,
}

const MAX_TITLE_CHARACTERS: usize = 300;

/// A short hash of a text with its white space collapsed. Digests are stored, so the recipe must never change.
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
    #[strum(to_string = "a later audit reports it again")]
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
        let summary = Summary {
            title: text::shorten(record.title.raw(), MAX_TITLE_CHARACTERS).into(),
            file: record.place().and_then(|place| place.file.clone()),
            line: record.place().and_then(|place| place.line),
        };
        Self { lines: lines.collect(), summary: Some(summary), ..Self::without_code(record, run) }
    }

    pub fn without_summary(self) -> Self {
        Self { summary: None, ..self }
    }

    /// With another record's wording. The verdict, the severity, the audit and the cited lines stay this one's.
    pub(super) fn worded_as(&self, other: &Self) -> Self {
        let Self { root_cause, blockers, files, sink, .. } = other.clone();
        Self { root_cause, blockers, files, sink, ..self.clone() }
    }

    pub(super) fn in_format_1(self) -> Self {
        Self { audit: None, summary: None, ..self }
    }

    /// Rebuilds a minimal record from this snapshot, for when its run is not on this machine.
    pub(super) fn remembered_record(&self, fingerprint: &UntrustedText) -> Option<Findings> {
        let summary = self.summary.as_ref();
        let file = summary.and_then(|it| it.file.as_ref()).or(self.files.first());
        let mut record = serde_json::json!({
            "fingerprint": fingerprint,
            "verdict": self.verdict,
            "title": summary.map_or(fingerprint, |it| &it.title),
            "description": "The operator reproduced this finding in an earlier run, which has its full record.",
            "evidence": Vec::from_iter(file.map(|file| serde_json::json!({"file": file, "line": summary.and_then(|it| it.line)}))),
        });
        if let Some(severity) = self.severity {
            record["severity"] = serde_json::json!({"overall_severity": severity});
        }
        Findings::from_json(&serde_json::json!([record]).to_string())
    }

    fn without_code(record: &Finding, run: &Run) -> Self {
        let digest = |text: Option<&UntrustedText>| Digest::of(text.map_or("", UntrustedText::raw));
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
            audit: Some(audit_digest(record, run)),
            summary: None,
        }
    }

    fn is_same_audit(&self, other: &Self) -> bool {
        fn agree<T>(ours: &Option<T>, theirs: &Option<T>, same: fn(&T, &T) -> bool) -> bool {
            ours.as_ref().zip(theirs.as_ref()).is_none_or(|(ours, theirs)| same(ours, theirs))
        }
        agree(&self.commit, &other.commit, Commit::is)
            && agree(&self.run, &other.run, u32::eq)
            && agree(&self.audit, &other.audit, Digest::eq)
    }

    /// Whether `run` is known to be older than the audit that the decision was made on.
    ///
    /// Numbers start again on every machine, so a lower one counts only if that audit lies beside `run`.
    fn follows(&self, run: &Run, fingerprint: &UntrustedText) -> bool {
        let decided_on = self.run.filter(|number| run.number().is_some_and(|own| own < *number));
        decided_on
            .map(|number| {
                Run::load(&run.location.beside(run.location.path.with_file_name(format!("run-{number}"))))
            })
            .is_some_and(|sibling| {
                let record = sibling.record(fingerprint);
                record.is_some_and(|record| self.is_same_audit(&Self::without_code(record, &sibling)))
            })
    }

    /// Why a decision of `state`, made on this snapshot, is stale for `record` as it is now. Empty if it is not.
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
        let has_recurred = state == State::Fixed
            && !agrees
            && !self.is_same_audit(&now)
            && !self.follows(run, &record.fingerprint);
        // Changing the code is what `fixed` says was done.
        let edits_expected = state == State::Fixed;
        // A line that only moved is still found in its file.
        let is_gone = |(file, line): &(UntrustedText, Digest)| {
            code.lines(file).is_some_and(|lines| !lines.contains(line))
        };
        let code_changed = now.files != self.files
            || now.sink != self.sink
            || (!edits_expected && self.lines.iter().any(is_gone));
        let changes = [
            (Staleness::Severity, state == State::Accepted && now.severity > self.severity),
            (Staleness::RootCause, now.root_cause != self.root_cause),
            (Staleness::Blockers, !now.blockers.is_subset(&self.blockers)),
            (Staleness::CitedCode, code_changed),
            (Staleness::Recurred, has_recurred),
        ];
        changes.into_iter().filter(|(_, changed)| *changed).map(|(change, _)| change).collect()
    }
}

/// Hashes the texts that differ between two audits but stay the same in a copy of one. The recipe must never
/// change.
fn audit_digest(record: &Finding, run: &Run) -> Digest {
    let metadata = run.metadata();
    let run_id = metadata.and_then(|it| it.extras.iter().find(|extra| extra.name.raw() == "run_id"));
    let source = metadata.filter(|it| it.source.commit.is_none()).map(|it| &it.source.stated);
    let texts = [run_id.map(|it| &it.value), source, Some(&record.title), record.description.as_ref()];
    let characters = texts.into_iter().flatten().flat_map(|text| text.raw().chars());
    Digest::of(&characters.filter(|it| it.is_alphanumeric()).collect::<String>())
}

/// The cited files of one target, read again only when their working copy changes.
#[derive(Default)]
pub struct CitedCode {
    target: Option<Target>,
    files: HashMap<UntrustedText, (Option<SystemTime>, Option<Vec<Digest>>)>,
}

impl CitedCode {
    pub fn new(target: Option<Target>) -> Self {
        Self { target, files: HashMap::new() }
    }

    pub fn set_target(&mut self, target: Option<Target>) {
        if self.target != target {
            *self = Self::new(target);
        }
    }

    /// The hash of each line, or `None` if the file cannot be read. A file that is gone has no lines.
    fn lines(&mut self, file: &UntrustedText) -> Option<&[Digest]> {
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
