//! Reads Codex's transcripts, which it calls rollouts.

mod calls;
mod javascript;
mod record;
mod scripts;
mod unrecorded_requests;

use std::path::Path;
use std::sync::Arc;

use record::{Payload, RateLimits, Record, Usage, Window};
use scripts::Scripts;
use unrecorded_requests::Requests;

use crate::agent::Agent;
use crate::agent::transcript::format::{FileKind, FileName, Format, LineReader};
use crate::agent::transcript::key::Key;

use crate::agent::transcript::counts::LimitKind;
use crate::agent::transcript::counts::Tokens;
use crate::agent::transcript::json::{self, Text};
use crate::agent::transcript::log::{Ending, Kind, Log, Origin, RelatedIds, Trigger, UnixMillis, from_epoch};
use crate::agent::transcript::recorder::{PREVIEW_LEN, Recorder, Transcripts};
use crate::agent::transcript::tally::{Counted, Counts, Model};
use crate::agent::transcript::task::{self, Task};

const UUID_LENGTH: usize = 36;
/// The known types of record that hold no tokens, prompt or call.
const OTHER_TYPES: [&str; 7] = [
    "compacted",
    "dynamic_tools_updated",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "realtime_item",
    "security_risk_score",
    "world_state",
];

/// `sessions/<year>/<month>/<day>/rollout-<time>-<thread>.jsonl`.
pub struct CodexFormat;

impl Format for CodexFormat {
    fn id(&self) -> &'static str {
        "codex"
    }

    fn roots(&self) -> &'static [&'static str] {
        &["sessions", "archived_sessions"]
    }

    fn polled_depth(&self) -> usize {
        2
    }

    fn classify<'a>(&self, _: &[&'a str], file: &'a str) -> Option<(FileKind, &'a str)> {
        let stem = file.strip_suffix(".jsonl")?.strip_prefix("rollout-")?;
        Some((FileKind::Thread, stem.get(stem.len().saturating_sub(UUID_LENGTH)..).unwrap_or(stem)))
    }

    fn identify(&self, line: &[u8]) -> Option<(Kind, Vec<Key>)> {
        let record = json::parse::<Record>(line).filter(|it| it.kind.text() == "session_meta")?;
        let Header { id, kind, related } = Header::of(&record.payload);
        Some((
            kind,
            [id.map(Key::of), related.parent].into_iter().flatten().chain(related.sessions).collect(),
        ))
    }

    fn reader(&self, path: Arc<Path>, name: &FileName, transcripts: &mut Transcripts) -> Box<dyn LineReader> {
        let log =
            Log::new(Agent::Codex, path, Kind::Conversation, name.id.as_str().into(), RelatedIds::default());
        Box::new(ThreadReader { log: transcripts.add(log), ..ThreadReader::default() })
    }

    fn has_threads(&self) -> bool {
        true
    }
}

/// Reads one file.
#[derive(Default)]
struct ThreadReader {
    log: u32,
    first_own_ordinal: u64,
    lines: u64,
    directory: String,
    has_usage_records: bool,
    /// Hashes of the latest `token_count`: of its total, and of its total together with its last response.
    previous_count: Option<(Key, Key)>,
    /// When the windows that were full in the latest `rate_limits` will all have reset.
    full_until: Option<(UnixMillis, LimitKind)>,
    requests: Requests,
    scripts: Scripts,
}

/// What a thread's first `session_meta` says.
struct Header {
    id: Option<String>,
    kind: Kind,
    related: RelatedIds,
}

impl Header {
    fn of(meta: &Payload) -> Self {
        let (kind, parent) = match meta.source.subagent.as_ref().map(|subagent| &subagent.spawn) {
            Some(Some(spawn)) => (Kind::Subagent, spawn.parent.or(meta.parent)),
            Some(None) => (Kind::Helper, meta.parent.or(meta.forked_from)),
            None => (Kind::Conversation, Text::default()),
        };
        let related = RelatedIds {
            parent: Key::of_text(parent),
            forked_from: Key::of_text(meta.forked_from),
            sessions: Key::of_text(meta.session).into_iter().collect(),
            has_header: true,
            ..RelatedIds::default()
        };
        Self { id: meta.id.get().filter(|id| !id.is_empty()).map(String::from), kind, related }
    }
}

/// The first 48 bits of a UUID of version 7, which are its time.
fn creation_time(id: &str) -> Option<u64> {
    id.get(13..15).filter(|version| *version == "-7")?;
    Some(u64::from_str_radix(id.get(..8)?, 16).ok()? << 16 | u64::from_str_radix(id.get(9..13)?, 16).ok()?)
}

impl LineReader for ThreadReader {
    fn log(&self) -> u32 {
        self.log
    }

    fn read_line(&mut self, line: &[u8], transcripts: &mut Transcripts) -> Option<()> {
        let record: Record = json::parse(line)?;
        let enter: fn(&mut Self, &mut Recorder, &Payload) = match &*record.kind.text() {
            _ if record.payload.has_malformed_usage() => return None,
            "session_meta" => Self::session_meta,
            "turn_context" => Self::turn_context,
            "response_item" => Self::response_item,
            "event_msg" => Self::event,
            "token_usage_record" => Self::usage_record,
            kind if OTHER_TYPES.contains(&kind) => |_, _, _| {},
            _ => return None,
        };
        self.lines += 1;
        let recorder = &mut transcripts.recorder(self.log);
        recorder.set_time(record.timestamp);
        let is_inherited = record.ordinal.count().unwrap_or(self.lines - 1) < self.first_own_ordinal;
        if is_inherited != recorder.span().origin.is_inherited {
            recorder.open(Trigger::Other);
            recorder.span().origin = Origin { is_inherited, ..Origin::default() };
        }
        enter(self, recorder, &record.payload);
        self.requests.enter(recorder, &record);
        Some(())
    }
}

impl ThreadReader {
    fn session_meta(&mut self, recorder: &mut Recorder, meta: &Payload) {
        let header = Header::of(meta);
        let is_anothers = header.id.as_ref().is_some_and(|id| id != recorder.log.id.raw());
        // After a damaged first line, the next `session_meta` is an ancestor's.
        if recorder.log.related.has_header || (is_anothers && recorder.log.lines_not_understood > 0) {
            recorder.log.related.has_foreign_header |= is_anothers;
            return;
        }
        self.directory = meta.cwd.text().into();
        self.first_own_ordinal = meta.first_own_ordinal.count().unwrap_or(0);
        (recorder.log.kind, recorder.log.related) = (header.kind, header.related);
        header.id.into_iter().for_each(|id| recorder.log.id = id.into());
        let spawn = meta.source.subagent.as_ref().and_then(|subagent| subagent.spawn.as_ref());
        if let Some(path) = spawn.and_then(|spawn| spawn.agent_path.or(meta.agent_path).get()) {
            let description = path.rsplit('/').next().and_then(task::describe);
            recorder.log.task =
                Some(Task { match_key: Some(Key::of(&path)), description, ..Task::default() });
        }
        recorder.touch();
    }

    fn turn_context(&mut self, recorder: &mut Recorder, context: &Payload) {
        self.directory = context.cwd.get().map_or(std::mem::take(&mut self.directory), String::from);
        let model = if context.model.is_present() {
            recorder.tally.model(&context.model.text())
        } else {
            recorder.log.model
        };
        let is_another_turn =
            Key::of_text(context.turn).is_some_and(|turn| Some(turn) != recorder.span().origin.turn);
        if is_another_turn || model != recorder.log.model {
            recorder.open(Trigger::Other);
        }
        if is_another_turn {
            enter_turn(recorder, context.turn);
        }
        (recorder.log.model, recorder.span().model) = (model, model);
    }

    fn response_item(&mut self, recorder: &mut Recorder, item: &Payload) {
        recorder.touch();
        match &*item.kind.text() {
            "function_call" | "custom_tool_call" => {
                calls::call(recorder, item, &self.directory, &mut self.scripts)
            }
            "function_call_output" | "custom_tool_call_output" => {
                calls::output(recorder, item, &mut self.scripts)
            }
            _ => {}
        }
    }

    fn event(&mut self, recorder: &mut Recorder, event: &Payload) {
        match &*event.kind.text() {
            "task_started" => {
                let turn =
                    Key::of_text(event.turn).unwrap_or_else(|| Key::of((recorder.log.id.raw(), self.lines)));
                recorder.open(Trigger::Prompt(turn));
                enter_turn(recorder, event.turn);
            }
            "task_complete" => self.task_complete(recorder, event),
            "turn_aborted" => recorder.end(Ending::Stopped, None),
            "token_count" => self.token_count(recorder, event),
            "item_completed" => calls::item(recorder, &event.item, &self.directory, &mut self.scripts),
            "user_message" => {
                let Origin { is_inherited, predates_thread, .. } = recorder.span().origin;
                if recorder.log.task.is_none() && !is_inherited && !predates_thread {
                    recorder.log.task = Some(Task::new("", event.message, recorder.run_paths));
                }
            }
            _ => {}
        }
        recorder.touch();
    }

    fn task_complete(&mut self, recorder: &mut Recorder, event: &Payload) {
        let Some(error) = &event.error else { return recorder.end(Ending::Done, None) };
        recorder.end(Ending::Failed, Some(&error.message.or(error.kind).start(PREVIEW_LEN)));
        if error.kind.text() == "usage_limit_exceeded" {
            let (resets, kind) = self.full_until.unzip();
            let key =
                Key::of_text(event.turn).unwrap_or_else(|| Key::of((recorder.log.id.raw(), self.lines)));
            recorder.limit(key, kind.unwrap_or(LimitKind::Unknown), resets);
        }
    }

    fn usage_record(&mut self, recorder: &mut Recorder, record: &Payload) {
        let Some(usage) = &record.usage else { return };
        self.has_usage_records = true;
        let key =
            Key::of_text(record.response).unwrap_or_else(|| Key::of((recorder.log.id.raw(), self.lines)));
        recorder.touch();
        recorder.response(key, Counted::ById, Model::default(), counts(usage), true);
    }

    fn token_count(&mut self, recorder: &mut Recorder, event: &Payload) {
        if let Some(limits) = &event.rate_limits {
            self.full_until = full_until(limits);
        }
        let Some(info) = &event.info else { return };
        let [total, last] = [&info.total, &info.last].map(|usage| usage.as_ref().map(token_counts));
        let (total, both) = (Key::of(total.or(last)), Key::of((total, last)));
        let (previous_total, previous) = self.previous_count.replace((total, both)).unzip();
        if let Some(last) = info.last.as_ref().filter(|_| previous != Some(both)) {
            if previous_total == Some(total) || self.has_usage_records || recorder.span().origin.is_inherited
            {
                recorder.note_uncounted(both);
            } else {
                recorder.response(both, Counted::ByTokenCounts, Model::default(), counts(last), true);
            }
        }
    }
}

fn enter_turn(recorder: &mut Recorder, turn: Text) {
    let predates_thread = creation_time(&turn.text())
        .zip(creation_time(recorder.log.id.raw()))
        .is_some_and(|(turn, thread)| turn < thread);
    let origin = &mut recorder.span().origin;
    *origin = Origin { turn: Key::of_text(turn), predates_thread, ..*origin };
}

fn token_counts(usage: &Usage) -> [u64; 6] {
    let Usage { input, cache_read, cache_write, output, reasoning, total } = usage;
    [input, cache_read, cache_write, output, reasoning, total].map(|number| number.count().unwrap_or(0))
}

/// Codex's input includes what was read from the cache and written to it.
fn counts(usage: &Usage) -> Counts {
    let [input, cache_read, cache_write, output, ..] = token_counts(usage);
    let input = input.saturating_sub(cache_read + cache_write);
    Counts { tokens: Tokens { input, output, cache_write, cache_read }, cache_write_1h: 0 }
}

fn full_until(limits: &RateLimits) -> Option<(UnixMillis, LimitKind)> {
    let reset = |window: &Window| {
        let kind = match window.minutes.count() {
            Some(295..=305) => LimitKind::FiveHour,
            Some(10_075..=10_085) => LimitKind::Weekly,
            _ => LimitKind::Unknown,
        };
        window.used_percent.get().filter(|used| *used >= 100.0)?;
        Some((from_epoch(window.resets_at.get()?)?, kind))
    };
    reset(&limits.primary).max(reset(&limits.secondary))
}
