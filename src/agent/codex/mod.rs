//! Codex.

mod config;
mod handlers;
mod launcher;
mod transcript;

use std::path::{Path, PathBuf};

use config::{Config, Skipped};
use handlers::handlers;

use super::hook::settings::{FileEdit, Settings};
use super::outcome::{Outcome, quoted};
use super::program::{Advice, Program, SkippedHook};
use super::transcript::format::Format;
use super::wrapper;
use crate::base::paths;
use crate::sandbox::CODEX_NETWORK_SETTING;

/// The name that Codex gives a hook for any of its shell tools.
const SHELL_TOOL: &str = "Bash";
const CAP: usize = 3;

pub struct Codex;

impl Program for Codex {
    fn command(&self) -> &'static str {
        "codex"
    }

    fn directory(&self) -> Option<PathBuf> {
        paths::codex_dir()
    }

    fn shared_skills(&self) -> Option<PathBuf> {
        Some(paths::home()?.join(".agents/skills"))
    }

    fn transcripts(&self) -> &'static dyn Format {
        &transcript::CodexFormat
    }

    fn default_cap(&self) -> usize {
        CAP
    }

    fn hook_file(&self) -> &'static str {
        "hooks.json"
    }

    fn shell_tools(&self) -> &'static [&'static str] {
        &[SHELL_TOOL]
    }

    fn check_hook_file(&self, settings: &Settings) -> anyhow::Result<()> {
        handlers(settings).map(drop)
    }

    /// Trusts the entries that `hook install` writes, and no other.
    fn edit_after_install(
        &self,
        settings: &Settings,
        targets: &[PathBuf],
    ) -> anyhow::Result<Option<FileEdit>> {
        let (mut config, program) = (Config::load()?, wrapper::own_program()?);
        for handler in handlers(settings)? {
            if targets.iter().any(|target| handler.is_written_by(&program, target)) {
                config.trust(&handler)?;
            }
        }
        Ok(config.edit())
    }

    fn edit_after_removal(&self, before: &Settings, after: &Settings) -> anyhow::Result<Option<FileEdit>> {
        let mut config = Config::load()?;
        config.follow_removal(&handlers(before)?, &handlers(after)?)?;
        Ok(config.edit())
    }

    fn why_hook_is_skipped(&self, settings: &Settings, target: &Path) -> anyhow::Result<Option<SkippedHook>> {
        Ok(Config::load()?.why_skipped(&handlers(settings)?, target).map(|reason| {
            let needs_install = matches!(reason, Skipped::Untrusted | Skipped::SwitchedOff);
            let fix = if needs_install {
                "Trust it under /hooks in Codex, or install it again:"
            } else {
                "Change that setting."
            };
            SkippedHook { reason: reason.to_string(), fix, needs_install }
        }))
    }

    /// Its command line can set what its file does not, so a missing setting is no failure.
    fn check(&self, runs: &Path) -> Option<(&'static str, Outcome)> {
        let outcome = match Config::load() {
            Ok(config) if config.allows_sockets() => {
                Outcome::pass("Codex's config.toml allows the sockets that audit-sandbox needs")
            }
            Ok(_) => Outcome::unevaluated(
                format!("inside Codex's own sandbox, audit-sandbox needs {CODEX_NETWORK_SETTING}"),
                "Set allow_weaker_limits, since cgroups are read-only there, and start Codex like this. \
                 Its own commands then have the network too:",
            )
            .run(format!("codex -c {CODEX_NETWORK_SETTING} --add-dir {}", quoted(runs))),
            Err(error) => Outcome::unevaluated(format!("{error:#}"), "Fix that file."),
        };
        Some(("codex_sandbox", outcome))
    }

    fn advice(&self) -> Advice {
        Advice {
            subagents: format!(
                "- Subagents: Codex runs at most {CAP} at once by default and refuses more. If a launch is refused, \
                 wait for a subagent to end and launch it again; skip no unit for that reason\n"
            ),
            sandbox: format!(
                "- Inside Codex's `workspace-write` sandbox the wrapper needs `{CODEX_NETWORK_SETTING}`. If it says \
                 so, tell the operator.\n"
            ),
            operator: Some(format!(
                "Codex runs {CAP} subagents at once unless agents.max_threads is raised. In its workspace-write \
                 sandbox, the wrapper needs {CODEX_NETWORK_SETTING}; docs/reference/sandbox.md has the other settings"
            )),
        }
    }
}
