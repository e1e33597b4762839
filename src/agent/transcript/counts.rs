//! The counts of tokens and of shell calls, and the kinds of usage limit, that transcripts record.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_write: u64,
    pub cache_read: u64,
}

impl Tokens {
    /// Everything but the output.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_write).saturating_add(self.cache_read)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

/// Shell calls by class, which is a heuristic. The rest of the total are plain: reading, git, writing the run's
/// files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ShellCounts {
    pub total: u64,
    pub wrapped: u64,
    pub unwrapped: u64,
    pub refused: u64,
}

impl ShellCounts {
    pub fn plain(&self) -> u64 {
        self.total - self.wrapped - self.unwrapped - self.refused
    }
}

impl AddAssign for ShellCounts {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.wrapped += other.wrapped;
        self.unwrapped += other.unwrapped;
        self.refused += other.refused;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitKind {
    #[strum(to_string = "usage limit")]
    Unknown,
    #[strum(to_string = "five-hour limit")]
    FiveHour,
    #[strum(to_string = "weekly limit")]
    Weekly,
    #[strum(to_string = "model limit")]
    Model,
}
