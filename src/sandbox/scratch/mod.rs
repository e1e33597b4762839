//! Files that go into `/scratch` before a command runs, and files that come out of it afterwards.

pub mod promote;
pub mod seed;
