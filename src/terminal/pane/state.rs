//! Everything inside a pane, without its PTY: output and events go in, input and outcomes come out.

use std::time::Instant;

use alacritty_terminal::term::TermMode;
use crossterm::event::{Event, KeyEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::command::KeyMode;
use super::emulator::Emulator;
use super::filter::{Filter, Token};
use super::gate::{ClipboardMode, Edge, Gate};
use super::input::InputQueue;
use super::mouse::{MouseOwner, Pointer};
use super::notice::{Notice, Summary};
use super::snapshot::Snapshot;
use super::{Outcome, cells, keys};

pub struct State {
    filter: Filter,
    pub emulator: Emulator,
    pub gate: Gate,
    pub input: InputQueue,
    pub key_mode: KeyMode,
    pub pointer: Pointer,
    /// Shown instead of the live screen while it is there.
    pub snapshot: Option<Snapshot>,
}

impl State {
    pub fn new(size: Size, mode: ClipboardMode) -> Self {
        Self {
            filter: Filter::default(),
            emulator: Emulator::new(size),
            gate: Gate::new(mode),
            input: InputQueue::default(),
            key_mode: KeyMode::Typing,
            pointer: Pointer::default(),
            snapshot: None,
        }
    }

    /// Takes output of the program that arrived at `now`.
    pub fn feed(&mut self, output: &[u8], now: Instant) {
        let Self { filter, emulator, gate, input, .. } = self;
        filter.feed(output, |token| match token {
            Token::Text(text) => emulator.print_text(text),
            Token::Character(character) => emulator.print(character),
            Token::Control(byte) => emulator.control(byte),
            Token::Sequence(sequence) => {
                emulator.sequence(sequence).for_each(|reply| input.push_reply(reply.as_bytes()));
            }
            Token::Clipboard(request) => {
                // Away from the cursor, which is where the latest output is.
                let is_high = emulator.grid().cursor.point.line < i32::from(emulator.size().height / 2);
                gate.request(request, if is_high { Edge::Bottom } else { Edge::Top }, now);
            }
        });
    }

    pub fn handle(&mut self, event: &Event, area: Rect, now: Instant) -> Vec<Outcome> {
        let outcome = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(*key, now),
            Event::Mouse(mouse) => self.mouse(*mouse, area, now),
            Event::Paste(text) => self.paste(text),
            Event::FocusGained | Event::FocusLost
                if self.emulator.mode().contains(TermMode::FOCUS_IN_OUT) =>
            {
                self.input.push_reply(if *event == Event::FocusGained { b"\x1b[I" } else { b"\x1b[O" });
                None
            }
            _ => None,
        };
        let mut outcomes = self.gate.take_outcomes(now);
        outcomes.extend(outcome);
        outcomes
    }

    fn paste(&mut self, text: &str) -> Option<Outcome> {
        if self.extend_search(text) {
            return None;
        }
        self.type_text(&keys::paste(text, self.emulator.mode()))
    }

    /// Sends the user's input, which also goes back to the live screen.
    pub(super) fn type_text(&mut self, text: &str) -> Option<Outcome> {
        self.resume();
        self.input.push(text.as_bytes()).err().map(|refusal| Outcome::Notice(Notice::InputRefused(refusal)))
    }

    /// Returns whether the size changed.
    pub fn resize(&mut self, size: Size) -> bool {
        let changed = self.emulator.resize(size);
        if let Some(snapshot) = self.snapshot.as_mut().filter(|_| changed) {
            snapshot.resize(size);
        }
        changed
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let cursor = match &mut self.snapshot {
            Some(snapshot) => snapshot.render(area, buffer).filter(|_| self.key_mode != KeyMode::Typing),
            None => {
                let grid = self.emulator.grid();
                cells::render(grid, area, buffer, |_| None);
                let is_shown = self.emulator.mode().contains(TermMode::SHOW_CURSOR);
                cells::locate(grid, grid.cursor.point, area).filter(|_| is_shown)
            }
        };
        cursor.filter(|&cursor| buffer.area.contains(cursor))
    }

    pub fn resume(&mut self) {
        (self.key_mode, self.snapshot) = (KeyMode::Typing, None);
    }

    pub fn give_mouse_to(&mut self, owner: MouseOwner) {
        self.pointer = Pointer::owned_by(owner);
        self.gate.forget_gesture();
    }

    /// Whether the user sees the program's screen and is typing to it.
    pub(super) fn is_live(&self) -> bool {
        self.key_mode == KeyMode::Typing && self.snapshot.is_none()
    }

    /// Freezes the screen, unless it is frozen already.
    pub(super) fn snapshot(&mut self) -> &mut Snapshot {
        self.snapshot.get_or_insert_with(|| Snapshot::of(&self.emulator))
    }

    /// Drops a snapshot that the mouse began, once it is scrolled to the bottom.
    pub(super) fn go_live_at_bottom(&mut self) {
        self.snapshot.take_if(|snapshot| self.key_mode == KeyMode::Typing && snapshot.depth().0 == 0);
    }

    pub(super) fn copy_selection(&mut self) -> Option<Outcome> {
        let snapshot = self.snapshot.as_mut()?;
        let text = snapshot.selected_text();
        snapshot.deselect();
        text.map(|text| Outcome::Copy { notice: Notice::Copied(Summary::of(&text)), text })
    }
}
