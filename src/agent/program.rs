//! What auditdeck needs to know about a coding agent. The provided methods suit an agent with nothing special.

use std::path::{Path, PathBuf};

use super::hook::settings::{FileEdit, Settings};
use super::outcome::Outcome;
use super::transcript::format::Format;

pub trait Program {
    /// The name of its executable, which is also its name in `--agent`.
    fn command(&self) -> &'static str;

    /// Where it keeps its settings, skills and transcripts. `None` without a home directory.
    fn directory(&self) -> Option<PathBuf>;

    /// A second directory that it loads skills from.
    fn shared_skills(&self) -> Option<PathBuf> {
        None
    }

    fn transcripts(&self) -> &'static dyn Format;

    /// How many subagents it runs at once by default.
    fn default_cap(&self) -> usize;

    /// How many it runs at once, if our environment changes that.
    fn configured_cap(&self) -> Option<usize> {
        None
    }

    /// The file in its directory that lists hooks.
    fn hook_file(&self) -> &'static str;

    /// The tools that run a shell line, as a hook's event names them.
    fn shell_tools(&self) -> &'static [&'static str];

    /// An error if it would ignore the whole hook file, even though that is valid JSON.
    fn check_hook_file(&self, _settings: &Settings) -> anyhow::Result<()> {
        Ok(())
    }

    /// The change to another file that it needs before it runs the hooks for `targets`.
    fn edit_after_install(
        &self,
        _settings: &Settings,
        _targets: &[PathBuf],
    ) -> anyhow::Result<Option<FileEdit>> {
        Ok(None)
    }

    /// The change to another file that it needs when hooks are removed.
    fn edit_after_removal(&self, _before: &Settings, _after: &Settings) -> anyhow::Result<Option<FileEdit>> {
        Ok(None)
    }

    /// Why it would silently not run the hook that is installed for `target`.
    fn why_hook_is_skipped(
        &self,
        _settings: &Settings,
        _target: &Path,
    ) -> anyhow::Result<Option<SkippedHook>> {
        Ok(None)
    }

    /// A check of its own for `doctor`, with its name. It is made only if the agent is on `PATH`.
    fn check(&self, _runs: &Path) -> Option<(&'static str, Outcome)> {
        None
    }

    fn advice(&self) -> Advice {
        Advice::default()
    }
}

pub struct SkippedHook {
    pub reason: String,
    pub fix: &'static str,
    /// `hook install` would fix it.
    pub needs_install: bool,
}

/// What `request` says about one agent. The request itself may be given to any of them.
#[derive(Default)]
pub struct Advice {
    /// Lines for the list that opens the request.
    pub subagents: String,
    /// Lines for the request's list about the sandbox.
    pub sandbox: String,
    /// For the operator, if the agent has the skill.
    pub operator: Option<String>,
}
