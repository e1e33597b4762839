//! Run directories as typed values.

pub mod layout;
