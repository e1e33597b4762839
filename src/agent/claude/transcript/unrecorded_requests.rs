//! Pairs Claude Code's `api-request` records with their replies, to tell when a reply's tokens are missing.

use foldhash::{HashMap, HashSet};

use super::record::{CacheCreation, Record};
use super::{SYNTHETIC, counts};
use crate::agent::transcript::key::Key;
use crate::agent::transcript::recorder::{OpenRequest, Recorder};

const MAX_MODELS: usize = 64;
/// What Claude Code tells the model after a stream has ended early.
const CUT_NOTE: &str = "Your response above was cut off mid-stream";

#[derive(Default)]
pub struct Requests {
    open: HashMap<Key, OpenRequest>,
    /// The requests since the last reply or prompt. An error from the server applies to these.
    attempts: Vec<Key>,
    /// Requests that a reply names but that have no record yet. A reply can be written before its request.
    unmatched_replies: HashSet<Key>,
    latest_answered: Option<Key>,
    /// The latest reply's own record already shows that it was cut off.
    is_latest_cut: bool,
    has_requests: bool,
    /// Some of the history was not made by this session's requests, so it may be a fork.
    has_foreign_history: bool,
}

/// A stream that ends early is recorded as finished, with the output count of its first event.
pub fn is_cut_off(record: &Record) -> bool {
    let output = record.message.usage.as_ref().and_then(|usage| usage.output.count());
    record.request.is_present() && output == Some(1)
}

impl Requests {
    pub fn enter(&mut self, recorder: &mut Recorder, record: &Record) {
        match &*record.kind.text() {
            "api-request" => self.request(recorder, record),
            "assistant" if record.message.model.text() != SYNTHETIC => self.reply(recorder, record),
            "assistant" if record.cut_cause.is_present() => self.cut(recorder),
            // A lost connection may have been answered in part. A refusal costs nothing.
            "assistant" if record.is_api_error && record.api_error.text() != "connection_failed" => {
                while self.refused(recorder).is_some() {}
            }
            "system" if record.subtype.text() == "api_error" => _ = self.refused(recorder),
            "user" if record.is_meta && record.message.content.text().text().starts_with(CUT_NOTE) => {
                self.cut(recorder)
            }
            "user" if !record.is_meta => {
                self.attempts.clear();
                self.has_foreign_history |= record.is_compact_summary && !self.has_requests;
            }
            "cost-state" => self.totals(recorder, record),
            _ => {}
        }
    }

    fn request(&mut self, recorder: &mut Recorder, record: &Record) {
        let Some(key) = Key::of_text(record.id) else { return };
        self.has_requests = true;
        if !self.unmatched_replies.remove(&key) {
            self.open.entry(key).or_insert_with(|| recorder.open_request());
            self.attempts.push(key);
        }
    }

    fn reply(&mut self, recorder: &mut Recorder, record: &Record) {
        self.attempts.clear();
        self.is_latest_cut = is_cut_off(record);
        let Some(key) = Key::of_text(record.request) else { return self.has_foreign_history = true };
        // A reply takes a line for each of its blocks.
        let is_repeated = self.latest_answered.replace(key) == Some(key);
        match self.open.remove(&key) {
            Some(request) => recorder.close_request(request),
            None if is_repeated => {}
            None => _ = self.unmatched_replies.insert(key),
        }
    }

    /// `None` if there is no attempt left that could have been refused.
    fn refused(&mut self, recorder: &mut Recorder) -> Option<()> {
        if let Some(request) = self.open.remove(&self.attempts.pop()?) {
            recorder.close_request(request);
        }
        Some(())
    }

    fn cut(&mut self, recorder: &mut Recorder) {
        if !self.is_latest_cut {
            recorder.open_request();
        }
    }

    /// A fork's totals include those of the session that it was forked from, so they are ignored.
    fn totals(&mut self, recorder: &mut Recorder, record: &Record) {
        if !self.has_requests || self.has_foreign_history || !self.unmatched_replies.is_empty() {
            return;
        }
        let totals = record.totals.0.iter().take(MAX_MODELS).map(|(model, it)| {
            let cache = CacheCreation { for_an_hour: it.for_an_hour };
            (
                recorder.tally.model(&model.text()),
                counts([it.input, it.output, it.cache_write, it.cache_read], &cache),
            )
        });
        recorder.log.session_totals = totals.collect();
    }
}
