//! An index of the transcript files and their directories, kept up to date by polling.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::file::{Change, TranscriptFile};
use super::layout::Root;
use crate::agent::transcript::format::FileKind;
use crate::agent::transcript::recorder::Transcripts;

/// A directory's modification time may not show a change that comes this soon after another.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

/// A conversation or directory that changed within this time may be about to join the run.
const RECENT: Duration = Duration::from_hours(24);

/// Paths are keyed by their bytes, which compare far faster than their components.
pub struct FileIndex {
    pub directories: BTreeMap<OsString, Listing>,
    pub files: BTreeMap<OsString, Box<TranscriptFile>>,
    pub transcripts: Transcripts,
    /// For reading files, kept so that each does not allocate its own.
    buffer: Vec<u8>,
    change: Change,
}

#[derive(Default)]
pub struct Listing {
    pub error: Option<String>,
    modified: Option<SystemTime>,
    /// See [`Root::is_shallow`].
    is_shallow: bool,
    is_mtime_reliable: bool,
    /// Sorted.
    names: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    Everything,
    /// Only the entries that a directory did not have before.
    NewEntries,
}

impl FileIndex {
    pub fn new(transcripts: Transcripts) -> Self {
        Self {
            directories: BTreeMap::new(),
            files: BTreeMap::new(),
            transcripts,
            buffer: Vec::new(),
            change: Change::None,
        }
    }

    /// `None` for a file that is not known.
    fn update_file(&mut self, file: &OsStr) -> Option<Change> {
        let change = self.files.get_mut(file)?.update(&mut self.transcripts, &mut self.buffer);
        self.note(change);
        Some(change)
    }

    /// Checks the files and directories that are likely to matter to the run, or else all of them.
    pub fn poll(&mut self, roots: &[Root], checks_all: bool) {
        let since = SystemTime::now().checked_sub(RECENT);
        let mut sessions = Vec::new();
        for file in self.files.values_mut() {
            // A meta file is written once.
            if checks_all || (file.meta().is_none() && (file.is_related || file.modified() > since)) {
                self.change = self.change.max(file.update(&mut self.transcripts, &mut self.buffer));
            }
            if file.is_related && file.name.kind == FileKind::Conversation {
                sessions.push(file.path().with_extension(""));
            }
        }
        let is_due = |(path, listing): &(&OsString, &Listing)| {
            let is_the_runs = || sessions.iter().any(|session| Path::new(path).starts_with(session));
            checks_all || listing.is_shallow || listing.modified > since || is_the_runs()
        };
        let due = Vec::from_iter(self.directories.iter().filter(is_due).map(|(path, _)| path.clone()));
        for root in roots {
            self.list(root, &root.path, Scan::NewEntries);
            for path in due.iter().filter(|path| root.contains(path.as_encoded_bytes())) {
                self.list(root, path.as_ref(), Scan::NewEntries);
            }
        }
    }

    pub fn list(&mut self, root: &Root, directory: &Path, scan: Scan) {
        if root.is_redirected(directory) {
            return self.forget(directory);
        }
        let modified = directory.metadata().and_then(|about| about.modified()).ok();
        let known = self.directories.get(directory.as_os_str());
        if scan == Scan::NewEntries && known.is_some_and(|it| it.is_mtime_reliable && it.modified == modified)
        {
            return;
        }
        let is_mtime_reliable =
            modified.is_some_and(|at| at.elapsed().map_or(true, |age| age > MTIME_RESOLUTION));
        let entry =
            |entry: io::Result<fs::DirEntry>| entry.and_then(|it| Ok((it.file_name(), it.file_type()?)));
        let (entries, error): (BTreeMap<_, _>, _) =
            match fs::read_dir(directory).and_then(|all| all.map(entry).collect()) {
                Ok(entries) => (entries, None),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return self.forget(directory),
                Err(error) => (BTreeMap::new(), Some(error.to_string())),
            };
        if known.is_none_or(|known| known.error != error) {
            self.note(Change::Index);
        }
        let listing = Listing {
            is_mtime_reliable: is_mtime_reliable && error.is_none(),
            error,
            modified,
            is_shallow: root.is_shallow(directory),
            names: entries.keys().cloned().collect(),
        };
        let before = self.directories.insert(directory.into(), listing).unwrap_or_default().names;
        before
            .iter()
            .filter(|name| !entries.contains_key(*name))
            .for_each(|name| self.forget(&directory.join(name)));
        for (name, kind) in &entries {
            if scan == Scan::Everything || before.binary_search(name).is_err() {
                self.visit(root, &directory.join(name), *kind, scan);
            }
        }
    }

    fn visit(&mut self, root: &Root, path: &Path, kind: fs::FileType, scan: Scan) {
        if self.update_file(path.as_os_str()).is_some() {
        } else if let Some(name) = root.name(path) {
            let mut file = TranscriptFile::new(path.into(), root.format(), name);
            let change = file.update(&mut self.transcripts, &mut self.buffer);
            [Change::Index, change].into_iter().for_each(|change| self.note(change));
            self.files.insert(path.into(), Box::new(file));
        } else if root.searches(path)
            && (kind.is_dir() || (kind.is_symlink() && root.follows(path) && path.is_dir()))
        {
            self.list(root, path, scan);
        }
    }

    fn forget(&mut self, path: &Path) {
        if let Some(file) = self.files.remove(path.as_os_str()) {
            self.note(if file.log().is_some() { Change::Rewritten } else { Change::Index });
        } else if let Some(listing) = self.directories.remove(path.as_os_str()) {
            self.note(Change::Index);
            listing.names.iter().for_each(|name| self.forget(&path.join(name)));
        }
    }

    fn note(&mut self, change: Change) {
        self.change = self.change.max(change);
    }

    /// Reads every file that the run's files refer to, and returns what has changed since the last call.
    pub fn read_related(&mut self) -> Change {
        let change = self.change;
        while self.change > Change::Irrelevant {
            if std::mem::replace(&mut self.change, Change::None) == Change::Rewritten {
                tracing::debug!("a transcript was rewritten or removed, so all are read again");
                self.transcripts = self.transcripts.emptied();
                for file in self.files.values_mut().filter(|file| file.log().is_some()) {
                    file.forget();
                    file.update(&mut self.transcripts, &mut self.buffer);
                }
            }
            let logs = self
                .files
                .values()
                .filter_map(|file| Some((file.is_related, &self.transcripts.logs[file.log()? as usize])));
            let related = logs.filter(|(is_related, log)| {
                *is_related || log.writes_to_the_run() || self.transcripts.is_contained(&log.path)
            });
            let wanted: foldhash::HashSet<_> = related.flat_map(|(_, log)| log.related_ids()).collect();
            for file in self.files.values_mut() {
                if !file.is_related && file.related.iter().any(|id| wanted.contains(id)) {
                    file.is_related = true;
                    file.start_reading(&mut self.transcripts);
                    self.change = self
                        .change
                        .max(Change::Records)
                        .max(file.update(&mut self.transcripts, &mut self.buffer));
                }
            }
        }
        self.change = Change::None;
        change
    }
}
