//! What the skill wrote: runs, their source and repository, validation, comparison, and following a live run.
//!
//! Nothing here writes a file, runs target code, or knows of decisions or a screen.

pub mod compare;
pub mod follow;
pub mod repository;
pub mod run;
pub mod source;
pub mod validate;
