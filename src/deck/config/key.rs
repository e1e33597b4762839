//! One key press, as the keymap spells it: `j`, `G`, `ctrl-d`, `alt-<`, `shift-tab`.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyPress {
    pub code: KeyCode,
    pub ctrl: bool,
    pub alt: bool,
}

const NAMES: [(&str, KeyCode); 16] = [
    ("space", KeyCode::Char(' ')),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

impl KeyPress {
    /// The character that this press types, if it types one.
    pub fn typed(self) -> Option<char> {
        self.code.as_char().filter(|_| !self.ctrl && !self.alt)
    }

    /// The letter held with Ctrl, if any.
    pub fn control(self) -> Option<char> {
        self.code.as_char().filter(|_| self.ctrl && !self.alt)
    }
}

/// Shift is already in the character.
impl From<KeyEvent> for KeyPress {
    fn from(event: KeyEvent) -> Self {
        let held = |modifier| event.modifiers.contains(modifier);
        Self { code: event.code, ctrl: held(KeyModifiers::CONTROL), alt: held(KeyModifiers::ALT) }
    }
}

impl FromStr for KeyPress {
    type Err = anyhow::Error;

    fn from_str(spelling: &str) -> anyhow::Result<Self> {
        let (mut name, mut ctrl, mut alt) = (spelling, false, false);
        while let Some((modifier, rest)) = name.split_once(['-', '+']).filter(|(_, rest)| !rest.is_empty()) {
            match modifier.to_ascii_lowercase().as_str() {
                "ctrl" | "c" => ctrl = true,
                "alt" | "m" => alt = true,
                _ => break,
            }
            name = rest;
        }
        let lower = name.to_ascii_lowercase();
        let code =
            match (name.parse::<char>(), lower.strip_prefix('f').and_then(|number| number.parse().ok())) {
                // A terminal cannot tell Ctrl-D from Ctrl-d.
                (Ok(character), _) => {
                    KeyCode::Char(if ctrl { character.to_ascii_lowercase() } else { character })
                }
                (_, Some(number @ 1..=24)) => KeyCode::F(number),
                _ => match NAMES.iter().find(|(known, _)| *known == lower) {
                    Some((_, code)) => *code,
                    None => {
                        anyhow::bail!(crate::base::text::unknown(
                            "key",
                            spelling,
                            NAMES.map(|(name, _)| name)
                        ));
                    }
                },
            };
        Ok(Self { code, ctrl, alt })
    }
}

impl fmt::Display for KeyPress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.ctrl { "ctrl-" } else { "" }, if self.alt { "alt-" } else { "" })?;
        match NAMES.iter().find(|(_, code)| *code == self.code) {
            Some((name, _)) => formatter.write_str(name),
            None => self.code.fmt(formatter),
        }
    }
}

/// A sequence of presses, as the keymap spells it.
pub fn spell(presses: &[KeyPress]) -> String {
    presses.iter().map(KeyPress::to_string).collect::<Vec<_>>().join(" ")
}
