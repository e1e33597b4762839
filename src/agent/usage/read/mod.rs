//! Finds the transcripts, reads those of the run, and follows them as they grow.

mod file;
mod file_index;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod layout;
mod lines;

mod abridge;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use file::Change;
use file_index::{FileIndex, Scan};
use layout::Root;

use super::meter::{self, Follower};
use super::{Account, Contained, Prices, Searched, Sources, Unread, Usage, attribution};
use crate::agent::Agent;
use crate::agent::transcript::format::FileKind;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::recorder::Transcripts;
use crate::agent::transcript::run_paths::RunPaths;
use crate::audit::run::Run;
use crate::base::paths;

/// One poll in this many also checks the files and directories that have long been quiet.
const POLLS_PER_FULL_CHECK: usize = 30;

/// Follows the transcripts of one run. It blocks, so the deck keeps it on a worker thread.
pub struct Reader {
    roots: Vec<Root>,
    caps: BTreeMap<Agent, usize>,
    index: FileIndex,
    meter: Option<Follower>,
    meter_error: Option<String>,
    polls: usize,
}

impl Reader {
    /// Reads nothing yet.
    pub fn new(sources: &Sources, run: &Run) -> Self {
        let (home, meter) = match &sources.contained {
            Contained::Nowhere => (None, None),
            Contained::Home(home) => (Some(home.clone()), None),
            Contained::OfTheRun => paths::audit_dir(&run.location.path)
                .map(|audit| (audit.join(paths::AUDIT_HOME), Follower::new(audit.join(meter::FILE))))
                .unzip(),
        };
        let (roots, mut transcripts) =
            (Root::all(sources, home.as_deref()), Transcripts::new(RunPaths::of(run), sources.zone.clone()));
        transcripts.home = home;
        let (caps, index) = (sources.caps.clone(), FileIndex::new(transcripts));
        Self { roots, caps, index, meter, meter_error: None, polls: 0 }
    }

    /// False if transcripts would name `run` by other paths, so that it needs a new reader.
    pub fn is_for(&self, run: &Run) -> bool {
        let is_its_meter =
            |meter: &Follower| meter.path().parent() == paths::audit_dir(&run.location.path).as_deref();
        self.index.transcripts.run_paths == RunPaths::of(run) && self.meter.as_ref().is_none_or(is_its_meter)
    }

    /// Checks every file and directory. Returns whether the usage may have changed.
    pub fn refresh(&mut self) -> bool {
        self.roots.iter().for_each(|root| self.index.list(root, &root.path, Scan::Everything));
        self.read()
    }

    /// Like [`Reader::refresh`], but cheap enough to call every second. It sees the run's files, new subagents and
    /// new conversations at once. It can take [`POLLS_PER_FULL_CHECK`] polls to see a conversation that was quiet for
    /// a day.
    pub fn poll(&mut self) -> bool {
        self.polls += 1;
        self.index.poll(&self.roots, self.polls.is_multiple_of(POLLS_PER_FULL_CHECK));
        self.read()
    }

    fn read(&mut self) -> bool {
        let polled = self.meter.as_mut().map_or(Ok(false), Follower::poll);
        let error = polled.as_ref().err().map(ToString::to_string);
        let is_new_error = std::mem::replace(&mut self.meter_error, error) != self.meter_error;
        self.index.read_related() > Change::Irrelevant || polled.unwrap_or(false) || is_new_error
    }

    /// What has been read so far. It reads nothing, and is worth calling again when `run` has changed.
    pub fn usage(&self, run: &Run, prices: &Prices) -> Usage {
        let FileIndex { directories, files, transcripts, .. } = &self.index;
        let is_mentioned =
            |root: &&Root| root.home.is_none() || directories.contains_key(root.path.as_os_str());
        let searched = self.roots.iter().filter(is_mentioned).map(|root| {
            let held = files
                .iter()
                .filter(|(path, file)| file.name.kind != FileKind::Meta && root.contains(path.as_bytes()));
            let is_listed =
                directories.get(root.path.as_os_str()).is_some_and(|listing| listing.error.is_none());
            Searched {
                agent: root.agent,
                folder: root.path.clone(),
                transcripts: is_listed.then(|| held.count()),
            }
        });
        let errors = directories
            .iter()
            .map(|(path, it)| (path, &it.error))
            .chain(files.iter().map(|(path, it)| (path, &it.error)));
        let metas = files.values().filter_map(|file| file.meta().map(|meta| (Key::of(&file.name.id), meta)));
        let account = attribution::account(transcripts, metas, run, prices, &self.caps);
        let unread_meter = self.meter.as_ref().zip(self.meter_error.clone());
        Usage {
            searched: searched.collect(),
            unread: errors
                .filter_map(|(path, error)| Some(Unread { cause: error.clone()?, path: path.into() }))
                .chain(unread_meter.map(|(meter, cause)| Unread { path: meter.path().into(), cause }))
                .collect(),
            account: match self.meter.as_ref().and_then(|meter| meter.metered(prices)) {
                Some(metered) => Some(Account::metered(account, metered, prices)),
                None => account,
            },
        }
    }
}
