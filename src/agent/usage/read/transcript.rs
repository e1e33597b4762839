//! One file, read no further than the run needs.
//!
//! A conversation is searched for the run's name, and parsed only if it is there. An agent's file is left alone
//! until a conversation of the run is tied to it.

use std::fs::{File, Metadata};
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::books::Books;
use super::claude::{self, Claude, Meta, ModelCalls};
use super::codex::{Codex, Head};
use super::keyed::Key;
use super::layout::{Name, Shape};
use super::lines::{self, Tail, each_line};
use super::log::{Kind, Log, Ties};
use crate::agent::usage::Program;
use crate::agent::usage::json::Parser;
use crate::base::files::{self, Folder, ReadError};

/// A file says whose it is within so many lines, or never.
const OPENING_LINES: usize = 16;
const MAX_META: u64 = 1 << 20;

pub struct Transcript {
    path: Arc<Path>,
    pub name: Name,
    /// The ids by which another file can call for this one.
    pub ties: Vec<Key>,
    /// It writes to the run, or is tied to a file that does.
    pub is_kin: bool,
    pub fault: Option<String>,
    stage: Stage,
    stamp: Option<Stamp>,
    tail: Tail,
}

enum Stage {
    /// Its first lines will say whose it is.
    Opening,
    Searching,
    /// It is an agent's, and none of the run's so far.
    Dormant,
    Reading(Box<Format>),
    Meta(Option<Meta>),
}

pub enum Format {
    Claude(Claude),
    ModelCalls(ModelCalls),
    Codex(Codex),
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
}

/// The later includes the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    /// A file changed, to no effect.
    Stir,
    /// Something other than the books: the files that there are, their ties or their faults.
    Shelf,
    Books,
    /// Lines that were entered are gone, so the books must be written anew.
    Retraction,
}

/// The memory that reading uses, kept from file to file.
#[derive(Default)]
pub struct Tools {
    buffer: Vec<u8>,
    parser: Parser,
}

impl Transcript {
    pub fn new(path: Arc<Path>, name: Name) -> Self {
        let (stage, folders) = match name.shape {
            Shape::Conversation => (Stage::Searching, [None; 2]),
            Shape::Agent { folder: None, .. } | Shape::Rollout => (Stage::Opening, [None; 2]),
            Shape::Agent { folder, workflow } => (Stage::Dormant, [folder, workflow]),
            Shape::Meta | Shape::ModelCalls => (Stage::Dormant, [None; 2]),
        };
        let ties = folders.into_iter().flatten().chain([Key::of(&name.id)]).collect();
        Self { path, name, ties, is_kin: false, fault: None, stage, stamp: None, tail: Tail::default() }
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.path.clone(), self.name.clone());
    }

    pub fn log(&self) -> Option<u32> {
        if let Stage::Reading(format) = &self.stage { Some(format.log()) } else { None }
    }

    pub fn meta(&self) -> Option<&Meta> {
        if let Stage::Meta(meta) = &self.stage { meta.as_ref() } else { None }
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.stamp?.modified
    }

    /// From now on all of it is read.
    pub fn take_up(&mut self, books: &mut Books) {
        self.stage = match self.name.shape {
            _ if matches!(self.stage, Stage::Reading(_) | Stage::Meta(_)) => return,
            Shape::Meta => Stage::Meta(None),
            _ => Stage::Reading(Box::new(Format::new(self.path.clone(), &self.name, books))),
        };
        (self.stamp, self.tail) = (None, Tail::default());
    }

    /// Reads what is new.
    pub fn look(&mut self, books: &mut Books, tools: &mut Tools) -> Change {
        let is_unchanged = |stamp| self.path.symlink_metadata().is_ok_and(|about| Stamp::of(&about) == stamp);
        if self.stamp.map_or(matches!(self.stage, Stage::Dormant), is_unchanged) {
            return Change::None;
        }
        let (change, fault) = match self.open() {
            Ok((file, stamp)) => match self.read(&file, stamp, books, tools) {
                Ok(change) => (change, None),
                Err(error) => (Change::Books, Some(error.to_string())),
            },
            // Its directory is about to be listed without it.
            Err(ReadError::Missing) => (Change::None, None),
            Err(error) => (Change::None, Some(error.to_string())),
        };
        let is_news = std::mem::replace(&mut self.fault, fault) != self.fault;
        change.max(if is_news { Change::Shelf } else { Change::None })
    }

    /// A link is not followed: it could lead to the credentials that lie beside the transcripts.
    fn open(&self) -> Result<(File, Stamp), ReadError> {
        let (folder, name) = self.path.parent().zip(self.path.file_name()).ok_or(ReadError::NotRegular)?;
        let file = Folder::open(folder)?.file(name)?;
        let stamp = Stamp::of(&file.metadata()?);
        Ok((file, stamp))
    }

    fn read(
        &mut self,
        file: &File,
        stamp: Stamp,
        books: &mut Books,
        tools: &mut Tools,
    ) -> io::Result<Change> {
        let has_grown = |before: Stamp| {
            before.inode == stamp.inode
                && !self.name.is_packed
                && self.tail.is_continued_by(file, stamp.length)
        };
        if !self.stamp.is_none_or(has_grown) {
            match self.stage {
                Stage::Reading(_) => return Ok(Change::Retraction),
                Stage::Meta(_) => {}
                _ => self.forget(),
            }
        }
        let mut change = Change::Stir;
        self.stamp = None;
        while self.stamp.replace(stamp).is_none() {
            change = change.max(self.advance(file, stamp.length, books, tools)?.unwrap_or(Change::None));
        }
        Ok(change)
    }

    /// `None` if nothing came of it. Clears the stamp when it hands the file on to another stage.
    fn advance(
        &mut self,
        file: &File,
        length: u64,
        books: &mut Books,
        tools: &mut Tools,
    ) -> io::Result<Option<Change>> {
        let Tools { buffer, parser } = tools;
        let mut read = |tail: &mut Tail, sink: lines::Sink| match self.name.is_packed {
            true => lines::unpack(file, length, buffer, sink),
            false => tail.read(file, length, buffer, sink),
        };
        match &mut self.stage {
            Stage::Dormant => self.tail.pass(file, length).map(|()| None),
            Stage::Opening => {
                let (mut lines, mut found, mut is_named) = (0, None, false);
                read(&mut Tail::default(), &mut |block| {
                    each_line(block).try_for_each(|line| {
                        (lines, found) = (lines + 1, introduction(&self.name, line, parser));
                        is_named |= books.place.may_be_named_in(line);
                        stop_if(found.is_some() || lines == OPENING_LINES)
                    })
                })?;
                // A rollout that does not say whose it is can only be judged by what it writes.
                let is_nameless = self.name.shape == Shape::Rollout && (is_named || lines == OPENING_LINES);
                let Some((kind, ties)) = found.or(is_nameless.then_some((Kind::Conversation, Vec::new())))
                else {
                    return Ok(None);
                };
                self.ties.extend(ties);
                (self.stage, self.stamp) =
                    (if kind == Kind::Conversation { Stage::Searching } else { Stage::Dormant }, None);
                Ok(Some(Change::Shelf))
            }
            Stage::Searching => {
                let mut is_named = false;
                read(&mut self.tail, &mut |block| {
                    is_named = books.place.may_be_named_in(block);
                    stop_if(is_named)
                })?;
                Ok(is_named.then(|| self.take_up(books)).map(|()| Change::Books))
            }
            Stage::Reading(format) => {
                let mut change = None;
                read(&mut self.tail, &mut |block| {
                    format.enter(block, parser, books);
                    change = Some(Change::Books);
                    Continue(())
                })?;
                Ok(change)
            }
            Stage::Meta(meta) => {
                *meta = Meta::read(&files::read_capped(file, MAX_META).map_err(io::Error::other)?, parser);
                Ok(Some(Change::Books))
            }
        }
    }
}

fn stop_if(holds: bool) -> ControlFlow<()> {
    if holds { Break(()) } else { Continue(()) }
}

/// Whose a file is, and the ids that tie it to others, if this line tells.
fn introduction(name: &Name, line: &[u8], parser: &mut Parser) -> Option<(Kind, Vec<Key>)> {
    if name.shape != Shape::Rollout {
        return Some((Kind::Subagent, vec![claude::session_in(line, parser)?]));
    }
    let Head { id, kind, ties } = Head::read(line, parser)?;
    Some((kind, [id.map(Key::of), ties.parent].into_iter().flatten().chain(ties.sessions).collect()))
}

impl Stamp {
    fn of(about: &Metadata) -> Self {
        Self { inode: about.ino(), length: about.len(), modified: about.modified().ok() }
    }
}

impl Format {
    pub fn new(path: Arc<Path>, name: &Name, books: &mut Books) -> Self {
        if name.shape == Shape::ModelCalls {
            return Self::ModelCalls(ModelCalls::new(path, &name.id, books));
        }
        let mut log = |program, kind, ties| {
            books.add(Log::new(program, path.clone(), kind, name.id.as_str().into(), ties))
        };
        match name.shape {
            Shape::Rollout => {
                Self::Codex(Codex::new(log(Program::Codex, Kind::Conversation, Ties::default())))
            }
            Shape::Agent { folder, workflow } => {
                let ties = Ties { folder, workflow, ..Ties::default() };
                Self::Claude(Claude::new(log(Program::ClaudeCode, claude::kind_of_agent(&name.id), ties)))
            }
            _ => Self::Claude(Claude::new(log(Program::ClaudeCode, Kind::Conversation, Ties::default()))),
        }
    }

    fn log(&self) -> u32 {
        match self {
            Self::Claude(reader) => reader.log,
            Self::ModelCalls(reader) => reader.log,
            Self::Codex(reader) => reader.log,
        }
    }

    /// Each of the lines ends in a line feed.
    pub fn enter(&mut self, mut lines: &[u8], parser: &mut Parser, books: &mut Books) {
        while !lines.is_empty() {
            let understood = match self {
                Self::Claude(reader) => reader.enter(lines, parser, books),
                Self::ModelCalls(reader) => reader.enter(lines, parser, books),
                Self::Codex(reader) => reader.enter(lines, parser, books),
            };
            let (line, rest) = lines.split_at(parser.line_length());
            if understood.is_none() && !lines::is_blank(line) {
                books.logs[self.log() as usize].lines_not_understood += 1;
            }
            lines = rest.get(1..).unwrap_or_default();
        }
    }
}
