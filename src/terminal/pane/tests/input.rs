use super::*;
use crate::terminal::pane::input::{MAX_BYTES, Refusal};

#[test]
fn keys_are_sent_as_an_xterm_sends_them() {
    use KeyCode::*;
    let (none, shift, alt, control) =
        (KeyModifiers::NONE, KeyModifiers::SHIFT, KeyModifiers::ALT, KeyModifiers::CONTROL);
    for (code, modifiers, bytes) in [
        (Char('É'), shift, "É"),
        (Char('f'), alt, "\x1bf"),
        (Char('a'), control, "\x01"),
        (Char('b'), control, "\x02"),
        (Char('c'), control, "\x03"),
        (Char(' '), control, "\0"),
        (Char('7'), control, "\x1f"),
        (Char('4'), control | alt, "\x1b\x1c"),
        (Enter, none, "\r"),
        (Enter, alt, "\x1b\r"),
        (Tab, none, "\t"),
        (BackTab, shift, "\x1b[Z"),
        (Backspace, none, "\x7f"),
        (Esc, none, "\x1b"),
        (Up, none, "\x1b[A"),
        (Left, control | shift, "\x1b[1;6D"),
        (PageUp, shift, "\x1b[5;2~"),
        (Delete, none, "\x1b[3~"),
        (F(1), none, "\x1bOP"),
        (F(4), alt, "\x1b[1;3S"),
        (F(12), none, "\x1b[24~"),
    ] {
        let mut rig = Rig::new(20, 2);
        assert_eq!(rig.event(Event::Key(KeyEvent::new(code, modifiers))).input(), bytes, "{code}");
        assert_eq!(rig.outcomes, []);
    }
    assert_eq!(Rig::new(20, 2).print("\x1b[?1h").key(Up).key(Home).input(), "\x1bOA\x1bOH");
}

#[test]
fn the_chord_twice_sends_it_once() {
    assert_eq!(Rig::new(20, 2).chord().control('\\').keys("a").input(), "\x1ca");
}

#[test]
fn the_command_mode_hands_back_what_it_does_not_know() {
    let mut rig = Rig::new(20, 2);
    rig.chord().keys("+r").control('q');
    assert!(rig.state.hints().takes_commands);
    rig.keys("q");
    let key = |character, modifiers| Outcome::Key(KeyEvent::new(KeyCode::Char(character), modifiers));
    let (none, control) = (KeyModifiers::NONE, KeyModifiers::CONTROL);
    assert_eq!(rig.outcomes, [key('+', none), key('r', none), key('q', control), Outcome::Leave]);
    assert_eq!(rig.keys("q").input(), "q");
}

#[test]
fn a_paste_cannot_end_its_own_bracket() {
    let paste = Event::Paste("a\x1b[201~\x1b[20\x1b[201~1~\u{9b}201~\x03\tb\r\nc\n".into());
    let inner = "a[201~[20[201~1~201~\tb\rc\r";
    assert_eq!(Rig::new(20, 2).event(paste.clone()).input(), inner);
    assert_eq!(
        Rig::new(20, 2).print("\x1b[?2004h").event(paste).input(),
        format!("\x1b[200~{inner}\x1b[201~")
    );
}

#[test]
fn input_that_does_not_fit_is_refused_whole() {
    let mut rig = Rig::new(20, 2);
    for size in [MAX_BYTES + 1, MAX_BYTES - 1, 2] {
        rig.event(Event::Paste("x".repeat(size)));
    }
    let refused = |why| Outcome::Notice(Notice::InputRefused(why));
    assert_eq!(rig.outcomes, [refused(Refusal::TooLarge), refused(Refusal::NotReading)]);
    assert_eq!(rig.input().len(), MAX_BYTES - 1);
}

#[test]
fn mouse_reports_follow_the_programs_modes_and_the_panes_area() {
    let reports = |modes: &str| {
        let mut rig = Rig::new(300, 5);
        rig.state.give_mouse_to(MouseOwner::Program);
        rig.print(modes).drag((0, 0), (1, 9)).mouse(MouseEventKind::ScrollDown, 250, 0).click(-1, 0).input()
    };
    assert_eq!(reports(REPORT_MOUSE), "\x1b[<0;1;1M\x1b[<32;2;5M\x1b[<0;2;5m\x1b[<65;251;1M");
    assert_eq!(reports("\x1b[?1000h"), "\x1b[M !!\x1b[M#\"%");
    assert_eq!(reports("\x1b[?1000;1005h"), "\x1b[M !!\x1b[M#\"%\x1b[Ma\u{11b}!");
    assert_eq!(reports(""), "");
}

#[test]
fn the_wheel_is_arrow_keys_in_a_pager() {
    assert_eq!(
        Rig::new(20, 2).print("\x1b[?1049h").mouse(MouseEventKind::ScrollDown, 0, 0).input(),
        "\x1b[B".repeat(3)
    );
}

#[test]
fn focus_is_reported_only_on_request() {
    assert_eq!(
        Rig::new(20, 2).event(Event::FocusLost).print("\x1b[?1004h").event(Event::FocusGained).input(),
        "\x1b[I"
    );
}

#[test]
fn queries_are_answered_by_the_pane_and_never_with_the_programs_text() {
    let mut rig = Rig::new(20, 4);
    assert_eq!(rig.print("ab\x1b[6n\x1b[c\x1b[18t").input(), "\x1b[1;3R\x1b[?6c\x1b[8;4;20t");
    assert_eq!(rig.print("\x1b]2;rm -rf\x07\x1b[21t\x1bP$qrm\x1b\\\x1bP+q726d\x1b\\\x05").input(), "");
}
