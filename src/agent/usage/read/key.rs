//! Ids as 64-bit hashes, and a table of them that is small enough for a million responses.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::ops::{Index, IndexMut};

use crate::agent::usage::json::Text;

/// Stands for an id. Among a million ids, two collide once in some thirty million runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(value))
    }

    /// `None` for an id that is absent or empty.
    pub fn of_text(id: Text) -> Option<Self> {
        Some(id.raw()).filter(|id| !id.is_empty()).map(Self::of)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// An entry's place in its table, which never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(u32);

/// Entries lie in a list, and only their numbers in the hash table: a third of a `HashMap`'s memory.
#[derive(Default)]
pub struct Keyed<T> {
    entries: Vec<(Key, T)>,
    /// Open addressing. A bucket is 0, or holds its entry's number plus one, and in the bits above that some
    /// of its key's, so that a new key is seldom compared with an entry.
    buckets: Vec<u32>,
}

impl<T: Default> Keyed<T> {
    /// Adds a default entry if the key is new.
    pub fn slot(&mut self, key: Key) -> Slot {
        // The lines of one response follow each other.
        if self.entries.last().is_some_and(|last| last.0 == key) {
            return Slot(self.entries.len() as u32 - 1);
        }
        if self.entries.len() * 4 >= self.buckets.len() * 3 {
            self.grow();
        }
        let (mask, tag) = self.mask_and_tag(key);
        let is_it = |held: u32| held & !mask == tag && self.entries[(held & mask) as usize - 1].0 == key;
        let bucket = self.probe(key, is_it);
        if self.buckets[bucket] == 0 {
            self.entries.push((key, T::default()));
            self.buckets[bucket] = tag | self.entries.len() as u32;
        }
        Slot((self.buckets[bucket] & mask) - 1)
    }

    fn mask_and_tag(&self, key: Key) -> (u32, u32) {
        let mask = self.buckets.len() as u32 - 1;
        (mask, (key.0 >> 32) as u32 & !mask)
    }

    fn probe(&self, key: Key, is_it: impl Fn(u32) -> bool) -> usize {
        let mask = self.buckets.len() - 1;
        let mut bucket = key.0 as usize & mask;
        while self.buckets[bucket] != 0 && !is_it(self.buckets[bucket]) {
            bucket = (bucket + 1) & mask;
        }
        bucket
    }

    fn grow(&mut self) {
        let size = (std::mem::take(&mut self.buckets).len() * 2).max(1024);
        self.buckets.resize(size, 0);
        for (number, (key, _)) in (1..).zip(&self.entries) {
            let bucket = self.probe(*key, |_| false);
            self.buckets[bucket] = self.mask_and_tag(*key).1 | number;
        }
    }
}

impl<T> Index<Slot> for Keyed<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.entries[slot.0 as usize].1
    }
}

impl<T> IndexMut<Slot> for Keyed<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.entries[slot.0 as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_keeps_its_slot_as_the_table_grows() {
        let mut table = Keyed::<u32>::default();
        for _ in 0..2 {
            for number in 0..10_000 {
                assert_eq!(table.slot(Key::of(number)), Slot(number));
            }
        }
    }
}
