//! What an agent's transcripts say: whether it can be resumed, and without a gateway, what it has spent.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::directory::{Directory, prices};
use super::ending::Limit;
use super::job::Job;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::{Prices, Reader, Sources};
use crate::audit::run::Run;
use crate::audit::run::locate::Finder;

const MAX_DEPTH: usize = 4;

pub struct Transcripts {
    reader: Reader,
    run: Run,
    prices: Prices,
}

pub fn load_run(path: &Path) -> Run {
    Run::load(&Finder::new(path.to_owned(), None).location(path))
}

impl Transcripts {
    pub fn new(job: &Job, directory: &Directory) -> Self {
        // The container's time zone is UTC.
        let sources = Sources::contained(&directory.home(), TimeZone::UTC);
        let run = load_run(&job.run);
        Self { reader: Reader::new(&sources, &run), run, prices: prices() }
    }

    /// What was spent, and the limit that the agent has stopped at. `None` if nothing has changed.
    pub fn read(&mut self) -> Option<(Spend, Option<Limit>)> {
        let account = self.reader.refresh().then(|| self.reader.usage(&self.run, &self.prices).account)??;
        let limit = account.stopped_by().map(|hit| Limit {
            name: format!("the subscription's {}", hit.kind),
            resets: hit.resets.and_then(|time| Timestamp::try_from(time).ok()),
        });
        Some((account.total, limit))
    }
}

/// An agent that was stopped before it recorded anything has to begin again.
pub fn has_conversation(job: &Job, directory: &Directory) -> bool {
    fn holds_transcript(dir: &Path, depth: usize) -> bool {
        fs::read_dir(dir).into_iter().flatten().flatten().any(|entry| match entry.file_type() {
            Ok(kind) if kind.is_dir() => depth < MAX_DEPTH && holds_transcript(&entry.path(), depth + 1),
            _ => entry.file_name().to_string_lossy().contains(".jsonl"),
        })
    }
    let roots = job.agent.program().transcripts().roots();
    roots.iter().any(|root| holds_transcript(&directory.agent_directory(job).join(root), 0))
}
