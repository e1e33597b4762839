//! The history as a file for git: sorted JSON Lines, each line whole by itself, so that even a union merge
//! of two copies is a valid file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Decision;
use super::entry::{Entry, EntryId};
use super::histories::Histories;
use super::store::Store;
use crate::audit::repository::{Doubt, Git, Identity, Owner, Relation, Repository};
use crate::audit::run::source_ref::Commit;
use crate::base::files;
use crate::base::text::{self, UntrustedText};

/// A line states the oldest format that can read it, so a team need not upgrade all at once.
const NEWEST_FORMAT: u32 = 2;
const MAX_BYTES: u64 = 64 << 20;
/// Any JSON tool keeps integers below this exact, and later entries still have room above.
const MAX_POSITION: i64 = 1 << 53;

#[derive(Serialize, Deserialize)]
struct Line<E> {
    format: u32,
    #[serde(flatten)]
    source: Source,
    #[serde(flatten)]
    entry: E,
}

/// The part of an identity that holds on any machine. It has no local path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Source {
    repo: UntrustedText,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    git: Option<Git>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<Commit>,
}

/// The sort key of a line, in every format.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Order {
    fingerprint: UntrustedText,
    position: i64,
    id: EntryId,
}

impl Source {
    fn of(owner: Owner) -> Self {
        match owner {
            Owner::Identity(identity) => {
                Self { repo: identity.name, git: identity.git, commit: identity.commit }
            }
            Owner::Name(repo) => Self { repo, git: None, commit: None },
        }
    }

    fn identity(&self) -> Identity {
        let Self { repo, git, commit } = self.clone();
        Identity { name: repo, git, commit, ..Identity::default() }
    }
}

/// The repository's whole history.
pub fn write(store: &Store, repository: &Repository) -> anyhow::Result<String> {
    Ok(lines(store, repository)?.into_iter().map(|(_, line)| line + "\n").collect())
}

/// The lines of the file at `path`, if there is one, with the entries that it lacks sorted in.
pub fn write_merged(store: &Store, repository: &Repository, path: &Path) -> anyhow::Result<String> {
    const OUTCOME: &str = "the file was left as it is";
    let text = if path.is_file() { read_text(path, OUTCOME)? } else { String::new() };
    let mut relations = RelationCache::default();
    let mut merged = each_line(&text, path, OUTCOME, |line| {
        let source: Source = parse(line)?;
        ensure!(
            relations.relation(&source, repository) != Relation::Different,
            "it is of another repository, {}",
            source.identity().describe()
        );
        Ok((parse::<Order>(line)?, line.to_owned()))
    })?;
    let present: HashSet<EntryId> = merged.iter().map(|(order, _)| order.id.clone()).collect();
    merged.extend(lines(store, repository)?.into_iter().filter(|(order, _)| !present.contains(&order.id)));
    merged.sort();
    merged.dedup();
    Ok(merged.into_iter().map(|(_, line)| line + "\n").collect())
}

/// Whether `start`, the beginning of a file, is that of a history.
pub fn is_history(start: &str) -> bool {
    start.lines().any(|line| line.starts_with("{\"format\":") && line.contains("\"fingerprint\":"))
}

fn lines(store: &Store, repository: &Repository) -> anyhow::Result<Vec<(Order, String)>> {
    let line = |(owner, entry): (Owner, Entry)| {
        let format = entry.act.format();
        let json = serde_json::to_string(&Line { format, source: Source::of(owner), entry: &entry })?;
        let Entry { fingerprint, position, id, .. } = entry;
        Ok((Order { fingerprint, position, id }, text::inert_json(&json)))
    };
    store.entries_with_owners(repository)?.into_iter().map(line).collect()
}

/// What an import did.
pub struct Imported {
    pub summary: String,
    /// One safe line for each record whose decisions are in conflict now.
    pub conflicts: Vec<String>,
}

/// Merges a file into the repository. `also_known_as` are names that the operator says are this repository's.
pub fn import(
    store: &Store,
    repository: &Repository,
    path: &Path,
    also_known_as: &[UntrustedText],
) -> anyhow::Result<Imported> {
    const OUTCOME: &str = "nothing was imported";
    let text = read_text(path, OUTCOME)?;
    let lines = each_line(&text, path, OUTCOME, read_line)?;

    // If one line is shown to be of this repository, all lines from the same source are accepted.
    let stored: HashSet<EntryId> = store.entries(repository)?.into_iter().map(|entry| entry.id).collect();
    let (mut relations, mut accepted) = (RelationCache::default(), HashSet::new());
    let group = |source: &Source| serde_json::to_string(&(&source.repo, &source.git)).unwrap_or_default();
    for Line { source, entry, .. } in &lines {
        let commit = source.commit.clone().or_else(|| entry.act.basis()?.commit.clone());
        let is_ours = match relations.relation(&Source { commit, ..source.clone() }, repository) {
            // A matching name is enough here, because the operator chose the file.
            Relation::Same | Relation::Unsure(Doubt::NoEvidence) => true,
            _ => also_known_as.contains(&source.repo) || stored.contains(&entry.id),
        };
        accepted.extend(is_ours.then(|| group(source)));
    }
    let mut sources = lines.iter().map(|line| &line.source);
    each_line(&text, path, OUTCOME, |_| match sources.next().filter(|it| !accepted.contains(&group(it))) {
        Some(source) => Err(refusal(source, repository)),
        None => Ok(()),
    })?;

    let entries: Vec<Entry> = lines.into_iter().map(|line| line.entry).collect();
    let added = store.merge(repository, &entries)?;
    tracing::debug!(lines = entries.len(), added, "imported {}", path.display());
    let (name, lines) = (&repository.identity.name, text::count(entries.len(), "line"));
    let conflict = |(fingerprint, history)| {
        let decision = Decision::fold(history);
        Some(format!(
            "conflict in {fingerprint}: {}. \"{}\" counts until someone decides again",
            decision.describe_conflict()?,
            decision.state
        ))
    };
    Ok(Imported {
        summary: format!("{name}: {added} new of the {lines} in {}", text::path(path)),
        conflicts: Histories::of(store.entries(repository)?)
            .by_finding
            .into_iter()
            .filter_map(conflict)
            .collect(),
    })
}

fn refusal(source: &Source, repository: &Repository) -> anyhow::Error {
    let named = |name: &UntrustedText, git: &Option<Git>| {
        let detail = git.as_ref().and_then(|git| {
            let first_commit = git.first_commit.as_ref().map(|it| format!("first commit {}", it.short()));
            let place = git.remote.as_ref().map(ToString::to_string).or(first_commit)?;
            Some(format!(" ({})", format!("{place} {}", git.subdirectory).trim_end()))
        });
        format!("\"{name}\"{}", detail.unwrap_or_default())
    };
    anyhow!(
        "it is of the repository {}, not {} (if they are one, say so with --from-repo {})",
        named(&source.repo, &source.git),
        named(&repository.identity.name, &repository.identity.git),
        text::one_line(&shell_words::quote(source.repo.raw()))
    )
}

/// A file has many lines from few sources, and comparing a source may run git.
#[derive(Default)]
struct RelationCache(BTreeMap<UntrustedText, Relation>);

impl RelationCache {
    fn relation(&mut self, source: &Source, repository: &Repository) -> Relation {
        let identity = source.identity();
        *self.0.entry(identity.key()).or_insert_with(|| repository.relation(&identity))
    }
}

fn read_text(path: &Path, outcome: &str) -> anyhow::Result<String> {
    let name = text::path(path);
    let file = std::fs::File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path });
    let bytes = file.map_err(files::ReadError::from).and_then(|file| files::read_capped(&file, MAX_BYTES));
    let decoded = files::decode(bytes.with_context(|| name.clone())?);
    if let Some(offset) = decoded.damaged_at {
        bail!("{name}:{}: the file is not UTF-8; {outcome}", decoded.text[..offset].split('\n').count());
    }
    Ok(decoded.text)
}

/// Reads each line that is not blank. An error names the file, the line and the `outcome`.
fn each_line<T>(
    text: &str,
    path: &Path,
    outcome: &str,
    mut read: impl FnMut(&str) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    // Files that were joined keep their byte order marks.
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
    let read = |(line, number): (&str, usize)| {
        read(line).map_err(|error| anyhow!("{}:{number}: {error}; {outcome}", text::path(path)))
    };
    lines.filter(|(line, _)| !line.is_empty()).map(read).collect()
}

fn read_line(line: &str) -> anyhow::Result<Line<Entry>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = parse(line)?;
    ensure!(
        (1..=NEWEST_FORMAT).contains(&format),
        "format {format} is not one that this auditdeck knows; upgrade to read it"
    );
    let line: Line<Entry> = parse(line)?;
    ensure!((0..MAX_POSITION).contains(&line.entry.position), "the position is out of range");
    Ok(line)
}

fn parse<'a, T: Deserialize<'a>>(line: &'a str) -> anyhow::Result<T> {
    ensure!(
        !["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)),
        "a merge conflict marker; keep the lines of both sides"
    );
    serde_json::from_str(line).map_err(|error| {
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!("not a line of `triage export`: {cause}")
    })
}
