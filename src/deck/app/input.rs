//! One line of text being typed, with the shell's editing keys.

use crossterm::event::KeyCode;

use crate::deck::config::key::KeyPress;

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub before_cursor: String,
    pub after_cursor: String,
}

impl Input {
    pub fn new(text: &str) -> Self {
        Self { before_cursor: text.into(), after_cursor: String::new() }
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before_cursor, self.after_cursor)
    }

    /// A pasted line break must not act as Enter, now or later.
    pub fn paste(&mut self, text: &str) {
        self.before_cursor.extend(
            text.trim_end_matches(['\r', '\n']).chars().map(|it| if it.is_control() { ' ' } else { it }),
        );
    }

    pub fn press(&mut self, press: KeyPress) {
        let Self { before_cursor: before, after_cursor: after } = self;
        let last = before.char_indices().next_back().map_or(0, |(start, _)| start);
        let next = after.chars().next().map_or(0, char::len_utf8);
        let word_start = before.trim_end_matches([' ', '/']).rfind([' ', '/']).map_or(0, |at| at + 1);
        match (press.code, press.control()) {
            (KeyCode::Backspace, _) if press.alt => before.truncate(word_start),
            (_, Some('w')) => before.truncate(word_start),
            (KeyCode::Backspace, _) | (_, Some('h')) => before.truncate(last),
            (KeyCode::Delete, _) | (_, Some('d')) => after.replace_range(..next, ""),
            (KeyCode::Left, _) | (_, Some('b')) => after.insert_str(0, &before.split_off(last)),
            (KeyCode::Right, _) | (_, Some('f')) => before.extend(after.drain(..next)),
            (KeyCode::Home, _) | (_, Some('a')) => after.insert_str(0, &std::mem::take(before)),
            (KeyCode::End, _) | (_, Some('e')) => before.push_str(&std::mem::take(after)),
            (_, Some('u')) => before.clear(),
            (_, Some('k')) => after.clear(),
            _ => before.extend(press.typed()),
        }
    }
}
