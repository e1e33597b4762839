//! A terminal workstation for runs of Cloudflare's security-audit skill.
//!
//! This library exists for the binary and promises nothing but [`main`]. `docs/architecture.md` maps the
//! modules and states their invariants.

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
