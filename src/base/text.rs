//! Untrusted text, and the one place that makes it safe to show.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use unicode_width::UnicodeWidthStr;

/// Text from an agent or a target.
///
/// It keeps its original characters for JSON and for comparisons. `Display` gives one safe line, so printing it
/// with `{}` is safe.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UntrustedText(Box<str>);

impl UntrustedText {
    /// The original characters, which must not reach a terminal.
    pub fn raw(&self) -> &str {
        &self.0
    }

    /// Safe text that keeps its line breaks.
    pub fn paragraphs(&self) -> Cow<'_, str> {
        visible(&self.0)
    }

    pub fn is_blank(&self) -> bool {
        self.0.trim().is_empty()
    }
}

impl<T: Into<Box<str>>> From<T> for UntrustedText {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for UntrustedText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&one_line(&self.0))
    }
}

/// Replaces control, bidi and other hidden characters with escapes such as `\x1b`. Line feeds and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\r' if characters.peek() == Some(&'\n') => {}
            '\n' | '\t' => shown.push(character),
            _ if !is_hidden(character) || is_needed_for_shaping(previous, character) => shown.push(character),
            _ => shown += &escape(character),
        }
        previous = character;
    }
    Cow::Owned(shown)
}

/// Like [`visible`], but the text cannot start a line or a column of its own.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let shown = visible(text);
    if shown.contains(['\n', '\t']) { shown.replace('\n', "\\n").replace('\t', "\\t").into() } else { shown }
}

/// A path as one safe line. File names are as untrusted as file contents.
pub fn path(path: &Path) -> String {
    one_line(&path.to_string_lossy()).into_owned()
}

/// Escapes what serde_json leaves raw: C1 controls, bidi controls and the like. The values stay the same.
pub fn inert_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character > '~' && is_hidden(character) {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The categories Cc, Cf, Zl and Zp and the default-ignorable code points of Unicode 17.
pub fn is_hidden(character: char) -> bool {
    matches!(u32::from(character),
        0x00..=0x1F | 0x7F..=0x9F | 0xAD | 0x34F | 0x600..=0x605 | 0x61C | 0x6DD | 0x70F | 0x890..=0x891
        | 0x8E2 | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F
        | 0x2028..=0x202E | 0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0
        | 0xFFF0..=0xFFFB | 0x110BD | 0x110CD | 0x13430..=0x1343F | 0x1BCA0..=0x1BCA3
        | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF)
}

/// Emoji and some scripts need joiners and variation selectors. After an ASCII character they are only invisible.
fn is_needed_for_shaping(previous: char, character: char) -> bool {
    let follows_a_glyph = !previous.is_ascii() && !is_hidden(previous);
    match character {
        '\u{200D}' => follows_a_glyph || previous == '\u{FE0F}',
        '\u{200C}' | '\u{FE0E}' | '\u{FE0F}' => follows_a_glyph,
        _ => false,
    }
}

fn escape(character: char) -> String {
    let code = u32::from(character);
    if code < 0x100 { format!("\\x{code:02x}") } else { format!("\\u{{{code:x}}}") }
}

/// The form in which enumerated words are compared: `Needs-Validation` is `needs_validation`.
pub fn keyword(word: &str) -> String {
    word.trim().to_ascii_lowercase().replace(['-', ' '], "_")
}

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// "12s", "5m", "3h 20m", "4d": coarse, so that the text seldom changes.
pub fn age(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// "1 unit", "2 units", "2 directories".
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}ies"),
        None => format!("{number} {noun}s"),
    }
}

/// "1,234,567".
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// At most `limit` characters, the last of which is an ellipsis if any were dropped.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some(end), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// Breaks one line between words into rows of at most `width` columns, and starts each row after the first
/// with `indent`. A word that is too long, such as a path, stays whole so that it can be copied.
pub fn wrap(line: &str, width: usize, indent: &str) -> Vec<String> {
    let (mut rows, mut row) = (Vec::new(), String::new());
    for word in line.split_inclusive(' ') {
        if !row.trim().is_empty() && row.width() + word.trim_end().width() > width {
            rows.push(std::mem::replace(&mut row, indent.into()).trim_end().into());
        }
        row += word;
    }
    rows.push(row.trim_end().into());
    rows
}

/// The choice that `mistyped` most resembles.
pub fn nearest<'a>(mistyped: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and a choice may come from a run.
    let clipped = |text: &str| shorten(text, 200).to_lowercase();
    let mistyped = clipped(mistyped);
    let similarity = |choice: &str| {
        let choice = clipped(choice);
        f64::from(choice.contains(&mistyped)) + strsim::normalized_damerau_levenshtein(&mistyped, &choice)
    };
    let scored = choices.into_iter().map(|choice| (similarity(choice), choice));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
}

/// `unknown action "reprodce"; did you mean "reproduce"?`
pub fn unknown<'a>(what: &str, mistyped: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let fault = format!("unknown {what} \"{}\"", one_line(mistyped));
    match nearest(mistyped, choices) {
        Some(choice) => format!("{fault}; did you mean \"{}\"?", one_line(choice)),
        None => fault,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_sequences_and_bidi_controls_are_spelled_out() {
        assert_eq!(visible("a\x1b]52;c;eA==\x07\u{9b}b"), r"a\x1b]52;c;eA==\x07\x9bb");
        assert_eq!(visible("report\u{202e}fdp.exe"), r"report\u{202e}fdp.exe");
        assert_eq!(visible("one\r\ntwo\rthree"), "one\ntwo\\x0dthree");
    }

    #[test]
    fn joiners_stay_only_where_they_shape_something() {
        assert_eq!(visible("👩‍👧 🏳️‍🌈"), "👩‍👧 🏳️‍🌈");
        assert_eq!(visible("ad\u{200d}min"), r"ad\u{200d}min");
        assert_eq!(visible("é\u{200d}\u{200d}"), "é\u{200d}\\u{200d}");
    }

    #[test]
    fn displayed_text_is_one_line() {
        assert_eq!(UntrustedText::from("a\nb\tc").to_string(), r"a\nb\tc");
    }

    #[test]
    fn counted_nouns_get_their_plural() {
        assert_eq!(
            [count(1, "directory"), count(2, "directory"), count(0, "key")],
            ["1 directory", "2 directories", "0 keys"]
        );
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("äöü", 3), "äöü");
        assert_eq!(shorten("äöüß", 3), "äö…");
    }

    #[test]
    fn wrapping_counts_columns_and_keeps_long_words_whole() {
        assert_eq!(wrap("ab 日本 c /a/long/path d", 7, "  "), ["ab 日本", "  c", "  /a/long/path", "  d"]);
        assert_eq!(wrap("", 7, "  "), [""]);
    }

    #[test]
    fn a_part_of_a_name_beats_a_lookalike() {
        assert_eq!(nearest("cors", ["core", "app/cors/suffix"]), Some("app/cors/suffix"));
        assert_eq!(nearest("refutd", ["fixed", "refuted", "reproduced"]), Some("refuted"));
    }
}
