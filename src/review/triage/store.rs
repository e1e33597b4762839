//! The history in SQLite. A write is acknowledged only once it is on disk, and a database that is
//! damaged or not understood is never written to.

use std::collections::HashMap;
use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::{Timestamp, Unit};
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, TransactionBehavior, params};

use super::conflict;
use super::entry::{self, Act, Entry, EntryId};
use crate::audit::repository::{Link, Owner, Registry, Repository, StoredByName};
use crate::audit::run::source_ref::Commit;
use crate::audit::run::{Run, layout};
use crate::base::text::{self, UntrustedText};

/// "audk".
const APPLICATION_ID: i32 = 0x6175_646B;
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// What takes a database from each format to the next. The first makes format 1 from nothing.
const MIGRATIONS: [&str; 2] = [FORMAT_1, FORMAT_2];
const VERSION: i32 = MIGRATIONS.len() as i32;

const FORMAT_1: &str = "
    CREATE TABLE entries (
        repo TEXT NOT NULL,
        id TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        position INTEGER NOT NULL,
        at TEXT NOT NULL,
        who TEXT NOT NULL,
        run TEXT NOT NULL,
        act TEXT NOT NULL,
        PRIMARY KEY (repo, id)
    ) STRICT;
    CREATE INDEX histories ON entries (repo, fingerprint, position);
    CREATE TRIGGER no_update BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'the history is append-only'); END;
    CREATE TRIGGER no_delete BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'the history is append-only'); END;
";
/// `entries.repo` is now a key of `identities`. Older entries keep their repository's name there.
const FORMAT_2: &str = "
    CREATE TABLE identities (key TEXT PRIMARY KEY, identity TEXT NOT NULL) STRICT;
    CREATE TABLE links (serial INTEGER PRIMARY KEY, link TEXT NOT NULL) STRICT;
";
const SELECT: &str = "SELECT id, fingerprint, position, at, who, run, act FROM entries WHERE repo = ?1";

/// Each operation opens the file anew, so it may be restored or removed while a deck is open.
#[derive(Clone, Debug)]
pub struct Store {
    path: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", .path.as_deref().map_or("the decision store".into(), text::path))]
pub struct StoreError {
    path: Option<PathBuf>,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("there is no home directory to keep it in; set HOME or XDG_DATA_HOME")]
    NoHome,
    #[error("it is format {0}, from a newer auditdeck, and was left as it is; upgrade to use it")]
    Newer(i32),
    #[error("it is damaged ({0}) and was left as it is; restore it, or move it away and use `triage import`")]
    Damaged(String),
    #[error("the disk is full, and nothing was recorded")]
    Full,
    #[error("it or its directory is read-only, and nothing was recorded")]
    ReadOnly,
    #[error("another program kept it locked for {} seconds", LOCK_TIMEOUT.as_secs())]
    Locked,
    #[error("it holds a different entry with the id {}, so nothing was imported", .0.0)]
    Conflict(EntryId),
    #[error("a note or an answer is over the limit of {} MiB, and nothing was recorded", MAX_TEXT_BYTES >> 20)]
    TooLong,
    #[error("nothing was recorded, since the run's repository is unknown ({0})")]
    UnknownRepository(String),
    #[error("{0}")]
    Other(String),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::ReadOnly) => Self::ReadOnly,
            Some(ErrorCode::DatabaseBusy) => Self::Locked,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                Self::Damaged(error.to_string())
            }
            Some(ErrorCode::SystemIoFailure) => {
                Self::Other(format!("{error}; the disk may be full or failing"))
            }
            Some(_) => Self::Other(error.to_string()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => Self::ReadOnly,
            _ => Self::Other(error.to_string()),
        }
    }
}

impl Store {
    pub fn in_folder(folder: Option<PathBuf>) -> Self {
        Self { path: folder.map(|folder| folder.join("auditdeck.db")) }
    }

    /// Changes whenever anyone writes.
    pub fn stamp(&self) -> Option<(SystemTime, u64)> {
        let about = self.path.as_ref()?.metadata().ok()?;
        Some((about.modified().ok()?, about.len()))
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
            return self.attempt(|_| Err(Fault::UnknownRepository(run.why_no(layout::METADATA))));
        }
        self.write(|connection| {
            let (now, who, key) = (Timestamp::now(), entry::operator(), register(connection, repository)?);
            let stored = history(connection, repository)?.into_iter().map(|(_, entry)| entry);
            let mut histories = super::by_fingerprint(stored.collect());
            let append = |(fingerprint, mut act): (UntrustedText, Act)| {
                let history = histories.entry(fingerprint.clone()).or_default();
                if let Act::Decide { replaces, .. } = &mut act {
                    *replaces = Some(conflict::current(history).iter().map(|it| it.id.clone()).collect());
                }
                let last = history.last().map_or(0, |entry| entry.position);
                let entry = Entry {
                    id: EntryId(uuid::Uuid::new_v4().simple().to_string().into()),
                    position: now.as_millisecond().max(last.saturating_add(1)),
                    at: now.round(Unit::Second).unwrap_or(now),
                    who: who.clone(),
                    run: run.folder_name().into(),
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
                    Some(_) => return Err(Fault::Conflict(entry.id.clone())),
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

    /// Reads one state of the database, in whichever format it has. Reading creates and migrates nothing.
    fn read<T: Default>(
        &self,
        query: impl FnOnce(&Connection, i32) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        self.attempt(|path| {
            if !path.try_exists().map_err(|error| Fault::Other(error.to_string()))? {
                return Ok(T::default());
            }
            let mut connection = connect(path)?;
            let snapshot = connection.transaction()?;
            match version(&snapshot)? {
                0 => Ok(T::default()),
                version => query(&snapshot, version),
            }
        })
    }

    fn attempt<T>(&self, operation: impl FnOnce(&Path) -> Result<T, Fault>) -> Result<T, StoreError> {
        let outcome = self.path.as_deref().ok_or(Fault::NoHome).and_then(operation);
        outcome
            .map_err(|fault| StoreError { path: self.path.clone(), fault })
            .inspect_err(|error| tracing::debug!("{error}"))
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        self.attempt(|path| {
            create_private(path)?;
            let mut connection = connect(path)?;
            // Unlike WAL, the rollback journal lets a read-only directory be read. EXTRA also syncs its removal,
            // which is the moment of commit.
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let verdict: String = transaction.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            let version = version(&transaction)?;
            if verdict != "ok" {
                return Err(Fault::Damaged(text::one_line(&verdict).into_owned()));
            }
            if version < VERSION {
                tracing::debug!("migrating the decision store from format {version} to {VERSION}");
                let mut migrations = MIGRATIONS.iter().skip(version as usize);
                migrations.try_for_each(|migration| transaction.execute_batch(migration))?;
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            let outcome = change(&transaction)?;
            transaction.commit()?;
            tracing::debug!(
                rows = connection.total_changes(),
                "wrote to the decision store {}",
                path.display()
            );
            Ok(outcome)
        })
    }
}

/// SQLite would create the file for all to read. Its journal takes the file's mode.
fn create_private(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Even a reader asks for write access, to roll back what a killed writer left half done.
fn connect(path: &Path) -> Result<Connection, Fault> {
    // SQLite takes a file of one byte for an empty database, and would write over it.
    if path.metadata().is_ok_and(|about| !about.is_file() || about.len() == 1) {
        return Err(Fault::Damaged("it is not a database".into()));
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    Ok(connection)
}

/// 0 for an empty database.
fn version(connection: &Connection) -> Result<i32, Fault> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i32>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
        (APPLICATION_ID, version) if version > VERSION => Err(Fault::Newer(version)),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(0),
        _ => Err(Fault::Damaged("it is not an auditdeck database".into())),
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<String, Fault> {
    serde_json::to_string(value).map_err(|error| Fault::Other(error.to_string()))
}

/// The rows of a query for one column of JSON.
fn read_json<T: serde::de::DeserializeOwned>(connection: &Connection, query: &str) -> Result<Vec<T>, Fault> {
    let read = |row: &Row| {
        let json: String = row.get(0)?;
        serde_json::from_str(&json).map_err(|error| Fault::Damaged(text::one_line(&error.to_string()).into()))
    };
    connection.prepare(query)?.query_and_then([], read)?.collect()
}

/// Stores the identity that new entries go under, and returns its key.
fn register(connection: &Connection, repository: &Repository) -> Result<UntrustedText, Fault> {
    let (key, identity) = (repository.identity.key(), to_json(&repository.identity)?);
    connection.execute("INSERT OR IGNORE INTO identities VALUES (?1, ?2)", [key.raw(), &identity])?;
    Ok(key)
}

/// By fingerprint, then oldest first, and each entry once.
fn history(connection: &Connection, repository: &Repository) -> Result<Vec<(Owner, Entry)>, Fault> {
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

fn insert(connection: &Connection, repo: &UntrustedText, entry: &Entry) -> Result<(), Fault> {
    if let Act::Decide { note: Some(words), .. }
    | Act::Note { note: words }
    | Act::Answer { answer: words, .. } = &entry.act
        && words.raw().len() > MAX_TEXT_BYTES
    {
        return Err(Fault::TooLong);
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

fn read_entry(row: &Row) -> Result<Entry, Fault> {
    let column = |index: usize| row.get::<_, String>(index).map(UntrustedText::from);
    let id = column(0)?;
    let damaged = |error: &dyn std::fmt::Display| {
        Fault::Damaged(format!("entry {id}: {}", text::one_line(&error.to_string())))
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
