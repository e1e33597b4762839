//! What a single string must be, in JavaScript's terms. Each function gives the flaw, if there is one.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::is_nfc;

use crate::base::text::is_hidden;

/// What is wrong, to follow the quoted value, and how to fix it.
pub type Flaw = (&'static str, &'static str);

fn is_space(character: char) -> bool {
    matches!(
        character,
        ' ' | '\u{a0}' | '\u{1680}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}'
    )
}

/// Unlike Rust's `trim`, JavaScript's takes U+FEFF and leaves U+0085.
fn is_padding(character: char) -> bool {
    is_space(character) || matches!(character, '\t'..='\r' | '\u{2028}' | '\u{2029}' | '\u{feff}')
}

pub fn blank(text: &str) -> Option<Flaw> {
    let is_blank = text.chars().all(|character| is_hidden(character) || is_space(character));
    is_blank.then_some(("has no visible character", "Write some text."))
}

pub fn padded(text: &str) -> Option<Flaw> {
    (text.starts_with(is_padding) || text.ends_with(is_padding))
        .then_some(("starts or ends with white space", "Trim it."))
}

fn hidden(text: &str) -> Option<Flaw> {
    // Without an early exit the scan vectorises.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    (!is_plain && text.chars().any(is_hidden))
        .then_some(("holds a control or invisible character", "Remove it."))
}

/// The length in UTF-16 units, if it is over `max`.
pub fn excess(text: &str, max: usize) -> Option<usize> {
    (text.len() > max).then(|| text.encode_utf16().count()).filter(|length| *length > max)
}

/// The normaliser knows these as combining marks. To the skill's Unicode 17 they are unassigned, so
/// nothing is reordered or composed across them.
fn is_mark_of_unicode_18(character: char) -> bool {
    matches!(u32::from(character),
        0x5C8..=0x5C9 | 0x1ADE..=0x1ADF | 0x1AEC..=0x1AF0 | 0x10ECB..=0x10ECF | 0x10EF0..=0x10EF9
        | 0x1D127..=0x1D128 | 0x1D250..=0x1D252 | 0x1D25B..=0x1D25C | 0x1D25F | 0x1D280..=0x1D281)
}

pub fn reference(text: &str) -> Option<Flaw> {
    let flaw = ("is not in Unicode normal form C", "Write accented letters composed (NFC).");
    hidden(text)
        .or_else(|| (!text.is_ascii() && !text.split(is_mark_of_unicode_18).all(is_nfc)).then_some(flaw))
}

pub fn path(text: &str) -> Option<Flaw> {
    const RELATIVE: &str = "Write a relative path such as src/app.py.";
    if text.is_empty() {
        Some(("is empty", RELATIVE))
    } else if text.starts_with(['/', '~']) {
        Some(("is not a relative path", RELATIVE))
    } else if let Some(at) = memchr::memchr2(b'\\', b':', text.as_bytes()) {
        Some(match text.as_bytes()[at] {
            b':' => ("holds a colon", "Leave out any drive, scheme or line number."),
            _ => ("holds a backslash", "Separate directories with /."),
        })
    } else {
        padded(text)
            .or_else(|| hidden(text))
            .or_else(|| text.as_bytes().split(|it| *it == b'/').find_map(segment))
    }
}

fn segment(name: &[u8]) -> Option<Flaw> {
    match name {
        [] => Some(("has a doubled or final slash", "Remove that slash.")),
        b"." | b".." => {
            Some(("has a . or .. in it", "Name the file or directory directly, as in src/app.py."))
        }
        [.., b' ' | b'.'] => Some(("has a name that ends in a space or a dot", "Remove that character.")),
        _ if name.split(|it| *it == b'.').next().is_some_and(is_device) => {
            Some(("has a Windows device name in it", "Name another file, or the directory above it."))
        }
        _ => None,
    }
}

fn is_device(stem: &[u8]) -> bool {
    let is_one_of =
        |text: &[u8], names: &[&str]| names.iter().any(|name| text.eq_ignore_ascii_case(name.as_bytes()));
    // JavaScript folds the Kelvin sign to k.
    is_one_of(stem, &["con", "prn", "aux", "nul", "clock$", "cloc\u{212a}$", "conin$", "conout$"])
        || stem.split_at_checked(3).is_some_and(|(port, number)| {
            is_one_of(port, &["com", "lpt"])
                && (matches!(number, [b'1'..=b'9']) || is_one_of(number, &["¹", "²", "³"]))
        })
}

pub fn fingerprint(text: &str) -> Option<Flaw> {
    let is_allowed = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b':' | b'/' | b'@' | b'+' | b'-')
    };
    let is_valid =
        text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.bytes().all(is_allowed);
    let fix = "Start with a letter or a digit, and go on with those and . _ : / @ + - only.";
    (!is_valid).then_some(("is not a fingerprint", fix))
}

pub fn agent_id(text: &str) -> Option<Flaw> {
    let is_valid = (1..=64).contains(&text.len())
        && !text.starts_with(['_', '-'])
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'));
    if is_valid {
        is_device(text.as_bytes()).then_some(("is a Windows device name", "Give the agent another id."))
    } else {
        Some(("is not an agent id", "Use 1 to 64 of a-z, 0-9, _ and -, starting with a letter or a digit."))
    }
}

/// Adds one reference to a coverage id.
pub fn encode_reference(reference: &str, id: &mut Vec<u8>) {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(reference, ESCAPED).for_each(|part| id.extend_from_slice(part.as_bytes()));
}
