//! Codex's tool calls: shell commands, patches and launches.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::record::{Arguments, Argv, Item, Payload, Spawned};
use super::scripts::Scripts;
use crate::agent::usage::json::{Parser, Text};
use crate::agent::usage::read::books::{PREVIEW_LEN, Pen};
use crate::agent::usage::read::brief::Brief;
use crate::agent::usage::read::command::Command;
use crate::agent::usage::read::keyed::Key;
use crate::agent::usage::read::log::{Answer, Kind, Outcome};
use crate::base::text::UntrustedText;

pub const HOOK_DENIAL: &str = "Command blocked by PreToolUse hook";
pub const NOT_STARTED: &str = "aborted before dispatch";
const REFUSALS: [&str; 4] =
    ["exec command rejected by user", "approval policy is ", HOOK_DENIAL, NOT_STARTED];
const PATCHED_FILES: [&str; 3] = ["*** Add File:", "*** Update File:", "*** Move to:"];

/// `folder` is the thread's working directory.
pub fn call(pen: &mut Pen, payload: &Payload, folder: &str, scripts: &mut Scripts) {
    let key = Key::of_text(payload.call).unwrap_or_else(|| Key::of((pen.log.now, payload.arguments.raw())));
    let (name, json, mut parser) =
        (payload.name.raw(), payload.arguments.text(), std::mem::take(&mut pen.desk.parser));
    let arguments: Arguments = parser.parse(json.as_bytes()).unwrap_or_default();
    match (payload.kind.raw(), name) {
        ("function_call", "exec_command" | "shell" | "shell_command") => {
            let argv = if name == "exec_command" { &arguments.cmd } else { &arguments.command };
            shell(pen, key, &within(folder, &arguments.workdir.text()), argv, Some(payload.name));
        }
        ("function_call", "spawn_agent") => {
            let brief = Brief::new(&arguments.task.text(), arguments.message, pen.place);
            pen.launch(key, payload.call, brief);
        }
        ("custom_tool_call", "exec") => {
            scripts.started(pen, key, &payload.input.text(), folder);
            pen.called(key, payload.name, &payload.input.start(PREVIEW_LEN));
        }
        (_, "apply_patch") => patch(pen, folder, &payload.input.or(arguments.input).text()),
        _ => pen.called(key, payload.name, &payload.input.start(PREVIEW_LEN)),
    }
    pen.desk.parser = parser;
}

pub fn output(pen: &mut Pen, payload: &Payload, scripts: &mut Scripts) {
    let (Some(call), output, at) = (Key::of_text(payload.call), payload.output.first(), pen.log.now) else {
        return;
    };
    pen.answered(call);
    scripts.answered(pen, call, payload);
    if REFUSALS.iter().any(|start| output.raw().starts_with(start)) {
        pen.refused(call);
    }
    let Some(launch) = pen.launch_of(call) else { return };
    let (text, mut parser) = (output.text(), Parser::default());
    let spawned: Spawned = parser.parse(text.as_bytes()).unwrap_or_default();
    launch.agent = launch.agent.take().or(spawned.agent.get().map(UntrustedText::from));
    launch.brief.likeness = spawned.agent_path.get().map(Key::of).or(launch.brief.likeness);
    let outcome = if launch.agent.is_some() || spawned.agent_path.is_present() {
        Outcome::Started
    } else if text.contains("agent thread limit reached") {
        Outcome::RefusedAtCap
    } else {
        Outcome::Error(output.start(PREVIEW_LEN).into())
    };
    launch.answer = Some(Answer { at, outcome });
}

pub fn item(pen: &mut Pen, item: &Item, folder: &str, scripts: &mut Scripts) {
    let id = Key::of_text(item.id);
    match item.kind.raw() {
        "CommandExecution" => {
            let line = item.command.words.last().copied().unwrap_or(item.command.line);
            let key =
                scripts.take_call(&line.text()).or(id).unwrap_or_else(|| Key::of((pen.log.now, line.raw())));
            shell(pen, key, &within(folder, &item.cwd.text()), &item.command, None);
            if item.status.raw() == "declined" {
                pen.refused(key);
            }
        }
        "FileChange" => item.changes.0.iter().for_each(|path| pen.wrote(folder, path)),
        "SubAgentActivity" => {
            if let Some(launch) = id.and_then(|id| pen.launch_of(id)) {
                launch.agent = launch.agent.take().or(item.agent.get().map(UntrustedText::from));
            }
        }
        _ => {}
    }
}

pub fn within<'a>(folder: &str, workdir: &'a str) -> Cow<'a, str> {
    match workdir.strip_prefix("file://") {
        Some(path) => percent_decode_str(path).decode_utf8_lossy(),
        None if workdir.starts_with('/') => workdir.into(),
        None => [folder, workdir].join("/").into(),
    }
}

/// `awaited` names the tool, for a call that has yet to be answered.
fn shell(pen: &mut Pen, key: Key, folder: &str, argv: &Argv, awaited: Option<Text>) {
    let words = Vec::from_iter(argv.words.iter().map(|word| word.text()));
    let line = argv.line.text();
    let command = match &*words {
        [] => Command::Line(&line),
        [shell, flag, script] if is_shell(shell) && matches!(&**flag, "-c" | "-lc") => Command::Line(script),
        words => Command::Words(words),
    };
    let text = command.text();
    // Codex takes this for its own tool, however it is called.
    if text.starts_with("apply_patch") {
        patch(pen, folder, words.get(1).filter(|_| words.len() == 2).map_or(&text, |patch| patch));
    }
    pen.shell(key, folder, command);
    awaited.into_iter().for_each(|name| pen.called(key, name, &text));
}

fn patch(pen: &mut Pen, folder: &str, patch: &str) {
    if pen.log.kind == Kind::Conversation {
        let paths =
            patch.lines().filter_map(|line| PATCHED_FILES.iter().find_map(|mark| line.strip_prefix(mark)));
        paths.for_each(|path| pen.wrote(folder, path.trim()));
    }
}

fn is_shell(program: &str) -> bool {
    let name =
        ["/bin/", "/usr/bin/"].iter().find_map(|folder| program.strip_prefix(folder)).unwrap_or(program);
    matches!(name, "sh" | "bash" | "zsh")
}
