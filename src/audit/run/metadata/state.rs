//! `run_status`, in the skill's three words or in a model's own.

use std::str::FromStr;

use serde::Serialize;
use strum::{Display, ParseError};

use crate::audit::run::reading::key_words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[strum(to_string = "in progress")]
    InProgress,
    Complete,
    Incomplete,
    Unknown,
}

const RUNNING: &str =
    "progress inprogress running started starting ongoing active underway pending paused resumed";
const PHASES: &str =
    "phase wave recon reconnaissance hunting validating validation verifying verification reporting";
const FINISHED: &str =
    "complete completed done finished final finalized finalised success successful succeeded";
const ENDED_EARLY: &str = "incomplete unfinished partial partially aborted abandoned cancelled canceled failed failure \
    error errored stopped halted interrupted terminated killed crashed timeout timed exhausted truncated";

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Complete | Self::Incomplete)
    }
}

impl FromStr for RunState {
    type Err = ParseError;

    /// A run counts as complete only if nothing in its status says otherwise.
    fn from_str(status: &str) -> Result<Self, ParseError> {
        let words = key_words(status);
        let words = Vec::from_iter(
            words
                .iter()
                .map(String::as_str)
                .skip_while(|it| matches!(*it, "audit" | "run" | "in" | "fully" | "all")),
        );
        let is = |word: &str, list: &str| list.split_whitespace().any(|listed| listed == word);
        match words[..] {
            ["unknown"] => Ok(Self::Unknown),
            [first, ..] if is(first, RUNNING) => Ok(Self::InProgress),
            ["not", second, ..] if is(second, FINISHED) => Ok(Self::Incomplete),
            _ if words.iter().any(|word| is(word, ENDED_EARLY)) => Ok(Self::Incomplete),
            [only] if is(only, PHASES) => Ok(Self::InProgress),
            [_, .., "progress"] => Ok(Self::InProgress),
            // "completed_recon" is about one phase.
            [_, second, ..] if is(second, PHASES) => Err(ParseError::VariantNotFound),
            [first, ..] if is(first, FINISHED) && !words.iter().any(|word| is(word, RUNNING)) => {
                Ok(Self::Complete)
            }
            _ => Err(ParseError::VariantNotFound),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_in_other_words_reads_as_the_right_state() {
        for (state, statuses) in [
            (
                Some(RunState::Complete),
                &["complete", "Done", "FINISHED.", "audit_completed", "complete (quick)"][..],
            ),
            (
                Some(RunState::Incomplete),
                &["aborted", "timed-out", "not complete", "completed_partially", "failed"],
            ),
            (
                Some(RunState::InProgress),
                &["in_progress", "inProgress", "running", "hunting", "hunting in progress"],
            ),
            (None, &["recon_complete", "completed_phase_2", "done, verification pending", "green", ""]),
        ] {
            statuses.iter().for_each(|status| assert_eq!(status.parse().ok(), state, "{status}"));
        }
    }
}
