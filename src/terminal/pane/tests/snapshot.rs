use ratatui::style::{Color, Modifier};

use super::*;

fn numbered(lines: usize) -> Rig {
    let mut rig = Rig::new(20, 3);
    rig.print((1..=lines).map(|number| format!("line {number}")).collect::<Vec<_>>().join("\r\n"));
    rig
}

#[test]
fn the_command_mode_scrolls_while_the_program_runs_on() {
    let mut rig = numbered(20);
    assert_eq!(rig.chord().key(KeyCode::PageUp).screen(), "line 16\nline 17\nline 18");
    assert_eq!(rig.state.hints().status.as_deref(), Some("back 2/17"));
    assert_eq!(rig.print("\x1bcnew").keys("g").screen(), "line 1\nline 2\nline 3");
    assert_eq!(rig.keys("G").screen(), "line 18\nline 19\nline 20");
    assert_eq!((rig.key(KeyCode::Esc).screen(), rig.input()), ("new".into(), String::new()));
}

#[test]
fn the_wheel_scrolls_until_the_bottom_or_a_key() {
    let mut rig = numbered(20);
    assert_eq!(rig.mouse(MouseEventKind::ScrollUp, 0, 0).print("!").screen(), "line 15\nline 16\nline 17");
    assert!(rig.mouse(MouseEventKind::ScrollDown, 0, 0).screen().ends_with("20!"));
    assert_eq!(rig.mouse(MouseEventKind::ScrollUp, 0, 0).keys("q").input(), "q");
    assert!(rig.screen().ends_with("20!"));
}

#[test]
fn search_goes_back_as_you_type_and_wraps() {
    let mut rig = numbered(30);
    assert_eq!(rig.chord().keys("/e 1").screen(), "line 19\nline 20\nline 21");
    assert_eq!(rig.frame()[(3 + 3, 2)].modifier, Modifier::REVERSED | Modifier::BOLD);
    assert_eq!(rig.keys("\nnn").screen(), "line 17\nline 18\nline 19");
    assert_eq!(rig.keys("NNNVy").copies(), ["line 1"]);
}

#[test]
fn search_is_literal_and_says_when_it_fails() {
    let mut rig = Rig::new(60, 3);
    let punctuation: String = ('!'..='~').filter(char::is_ascii_punctuation).collect();
    rig.print(format!("{punctuation}\r\nError\r\n")).chord().keys("/");
    for (text, found) in [(&*punctuation, true), ("error", true), ("ERROR", false), ("E.ror", false)] {
        let status = rig.control('u').event(Event::Paste(text.into())).state.hints().status.unwrap();
        assert_eq!(status, format!("/{text}{}", if found { "" } else { "  (no match)" }));
    }
    assert_eq!(rig.input(), "");
}

#[test]
fn keys_select_and_copy() {
    let mut rig = numbered(9);
    rig.chord().keys("yk0wvj$y");
    assert_eq!(
        rig.notices(),
        ["Nothing is selected: v starts a selection", r"Copied 8 bytes with 1 newline: 8\nline 9"]
    );
    assert_eq!(rig.keys("y").input(), "y");
}

#[test]
fn the_mouse_selects_cells_words_and_lines() {
    let mut rig = Rig::new(12, 4);
    rig.print("see src/a.rs wraps 世界\r\nnext");
    rig.click(5, 0).wait(999).drag((8, 1), (1, 2)).drag((2, 0), (0, 0)).click(5, 0).click(5, 0).click(5, 0);
    assert_eq!(rig.copies(), ["世界\nne", "see", "src/a.rs", "see src/a.rs wraps 世界"]);
    assert_eq!(rig.state.hints().status, None);
}

#[test]
fn a_drag_past_the_top_scrolls() {
    let mut rig = numbered(9);
    rig.mouse(DOWN, 5, 0).mouse(DRAG, 0, -1).mouse(DRAG, 0, -1).mouse(UP, 0, -1);
    assert_eq!(rig.copies(), ["line 5\nline 6\nline 7"]);
}

#[test]
fn what_is_copied_is_what_the_selection_showed() {
    let mut rig = Rig::new(30, 2);
    rig.print("ls\x1b[8m;rm\x1b[0;30;40m;id\x1b[m").mouse(DOWN, 0, 0).mouse(DRAG, 20, 0).print("\rswapped!");
    let disguised = rig.frame()[(3 + 6, 2)].clone();
    assert_eq!(
        (disguised.fg, disguised.bg, disguised.modifier),
        (Color::Reset, Color::Reset, Modifier::REVERSED)
    );
    assert_eq!(rig.screen(), "ls   ;id");
    assert_eq!(rig.mouse(UP, 20, 0).copies(), ["ls   ;id"]);
    assert_eq!(rig.screen(), "swapped!");
}

#[test]
fn shift_selects_in_a_program_that_has_the_mouse() {
    let mut rig = Rig::with_mouse(ClipboardMode::Gesture);
    rig.print("text");
    for (kind, column) in [(DOWN, 3), (DRAG, 9), (UP, 9)] {
        rig.event(Event::Mouse(MouseEvent { kind, column, row: 2, modifiers: KeyModifiers::SHIFT }));
    }
    assert_eq!((rig.print(osc52("other")).input(), rig.copies()), (String::new(), vec!["text"]));
}
