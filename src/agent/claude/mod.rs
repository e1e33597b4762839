//! Claude Code.

mod launcher;
mod transcript;

use std::path::PathBuf;

use super::program::Program;
use super::transcript::format::Format;
use crate::base::paths;

const CAP_VARIABLE: &str = "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS";

pub struct Claude;

impl Program for Claude {
    fn command(&self) -> &'static str {
        "claude"
    }

    fn directory(&self) -> Option<PathBuf> {
        paths::claude_dir()
    }

    fn transcripts(&self) -> &'static dyn Format {
        &transcript::ClaudeFormat
    }

    fn default_cap(&self) -> usize {
        20
    }

    fn configured_cap(&self) -> Option<usize> {
        std::env::var(CAP_VARIABLE).ok()?.trim().parse().ok().filter(|cap| *cap > 0)
    }

    fn hook_file(&self) -> &'static str {
        "settings.json"
    }

    fn shell_tools(&self) -> &'static [&'static str] {
        &["Bash", "Monitor"]
    }
}
