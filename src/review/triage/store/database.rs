//! The database file: its formats, their migrations, and transactions.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::{Cause, Store, StoreError};
use crate::base::text;

/// "audk".
const APPLICATION_ID: i32 = 0x6175_646B;
pub const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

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

impl Store {
    /// Reads one state of the database, in whichever format it has. Reading creates and migrates nothing.
    pub(super) fn read<T: Default>(
        &self,
        query: impl FnOnce(&Connection, i32) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        self.with_path(|path| {
            if !path.try_exists().map_err(|error| Cause::Other(error.to_string()))? {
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

    pub(super) fn with_path<T>(
        &self,
        operation: impl FnOnce(&Path) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        let outcome = self.path.as_deref().ok_or(Cause::NoHome).and_then(operation);
        outcome
            .map_err(|cause| StoreError { path: self.path.clone(), cause })
            .inspect_err(|error| tracing::debug!("{error}"))
    }

    pub(super) fn write<T>(
        &self,
        change: impl FnOnce(&Connection) -> Result<T, Cause>,
    ) -> Result<T, StoreError> {
        self.with_path(|path| {
            create_private(path)?;
            let mut connection = connect(path)?;
            // Unlike WAL, the rollback journal lets a read-only directory be read. EXTRA also syncs its removal,
            // which is the moment of commit.
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let verdict: String = transaction.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            let version = version(&transaction)?;
            if verdict != "ok" {
                return Err(Cause::Damaged(text::one_line(&verdict).into_owned()));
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
    path.parent()
        .map_or(Ok(()), |directory| DirBuilder::new().recursive(true).mode(0o700).create(directory))?;
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Even a reader asks for write access, to roll back what a killed writer left half done.
fn connect(path: &Path) -> Result<Connection, Cause> {
    // SQLite takes a file of one byte for an empty database, and would write over it.
    if path.metadata().is_ok_and(|info| !info.is_file() || info.len() == 1) {
        return Err(Cause::Damaged("it is not a database".into()));
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    Ok(connection)
}

/// 0 for an empty database.
fn version(connection: &Connection) -> Result<i32, Cause> {
    let number = |query| connection.query_row(query, [], |row| row.get::<_, i32>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
        (APPLICATION_ID, version) if version > VERSION => Err(Cause::Newer(version)),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(0),
        _ => Err(Cause::Damaged("it is not an auditdeck database".into())),
    }
}
