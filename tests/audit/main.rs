//! `auditdeck audit`, with the real Claude Code and Codex against `tests/agents/mock-model`.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

/// Makes a test for each agent, as root, out of a function that takes a rig.
macro_rules! with_both_agents {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            with_rigs!($test: claude Claude Root, codex Codex Root);
        }
    )*};
}

/// The same, as root and as an ordinary user.
macro_rules! with_both_agents_and_users {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            with_rigs!($test: claude_as_root Claude Root, codex_as_root Codex Root,
                claude_as_a_user Claude Ordinary, codex_as_a_user Codex Ordinary);
        }
    )*};
}

macro_rules! with_rigs {
    ($test:ident: $($name:ident $agent:ident $user:ident),*) => {$(
        #[test]
        fn $name() {
            crate::rig::Rig::new(crate::rig::Agent::$agent, crate::rig::User::$user).map(super::$test);
        }
    )*};
}

mod broker;
mod cap;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod contained;
mod deck;
mod faults;
mod rig;
mod settle;
mod starting;
mod subscription;
mod upstream;
