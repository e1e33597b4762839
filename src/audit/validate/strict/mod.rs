//! One file against the skill's rules. It accepts and refuses exactly what the skill's validators do.

mod findings;
mod ledger;
mod lexical;
#[cfg(test)]
mod tests;
mod validator;
mod weight;
mod work;

use std::fs::File;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use validator::{Validator, member};

use super::{Item, Place, Rule, Standing, Subject};
use crate::audit::run::json::{Document, Fault, Limits, Node, Position, Positions, SyntaxError};
use crate::audit::run::layout;
use crate::audit::run::schema::{FINDINGS_LIMITS, Key, LEDGER_LIMITS};
use crate::base::files::{self, ReadError};
use crate::base::text::UntrustedText;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Findings,
    Ledger,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Valid {
        records: usize,
    },
    /// It could not be read or parsed, or it breaks a limit on size, depth or count.
    Unusable(Box<Item>),
    /// In the order of the file, each with the index of the record that it is in.
    Invalid(Vec<(Item, Option<usize>)>),
}

impl Outcome {
    pub fn into_parts(self) -> (Standing, Vec<(Item, Option<usize>)>) {
        match self {
            Self::Valid { records } => (Standing::Pass { records }, Vec::new()),
            Self::Unusable(item) => (Standing::Fail, vec![(*item, None)]),
            Self::Invalid(errors) => (Standing::Fail, errors),
        }
    }
}

impl FileKind {
    /// Its name in a run directory.
    pub fn file(self) -> &'static str {
        match self {
            Self::Findings => layout::FINDINGS,
            Self::Ledger => layout::LEDGER,
        }
    }

    /// The line with which the skill's validator accepts a file.
    pub fn pass_line(self, records: usize) -> String {
        match self {
            Self::Findings => format!("PASS: {records} findings valid"),
            Self::Ledger => format!("PASS: {records} coverage units valid"),
        }
    }

    fn limits(self) -> &'static Limits {
        match self {
            Self::Findings => &FINDINGS_LIMITS,
            Self::Ledger => &LEDGER_LIMITS,
        }
    }

    fn subject(self, record: Node) -> Option<Subject> {
        let name = |key| member(record, key)?.string().map(UntrustedText::from);
        match self {
            Self::Findings => name(Key::Fingerprint).map(Subject::Record),
            Self::Ledger => name(Key::CoverageId).map(Subject::Unit),
        }
    }
}

/// Checks the file at `path`, which the items call `name`, and stops after `max` errors.
pub fn check_path(kind: FileKind, path: &Path, name: &UntrustedText, max: usize) -> Outcome {
    match read(path, kind.limits().bytes) {
        Ok(bytes) => check_bytes(kind, &bytes, name, max),
        Err(error) => {
            let (rule, fix) = match error {
                ReadError::TooLarge { .. } => (Rule::Limit, "Shorten it, or write it without indentation."),
                ReadError::Link | ReadError::NotRegular => (Rule::File, "Give the regular file itself."),
                _ => (Rule::File, "Check its path and its permissions."),
            };
            unusable(rule, error, fix, name, None)
        }
    }
}

/// A directory on the way may be a symlink, and the file itself may not.
fn read(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    // Merely opening a device or a FIFO has effects, so look first. The flags cover the race.
    if path.symlink_metadata()?.is_symlink() {
        return Err(ReadError::Link);
    }
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
    let file =
        path.is_file().then(|| rustix::fs::open(path, flags, Mode::empty())).transpose()?.map(File::from);
    let file = file.filter(|file| file.metadata().is_ok_and(|info| info.is_file()));
    files::read_capped(&file.ok_or(ReadError::NotRegular)?, limit)
}

pub fn check_bytes(kind: FileKind, bytes: &[u8], name: &UntrustedText, max: usize) -> Outcome {
    const RESAVE: &str = "Save it as UTF-8 without a byte order mark.";
    let text = match simdutf8::compat::from_utf8(bytes) {
        Ok(text) if text.starts_with('\u{feff}') => {
            return unusable(
                Rule::Encoding,
                "the file starts with a byte order mark",
                RESAVE,
                name,
                Some(Position::of(0, text)),
            );
        }
        Ok(text) => text,
        Err(error) => {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            return unusable(
                Rule::Encoding,
                "the file is not UTF-8",
                RESAVE,
                name,
                Some(Position::of(valid.len(), &valid)),
            );
        }
    };
    let document = match Document::parse_within(text, kind.limits()) {
        Ok(document) => document,
        Err(SyntaxError { position, fault }) => {
            let (rule, fix) = match fault {
                Fault::TooDeep(_) => (Rule::Limit, "Flatten the value."),
                Fault::TooManyItems(_) | Fault::TooManyMembers(_) | Fault::TooManyValues(_) => {
                    (Rule::Limit, "Drop or merge some.")
                }
                Fault::Empty => (Rule::Syntax, "Write [] for a file without records."),
                Fault::CutOff => (Rule::Syntax, "Wait for its writer, or write it again."),
                _ => (Rule::Syntax, "Make it strict JSON."),
            };
            return unusable(rule, fault, fix, name, Some(position));
        }
    };
    let (root, mut validator) = (document.root(), Validator::new(max));
    match kind {
        FileKind::Findings => findings::validate(&mut validator, root),
        FileKind::Ledger => ledger::validate(&mut validator, root),
    }
    if validator.violations.is_empty() {
        return Outcome::Valid { records: root.items().count() };
    }
    validator.violations.sort_by_key(|violation| violation.node.start());
    let positions = Positions::of(text);
    let located = validator.violations.into_iter().map(|violation| {
        let offset = violation.node.start();
        let record = root.items().enumerate().find(|(_, record)| record.holds(violation.node));
        let subject = record.and_then(|(_, record)| kind.subject(record));
        let place = Place {
            file: Some(name.clone()),
            path: Some(violation.node.path()),
            position: Some(positions.at(offset, text)),
        };
        let subject = subject.unwrap_or_else(|| Subject::Document(name.clone()));
        (
            Item::new(violation.rule, subject, place, violation.message, violation.fix),
            record.map(|(index, _)| index),
        )
    });
    Outcome::Invalid(located.collect())
}

fn unusable(
    rule: Rule,
    cause: impl ToString,
    fix: &str,
    name: &UntrustedText,
    position: Option<Position>,
) -> Outcome {
    let place = Place { position, ..Place::file(name.clone()) };
    Outcome::Unusable(Box::new(Item::new(rule, Subject::Document(name.clone()), place, cause, fix)))
}
