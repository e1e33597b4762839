//! Files that go into `/scratch` before a command runs, and files that come out of it afterwards.

pub mod input;
pub mod promote;
