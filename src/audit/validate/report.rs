//! The result of checking a run: its errors and warnings, each with a place and a fix.

use serde::Serialize;
use strum::Display;

use super::FileKind;
use crate::audit::run::Run;
use crate::audit::run::excerpt::{Excerpt, Step};
use crate::audit::run::json::Position;
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The ledger, then the findings.
    pub files: Vec<(FileKind, Standing)>,
    /// Errors, then warnings, then what is unevaluated.
    pub items: Vec<Item>,
    /// The run is in progress, so the checks of a finished run wait.
    pub is_provisional: bool,
}

/// What the skill's validator would say of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Standing {
    Pass {
        records: usize,
    },
    Fail,
    /// The file does not exist, and is not expected yet.
    Unwritten,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Item {
    /// Unique in its report. It stays the same while the fault does, wherever its record moves.
    pub key: UntrustedText,
    pub level: Level,
    pub rule: Rule,
    pub subject: Subject,
    #[serde(flatten)]
    pub place: Place,
    /// A clause, without a capital or a full stop.
    pub message: UntrustedText,
    /// How to fix it, in a sentence or two.
    pub fix: UntrustedText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// One of the skill's validators refuses this.
    Error,
    Warning,
    /// The check could not be made. That is neither a pass nor a fault of the run.
    Unevaluated,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
pub enum Subject {
    /// By fingerprint. It may be a candidate that has no record.
    Record(UntrustedText),
    /// By coverage id.
    Unit(UntrustedText),
    /// By its path in the run directory. It may not exist.
    Document(UntrustedText),
    Run,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// In the run directory, or as the command line gave it.
    pub file: Option<UntrustedText>,
    /// A JSON path, as one safe line.
    pub path: Option<String>,
    pub position: Option<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    // The skill's rules
    File,
    Encoding,
    Syntax,
    Limit,
    EarlierFormat,
    Type,
    MissingField,
    UnexpectedField,
    Text,
    Path,
    Integer,
    Word,
    EmptyList,
    Duplicate,
    Order,
    Fingerprint,
    TraceOrder,
    Severity,
    Reference,
    CoverageId,
    Lifecycle,
    Blocks,
    AgentId,
    Status,
    ReviewedPaths,
    Artifact,
    Attempts,
    // Across files. Only these come after `Metadata`.
    Metadata,
    OrphanRecord,
    UnrecordedCandidate,
    OpenUnit,
    IncompleteReason,
    ArtifactFile,
    NoLocalCheck,
    NoSecondCheck,
    Citation,
    ReportOmission,
    StaleReport,
    OverBudget,
}

impl Report {
    pub const PROVISO: &str = "The run is in progress, so its ending and its reports are not checked yet.";

    /// What became of each of the run's files, in the skill's words where it has any.
    pub fn standings(&self, run: &Run) -> impl Iterator<Item = String> {
        self.files.iter().map(|&(kind, standing)| match standing {
            Standing::Pass { records } => kind.pass_line(records),
            Standing::Fail => format!("FAIL: {} is not valid", kind.file()),
            Standing::Unwritten => format!("Not checked: {}", run.absence(kind.file())),
        })
    }

    pub fn at(&self, level: Level) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.level == level)
    }

    /// Whether the skill's validators accept the files. `None` if they refuse none, and one is not there to judge.
    pub fn is_valid(&self) -> Option<bool> {
        let has = |wanted| self.files.iter().any(|(_, standing)| *standing == wanted);
        let is_known = has(Standing::Fail) || !(self.files.is_empty() || has(Standing::Unwritten));
        is_known.then(|| !has(Standing::Fail))
    }

    /// Orders the items, and makes their keys unique.
    pub fn new(files: Vec<(FileKind, Standing)>, mut items: Vec<Item>, is_provisional: bool) -> Self {
        items.sort_by_key(|item| (item.level, item.rule.max(Rule::Attempts)));
        let mut keys = crate::audit::run::reading::Names::default();
        for item in &mut items {
            let subject = match &item.subject {
                Subject::Record(name) | Subject::Unit(name) | Subject::Document(name) => name.raw(),
                Subject::Run => "",
            };
            let (file, path) =
                (item.place.file.as_ref().map_or("", UntrustedText::raw), item.place.path.as_deref());
            let within_record = path.map_or("", |path| path.split_once(']').map_or(path, |(_, inner)| inner));
            let key =
                format!("{} {} {file} {subject} {within_record}", item.level, item.rule).trim_end().into();
            item.key = keys.distinguish(&key).unwrap_or(key);
        }
        Self { files, items, is_provisional }
    }
}

impl Item {
    /// An error or a warning, as the rule has it.
    pub(super) fn new(
        rule: Rule,
        subject: Subject,
        place: Place,
        message: impl ToString,
        fix: impl ToString,
    ) -> Self {
        let level = if rule < Rule::Metadata { Level::Error } else { Level::Warning };
        let (message, fix) = (message.to_string().into(), fix.to_string().into());
        Self { key: UntrustedText::default(), level, rule, subject, place, message, fix }
    }

    pub(super) fn unevaluated(self) -> Self {
        Self { level: Level::Unevaluated, ..self }
    }
}

impl Place {
    pub(super) fn file(name: impl Into<UntrustedText>) -> Self {
        Self { file: Some(name.into()), ..Self::default() }
    }

    pub(super) fn within(file: &str, record: &Excerpt, steps: &[Step]) -> Self {
        let (path, position) = record.locate(steps);
        Self { file: Some(file.into()), path: Some(path), position: Some(position) }
    }
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut place = serializer.serialize_struct("Place", 4)?;
        place.serialize_field("file", &self.file)?;
        place.serialize_field("path", &self.path)?;
        place.serialize_field("line", &self.position.map(|position| position.line))?;
        place.serialize_field("column", &self.position.map(|position| position.column))?;
        place.end()
    }
}
