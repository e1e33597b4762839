//! Proofs of concept. A PoC states beforehand what would count as proof, and this module computes the verdict.
//!
//! - [`Poc::load`] reads a folder, whose `poc.toml` is a [`spec::Spec`].
//! - A [`Template`] starts one from a record, and [`brief`] asks a coding agent to.
//! - A [`PocStore`] keeps a repository's PoCs and their receipts. [`StoredPocs`] has a [`PocState`] for each
//!   record: its verdict, whether that is out of date, and the last check of a fix.
//! - A [`Site`] says which target and sandbox to use, and makes a [`Source`]: a revision, perhaps with a patch.
//! - A [`Runner`] runs or verifies any number of PoCs on every core, and leaves a [`PocReceipt`] for each run.
//! - [`PocEvidence`] is a receipt with each trial's output, and has an outline for the screen.
//!
//! Nothing here prints or records a decision.

mod agent_note;
mod brief;
mod describe;
mod folder;
#[cfg(fuzzing)]
pub mod fuzzing;
mod junit;
mod oracle;
mod patch;
mod receipt;
mod runner;
mod source;
mod spec;
mod state;
mod store;
mod template;
mod verdict;

pub use self::agent_note::AgentNote;
pub use self::brief::brief;
pub use self::folder::{File, FileSet, Poc};
pub use self::junit::junit;
pub use self::oracle::OracleKind;
pub use self::receipt::{PocEvidence, PocReceipt, Purpose};
pub use self::runner::{Progress, Runner, Verification};
pub use self::source::{Place, Site, Source};
pub use self::state::{PocState, StoredPocs};
pub use self::store::{PocStore, Replace, folder_name};
pub use self::template::{Kind, Language, Template, TemplateChoices};
pub use self::verdict::{Facts, FixOutcome, Strength, Verdict};
