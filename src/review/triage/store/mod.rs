//! The history in SQLite. A write is acknowledged only once it is on disk, and a database that is
//! damaged or not understood is never written to.

mod database;
mod error;
mod rows;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use jiff::{Timestamp, Unit};
use rusqlite::Row;

use self::error::Cause;
pub use self::error::StoreError;
use self::rows::{history, insert, read_json, register, to_json};
use super::conflict;
use super::entry::{self, Act, Entry, EntryId};
use super::histories::Histories;
use crate::audit::repository::{Link, Owner, Registry, Repository, StoredByName};
use crate::audit::run::source_ref::Commit;
use crate::audit::run::{Run, layout};
use crate::base::text::UntrustedText;

pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// Each operation opens the file anew, so it may be restored or removed while a deck is open.
#[derive(Clone, Debug)]
pub struct Store {
    path: Option<PathBuf>,
}

impl Store {
    pub fn in_directory(directory: Option<PathBuf>) -> Self {
        Self { path: directory.map(|directory| directory.join("auditdeck.db")) }
    }

    /// Changes whenever anyone writes.
    pub fn stamp(&self) -> Option<(SystemTime, u64)> {
        let info = self.path.as_ref()?.metadata().ok()?;
        Some((info.modified().ok()?, info.len()))
    }

    /// Every owner that has entries, and every link.
    pub fn registry(&self) -> Result<Registry, StoreError> {
        self.read(|connection, version| {
            let mut registry = Registry::default();
            if version >= 2 {
                registry.identities = read_json(connection, "SELECT identity FROM identities ORDER BY key")?;
                registry.links = read_json(connection, "SELECT link FROM links ORDER BY serial")?;
            }
            let by_name = if version >= 2 { "WHERE repo NOT IN (SELECT key FROM identities)" } else { "" };
            let mut query = connection
                .prepare(&format!("SELECT DISTINCT repo, act ->> '$.basis.commit' FROM entries {by_name}"))?;
            let name = |row: &Row| {
                let commit = row.get::<_, Option<String>>(1)?.and_then(|it| Commit::try_from(it).ok());
                Ok(StoredByName { name: row.get::<_, String>(0)?.into(), commit, target: None })
            };
            registry.names = query.query_map([], name)?.collect::<Result<_, _>>()?;
            Ok(registry)
        })
    }

    /// A repository's history, by fingerprint and then oldest first.
    pub fn entries(&self, repository: &Repository) -> Result<Vec<Entry>, StoreError> {
        Ok(self.entries_with_owners(repository)?.into_iter().map(|(_, entry)| entry).collect())
    }

    pub fn entries_with_owners(&self, repository: &Repository) -> Result<Vec<(Owner, Entry)>, StoreError> {
        self.read(|connection, _| history(connection, repository))
    }

    /// Appends all of the acts or none.
    pub fn append(
        &self,
        run: &Run,
        repository: &Repository,
        acts: Vec<(UntrustedText, Act)>,
    ) -> Result<Vec<Entry>, StoreError> {
        if !run.knows_repository() {
            return self.with_path(|_| Err(Cause::UnknownRepository(run.why_no(layout::METADATA))));
        }
        self.write(|connection| {
            let (now, who, key) = (Timestamp::now(), entry::operator(), register(connection, repository)?);
            let stored = history(connection, repository)?.into_iter().map(|(_, entry)| entry);
            let mut histories = Histories::of(stored.collect());
            let append = |(fingerprint, mut act): (UntrustedText, Act)| {
                let history = histories.of_record(&fingerprint);
                if let Act::Decide { replaces, .. } = &mut act {
                    *replaces = Some(conflict::current(history).iter().map(|it| it.id.clone()).collect());
                }
                let last = history.last().map_or(0, |entry| entry.position);
                let entry = Entry {
                    id: EntryId(uuid::Uuid::new_v4().simple().to_string().into()),
                    position: now.as_millisecond().max(last.saturating_add(1)),
                    at: now.round(Unit::Second).unwrap_or(now),
                    who: who.clone(),
                    run: run.directory_name().into(),
                    fingerprint,
                    act,
                };
                history.push(entry.clone());
                insert(connection, &key, &entry).map(|()| entry)
            };
            acts.into_iter().map(append).collect()
        })
    }

    /// Adds the entries that are not there yet, all or none, and returns their number.
    pub fn merge(&self, repository: &Repository, entries: &[Entry]) -> Result<usize, StoreError> {
        self.write(|connection| {
            let (key, stored) = (register(connection, repository)?, history(connection, repository)?);
            let mut known: HashMap<_, _> = stored.iter().map(|(_, entry)| (&entry.id, entry)).collect();
            let mut added = 0;
            for entry in entries {
                match known.insert(&entry.id, entry) {
                    Some(known) if known.is_copy_of(entry) => {}
                    Some(_) => return Err(Cause::Conflict(entry.id.clone())),
                    None => {
                        insert(connection, &key, entry)?;
                        added += 1;
                    }
                }
            }
            Ok(added)
        })
    }

    pub fn link(&self, link: &Link) -> Result<(), StoreError> {
        self.write(|connection| {
            Ok(connection.execute("INSERT INTO links (link) VALUES (?1)", [to_json(link)?]).map(drop)?)
        })
    }
}
