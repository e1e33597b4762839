//! The real binary: its subcommands, its store, and the deck on a PTY.

#![allow(clippy::unwrap_used)]

mod answers;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod decisions;
mod faults;
mod live;
mod repositories;
mod standing;
mod store;
mod team;
mod terminal;

const LEAD: &str = "auth/reset/token-survives-use";
