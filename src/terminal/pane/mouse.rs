//! Routes a mouse event to the program or to auditdeck's own selection. A selection made in the program is the
//! "gesture" that lets its next clipboard write through.

use std::time::{Duration, Instant};

use alacritty_terminal::selection::SelectionType;
use alacritty_terminal::term::TermMode;
use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::state::State;
use super::{Outcome, keys};

const DOUBLE_CLICK: Duration = Duration::from_millis(400);
const WHEEL_ROWS: i32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum MouseOwner {
    /// A drag selects and copies visible text, and the program hears nothing of it.
    #[default]
    Auditdeck,
    /// Events go to the program whenever it asks for them.
    Program,
}

#[derive(Default)]
pub struct Pointer {
    pub owner: MouseOwner,
    /// The button that is down. Its drags and its release go wherever the press went.
    press: Option<Press>,
    /// The last press that was released without moving.
    last_click: Option<Press>,
}

#[derive(Clone, Copy)]
struct Press {
    button: MouseButton,
    cell: Position,
    time: Instant,
    receiver: MouseOwner,
    /// 1, 2 or 3, for a single, double or triple click.
    clicks: u8,
    moved: bool,
}

impl Press {
    fn selects(&self) -> bool {
        self.button == MouseButton::Left && (self.moved || self.clicks > 1)
    }
}

impl Pointer {
    pub fn owned_by(owner: MouseOwner) -> Self {
        Self { owner, ..Self::default() }
    }

    fn press(&mut self, button: MouseButton, cell: Position, receiver: MouseOwner, time: Instant) -> Press {
        let earlier = self.last_click.take().filter(|click| {
            (click.button, click.cell, click.receiver) == (button, cell, receiver)
                && time.saturating_duration_since(click.time) <= DOUBLE_CLICK
        });
        let clicks = earlier.map_or(1, |click| click.clicks % 3 + 1);
        *self.press.insert(Press { button, cell, time, receiver, clicks, moved: false })
    }
}

impl State {
    pub(super) fn mouse(&mut self, event: MouseEvent, area: Rect, now: Instant) -> Option<Outcome> {
        let size = self.emulator.size();
        let is_inside = area.contains(Position::new(event.column, event.row));
        let cell = Position::new(
            event.column.saturating_sub(area.x).min(size.width - 1),
            event.row.saturating_sub(area.y).min(size.height - 1),
        );
        let receiver = self.receiver(event);
        match event.kind {
            MouseEventKind::Drag(button) | MouseEventKind::Up(button) => {
                let mut press = self.pointer.press.filter(|press| press.button == button)?;
                press.moved |= cell != press.cell;
                let is_release = event.kind == MouseEventKind::Up(button);
                self.pointer.press = (!is_release).then_some(press);
                self.pointer.last_click = (is_release && !press.moved).then_some(press);
                if press.receiver == MouseOwner::Program {
                    if self.report(event, cell) && is_release && press.selects() {
                        self.gate.note_gesture(now);
                    }
                } else if button == MouseButton::Left {
                    if let Some(snapshot) = self.snapshot.as_mut().filter(|_| press.moved && !is_release) {
                        let past_edge =
                            i32::from(event.row < area.top()) - i32::from(event.row >= area.bottom());
                        snapshot.scroll(past_edge);
                    }
                    return self.continue_selection(press, cell, is_release);
                }
            }
            MouseEventKind::Down(_) if !is_inside => {
                self.pointer = Pointer::owned_by(self.pointer.owner);
                self.go_live_at_bottom();
            }
            _ if !is_inside => {}
            MouseEventKind::Down(button) => {
                let press = self.pointer.press(button, cell, receiver, now);
                if receiver == MouseOwner::Program {
                    if !self.report(event, cell) {
                        self.pointer.press = None;
                    }
                } else if button == MouseButton::Left {
                    self.begin_selection(press);
                }
            }
            _ if receiver == MouseOwner::Program => _ = self.report(event, cell),
            MouseEventKind::ScrollUp => self.turn_wheel(WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.turn_wheel(-WHEEL_ROWS),
            MouseEventKind::Moved | MouseEventKind::ScrollLeft | MouseEventKind::ScrollRight => {}
        }
        None
    }

    /// Shift keeps the mouse from the program, as in most terminals.
    fn receiver(&self, event: MouseEvent) -> MouseOwner {
        let program_listens = self.emulator.mode().intersects(TermMode::MOUSE_MODE) && self.is_live();
        let shift = event.modifiers.contains(KeyModifiers::SHIFT);
        if program_listens && !shift { self.pointer.owner } else { MouseOwner::Auditdeck }
    }

    /// Returns whether the event is on its way to the program.
    fn report(&mut self, event: MouseEvent, cell: Position) -> bool {
        encode(event, cell, self.emulator.mode()).is_some_and(|report| self.input.push(&report).is_ok())
    }

    fn begin_selection(&mut self, press: Press) {
        let snapshot = self.snapshot();
        snapshot.point_at(press.cell);
        match press.clicks {
            1 => snapshot.deselect(),
            2 => snapshot.select(SelectionType::Semantic),
            _ => snapshot.select(SelectionType::Lines),
        }
    }

    fn continue_selection(&mut self, press: Press, cell: Position, is_release: bool) -> Option<Outcome> {
        // If a key has gone back to the live screen meanwhile, the selection went with the snapshot.
        let snapshot = self.snapshot.as_mut()?;
        if press.selects() && !snapshot.is_selecting() {
            snapshot.select(SelectionType::Simple);
        }
        snapshot.point_at(cell);
        if !is_release {
            return None;
        }
        let copy = self.copy_selection();
        self.go_live_at_bottom();
        copy
    }

    fn turn_wheel(&mut self, rows: i32) {
        let mode = self.emulator.mode();
        // A full-screen program has no scrollback; a pager expects the wheel as arrow keys.
        if self.is_live() && mode.contains(TermMode::ALT_SCREEN) {
            if mode.contains(TermMode::ALTERNATE_SCROLL) {
                let arrow = keys::encode(if rows > 0 { KeyCode::Up } else { KeyCode::Down }.into(), mode);
                let _ = self.input.push(arrow.repeat(rows.unsigned_abs() as usize).as_bytes());
            }
        } else if rows > 0 || self.snapshot.is_some() {
            self.snapshot().scroll(rows);
            if self.pointer.press.is_none() {
                self.go_live_at_bottom();
            }
        }
    }
}

/// The report for `event`, if the program asked for its kind and its encoding can name the cell.
fn encode(event: MouseEvent, cell: Position, mode: TermMode) -> Option<Vec<u8>> {
    let number = |button| match button {
        MouseButton::Left => 0,
        MouseButton::Middle => 1,
        MouseButton::Right => 2,
    };
    let (code, wanted_in): (u32, _) = match event.kind {
        MouseEventKind::Down(button) | MouseEventKind::Up(button) => (number(button), TermMode::MOUSE_MODE),
        MouseEventKind::Drag(button) => (32 + number(button), TermMode::MOUSE_DRAG | TermMode::MOUSE_MOTION),
        MouseEventKind::Moved => (35, TermMode::MOUSE_MOTION),
        MouseEventKind::ScrollUp => (64, TermMode::MOUSE_MODE),
        MouseEventKind::ScrollDown => (65, TermMode::MOUSE_MODE),
        MouseEventKind::ScrollLeft => (66, TermMode::MOUSE_MODE),
        MouseEventKind::ScrollRight => (67, TermMode::MOUSE_MODE),
    };
    if !mode.intersects(wanted_in) {
        return None;
    }
    let held = |modifier| u32::from(event.modifiers.contains(modifier));
    let code =
        code + 4 * held(KeyModifiers::SHIFT) + 8 * held(KeyModifiers::ALT) + 16 * held(KeyModifiers::CONTROL);
    let (x, y) = (u32::from(cell.x) + 1, u32::from(cell.y) + 1);
    let is_release = matches!(event.kind, MouseEventKind::Up(_));
    if mode.contains(TermMode::SGR_MOUSE) {
        return Some(format!("\x1b[<{code};{x};{y}{}", if is_release { 'm' } else { 'M' }).into_bytes());
    }
    let mut report = b"\x1b[M".to_vec();
    for value in [if is_release { code | 3 } else { code }, x, y] {
        if mode.contains(TermMode::UTF8_MOUSE) {
            report.extend(char::from_u32(32 + value)?.to_string().bytes());
        } else {
            report.push(u8::try_from(32 + value).ok()?);
        }
    }
    Some(report)
}
