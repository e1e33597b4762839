//! Entries and identities as rows of the database.

use rusqlite::{Connection, Row, params};

use super::{Cause, MAX_TEXT_BYTES};
use crate::audit::repository::{Owner, Repository};
use crate::base::text::{self, UntrustedText};
use crate::review::triage::entry::{Act, Entry, EntryId};

const SELECT: &str = "SELECT id, fingerprint, position, at, who, run, act FROM entries WHERE repo = ?1";

pub(super) fn to_json(value: &impl serde::Serialize) -> Result<String, Cause> {
    serde_json::to_string(value).map_err(|error| Cause::Other(error.to_string()))
}

/// The rows of a query for one column of JSON.
pub(super) fn read_json<T: serde::de::DeserializeOwned>(
    connection: &Connection,
    query: &str,
) -> Result<Vec<T>, Cause> {
    let read = |row: &Row| {
        let json: String = row.get(0)?;
        serde_json::from_str(&json).map_err(|error| Cause::Damaged(text::one_line(&error.to_string()).into()))
    };
    connection.prepare(query)?.query_and_then([], read)?.collect()
}

/// Stores the identity that new entries go under, and returns its key.
pub(super) fn register(connection: &Connection, repository: &Repository) -> Result<UntrustedText, Cause> {
    let (key, identity) = (repository.identity.key(), to_json(&repository.identity)?);
    connection.execute("INSERT OR IGNORE INTO identities VALUES (?1, ?2)", [key.raw(), &identity])?;
    Ok(key)
}

/// By fingerprint, then oldest first, and each entry once.
pub(super) fn history(
    connection: &Connection,
    repository: &Repository,
) -> Result<Vec<(Owner, Entry)>, Cause> {
    let mut query = connection.prepare(&format!("{SELECT} ORDER BY fingerprint, position, id"))?;
    let mut history = Vec::new();
    for owner in repository.owners() {
        let entries: Vec<Entry> =
            query.query_and_then([owner.key().raw()], read_entry)?.collect::<Result<_, _>>()?;
        for of_record in entries.chunk_by(|a, b| a.fingerprint == b.fingerprint) {
            // Only a decision knows its commit, so a note goes with the decision before it, else with the first.
            let mut basis = of_record.iter().find_map(|entry| entry.act.basis());
            for entry in of_record {
                basis = entry.act.basis().or(basis);
                if repository.admits(&owner, basis.and_then(|basis| basis.commit.as_ref()), None) {
                    history.push((owner.clone(), entry.clone()));
                }
            }
        }
    }
    history.sort_by(|(_, a), (_, b)| {
        (&a.fingerprint, a.position, &a.id).cmp(&(&b.fingerprint, b.position, &b.id))
    });
    history.dedup_by(|(_, a), (_, b)| a.id == b.id);
    Ok(history)
}

pub(super) fn insert(connection: &Connection, repo: &UntrustedText, entry: &Entry) -> Result<(), Cause> {
    if let Act::Decide { note: Some(words), .. }
    | Act::Note { note: words }
    | Act::Assign { assignee: Some(words) }
    | Act::Answer { answer: words, .. } = &entry.act
        && words.raw().len() > MAX_TEXT_BYTES
    {
        return Err(Cause::TooLong);
    }
    let Entry { id, fingerprint, position, at, who, run, act } = entry;
    let act = to_json(act)?;
    let values = params![
        repo.raw(),
        id.0.raw(),
        fingerprint.raw(),
        position,
        at.to_string(),
        who.raw(),
        run.raw(),
        act
    ];
    connection.execute("INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", values)?;
    Ok(())
}

fn read_entry(row: &Row) -> Result<Entry, Cause> {
    let column = |index: usize| row.get::<_, String>(index).map(UntrustedText::from);
    let id = column(0)?;
    let damaged = |error: &dyn std::fmt::Display| {
        Cause::Damaged(format!("entry {id}: {}", text::one_line(&error.to_string())))
    };
    Ok(Entry {
        fingerprint: column(1)?,
        position: row.get(2)?,
        at: column(3)?.raw().parse().map_err(|error: jiff::Error| damaged(&error))?,
        who: column(4)?,
        run: column(5)?,
        act: serde_json::from_str(column(6)?.raw()).map_err(|error| damaged(&error))?,
        id: EntryId(id),
    })
}
