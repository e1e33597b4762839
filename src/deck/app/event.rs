//! The app's interface: events come in, and effects go out for the runtime to perform.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::action::Action;
use super::agent::{Offer, Wish};
use super::checks::Checks;
use super::earlier_runs::EarlierRuns;
use super::launcher::{Confirmed, Setup};
use super::panes::Stage;
use super::pocs::{Order, Step, Task};
use crate::agent::contained::{Status, TaskKind};
use crate::agent::gateway::Caps;
use crate::agent::usage::Usage;
use crate::audit::compare::{Comparison, Union};
use crate::audit::run::Run;
use crate::audit::run::catalogue::Listing;
use crate::audit::run::feed::News;
use crate::audit::run::inventory::RunFile;
use crate::audit::run::locate::Location;
use crate::audit::source::highlight::Tokens;
use crate::audit::source::{NoTarget, SourceFile, Target};
use crate::base::outline::Outline;
use crate::base::text::UntrustedText;
use crate::deck::list::PaneId;
use crate::review::coverage::{self, Coverage};
use crate::review::export;
use crate::review::poc::{PocEvidence, StoredPocs};
use crate::review::repro::{At, Harness, Prepared, ReceiptId};
use crate::review::triage::Decisions;
use crate::review::triage::entry::{Act, State};
use crate::sandbox::{Freshness, Proof};
use crate::terminal::tty::decoder;

pub enum Event {
    Input(crossterm::event::Event),
    /// The last Esc was the first byte of another key.
    EscapeWithdrawn,
    /// The next key came so soon after an Esc that the two may be Alt with that key.
    NextMayBeAlt,
    Tick(SystemTime),
    /// The open run has changed.
    Reloaded(Arc<Run>, Result<Target, NoTarget>, Vec<News>),
    /// Another run is open now.
    Opened(Arc<Run>, Result<Target, NoTarget>, Arc<Decisions>),
    NewRun(Location),
    Polling(String),
    Listed(Vec<Listing>),
    Compared(anyhow::Result<Arc<Comparison>>),
    UnionLoaded(Arc<Union>),
    Fetched(FileRequest, anyhow::Result<Content>),
    /// This and the next six are about the run at this path.
    Decisions(PathBuf, Arc<Decisions>),
    Pocs(PathBuf, Arc<StoredPocs>),
    EarlierRuns(PathBuf, Arc<EarlierRuns>),
    Checked(PathBuf, Arc<Checks>),
    Usage(PathBuf, Arc<Usage>),
    Coverage(PathBuf, Result<Arc<Coverage>, coverage::Unknown>),
    /// `None` if no contained agent has worked on the run.
    AgentStatus(PathBuf, Option<Arc<Status>>),
    /// The answer to [`Effect::PlanAgent`].
    AgentPlanned(TaskKind, anyhow::Result<Offer>),
    /// The answer to [`StoreRequest::Record`], which comes only once the change is on disk.
    Recorded(anyhow::Result<String>),
    /// The answer to [`StoreRequest::Undo`], with a record that it concerned.
    Undone(anyhow::Result<(String, UntrustedText)>),
    NoteWritten(Vec<UntrustedText>, String),
    /// The target that was checked, and its proof.
    Proved(Option<PathBuf>, anyhow::Result<Box<Proof>>),
    /// The answer to the [`Effect::Prepare`] of this serial.
    Prepared(u64, anyhow::Result<Box<Prepared>>),
    Harnesses(Vec<Harness>),
    HarnessEdited,
    /// The record has a PoC now. `files` lie in its folder, with `poc.toml` first.
    PocStarted {
        record: UntrustedText,
        folder: PathBuf,
        files: Vec<PathBuf>,
    },
    PocEdited,
    /// The answer to the [`Effect::PlanPocs`] of this serial.
    PocsPlanned(u64, anyhow::Result<Arc<Order>>),
    /// With its index in the batch.
    PocAdvanced(usize, Step),
    PocsEnded,
    /// An export that is to go to the clipboard.
    Exported(String),
    Pane(PaneId, Stage),
    /// The result of a clipboard write or a selection.
    PaneNotice(PaneId, String),
    TypedInPane,
    /// Asked for from a pane's own keys.
    Action(Action),
    /// The outcome of any other effect, for the user.
    Finished(anyhow::Result<String>),
}

impl From<decoder::Input> for Event {
    fn from(input: decoder::Input) -> Self {
        match input {
            decoder::Input::Event(event) => Self::Input(event),
            decoder::Input::EscapeWithdrawn => Self::EscapeWithdrawn,
            decoder::Input::NextMayBeAlt => Self::NextMayBeAlt,
        }
    }
}

#[derive(Debug)]
pub enum Effect {
    Copy(String),
    EditSource {
        file: UntrustedText,
        line: Option<u32>,
    },
    EditRunFile {
        path: PathBuf,
        line: Option<u32>,
    },
    EditNote {
        records: Vec<UntrustedText>,
        draft: String,
    },
    Fetch(FileRequest),
    Open(Location),
    ListRuns(Urgency),
    Check,
    ReadEarlierRuns,
    ComputeCoverage,
    Compare {
        old: Location,
        new: Location,
    },
    LoadUnion(Location),
    Store(StoreRequest),
    Prove(Freshness),
    /// `like` is a receipt whose backend and limits are to be used.
    Prepare {
        serial: u64,
        fingerprint: UntrustedText,
        at: Option<At>,
        like: Option<ReceiptId>,
        setup: Setup,
    },
    ListHarnesses,

    EditHarness {
        fingerprint: UntrustedText,
        copy_of: Option<Harness>,
    },
    /// `copy_of` is the folder of another record's PoC.
    StartPoc {
        record: UntrustedText,
        copy_of: Option<PathBuf>,
    },
    EditPoc(PathBuf),
    PlanPocs {
        serial: u64,
        records: Vec<UntrustedText>,
        task: Task,
    },
    RunPocs {
        order: Arc<Order>,
        accepts_weaker_limits: bool,
    },
    StopPocs,
    PlanAgent(Wish),
    /// Starts what was planned last.
    StartAgent(Caps),
    StopAgent(TaskKind),
    ResumeAgent(TaskKind, Caps),
    Launch(PaneId, Confirmed),
    ClosePane(PaneId),
    CaptureMouse(bool),
    Bell,
    Notify(&'static str),
    Redraw,
    Suspend,
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    Now,
    /// May be skipped to keep an idle deck cheap.
    Routine,
}

/// What needs the decision store, and has to happen in order.
#[derive(Debug)]
pub enum StoreRequest {
    /// The open run as it is now, with its target.
    Follow(Arc<Run>, Option<Target>),
    /// `--target` no longer applies.
    ForgetTarget,
    /// Reads decisions and receipts again if anyone has written to them.
    ReloadIfChanged,
    Reload,
    Record(Vec<(UntrustedText, Request)>),
    Undo,
    Export {
        what: Exportable,
        options: export::Options,
        to: Destination,
    },
    Import(PathBuf),
    DeleteReceipt(ReceiptId),
}

/// A change to a record's history. A decision's basis needs the source, so the runtime adds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// With the receipt that is its evidence.
    Decide(State, Option<ReceiptId>),
    Match {
        earlier: UntrustedText,
        is_same: bool,
    },
    Other(Act),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exportable {
    Document(export::Format),
    IssueFolders,
    Decisions,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Clipboard,
    File(PathBuf),
}

/// A file that the detail panel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileRequest {
    Source(Target, UntrustedText),
    /// With its size and time, so that a changed file is requested again.
    RunFile(RunFile),
    /// A receipt, or its difference from an earlier one.
    Receipt {
        id: ReceiptId,
        since: Option<ReceiptId>,
    },
    /// With its digest, so that an edited PoC is requested again.
    Poc {
        folder: PathBuf,
        digest: Result<String, UntrustedText>,
    },
    /// With the run before the fix, if it is the check of one.
    PocReceipt {
        id: ReceiptId,
        before: Option<ReceiptId>,
    },
}

#[derive(Debug)]
pub enum Content {
    Outline(Outline),
    PocRuns {
        shown: Box<PocEvidence>,
        before: Option<Box<PocEvidence>>,
    },
    Source {
        file: SourceFile,
        lines: Vec<Tokens>,
    },
    /// `cut` says that only the start of the file was read.
    Text {
        text: UntrustedText,
        cut: bool,
    },
    Binary {
        bytes: Vec<u8>,
        cut: bool,
    },
}
