//! The test commands that `sandbox prepare` last ran for a target, and how they ended.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text;

/// `tests.json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tested {
    /// The commands that the user gave, in place of those that would be found.
    pub named: Vec<String>,
    pub services: Vec<String>,
    pub runs: Vec<TestRun>,
}

/// It ran in `sh -c`, with a writable `/src`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    pub command: String,
    pub passed: bool,
}

impl Tested {
    pub const FILE: &str = "tests.json";

    /// Empty if no test was run yet.
    pub fn load(target: &Path) -> Result<Self> {
        let Some(dir) = super::dir(target) else { return Ok(Self::default()) };
        let place = || text::path(&dir.join(Self::FILE));
        match OpenDirectory::open(&dir).and_then(|dir| dir.read(Self::FILE, super::MAX_RECORD_BYTES)) {
            Err(ReadError::Missing) => Ok(Self::default()),
            bytes => {
                serde_json::from_str(&files::decode(bytes.with_context(place)?).text).with_context(place)
            }
        }
    }

    pub fn passing(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().filter(|run| run.passed).map(|run| run.command.as_str())
    }
}
