//! What a request may hold.

use proptest::prelude::*;

use super::super::api::Api;
use super::super::check::{Checked, check};
use super::super::fuzzing::fuzz;
use super::*;

const URL: &str = "https://example.invalid/?data";

fn verdict(api: Api, body: impl ToString) -> Result<Checked, String> {
    check(api.rules(), body.to_string().as_bytes()).map_err(|refusal| refusal.to_string())
}

#[track_caller]
fn assert_refused(api: Api, body: impl ToString, cause: &str) {
    let (body, verdict) = (body.to_string(), verdict(api, body));
    assert!(verdict.as_ref().is_err_and(|it| it.contains(cause)), "{body}: {verdict:?}");
}

fn with_block(block: Value) -> Value {
    json!({"model": "m", "messages": [{"role": "user", "content": [block]}]})
}

fn with_item(item: Value) -> Value {
    json!({"model": "m", "input": [item]})
}

/// Everything that Claude Code may send, with words in its data that would be refused elsewhere.
fn full_messages_request() -> Value {
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let schema = json!({"$schema": URL, "properties": {"url": {"type": "string"}, "Tools": {}}});
    json!({
        "model": MODEL, "max_tokens": 9, "temperature": 0.5, "stream": true, "mcp_servers": [], "container": null,
        "system": [{"type": "text", "text": URL, "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
        "tools": [{"name": "Fetch", "description": URL, "input_schema": schema}],
        "tool_choice": {"type": "tool", "name": "Fetch"},
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        "a_field_of_next_year": {"type": "new", "Level": [1, -1, true, "see https://example.invalid"]},
        "messages": [
            {"role": "user", "content": URL},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": URL, "signature": "s"},
                {"type": "tool_use", "id": "1", "name": "Fetch", "input": {"url": URL, "type": "web_search"}},
            ]},
            {"role": "user", "content": [{"content": [image, {"type": "tool_reference", "tool_name": "A"}], "type": "tool_result"}]},
            {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": "A"}}]},
        ],
    })
}

fn full_responses_request() -> Value {
    let function = json!({"type": "function", "name": "f", "parameters": {"properties": {"url": {}}}});
    json!({
        "model": "gpt-6.2-sol", "instructions": URL, "tool_choice": "auto", "background": false, "store": false,
        "tools": [function, {"type": "tool_search", "execution": "client"}],
        "client_metadata": {"x-codex-window-id": URL},
        "input": [
            {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [function]}]},
            {"role": "user", "content": URL},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": URL}], "content": null},
            {"type": "function_call", "arguments": URL},
            {"type": "function_call_output", "output": [{"type": "input_image", "image_url": "data:image/png;base64,AA"}]},
            {"type": "custom_tool_call_output", "output": URL},
            {"type": "configuration_update", "tools": {"add": [function]}},
        ],
    })
}

#[test]
fn local_tools_and_inline_content_pass() {
    assert_eq!(
        verdict(Api::Messages, full_messages_request()),
        Ok(Checked { model: MODEL.into(), tier: None })
    );
    assert_eq!(verdict(Api::Responses, full_responses_request()).unwrap().model, "gpt-6.2-sol");
}

#[test]
fn a_tool_of_the_makers_servers_is_refused_wherever_a_tool_can_stand() {
    for kind in
        ["web_search_20250305", "web_fetch_20260209", "code_execution_20250825", "mcp_toolset", "Custom"]
    {
        let tool = json!({"type": kind, "name": "t", "input_schema": {}});
        let addition =
            json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}});
        for body in [
            json!({"model": "m", "tools": [tool]}),
            json!({"model": "m", "tools": tool}),
            json!({"model": "m", "fallbacks": [{"model": "n", "Tools": [[tool]]}]}),
            json!({"model": "m", "messages": [{"role": "system", "tools": [tool]}]}),
            with_block(json!({"type": "compaction", "tool_changes": [addition]})),
            with_block(addition),
        ] {
            assert_refused(Api::Messages, body, &format!("{kind} is not an allowed kind of tool"));
        }
    }
    for kind in ["web_search", "web_search_preview", "mcp", "code_interpreter", "shell", "file_search"] {
        let tool = json!({"type": kind});
        for body in [
            json!({"model": "m", "tools": [tool]}),
            json!({"model": "m", "tools": [kind]}),
            json!({"model": "m", "tool_choice": tool}),
            json!({"model": "m", "tool_choice": {"type": "allowed_tools", "tools": [tool]}}),
            with_item(json!({"type": "additional_tools", "tools": [{"type": "namespace", "tools": [tool]}]})),
            with_item(json!({"type": "tool_search_output", "tools": [tool]})),
            with_item(json!({"type": "configuration_update", "tools": {"replace": [tool]}})),
        ] {
            assert_refused(Api::Responses, body, &format!("{kind} is not an allowed kind of tool"));
        }
    }
}

#[test]
fn content_from_elsewhere_is_refused_however_deep_it_lies() {
    let image = json!({"type": "image", "source": {"type": "url", "url": URL}});
    let document = json!({"type": "document", "source": {"type": "content", "content": [image]}});
    for (block, cause) in [
        (image.clone(), "url"),
        (json!({"type": "tool_result", "content": [document]}), "url"),
        (json!({"type": "image", "source": {"type": "base64", "url": URL}}), "field url"),
        (json!({"type": "image", "source": URL}), "kind of source"),
        (json!({"type": "document", "source": {"type": "file", "file_id": "f"}}), "file_id"),
        (json!({"type": "server_tool_use", "name": "web_fetch", "input": {}}), "kind of content"),
        (json!({"text": "no type"}), "no type"),
    ] {
        assert_refused(Api::Messages, with_block(block), cause);
    }
    assert_refused(Api::Messages, json!({"model": "m", "system": [image]}), "url");
    for (part, cause) in [
        (json!({"type": "input_image", "image_url": URL}), "image_url holds a URL"),
        (json!({"type": "input_image", "image_url": "example.invalid/a"}), "image_url holds a URL"),
        (json!({"type": "input_image", "image_url": {"url": URL}}), "field image_url"),
        (json!({"type": "input_file", "file_url": URL}), "file_url"),
        (json!({"type": "input_file", "file_data": format!(" {URL}")}), "file_data holds a URL"),
        (json!({"type": "input_file", "file_id": "f"}), "file_id"),
    ] {
        assert_refused(Api::Responses, with_item(json!({"role": "user", "content": [part]})), cause);
        assert_refused(
            Api::Responses,
            with_item(json!({"type": "function_call_output", "output": [part]})),
            cause,
        );
    }
    assert_refused(Api::Responses, with_item(json!({"id": "a stored item"})), "no type");
}

#[test]
fn fields_that_reach_other_servers_or_stored_data_are_refused() {
    for (api, field, value) in [
        (Api::Messages, "mcp_servers", json!([{"name": "a"}])),
        (Api::Messages, "container", json!("c")),
        (Api::Messages, "api_key", json!("another")),
        (Api::Messages, "api_base", json!(URL)),
        (Api::Responses, "background", json!(true)),
        (Api::Responses, "prompt", json!({"id": "p"})),
        (Api::Responses, "previous_response_id", json!("r")),
        (Api::Responses, "webhook", json!([URL])),
    ] {
        assert_refused(api, json!({"model": "m", field: value}), &format!("the field {field}"));
    }
}

#[test]
fn what_two_parsers_could_read_differently_is_refused() {
    for (body, cause) in [
        (r#"{"model": "cheap", "model": "dear"}"#, "model is given twice"),
        (r#"{"model": "cheap", "mod\u0065l": "dear"}"#, "model is given twice"),
        (r#"{"model": "cheap", "Model": "dear"}"#, "Model is given twice, or is not spelled"),
        (r#"{"model": "m", "tool\u017f": []}"#, "not spelled"),
        (r#"{"model": "m", "mcpServers": []}"#, "not spelled"),
        (r#"{"model": "m", "tools\u0000": []}"#, "not spelled"),
        (r#"{"model": "m", "tools": [{"type": "web_search", "type": "custom"}]}"#, "type is given twice"),
        (r#"{"model": "m", "tools": [{"type": "web\u005fsearch"}]}"#, "web_search is not"),
        (r#"{"model": "m", "tools": [{"type": ["custom"]}]}"#, "not a JSON request"),
        (r#"{"model": ["cheap", "dear"]}"#, "field model"),
        (r#"{"model": null}"#, "names no model"),
        (r#"{"model": "m"} {"model": "n"}"#, "trailing characters"),
        (r#"{"model": "m" /* a */}"#, "not a JSON request"),
        (r#"[{"model": "m"}]"#, "not a JSON request"),
        ("\u{feff}{\"model\": \"m\"}", "not a JSON request"),
        ("", "not a JSON request"),
    ] {
        assert_refused(Api::Messages, body, cause);
    }
    let overlong = check(Api::Messages.rules(), b"{\"model\": \"m\", \"metadata\": \"\xc0\xa2\"}");
    assert!(overlong.unwrap_err().to_string().contains("UTF-8"));
    assert_refused(Api::Messages, format!(r#"{{"model": "m", "a": {}"#, "[".repeat(100_000)), "recursion");
}

#[test]
fn a_dearer_tier_is_noticed() {
    let tier =
        |api, field: &str, value: &str| verdict(api, json!({"model": "m", field: value})).unwrap().tier;
    assert_eq!(tier(Api::Messages, "speed", "fast").as_deref(), Some("fast"));
    assert_eq!(tier(Api::Responses, "service_tier", "priority").as_deref(), Some("priority"));
    assert_eq!(tier(Api::Responses, "service_tier", "default"), None);
}

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn damaged_input_breaks_no_reader(sample in 0..4usize, edits in prop::collection::vec(any::<(usize, usize, u8)>(), 0..4)) {
        let line = json!({"id": 1, "at": "2026-01-01T00:00:00Z", "state": "open", "model": "m", "tokens": tokens(u64::MAX, 1, 2, 3)});
        let samples =
            [full_messages_request().to_string(), full_responses_request().to_string(), stream(5, 6), format!("{line}\n").repeat(3)];
        let mut bytes = samples[sample].clone().into_bytes();
        for (from, to, length) in edits {
            let piece = Vec::from_iter(bytes.iter().copied().skip(from % bytes.len()).take(usize::from(length % 32)));
            let to = to % bytes.len();
            bytes.splice(to..=to, piece);
        }
        fuzz(&bytes);
    }
}
