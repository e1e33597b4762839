//! `triage repo`, `triage join` and `triage part`: which stored decisions and receipts are a run's.

use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;

use crate::audit::repository::{Doubt, Link, LinkKind, Owner, Registry, Repository};
use crate::audit::run::Run;
use crate::base::text::{self, UntrustedText};
use crate::cli::output;
use crate::review::session::Session;

#[derive(Serialize)]
struct Listed {
    id: String,
    description: String,
    /// Null for one whose decisions and receipts are applied.
    doubt: Option<Doubt>,
}

/// The places that are this repository, and those that may be. Each place is listed once, at whatever commits.
fn listed(repository: &Repository, registry: &Registry) -> Vec<Listed> {
    let has_data =
        |owner: &Owner| matches!(owner, Owner::Identity(_)) || registry.owners().any(|it| it == *owner);
    let undecided = repository.undecided.iter().map(|(owner, doubt)| (owner.clone(), Some(*doubt)));
    let mut places: Vec<(Owner, Option<Doubt>)> = Vec::new();
    for (owner, doubt) in undecided.chain(repository.owners().filter(has_data).map(|owner| (owner, None))) {
        if !places.iter().any(|(known, _)| known.is_same_place(&owner)) {
            places.push((owner, doubt));
        }
    }
    places.sort_by_key(|(_, doubt)| doubt.is_some());
    places
        .into_iter()
        .map(|(owner, doubt)| Listed { id: owner.id(), description: owner.describe(), doubt })
        .collect()
}

pub fn show(session: &Session, run: &Run, json: bool) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Body<'a> {
        name: &'a UntrustedText,
        git: &'a Option<crate::audit::repository::Git>,
        places: Vec<Listed>,
    }
    let repository = session.repository(run)?;
    let places = listed(&repository, &session.registry()?);
    if json {
        return Ok(output::json(&Body { name: &repository.name, git: &repository.identity.git, places })?);
    }
    let rows = places.into_iter().map(|Listed { id, description, doubt }| {
        [id, if doubt.is_some() { "cannot tell" } else { "yes" }.into(), description]
    });
    let head = ["ID", "THIS REPOSITORY", "PLACE"].map(String::from);
    output::table(&[head].into_iter().chain(rows).collect::<Vec<_>>())?;
    repository.questions().for_each(output::notice);
    Ok(())
}

/// `other` is an id that `triage repo` or a message gave, a run, or a name that format 1 stored things under.
pub fn link(session: &Session, run: &Run, other: &str, kind: LinkKind) -> anyhow::Result<()> {
    let (own, registry) = (session.repository(run)?.identity, session.registry()?);
    let of_run = || {
        let run = session.open(Some(Path::new(other))).ok()?;
        Some(Owner::of(&session.without_chosen_target().identity(&run)))
    };
    let by_name = || registry.owners().find(|owner| *owner == Owner::Name(other.into()));
    let mut known = registry.owners().chain([Owner::of(&own)]);
    let other =
        known.find(|owner| owner.id() == other).or_else(of_run).or_else(by_name).with_context(|| {
            format!("\"{}\" is no run, and no id that `auditdeck triage repo` lists", text::one_line(other))
        })?;
    ensure!(
        !other.is_same_place(&Owner::of(&own)),
        "both are {}, with runs in one directory; to part them, move one's runs into a directory of their own",
        own.describe()
    );
    let outcome = match kind {
        LinkKind::Joined => "are one repository, and share their decisions and receipts",
        LinkKind::Parted => "are two repositories, and each keeps what was stored for it",
    };
    let summary = format!("{} and {} {outcome}", own.describe(), other.describe());
    session.store().link(&Link { one: own, other, kind })?;
    Ok(output::line(summary)?)
}
