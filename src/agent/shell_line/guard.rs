//! Keeps dangerous input from the shell parser. Its own limits miss some nestings, which overflow the stack or take
//! minutes.

use std::borrow::Cow;

use memchr::memmem;

use super::UNKNOWN;

/// A line this short is too small to exceed the limits on counts.
const SHORT: usize = 300;
const MAX_LENGTH: usize = 128 * 1024;
/// How often each thing that nests may occur. Counts, unlike depths, cannot be disguised with quotes.
const MAX_OCCURRENCES: [(&str, usize); 7] =
    [("$", 1000), ("${", 300), ("(", 400), ("{", 1000), ("[", 1000), ("<<", MAX_HEREDOCS), ("\\\n", 1000)];
const MAX_PREFIXES: usize = 100;
/// The parser's time can double with each level of substitution.
const MAX_DEPTH: usize = 8;

/// A quoted string longer than this is taken for data.
const MAX_STRING: usize = 200;
const MAX_HEREDOCS: usize = 200;

/// The line without here-document bodies and, if need be, without long strings. `Err` holds it if it is still unsafe
/// to parse.
pub fn admit(text: &str) -> Result<Cow<'_, str>, Cow<'_, str>> {
    let text = without_heredoc_bodies(text);
    if is_safe_to_parse(&text) {
        return Ok(text);
    }
    let shorter = without_long_strings(&text);
    if is_safe_to_parse(&shorter) { Ok(shorter.into()) } else { Err(shorter.into()) }
}

fn without_long_strings(text: &str) -> String {
    let (mut kept, mut quote, mut characters) = (String::new(), None, text.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some((character, kept.len() + 1)),
            (None | Some(('"', _)), '\\') => {
                kept.extend([character].into_iter().chain(characters.next()));
                continue;
            }
            (Some((open, start)), _) if open == character => {
                let string = kept.get(start..).unwrap_or_default();
                if string.len() > MAX_STRING && (open == '\'' || !substitutes(string)) {
                    kept.truncate(start);
                    kept.push(UNKNOWN);
                }
                quote = None;
            }
            _ => {}
        }
        kept.push(character);
    }
    kept
}

fn substitutes(text: &str) -> bool {
    text.contains("$(") || text.contains('`')
}

fn is_safe_to_parse(text: &str) -> bool {
    let count = |text: &str, needle: &str| memmem::find_iter(text.as_bytes(), needle).count();
    // A line continuation can split a keyword.
    let prefixes = |text: &str| count(text, "time") + count(text, "coproc");
    let is_sparse = || {
        MAX_OCCURRENCES.iter().all(|(needle, most)| count(text, needle) <= *most)
            && prefixes(&text.replace("\\\n", "")) <= MAX_PREFIXES
    };
    text.len() <= MAX_LENGTH && (text.len() <= SHORT || is_sparse()) && is_shallow(text.as_bytes())
}

/// Overestimates the depth: a bracket opens even inside quotes, and closes only once every later quote has closed.
fn is_shallow(text: &[u8]) -> bool {
    // Each entry is the byte that closes it, and the depth inside it.
    let mut open: Vec<(u8, usize)> = Vec::new();
    let (mut previous, mut bytes) = (b' ', text.iter().copied());
    while let Some(byte) = bytes.next() {
        let (closer, depth) = open.last().copied().unwrap_or((b' ', 0));
        let deeper = depth + usize::from(b"$<>=@*?+!".contains(&previous));
        match byte {
            b'\\' if closer != b'\'' => drop(bytes.next()),
            b')' | b'}' | b']' | b'"' | b'\'' | b'`' if byte == closer => drop(open.pop()),
            b'"' | b'\'' | b'`' => open.push((byte, depth)),
            b'(' => open.push((b')', deeper)),
            b'{' if previous == b'$' => open.push((b'}', deeper)),
            b'[' if previous == b'$' => open.push((b']', deeper)),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return false;
        }
        previous = byte;
    }
    true
}

/// Empties the here-documents that are only data. They are most of a long line, and say nothing.
fn without_heredoc_bodies(text: &str) -> Cow<'_, str> {
    if text.len() <= SHORT {
        return text.into();
    }
    let (mut kept, mut rest) = (String::new(), text);
    for _ in 0..MAX_HEREDOCS {
        let Some((opening, after)) = next_opening(rest) else { break };
        let (body, after) = after.split_at(body_length(opening, after).unwrap_or(0));
        kept.push_str(opening);
        let is_quoted = opening
            .rsplit("<<")
            .next()
            .is_some_and(|word| word.trim_start_matches(['-', ' ']).starts_with(['\'', '"', '\\']));
        let command = opening.trim_end().rsplit('\n').next().unwrap_or_default();
        let feeds_shell = command.split([' ', '/', '(', ';', '&', '|', '<']).any(super::programs::is_shell);
        if feeds_shell || (!is_quoted && substitutes(body)) {
            kept.push_str(body);
        }
        rest = after;
    }
    if kept.is_empty() { text.into() } else { (kept + rest).into() }
}

/// Splits after the next line that has a `<<`.
fn next_opening(text: &str) -> Option<(&str, &str)> {
    let at = memmem::find(text.as_bytes(), b"<<")?;
    text.split_at_checked(at + text.get(at..)?.find('\n')? + 1)
}

/// The length of the body that `opening` announces, if it announces exactly one and that one ends.
fn body_length(opening: &str, after: &str) -> Option<usize> {
    let (_, word) = opening.split_once("<<").filter(|(_, word)| !word.contains("<<"))?;
    let word = word.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let delimiter = word.split([' ', '\t', '\n', '\'', '"', ';', '&', '|', '<', '>', ')']).next()?;
    let strips_tabs = opening.contains("<<-");
    let mut found = memmem::find_iter(after.as_bytes(), delimiter).filter(|_| !delimiter.is_empty());
    found.find_map(|at| {
        let (before, rest) = (after.get(..at)?, after.get(at + delimiter.len()..)?);
        let before = if strips_tabs { before.trim_end_matches('\t') } else { before };
        let is_alone =
            (before.is_empty() || before.ends_with('\n')) && (rest.is_empty() || rest.starts_with('\n'));
        is_alone.then_some(before.len())
    })
}
