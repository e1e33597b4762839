//! The app's only two doors: events come in, and effects go out for the runtime to perform.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crate::compare::{Comparison, Union};
use crate::export;
use crate::run::Run;
use crate::run::catalogue::Listing;
use crate::run::inventory::RunFile;
use crate::run::locate::Location;
use crate::source::highlight::Tokens;
use crate::source::{NoTarget, SourceFile, Target};
use crate::text::Prose;
use crate::triage::Decisions;
use crate::triage::entry::{Act, State};

pub enum Event {
    Input(crossterm::event::Event),
    Tick(SystemTime),
    /// The open run has changed.
    Reloaded(Arc<Run>, Result<Target, NoTarget>),
    /// Another run is open now.
    Opened(Arc<Run>, Result<Target, NoTarget>, Arc<Decisions>),
    NewRun(Location),
    Polling(String),
    Listed(Vec<Listing>),
    Compared(Result<Arc<Comparison>, String>),
    United(Arc<Union>),
    Fetched(Want, Result<Content, String>),
    /// The decisions of the run at this path.
    Decisions(PathBuf, Arc<Decisions>),
    /// The answer to [`Effect::Record`], which comes only once the change is on disk.
    Recorded(Result<String, String>),
    /// The answer to [`Effect::Undo`], with a record that it concerned.
    Undone(Result<(String, Prose), String>),
    NoteWritten(Vec<Prose>, String),
    /// The outcome of any other effect, for the user.
    Told(Result<String, String>),
}

#[derive(Debug)]
pub enum Effect {
    Copy(String),
    EditSource { file: Prose, line: Option<u32> },
    EditRunFile { path: PathBuf, line: Option<u32> },
    EditNote { records: Vec<Prose>, draft: String },
    Fetch(Want),
    Open(Location),
    ListRuns,
    Compare { old: Location, new: Location },
    Unite(Location),
    Record(Vec<(Prose, Request)>),
    Undo,
    Export { what: Exportable, options: export::Options, to: Destination },
    Import(PathBuf),
    CaptureMouse(bool),
    Bell,
    Redraw,
    Suspend,
    Quit,
}

/// A change to a record's history. A decision's basis needs the source, so the runtime adds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Decide(State),
    Other(Act),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exportable {
    Document(export::Format),
    Decisions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Clipboard,
    File(PathBuf),
}

/// A file that the detail panel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Source(Target, Prose),
    /// With its size and time, so that a changed file is a new want.
    RunFile(RunFile),
}

#[derive(Debug)]
pub enum Content {
    Source {
        file: SourceFile,
        lines: Vec<Tokens>,
    },
    /// `cut` says that the file goes on.
    Text {
        text: Prose,
        cut: bool,
    },
    Binary {
        bytes: Vec<u8>,
        cut: bool,
    },
}
