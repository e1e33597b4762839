//! Reads Claude Code's transcripts.

mod limit;
mod model_calls;
mod record;
mod unrecorded_requests;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use model_calls::ModelCalls;
use record::{Block, CacheCreation, Record, ToolUseResult, Usage};
use unrecorded_requests::Requests;

use crate::agent::Agent;
use crate::agent::transcript::command::Command;
use crate::agent::transcript::counts::Tokens;
use crate::agent::transcript::format::{FileKind, FileName, Format, LineReader, Meta};
use crate::agent::transcript::json::{self, Number, Text};
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Answer, Ending, Kind, Log, Notification, Outcome, RelatedIds, Trigger};
use crate::agent::transcript::recorder::{PREVIEW_LEN, Recorder, Transcripts};
use crate::agent::transcript::tally::{Counted, Counts};
use crate::agent::transcript::task::{self, Task};
use crate::base::text::UntrustedText;

/// The known types of record that hold no reply, prompt or call.
const OTHER_TYPES: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attachment",
    "bridge-session",
    "cost-state",
    "custom-title",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "fork-context-ref",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "summary",
    "system",
    "tag",
    "tools-used",
    "worktree-state",
];
/// The model of a record that Claude Code wrote itself.
const SYNTHETIC: &str = "<synthetic>";
const HELPER_IDS: [&str; 3] = ["acompact-", "aside_question-", "aprompt_suggestion-"];
const REFUSALS: [&str; 4] =
    ["PreToolUse:", "The user doesn't want to proceed", "Permission to use", "<tool_use_error>"];
const INTERRUPTION: &str = "[Request interrupted";
/// A notification names its agent and status within this many bytes, before any text that the agent wrote.
const NOTIFICATION_START_LEN: usize = 2048;

/// `projects/<project>/<session>.jsonl`, with its subagents in `<session>/subagents/`.
pub struct ClaudeFormat;

impl Format for ClaudeFormat {
    fn id(&self) -> &'static str {
        "claude_code"
    }

    fn roots(&self) -> &'static [&'static str] {
        &["projects"]
    }

    fn polled_depth(&self) -> usize {
        1
    }

    fn searches(&self, directories: &[&str]) -> bool {
        directories.get(2).is_none_or(|name| *name == "subagents")
    }

    fn classify<'a>(&self, directories: &[&'a str], file: &'a str) -> Option<(FileKind, &'a str)> {
        match (directories, file.strip_prefix("agent-")) {
            ([_, session, _, "model-calls"], None) if file == "calls.jsonl.record" => {
                Some((FileKind::ModelCalls, session))
            }
            ([_], None) => Some((FileKind::Conversation, file.strip_suffix(".jsonl")?)),
            ([_, inner @ ..], Some(agent)) => {
                let workflow = inner.get(3).filter(|_| inner[2] == "workflows").map(Key::of);
                match agent.strip_suffix(".jsonl") {
                    Some(id) => {
                        Some((FileKind::Agent { directory: inner.first().map(Key::of), workflow }, id))
                    }
                    None => Some((FileKind::Meta, agent.strip_suffix(".meta.json")?)),
                }
            }
            _ => None,
        }
    }

    fn identify(&self, line: &[u8]) -> Option<(Kind, Vec<Key>)> {
        Some((Kind::Subagent, vec![Key::of_text(json::parse::<Record>(line)?.session)?]))
    }

    fn read_meta(&self, content: &[u8]) -> Option<Meta> {
        let meta: record::Meta = json::parse(content)?;
        Some(Meta {
            launch: Key::of_text(meta.launch),
            parent: Key::of_text(meta.parent),
            description: task::describe(&meta.description.text()),
            depth: meta.depth.count().unwrap_or(0),
            is_fork: meta.kind.text() == "fork",
        })
    }

    fn reader(&self, path: Arc<Path>, name: &FileName, transcripts: &mut Transcripts) -> Box<dyn LineReader> {
        let (kind, related) = match name.kind {
            FileKind::ModelCalls => return Box::new(ModelCalls::new(path, &name.id, transcripts)),
            FileKind::Agent { directory, workflow } => {
                (kind_of_agent(&name.id), RelatedIds { directory, workflow, ..RelatedIds::default() })
            }
            _ => (Kind::Conversation, RelatedIds::default()),
        };
        let log = transcripts.add(Log::new(Agent::Claude, path, kind, name.id.as_str().into(), related));
        Box::new(SessionReader { log, ..SessionReader::default() })
    }
}

/// Reads the file of a conversation or a subagent.
#[derive(Default)]
struct SessionReader {
    log: u32,
    /// For subagents recorded inside their conversation's file: the log of each record id and each agent id.
    chains: HashMap<Key, u32>,
    latest_chain: Option<u32>,
    requests: Requests,
}

fn kind_of_agent(id: &str) -> Kind {
    if HELPER_IDS.iter().any(|start| id.starts_with(start)) { Kind::Helper } else { Kind::Subagent }
}

impl LineReader for SessionReader {
    fn log(&self) -> u32 {
        self.log
    }

    fn read_line(&mut self, line: &[u8], transcripts: &mut Transcripts) -> Option<()> {
        let record: Record = json::parse(line)?;
        let enter: fn(&mut Recorder, &Record) = match &*record.kind.text() {
            "assistant" if !record.message.usage.as_ref().is_some_and(Usage::is_malformed) => assistant,
            "user" => user,
            "queue-operation" => |recorder, record| _ = notification(recorder, record.content.first()),
            "attachment" if record.attachment.kind.text() == "queued_command" => {
                |recorder, record| _ = notification(recorder, record.attachment.prompt.first())
            }
            "call-started" => call_started,
            kind if OTHER_TYPES.contains(&kind) => |_, _| {},
            _ => return None,
        };
        let is_inline = record.is_sidechain && transcripts.logs[self.log as usize].kind == Kind::Conversation;
        let Some(log) = (if is_inline { self.chain(&record, transcripts) } else { Some(self.log) }) else {
            return Some(());
        };
        let mut recorder = transcripts.recorder(log);
        recorder.set_time(record.timestamp);
        recorder.session(record.session);
        enter(&mut recorder, &record);
        if !is_inline {
            self.requests.enter(&mut recorder, &record);
        }
        Some(())
    }
}

impl SessionReader {
    /// The log of the inline subagent that a record belongs to. If its parent record is missing, that is the latest
    /// one.
    fn chain(&mut self, record: &Record, transcripts: &mut Transcripts) -> Option<u32> {
        let (uuid, kind) = (Key::of_text(record.uuid), record.kind.text());
        let known = |id| self.chains.get(&Key::of_text(id)?).copied();
        let is_first = record.agent.is_present()
            || (kind == "user" && !record.parent_uuid.is_present() && !record.is_compact_summary);
        let log = if record.agent.is_present() {
            known(record.agent)
        } else {
            known(record.uuid).or(known(record.parent_uuid))
        };
        let log = log.or(self.latest_chain.filter(|_| !is_first)).or_else(|| {
            let id = record.agent.or(record.uuid).get().unwrap_or_else(|| {
                Key::of((record.timestamp.text(), record.message.content.text().text())).to_string().into()
            });
            let conversation = &transcripts.logs[self.log as usize];
            let related = RelatedIds { directory: Some(conversation.key()), ..RelatedIds::default() };
            let log =
                Log::new(Agent::Claude, conversation.path.clone(), kind_of_agent(&id), id.into(), related);
            matches!(&*kind, "user" | "assistant").then(|| transcripts.add(log))
        })?;
        self.chains.extend(Key::of_text(record.agent).or(uuid).map(|key| (key, log)));
        self.latest_chain = Some(log);
        Some(log)
    }
}

/// A key for a record that lacks its usual id. Copies of the record get the same key.
fn fallback_key(recorder: &Recorder, record: &Record) -> Key {
    Key::of_text(record.uuid).unwrap_or_else(|| {
        Key::of((recorder.log.id.raw(), recorder.log.response_times.len(), recorder.log.spans.len()))
    })
}

fn assistant(recorder: &mut Recorder, record: &Record) {
    let message = &record.message;
    let key = Key::of_text(message.id).unwrap_or_else(|| fallback_key(recorder, record));
    recorder.touch();
    recorder.span().ending = None;
    // Calls come first, so that a response that starts another run belongs to that run.
    message.content.blocks_of("tool_use").for_each(|call| tool_use(recorder, key, record.cwd, call));

    let model = message.model.text();
    if model != SYNTHETIC && (message.usage.is_some() || !record.is_api_error) {
        recorder.log.model = recorder.tally.model(&model);
        let usage = message.usage.as_ref();
        let used =
            usage.map(|it| counts([it.input, it.output, it.cache_write, it.cache_read], &it.cache_creation));
        let is_finished = usage.is_some_and(|it| it.output.get().is_some())
            && message.stop_reason.is_present()
            && !unrecorded_requests::is_cut_off(record);
        recorder.response(key, Counted::ById, recorder.log.model, used.unwrap_or_default(), is_finished);
        for (index, it) in usage.iter().flat_map(|usage| usage.advisors()).enumerate() {
            let used = counts([it.input, it.output, it.cache_write, it.cache_read], &it.cache_creation);
            let model = recorder.tally.model(&it.model.text());
            recorder.response(Key::of((key, index)), Counted::ById, model, used, true);
        }
    }
    if record.is_api_error {
        let text = message.content.text().start(NOTIFICATION_START_LEN);
        recorder.end(Ending::Failed, Some(&text));
        if let Some((kind, resets)) = limit::read(&text, &record.quota, recorder.log.now, recorder.zone) {
            recorder.limit(Key::of((key, recorder.log.now, resets)), kind, resets);
        }
    } else if message.stop_reason.text() == "end_turn" {
        recorder.end(Ending::Done, None);
    }
}

fn counts(numbers: [Number; 4], cache: &CacheCreation) -> Counts {
    let [input, output, cache_write, cache_read] = numbers.map(|number| number.count().unwrap_or(0));
    Counts {
        tokens: Tokens { input, output, cache_write, cache_read },
        cache_write_1h: cache.for_an_hour.count().unwrap_or(0).min(cache_write),
    }
}

fn tool_use(recorder: &mut Recorder, response: Key, directory: Text, call: &Block) {
    let input = &call.input;
    let subject = input.command.or(input.path).or(input.pattern).or(input.description);
    let key = Key::of_text(call.id).unwrap_or_else(|| Key::of((response, subject.text())));
    recorder.called(key, call.name, &subject.start(PREVIEW_LEN));
    match &*call.name.text() {
        "Bash" | "Monitor" if input.command.is_present() => {
            recorder.shell(key, &directory.text(), Command::Line(&input.command.text()))
        }
        "Write" | "Edit" | "MultiEdit" if input.path.is_present() => {
            recorder.wrote(&directory.text(), &input.path.text())
        }
        name @ ("Agent" | "Task" | "Workflow") => {
            let task = Task::new(&input.description.text(), input.prompt, recorder.run_paths);
            if let Some(launch) = recorder.launch(key, call.id, task) {
                launch.is_workflow = name == "Workflow";
                launch.agent = input.resume.get().filter(|id| !id.is_empty()).map(UntrustedText::from);
            }
        }
        _ => {}
    }
}

/// A command starts while its reply still streams, so after a kill this may be its only record.
fn call_started(recorder: &mut Recorder, record: &Record) {
    let is_shell = matches!(&*record.tool.text(), "Bash" | "Monitor") && record.input.command.is_present();
    let Some(call) = Key::of_text(record.call).filter(|_| is_shell) else { return };
    // It can be written before its turn's prompt, and must not count for the turn before.
    let turn =
        recorder.log.spans.iter().map(|span| span.trigger).rfind(|it| matches!(it, Trigger::Prompt(_)));
    if turn.is_some() && turn == Key::of_text(record.prompt).map(Trigger::Prompt) {
        recorder.shell(call, "", Command::Line(&record.input.command.text()));
    }
}

fn user(recorder: &mut Recorder, record: &Record) {
    let content = &record.message.content;
    let results = content.blocks_of("tool_result").count();
    if results > 0 || record.result.is_some() {
        recorder.touch();
        return content
            .blocks_of("tool_result")
            .for_each(|result| tool_result(recorder, record, result, results == 1));
    }
    let notifications = content.texts().filter(|text| notification(recorder, *text).is_some()).count();
    let start = content.text().start(PREVIEW_LEN);
    let start = start.trim();
    if start.starts_with(INTERRUPTION) {
        recorder.touch();
        recorder.end(Ending::Stopped, None);
    } else if recorder.log.kind != Kind::Conversation {
        if recorder.log.task.is_none() && !record.is_meta {
            recorder.log.task = Some(Task::new("", content.text(), recorder.run_paths));
            if start == "Warmup" {
                recorder.log.kind = Kind::Helper;
            }
        }
        recorder.open(Trigger::Other);
    } else if notifications == 0
        && !(record.is_meta || record.is_compact_summary || start.starts_with("<local-command"))
        && record.origin.kind.get().is_none_or(|kind| kind == "human")
    {
        recorder.open(Trigger::Prompt(fallback_key(recorder, record)));
    }
}

/// `is_alone`: the record has no other result that its `toolUseResult` could describe.
fn tool_result(recorder: &mut Recorder, record: &Record, result: &Block, is_alone: bool) {
    let Some(call) = Key::of_text(result.call) else { return };
    recorder.answered(call);
    let (start, denial) = (|| result.content.first().start(PREVIEW_LEN), record.denial.get());
    if result.is_error
        && (denial.as_ref().is_some_and(|kind| kind != "interrupted")
            || REFUSALS.iter().any(|it| start().starts_with(it)))
    {
        recorder.refused(call);
    }
    let at = recorder.log.now;
    let Some(launch) = recorder.launch_of(call) else { return };
    let details =
        record.result.filter(|_| is_alone).and_then(|it| json::parse::<ToolUseResult>(it.0.as_bytes()));
    if let Some(details) = &details {
        launch.agent =
            details.agent.get().filter(|id| !id.is_empty()).map(UntrustedText::from).or(launch.agent.take());
        launch.workflow = Key::of_text(details.workflow);
    }
    let (text, status) = (start(), details.and_then(|details| details.status.get()));
    let outcome = match result.is_error {
        true if text.starts_with("Concurrent subagent limit reached") => Outcome::RefusedAtCap,
        true if text.starts_with(INTERRUPTION) || denial.is_some() => Outcome::Interrupted,
        true => Outcome::Error(text.into()),
        // A nested launch's result has no details.
        false if status.map_or(text.starts_with("Async agent launched"), |it| it == "async_launched") => {
            Outcome::Started
        }
        false => Outcome::Finished,
    };
    launch.answer = Some(Answer { at, outcome });
}

/// `None` unless the text is a notification.
fn notification(recorder: &mut Recorder, text: Text) -> Option<()> {
    let text = text.start(NOTIFICATION_START_LEN);
    let header = text
        .trim_start()
        .strip_prefix("<task-notification>")?
        .split("<summary>")
        .next()?
        .split("<result>")
        .next()?;
    let inside = |open: &str| Some(header.split_once(open)?.1.split_once('<')?.0.trim());
    let ending = match inside("<status>") {
        Some("completed") => Ending::Done,
        Some("failed") => Ending::Failed,
        Some("killed") => Ending::Stopped,
        _ => return Some(()),
    };
    let at = recorder.log.now;
    recorder.log.notifications.extend(inside("<task-id>").map(|id| Notification {
        agent: Key::of(id),
        at,
        ending,
    }));
    Some(())
}
