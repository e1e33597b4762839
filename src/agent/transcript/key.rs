//! Ids as 64-bit hashes, which take far less memory than their text.

use std::fmt;
use std::hash::{BuildHasher, Hash};

use super::json::Text;

/// The hash of an id. Among a million ids, two collide once in some thirty million runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(value))
    }

    /// `None` for an id that is absent or empty.
    pub fn of_text(id: Text) -> Option<Self> {
        id.get().filter(|id| !id.is_empty()).map(Self::of)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}
