//! The shell calls of `exec` scripts.
//!
//! Codex writes a `CommandExecution` only when a command ends, and never for a denied one. So a command that a script
//! spells out counts at once, and its `CommandExecution` is then the same call.

use std::collections::VecDeque;

use super::calls::{HOOK_DENIAL, NOT_STARTED, within};
use super::javascript;
use super::record::Payload;
use crate::agent::transcript::command::Command;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::Origin;
use crate::agent::transcript::recorder::{PREVIEW_LEN, Recorder};

/// How many commands that have not ended are remembered.
const MAX_PENDING: usize = 256;
const SCRIPT_ERROR: &str = "Script error:\n";
/// A denial ends with this and the command.
const DENIED_COMMAND: &str = ". Command: ";

#[derive(Default)]
pub struct Scripts {
    pending: VecDeque<Pending>,
    /// The scripts without output yet.
    running: VecDeque<Key>,
}

struct Pending {
    script: Key,
    call: Key,
    command: Key,
}

impl Scripts {
    pub fn started(&mut self, recorder: &mut Recorder, script: Key, source: &str, directory: &str) {
        if is_replay(recorder) {
            return;
        }
        push_bounded(&mut self.running, script);
        for (index, found) in javascript::shell_calls(source).into_iter().take(MAX_PENDING).enumerate() {
            let call = Key::of((script, index));
            recorder.shell(call, &within(directory, &found.workdir), Command::Line(&found.command));
            push_bounded(
                &mut self.pending,
                Pending { script, call, command: Key::of(found.command.as_str()) },
            );
        }
    }

    /// For a command that has ended: the call that it was already counted as.
    pub fn take_call(&mut self, command: &str) -> Option<Key> {
        let command = Key::of(command);
        let index = self.pending.iter().rposition(|it| it.command == command)?;
        Some(self.pending.remove(index)?.call)
    }

    /// `call` is a script, or a `wait` for one that was still running when it was first answered.
    pub fn answered(&mut self, recorder: &mut Recorder, call: Key, payload: &Payload) {
        let script = self.running.iter().position(|it| *it == call).and_then(|it| self.running.remove(it));
        let status = payload.output.first().start(PREVIEW_LEN);
        let is_answer = status.starts_with("Script ") || status == NOT_STARTED;
        if !is_answer || is_replay(recorder) {
            return;
        }
        let (has_failed, blocks) =
            (status.starts_with("Script failed"), Vec::from_iter(payload.output.texts()));
        for (index, block) in
            blocks.iter().enumerate().filter(|it| it.1.start(PREVIEW_LEN).contains(HOOK_DENIAL))
        {
            let text = block.text();
            // The error is Codex's own. What the script printed could be a command's imitation of it.
            let error = text.strip_prefix(SCRIPT_ERROR).filter(|_| has_failed && index + 1 == blocks.len());
            if !error.unwrap_or(&text).starts_with(HOOK_DENIAL) {
                continue;
            }
            match self.take_denied(script, &text) {
                Some(denied) => recorder.refused(denied),
                // The script computed the command.
                None if error.is_some() && text.contains(DENIED_COMMAND) => {
                    recorder.shell(call, "", Command::Line(""));
                    recorder.refused(call);
                }
                None => {}
            }
        }
        // A command that is still running counts again when it ends.
        if has_failed || status == NOT_STARTED {
            self.pending.iter().filter(|it| it.script == call).for_each(|it| recorder.not_reached(it.call));
            self.pending.retain(|it| it.script != call);
        }
    }

    fn take_denied(&mut self, script: Option<Key>, denial: &str) -> Option<Key> {
        let ends = denial.match_indices(DENIED_COMMAND).take(MAX_PENDING);
        let commands = Vec::from_iter(ends.map(|(at, mark)| Key::of(&denial[at + mark.len()..])));
        let fits =
            |it: &Pending| script.is_none_or(|script| it.script == script) && commands.contains(&it.command);
        let index = self.pending.iter().position(fits)?;
        Some(self.pending.remove(index)?.call)
    }
}

/// A replay lacks the events that say which commands ran.
fn is_replay(recorder: &mut Recorder) -> bool {
    let Origin { is_inherited, predates_thread, .. } = recorder.span().origin;
    is_inherited || predates_thread
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == MAX_PENDING {
        list.pop_front();
    }
    list.push_back(item);
}
