//! What the request for a new audit says about the earlier ones.

use std::path::{Path, PathBuf};

use crate::audit::repository::{Identity, Relation};
use crate::audit::run::Run;
use crate::audit::run::catalogue::Catalogue;
use crate::audit::run::locate::Finder;
use crate::review::export::{Document, Export, Format, Options};
use crate::review::session::Session;

/// The runs of `target`'s repository, in any clone, oldest first. Another repository with the same name is left out.
pub fn earlier_runs(session: &Session, target: &Path) -> Vec<Run> {
    let (ours, session) = (Identity::of_directory(target), session.without_chosen_target());
    let finder = Finder::new(session.finder.root.clone(), Some(target.into()));
    let mut listings = Catalogue::default().list(&finder, None);
    listings.sort_by(|a, b| a.age_order().cmp(&b.age_order()));
    let is_of_target = |run: &Run| {
        let theirs = session.identity(run);
        // Where the audited source is not on this machine, the name is all that there is to go by.
        ours.relation(&theirs) == Relation::Same || (theirs.directory.is_none() && theirs.name == ours.name)
    };
    listings.iter().map(|listing| Run::load(&listing.location)).filter(is_of_target).collect()
}

/// From the newest run that got as far as a ledger or records.
pub fn follow_up(
    session: &Session,
    target: &Path,
    earlier: &[Run],
    scope: &[PathBuf],
) -> anyhow::Result<Option<Document>> {
    let Some(run) = earlier.iter().rfind(|run| run.ledger().is_some() || run.findings().is_some()) else {
        return Ok(None);
    };
    let decisions = Session { chosen_target: Some(target.into()), ..session.clone() }.decisions(run);
    let options = Options { scope: scope.to_vec(), ..Options::default() };
    Export::new(run, &decisions, &options).render(Format::FollowUp).map(Some)
}
