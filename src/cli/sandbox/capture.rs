//! The start and the end of what was relayed, for a receipt and for hints.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::filter::Filter;
use crate::terminal::pane::Transcript;

const HEAD_BYTES: usize = 64 << 10;
const TAIL_BYTES: usize = 192 << 10;

/// Clones add to the same record, so that output and errors stay in the order of their arrival.
#[derive(Clone, Default)]
pub struct Capture(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: bool,
}

impl Capture {
    pub fn add(&self, bytes: &[u8]) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - kept.head.len()));
        kept.head.extend(head);
        kept.tail.extend(tail);
        let excess = kept.tail.len().saturating_sub(TAIL_BYTES);
        kept.tail.drain(..excess);
        kept.cut |= excess > 0;
    }

    pub fn transcript(&self) -> Transcript {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Kept { head, tail, cut } = &mut *kept;
        let gap = if *cut { "\n[... output left out ...]\n" } else { "" };
        let text = Filter::default().pass(&[&head[..], gap.as_bytes(), tail.make_contiguous()].concat());
        Transcript { text: text.replace("\r\n", "\n").replace('\r', "\n").replace('\x08', ""), cut: *cut }
    }
}
