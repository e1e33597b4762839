//! `subagents/model-calls/calls.jsonl.record`: the requests that Claude Code makes for itself, such as compaction.
//!
//! One file serves a whole session and its subagents, so each call becomes a helper with a log of its own.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::counts;
use super::record::{Received, Record, Sent};
use crate::agent::Agent;
use crate::agent::transcript::format::LineReader;
use crate::agent::transcript::json;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Kind, Log, RelatedIds};
use crate::agent::transcript::recorder::{OpenRequest, Recorder, Transcripts};
use crate::agent::transcript::tally::Counted;

/// The `agentId` of this file's own records.
const OWN_ID: &str = "model-calls";

pub struct ModelCalls {
    /// This log only counts the lines that are not understood.
    log: u32,
    session: Key,
    /// The calls without an answer, by the `uuid` of their latest record.
    open: HashMap<Key, (u32, OpenRequest)>,
}

impl ModelCalls {
    pub fn new(path: Arc<Path>, session: &str, transcripts: &mut Transcripts) -> Self {
        let (id, session) = (format!("{OWN_ID}-{session}"), Key::of(session));
        let related = RelatedIds { directory: Some(session), ..RelatedIds::default() };
        let log = transcripts.add(Log::new(Agent::Claude, path, Kind::Helper, id.into(), related));
        Self { log, session, open: HashMap::default() }
    }
    fn begin(
        &self,
        record: &Record,
        sent: Option<&Sent>,
        transcripts: &mut Transcripts,
    ) -> (u32, OpenRequest) {
        let mut agents = sent.into_iter().flat_map(|sent| &sent.from.parts).map(|part| part.agent);
        let parent = agents.rfind(|agent| agent.text() != OWN_ID).and_then(Key::of_text);
        let related = RelatedIds { directory: Some(self.session), parent, ..RelatedIds::default() };
        let id = format!("{OWN_ID}-{}", Key::of((record.uuid.text(), record.timestamp.text())));
        let path = transcripts.logs[self.log as usize].path.clone();
        let log = transcripts.add(Log::new(Agent::Claude, path, Kind::Helper, id.into(), related));
        let mut recorder = transcripts.recorder(log);
        recorder.set_time(record.timestamp);
        recorder.touch();
        recorder.log.model = recorder.tally.model(&sent.map(|sent| sent.model.text()).unwrap_or_default());
        (log, recorder.open_request())
    }
}

impl LineReader for ModelCalls {
    fn log(&self) -> u32 {
        self.log
    }

    fn read_line(&mut self, line: &[u8], transcripts: &mut Transcripts) -> Option<()> {
        let record: Record = json::parse(line)?;
        let (uuid, attachment) = (Key::of_text(record.uuid), &record.attachment);
        let usage = attachment.received.as_ref().and_then(|received| received.usage.as_ref());
        let is_known = matches!(&*record.kind.text(), "attachment" | "user" | "assistant" | "system");
        (is_known && !usage.is_some_and(|usage| usage.is_malformed())).then_some(())?;

        let earlier = Key::of_text(record.parent_uuid).and_then(|parent| self.open.remove(&parent));
        let (log, request) = match earlier {
            Some(call) if attachment.sent.is_none() => call,
            None if attachment.sent.is_none() && attachment.received.is_none() => return Some(()),
            _ => self.begin(&record, attachment.sent.as_ref(), transcripts),
        };
        match &attachment.received {
            Some(received) => answer(&mut transcripts.recorder(log), &record, received, request),
            None => self.open.extend(uuid.map(|uuid| (uuid, (log, request)))),
        }
        Some(())
    }
}

fn answer(recorder: &mut Recorder, record: &Record, received: &Received, request: OpenRequest) {
    recorder.set_time(record.timestamp);
    recorder.touch();
    if let Some(usage) = &received.usage {
        let key = Key::of((OWN_ID, received.request.or(record.uuid).text()));
        let used =
            counts([usage.input, usage.output, usage.cache_write, usage.cache_read], &usage.cache_creation);
        recorder.response(
            key,
            Counted::ById,
            recorder.log.model,
            used,
            received.stop_reason.is_present() && !received.is_aborted,
        );
    }
    if received.usage.is_some() || !received.is_aborted {
        recorder.close_request(request);
    }
}
