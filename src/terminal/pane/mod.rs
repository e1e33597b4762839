//! A terminal pane for a hostile program, and the gate between that program and the clipboard.
//!
//! The program's bytes become cells, and only cells are ever drawn: nothing here writes to the real
//! terminal or to a clipboard. Output passes through `filter` into `emulator`, or into `gate` if it asks for
//! the clipboard. `state` joins those to the user's keys and mouse and does no I/O; `pty` does all of it.

mod cells;
mod clipboard_request;
mod command;
mod emulator;
mod filter;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod gate;
mod input;
mod keys;
mod mouse;
mod notice;
mod pty;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
mod transcript;

use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

pub use command::{CHORD, Hints};
use crossterm::event::{Event, KeyEvent};
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
pub use gate::{ClipboardMode, Counts, HeldWrite};
pub use mouse::MouseOwner;
pub use notice::{HeldStyles, Notice};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};
pub use transcript::Transcript;

/// Something that only the pane's owner can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Put `text` on the clipboard and, if that worked, show `notice`.
    Copy {
        text: String,
        notice: Notice,
    },
    Notice(Notice),
    /// The user wants to leave the pane. The program is still running.
    Leave,
    /// A key that the command mode does not know. The mode lasts until [`Pane::resume`].
    Key(KeyEvent),
}

/// Dropping a pane closes its PTY, which hangs up on the program.
pub struct Pane {
    pty: pty::Pty,
}

impl Pane {
    /// Opens a pane and gives the slave side of its PTY, on which the caller starts a process.
    ///
    /// The pane's thread calls `wake` when there is something new, and not again until [`Pane::poll`].
    pub fn open(
        size: Size,
        mode: ClipboardMode,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<(Self, OwnedFd)> {
        let (pty, slave) = pty::Pty::open(state::State::new(size, mode), Box::new(wake))?;
        Ok((Self { pty }, slave))
    }

    /// Takes a key, mouse, paste or focus event. `area` is where the pane was last rendered.
    ///
    /// A focused pane needs mouse events from outside `area` too, since a drag may end there.
    #[must_use]
    pub fn handle(&mut self, event: &Event, area: Rect, now: Instant) -> Vec<Outcome> {
        let outcomes = self.pty.state().handle(event, area, now);
        self.pty.wake_thread();
        outcomes
    }

    /// Call this after a wake-up and at [`Pane::deadline`], then draw. Calling it less often lowers the frame rate.
    #[must_use]
    pub fn poll(&mut self, now: Instant) -> Vec<Outcome> {
        self.pty.rearm();
        self.pty.state().gate.take_outcomes(now)
    }

    /// When a held write's countdown next changes.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        self.pty.state().gate.deadline(now)
    }

    /// A pane that is out of view reads a flood slowly.
    pub fn set_in_view(&self, is_in_view: bool) {
        self.pty.set_in_view(is_in_view);
    }

    /// Costs nothing when the size is the same, so it can precede every frame.
    pub fn resize(&mut self, size: Size) -> io::Result<()> {
        let mut state = self.pty.state();
        if state.resize(size) { self.pty.set_size(state.emulator.size()) } else { Ok(()) }
    }

    /// Fills `area` and touches nothing outside it. Returns where the cursor should show, if anywhere.
    pub fn render(&self, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.pty.state().render(area, buffer)
    }

    pub fn hints(&self) -> Hints {
        self.pty.state().hints()
    }

    /// Whether keys go to the program.
    pub fn is_typing(&self) -> bool {
        self.pty.state().key_mode == command::KeyMode::Typing
    }

    /// Whether it is in the command mode, with no selection or search under way.
    pub fn awaits_a_command(&self) -> bool {
        let state = self.pty.state();
        state.key_mode == command::KeyMode::Command
            && !state.snapshot.as_ref().is_some_and(snapshot::Snapshot::is_selecting)
    }

    /// Leaves the command mode and the scrollback, so that keys go to the program again.
    pub fn resume(&mut self) {
        self.pty.state().resume();
    }

    pub fn give_mouse_to(&mut self, owner: MouseOwner) {
        self.pty.state().give_mouse_to(owner);
    }

    pub fn held(&self, now: Instant) -> Option<HeldWrite> {
        self.pty.state().gate.held(now)
    }

    pub fn counts(&self) -> Counts {
        self.pty.state().gate.counts()
    }

    /// Says that the process has ended. The pane reads what is left and stops, even if something that the
    /// process started still has the PTY open.
    pub fn finish(&mut self) {
        self.pty.finish();
    }

    /// Whether the last of the output is on the screen. A wake-up announces it.
    pub fn output_has_ended(&self) -> bool {
        self.pty.has_ended()
    }

    /// What the pane has shown so far: everything, once [`Pane::output_has_ended`].
    pub fn transcript(&self) -> Transcript {
        self.pty.state().emulator.transcript()
    }
}
