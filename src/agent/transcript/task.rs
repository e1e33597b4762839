//! The task that a subagent was given, as far as its prompt and description show it.

use super::json::Text;
use super::key::Key;
use super::run_paths::RunPaths;
use crate::audit::run::agents::Role;
use crate::base::text::{self, UntrustedText};

const MAX_DESCRIPTION: usize = 100;
/// Only this much of a prompt is searched for a role, since further on it mentions every other role too.
const PROMPT_START_LEN: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Task {
    /// A hash that is the same for a launch and the agent that it started.
    pub match_key: Option<Key>,
    pub description: Option<UntrustedText>,
    /// The prompt's first line, to stand in for a description.
    pub first_line: Option<UntrustedText>,
    pub ledger_id: Option<UntrustedText>,
    pub role: Option<Role>,
}

impl Task {
    pub fn new(description: &str, prompt: Text, run_paths: &RunPaths) -> Self {
        let (start, prompt) = (prompt.start(PROMPT_START_LEN), prompt.get());
        Self {
            match_key: prompt.as_ref().map(Key::of),
            description: describe(description),
            ledger_id: prompt.as_ref().and_then(|prompt| run_paths.agent_in(prompt)).map(UntrustedText::from),
            role: role_in(&start),
            // Codex may encrypt a prompt, which leaves no words.
            first_line: start.trim().lines().next().filter(|line| line.contains(' ')).and_then(describe),
        }
    }
}

pub fn describe(description: &str) -> Option<UntrustedText> {
    Some(UntrustedText::from(text::shorten(description.trim(), MAX_DESCRIPTION))).filter(|it| !it.is_blank())
}

/// The role named by the first word that suggests one.
pub fn role_in(text: &str) -> Option<Role> {
    let mut is_final = false;
    text.to_ascii_lowercase().split(|letter: char| !letter.is_ascii_alphabetic()).find_map(|word| {
        is_final |= word == "final";
        match word {
            "recon" | "reconnaissance" => Some(Role::Recon),
            "hunt" | "hunter" | "hunting" => Some(Role::Hunter),
            "critic" => Some(Role::Critic),
            "verify" | "verifier" | "verification" | "validate" | "validator" | "revalidate" | "refute"
            | "candidate" => Some(if is_final { Role::FinalVerifier } else { Role::Verifier }),
            _ => None,
        }
    })
}
