//! Finds the transcripts, follows them as they grow, and enters the run's in the books.

pub mod books;
pub mod brief;
pub mod claude;
mod codex;
mod command;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod keyed;
mod layout;
mod lines;
pub mod log;
mod moment;
pub mod place;
mod rota;
mod shelf;
pub mod tally;
mod transcript;

use std::os::unix::ffi::OsStrExt;

use books::Books;
use keyed::Key;
use layout::{Root, Shape};
use place::Place;
use rota::{Rota, Stop};
use shelf::{Reach, Shelf};
use transcript::Change;

use super::{Prices, Searched, Sources, Unread, Usage, reckon};
use crate::audit::run::Run;

/// The rota is drawn up again after so many polls, as files grow old.
const ROTA_LIFE: usize = 1024;

/// Follows the transcripts of one run. It blocks, so the deck keeps it on a worker thread.
pub struct Reader {
    roots: Vec<Root>,
    claude_cap: Option<usize>,
    shelf: Shelf,
    rota: Option<Rota>,
    polls: usize,
}

impl Reader {
    /// Reads nothing yet.
    pub fn new(sources: &Sources, run: &Run) -> Self {
        let shelf = Shelf::new(Books::new(Place::of(run), sources.zone.clone()));
        Self { roots: Root::all(sources), claude_cap: sources.claude_cap, shelf, rota: None, polls: 0 }
    }

    /// False when `run` is known by another name, and needs a reader of its own.
    pub fn is_for(&self, run: &Run) -> bool {
        self.shelf.books.place == Place::of(run)
    }

    /// Looks at everything, and says whether the usage may have changed.
    pub fn refresh(&mut self) -> bool {
        self.roots.iter().for_each(|root| self.shelf.list(root, &root.path, Reach::Everything));
        self.rota = None;
        self.shelf.settle() > Change::Stir
    }

    /// Like [`Reader::refresh`], but cheap enough for every second. It sees the run's files and new subagents at
    /// once, a new conversation within a few polls, and late when one that was quiet for a day joins the run.
    pub fn poll(&mut self) -> bool {
        let rota = self.rota.take().unwrap_or_else(|| Rota::new(&self.shelf, &self.roots));
        let edition = self.shelf.edition;
        self.polls += 1;
        let mut is_outdated = self.polls.is_multiple_of(ROTA_LIFE);
        self.roots.iter().for_each(|root| self.shelf.list(root, &root.path, Reach::Arrivals));
        for (stop, may_rise) in rota.stops(self.polls) {
            match stop {
                Stop::File(path) => {
                    is_outdated |= self.shelf.look_at(path.as_os_str()) != Some(Change::None) && may_rise
                }
                Stop::Folder(path) => {
                    let roots = self.roots.iter().filter(|root| root.holds(path.as_os_str().as_bytes()));
                    roots.for_each(|root| self.shelf.list(root, path, Reach::Arrivals));
                }
            }
        }
        let change = self.shelf.settle();
        self.rota = (!is_outdated && edition == self.shelf.edition).then_some(rota);
        change > Change::Stir
    }

    /// What has been read so far. It reads nothing, and is worth calling again when `run` has changed.
    pub fn usage(&self, run: &Run, prices: &Prices) -> Usage {
        let Shelf { folders, files, books, .. } = &self.shelf;
        let searched = self.roots.iter().map(|root| {
            let held = files
                .iter()
                .filter(|(path, file)| file.name.shape != Shape::Meta && root.holds(path.as_bytes()));
            let is_listed = folders.get(root.path.as_os_str()).is_some_and(|listing| listing.fault.is_none());
            Searched {
                program: root.program,
                folder: root.path.clone(),
                transcripts: is_listed.then(|| held.count()),
            }
        });
        let faults = folders
            .iter()
            .map(|(path, it)| (path, &it.fault))
            .chain(files.iter().map(|(path, it)| (path, &it.fault)));
        let metas = files.values().filter_map(|file| file.meta().map(|meta| (Key::of(&file.name.id), meta)));
        Usage {
            searched: searched.collect(),
            unread: faults
                .filter_map(|(path, fault)| Some(Unread { cause: fault.clone()?, path: path.into() }))
                .collect(),
            account: reckon::account(books, metas, run, prices, self.claude_cap),
        }
    }
}
