//! What a request may hold: tools that the agent's program runs itself, and content that is in the request.
//!
//! Any other kind of tool runs on the maker's servers, and other content is fetched by them or stored with them.

use super::check::Rule::{self, Data, Inline, Model, Off, Tier};
use super::check::{Rules, Shape};

/// Anthropic's Messages API.
pub mod messages {
    use super::*;

    pub static RULES: Rules = Rules {
        request: &REQUEST,
        anywhere: &[
            ("tools", Rule::Shape(&TOOL)),
            ("content", Rule::Shape(&BLOCK)),
            ("source", Rule::Shape(&SOURCE)),
            ("schema", Data),
            ("mcp_servers", Off),
            ("container", Off),
            ("file_id", Off),
            ("url", Off),
        ],
    };

    static REQUEST: Shape = Shape {
        place: "request",
        kinds: &[],
        untyped_with: &["model"],
        takes_text: false,
        fields: &[
            ("model", Model),
            ("speed", Tier(&["standard"])),
            ("service_tier", Tier(&["auto", "standard_only"])),
            ("messages", Rule::Shape(&MESSAGE)),
            ("system", Rule::Shape(&BLOCK)),
            ("metadata", Data),
            ("stop_sequences", Data),
            ("billing_policy", Off),
            // Other gateways read these.
            ("api_key", Off),
            ("plugins", Off),
            ("web_search_options", Off),
        ],
    };

    static MESSAGE: Shape =
        Shape { place: "message", kinds: &[], untyped_with: &["role"], takes_text: false, fields: &[] };

    static BLOCK: Shape = Shape {
        place: "content",
        kinds: &[
            "text",
            "image",
            "document",
            "thinking",
            "redacted_thinking",
            "tool_use",
            "tool_result",
            "tool_reference",
            "tool_addition",
            "tool_removal",
            "compaction",
            "fallback",
        ],
        untyped_with: &[],
        takes_text: true,
        fields: &[
            ("text", Data),
            ("thinking", Data),
            ("input", Data),
            ("title", Data),
            ("context", Data),
            ("tool", Rule::Shape(&TOOL_CHANGE)),
            ("tool_changes", Rule::Shape(&BLOCK)),
        ],
    };

    static SOURCE: Shape = Shape {
        place: "source",
        kinds: &["base64", "text", "content"],
        untyped_with: &[],
        takes_text: false,
        fields: &[("data", Data)],
    };

    static TOOL: Shape = Shape {
        place: "tool",
        kinds: &["custom"],
        untyped_with: &["input_schema"],
        takes_text: false,
        fields: &[("description", Data), ("input_schema", Data), ("input_examples", Data)],
    };

    static TOOL_CHANGE: Shape = Shape {
        place: "tool",
        kinds: &["tool_reference", "tool_definition"],
        untyped_with: &[],
        takes_text: false,
        fields: &[("definition", Rule::Shape(&TOOL))],
    };
}

/// OpenAI's Responses API.
pub mod responses {
    use super::*;

    pub static RULES: Rules = Rules {
        request: &REQUEST,
        anywhere: &[
            ("tools", Rule::Shape(&TOOL)),
            ("content", Rule::Shape(&PART)),
            ("schema", Data),
            ("image_url", Inline),
            ("audio_url", Inline),
            ("file_url", Off),
            ("file_id", Off),
            ("container", Off),
            ("url", Off),
        ],
    };

    static REQUEST: Shape = Shape {
        place: "request",
        kinds: &[],
        untyped_with: &["model"],
        takes_text: false,
        fields: &[
            ("model", Model),
            ("service_tier", Tier(&["auto", "default", "flex"])),
            ("input", Rule::Shape(&ITEM)),
            ("tool_choice", Rule::Shape(&TOOL_CHOICE)),
            ("instructions", Data),
            ("metadata", Data),
            ("client_metadata", Data),
            // Its tokens would be in no response.
            ("background", Off),
            // These bring in what the account has stored, which may include tools.
            ("prompt", Off),
            ("conversation", Off),
            ("previous_response_id", Off),
            // Other gateways read these.
            ("api_key", Off),
            ("plugins", Off),
            ("web_search_options", Off),
        ],
    };

    static ITEM: Shape = Shape {
        place: "input",
        kinds: &[
            "message",
            "agent_message",
            "reasoning",
            "function_call",
            "function_call_output",
            "custom_tool_call",
            "custom_tool_call_output",
            "local_shell_call",
            "tool_search_call",
            "tool_search_output",
            "additional_tools",
            "configuration_update",
            "compaction",
            "compaction_trigger",
            "context_compaction",
        ],
        untyped_with: &["role"],
        takes_text: true,
        fields: &[
            ("output", Rule::Shape(&PART)),
            ("summary", Rule::Shape(&PART)),
            ("arguments", Data),
            ("input", Data),
            ("action", Data),
        ],
    };

    static PART: Shape = Shape {
        place: "content",
        kinds: &[
            "input_text",
            "output_text",
            "text",
            "refusal",
            "summary_text",
            "reasoning_text",
            "encrypted_content",
            "input_image",
            "input_audio",
            "input_file",
        ],
        untyped_with: &[],
        takes_text: true,
        fields: &[("text", Data), ("refusal", Data), ("encrypted_content", Data)],
    };

    /// A `configuration_update` has its tools under `add`, `remove` or `replace`.
    static TOOL: Shape = Shape {
        place: "tool",
        kinds: &["function", "custom", "namespace", "tool_search", "local_shell"],
        untyped_with: &["add", "remove", "replace"],
        takes_text: false,
        fields: &[
            ("description", Data),
            ("parameters", Data),
            ("output_schema", Data),
            ("format", Data),
            ("add", Rule::Shape(&TOOL)),
            ("remove", Rule::Shape(&TOOL)),
            ("replace", Rule::Shape(&TOOL)),
        ],
    };

    static TOOL_CHOICE: Shape = Shape {
        place: "tool",
        kinds: &["function", "custom", "allowed_tools"],
        untyped_with: &[],
        takes_text: true,
        fields: &[],
    };
}
