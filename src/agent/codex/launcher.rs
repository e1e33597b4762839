//! Codex in its container.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::toml;

use super::{Codex, SHELL_TOOL};
use crate::agent::launcher::{Context, Launcher, Said, Start, Subscription};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Line {
    #[serde(rename = "item.completed")]
    Completed { item: Item },
    #[serde(rename = "error")]
    Error { message: String },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage {
        text: String,
    },
    #[serde(other)]
    Other,
}

impl Launcher for Codex {
    fn package<'a>(&self, program: &'a Path) -> Option<&'a Path> {
        program.ancestors().nth(2).filter(|top| top.join("codex-package.json").is_file())
    }

    fn skills(&self) -> &'static str {
        "/etc/codex/skills"
    }

    fn directory_name(&self) -> &'static str {
        ".codex"
    }

    fn settings(&self, context: &Context) -> Vec<(PathBuf, String)> {
        let mut managed = toml! {
            web_search = "disabled"
            // The target's AGENTS.md and skills would be instructions. The request names our skill's file.
            project_doc_max_bytes = 0
            check_for_update_on_startup = false
            skills = { include_instructions = false }
            analytics = { enabled = false }
            features = { plugins = false, apps = false, image_generation = false }
        };
        let untrusted = (context.target.to_string_lossy().into(), toml! { trust_level = "untrusted" }.into());
        managed.insert("projects".into(), toml::Table::from_iter([untrusted]).into());
        if let Some(url) = &context.base_url {
            let (url, signs_in) = (format!("{url}/v1"), context.placeholder.is_none());
            managed.extend(toml! {
                model_provider = "auditdeck"
                [model_providers.auditdeck]
                name = "auditdeck"
                base_url = url
                requires_openai_auth = signs_in
            });
        }
        let (hook, tool) = (context.hook.as_str(), SHELL_TOOL);
        let requirements = toml! {
            allow_managed_hooks_only = true
            mcp_servers = {}
            features = { hooks = true }
            hooks = { PreToolUse = [{ matcher = tool, hooks = [{ "type" = "command", command = hook }] }] }
        };
        vec![
            ("/etc/codex/managed_config.toml".into(), managed.to_string()),
            ("/etc/codex/requirements.toml".into(), requirements.to_string()),
        ]
    }

    fn arguments(&self, start: &Start) -> Vec<String> {
        let mut words = Vec::from_iter((!start.has_screen).then_some("exec"));
        words.extend(if start.resumes { &["resume", "--last"][..] } else { &[] });
        words.push("--dangerously-bypass-approvals-and-sandbox");
        words.extend(start.model.into_iter().flat_map(|model| ["--model", model]));
        words.extend(match start.has_screen {
            true => &["--no-daemon", "--"][..],
            false => &["--json", "--skip-git-repo-check", "--ignore-user-config", "--ignore-rules", "-"],
        });
        words.into_iter().map(String::from).collect()
    }

    fn read_line(&self, line: &str) -> serde_json::Result<Option<Said>> {
        Ok(match serde_json::from_str(line)? {
            Line::Completed { item: Item::AgentMessage { text } } => Some(Said::Words(text)),
            Line::Error { message } => Some(Said::Error(message)),
            _ => None,
        })
    }

    fn subscription(&self) -> Subscription {
        Subscription {
            hosts: &["chatgpt.com", "auth.openai.com"],
            token_variable: None,
            login_file: "auth.json",
            sign_in: &["login", "--device-auth"],
        }
    }
}
