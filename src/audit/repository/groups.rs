//! Groups a list of runs by the repository that each audited.

use std::path::Path;

use super::{Identity, Registry, Relation, Repository};
use crate::audit::run::Run;
use crate::audit::run::catalogue::Listing;

/// Gives the listings of one repository one label, and different labels to different repositories with the same
/// name.
pub fn label(listings: &mut [Listing], registry: &Registry, root: &Path) {
    let mut repositories: Vec<Repository> = Vec::new();
    let mut groups = Vec::new();
    // The newest run of a repository names it.
    for listing in listings.iter().rev() {
        let run = Run::load_metadata(&listing.location);
        let identity = Identity::of_run(&run, None);
        let known = repositories.iter().position(|it| it.relation(&identity) == Relation::Same);
        groups.push(known.unwrap_or(repositories.len()));
        repositories.extend(known.is_none().then(|| Repository::of(&run, identity, registry, root)));
    }
    for (listing, group) in listings.iter_mut().rev().zip(groups) {
        let identity = &repositories[group].identity;
        let has_namesake = repositories.iter().filter(|it| it.identity.name == identity.name).count() > 1;
        listing.repository = if has_namesake { identity.describe().into() } else { identity.name.clone() };
    }
}
