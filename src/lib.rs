//! auditdeck follows runs of Cloudflare's security-audit skill.

mod app;
mod cli;
mod clipboard;
mod compare;
mod config;
mod demo;
mod export;
mod files;
mod filter;
mod follow;
mod outline;
mod pane;
mod paths;
mod repro;
mod run;
mod runtime;
mod sandbox;
mod session;
mod signals;
mod source;
mod terminal;
#[cfg(test)]
mod testing;
mod text;
mod triage;
mod ui;

pub use cli::main;

#[cfg(fuzzing)]
pub use pane::fuzz as fuzz_pane;
