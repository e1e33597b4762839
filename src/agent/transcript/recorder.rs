//! Holds everything that has been read, and records each event of a transcript in it.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::command::Command;
use super::key::Key;
use super::log::{
    CallText, Ending, Kind, Launch, LimitRecord, Log, OpenCall, Span, SpanId, Trigger, UnixMillis,
};

use super::counts::LimitKind;
use super::json::Text;
use super::run_paths::{RunPaths, WriteTarget, Written};
use super::tally::{CallClass, Counted, Counts, Model, Tally};
use super::task::Task;
use crate::base::text;

/// How many calls outside the wrapper are kept for listing. All of them are counted.
const MAX_LISTED_PER_CONVERSATION: usize = 500;
const MAX_LISTED_PER_AGENT: usize = 50;
const MAX_COMMAND: usize = 1000;
/// How many bytes of a tool's subject or an error's text are kept.
pub const PREVIEW_LEN: usize = 200;
const MAX_OPEN_CALLS: usize = 64;
const MAX_SESSIONS: usize = 64;

pub struct Transcripts {
    pub run_paths: RunPaths,
    /// The private home of the run's contained agent. Every transcript in it is the run's.
    pub home: Option<PathBuf>,
    pub zone: TimeZone,
    pub logs: Vec<Log>,
    pub tally: Tally,
    /// By log and call: the index in [`Log::launches`].
    launches: HashMap<(u32, Key), usize>,
}

/// A request to the model. Until it is closed, its span's token counts are lower bounds.
pub struct OpenRequest {
    span: u32,
}

/// Records events in one log.
pub struct Recorder<'a> {
    pub log: &'a mut Log,
    pub tally: &'a mut Tally,
    pub run_paths: &'a RunPaths,
    pub zone: &'a TimeZone,
    launches: &'a mut HashMap<(u32, Key), usize>,
    number: u32,
}

impl Transcripts {
    pub fn new(run_paths: RunPaths, zone: TimeZone) -> Self {
        Self {
            run_paths,
            home: None,
            zone,
            logs: Vec::new(),
            tally: Tally::default(),
            launches: HashMap::default(),
        }
    }

    /// For the same run, with nothing read.
    pub fn emptied(&self) -> Self {
        Self { home: self.home.clone(), ..Self::new(self.run_paths.clone(), self.zone.clone()) }
    }

    pub fn is_contained(&self, file: &Path) -> bool {
        self.home.as_ref().is_some_and(|home| file.starts_with(home))
    }

    pub fn add(&mut self, log: Log) -> u32 {
        self.logs.push(log);
        self.logs.len() as u32 - 1
    }

    pub fn recorder(&mut self, number: u32) -> Recorder<'_> {
        let Self { run_paths, zone, logs, tally, launches, .. } = self;
        Recorder { log: &mut logs[number as usize], tally, run_paths, zone, launches, number }
    }
}

impl Recorder<'_> {
    /// A record without a timestamp keeps the time of the one before it.
    pub fn set_time(&mut self, timestamp: Text) {
        self.log.now = timestamp.text().parse().ok().map(Timestamp::as_millisecond).or(self.log.now);
    }

    /// Notes that the agent was active at the current time.
    pub fn touch(&mut self) {
        let now = self.log.now;
        self.log.start = self.log.start.or(now);
        let span = self.span();
        (span.start, span.last) = (span.start.or(now), span.last.max(now));
    }

    pub fn span(&mut self) -> &mut Span {
        let index = self.span_id().index;
        &mut self.log.spans[index as usize]
    }

    fn span_id(&self) -> SpanId {
        SpanId { log: self.number, index: self.log.spans.len() as u32 - 1 }
    }

    pub fn open(&mut self, trigger: Trigger) {
        let span = Span { trigger, start: None, last: None, ending: None, unrecorded: 0, ..*self.span() };
        self.log.spans.push(span);
        self.touch();
    }

    pub fn end(&mut self, ending: Ending, failure: Option<&str>) {
        self.span().ending = Some(ending);
        self.log.failure = failure.map(|failure| text::shorten(failure, PREVIEW_LEN).into());
        self.log.unanswered = Vec::new();
    }

    pub fn session(&mut self, id: Text) {
        let sessions = &mut self.log.related.sessions;
        if let Some(key) =
            Key::of_text(id).filter(|key| !sessions.contains(key) && sessions.len() < MAX_SESSIONS)
        {
            sessions.push(key);
        }
    }

    pub fn response(&mut self, key: Key, counted: Counted, model: Model, counts: Counts, is_finished: bool) {
        let slot = self.tally.response(key, (self.span_id(), counted), model, counts, is_finished);
        if self.log.response_times.last().is_none_or(|last| last.0 != slot) {
            let after = self.log.now.zip(self.log.start).map_or(0, |(now, start)| now - start);
            self.log.response_times.push((slot, after.clamp(0, u32::MAX.into()) as u32));
        }
    }

    pub fn open_request(&mut self) -> OpenRequest {
        let span = self.span();
        span.unrecorded = span.unrecorded.saturating_add(1);
        OpenRequest { span: self.span_id().index }
    }

    /// The request's tokens are recorded, or it used none.
    pub fn close_request(&mut self, request: OpenRequest) {
        self.log.spans[request.span as usize].unrecorded -= 1;
    }

    /// Notes token counts that do not count here, so that a descendant's copy of them is recognized as a replay.
    pub fn note_uncounted(&mut self, key: Key) {
        self.tally.response(
            key,
            (self.span_id(), Counted::Elsewhere),
            Model::default(),
            Counts::default(),
            true,
        );
    }

    /// Notes a write to `path`. Only a conversation's own writes decide which run it belongs to.
    pub fn wrote(&mut self, directory: &str, path: &str) {
        if self.log.kind != Kind::Conversation {
            return;
        }
        let Some(target) = self.run_paths.target(directory, path) else { return };
        let is_new = match (self.span().trigger, target) {
            (Trigger::Write(WriteTarget::Ours(_)), WriteTarget::Ours(Written::Other)) => false,
            (trigger, _) => trigger != Trigger::Write(target),
        };
        if is_new {
            self.open(Trigger::Write(target));
        }
    }

    pub fn shell(&mut self, key: Key, directory: &str, command: Command) {
        let (class, writes) = command.classify();
        writes.iter().for_each(|path| self.wrote(directory, path));
        let slot = self.tally.call(key, Some(self.span_id()), class);
        if class == CallClass::Unwrapped {
            let max_listed = if self.log.kind == Kind::Conversation {
                MAX_LISTED_PER_CONVERSATION
            } else {
                MAX_LISTED_PER_AGENT
            };
            if self.log.unwrapped.len() == max_listed {
                self.log.unwrapped.pop_front();
            }
            let command = text::shorten(&command.text(), MAX_COMMAND).into();
            self.log.unwrapped.push_back(CallText { slot, at: self.log.now, command });
        }
    }

    pub fn refused(&mut self, call: Key) {
        self.tally.call(call, None, CallClass::Refused);
    }

    /// Stops counting a call that a script names but did not reach.
    pub fn not_reached(&mut self, call: Key) {
        self.tally.call(call, None, CallClass::NotReached);
    }

    pub fn called(&mut self, key: Key, name: Text, subject: &str) {
        if self.log.kind == Kind::Subagent && self.log.unanswered.len() < MAX_OPEN_CALLS {
            let [name, subject] =
                [&name.text(), subject].map(|it| it[..it.floor_char_boundary(PREVIEW_LEN)].into());
            self.log.unanswered.push(OpenCall { key, at: self.log.now, name, subject });
        }
    }

    pub fn answered(&mut self, call: Key) {
        if let Some(index) = self.log.unanswered.iter().position(|open| open.key == call) {
            self.log.unanswered.remove(index);
        }
    }

    /// `None` for a launch that this log already has.
    pub fn launch(&mut self, key: Key, id: Text, task: Task) -> Option<&mut Launch> {
        if self.launches.contains_key(&(self.number, key)) {
            return None;
        }
        // A launch may begin a phase.
        if self.log.kind == Kind::Conversation {
            self.open(Trigger::Other);
        }
        self.launches.insert((self.number, key), self.log.launches.len());
        let id = if id.is_present() { id.start(PREVIEW_LEN).into() } else { key.to_string().into() };
        let (span, at) = (self.span_id().index, self.log.now);
        self.log.launches.push(Launch {
            key,
            id,
            span,
            at,
            is_workflow: false,
            task,
            agent: None,
            workflow: None,
            answer: None,
        });
        self.log.launches.last_mut()
    }

    pub fn launch_of(&mut self, call: Key) -> Option<&mut Launch> {
        self.log.launches.get_mut(*self.launches.get(&(self.number, call))?)
    }

    pub fn limit(&mut self, key: Key, kind: LimitKind, resets: Option<UnixMillis>) {
        let record = LimitRecord { key, span: self.span_id().index, at: self.log.now, resets, kind };
        self.log.limits.push(record);
    }
}
