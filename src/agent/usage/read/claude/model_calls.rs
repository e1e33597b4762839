//! `subagents/model-calls/calls.jsonl.record`: the requests that Claude Code makes for itself, such as compaction.
//!
//! One file serves a whole session and its subagents, so each call becomes a helper with a log of its own.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::counts;
use super::record::{Came, Record, Sent};
use crate::agent::usage::Program;
use crate::agent::usage::json::Parser;
use crate::agent::usage::read::books::{Books, OpenRequest, Pen};
use crate::agent::usage::read::keyed::Key;
use crate::agent::usage::read::log::{Kind, Log, Ties};
use crate::agent::usage::read::tally::Claim;

/// The `agentId` of this file's own records.
const OWN_ID: &str = "model-calls";

pub struct ModelCalls {
    /// It only counts the lines that are not understood.
    pub log: u32,
    session: Key,
    /// The calls without an answer, by the `uuid` of their latest record.
    open: HashMap<Key, (u32, OpenRequest)>,
}

impl ModelCalls {
    pub fn new(path: Arc<Path>, session: &str, books: &mut Books) -> Self {
        let (id, session) = (format!("{OWN_ID}-{session}"), Key::of(session));
        let ties = Ties { folder: Some(session), ..Ties::default() };
        let log = books.add(Log::new(Program::ClaudeCode, path, Kind::Helper, id.into(), ties));
        Self { log, session, open: HashMap::default() }
    }

    /// Enters the first line. `None` if it is not understood.
    pub fn enter(&mut self, lines: &[u8], parser: &mut Parser, books: &mut Books) -> Option<()> {
        let mut record = Record::default();
        parser.first_line(lines, &mut record)?;
        let (uuid, attachment) = (Key::of_text(record.uuid), &record.attachment);
        let usage = attachment.came.as_ref().and_then(|came| came.usage.as_ref());
        let is_known = matches!(record.kind.raw(), "attachment" | "user" | "assistant" | "system");
        (is_known && !usage.is_some_and(|usage| usage.is_malformed())).then_some(())?;

        let earlier = Key::of_text(record.parent_uuid).and_then(|parent| self.open.remove(&parent));
        let (log, request) = match earlier {
            Some(call) if attachment.sent.is_none() => call,
            None if attachment.sent.is_none() && attachment.came.is_none() => return Some(()),
            _ => self.begin(&record, attachment.sent.as_ref(), books),
        };
        match &attachment.came {
            Some(came) => answer(&mut books.pen(log), &record, came, request),
            None => self.open.extend(uuid.map(|uuid| (uuid, (log, request)))),
        }
        Some(())
    }

    fn begin(&self, record: &Record, sent: Option<&Sent>, books: &mut Books) -> (u32, OpenRequest) {
        let mut agents = sent.into_iter().flat_map(|sent| &sent.from.parts).map(|part| part.agent);
        let parent = agents.rfind(|agent| agent.raw() != OWN_ID).and_then(Key::of_text);
        let ties = Ties { folder: Some(self.session), parent, ..Ties::default() };
        let id = format!("{OWN_ID}-{}", Key::of((record.uuid.raw(), record.timestamp.raw())));
        let path = books.logs[self.log as usize].path.clone();
        let log = books.add(Log::new(Program::ClaudeCode, path, Kind::Helper, id.into(), ties));
        let mut pen = books.pen(log);
        pen.set_time(record.timestamp);
        pen.touch();
        pen.log.model = pen.tally.model(sent.map_or("", |sent| sent.model.raw()));
        (log, pen.open_request())
    }
}

fn answer(pen: &mut Pen, record: &Record, came: &Came, request: OpenRequest) {
    pen.set_time(record.timestamp);
    pen.touch();
    if let Some(usage) = &came.usage {
        let key = Key::of((OWN_ID, came.request.or(record.uuid).raw()));
        let used =
            counts([usage.input, usage.output, usage.cache_write, usage.cache_read], &usage.cache_creation);
        pen.response(
            key,
            Claim::ById,
            pen.log.model,
            used,
            came.stop_reason.is_present() && !came.is_aborted,
        );
    }
    if came.usage.is_some() || !came.is_aborted {
        pen.close_request(request);
    }
}
