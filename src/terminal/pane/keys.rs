//! Keys and pastes as the bytes that an xterm would send.

use alacritty_terminal::term::TermMode;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// Empty for a key that a terminal has no bytes for.
pub fn encode(key: KeyEvent, mode: TermMode) -> String {
    let held = |modifier| key.modifiers.contains(modifier);
    let (shift, alt, control) =
        (held(KeyModifiers::SHIFT), held(KeyModifiers::ALT), held(KeyModifiers::CONTROL));
    let modifiers = 1 + u8::from(shift) + 2 * u8::from(alt) + 4 * u8::from(control);

    let plain = |text: &str| format!("{}{text}", if alt { "\x1b" } else { "" });
    let lettered = |introducer: char, letter: char| match modifiers {
        1 => format!("\x1b{introducer}{letter}"),
        _ => format!("\x1b[1;{modifiers}{letter}"),
    };
    let cursor = |letter| lettered(if mode.contains(TermMode::APP_CURSOR) { 'O' } else { '[' }, letter);
    let numbered = |number: u8| match modifiers {
        1 => format!("\x1b[{number}~"),
        _ => format!("\x1b[{number};{modifiers}~"),
    };
    match key.code {
        KeyCode::Char(character) => plain(&control_code(key).map_or(character, char::from).to_string()),
        KeyCode::Enter if mode.contains(TermMode::LINE_FEED_NEW_LINE) => plain("\r\n"),
        KeyCode::Enter => plain("\r"),
        KeyCode::Tab if !shift => plain("\t"),
        KeyCode::Tab | KeyCode::BackTab => plain("\x1b[Z"),
        KeyCode::Backspace => plain(if control { "\x08" } else { "\x7f" }),
        KeyCode::Esc => plain("\x1b"),
        KeyCode::Up => cursor('A'),
        KeyCode::Down => cursor('B'),
        KeyCode::Right => cursor('C'),
        KeyCode::Left => cursor('D'),
        KeyCode::KeypadBegin => cursor('E'),
        KeyCode::End => cursor('F'),
        KeyCode::Home => cursor('H'),
        KeyCode::Insert => numbered(2),
        KeyCode::Delete => numbered(3),
        KeyCode::PageUp => numbered(5),
        KeyCode::PageDown => numbered(6),
        KeyCode::F(number @ 1..=4) => lettered('O', char::from(b'P' + number - 1)),
        KeyCode::F(number @ 5..=20) => numbered(
            [15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34][usize::from(number - 5)],
        ),
        _ => String::new(),
    }
}

/// The C0 control that Ctrl and a character stand for. crossterm reports `Ctrl-\` as `Ctrl-4`, and so on.
pub fn control_code(key: KeyEvent) -> Option<u8> {
    let character = key.code.as_char().filter(|_| key.modifiers.contains(KeyModifiers::CONTROL))?;
    match u8::try_from(character).ok()? {
        byte @ (b'@'..=b'_' | b'a'..=b'z') => Some(byte & 0x1f),
        b' ' | b'2' => Some(0),
        digit @ b'3'..=b'7' => Some(digit - b'3' + 0x1b),
        b'/' => Some(0x1f),
        b'8' | b'?' => Some(0x7f),
        _ => None,
    }
}

/// Without ESC and the C1 controls, no text can spell the end of the bracket, however it is nested.
pub fn paste(text: &str, mode: TermMode) -> String {
    let mut typed = text.replace("\r\n", "\r").replace('\n', "\r");
    typed.retain(|character| !character.is_control() || matches!(character, '\t' | '\r'));
    if mode.contains(TermMode::BRACKETED_PASTE) { format!("\x1b[200~{typed}\x1b[201~") } else { typed }
}
