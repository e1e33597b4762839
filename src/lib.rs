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
mod doctor;
mod export;
mod files;
mod filter;
mod follow;
#[cfg(fuzzing)]
pub mod fuzzing;
mod hook;
mod outline;
mod pane;
mod paths;
mod prepare;
mod repository;
mod repro;
mod request;
mod run;
mod runtime;
mod sandbox;
mod session;
mod shell_line;
mod signals;
mod skill;
mod source;
mod terminal;
#[cfg(test)]
mod testing;
mod text;
mod thrift;
mod triage;
mod ui;
mod usage;
mod validate;

pub use cli::main;
