use ratatui::layout::{Position, Size};
use ratatui::style::{Color, Modifier};

use super::*;

#[test]
fn colours_and_attributes_are_drawn() {
    let frame =
        Rig::new(9, 1).print("\x1b[1;31ma\x1b[0;4:3;48;5;200mb\x1b[0;7;38;2;1;2;3mc\x1b[0;97md").frame();
    let styles: Vec<_> = frame.content.iter().take(5).map(|cell| (cell.fg, cell.bg, cell.modifier)).collect();
    let expected = [
        (Color::Indexed(1), Color::Reset, Modifier::BOLD),
        (Color::Reset, Color::Indexed(200), Modifier::UNDERLINED),
        (Color::Rgb(1, 2, 3), Color::Reset, Modifier::REVERSED),
        (Color::Indexed(15), Color::Reset, Modifier::empty()),
        (Color::Reset, Color::Reset, Modifier::empty()),
    ];
    assert_eq!(styles, expected);
}

#[test]
fn cells_are_made_safe() {
    for (output, shown) in [
        ("a\tb".as_bytes(), "a       b"),
        ("a\u{202e}b\u{2066}\u{200b}c".as_bytes(), "abc"),
        ("a\u{2028}b".as_bytes(), "a\u{fffd}b"),
        ("e\u{301}世x".as_bytes(), "e\u{301}世x"),
        ("\u{2764}\u{fe0f}x".as_bytes(), "\u{2764}x"),
        ("🇩🇪x".as_bytes(), "DEx"),
        (b"a\x1b[8msecret\x1b[mb", "a      b"),
        (b"a\xffb\xe4\xb8c\x9b2J", "a\u{fffd}b\u{fffd}c\u{fffd}2J"),
        ("â€\u{9d} quoted".as_bytes(), "â€ quoted"),
        ("\x1b]0;✳ title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\".as_bytes(), "link"),
        (b"\x1bPq#0~~\x1b\\a\x1b_Gf=24;AAAA\x1b\\b", "ab"),
        (b"\x1bPnever ended\x1b[mback", "back"),
        (b"\x1b(0lqk\x1b(Bq", "┌─┐q"),
    ] {
        assert_eq!(Rig::new(20, 1).print(output).screen(), shown, "{}", output.escape_ascii());
    }
}

#[test]
fn the_alternate_screen_gives_the_main_one_back() {
    let mut rig = Rig::new(20, 2);
    assert_eq!(rig.print("main\x1b[?1049h\x1b[Hother").screen(), "other");
    assert_eq!(rig.print("\x1b[?1049l!").screen(), "main!");
}

#[test]
fn a_resize_reflows_the_text() {
    let mut rig = Rig::new(4, 3);
    assert_eq!(rig.print("abcdef").screen(), "abcd\nef");
    rig.area.width = 8;
    assert!(rig.state.resize(Size::new(8, 3)) && !rig.state.resize(Size::new(8, 3)));
    assert_eq!(rig.screen(), "abcdef");
}

#[test]
fn the_cursor_is_placed_in_the_area_unless_hidden() {
    let mut rig = Rig::new(10, 4);
    let mut buffer = rig.print("\x1b[99;5H").frame();
    assert_eq!(rig.state.render(rig.area, &mut buffer), Some(Position::new(3 + 4, 2 + 3)));
    assert_eq!(rig.state.render(Rect::new(3, 2, 4, 4), &mut buffer), None);
    assert_eq!(rig.print("\x1b[?25l").state.render(Rect::new(3, 2, 10, 4), &mut buffer), None);
}

#[test]
fn an_area_that_leaves_the_buffer_is_clipped() {
    let (mut rig, mut buffer) = (Rig::new(6, 3), Buffer::with_lines(["######"; 4]));
    rig.print("ab世d\r\nefgh\r\nijkl").state.render(Rect::new(3, 2, 6, 3), &mut buffer);
    assert_eq!(rows(&buffer, buffer.area), "######\n######\n###ab\n###efg");
}
