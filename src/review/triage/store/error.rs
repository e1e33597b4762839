//! Why the decision store could not be read or written.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

use super::MAX_TEXT_BYTES;
use super::database::LOCK_TIMEOUT;
use crate::base::text;
use crate::review::triage::entry::EntryId;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", .path.as_deref().map_or("the decision store".into(), text::path))]
pub struct StoreError {
    pub(super) path: Option<PathBuf>,
    pub(super) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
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

impl From<rusqlite::Error> for Cause {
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

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied => Self::ReadOnly,
            _ => Self::Other(error.to_string()),
        }
    }
}
