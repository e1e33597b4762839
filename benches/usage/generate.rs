//! Transcripts of one run, in the shapes that the two coding agents write.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

pub const RUN: &str = "/home/auditor/security-audit-skill/shop/run-1";
const SESSION: &str = "0199aaaa-0000-7000-8000-000000000000";
const RESPONSES_PER_AGENT: usize = 120;
const START: i64 = 1_790_000_000_000;

#[derive(Clone, Copy)]
pub struct Mix {
    pub is_codex: bool,
    /// The mean length of a tool's result, in lines of source.
    pub result_lines: u64,
}

/// What `usage` has to find.
#[derive(Default)]
pub struct Truth {
    pub subagents: u64,
    pub output: u64,
    pub shell: u64,
    pub lines: u64,
    pub bytes: u64,
    pub files: Vec<PathBuf>,
}

pub struct Writer {
    mix: Mix,
    /// Lines of this program's own source, escaped as in JSON.
    source: Vec<String>,
    random: u64,
    clock: i64,
    text: String,
    pub truth: Truth,
}

impl Writer {
    pub fn new(mix: Mix) -> Self {
        let source =
            [include_str!("../../src/audit/run/ledger/mod.rs"), include_str!("../../src/cli/status.rs")]
                .concat();
        let escaped = |(number, line)| {
            let quoted = json!(format!("{number:>6}\t{line}\n")).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let source = source.lines().enumerate().map(escaped).collect();
        Self { mix, source, random: 7, clock: START, text: String::new(), truth: Truth::default() }
    }

    /// Subagents until there are `bytes` of them, and their conversation last.
    pub fn write(&mut self, home: &Path, bytes: u64) {
        let directory = home.join(if self.mix.is_codex {
            ".codex/sessions/2026/09/21"
        } else {
            ".claude/projects/-shop"
        });
        let codex_file = |thread: &str| directory.join(format!("rollout-2026-09-21T00-00-00-{thread}.jsonl"));
        self.begin(None, "Audit this repository.");
        self.exchange(None, Some(format!("mkdir -p {RUN}/agents")));
        let mut conversation = std::mem::take(&mut self.text);
        while self.truth.bytes < bytes {
            self.truth.subagents += 1;
            let (number, call) = (self.truth.subagents, self.id());
            let agent = format!("0199aaaa-0000-7000-8000-{number:012x}");
            let prompt = format!(
                "You hunt in your units.\\n{}Scratch: {RUN}/agents/hunter-{number}/scratch/",
                self.prose(150)
            );
            self.launch(&call, &agent, &prompt);
            conversation += &std::mem::take(&mut self.text);
            self.begin(Some(&agent), &prompt);
            for _ in 0..RESPONSES_PER_AGENT {
                let command = (self.below(3) == 0).then(|| self.command());
                self.exchange(Some(&agent), command);
            }
            let file = directory.join(format!("{SESSION}/subagents/agent-{agent}.jsonl"));
            self.save(if self.mix.is_codex { codex_file(&agent) } else { file.clone() });
            if !self.mix.is_codex {
                let meta = json!({"agentType": "general-purpose", "toolUseId": call, "spawnDepth": 1});
                fs::write(file.with_extension("meta.json"), meta.to_string()).unwrap();
            }
        }
        self.text = conversation;
        self.save(if self.mix.is_codex {
            codex_file(SESSION)
        } else {
            directory.join(format!("{SESSION}.jsonl"))
        });
    }

    /// One more response of the conversation's, with its tool's result.
    pub fn more(&mut self) -> String {
        self.exchange(None, None);
        std::mem::take(&mut self.text)
    }

    fn save(&mut self, path: PathBuf) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &self.text).unwrap();
        self.truth.bytes += std::mem::take(&mut self.text).len() as u64;
        self.truth.files.push(path);
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.random >> 16) % bound
    }

    fn id(&mut self) -> String {
        format!("{:012x}{:012x}", self.below(1 << 48), self.below(1 << 48))
    }

    fn prose(&mut self, mean_lines: u64) -> String {
        let (first, count) = (self.below(self.source.len() as u64), 1 + self.below(2 * mean_lines - 1));
        (first..first + count).map(|line| self.source[line as usize % self.source.len()].as_str()).collect()
    }

    /// Hardly any two are alike.
    fn command(&mut self) -> String {
        let (word, line) = (self.below(1 << 30), self.below(900));
        match self.below(20) {
            0 => format!("cd /home/auditor/shop && cargo test case_{word}"),
            1..=3 => format!(
                "/usr/local/bin/audit-sandbox /home/auditor/shop cargo test case_{word} 2>&1 | tail -40"
            ),
            4..=9 => format!("rg -n \"fn (check|verify)_{word}\" /home/auditor/shop/src | head -50"),
            10..=14 => {
                format!("cd /home/auditor/shop && sed -n '{line},{}p' src/module_{word}.rs", line + 80)
            }
            15..=17 => format!("grep -rn 'token_{word}' --include=*.rs . 2>/dev/null | grep -v test"),
            _ => format!("git -C /home/auditor/shop log --oneline -5 -- src/module_{word}.rs"),
        }
    }

    fn time(&mut self) -> String {
        self.truth.lines += 1;
        self.clock += 5 + self.below(50) as i64;
        format!("{:.3}", jiff::Timestamp::from_millisecond(self.clock).unwrap())
    }

    fn claude(&mut self, agent: Option<&str>, body: String) {
        let (parent, uuid, time, is_sidechain) = (self.id(), self.id(), self.time(), agent.is_some());
        let agent = agent.map(|agent| format!(r#""agentId":"{agent}","#)).unwrap_or_default();
        let _ = writeln!(
            self.text,
            r#"{{"parentUuid":"{parent}-0000-4000-8","isSidechain":{is_sidechain},{agent}{body},"uuid":"{uuid}-0000-4000-8","timestamp":"{time}","userType":"external","cwd":"/home/auditor/shop","sessionId":"{SESSION}","version":"2.1.195","gitBranch":"main"}}"#
        );
    }

    fn codex(&mut self, kind: &str, payload: String) {
        let time = self.time();
        let _ = writeln!(self.text, r#"{{"timestamp":"{time}","type":"{kind}","payload":{{{payload}}}}}"#);
    }

    fn begin(&mut self, agent: Option<&str>, prompt: &str) {
        if !self.mix.is_codex {
            return self
                .claude(agent, format!(r#""type":"user","message":{{"role":"user","content":"{prompt}"}}"#));
        }
        let source = agent.map_or(
            json!("cli"),
            |_| json!({"subagent": {"thread_spawn": {"parent_thread_id": SESSION, "depth": 1}}}),
        );
        let (thread, turn, instructions) = (agent.unwrap_or(SESSION), self.id(), self.prose(200));
        self.codex(
            "session_meta",
            format!(r#""id":"{thread}","source":{source},"base_instructions":{{"text":"{instructions}"}}"#),
        );
        self.codex("event_msg", format!(r#""type":"task_started","turn_id":"{turn}""#));
        self.codex(
            "turn_context",
            format!(r#""turn_id":"{turn}","cwd":"/home/auditor/shop","model":"gpt-5.5""#),
        );
        self.codex("event_msg", format!(r#""type":"user_message","message":"{prompt}""#));
    }

    fn launch(&mut self, call: &str, agent: &str, prompt: &str) {
        if self.mix.is_codex {
            let arguments = json!(format!(r#"{{"message":"{prompt}"}}"#));
            self.codex_call(
                call,
                "spawn_agent",
                &arguments.to_string(),
                &format!(r#"{{\"agent_id\":\"{agent}\"}}"#),
            );
        } else {
            let input =
                format!(r#"{{"description":"Hunt","subagent_type":"general-purpose","prompt":"{prompt}"}}"#);
            let details = format!(r#"{{"status":"async_launched","agentId":"{agent}","prompt":"{prompt}"}}"#);
            self.claude_call(None, call, ("Agent", &input), ("Async agent launched successfully.", &details));
        }
    }

    fn exchange(&mut self, agent: Option<&str>, command: Option<String>) {
        let (call, result) = (self.id(), self.prose(self.mix.result_lines));
        let path = format!("/home/auditor/shop/src/module_{}.rs", self.below(500));
        // Codex reads files with the shell too.
        match command.or_else(|| self.mix.is_codex.then(|| format!("sed -n '1,{}p' {path}", self.below(400))))
        {
            Some(command) if self.mix.is_codex => {
                let arguments = json!(json!({"cmd": command, "workdir": "/home/auditor/shop"}).to_string());
                self.codex_call(&call, "exec_command", &arguments.to_string(), &result);
            }
            Some(command) => {
                let input = json!({"command": command, "description": "Look at the source"}).to_string();
                let details =
                    format!(r#"{{"stdout":"{result}","stderr":"","interrupted":false,"isImage":false}}"#);
                self.claude_call(agent, &call, ("Bash", &input), (&result, &details));
            }
            None => {
                let details =
                    format!(r#"{{"type":"text","file":{{"filePath":"{path}","content":"{result}"}}}}"#);
                return self.claude_call(
                    agent,
                    &call,
                    ("Read", &json!({"file_path": path}).to_string()),
                    (&result, &details),
                );
            }
        }
        self.truth.shell += 1;
    }

    /// The response takes two lines, and its output count is final only on the second.
    fn claude_call(
        &mut self,
        agent: Option<&str>,
        call: &str,
        (name, input): (&str, &str),
        (result, details): (&str, &str),
    ) {
        let (id, output, written, read) =
            (self.id(), 50 + self.below(900), self.below(5000), self.below(150_000));
        self.truth.output += output;
        let thinking = format!(
            r#"{{"type":"thinking","thinking":"","signature":"{}"}}"#,
            id.repeat(self.mix.result_lines.min(20) as usize)
        );
        let tool_use = format!(r#"{{"type":"tool_use","id":"{call}","name":"{name}","input":{input}}}"#);
        for (block, stop, output) in [(thinking, "null", 2), (tool_use, r#""tool_use""#, output)] {
            let usage = format!(
                r#"{{"input_tokens":3,"cache_creation_input_tokens":{written},"cache_read_input_tokens":{read},"output_tokens":{output},"service_tier":"standard","cache_creation":{{"ephemeral_5m_input_tokens":{written},"ephemeral_1h_input_tokens":0}}}}"#
            );
            self.claude(agent, format!(
                r#""type":"assistant","message":{{"model":"claude-sonnet-5","id":"msg_{id}","type":"message","role":"assistant","content":[{block}],"stop_reason":{stop},"stop_sequence":null,"usage":{usage}}},"requestId":"req_{id}""#
            ));
        }
        self.claude(agent, format!(
            r#""type":"user","message":{{"role":"user","content":[{{"tool_use_id":"{call}","type":"tool_result","content":"{result}"}}]}},"toolUseResult":{details}"#
        ));
    }

    fn codex_call(&mut self, call: &str, name: &str, arguments: &str, result: &str) {
        let (id, output, input) = (self.id(), 50 + self.below(900), self.below(150_000));
        self.truth.output += output;
        let usage = |output| {
            format!(
                r#"{{"input_tokens":{input},"cached_input_tokens":{},"output_tokens":{output},"reasoning_output_tokens":9,"total_tokens":{}}}"#,
                input / 2,
                input + output
            )
        };
        let (last, total) = (usage(output), usage(self.truth.output));
        let window = r#"{"used_percent":12.0,"window_minutes":300,"resets_at":1791201600}"#;
        self.codex(
            "response_item",
            format!(r#""type":"reasoning","summary":[],"encrypted_content":"{}""#, id.repeat(40)),
        );
        self.codex(
            "response_item",
            format!(r#""type":"function_call","name":"{name}","arguments":{arguments},"call_id":"{call}""#),
        );
        self.codex(
            "response_item",
            format!(r#""type":"function_call_output","call_id":"{call}","output":"{result}""#),
        );
        self.codex(
            "token_usage_record",
            format!(r#""response_id":"resp_{id}","usage":{last},"thread_token_usage":{total}"#),
        );
        self.codex("event_msg", format!(
            r#""type":"token_count","info":{{"total_token_usage":{total},"last_token_usage":{last}}},"rate_limits":{{"primary":{window},"secondary":{window}}}"#
        ));
    }
}
