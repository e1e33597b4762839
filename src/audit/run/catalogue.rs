//! Every run that can be found, reduced to its counts so that hundreds of them stay small.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use super::locate::{Finder, Location};
use super::status::Status;
use super::{Run, layout};
use crate::base::text::UntrustedText;

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub location: Location,
    /// Equal for the runs of one repository. It is only the run's own name until the listings are labelled.
    pub repository: UntrustedText,
    pub directory_name: String,
    pub state_label: String,
    pub status: Status,
    pub last_change: Option<SystemTime>,
}

/// When the run's three files, its directory and `agents/` last changed, and their sizes.
#[derive(PartialEq, Eq)]
pub struct Stamps([Option<(SystemTime, u64)>; 5]);

/// Reads a run again only when it has changed.
#[derive(Default)]
pub struct Catalogue {
    known: HashMap<PathBuf, (Stamps, Listing)>,
}

impl Catalogue {
    /// By repository, and oldest first within each.
    pub fn list(&mut self, finder: &Finder, open: Option<&Run>) -> Vec<Listing> {
        let mut earlier = std::mem::take(&mut self.known);
        for location in finder.all(open.map(|open| &open.location)) {
            let stamps = Stamps::of(&location);
            let unchanged = earlier.remove(&location.path).filter(|(known, _)| *known == stamps);
            // Reloading the open run reads only what has changed, and holds no second copy of the rest.
            let read = || {
                open.filter(|open| open.location == location)
                    .map_or_else(|| Run::load(&location), Run::reload)
            };
            let entry = unchanged.unwrap_or_else(|| (stamps, Listing::of(&read())));
            self.known.insert(location.path, entry);
        }
        let mut listings: Vec<Listing> = self.known.values().map(|(_, listing)| listing.clone()).collect();
        listings
            .sort_by(|a, b| (&a.status.run.repo, a.age_order()).cmp(&(&b.status.run.repo, b.age_order())));
        listings
    }
}

impl Stamps {
    pub fn of(location: &Location) -> Self {
        let stamp = |name| {
            let info = location.path.join(name).symlink_metadata().ok()?;
            Some((info.modified().ok()?, info.len()))
        };
        Self([".", layout::AGENTS, layout::METADATA, layout::LEDGER, layout::FINDINGS].map(stamp))
    }
}

impl Listing {
    fn of(run: &Run) -> Self {
        Self {
            location: run.location.clone(),
            repository: run.repo.clone(),
            directory_name: run.directory_name(),
            state_label: run.state_label(),
            status: Status::of(run),
            last_change: run.inventory().last_change(),
        }
    }

    /// Orders the runs of one repository, oldest first.
    pub fn age_order(&self) -> (Option<u32>, Option<SystemTime>, &PathBuf) {
        (self.status.run.number, self.last_change, &self.location.path)
    }
}
