//! What little is kept of the prompt that a subagent was given.

use super::keyed::Key;
use super::place::Place;
use crate::agent::usage::json::Text;
use crate::audit::run::agents::Role;
use crate::base::text::{self, UntrustedText};

const MAX_DESCRIPTION: usize = 100;
/// A prompt names the task at its start. Further on it names every other role too.
const OPENING: usize = 300;

#[derive(Clone, Debug, Default)]
pub struct Brief {
    /// The same for a launch and the agent that it started.
    pub likeness: Option<Key>,
    pub description: Option<UntrustedText>,
    /// The prompt's first line, to stand in for a description.
    pub opening: Option<UntrustedText>,
    pub ledger_id: Option<UntrustedText>,
    pub role: Option<Role>,
}

impl Brief {
    pub fn new(description: &str, prompt: Text, place: &Place) -> Self {
        let opening = prompt.start(OPENING);
        Self {
            likeness: prompt.is_present().then(|| Key::of(prompt.raw())),
            description: describe(description),
            ledger_id: place.agent_in(prompt.raw()).map(UntrustedText::from),
            role: role_in(&opening),
            // Codex may encrypt a prompt, which leaves no words.
            opening: opening.trim().lines().next().filter(|line| line.contains(' ')).and_then(describe),
        }
    }
}

pub fn describe(description: &str) -> Option<UntrustedText> {
    Some(UntrustedText::from(text::shorten(description.trim(), MAX_DESCRIPTION))).filter(|it| !it.is_blank())
}

/// The role that the first telling word suggests.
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
