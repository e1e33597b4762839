//! A terminal workstation for runs of Cloudflare's security-audit skill.
//!
//! This library exists for the binary and promises nothing but [`main`]. `docs/reference/architecture.md` maps the
//! modules and states their invariants.

mod agent;
mod audit;
mod base;
mod cli;
mod deck;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod review;
mod sandbox;
mod terminal;
#[cfg(test)]
mod testing;

pub use cli::main;
