//! Files that are copied into a sandbox before a command runs, and what is learned or brought out of it afterwards.

pub mod archive;
pub mod host_copy;
pub mod input;
pub mod listing;
pub mod promote;
