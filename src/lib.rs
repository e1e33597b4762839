//! auditdeck follows runs of Cloudflare's security-audit skill.

mod cli;
mod clipboard;
mod files;
mod paths;
mod run;
mod sandbox;
mod terminal;
mod text;

pub use cli::main;
