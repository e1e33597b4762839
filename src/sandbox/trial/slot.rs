//! Numbers the trials that are running, so that those which are confined to CPUs get different ones.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// The lowest number that is free. The numbers start at the process's id, which spreads several auditdecks too.
pub struct Slot(pub usize);

impl Slot {
    pub fn take() -> Self {
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut number = std::process::id() as usize;
        while !taken.insert(number) {
            number += 1;
        }
        Self(number)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        TAKEN.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
    }
}
