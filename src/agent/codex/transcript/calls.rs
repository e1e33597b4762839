//! Codex's tool calls: shell commands, patches and launches.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::record::{Arguments, Argv, Item, Payload, Spawned};
use super::scripts::Scripts;
use crate::agent::transcript::command::Command;
use crate::agent::transcript::json::{self, Text};
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Answer, Kind, Outcome};
use crate::agent::transcript::recorder::{PREVIEW_LEN, Recorder};
use crate::agent::transcript::task::Task;
use crate::base::text::UntrustedText;

pub const HOOK_DENIAL: &str = "Command blocked by PreToolUse hook";
pub const NOT_STARTED: &str = "aborted before dispatch";
const REFUSALS: [&str; 4] =
    ["exec command rejected by user", "approval policy is ", HOOK_DENIAL, NOT_STARTED];
const PATCHED_FILES: [&str; 3] = ["*** Add File:", "*** Update File:", "*** Move to:"];

/// `directory` is the thread's working directory.
pub fn call(recorder: &mut Recorder, payload: &Payload, directory: &str, scripts: &mut Scripts) {
    let key =
        Key::of_text(payload.call).unwrap_or_else(|| Key::of((recorder.log.now, payload.arguments.text())));
    let (name, encoded) = (payload.name.text(), payload.arguments.text());
    let arguments: Arguments = json::parse(encoded.as_bytes()).unwrap_or_default();
    match (&*payload.kind.text(), &*name) {
        ("function_call", "exec_command" | "shell" | "shell_command") => {
            let argv = if name == "exec_command" { &arguments.cmd } else { &arguments.command };
            shell(recorder, key, &within(directory, &arguments.workdir.text()), argv, Some(payload.name));
        }
        ("function_call", "spawn_agent") => {
            let task = Task::new(&arguments.task.text(), arguments.message, recorder.run_paths);
            recorder.launch(key, payload.call, task);
        }
        ("custom_tool_call", "exec") => {
            scripts.started(recorder, key, &payload.input.text(), directory);
            recorder.called(key, payload.name, &payload.input.start(PREVIEW_LEN));
        }
        (_, "apply_patch") => patch(recorder, directory, &payload.input.or(arguments.input).text()),
        _ => recorder.called(key, payload.name, &payload.input.start(PREVIEW_LEN)),
    }
}

pub fn output(recorder: &mut Recorder, payload: &Payload, scripts: &mut Scripts) {
    let (Some(call), output, at) = (Key::of_text(payload.call), payload.output.first(), recorder.log.now)
    else {
        return;
    };
    recorder.answered(call);
    scripts.answered(recorder, call, payload);
    let start = output.start(PREVIEW_LEN);
    if REFUSALS.iter().any(|refusal| start.starts_with(refusal)) {
        recorder.refused(call);
    }
    let Some(launch) = recorder.launch_of(call) else { return };
    let text = output.text();
    let spawned: Spawned = json::parse(text.as_bytes()).unwrap_or_default();
    launch.agent = launch.agent.take().or(spawned.agent.get().map(UntrustedText::from));
    launch.task.match_key = spawned.agent_path.get().map(Key::of).or(launch.task.match_key);
    let outcome = if launch.agent.is_some() || spawned.agent_path.is_present() {
        Outcome::Started
    } else if text.contains("agent thread limit reached") {
        Outcome::RefusedAtCap
    } else {
        Outcome::Error(start.into())
    };
    launch.answer = Some(Answer { at, outcome });
}

pub fn item(recorder: &mut Recorder, item: &Item, directory: &str, scripts: &mut Scripts) {
    let id = Key::of_text(item.id);
    match &*item.kind.text() {
        "CommandExecution" => {
            let line = item.command.items.last().copied().unwrap_or(item.command.string);
            let key = scripts
                .take_call(&line.text())
                .or(id)
                .unwrap_or_else(|| Key::of((recorder.log.now, line.text())));
            shell(recorder, key, &within(directory, &item.cwd.text()), &item.command, None);
            if item.status.text() == "declined" {
                recorder.refused(key);
            }
        }
        "FileChange" => item.changes.0.iter().for_each(|(path, _)| recorder.wrote(directory, &path.text())),
        "SubAgentActivity" => {
            if let Some(launch) = id.and_then(|id| recorder.launch_of(id)) {
                launch.agent = launch.agent.take().or(item.agent.get().map(UntrustedText::from));
            }
        }
        _ => {}
    }
}

pub fn within<'a>(directory: &str, workdir: &'a str) -> Cow<'a, str> {
    match workdir.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy(),
        None if workdir.starts_with('/') => workdir.into(),
        None => [directory, workdir].join("/").into(),
    }
}

/// `awaited` is the tool's name, if the call has not been answered yet.
fn shell(recorder: &mut Recorder, key: Key, directory: &str, argv: &Argv, awaited: Option<Text>) {
    let words = Vec::from_iter(argv.items.iter().map(|word| word.text()));
    let line = argv.string.text();
    let command = match &*words {
        [] => Command::Line(&line),
        [shell, flag, script] if is_shell(shell) && matches!(&**flag, "-c" | "-lc") => Command::Line(script),
        words => Command::Words(words),
    };
    let text = command.text();
    // Codex treats this command as its patch tool, however it is called.
    if text.starts_with("apply_patch") {
        patch(recorder, directory, words.get(1).filter(|_| words.len() == 2).map_or(&text, |patch| patch));
    }
    recorder.shell(key, directory, command);
    awaited.into_iter().for_each(|name| recorder.called(key, name, &text));
}

fn patch(recorder: &mut Recorder, directory: &str, patch: &str) {
    if recorder.log.kind == Kind::Conversation {
        let paths =
            patch.lines().filter_map(|line| PATCHED_FILES.iter().find_map(|mark| line.strip_prefix(mark)));
        paths.for_each(|path| recorder.wrote(directory, path.trim()));
    }
}

fn is_shell(program: &str) -> bool {
    let name = ["/bin/", "/usr/bin/"]
        .iter()
        .find_map(|directory| program.strip_prefix(directory))
        .unwrap_or(program);
    matches!(name, "sh" | "bash" | "zsh")
}
