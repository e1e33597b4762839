//! Routes a key: to the program, to the clipboard gate, or to the command mode that `Ctrl-\` opens.

use std::time::Instant;

use alacritty_terminal::index::{Direction, Point};
use alacritty_terminal::selection::SelectionType;
use alacritty_terminal::vi_mode::ViMotion;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::mouse::MouseOwner;
use super::notice::Notice;
use super::snapshot::Snapshot;
use super::state::State;
use super::{Outcome, keys};
use crate::base::text;

/// Shells, editors, tmux, screen and coding agents all leave this key alone.
pub const CHORD: &str = "Ctrl-\\";
const CHORD_CODE: u8 = 0x1c;

pub const APPLY: &str = "Ctrl-]";
const APPLY_CODE: u8 = 0x1d;

const MAX_SEARCH_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyMode {
    Typing,
    Command,
    Search { text: String, origin: Point, found: bool },
}

/// The pane's hint line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hints {
    /// Safe text that says where the user is. `None` while typing to the program's live screen.
    pub status: Option<String>,
    /// Keys and what they do, the most needed first.
    pub keys: Vec<(&'static str, &'static str)>,
    /// Whether keys that the pane does not know would now come back as [`Outcome::Key`].
    pub takes_commands: bool,
    pub mouse: MouseOwner,
}

impl State {
    pub(super) fn key(&mut self, key: KeyEvent, now: Instant) -> Option<Outcome> {
        let control = keys::control_code(key).filter(|_| !key.modifiers.contains(KeyModifiers::ALT));
        if control == Some(APPLY_CODE) && self.gate.confirm(now) {
            return None;
        }
        match (&self.key_mode, control == Some(CHORD_CODE)) {
            (KeyMode::Typing | KeyMode::Search { .. }, true) => self.key_mode = KeyMode::Command,
            (KeyMode::Typing, false) | (KeyMode::Command, true) => {
                return self.type_text(&keys::encode(key, self.emulator.mode()));
            }
            (KeyMode::Command, false) => return self.command(key),
            (KeyMode::Search { .. }, false) => self.edit_search(key),
        }
        None
    }

    fn command(&mut self, key: KeyEvent) -> Option<Outcome> {
        use KeyCode::*;

        let page = i32::from(self.emulator.size().height - 1).max(1);
        let is_selecting = self.snapshot.as_ref().is_some_and(Snapshot::is_selecting);
        let (plain, control) = (KeyModifiers::NONE, KeyModifiers::CONTROL);
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Char('b'), held) if held == control => self.snapshot().page(page),
            (Char('f'), held) if held == control => self.snapshot().page(-page),
            (Char('u'), held) if held == control => self.snapshot().page((page + 1) / 2),
            (Char('d'), held) if held == control => self.snapshot().page(-(page + 1) / 2),
            (Char('c'), held) if held == control => self.resume(),
            (_, held) if held != plain => return Some(Outcome::Key(key)),

            (PageUp, _) => self.snapshot().page(page),
            (PageDown, _) => self.snapshot().page(-page),
            (Up | Char('k'), _) => self.snapshot().step(ViMotion::Up),
            (Down | Char('j'), _) => self.snapshot().step(ViMotion::Down),
            (Left | Char('h'), _) => self.snapshot().step(ViMotion::Left),
            (Right | Char('l'), _) => self.snapshot().step(ViMotion::Right),
            (Char('w'), _) => self.snapshot().step(ViMotion::SemanticRight),
            (Char('b'), _) => self.snapshot().step(ViMotion::SemanticLeft),
            (Home | Char('0'), _) => self.snapshot().step(ViMotion::First),
            (End | Char('$'), _) => self.snapshot().step(ViMotion::Last),
            (Char('g'), _) => self.snapshot().go_to_top(),
            (Char('G'), _) => self.snapshot().go_to_bottom(),

            (Char('/'), _) => {
                let origin = self.snapshot().cursor();
                self.key_mode = KeyMode::Search { text: String::new(), origin, found: true };
            }
            (Char('n'), _) => _ = self.snapshot().find(Direction::Left),
            (Char('N'), _) => _ = self.snapshot().find(Direction::Right),

            (Esc | Char('v' | 'V'), _) if is_selecting => self.snapshot().deselect(),
            (Char('v'), _) => self.snapshot().select(SelectionType::Simple),
            (Char('V'), _) => self.snapshot().select(SelectionType::Lines),
            (Char('y') | Enter, _) if is_selecting => {
                let copy = self.copy_selection().inspect(|_| self.resume());
                return copy.or(Some(Outcome::Notice(Notice::NothingSelected)));
            }
            (Char('y'), _) => return Some(Outcome::Notice(Notice::NothingSelected)),

            (Char('m'), _) => {
                let owner = match self.pointer.owner {
                    MouseOwner::Auditdeck => MouseOwner::Program,
                    MouseOwner::Program => MouseOwner::Auditdeck,
                };
                self.give_mouse_to(owner);
                self.resume();
                return Some(Outcome::Notice(Notice::Mouse(owner)));
            }
            (Backspace, _) if self.gate.is_holding() => {
                self.gate.discard();
                self.resume();
            }
            (Esc | Enter | Char('i'), _) => self.resume(),
            (Char('q'), _) => {
                self.resume();
                return Some(Outcome::Leave);
            }
            _ => return Some(Outcome::Key(key)),
        }
        None
    }

    fn edit_search(&mut self, key: KeyEvent) {
        match (key.code, keys::control_code(key)) {
            (KeyCode::Enter, _) => self.key_mode = KeyMode::Command,
            (KeyCode::Esc, _) | (_, Some(0x03)) => {
                self.change_search(String::clear);
                self.key_mode = KeyMode::Command;
            }
            (KeyCode::Backspace, _) | (_, Some(0x08)) => _ = self.change_search(|text| _ = text.pop()),
            (_, Some(0x15)) => _ = self.change_search(String::clear),
            (KeyCode::Char(character), None) => _ = self.extend_search(character.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    /// Returns false if no search is being typed.
    pub(super) fn extend_search(&mut self, more: &str) -> bool {
        self.change_search(|text| {
            let room = MAX_SEARCH_CHARS.saturating_sub(text.chars().count());
            text.extend(more.chars().filter(|&character| !text::is_hidden(character)).take(room));
        })
    }

    fn change_search(&mut self, change: impl FnOnce(&mut String)) -> bool {
        let (KeyMode::Search { text, origin, found }, Some(snapshot)) =
            (&mut self.key_mode, &mut self.snapshot)
        else {
            return false;
        };
        change(text);
        snapshot.set_search(text);
        snapshot.go_to(*origin);
        *found = text.is_empty() || snapshot.find(Direction::Left);
        true
    }

    pub fn hints(&self) -> Hints {
        let position = self.snapshot.as_ref().map(|snapshot| match snapshot.depth() {
            (0, _) => "paused".to_owned(),
            (depth, rows) => format!("back {depth}/{rows}"),
        });
        let is_selecting = self.snapshot.as_ref().is_some_and(Snapshot::is_selecting);
        let (status, keys) = match &self.key_mode {
            KeyMode::Typing => (position, vec![(CHORD, "commands")]),
            KeyMode::Search { text, found, .. } => {
                let status = format!("/{text}{}", if *found { "" } else { "  (no match)" });
                (Some(status), vec![("Enter", "keep"), ("Esc", "cancel")])
            }
            KeyMode::Command if is_selecting => (
                Some("selecting".to_owned()),
                vec![("y", "copy"), ("Esc", "cancel"), ("hjkl w b 0 $", "extend")],
            ),
            KeyMode::Command => (position.or(Some("commands".to_owned())), self.command_keys()),
        };
        Hints { status, keys, takes_commands: self.key_mode == KeyMode::Command, mouse: self.pointer.owner }
    }

    fn command_keys(&self) -> Vec<(&'static str, &'static str)> {
        let mouse = match self.pointer.owner {
            MouseOwner::Auditdeck => "give mouse",
            MouseOwner::Program => "take mouse",
        };
        let has_search = self.snapshot.as_ref().is_some_and(Snapshot::has_search);
        let keys = [
            Some(("Esc", "type")),
            self.gate.is_holding().then_some(("Backspace", "discard write")),
            Some(("q", "leave")),
            has_search.then_some(("n N", "older, newer")),
            Some(("PgUp", "scroll")),
            Some(("/", "find")),
            Some(("v", "select")),
            Some(("m", mouse)),
            Some((CHORD, "send it")),
            Some(("g G", "top, bottom")),
        ];
        keys.into_iter().flatten().collect()
    }
}
