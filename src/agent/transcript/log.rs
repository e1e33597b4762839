//! A [`Log`] is what is kept of one conversation or agent in one file. It depends on that file's lines alone.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::counts::LimitKind;
use super::key::Key;
use super::run_paths::WriteTarget;
use super::tally::{Counts, Model, Slot};
use super::task::Task;
use crate::agent::Agent;
use crate::base::text::UntrustedText;

/// Milliseconds since 1970.
pub type UnixMillis = i64;

/// `None` for a time before 1970 or out of range.
pub fn from_epoch(seconds: f64) -> Option<UnixMillis> {
    Some(Timestamp::from_millisecond((seconds * 1000.0) as i64).ok()?.as_millisecond()).filter(|it| *it > 0)
}

/// If several logs contain the same response, it counts for the one whose kind comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Conversation,
    Subagent,
    /// The coding agent's own requests: compaction, side questions, warming the cache.
    Helper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanId {
    pub log: u32,
    pub index: u32,
}

pub struct Log {
    pub agent: Agent,
    pub path: Arc<Path>,
    pub kind: Kind,
    /// The id of the session, agent or thread.
    pub id: UntrustedText,
    pub related: RelatedIds,
    /// From its own first prompt.
    pub task: Option<Task>,
    /// Never empty.
    pub spans: Vec<Span>,
    pub launches: Vec<Launch>,
    pub notifications: Vec<Notification>,
    pub limits: Vec<LimitRecord>,
    /// The latest few shell calls outside the wrapper.
    pub unwrapped: VecDeque<CallText>,
    /// Each response, and how many milliseconds after [`Log::start`] it came.
    pub response_times: Vec<(Slot, u32)>,
    pub unanswered: Vec<OpenCall>,
    /// Claude Code's own totals for the whole session, as last written.
    pub session_totals: Vec<(Model, Counts)>,
    pub model: Model,
    pub failure: Option<UntrustedText>,
    pub start: Option<UnixMillis>,
    /// The time of the latest record that had one.
    pub now: Option<UnixMillis>,
    pub lines_not_understood: u64,
}

/// The ids that relate a log to other logs.
#[derive(Clone, Debug, Default)]
pub struct RelatedIds {
    /// The session whose directory it lies in.
    pub directory: Option<Key>,
    /// The sessions that its records name, in order of appearance.
    pub sessions: Vec<Key>,
    pub workflow: Option<Key>,
    pub parent: Option<Key>,
    pub forked_from: Option<Key>,
    /// It has a `session_meta` of its own.
    pub has_header: bool,
    /// It also holds another thread's `session_meta`.
    pub has_foreign_header: bool,
}

/// Consecutive records of a log that all belong to the same run and phase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub trigger: Trigger,
    pub start: Option<UnixMillis>,
    pub last: Option<UnixMillis>,
    /// How it ended, if it has.
    pub ending: Option<Ending>,
    /// Codex names the model once for a turn, not on each response.
    pub model: Model,
    pub origin: Origin,
    /// Requests to the model whose tokens are not in the transcript: stopped, cut off or still under way.
    pub unrecorded: u32,
}

/// What started a span.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trigger {
    #[default]
    Other,
    /// A turn, with a key that its copies share.
    Prompt(Key),
    Write(WriteTarget),
}

/// The evidence for whether a span of a thread is a replay: a copy of an ancestor's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// It comes before the record at which the thread's own history starts.
    pub is_inherited: bool,
    pub turn: Option<Key>,
    /// The turn's id is older than the thread's.
    pub predates_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Done,
    Failed,
    Stopped,
}

pub struct Launch {
    pub key: Key,
    pub id: UntrustedText,
    pub span: u32,
    pub at: Option<UnixMillis>,
    pub is_workflow: bool,
    pub task: Task,
    pub agent: Option<UntrustedText>,
    pub workflow: Option<Key>,
    pub answer: Option<Answer>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub at: Option<UnixMillis>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The agent goes on in the background.
    Started,
    Finished,
    Interrupted,
    RefusedAtCap,
    Error(UntrustedText),
}

pub struct Notification {
    pub agent: Key,
    pub at: Option<UnixMillis>,
    pub ending: Ending,
}

pub struct LimitRecord {
    pub key: Key,
    pub span: u32,
    pub at: Option<UnixMillis>,
    pub resets: Option<UnixMillis>,
    pub kind: LimitKind,
}

pub struct CallText {
    pub slot: Slot,
    pub at: Option<UnixMillis>,
    pub command: UntrustedText,
}

pub struct OpenCall {
    pub key: Key,
    pub at: Option<UnixMillis>,
    pub name: String,
    pub subject: String,
}

impl Log {
    pub fn new(agent: Agent, path: Arc<Path>, kind: Kind, id: UntrustedText, related: RelatedIds) -> Self {
        Self {
            agent,
            path,
            kind,
            id,
            related,
            task: None,
            spans: vec![Span::default()],
            launches: Vec::new(),
            notifications: Vec::new(),
            limits: Vec::new(),
            unwrapped: VecDeque::new(),
            response_times: Vec::new(),
            unanswered: Vec::new(),
            session_totals: Vec::new(),
            model: Model::default(),
            failure: None,
            start: None,
            now: None,
            lines_not_understood: 0,
        }
    }

    pub fn key(&self) -> Key {
        Key::of(self.id.raw())
    }

    pub fn is_thread(&self) -> bool {
        self.agent.program().transcripts().has_threads()
    }

    pub fn writes_to_the_run(&self) -> bool {
        self.spans.iter().any(|span| matches!(span.trigger, Trigger::Write(WriteTarget::Ours(_))))
    }

    /// The ids of every log that may belong to the same run.
    pub fn related_ids(&self) -> impl Iterator<Item = Key> {
        let RelatedIds { directory, sessions, parent, forked_from, .. } = &self.related;
        let launched =
            self.launches.iter().flat_map(|it| [it.agent.as_ref().map(|id| Key::of(id.raw())), it.workflow]);
        [Some(self.key()), *directory, *parent, *forked_from]
            .into_iter()
            .chain(launched)
            .flatten()
            .chain(sessions.iter().copied())
    }

    /// Each response with its time, the earliest first.
    pub fn responses(&self) -> impl DoubleEndedIterator<Item = (Slot, Option<UnixMillis>)> {
        self.response_times
            .iter()
            .map(|(slot, after)| (*slot, self.start.map(|start| start + UnixMillis::from(*after))))
    }
}
