//! What the fuzz targets call. It exists only under `cargo fuzz` and in tests.

pub mod run_files;

#[cfg(fuzzing)]
pub use self::run_files::{readers, validators};
#[cfg(fuzzing)]
pub use crate::agent::gateway::fuzzing::fuzz as gateway;
#[cfg(fuzzing)]
pub use crate::agent::usage::fuzz as usage;
#[cfg(fuzzing)]
pub use crate::review::{answers::fuzzing::fuzz as answers, poc::fuzzing::fuzz as poc};
#[cfg(fuzzing)]
pub use crate::terminal::pane::fuzz as pane;
