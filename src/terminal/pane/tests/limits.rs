//! The emulator's weak spots, judged by what is stored and done rather than by the clock.

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use ratatui::layout::Size;

use super::*;
use crate::terminal::pane::emulator::{MAX_MARKS, SCROLLBACK};
use crate::terminal::pane::filter::{Filter, Token};
use crate::terminal::pane::transcript::{GAP, HEAD_BYTES, TAIL_BYTES};

fn marks(rig: &Rig) -> usize {
    let cells = rig.state.emulator.grid()[Line(0)].into_iter();
    cells.map(|cell| cell.zerowidth().map_or(0, <[char]>::len)).sum()
}

#[test]
fn a_cell_takes_four_marks_however_they_arrive() {
    for attack in ["\u{301}", "\u{301}\x1b[65535b\r\x1b[C", "\x1b[1;2H\u{301}\x1b[m"] {
        assert!((1..=2 * MAX_MARKS).contains(&marks(Rig::new(20, 2).print("e").print(attack.repeat(100)))));
    }
    for base in ["", "e", "世", "abc世", "abcde"] {
        assert_eq!(marks(Rig::new(5, 2).print(base).print("\u{301}".repeat(100))), MAX_MARKS, "{base}");
    }
}

#[test]
fn a_repeat_is_at_most_a_row() {
    assert_eq!(Rig::new(8, 4).print("-\x1b[3b|\x1b[b").screen(), "----||");
    for repeat in ["\x1b[65535b", "\x1b[99999999999b", "\x1b[65535;1b", "\x1b[655\x0035:1b"] {
        assert_eq!(Rig::new(4, 4).print("x").print(repeat).screen(), "xxxx\nx");
    }
}

#[test]
fn strings_and_overlong_sequences_never_reach_the_emulator() {
    for introducer in ["\x1b]0;", "\x1b]8;;", "\x1bPq", "\x1b_G", "\x1b^", "\x1bX", "\x1b[", "\x1b("] {
        let mut tokens = Vec::new();
        let filler = if introducer == "\x1b(" { " " } else { "1" };
        let output = format!("{introducer}{}m\x1b\\", filler.repeat(100_000));
        Filter::default().feed(output.as_bytes(), |token| tokens.push(token == Token::Sequence(b"\x1b\\")));
        assert!(tokens.is_empty() || tokens == [true], "{introducer:?}");
    }
}

#[test]
fn an_endless_write_is_dropped_before_it_ends() {
    let mut rig = Rig::new(20, 2);
    rig.print("\x1b]52;c;").print("A".repeat(3 << 20));
    assert_eq!(rig.notices(), ["1 clipboard write dropped: over 1 MiB"]);
    assert_eq!((rig.print("\x07ok").screen(), rig.counts()), ("ok".into(), [0, 0, 0, 1]));
}

#[test]
fn unread_replies_leave_room_for_keys() {
    let input = Rig::new(20, 2).print("\x1b[c".repeat(100_000)).control('c').input();
    assert!(input.len() < 20_000 && input.ends_with("\x1b[?6c\x03"));
}

#[test]
fn a_synchronized_update_is_not_buffered() {
    for begin in ["\x1b[?2026h", "\x1b[?25;2026h"] {
        assert_eq!(Rig::new(20, 2).print(begin).print("a\x1b[Cb").screen(), "a b");
    }
}

#[test]
fn sizes_are_clamped() {
    assert_eq!(Rig::new(0, 0).print("世界").state.emulator.size(), Size::new(2, 1));
    let mut rig = Rig::new(2, 1);
    rig.state.resize(Size::new(u16::MAX, u16::MAX));
    assert_eq!(rig.state.emulator.grid()[Line(499)][Column(0)..].len(), 1000);
}

#[test]
fn the_transcript_is_the_text_as_it_was_shown() {
    let mut rig = Rig::new(10, 3);
    rig.print("\x1b[31mred\x1b[m\r\n10%\r99%\r\na line that wraps\r\n\r\n世界\tx\r\n");
    let transcript = rig.state.emulator.transcript();
    assert_eq!((&*transcript.text, transcript.cut), ("red\n99%\na line that wraps\n\n世界    x\n", false));
}

#[test]
fn the_transcript_survives_clear_reset_and_the_alternate_screen() {
    let mut rig = Rig::new(10, 3);
    rig.print("one\r\n\x1b[H\x1b[2J\x1b[3Jtwo\x1b[?1049h\x1bcthree\r\n\x1b[?1049h\x1b[Hfour");
    for _ in 0..2 {
        assert_eq!(rig.state.emulator.transcript().text, "one\ntwo\nthree\nfour\n");
        assert_eq!(rig.screen(), "four");
    }
    assert_eq!(rig.print("\x1b[?1049lfive").screen(), "three\nfive");
}

#[test]
fn a_long_transcript_keeps_both_ends_and_says_that_it_was_cut() {
    for (lines, padding, between) in [(3 * SCROLLBACK, 0, ""), (4000, 70, ""), (4000, 70, "\x1bc")] {
        let mut rig = Rig::new(80, 5);
        for number in 0..lines {
            rig.print(format!("{number} {}\r\n{between}", "é".repeat(padding)));
        }
        let transcript = rig.state.emulator.transcript();
        assert!(transcript.cut && transcript.text.len() <= HEAD_BYTES + GAP.len() + TAIL_BYTES);
        assert!(rig.state.emulator.grid().history_size() <= SCROLLBACK);

        let numbers = |text: &str| -> Vec<usize> {
            text.lines().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
        };
        let (head, tail) = transcript.text.split_once(GAP).map(|(a, b)| (numbers(a), numbers(b))).unwrap();
        assert!(head.len() > 100 && tail.len() > 100);
        assert!(head.iter().copied().eq(0..head.len()) && tail.iter().copied().eq(lines - tail.len()..lines));
    }
}
