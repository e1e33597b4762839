//! Plumbing that any program could use: safe text, careful file reads, paths, signals, child processes, TOML files,
//! quoting, PTYs and the log.
//!
//! Nothing here knows what an audit is.

pub mod child;
pub mod files;
pub mod log;
pub mod outline;
pub mod paths;
pub mod pty;
pub mod quoting;
pub mod signals;
pub mod socket;
pub mod text;
pub mod throttle;
pub mod toml_file;
