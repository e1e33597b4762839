//! Settling leads with a coding agent: what it is asked to do, and what becomes of its drafts.
//!
//! The agent only drafts. Each verdict is computed here, by a run of our own, and no decision is recorded.

mod assignment;
mod drafts;

pub use self::assignment::{Assignment, Selection};
pub use self::drafts::{Outcome, in_brief, judge, outcomes};
