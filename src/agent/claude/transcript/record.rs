//! The fields that are read from Claude Code's records. No others are, since a tool's result can imitate any record.

use crate::agent::transcript::json::{Members, Number, Text, TextBlocks, TextOrList, Unparsed, records};

records! {
    Record<'a> {
        "type" => kind: Text<'a>,
        "uuid" => uuid: Text<'a>,
        "parentUuid" => parent_uuid: Text<'a>,
        "timestamp" => timestamp: Text<'a>,
        "sessionId" => session: Text<'a>,
        "agentId" => agent: Text<'a>,
        "cwd" => cwd: Text<'a>,
        "isSidechain" => is_sidechain: bool,
        "isMeta" => is_meta: bool,
        "isCompactSummary" => is_compact_summary: bool,
        "isApiErrorMessage" => is_api_error: bool,
        "origin" => origin: Origin<'a>,
        "message" => message: Message<'a>,
        "toolUseResult" => result: Option<Unparsed<'a>>,
        "toolDenialKind" => denial: Text<'a>,
        "quotaLimits" => quota: Quota<'a>,
        "content" => content: TextBlocks<'a>,
        "attachment" => attachment: Attachment<'a>,
        "id" => id: Text<'a>,
        "requestRef" => request: Text<'a>,
        "subtype" => subtype: Text<'a>,
        "apiError" => api_error: Text<'a>,
        "streamCutCause" => cut_cause: Text<'a>,
        "modelUsage" => totals: Members<'a, Total>,
        "toolUseId" => call: Text<'a>,
        "promptUuid" => prompt: Text<'a>,
        "name" => tool: Text<'a>,
        "input" => input: Input<'a>,
    }
    Origin<'a> {
        "kind" => kind: Text<'a>,
    }
    Message<'a> {
        "id" => id: Text<'a>,
        "model" => model: Text<'a>,
        "stop_reason" => stop_reason: Text<'a>,
        "content" => content: Content<'a>,
        "usage" => usage: Option<Usage<'a>>,
    }
    Block<'a> {
        "type" => kind: Text<'a>,
        "text" => text: Text<'a>,
        "id" => id: Text<'a>,
        "name" => name: Text<'a>,
        "input" => input: Input<'a>,
        "tool_use_id" => call: Text<'a>,
        "content" => content: TextBlocks<'a>,
        "is_error" => is_error: bool,
    }
    Input<'a> {
        "command" => command: Text<'a>,
        "file_path" => path: Text<'a>,
        "pattern" => pattern: Text<'a>,
        "description" => description: Text<'a>,
        "prompt" => prompt: Text<'a>,
        "resume" => resume: Text<'a>,
    }
    Usage<'a> {
        "input_tokens" => input: Number,
        "output_tokens" => output: Number,
        "cache_creation_input_tokens" => cache_write: Number,
        "cache_read_input_tokens" => cache_read: Number,
        "cache_creation" => cache_creation: CacheCreation,
        "iterations" => iterations: Vec<Iteration<'a>>,
    }
    Iteration<'a> {
        "type" => kind: Text<'a>,
        "model" => model: Text<'a>,
        "input_tokens" => input: Number,
        "output_tokens" => output: Number,
        "cache_creation_input_tokens" => cache_write: Number,
        "cache_read_input_tokens" => cache_read: Number,
        "cache_creation" => cache_creation: CacheCreation,
    }
    CacheCreation {
        "ephemeral_1h_input_tokens" => for_an_hour: Number,
    }
    ToolUseResult<'a> {
        "agentId" => agent: Text<'a>,
        "runId" => workflow: Text<'a>,
        "status" => status: Text<'a>,
    }
    Quota<'a> {
        "resetsAt" => resets_at: Number,
        "rateLimitType" => kind: Text<'a>,
    }
    Attachment<'a> {
        "type" => kind: Text<'a>,
        "prompt" => prompt: TextBlocks<'a>,
        "sent" => sent: Option<Sent<'a>>,
        "came" => received: Option<Received<'a>>,
    }
    /// The request of a `model_call`.
    Sent<'a> {
        "model" => model: Text<'a>,
        "from" => from: History<'a>,
    }
    History<'a> {
        "runs" => parts: Vec<HistoryPart<'a>>,
    }
    HistoryPart<'a> {
        "agentId" => agent: Text<'a>,
    }
    /// The answer to a `model_call`.
    Received<'a> {
        "requestId" => request: Text<'a>,
        "isAborted" => is_aborted: bool,
        "stop_reason" => stop_reason: Text<'a>,
        "usage" => usage: Option<Usage<'a>>,
    }
    Total {
        "inputTokens" => input: Number,
        "outputTokens" => output: Number,
        "cacheCreationInputTokens" => cache_write: Number,
        "cacheReadInputTokens" => cache_read: Number,
        "cacheCreationEphemeral1hInputTokens" => for_an_hour: Number,
    }
    /// `agent-<id>.meta.json`.
    Meta<'a> {
        "agentType" => kind: Text<'a>,
        "description" => description: Text<'a>,
        "toolUseId" => launch: Text<'a>,
        "parentAgentId" => parent: Text<'a>,
        "spawnDepth" => depth: Number,
    }
}

pub type Content<'a> = TextOrList<'a, Block<'a>>;

impl<'a> Usage<'a> {
    /// The iterations whose tokens are not already in the response's own counts.
    pub fn advisors(&self) -> impl Iterator<Item = &Iteration<'a>> {
        self.iterations.iter().filter(|iteration| iteration.kind.text() == "advisor_message")
    }

    pub fn is_malformed(&self) -> bool {
        [self.input, self.output, self.cache_write, self.cache_read].into_iter().any(Number::is_invalid_count)
    }
}

impl<'a> Content<'a> {
    pub fn blocks_of(&self, kind: &'static str) -> impl Iterator<Item = &Block<'a>> {
        self.items.iter().filter(move |block| block.kind.text() == kind)
    }

    pub fn texts(&self) -> impl Iterator<Item = Text<'a>> {
        [self.string].into_iter().chain(self.blocks_of("text").map(|it| it.text)).filter(|it| it.is_present())
    }

    pub fn text(&self) -> Text<'a> {
        self.texts().next().unwrap_or_default()
    }
}
