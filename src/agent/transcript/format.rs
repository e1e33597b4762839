//! The interface to one coding agent's transcript files.

use std::path::Path;
use std::sync::Arc;

use super::key::Key;
use super::log::Kind;
use super::recorder::Transcripts;
use crate::base::text::UntrustedText;

/// `directories` are always the names that lead down from one of the [`Format::roots`].
pub trait Format: Sync {
    /// Its name in `usage --json`.
    fn id(&self) -> &'static str;

    /// The directories, in the agent's own, that hold nothing but transcripts and what belongs to them.
    fn roots(&self) -> &'static [&'static str];

    /// How many levels below a root are checked for new conversations at every poll.
    fn polled_depth(&self) -> usize;

    /// Whether transcripts can be in or below this directory.
    fn searches(&self, _directories: &[&str]) -> bool {
        true
    }

    /// The kind of a file and the id in its name, which is given without `.zst`. `None` if it is no transcript.
    fn classify<'a>(&self, directories: &[&'a str], file: &'a str) -> Option<(FileKind, &'a str)>;

    /// For a file whose path does not say so: whose it is, and the ids that relate it to others, if this line tells.
    fn identify(&self, line: &[u8]) -> Option<(Kind, Vec<Key>)>;

    /// Reads a file of [`FileKind::Meta`].
    fn read_meta(&self, _content: &[u8]) -> Option<Meta> {
        None
    }

    /// Adds a log for the file to `transcripts`.
    fn reader(&self, path: Arc<Path>, name: &FileName, transcripts: &mut Transcripts) -> Box<dyn LineReader>;

    /// Whether its files are of [`FileKind::Thread`], and may begin with a copy of their ancestors' history.
    fn has_threads(&self) -> bool {
        false
    }
}

/// Reads the lines of one file in order.
pub trait LineReader: Send {
    /// The file's index in [`Transcripts::logs`].
    fn log(&self) -> u32;

    /// `None` if the line is not understood.
    fn read_line(&mut self, line: &[u8], transcripts: &mut Transcripts) -> Option<()>;
}

/// What a file's path says about it.
#[derive(Clone, Debug)]
pub struct FileName {
    pub kind: FileKind,
    /// The id of the session, subagent or thread.
    pub id: String,
    pub is_compressed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Conversation,
    /// A subagent. `directory` is the session whose directory it is in, if any.
    Agent {
        directory: Option<Key>,
        workflow: Option<Key>,
    },
    /// One JSON object that describes the subagent with the same id.
    Meta,
    /// The requests that the coding agent makes for itself in the session with the same id.
    ModelCalls,
    /// A conversation or a subagent, as its first lines say.
    Thread,
}

/// What a file of [`FileKind::Meta`] says about a subagent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub launch: Option<Key>,
    pub parent: Option<Key>,
    pub description: Option<UntrustedText>,
    pub depth: u64,
    pub is_fork: bool,
}
