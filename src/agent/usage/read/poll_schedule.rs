//! Which files and directories a poll looks at: the run's every time, and all others in turn.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::file_index::FileIndex;
use super::layout::{FileKind, Root};
use super::log::Kind;

/// So many of the run's files, the latest first, are looked at by every poll.
const CONSTANT: usize = 64;
/// Of each other kind, so many at a time.
const IN_TURN: usize = 16;
/// Another conversation or directory that changed within this may be about to join the run.
const RECENT: Duration = Duration::from_hours(24);

#[derive(Clone)]
pub enum Stop {
    File(Arc<Path>),
    Folder(Arc<Path>),
}

#[derive(Default)]
pub struct PollSchedule {
    constant: Vec<Stop>,
    /// The run's older files; where a new conversation would show; and everything else.
    in_turn: [Vec<Stop>; 3],
}

impl PollSchedule {
    pub fn new(index: &FileIndex, roots: &[Root]) -> Self {
        let now = SystemTime::now();
        let is_recent = |time: Option<SystemTime>| {
            time.is_some_and(|at| now.duration_since(at).unwrap_or_default() < RECENT)
        };
        let (mut own, mut likely, mut others, mut own_directories) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
        // A file that has never been opened is an agent's of some other run.
        for file in index.files.values().filter(|file| file.modified().is_some() || file.error.is_some()) {
            match (file.is_related, file.name.kind) {
                (_, FileKind::Meta) if file.meta().is_some() => others.push(Stop::File(file.path().clone())),
                (true, _) => own.push(file),
                _ if is_recent(file.modified()) => likely.push(Stop::File(file.path().clone())),
                _ => others.push(Stop::File(file.path().clone())),
            }
        }
        let is_conversation = |log: Option<u32>| {
            log.is_some_and(|it| index.transcripts.logs[it as usize].kind == Kind::Conversation)
        };
        own.sort_by_key(|file| Reverse((is_conversation(file.log()), file.modified())));
        for file in own.iter().take(CONSTANT) {
            own_directories.extend(file.path().ancestors().skip(1).map(Path::to_owned));
            // A session's directory may be there before its first subagent is.
            if file.name.kind == FileKind::Conversation {
                own_directories.extend(
                    file.path()
                        .with_extension("")
                        .join("subagents/workflows")
                        .ancestors()
                        .map(Path::to_owned),
                );
            }
        }
        let mut own: Vec<_> = own.into_iter().map(|file| Stop::File(file.path().clone())).collect();
        let (older, mut constant) = (own.split_off(own.len().min(CONSTANT)), own);
        for (path, listing) in &index.directories {
            let (path, has_faded) = (Path::new(path), !is_recent(listing.modified));
            let stops = match path {
                _ if roots.iter().any(|root| root.path == path) => continue,
                _ if own_directories.contains(path) => &mut constant,
                _ if has_faded && !roots.iter().any(|root| root.is_shallow(path)) => &mut others,
                _ => &mut likely,
            };
            stops.push(Stop::Folder(path.into()));
        }
        Self { constant, in_turn: [older, likely, others] }
    }

    /// Each with whether a change there should earn it a better place.
    pub fn stops(&self, poll: usize) -> impl Iterator<Item = (&Stop, bool)> {
        let share = move |stops: &'_ [Stop]| poll % stops.len().div_ceil(IN_TURN).max(1);
        let [older, likely, others] =
            self.in_turn.each_ref().map(|stops| stops.chunks(IN_TURN).nth(share(stops)).unwrap_or_default());
        let settled = self.constant.iter().chain(likely).map(|stop| (stop, false));
        settled.chain(older.iter().chain(others).map(|stop| (stop, true)))
    }
}
