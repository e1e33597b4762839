//! The history as a file for git: sorted JSON Lines, each line whole by itself, so that even a union merge
//! of two copies is a valid file.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::store::Store;
use crate::files;
use crate::text::{self, Prose};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;
/// Any JSON tool keeps integers below this exact, and later entries still have room above.
const MAX_POSITION: i64 = 1 << 53;

#[derive(Serialize, Deserialize)]
struct Line<E> {
    format: u32,
    repo: Prose,
    #[serde(flatten)]
    entry: E,
}

/// `entries` are in the store's order.
pub fn write(repo: &Prose, entries: &[Entry]) -> serde_json::Result<String> {
    let line = |entry| serde_json::to_string(&Line { format: FORMAT, repo: repo.clone(), entry });
    entries.iter().map(|entry| Ok(text::inert_json(&line(entry)?) + "\n")).collect()
}

/// Merges a file, which calls the repository `theirs`, into `repo`, and says what came of it.
pub fn import(store: &Store, path: &Path, theirs: &Prose, repo: &Prose) -> anyhow::Result<String> {
    let entries = read(path, theirs)?;
    let added = store.merge(repo, &entries)?;
    Ok(format!("{repo}: {added} new of the {} in {}", text::count(entries.len(), "line"), text::path(path)))
}

/// Reads a whole file, all of whose lines must belong to `repo`.
fn read(path: &Path, repo: &Prose) -> anyhow::Result<Vec<Entry>> {
    let name = text::path(path);
    let file = std::fs::File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path });
    let bytes = file.map_err(files::ReadError::from).and_then(|file| files::read_capped(&file, MAX_BYTES));
    let decoded = files::decode(bytes.with_context(|| name.clone())?);
    if let Some(offset) = decoded.damaged_at {
        bail!(
            "{name}:{}: the file is not UTF-8; nothing was imported",
            decoded.text[..offset].split('\n').count()
        );
    }
    // Files that were joined keep their byte order marks.
    let lines = decoded.text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
    let read = |(line, number): (&str, usize)| {
        read_line(line, repo).map_err(|error| anyhow!("{name}:{number}: {error}; nothing was imported"))
    };
    lines.filter(|(line, _)| !line.is_empty()).map(read).collect()
}

fn read_line(line: &str, repo: &Prose) -> anyhow::Result<Entry> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let unreadable = |error: serde_json::Error| {
        anyhow!(
            "not a line of `triage export`: {}",
            error.to_string().replace(" at line 1 column ", " at column ")
        )
    };
    ensure!(
        !["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)),
        "a merge conflict marker; keep the lines of both sides"
    );
    let Version { format } = serde_json::from_str(line).map_err(unreadable)?;
    ensure!(format == FORMAT, "format {format} is not one that this auditdeck knows; upgrade to read it");
    let Line::<Entry> { repo: theirs, entry, .. } = serde_json::from_str(line).map_err(unreadable)?;
    ensure!(
        theirs == *repo,
        "it is of the repository \"{theirs}\", not \"{repo}\" (if they are one, say so with --from-repo)"
    );
    ensure!((0..MAX_POSITION).contains(&entry.position), "the position is out of range");
    Ok(entry)
}
