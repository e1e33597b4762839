//! Detects requests to the model whose tokens Codex did not record. It writes no record of a request, so they are
//! inferred.
//!
//! A prompt or a tool's output leads to a request, a `token_usage_record` closes it, and every attempt that the
//! server began to answer ends with a `token_count`. Versions that do not number their history write these records in
//! another order, and are not checked.

use super::record::{Payload, Record};
use crate::agent::transcript::recorder::{OpenRequest, Recorder};

#[derive(Default)]
pub struct Requests {
    is_in_turn: bool,
    is_numbered: bool,
    pending: Option<OpenRequest>,
    /// The pending request has been answered in part.
    has_output: bool,
    /// A `token_usage_record` has come since the last `token_count`.
    has_usage: bool,
    /// The latest attempt that ended with neither output nor tokens. A compaction or a limit looks the same.
    empty_attempt: Option<OpenRequest>,
}

impl Requests {
    pub fn enter(&mut self, recorder: &mut Recorder, record: &Record) {
        let payload = &record.payload;
        match (&*record.kind.text(), &*payload.kind.text()) {
            // Whatever is still pending was killed, and stays open.
            ("event_msg", "task_started") => *self = Self { is_in_turn: true, ..Self::default() },
            ("event_msg", "turn_aborted") => *self = Self::default(),
            ("event_msg", "task_complete") => self.turn_ended(recorder, payload),
            ("event_msg", "token_count") if self.is_numbered => self.attempt_ended(recorder, payload),
            ("response_item", _) if self.is_in_turn && record.metadata.sequence.get().is_some() => {
                self.item(recorder, payload)
            }
            ("token_usage_record", _) => {
                (self.has_usage, self.has_output) = (true, false);
                close(recorder, &mut self.pending);
            }
            ("compacted", _) => close(recorder, &mut self.empty_attempt),
            _ => {}
        }
    }

    fn item(&mut self, recorder: &mut Recorder, item: &Payload) {
        self.is_numbered = true;
        let kind = item.kind.text();
        if kind.ends_with("_output") {
            self.empty_attempt = None;
            if was_aborted(item) {
                // No request follows, though Codex's note of the interruption does.
                self.is_in_turn = false;
                return self.close_unless_answered(recorder);
            }
        }
        self.has_output |= item.role.text() == "assistant" || kind == "reasoning" || kind.ends_with("_call");
        self.pending.get_or_insert_with(|| recorder.open_request());
    }

    fn attempt_ended(&mut self, recorder: &mut Recorder, event: &Payload) {
        if std::mem::take(&mut self.has_usage) {
            return;
        }
        // After a compaction, Codex states the new size of the context as a count without input.
        let last = event.info.as_ref().and_then(|info| info.last.as_ref());
        if std::mem::take(&mut self.has_output) {
            recorder.open_request();
        } else if last.is_some_and(|last| last.input.count() != Some(0)) {
            self.empty_attempt = Some(recorder.open_request());
        }
    }

    fn turn_ended(&mut self, recorder: &mut Recorder, event: &Payload) {
        self.close_unless_answered(recorder);
        if event.error.as_ref().is_some_and(|error| error.kind.text() == "usage_limit_exceeded") {
            close(recorder, &mut self.empty_attempt);
        }
        *self = Self::default();
    }

    fn close_unless_answered(&mut self, recorder: &mut Recorder) {
        if !self.has_output {
            close(recorder, &mut self.pending);
        }
    }
}

fn close(recorder: &mut Recorder, request: &mut Option<OpenRequest>) {
    if let Some(request) = request.take() {
        recorder.close_request(request);
    }
}

/// Codex's own words come first, before any output of the command.
fn was_aborted(item: &Payload) -> bool {
    item.output.first().start(64).lines().take(2).any(|line| line.starts_with("aborted by user"))
}
