//! What is kept from transcripts, in a form that is the same for every coding agent.
//!
//! Each agent's directory implements [`format::Format`], and writes what it reads through a [`recorder::Recorder`].
//! Finding the files and summing them up is the work of [`super::usage`].

pub mod command;
pub mod counts;
pub mod format;
pub mod json;
pub mod key;
pub mod log;
pub mod recorder;
pub mod run_paths;
pub mod tally;
pub mod task;
