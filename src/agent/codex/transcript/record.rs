//! The fields that are read from Codex's records. No others are, since a tool's output can imitate any record.

use crate::agent::transcript::json::{Members, Number, Text, TextBlocks, TextOrList, Unparsed, records};

records! {
    Record<'a> {
        "type" => kind: Text<'a>,
        "timestamp" => timestamp: Text<'a>,
        "ordinal" => ordinal: Number,
        "payload" => payload: Payload<'a>,
        "metadata" => metadata: Metadata,
    }
    Metadata {
        "history_sequence" => sequence: Number,
    }
    /// The fields of every type of payload.
    Payload<'a> {
        "type" => kind: Text<'a>,
        "id" => id: Text<'a>,
        "session_id" => session: Text<'a>,
        "source" => source: Source<'a>,
        "parent_thread_id" => parent: Text<'a>,
        "forked_from_id" => forked_from: Text<'a>,
        "agent_path" => agent_path: Text<'a>,
        "subagent_history_start_ordinal" => first_own_ordinal: Number,
        "cwd" => cwd: Text<'a>,
        "model" => model: Text<'a>,
        "turn_id" => turn: Text<'a>,
        "message" => message: Text<'a>,
        "name" => name: Text<'a>,
        "call_id" => call: Text<'a>,
        "arguments" => arguments: Text<'a>,
        "input" => input: Text<'a>,
        "role" => role: Text<'a>,
        "output" => output: TextBlocks<'a>,
        "item" => item: Item<'a>,
        "error" => error: Option<Failure<'a>>,
        "response_id" => response: Text<'a>,
        "usage" => usage: Option<Usage>,
        "info" => info: Option<Info>,
        "rate_limits" => rate_limits: Option<RateLimits>,
    }
    Source<'a> {
        "subagent" => subagent: Option<Subagent<'a>>,
    }
    Subagent<'a> {
        "thread_spawn" => spawn: Option<Spawn<'a>>,
    }
    Spawn<'a> {
        "parent_thread_id" => parent: Text<'a>,
        "agent_path" => agent_path: Text<'a>,
    }
    Item<'a> {
        "type" => kind: Text<'a>,
        "id" => id: Text<'a>,
        "status" => status: Text<'a>,
        "command" => command: Argv<'a>,
        "cwd" => cwd: Text<'a>,
        "changes" => changes: Members<'a, Unparsed<'a>>,
        "agent_thread_id" => agent: Text<'a>,
    }
    Failure<'a> {
        "message" => message: Text<'a>,
        "codex_error_info" => kind: Text<'a>,
    }
    Info {
        "total_token_usage" => total: Option<Usage>,
        "last_token_usage" => last: Option<Usage>,
    }
    Usage {
        "input_tokens" => input: Number,
        "cached_input_tokens" => cache_read: Number,
        "cache_write_input_tokens" => cache_write: Number,
        "output_tokens" => output: Number,
        "reasoning_output_tokens" => reasoning: Number,
        "total_tokens" => total: Number,
    }
    RateLimits {
        "primary" => primary: Window,
        "secondary" => secondary: Window,
    }
    Window {
        "used_percent" => used_percent: Number,
        "window_minutes" => minutes: Number,
        "resets_at" => resets_at: Number,
    }
    /// The JSON in a function call's `arguments`.
    Arguments<'a> {
        "cmd" => cmd: Argv<'a>,
        "command" => command: Argv<'a>,
        "workdir" => workdir: Text<'a>,
        "input" => input: Text<'a>,
        "message" => message: Text<'a>,
        "task_name" => task: Text<'a>,
    }
    /// The JSON in the output of `spawn_agent`.
    Spawned<'a> {
        "agent_id" => agent: Text<'a>,
        "task_name" => agent_path: Text<'a>,
    }
}

/// A shell line, or a program and its arguments.
pub type Argv<'a> = TextOrList<'a, Text<'a>>;

impl Payload<'_> {
    pub fn has_malformed_usage(&self) -> bool {
        let usage = self.usage.as_ref().or(self.info.as_ref().and_then(|info| info.last.as_ref()));
        usage.is_some_and(|it| {
            [it.input, it.output, it.cache_write, it.cache_read].into_iter().any(Number::is_invalid_count)
        })
    }
}
