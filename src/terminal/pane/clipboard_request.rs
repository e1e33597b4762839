//! Reads the body of an OSC string, and keeps it only if it is a clipboard request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::base::text;

/// The largest write, in decoded bytes.
pub const MAX_WRITE_BYTES: usize = 1 << 20;

/// The base64 of the largest write, and a little for its targets.
const MAX_BODY_BYTES: usize = MAX_WRITE_BYTES.div_ceil(3) * 4 + 64;

const PREFIX: &[u8] = b"52;";

#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    /// Text that is already safe to put on a clipboard.
    Write(String),
    Unusable(Fault),
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Fault {
    #[strum(to_string = "over 1 MiB")]
    TooLarge,
    #[strum(to_string = "not base64 of UTF-8 text")]
    Malformed,
    #[strum(to_string = "no text in it")]
    Empty,
}

#[derive(Default)]
pub struct Collector {
    body: Vec<u8>,
    skipping: bool,
}

impl Collector {
    /// Reports an oversized write as soon as it is one, since it may never end.
    pub fn push(&mut self, byte: u8) -> Option<Request> {
        // The base64 command wraps its lines.
        if self.skipping || matches!(byte, b'\r' | b'\n') {
            return None;
        }
        let is_another_osc = PREFIX.get(self.body.len()).is_some_and(|&expected| byte != expected);
        if is_another_osc || self.body.len() == MAX_BODY_BYTES {
            *self = Self { body: Vec::new(), skipping: true };
            return (!is_another_osc).then_some(Request::Unusable(Fault::TooLarge));
        }
        self.body.push(byte);
        None
    }

    pub fn finish(self) -> Option<Request> {
        let body = self.body.strip_prefix(PREFIX)?;
        // The first half of a terminator in its UTF-8 form.
        let body = body.strip_suffix(&[0xc2]).unwrap_or(body);
        // Whichever selections it names, a request is about the one clipboard that auditdeck can set.
        Some(match memchr::memchr(b';', body).map(|targets_end| &body[targets_end + 1..]) {
            Some(b"?") => Request::Read,
            Some(payload) => decode(payload).map_or_else(Request::Unusable, Request::Write),
            None => Request::Unusable(Fault::Malformed),
        })
    }
}

fn decode(payload: &[u8]) -> Result<String, Fault> {
    let unpadded = payload.strip_suffix(b"==").or(payload.strip_suffix(b"=")).unwrap_or(payload);
    let bytes = STANDARD_NO_PAD.decode(unpadded).map_err(|_| Fault::Malformed)?;
    if bytes.len() > MAX_WRITE_BYTES {
        return Err(Fault::TooLarge);
    }
    let text = without_controls(str::from_utf8(&bytes).map_err(|_| Fault::Malformed)?);
    if text.is_empty() { Err(Fault::Empty) } else { Ok(text) }
}

/// Removes control, bidi and other invisible characters but tab and newline.
fn without_controls(text: &str) -> String {
    let mut previous = ' ';
    let keeps = |&character: &char| {
        // Emoji and some scripts are spelled with joiners and selectors.
        let shapes = matches!(character, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}')
            && ((!previous.is_ascii() && !text::is_hidden(previous))
                || (previous, character) == ('\u{fe0f}', '\u{200d}'));
        previous = character;
        shapes || matches!(character, '\t' | '\n') || !text::is_hidden(character)
    };
    text.chars().filter(keeps).collect()
}
