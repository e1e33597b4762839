//! The result of one of `doctor`'s checks.

use std::path::Path;

use serde::Serialize;

use crate::base::text;
use crate::sandbox::Verdict;

/// Every text is one line, and safe to show.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub result: Verdict,
    pub detail: String,
    /// `None` only for a pass.
    pub fix: Option<String>,
    /// For the user to run, as part of the fix.
    pub commands: Vec<String>,
}

impl Outcome {
    pub(super) fn pass(detail: impl AsRef<str>) -> Self {
        Self { result: Verdict::Pass, detail: line(detail), fix: None, commands: Vec::new() }
    }

    pub(super) fn fail(detail: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { result: Verdict::Fail, fix: Some(line(fix)), ..Self::pass(detail) }
    }

    pub(super) fn unevaluated(detail: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { result: Verdict::Unevaluated, ..Self::fail(detail, fix) }
    }

    pub(super) fn run(mut self, command: impl AsRef<str>) -> Self {
        self.commands.push(text::one_line(command.as_ref()).into_owned());
        self
    }
}

fn line(text: impl AsRef<str>) -> String {
    let words: Vec<_> = text.as_ref().split_whitespace().collect();
    text::one_line(&text::shorten(&words.join(" "), 1500)).into_owned()
}

/// A path as one word of a suggested command.
pub(super) fn quoted(path: &Path) -> String {
    shell_words::quote(&text::path(path)).into_owned()
}
