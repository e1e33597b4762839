//! Reads the token counts in a response as it passes. The two APIs' events and fields have different names, so one
//! reader serves both.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::agent::transcript::counts::Tokens;
use crate::agent::transcript::tally::Counts;

/// A longer event is passed on, but not read.
const MAX_EVENT_BYTES: usize = 8 << 20;
const MAX_MODEL_BYTES: usize = 200;
/// The usual rule of thumb, for estimates.
pub const BYTES_PER_TOKEN: u64 = 4;

/// What a response has said so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub model: Option<String>,
    pub counts: Option<Counts>,
    /// The counts include all of the output.
    pub is_final: bool,
    /// The last event has come.
    pub has_ended: bool,
    pub has_failed: bool,
    pub output_bytes: u64,
}

#[derive(Deserialize)]
struct StreamEvent<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow, alias = "response")]
    message: Option<&'a RawValue>,
    usage: Option<Usage>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message {
    model: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, alias = "thinking", alias = "partial_json")]
    text: &'a RawValue,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    /// Anthropic's passes over one request. A compaction's tokens are only here.
    iterations: Option<Vec<Usage>>,
    /// Of an iteration.
    model: Option<String>,
    /// OpenAI counts these within `input_tokens`.
    input_tokens_details: Option<InputDetails>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct InputDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl Reading {
    pub fn of_whole(body: &[u8]) -> Self {
        let mut reading = Self { has_ended: true, ..Self::default() };
        reading.is_final = serde_json::from_slice(body).is_ok_and(|message| reading.message(message));
        reading.output_bytes = body.len() as u64;
        reading
    }

    fn event(&mut self, data: &[u8]) {
        let Ok(event) = serde_json::from_slice::<StreamEvent>(data) else { return };
        let message = event.message.and_then(|raw| serde_json::from_str(raw.get()).ok());
        let has_output_count = message.is_some_and(|message| self.message(message));
        match event.kind {
            "message_delta" => self.is_final |= event.usage.is_some_and(|usage| self.usage(usage)),
            "message_stop" => self.has_ended = true,
            "response.completed" | "response.incomplete" | "response.failed" => {
                (self.is_final, self.has_ended) = (has_output_count, true);
                self.has_failed |= event.kind == "response.failed";
            }
            "error" => self.has_failed = true,
            _ => {
                let text =
                    event.delta.map(|raw| serde_json::from_str(raw.get()).map_or(raw, |it: Delta| it.text));
                self.output_bytes += text.map_or(0, |text| text.get().trim_matches('"').len() as u64);
            }
        }
    }

    /// Returns whether it counts the output.
    fn message(&mut self, message: Message) -> bool {
        self.name_model(message.model);
        message.usage.is_some_and(|usage| self.usage(usage))
    }

    /// Counts are cumulative, and a later event may leave some out.
    fn usage(&mut self, usage: Usage) -> bool {
        let (mut known, mut iterated) = (self.counts.unwrap_or_default(), Counts::default());
        for iteration in usage.iterations.iter().flatten() {
            combine(&mut iterated, iteration.counts(), u64::saturating_add);
            self.name_model(iteration.model.clone());
        }
        combine(&mut known, usage.counts(), u64::max);
        // A stream's first count of the output is only a placeholder.
        known.tokens.output = usage.output_tokens.unwrap_or(known.tokens.output);
        combine(&mut known, iterated, u64::max);
        self.counts = Some(known);
        usage.output_tokens.is_some()
    }

    fn name_model(&mut self, model: Option<String>) {
        self.model = model.filter(|model| model.len() <= MAX_MODEL_BYTES).or(self.model.take());
    }
}

fn combine(counts: &mut Counts, mut other: Counts, operation: fn(u64, u64) -> u64) {
    for (count, other) in counts.each().into_iter().zip(other.each()) {
        *count = operation(*count, *other);
    }
}

impl Usage {
    fn counts(&self) -> Counts {
        let details = self.input_tokens_details.as_ref();
        let read_within = details.and_then(|it| it.cached_tokens).unwrap_or(0);
        let written_within = details.and_then(|it| it.cache_write_tokens).unwrap_or(0);
        Counts {
            tokens: Tokens {
                input: self
                    .input_tokens
                    .unwrap_or(0)
                    .saturating_sub(read_within)
                    .saturating_sub(written_within),
                output: self.output_tokens.unwrap_or(0),
                cache_write: self.cache_creation_input_tokens.unwrap_or(written_within),
                cache_read: self.cache_read_input_tokens.unwrap_or(read_within),
            },
            cache_write_1h: self
                .cache_creation
                .as_ref()
                .and_then(|it| it.ephemeral_1h_input_tokens)
                .unwrap_or(0),
        }
    }
}

/// Splits server-sent events, wherever the chunks end.
#[derive(Default)]
pub struct StreamReader {
    pub reading: Reading,
    line: Vec<u8>,
    data: Vec<u8>,
}

impl StreamReader {
    pub fn feed(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            append_capped(&mut self.line, piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            if let Some(data) = self.line.strip_prefix(b"data:") {
                append_capped(&mut self.data, data);
            } else if self.line.trim_ascii().is_empty() {
                self.reading.event(&self.data);
                self.data.clear();
            }
            self.line.clear();
        }
    }

    /// Reads a last event that no blank line followed.
    pub fn finish(&mut self) {
        self.feed(b"\n\n");
    }
}

fn append_capped(buffer: &mut Vec<u8>, bytes: &[u8]) {
    buffer.extend_from_slice(&bytes[..bytes.len().min(MAX_EVENT_BYTES - buffer.len())]);
}
