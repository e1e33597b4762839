//! The transcripts that there are, and the directories that hold them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::books::Books;
use super::layout::Root;
use super::transcript::{Change, Tools, Transcript};

/// A directory's time may not show a change that comes this soon after another.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// Paths are keyed by their bytes, which compare far faster than their components.
pub struct Shelf {
    pub folders: BTreeMap<OsString, Listing>,
    pub files: BTreeMap<OsString, Box<Transcript>>,
    pub books: Books,
    /// Rises when a file or directory comes or goes, or a file turns out to be the run's.
    pub edition: u64,
    tools: Tools,
    change: Change,
}

#[derive(Default)]
pub struct Listing {
    pub fault: Option<String>,
    pub modified: Option<SystemTime>,
    is_settled: bool,
    /// Sorted.
    names: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Everything,
    /// Only what a directory did not hold before.
    Arrivals,
}

impl Shelf {
    pub fn new(books: Books) -> Self {
        Self {
            folders: BTreeMap::new(),
            files: BTreeMap::new(),
            books,
            edition: 0,
            tools: Tools::default(),
            change: Change::None,
        }
    }

    /// `None` for a file that is not known.
    pub fn look_at(&mut self, file: &OsStr) -> Option<Change> {
        let change = self.files.get_mut(file)?.look(&mut self.books, &mut self.tools);
        self.note(change);
        Some(change)
    }

    pub fn list(&mut self, root: &Root, folder: &Path, reach: Reach) {
        let modified = folder.metadata().and_then(|about| about.modified()).ok();
        let known = self.folders.get(folder.as_os_str());
        if reach == Reach::Arrivals && known.is_some_and(|it| it.is_settled && it.modified == modified) {
            return;
        }
        let is_settled = modified.is_some_and(|at| at.elapsed().map_or(true, |age| age > COARSEST_CLOCK));
        let entry =
            |entry: io::Result<fs::DirEntry>| entry.and_then(|it| Ok((it.file_name(), it.file_type()?)));
        let (entries, fault): (BTreeMap<_, _>, _) =
            match fs::read_dir(folder).and_then(|all| all.map(entry).collect()) {
                Ok(entries) => (entries, None),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return self.forget(folder),
                Err(error) => (BTreeMap::new(), Some(error.to_string())),
            };
        if known.is_none_or(|known| known.fault != fault) {
            self.note(Change::Shelf);
        }
        let listing = Listing {
            is_settled: is_settled && fault.is_none(),
            fault,
            modified,
            names: entries.keys().cloned().collect(),
        };
        let before = self.folders.insert(folder.into(), listing).unwrap_or_default().names;
        before
            .iter()
            .filter(|name| !entries.contains_key(*name))
            .for_each(|name| self.forget(&folder.join(name)));
        for (name, kind) in &entries {
            if reach == Reach::Everything || before.binary_search(name).is_err() {
                self.visit(root, &folder.join(name), *kind, reach);
            }
        }
    }

    fn visit(&mut self, root: &Root, path: &Path, kind: fs::FileType, reach: Reach) {
        if self.look_at(path.as_os_str()).is_some() {
        } else if let Some(name) = root.name(path) {
            let mut file = Transcript::new(path.into(), name);
            let change = file.look(&mut self.books, &mut self.tools);
            [Change::Shelf, change].into_iter().for_each(|change| self.note(change));
            self.files.insert(path.into(), Box::new(file));
        } else if root.searches(path)
            && (kind.is_dir() || (kind.is_symlink() && root.follows(path) && path.is_dir()))
        {
            self.list(root, path, reach);
        }
    }

    fn forget(&mut self, path: &Path) {
        if let Some(file) = self.files.remove(path.as_os_str()) {
            self.note(if file.log().is_some() { Change::Retraction } else { Change::Shelf });
        } else if let Some(listing) = self.folders.remove(path.as_os_str()) {
            self.note(Change::Shelf);
            listing.names.iter().for_each(|name| self.forget(&path.join(name)));
        }
    }

    fn note(&mut self, change: Change) {
        self.change = self.change.max(change);
        self.edition += u64::from(matches!(change, Change::Shelf | Change::Retraction));
    }

    /// Reads every file that those of the run call for, and gives what has changed since the last time.
    pub fn settle(&mut self) -> Change {
        let change = self.change;
        while self.change > Change::Stir {
            if std::mem::replace(&mut self.change, Change::None) == Change::Retraction {
                self.books = Books::new(self.books.place.clone(), self.books.zone.clone());
                for file in self.files.values_mut().filter(|file| file.log().is_some()) {
                    file.forget();
                    file.look(&mut self.books, &mut self.tools);
                }
            }
            let logs = self
                .files
                .values()
                .filter_map(|file| Some((file.is_kin, &self.books.logs[file.log()? as usize])));
            let kin = logs.filter(|(is_kin, log)| *is_kin || log.writes_to_the_run());
            let wanted: foldhash::HashSet<_> = kin.flat_map(|(_, log)| log.relations()).collect();
            for file in self.files.values_mut() {
                if !file.is_kin && file.ties.iter().any(|tie| wanted.contains(tie)) {
                    (file.is_kin, self.edition) = (true, self.edition + 1);
                    file.take_up(&mut self.books);
                    self.change =
                        self.change.max(Change::Books).max(file.look(&mut self.books, &mut self.tools));
                }
            }
        }
        self.change = Change::None;
        change
    }
}
