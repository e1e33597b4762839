//! What must hold whatever a program prints. The fuzz target and the property tests share it.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::{Margin, Position, Rect, Size};
use ratatui::style::Style;

use super::emulator::MAX_MARKS;
use super::state::State;
use super::{ClipboardMode, HeldStyles, MouseOwner, Notice, Outcome};
use crate::base::text;

/// Never part of UTF-8. In the input it means that the next byte is something that the user does.
pub const USER: u8 = 0xff;

/// Three bytes choose the size, the mode and where reads split; the rest is output. Panics on a violation.
///
/// The user resizes, types, clicks, scrolls, searches and selects, but makes no gesture and applies nothing.
pub fn fuzz(input: &[u8]) {
    let [width, height, choices, script @ ..] = input else { return };
    let size = Size::new((width % 48).into(), (height % 12).into());
    let mode = [ClipboardMode::Gesture, ClipboardMode::Confirm, ClipboardMode::Off][usize::from(choices % 3)];
    let (mut whole, mut split) = (State::new(size, mode), State::new(size, mode));
    for (state, read) in [(&mut whole, usize::MAX), (&mut split, usize::from(choices / 32) + 1)] {
        state.give_mouse_to(MouseOwner::Program);
        play(state, script, read);
    }
    assert!(whole.emulator.transcript() == split.emulator.transcript(), "the split changed the text");
    assert_eq!(whole.gate.counts(), split.gate.counts());
}

fn play(state: &mut State, script: &[u8], read: usize) {
    let mut now = Instant::now();
    for (index, part) in script.split(|&byte| byte == USER).enumerate() {
        let output = match part {
            [action, output @ ..] if index > 0 => {
                now += Duration::from_secs(1);
                act(state, *action, now);
                output
            }
            output => output,
        };
        take_input(state);
        output.chunks(read).for_each(|bytes| state.feed(bytes, now));

        // A shell may read a reply after the program has ended, so no reply may be able to carry a command.
        let replies = take_input(state);
        assert!(replies.iter().all(|byte| b"\x1b[?>;$0123456789Rcnty".contains(byte)), "{replies:?}");
        for outcome in state.gate.take_outcomes(now) {
            let Outcome::Notice(notice) = outcome else { panic!("output alone caused {outcome:?}") };
            assert_inert(&notice.to_string());
        }
        check_frame(state, now);
    }
    assert_eq!(state.gate.counts().applied, 0);
    state.emulator.transcript().text.split('\n').for_each(assert_inert);
}

fn act(state: &mut State, action: u8, now: Instant) {
    let (size, detail) = (state.emulator.size(), u16::from(action / 8));
    let mouse = |kind, modifiers, step: u16| {
        Event::Mouse(MouseEvent { kind, column: step % size.width, row: step % size.height, modifiers })
    };
    let (left, plain, shift) = (MouseButton::Left, KeyModifiers::NONE, KeyModifiers::SHIFT);
    let key = |code| Event::Key(KeyEvent::new(code, plain));
    let chord = Event::Key(KeyEvent::new(KeyCode::Char('\\'), KeyModifiers::CONTROL));
    let click = |held, from, to| {
        vec![mouse(MouseEventKind::Down(left), held, from), mouse(MouseEventKind::Up(left), held, to)]
    };
    let events = match action % 8 {
        0 => {
            state.resize(Size::new(detail * 7 % 48, detail % 12));
            return;
        }
        1 => click(plain, detail, detail),
        2 => [click(shift, detail, detail * 5), click(shift, detail, detail), click(shift, detail, detail)]
            .concat(),
        3 => vec![mouse(
            [MouseEventKind::ScrollUp, MouseEventKind::ScrollDown][usize::from(detail % 2)],
            plain,
            0,
        )],
        4 => vec![chord],
        5 => vec![key(
            [KeyCode::Enter, KeyCode::Esc, KeyCode::PageUp, KeyCode::PageDown][usize::from(detail % 4)]
        )],
        _ => "hjklwb0$gG/nNvVyma世."
            .chars()
            .skip(usize::from(detail % 20))
            .take(1)
            .map(KeyCode::Char)
            .map(key)
            .collect(),
    };
    for outcome in events.iter().flat_map(|event| state.handle(event, size.into(), now)) {
        if let Outcome::Copy { text, notice } = outcome {
            assert!(matches!(notice, Notice::Copied(_)), "{notice:?} without a gesture");
            text.split('\n').for_each(assert_inert);
        }
    }
}

pub fn take_input(state: &mut State) -> Vec<u8> {
    let mut input = Vec::new();
    while let next @ [_, ..] = state.input.next() {
        input.extend(next);
        state.input.consume(state.input.next().len());
    }
    input
}

/// A frame is only ever sent as cursor moves, styles and symbols, so safe symbols make a safe frame.
fn check_frame(state: &mut State, now: Instant) {
    let size = state.emulator.size();
    // Narrower than the grid, as for one frame during a resize.
    let outer = Rect::new(0, 0, size.width + 2 - size.height % 2, size.height + 2);
    let area = outer.inner(Margin::new(1, 1));
    let frame = Cell::new("#");
    let mut buffer = Buffer::filled(outer, frame.clone());
    assert!(state.render(area, &mut buffer).is_none_or(|cursor| area.contains(cursor)));
    let check = |buffer: &Buffer| {
        for position @ Position { x, .. } in outer.positions() {
            let symbol = buffer[position].symbol();
            assert_inert(symbol);
            if area.contains(position) {
                assert!((1..=area.right() - x).contains(&symbol.cell_width()), "{symbol:?} at {position}");
            } else {
                assert_eq!(buffer[position], frame, "drawn outside, at {position}");
            }
        }
    };
    check(&buffer);
    assert!(buffer.content.iter().all(|cell| cell.symbol().chars().count() <= 1 + MAX_MARKS));
    if let Some(held) = state.gate.held(now) {
        let style = Style::new();
        let styles =
            HeldStyles { lines: Default::default(), border: style, text: style, warning: style, key: style };
        held.render(area, &mut buffer, &styles);
        check(&buffer);
    }
}

fn assert_inert(shown: &str) {
    assert_eq!(text::one_line(shown), shown);
}
