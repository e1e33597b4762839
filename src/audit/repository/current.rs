//! Which run is meant when the user names none.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::bail;

use super::{Identity, Relation};
use crate::audit::run::locate::{Finder, Location};
use crate::audit::run::{Run, layout};
use crate::audit::source::{Target, checkout};
use crate::base::text;

/// The newest run of the checkout that the user is in, whatever its directory under the root is called.
/// If it has none, the newest run of all. It is an error if the only runs under this checkout's name audited
/// another repository.
pub fn default_run(finder: &Finder) -> anyhow::Result<Option<Location>> {
    let newest = finder.resolve(None)?;
    let Some(here) = finder.checkout() else { return Ok(newest) };
    if newest.as_ref().is_none_or(|run| run.path.starts_with(here)) {
        return Ok(newest);
    }
    let (named, others): (Vec<_>, Vec<_>) =
        finder.under_root().into_iter().partition(|runs| runs.iter().any(|run| is_named_like(run, here)));
    let own = named.iter().flatten().find(|run| !is_of_another(run, here));
    let renamed = || {
        let newest_of_each = others.iter().filter_map(|runs| runs.first());
        newest_of_each.filter(|run| is_of(run, here)).min_by_key(|run| Reverse(layout::last_write(&run.path)))
    };
    let found = own.cloned().or_else(|| finder.newest_kept_here()).or_else(|| renamed().cloned());
    match (found, named.iter().flatten().next()) {
        (Some(run), _) => Ok(Some(run)),
        (None, None) => Ok(newest),
        (None, Some(namesake)) => bail!(
            "this repository has no run: {} audited another one of the same name; give its path to open it",
            text::path(&namesake.path)
        ),
    }
}

fn is_named_like(run: &Location, here: &Path) -> bool {
    run.path.parent().and_then(Path::file_name) == here.file_name()
}

/// Compares the checkout that holds the run's target with `here`. `None` if there is no such checkout.
fn relation(run: &Run, here: &Path) -> Option<Relation> {
    let top = crate::audit::run::locate::checkout_of(&Target::of(run, None).ok()?.root)?;
    Some(Identity::of_directory(&top).relation(&Identity::of_directory(here)))
}

fn is_of_another(location: &Location, here: &Path) -> bool {
    let run = Run::load_metadata(location);
    match relation(&run, here) {
        Some(relation) => relation == Relation::Different,
        None => run.commit().is_some_and(|commit| checkout::lacks(here, commit)) && is_elsewhere(&run),
    }
}

/// Whether the run recorded a target that is on this machine, and so is not merely a copy from another.
fn is_elsewhere(run: &Run) -> bool {
    run.metadata().and_then(|it| it.target.as_ref()).is_some_and(|it| Path::new(it.raw()).is_dir())
}

fn is_of(location: &Location, here: &Path) -> bool {
    let run = Run::load_metadata(location);
    run.commit().is_some_and(|commit| checkout::holds(here, commit))
        && relation(&run, here).is_none_or(|relation| relation == Relation::Same)
}
