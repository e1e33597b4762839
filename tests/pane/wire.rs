//! All that auditdeck may say to a terminal, as a strict grammar that shares no code with it.

use base64::Engine;

/// Switched when the terminal is taken and given back. A program's own switch would make one more.
const SET_ONCE: [&str; 6] = ["?1049h", "?2004h", "?1000h", "?1002h", "?1006h", "?7l"];
const RESET_ONCE: [&str; 10] =
    ["?1049l", "?2004l", "?1000l", "?1002l", "?1003l", "?1004l", "?1006l", "?1015l", "0 q", "?7h"];
const DRAWING: [&str; 5] = ["?25h", "?25l", "?2026h", "?2026l", "2J"];

/// What `bytes` put on the clipboard, or the first thing in them that is not auditdeck's.
pub fn copies(bytes: &[u8]) -> Result<Vec<String>, String> {
    let mut rest = str::from_utf8(bytes).map_err(|error| error.to_string())?;
    let (mut copies, mut unused) = (Vec::new(), [&SET_ONCE[..], &RESET_ONCE].concat());
    while let Some(character) = rest.chars().next() {
        let foreign = || format!("not auditdeck's: {:?}", rest.chars().take(40).collect::<String>());
        if let Some(write) = rest.strip_prefix("\x1b]52;c;") {
            let (payload, after) = write.split_once('\x07').ok_or_else(foreign)?;
            let text = base64::engine::general_purpose::STANDARD.decode(payload).map_err(|_| foreign())?;
            copies.push(String::from_utf8(text).map_err(|_| foreign())?);
            rest = after;
        } else if let Some(sequence) = rest.strip_prefix("\x1b[") {
            let end = sequence.find(|last| ('@'..='~').contains(&last)).ok_or_else(foreign)?;
            let (body, after) = sequence.split_at(end + 1);
            let numbers_only = body[..end].bytes().all(|byte| byte.is_ascii_digit() || byte == b';');
            match unused.iter().position(|once| *once == body) {
                Some(index) => _ = unused.remove(index),
                None if DRAWING.contains(&body) || (numbers_only && body.ends_with(['H', 'm'])) => {}
                None => return Err(foreign()),
            }
            rest = after;
        } else {
            let is_bidi = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if is_bidi || (character.is_control() && !matches!(character, '\r' | '\n')) {
                return Err(foreign());
            }
            rest = &rest[character.len_utf8()..];
        }
    }
    Ok(copies)
}

#[test]
fn the_grammar_refuses_what_a_program_might_send() {
    for foreign in
        ["\x1b]0;t\x07", "\x1b[6n", "\x1bPq\x1b\\", "\x07", "\u{9d}", "\u{202e}", "\x1b[?1049h\x1b[?1049h"]
    {
        assert!(copies(foreign.as_bytes()).is_err(), "{foreign:?}");
    }
    assert_eq!(copies(b"\x1b[1;2Ha\x1b]52;c;aGk=\x07").unwrap(), ["hi"]);
}
