//! Reads one transcript file, no further than the run needs.
//!
//! A conversation is searched for the run's name, and parsed only if that is found. A subagent's file is not read
//! until one of the run's transcripts refers to it.

use std::fs::{File, Metadata};
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::lines::{self, Tail, each_line};
use crate::agent::transcript::format::{FileKind, FileName, Format, LineReader, Meta};
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::Kind;
use crate::agent::transcript::recorder::Transcripts;

use crate::base::files::{self, OpenDirectory, ReadError};

/// If a file's first this many lines do not say whose it is, none will.
const MAX_HEADER_LINES: usize = 16;
const MAX_META: u64 = 1 << 20;

pub struct TranscriptFile {
    path: Arc<Path>,
    format: &'static dyn Format,
    pub name: FileName,
    /// The ids by which another file can refer to this one.
    pub related: Vec<Key>,
    /// It writes to the run, or is related to a file that does.
    pub is_related: bool,
    pub error: Option<String>,
    stage: Stage,
    version: Option<FileVersion>,
    tail: Tail,
}

enum Stage {
    /// Its first lines will say whose it is.
    Identifying,
    Searching,
    /// It is a subagent's, and so far not related to the run.
    Ignored,
    Reading(Box<dyn LineReader>),
    Meta(Option<Meta>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileVersion {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
}

/// How much has changed. Each variant implies those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    /// A file changed, to no effect.
    Irrelevant,
    /// The set of files, their related ids or their errors changed, but no records.
    Index,
    Records,
    /// Lines that were already counted are gone, so everything must be read again.
    Rewritten,
}

impl TranscriptFile {
    pub fn new(path: Arc<Path>, format: &'static dyn Format, name: FileName) -> Self {
        let (stage, directories) = match name.kind {
            FileKind::Conversation => (Stage::Searching, [None; 2]),
            FileKind::Agent { directory: None, .. } | FileKind::Thread => (Stage::Identifying, [None; 2]),
            FileKind::Agent { directory, workflow } => (Stage::Ignored, [directory, workflow]),
            FileKind::Meta | FileKind::ModelCalls => (Stage::Ignored, [None; 2]),
        };
        let related = directories.into_iter().flatten().chain([Key::of(&name.id)]).collect();
        Self {
            path,
            format,
            name,
            related,
            is_related: false,
            error: None,
            stage,
            version: None,
            tail: Tail::default(),
        }
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.path.clone(), self.format, self.name.clone());
    }

    pub fn log(&self) -> Option<u32> {
        if let Stage::Reading(reader) = &self.stage { Some(reader.log()) } else { None }
    }

    pub fn meta(&self) -> Option<&Meta> {
        if let Stage::Meta(meta) = &self.stage { meta.as_ref() } else { None }
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.version?.modified
    }

    /// Has the next update read the whole file.
    pub fn start_reading(&mut self, transcripts: &mut Transcripts) {
        self.stage = match self.name.kind {
            _ if matches!(self.stage, Stage::Reading(_) | Stage::Meta(_)) => return,
            FileKind::Meta => Stage::Meta(None),
            _ => Stage::Reading(self.format.reader(self.path.clone(), &self.name, transcripts)),
        };
        (self.version, self.tail) = (None, Tail::default());
    }

    /// Reads what is new.
    pub fn update(&mut self, transcripts: &mut Transcripts, buffer: &mut Vec<u8>) -> Change {
        let is_unchanged =
            |version| self.path.symlink_metadata().is_ok_and(|about| FileVersion::of(&about) == version);
        if self.version.map_or(matches!(self.stage, Stage::Ignored), is_unchanged) {
            return Change::None;
        }
        let (change, error) = match self.open() {
            Ok((file, version)) => match self.read(&file, version, transcripts, buffer) {
                Ok(change) => (change, None),
                Err(error) => (Change::Records, Some(error.to_string())),
            },
            // Its directory is about to be listed without it.
            Err(ReadError::Missing) => (Change::None, None),
            Err(error) => (Change::None, Some(error.to_string())),
        };
        if let Some(error) = error.as_ref().filter(|error| self.error.as_ref() != Some(error)) {
            tracing::debug!("cannot read {}: {error}", self.path.display());
        }
        let is_new = std::mem::replace(&mut self.error, error) != self.error;
        change.max(if is_new { Change::Index } else { Change::None })
    }

    /// A symlink is not followed: it could lead to the credentials beside the transcripts.
    fn open(&self) -> Result<(File, FileVersion), ReadError> {
        let (directory, name) = self.path.parent().zip(self.path.file_name()).ok_or(ReadError::NotRegular)?;
        let file = OpenDirectory::open(directory)?.file(name)?;
        let version = FileVersion::of(&file.metadata()?);
        Ok((file, version))
    }

    fn read(
        &mut self,
        file: &File,
        version: FileVersion,
        transcripts: &mut Transcripts,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Change> {
        let has_grown = |before: FileVersion| {
            before.inode == version.inode
                && !self.name.is_compressed
                && self.tail.is_continued_by(file, version.length)
        };
        if !self.version.is_none_or(has_grown) {
            match self.stage {
                Stage::Reading(_) => return Ok(Change::Rewritten),
                Stage::Meta(_) => {}
                _ => self.forget(),
            }
        }
        let mut change = Change::Irrelevant;
        self.version = None;
        while self.version.replace(version).is_none() {
            change =
                change.max(self.advance(file, version.length, transcripts, buffer)?.unwrap_or(Change::None));
        }
        Ok(change)
    }

    /// Reads as the current stage requires. `None` if nothing changed. Clears `version` when it moves to another
    /// stage, so that the caller reads again.
    fn advance(
        &mut self,
        file: &File,
        length: u64,
        transcripts: &mut Transcripts,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Option<Change>> {
        let mut read = |tail: &mut Tail, sink: lines::Sink| match self.name.is_compressed {
            true => lines::decompress(file, length, buffer, sink),
            false => tail.read(file, length, buffer, sink),
        };
        match &mut self.stage {
            Stage::Ignored => self.tail.pass(file, length).map(|()| None),
            Stage::Identifying => {
                let (mut lines, mut found, mut is_named) = (0, None, false);
                read(&mut Tail::default(), &mut |block| {
                    each_line(block).try_for_each(|line| {
                        (lines, found) = (lines + 1, self.format.identify(line));
                        is_named |= transcripts.run_paths.may_be_named_in(line);
                        stop_if(found.is_some() || lines == MAX_HEADER_LINES)
                    })
                })?;
                // A thread without a header can only be judged by what it writes.
                let is_nameless =
                    self.name.kind == FileKind::Thread && (is_named || lines == MAX_HEADER_LINES);
                let Some((kind, related)) = found.or(is_nameless.then_some((Kind::Conversation, Vec::new())))
                else {
                    return Ok(None);
                };
                self.related.extend(related);
                (self.stage, self.version) =
                    (if kind == Kind::Conversation { Stage::Searching } else { Stage::Ignored }, None);
                Ok(Some(Change::Index))
            }
            Stage::Searching => {
                let mut is_named = false;
                read(&mut self.tail, &mut |block| {
                    is_named =
                        transcripts.is_contained(&self.path) || transcripts.run_paths.may_be_named_in(block);
                    stop_if(is_named)
                })?;
                Ok(is_named.then(|| self.start_reading(transcripts)).map(|()| Change::Records))
            }
            Stage::Reading(reader) => {
                let mut change = None;
                read(&mut self.tail, &mut |block| {
                    read_lines(&mut **reader, block, transcripts);
                    change = Some(Change::Records);
                    Continue(())
                })?;
                Ok(change)
            }
            Stage::Meta(meta) => {
                *meta = self.format.read_meta(&files::read_capped(file, MAX_META).map_err(io::Error::other)?);
                Ok(Some(Change::Records))
            }
        }
    }
}

/// Each of the lines ends in a line feed.
pub fn read_lines(reader: &mut dyn LineReader, lines: &[u8], transcripts: &mut Transcripts) {
    for line in each_line(lines) {
        if reader.read_line(line, transcripts).is_none() {
            transcripts.logs[reader.log() as usize].lines_not_understood += 1;
        }
    }
}

fn stop_if(condition: bool) -> ControlFlow<()> {
    if condition { Break(()) } else { Continue(()) }
}

impl FileVersion {
    fn of(about: &Metadata) -> Self {
        Self { inode: about.ino(), length: about.len(), modified: about.modified().ok() }
    }
}
