//! The history in SQLite. A write is acknowledged only once it is on disk, and a database that is
//! damaged or not understood is never written to.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::{Timestamp, Unit};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, TransactionBehavior, params};

use super::entry::{self, Act, Entry, EntryId};
use crate::run::{Run, layout};
use crate::text::{self, Prose};

const VERSION: i32 = 1;
/// "audk".
const APPLICATION_ID: i32 = 0x6175_646B;
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
pub const MAX_TEXT_BYTES: usize = 1 << 20;

const SCHEMA: &str = "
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
    #[error("there is no home folder to keep it in; set HOME or XDG_DATA_HOME")]
    NoHome,
    #[error("it is format {0}, from a newer auditdeck, and was left as it is; upgrade to use it")]
    Newer(i32),
    #[error("it is damaged ({0}) and was left as it is; restore it, or move it away and use `triage import`")]
    Damaged(String),
    #[error("the disk is full, and nothing was recorded")]
    Full,
    #[error("it or its folder is read-only, and nothing was recorded")]
    ReadOnly,
    #[error("another program kept it locked for {} seconds", LOCK_PATIENCE.as_secs())]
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

    /// A repository's history, by fingerprint and then oldest first. Reading creates nothing.
    pub fn entries(&self, repo: &Prose) -> Result<Vec<Entry>, StoreError> {
        self.attempt(|path| {
            if !path.try_exists().map_err(|error| Fault::Other(error.to_string()))? {
                return Ok(Vec::new());
            }
            let mut connection = connect(path)?;
            let snapshot = connection.transaction()?;
            if !has_schema(&snapshot)? {
                return Ok(Vec::new());
            }
            let mut query = snapshot.prepare(&format!("{SELECT} ORDER BY fingerprint, position, id"))?;
            query.query_and_then([repo.raw()], read_entry)?.collect()
        })
    }

    /// Appends all of the acts or none.
    pub fn append(&self, run: &Run, acts: Vec<(Prose, Act)>) -> Result<Vec<Entry>, StoreError> {
        if !run.knows_repository() {
            return self.attempt(|_| Err(Fault::UnknownRepository(run.why_no(layout::METADATA))));
        }
        self.write(|connection| {
            let (now, who) = (Timestamp::now(), entry::operator());
            let append = |(fingerprint, act): (Prose, Act)| {
                let last: Option<i64> = connection.query_row(
                    "SELECT max(position) FROM entries WHERE repo = ?1 AND fingerprint = ?2",
                    [run.repo.raw(), fingerprint.raw()],
                    |row| row.get(0),
                )?;
                let entry = Entry {
                    id: EntryId(uuid::Uuid::new_v4().simple().to_string().into()),
                    position: now.as_millisecond().max(last.unwrap_or(0).saturating_add(1)),
                    at: now.round(Unit::Second).unwrap_or(now),
                    who: who.clone(),
                    run: run.folder_name().into(),
                    fingerprint,
                    act,
                };
                insert(connection, &run.repo, &entry).map(|()| entry)
            };
            acts.into_iter().map(append).collect()
        })
    }

    /// Adds the entries that are not there yet, all or none, and returns their number.
    pub fn merge(&self, repo: &Prose, entries: &[Entry]) -> Result<usize, StoreError> {
        self.write(|connection| {
            let mut query = connection.prepare(&format!("{SELECT} AND id = ?2"))?;
            let mut added = 0;
            for entry in entries {
                let known =
                    query.query_row([repo.raw(), entry.id.0.raw()], |row| Ok(read_entry(row))).optional()?;
                match known.transpose()? {
                    Some(known) if known == *entry => {}
                    Some(_) => return Err(Fault::Conflict(entry.id.clone())),
                    None => {
                        insert(connection, repo, entry)?;
                        added += 1;
                    }
                }
            }
            Ok(added)
        })
    }

    fn attempt<T>(&self, operation: impl FnOnce(&Path) -> Result<T, Fault>) -> Result<T, StoreError> {
        let outcome = self.path.as_deref().ok_or(Fault::NoHome).and_then(operation);
        outcome.map_err(|fault| StoreError { path: self.path.clone(), fault })
    }

    fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        self.attempt(|path| {
            create_private(path)?;
            let mut connection = connect(path)?;
            // Unlike WAL, the rollback journal lets a read-only folder be read. EXTRA also syncs its removal,
            // which is the moment of commit.
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if has_schema(&transaction)? {
                let verdict: String = transaction.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
                if verdict != "ok" {
                    return Err(Fault::Damaged(text::one_line(&verdict).into_owned()));
                }
            } else {
                transaction.execute_batch(SCHEMA)?;
                transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            let outcome = change(&transaction)?;
            transaction.commit()?;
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
    connection.busy_timeout(LOCK_PATIENCE)?;
    Ok(connection)
}

fn has_schema(connection: &Connection) -> Result<bool, Fault> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i32>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(true),
        (APPLICATION_ID, version) if version > VERSION => Err(Fault::Newer(version)),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(false),
        _ => Err(Fault::Damaged("it is not an auditdeck database".into())),
    }
}

fn insert(connection: &Connection, repo: &Prose, entry: &Entry) -> Result<(), Fault> {
    if let Act::Decide { note: Some(words), .. }
    | Act::Note { note: words }
    | Act::Answer { answer: words, .. } = &entry.act
        && words.raw().len() > MAX_TEXT_BYTES
    {
        return Err(Fault::TooLong);
    }
    let Entry { id, fingerprint, position, at, who, run, act } = entry;
    let act = serde_json::to_string(act).map_err(|error| Fault::Other(error.to_string()))?;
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
    let column = |index: usize| row.get::<_, String>(index).map(Prose::from);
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
