//! auditdeck follows runs of Cloudflare's security-audit skill.

mod cli;
mod clipboard;
mod files;
mod pane;
mod paths;
mod run;
mod terminal;
mod text;

pub use cli::main;

#[cfg(fuzzing)]
pub use pane::fuzz as fuzz_pane;
