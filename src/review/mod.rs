//! What the operator does with a finding: decide, reproduce, filter and export it.
//!
//! Nothing here draws a screen, changes the skill's verdict, or writes into a run or a target.

pub mod aliases;
pub mod answers;
pub mod coverage;
pub mod export;
pub mod filter;
pub mod outline;
pub mod poc;
pub mod prior;
pub mod repro;
pub mod session;
pub mod settle;
pub mod standing;
pub mod triage;
