//! The counting rules, each on a transcript made for it.

mod claude;
mod codex;
mod files;
mod inference;
mod ownership;
mod samples;
mod subagents;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::subagent::State;
use super::{Account, Prices, Reader, Sources, Usage};
use crate::agent::Agent;
use crate::audit::run::Run;
use crate::testing::Workspace;

const RUN: &str = "/home/a/security-audit-skill/shop/run-1";
const NEXT_RUN: &str = "/home/a/security-audit-skill/shop/run-2";
const START: i64 = 1_790_000_000;
const TIMEOUT: Duration = Duration::from_mins(15);

/// A run, and both agents' directories.
struct Machine {
    workspace: Workspace,
    run: String,
}

/// A transcript in the making. Each record comes a second after the one before.
#[derive(Clone)]
struct Script {
    records: Vec<Value>,
    second: i64,
    /// Added to each record.
    common: Value,
}

impl Machine {
    fn new() -> Self {
        Self::with_run("shop/run-1")
    }

    fn with_run(run: &str) -> Self {
        let workspace = Workspace::new();
        workspace.write(
            &format!("{run}/run-metadata.json"),
            r#"{"repo": "shop", "run_status": "in_progress", "budget": 20}"#,
        );
        Self { workspace, run: run.into() }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.workspace.path.join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    /// `name` is below the project's directory, without its ending.
    fn claude(&self, name: &str, script: &Script) -> &Self {
        self.write(&format!("claude/projects/p/{name}.jsonl"), script.text())
    }

    fn subagent(&self, id: &str, meta: Value, script: &Script) -> &Self {
        self.write(&format!("claude/projects/p/s/subagents/agent-{id}.meta.json"), meta.to_string());
        self.claude(&format!("s/subagents/agent-{id}"), script)
    }

    fn run(&self) -> Run {
        self.workspace.run(&self.run)
    }

    fn reader(&self) -> Reader {
        let directories = [(Agent::Claude, self.path("claude")), (Agent::Codex, self.path("codex"))];
        Reader::new(&Sources::new(&directories, TimeZone::UTC), &self.run())
    }

    fn usage_of(&self, reader: &Reader) -> Usage {
        reader.usage(&self.run(), &Prices::load(None, &mut Vec::new()))
    }

    fn usage(&self) -> Usage {
        let mut reader = self.reader();
        reader.refresh();
        self.usage_of(&reader)
    }

    fn account(&self) -> Account {
        self.usage().account.unwrap()
    }

    /// Tests give each response its own power of two or ten, so the sum says which were counted.
    fn output(&self) -> u64 {
        self.account().total.tokens.output
    }

    fn states(&self) -> Vec<(String, State)> {
        self.account().agents.iter().map(|agent| (agent.id.to_string(), agent.recorded_state)).collect()
    }
}

impl Script {
    fn new(second: i64, common: Value) -> Self {
        Self { records: Vec::new(), second, common }
    }

    fn conversation(session: &str) -> Self {
        Self::new(0, json!({"sessionId": session}))
    }

    /// A conversation that has joined the run, and has no output yet.
    fn audit() -> Self {
        Self::conversation("s").prompt("Audit.").write(0, &format!("{RUN}/architecture.md"))
    }

    fn agent(second: i64, prompt: &str) -> Self {
        Self::new(second, json!({"sessionId": "s", "isSidechain": true})).prompt(prompt)
    }

    fn at(self, second: i64) -> Self {
        Self { second, ..self }
    }

    fn add(mut self, record: Value) -> Self {
        let time = Timestamp::from_second(START + self.second).unwrap();
        self.records.push(json!({"timestamp": time, "uuid": uuid::Uuid::new_v4().to_string()}));
        self.second += 1;
        let common = self.common.clone();
        self.with(common).with(record)
    }

    /// Changes the last record.
    fn with(mut self, changes: Value) -> Self {
        fn merge(value: &mut Value, changes: Value) {
            match changes {
                Value::Object(fields) if value.is_object() => {
                    fields.into_iter().for_each(|(key, it)| merge(&mut value[&key], it))
                }
                other => *value = other,
            }
        }
        merge(self.records.last_mut().unwrap(), changes);
        self
    }

    fn copy(mut self, from: &Self, records: impl std::slice::SliceIndex<[Value], Output = [Value]>) -> Self {
        self.records.extend_from_slice(&from.records[records]);
        self
    }

    fn prompt(self, text: &str) -> Self {
        self.add(json!({"type": "user", "message": {"content": text}}))
    }

    fn reply(self, output: u64) -> Self {
        let (id, usage) = (uuid::Uuid::new_v4().to_string(), json!({"output_tokens": output}));
        self.add(json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet-5", "stop_reason": "tool_use", "usage": usage}}))
    }

    fn finish(self, output: u64) -> Self {
        self.reply(output).with(json!({"message": {"stop_reason": "end_turn"}}))
    }

    fn call(self, output: u64, id: &str, name: &str, input: Value) -> Self {
        self.reply(output).with(
            json!({"message": {"content": [{"type": "tool_use", "id": id, "name": name, "input": input}]}}),
        )
    }

    fn write(self, output: u64, path: &str) -> Self {
        self.call(output, path, "Write", json!({"file_path": path}))
    }

    fn shell(self, id: &str, command: &str) -> Self {
        self.call(0, id, "Bash", json!({"command": command}))
    }

    fn launch(self, id: &str, prompt: &str) -> Self {
        self.call(0, id, "Agent", json!({"prompt": prompt}))
    }

    fn answer(self, id: &str, text: &str, is_error: bool) -> Self {
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error});
        self.add(json!({"type": "user", "message": {"content": [result]}}))
    }

    fn in_background(self, id: &str, agent: &str, prompt: &str) -> Self {
        self.launch(id, prompt)
            .answer(id, "", false)
            .with(json!({"toolUseResult": {"status": "async_launched", "agentId": agent}}))
    }

    fn api_error(self, text: &str) -> Self {
        self.reply(0).with(json!({"isApiErrorMessage": true, "message": {"model": "<synthetic>", "content": [{"type": "text", "text": text}]}}))
    }

    fn text(&self) -> String {
        self.records.iter().map(|record| format!("{record}\n")).collect()
    }
}

fn notice(agent: &str, status: &str) -> String {
    format!(
        "<task-notification>\n<task-id>{agent}</task-id>\n<status>{status}</status>\n</task-notification>"
    )
}

fn time(second: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs((START + second) as u64)
}

fn named<const N: usize>(states: [(&str, State); N]) -> Vec<(String, State)> {
    states.map(|(id, state)| (id.into(), state)).into()
}
