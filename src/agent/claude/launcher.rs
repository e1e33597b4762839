//! Claude Code in its container.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::{CAP_VARIABLE, Claude};
use crate::agent::hook::EVENT;
use crate::agent::launcher::{Context, Launcher, Said, Start, Subscription};
use crate::agent::program::Program;

/// It remembers an approved key by this many of its last characters.
const KEY_SUFFIX: usize = 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line {
    Assistant {
        message: Message,
        /// Set for a subagent.
        parent_tool_use_id: Option<String>,
        /// Set for a message that Claude Code made up from an error.
        error: Option<serde::de::IgnoredAny>,
    },
    Result {
        is_error: bool,
        result: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

impl Launcher for Claude {
    fn skills(&self) -> &'static str {
        "/etc/claude-code/.claude/skills"
    }

    fn directory_name(&self) -> &'static str {
        ".claude"
    }

    fn settings(&self, context: &Context) -> Vec<(PathBuf, String)> {
        let hook = json!({"type": "command", "command": context.hook});
        let settings = json!({
            "allowManagedHooksOnly": true,
            "allowedMcpServers": [],
            "skipDangerousModePermissionPrompt": true,
            "hooks": {EVENT: [{"matcher": self.shell_tools().join("|"), "hooks": [hook]}]},
        });
        vec![("/etc/claude-code/managed-settings.json".into(), settings.to_string())]
    }

    /// Without these answers, its screen begins with questions that need the network.
    fn home_files(&self, context: &Context) -> Vec<(&'static str, String)> {
        let approved = context.placeholder.map(|key| &key[key.len().saturating_sub(KEY_SUFFIX)..]);
        let answers = json!({
            "hasCompletedOnboarding": true,
            "customApiKeyResponses": {"approved": Vec::from_iter(approved), "rejected": []},
            "projects": {context.target.to_string_lossy(): {"hasTrustDialogAccepted": true}},
        });
        vec![(".claude.json", answers.to_string())]
    }

    fn variables(&self, context: &Context) -> Vec<(&'static str, String)> {
        let variables = [
            ("ANTHROPIC_BASE_URL", context.base_url.clone()),
            ("ANTHROPIC_API_KEY", context.placeholder.map(String::from)),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", Some("1".into())),
            // Or else it ends subagents that are still at work some minutes after their parent's turn.
            ("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", Some("0".into())),
            (CAP_VARIABLE, self.configured_cap().map(|cap| cap.to_string())),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn arguments(&self, start: &Start) -> Vec<String> {
        let mut words = vec![
            "--permission-mode=bypassPermissions",
            // No settings, memory, skills or servers of the target, nor any that the agent wrote itself.
            "--setting-sources=",
            "--strict-mcp-config",
            "--disallowedTools=WebSearch,WebFetch",
        ];
        words.extend(start.model.into_iter().flat_map(|model| ["--model", model]));
        words.extend(start.resumes.then_some("--continue"));
        words.extend(match start.has_screen {
            true => &["--"][..],
            false => &["--print", "--output-format=stream-json", "--verbose"],
        });
        words.into_iter().map(String::from).collect()
    }

    fn read_line(&self, line: &str) -> serde_json::Result<Option<Said>> {
        Ok(match serde_json::from_str(line)? {
            Line::Assistant { message, parent_tool_use_id: None, error: None } => {
                message.content.into_iter().rev().find_map(|block| block.text).map(Said::Words)
            }
            Line::Result { is_error: true, result } => result.map(Said::Error),
            _ => None,
        })
    }

    fn subscription(&self) -> Subscription {
        Subscription {
            hosts: &["api.anthropic.com", "claude.ai", "platform.claude.com"],
            token_variable: Some("CLAUDE_CODE_OAUTH_TOKEN"),
            login_file: ".credentials.json",
            sign_in: &["auth", "login"],
        }
    }
}
