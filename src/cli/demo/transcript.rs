//! The transcript that Claude Code would leave of the sample audit, written as its run unfolds.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::audit::run::layout::{AGENTS, ARCHITECTURE};

const SESSION: &str = "demo";
const RECONNAISSANCE: [&str; 4] = ["product", "principals", "entry points", "execution"];
const MODULES: [&str; 5] = ["accounts", "app", "labels", "shipments", "webhooks"];
/// This agent runs one command outside the wrapper.
const UNSANDBOXED_AGENT: &str = "hunter-labels";
/// A critic or a verifier is done after this many steps.
const SHORT_TASK_STEPS: usize = 2;

pub struct Transcript {
    project: PathBuf,
    target: String,
    launched: BTreeSet<String>,
    working: Vec<Worker>,
    /// Numbers the responses, and varies their figures.
    responses: u64,
}

struct Worker {
    name: String,
    id: String,
    role: Role,
    steps: usize,
    /// The call that it waits for.
    call: Option<String>,
}

impl Transcript {
    pub fn new(claude: &Path, target: &Path) -> Self {
        let (project, target) = (claude.join("projects/parcel"), target.to_string_lossy().into());
        Self { project, target, launched: BTreeSet::new(), working: Vec::new(), responses: 0 }
    }

    /// Appends the records for a step that has `written` these files and left the run as it is.
    pub fn record<'a>(&mut self, run: &Run, written: impl Iterator<Item = &'a str>) -> anyhow::Result<()> {
        if self.responses == 0 {
            fs::create_dir_all(self.project.join(SESSION).join("subagents"))?;
            self.user_message(None, json!("Run a full security audit of this codebase."), None)?;
        }
        let was_hunting = self.is_hunting();
        for worker in std::mem::take(&mut self.working) {
            self.advance(worker, run)?;
        }
        for path in written.filter(|path| !path.starts_with(AGENTS)) {
            let call = self.call(
                None,
                "Write",
                json!({"file_path": run.location.path.join(path).to_string_lossy()}),
            )?;
            self.answer(None, &call, None)?;
        }
        for side in RECONNAISSANCE {
            self.launch(&format!("Recon {side}"), Role::Recon, "Map the target. Read only.")?;
        }
        if was_hunting && !self.is_hunting() {
            let wave = run.units().iter().filter_map(|unit| unit.work.wave).max().unwrap_or(1);
            self.launch(&format!("Critic, wave {wave}"), Role::Critic, "Look for gaps in the ledger.")?;
        }
        for agent in run.agents() {
            let scratch = format!("Scratch: {}/{AGENTS}/{}/scratch/", run.location.path.display(), agent.id);
            self.launch(agent.id.raw(), agent.role, &scratch)?;
        }
        Ok(())
    }

    fn is_hunting(&self) -> bool {
        self.working.iter().any(|worker| worker.role == Role::Hunter)
    }

    fn launch(&mut self, name: &str, role: Role, prompt: &str) -> io::Result<()> {
        if !self.launched.insert(name.into()) {
            return Ok(());
        }
        let id = format!("a{}", &crate::base::text::sha256(name)[..16]);
        let call = self.call(None, "Agent", json!({"description": name, "prompt": prompt}))?;
        self.answer(None, &call, Some(json!({"status": "async_launched", "agentId": id})))?;
        let worker = Worker { name: name.into(), id, role, steps: 0, call: None };
        self.user_message(Some(&worker), json!(prompt), None)?;
        self.make_call(worker)
    }

    fn advance(&mut self, mut worker: Worker, run: &Run) -> io::Result<()> {
        worker.call.take().map_or(Ok(()), |call| self.answer(Some(&worker), &call, None))?;
        let is_done = match worker.role {
            Role::Recon => run.inventory().file(ARCHITECTURE).is_some(),
            Role::Hunter => run.agent(&worker.name.as_str().into()).is_none_or(|agent| !agent.is_working),
            _ => worker.steps >= SHORT_TASK_STEPS,
        };
        if !is_done {
            return self.make_call(worker);
        }
        self.respond(Some(&worker), json!({"type": "text", "text": "Done."}), "end_turn")?;
        let notice = format!(
            "<task-notification><task-id>{}</task-id><status>completed</status></task-notification>",
            worker.id
        );
        self.user_message(None, json!(notice), None)
    }

    fn make_call(&mut self, mut worker: Worker) -> io::Result<()> {
        let (target, module) = (&self.target, MODULES[self.responses as usize % MODULES.len()]);
        let shell = |command: String| ("Bash", json!({"command": command}));
        let (tool, input) = match (worker.role, worker.steps) {
            (_, 1) if worker.name == UNSANDBOXED_AGENT => {
                shell(format!("cd {target} && python3 tests/check.py"))
            }
            (Role::Verifier, 1) | (Role::Hunter, 3) => {
                shell(format!("audit-sandbox {target} python3 tests/check.py"))
            }
            _ if self.responses.is_multiple_of(3) => {
                shell(format!("grep -n request {target}/parcel/{module}.py"))
            }
            _ => ("Read", json!({"file_path": format!("{target}/parcel/{module}.py")})),
        };
        (worker.call, worker.steps) = (Some(self.call(Some(&worker), tool, input)?), worker.steps + 1);
        self.working.push(worker);
        Ok(())
    }

    fn call(&mut self, by: Option<&Worker>, tool: &str, input: Value) -> io::Result<String> {
        let id = format!("toolu_{}", self.responses);
        self.respond(by, json!({"type": "tool_use", "id": id, "name": tool, "input": input}), "tool_use")
            .map(|()| id)
    }

    fn respond(&mut self, by: Option<&Worker>, block: Value, stop_reason: &str) -> io::Result<()> {
        self.responses += 1;
        let (model, context) = match by.map(|worker| (worker.role, 9000 + 3500 * worker.steps as u64)) {
            None => ("claude-opus-5", 14_000 + 150 * self.responses),
            Some((Role::Recon, context)) => ("claude-haiku-4-5", context),
            Some((_, context)) => ("claude-sonnet-5", context),
        };
        let spread = self.responses * 7919 % 1000;
        let usage = json!({"input_tokens": 3 + spread % 7, "output_tokens": 150 + spread,
                           "cache_creation_input_tokens": 1200 + 3 * spread, "cache_read_input_tokens": context});
        let message = json!({"id": format!("msg_{}", self.responses), "model": model, "content": [block],
                             "stop_reason": stop_reason, "usage": usage});
        self.append(by, json!({"type": "assistant", "message": message}))
    }

    fn answer(&self, to: Option<&Worker>, call: &str, details: Option<Value>) -> io::Result<()> {
        self.user_message(to, json!([{"type": "tool_result", "tool_use_id": call, "content": ""}]), details)
    }

    fn user_message(&self, to: Option<&Worker>, content: Value, details: Option<Value>) -> io::Result<()> {
        self.append(to, json!({"type": "user", "message": {"content": content}, "toolUseResult": details}))
    }

    fn append(&self, of: Option<&Worker>, mut record: Value) -> io::Result<()> {
        (record["timestamp"], record["sessionId"]) = (json!(jiff::Timestamp::now()), json!(SESSION));
        let name = of.map_or(SESSION.into(), |worker| format!("{SESSION}/subagents/agent-{}", worker.id));
        let mut file =
            fs::File::options().create(true).append(true).open(self.project.join(name + ".jsonl"))?;
        file.write_all(format!("{record}\n").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::agent::usage::subagent::State;
    use crate::agent::usage::{Prices, Reader, Sources};
    use crate::testing::Workspace;

    #[test]
    fn the_demos_transcript_agrees_with_its_run() {
        let (workspace, target) = (Workspace::new(), Path::new("/nowhere"));
        let (claude, zone) = (workspace.path.join("claude"), jiff::tz::TimeZone::UTC);
        let (mut transcript, mut reader, mut seen) = (Transcript::new(&claude, target), None, Vec::new());
        let sources = Sources::new(&[(crate::agent::Agent::Claude, claude)], zone);
        for step in super::super::script::steps(target, None).unwrap() {
            let run = step.play(&workspace.at("parcel/run-1")).unwrap();
            transcript.record(&run, step.paths()).unwrap();
            let reader = reader.get_or_insert_with(|| Reader::new(&sources, &run));
            assert!(reader.poll());
            seen.push(reader.usage(&run, &Prices::load(None, &mut Vec::new())).account.unwrap());
        }
        let (last, run) = (seen.last().unwrap(), workspace.run("parcel/run-1"));
        assert_eq!(
            Some(last.count(State::Done, SystemTime::now(), Duration::MAX) as u32),
            run.spending().spent
        );
        assert_eq!(
            Vec::from_iter(last.unwrapped.iter().map(|call| last.caller(call))),
            [UNSANDBOXED_AGENT.into()]
        );
        assert!(last.shell.wrapped > 0 && !last.total.cost_is_lower_bound() && last.by_phase.len() == 6);
        assert!(seen.iter().any(|account| account.estimate.is_some()));
    }
}
