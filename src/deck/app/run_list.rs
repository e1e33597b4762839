//! The runs on this machine, besides the open one.

use std::path::Path;

use crate::audit::run::catalogue::Listing;
use crate::audit::run::locate::Location;

#[derive(Default)]
pub struct RunList {
    /// `None` until the runs have been looked for.
    pub listings: Option<Vec<Listing>>,
    /// A run that appeared while the deck was open, and that one key switches to.
    pub offered_run: Option<Location>,
}

impl RunList {
    pub fn listing(&self, path: &Path) -> Option<&Listing> {
        self.listings.as_ref()?.iter().find(|listing| listing.location.path.as_os_str() == path.as_os_str())
    }

    /// The other runs of the same repository, newest first.
    pub fn others_like(&self, chosen: &Listing) -> Vec<&Listing> {
        let related = self.listings.iter().flatten().rev().filter(|it| it.repository == chosen.repository);
        related.filter(|listing| listing.location.path != chosen.location.path).collect()
    }
}
