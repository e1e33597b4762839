//! A bounded queue of input for the program, which may never read it.

use std::collections::VecDeque;

/// The most that may wait, and so the largest paste.
pub const MAX_BYTES: usize = 4 << 20;

/// Replies to queries stop far sooner, so that a flood of queries leaves room for the user's keys.
const MAX_REPLY_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct InputQueue {
    waiting: VecDeque<u8>,
    closed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    TooLarge,
    NotReading,
    Ended,
}

impl InputQueue {
    /// Takes all of `bytes` or none: half a paste would leave its bracket open.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Ended);
        }
        if self.waiting.len() + bytes.len() > MAX_BYTES {
            return Err(if bytes.len() > MAX_BYTES { Refusal::TooLarge } else { Refusal::NotReading });
        }
        self.waiting.extend(bytes);
        Ok(())
    }

    pub fn push_reply(&mut self, reply: &[u8]) {
        if self.waiting.len() < MAX_REPLY_BYTES {
            let _ = self.push(reply);
        }
    }

    /// The front of the queue; empty only when the queue is.
    pub fn next(&self) -> &[u8] {
        self.waiting.as_slices().0
    }

    pub fn consume(&mut self, length: usize) {
        self.waiting.drain(..length);
    }

    pub fn close(&mut self) {
        *self = Self { waiting: VecDeque::new(), closed: true };
    }
}
