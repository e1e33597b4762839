//! Output and events in; screen, input and outcomes out. The clock is the test's.

mod gate;
mod input;
mod limits;
mod properties;
mod pty;
mod screen;
mod snapshot;

use std::time::{Duration, Instant};

use base64::Engine;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::Rect;

use super::state::State;
use super::{ClipboardMode, Counts, MouseOwner, Notice, Outcome, fuzzing};

const REPORT_MOUSE: &str = "\x1b[?1002h\x1b[?1006h";
const DOWN: MouseEventKind = MouseEventKind::Down(MouseButton::Left);
const DRAG: MouseEventKind = MouseEventKind::Drag(MouseButton::Left);
const UP: MouseEventKind = MouseEventKind::Up(MouseButton::Left);

struct Rig {
    state: State,
    /// Away from the origin, as in the deck.
    area: Rect,
    now: Instant,
    outcomes: Vec<Outcome>,
}

fn base64(text: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(text)
}

fn osc52(text: impl AsRef<[u8]>) -> String {
    format!("\x1b]52;c;{}\x07", base64(text))
}

fn rows(buffer: &Buffer, area: Rect) -> String {
    let row = |y| {
        let (mut text, mut x) = (String::new(), area.left());
        while x < area.right() {
            text += buffer[(x, y)].symbol();
            x += buffer[(x, y)].cell_width();
        }
        text.trim_end().to_owned()
    };
    (area.top()..area.bottom()).map(row).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

impl Rig {
    fn new(width: u16, height: u16) -> Self {
        Self::in_mode(width, height, ClipboardMode::Gesture)
    }

    fn in_mode(width: u16, height: u16, mode: ClipboardMode) -> Self {
        let area = Rect::new(3, 2, width, height);
        Self { state: State::new(area.as_size(), mode), area, now: Instant::now(), outcomes: Vec::new() }
    }

    /// A program that has the mouse and listens to it.
    fn with_mouse(mode: ClipboardMode) -> Self {
        let mut rig = Self::in_mode(60, 10, mode);
        rig.state.give_mouse_to(MouseOwner::Program);
        rig.print(REPORT_MOUSE);
        rig
    }

    fn print(&mut self, output: impl AsRef<[u8]>) -> &mut Self {
        self.state.feed(output.as_ref(), self.now);
        self.wait(0)
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += Duration::from_millis(milliseconds);
        self.outcomes.extend(self.state.gate.take_outcomes(self.now));
        self
    }

    fn event(&mut self, event: Event) -> &mut Self {
        self.outcomes.extend(self.state.handle(&event, self.area, self.now));
        self
    }

    fn key(&mut self, code: KeyCode) -> &mut Self {
        self.event(Event::Key(code.into()))
    }

    fn control(&mut self, character: char) -> &mut Self {
        self.event(Event::Key(KeyEvent::new(KeyCode::Char(character), KeyModifiers::CONTROL)))
    }

    fn chord(&mut self) -> &mut Self {
        self.control('4')
    }

    fn keys(&mut self, keys: &str) -> &mut Self {
        keys.chars()
            .fold(self, |rig, key| rig.key(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) }))
    }

    fn mouse(&mut self, kind: MouseEventKind, x: i16, y: i16) -> &mut Self {
        let (column, row) = (self.area.x.saturating_add_signed(x), self.area.y.saturating_add_signed(y));
        self.event(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    fn click(&mut self, x: i16, y: i16) -> &mut Self {
        self.mouse(DOWN, x, y).mouse(UP, x, y)
    }

    fn drag(&mut self, from: (i16, i16), to: (i16, i16)) -> &mut Self {
        self.mouse(DOWN, from.0, from.1).mouse(DRAG, to.0, to.1).mouse(UP, to.0, to.1)
    }

    fn frame(&mut self) -> Buffer {
        let mut buffer = Buffer::empty(self.area);
        self.state.render(self.area, &mut buffer);
        buffer
    }

    fn screen(&mut self) -> String {
        rows(&self.frame(), self.area)
    }

    /// What the program would read since the last call.
    fn input(&mut self) -> String {
        String::from_utf8_lossy(&fuzzing::take_input(&mut self.state)).into_owned()
    }

    fn copies(&self) -> Vec<&str> {
        let copies = self.outcomes.iter();
        copies
            .filter_map(|outcome| if let Outcome::Copy { text, .. } = outcome { Some(&**text) } else { None })
            .collect()
    }

    fn notices(&self) -> Vec<String> {
        let notices = self.outcomes.iter().filter_map(|outcome| match outcome {
            Outcome::Copy { notice, .. } | Outcome::Notice(notice) => Some(notice),
            Outcome::Leave | Outcome::Key(_) => None,
        });
        notices.map(Notice::to_string).collect()
    }

    /// Applied, held, expired and dropped.
    fn counts(&self) -> [u64; 4] {
        let Counts { applied, held, expired, dropped } = self.state.gate.counts();
        [applied, held, expired, dropped]
    }
}
