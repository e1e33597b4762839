//! Finds the transcripts, follows them as they grow, and enters the run's in the books.

pub mod claude;
mod codex;
mod command;
mod file;
mod file_index;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod key;
mod layout;
mod lines;
pub mod log;
mod moment;
mod poll_schedule;
pub mod recorder;
pub mod run_paths;
pub mod tally;
pub mod task;

use std::os::unix::ffi::OsStrExt;

use file::Change;
use file_index::{FileIndex, Scan};
use key::Key;
use layout::{FileKind, Root};
use poll_schedule::{PollSchedule, Stop};
use recorder::Transcripts;
use run_paths::RunPaths;

use super::{Prices, Searched, Sources, Unread, Usage, attribution};
use crate::audit::run::Run;

/// The rota is drawn up again after so many polls, as files grow old.
const ROTA_LIFE: usize = 1024;

/// Follows the transcripts of one run. It blocks, so the deck keeps it on a worker thread.
pub struct Reader {
    roots: Vec<Root>,
    claude_cap: Option<usize>,
    index: FileIndex,
    schedule: Option<PollSchedule>,
    polls: usize,
}

impl Reader {
    /// Reads nothing yet.
    pub fn new(sources: &Sources, run: &Run) -> Self {
        let index = FileIndex::new(Transcripts::new(RunPaths::of(run), sources.zone.clone()));
        Self { roots: Root::all(sources), claude_cap: sources.claude_cap, index, schedule: None, polls: 0 }
    }

    /// False when `run` is known by another name, and needs a reader of its own.
    pub fn is_for(&self, run: &Run) -> bool {
        self.index.transcripts.run_paths == RunPaths::of(run)
    }

    /// Looks at everything, and says whether the usage may have changed.
    pub fn refresh(&mut self) -> bool {
        self.roots.iter().for_each(|root| self.index.list(root, &root.path, Scan::Everything));
        self.schedule = None;
        self.index.read_related() > Change::Irrelevant
    }

    /// Like [`Reader::refresh`], but cheap enough for every second. It sees the run's files and new subagents at
    /// once, a new conversation within a few polls, and late when one that was quiet for a day joins the run.
    pub fn poll(&mut self) -> bool {
        let schedule = self.schedule.take().unwrap_or_else(|| PollSchedule::new(&self.index, &self.roots));
        let edition = self.index.edition;
        self.polls += 1;
        let mut is_outdated = self.polls.is_multiple_of(ROTA_LIFE);
        self.roots.iter().for_each(|root| self.index.list(root, &root.path, Scan::NewEntries));
        for (stop, may_rise) in schedule.stops(self.polls) {
            match stop {
                Stop::File(path) => {
                    is_outdated |= self.index.update_file(path.as_os_str()) != Some(Change::None) && may_rise
                }
                Stop::Folder(path) => {
                    let roots = self.roots.iter().filter(|root| root.contains(path.as_os_str().as_bytes()));
                    roots.for_each(|root| self.index.list(root, path, Scan::NewEntries));
                }
            }
        }
        let change = self.index.read_related();
        self.schedule = (!is_outdated && edition == self.index.edition).then_some(schedule);
        change > Change::Irrelevant
    }

    /// What has been read so far. It reads nothing, and is worth calling again when `run` has changed.
    pub fn usage(&self, run: &Run, prices: &Prices) -> Usage {
        let FileIndex { directories, files, transcripts, .. } = &self.index;
        let searched = self.roots.iter().map(|root| {
            let held = files
                .iter()
                .filter(|(path, file)| file.name.kind != FileKind::Meta && root.contains(path.as_bytes()));
            let is_listed =
                directories.get(root.path.as_os_str()).is_some_and(|listing| listing.error.is_none());
            Searched {
                program: root.program,
                folder: root.path.clone(),
                transcripts: is_listed.then(|| held.count()),
            }
        });
        let errors = directories
            .iter()
            .map(|(path, it)| (path, &it.error))
            .chain(files.iter().map(|(path, it)| (path, &it.error)));
        let metas = files.values().filter_map(|file| file.meta().map(|meta| (Key::of(&file.name.id), meta)));
        Usage {
            searched: searched.collect(),
            unread: errors
                .filter_map(|(path, error)| Some(Unread { cause: error.clone()?, path: path.into() }))
                .collect(),
            account: attribution::account(transcripts, metas, run, prices, self.claude_cap),
        }
    }
}
