//! Everything inside a pane, without its PTY: output and events go in, input and outcomes come out.

use std::time::Instant;

use alacritty_terminal::term::TermMode;
use crossterm::event::{Event, KeyEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::command::Keyboard;
use super::emulator::Emulator;
use super::filter::{Filter, Token};
use super::gate::{ClipboardMode, Edge, Gate};
use super::input::InputQueue;
use super::mouse::{MouseOwner, Pointer};
use super::notice::{Notice, Summary};
use super::review::Review;
use super::{Outcome, cells, keys};

pub struct State {
    filter: Filter,
    pub emulator: Emulator,
    pub gate: Gate,
    pub input: InputQueue,
    pub keyboard: Keyboard,
    pub pointer: Pointer,
    /// Shown instead of the live screen while it is there.
    pub review: Option<Review>,
}

impl State {
    pub fn new(size: Size, mode: ClipboardMode) -> Self {
        Self {
            filter: Filter::default(),
            emulator: Emulator::new(size),
            gate: Gate::new(mode),
            input: InputQueue::default(),
            keyboard: Keyboard::Typing,
            pointer: Pointer::default(),
            review: None,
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
        let mut outcomes = self.gate.take_news(now);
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
        if let Some(review) = self.review.as_mut().filter(|_| changed) {
            review.resize(size);
        }
        changed
    }

    pub fn render(&mut self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let cursor = match &mut self.review {
            Some(review) => review.render(area, buffer).filter(|_| self.keyboard != Keyboard::Typing),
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
        (self.keyboard, self.review) = (Keyboard::Typing, None);
    }

    pub fn give_mouse_to(&mut self, owner: MouseOwner) {
        self.pointer = Pointer::owned_by(owner);
        self.gate.forget_gesture();
    }

    /// Whether the user sees the program's screen and is typing to it.
    pub(super) fn is_live(&self) -> bool {
        self.keyboard == Keyboard::Typing && self.review.is_none()
    }

    /// Stills the screen, if it is not still yet.
    pub(super) fn review(&mut self) -> &mut Review {
        self.review.get_or_insert_with(|| Review::of(&self.emulator))
    }

    /// Ends a review that the mouse began, once there is nothing of it left to see.
    pub(super) fn go_live_at_bottom(&mut self) {
        self.review.take_if(|review| self.keyboard == Keyboard::Typing && review.depth().0 == 0);
    }

    pub(super) fn copy_selection(&mut self) -> Option<Outcome> {
        let review = self.review.as_mut()?;
        let text = review.selected_text();
        review.deselect();
        text.map(|text| Outcome::Copy { notice: Notice::Copied(Summary::of(&text)), text })
    }
}
