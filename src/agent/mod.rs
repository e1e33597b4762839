//! The coding agent and its machine: transcripts and cost, the hook, the skill, the request, and `doctor`.
//!
//! Nothing here asks a model anything, or knows of decisions.

pub mod doctor;
pub mod hook;
pub mod request;
pub mod shell_line;
pub mod skill;
pub mod usage;
pub mod wrapper;

pub use skill::Agent;
