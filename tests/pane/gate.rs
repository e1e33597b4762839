use crate::common::{Home, wait_until};
use crate::{CHORD, Shell};

/// A program that selects with the mouse, and copies when it has seen one drag and its release.
const SELECTOR: &str = r"
stty raw; printf '\033[?1002h\033[?1006hready'
head -c 28 >report; copy picked; printf ' asked'; head -c 1 >/dev/null";

fn select_in(shell: &mut Shell) {
    shell.wait_for("ready");
    shell.drag(1, 1, 5);
    shell.wait_for("asked");
}

#[test]
fn nothing_that_a_program_prints_reaches_the_terminal() {
    let attacks: [&[u8]; 17] = [
        b"\x1b]52;c;ZXZpbA==\x07\x1b]52;p;ZXZpbA==\x1b\\\x1b]52;;ZXZpbA==\x07",
        b"\x9d52;c;ZXZpbA==\x9c\xc2\x9d52;c;ZXZpbA==\xc2\x9c",
        b"\x1b]52;c;ZXZpbA==\x18\x1b]52;c;!!\x07\x1b]52;c;?\x07",
        b"\x1bPtmux;\x1b\x1b]52;c;ZXZpbA==\x07\x1b\\",
        b"\x1bP\x1b]52;c;ZXZpbA==\x07\x1b\\",
        b"\x1b]0;SECRET\x07\x1b]2;SECRET\x1b\\\x1b[22t\x1b[21t",
        b"\x1b]8;;https://SECRET.invalid\x1b\\link\x1b]8;;\x1b\\",
        b"\x1b]1337;File=inline=1:SECRET\x07\x1b]9;SECRET\x07\x1b]7;file:///SECRET\x07",
        b"\x1b_Ga=T;SECRET\x1b\\\x1bPq#0SECRET\x1b\\",
        b"\x1b[c\x1b[>c\x1b[6n\x1b[>q\x1b]11;?\x07\x1bP$qm\x1b\\\x05",
        b"\x1b[?1003h\x1b[?1004h\x1b[?1049h\x1b[?1049l\x1b[?2004l\x1b[>1u\x1b[5 q",
        b"\x1b[8;5;5t\x1b[5i\x1b[4i\x07\x0e\x0f\x1b%@",
        "\u{202e}\u{2066}\u{9b}2J\t\u{85}".as_bytes(),
        b"e\xcc\x81\x1b[65535b",
        b"\x1b\x1b[m]52;c;ZXZpbA==\x07",
        b"\xff\xc0\x9b\xe0\x80\x9b\xed\xa0\x80",
        b"\r\nsurvived\r\n\x1b]52;c;ZXZpbA==",
    ];
    let home = Home::new();
    home.write("attack", attacks.concat());
    let script =
        "stty -echo; cat attack; cat attack >&2; dd bs=1 <attack >/dev/tty 2>/dev/null; read -r line";
    let mut shell = Shell::start(home, &["sh", "-c", &format!("{script} && exit 9")], |_| {});
    shell.wait_for("Clipboard write held: 4 bytes");
    shell.wait_for("survived");
    shell.wait_for("asked to read the clipboard and got nothing");
    shell.send("\r");
    shell.ends(9, &[]);
    assert!(!String::from_utf8(shell.bytes()).unwrap().contains("SECRET"));
}

#[test]
fn a_held_write_is_previewed_and_applied_by_its_key() {
    let mut shell = Shell::script(r"copy 'echo \033[2Jhi\n'; hold");
    shell.wait_for(r"echo [2Jhi\n");
    shell.wait_for("1 newline");
    shell.wait_for_no("10 s left");
    assert_eq!(crate::wire::copies(&shell.bytes()).unwrap_or_default(), [""; 0]);
    shell.send("\x1d");
    shell.wait_for("Clipboard write applied, 11 bytes with 1 newline");
    shell.send("\r");
    shell.ends(0, &["echo [2Jhi\n"]);
    shell.wait_for("clipboard writes: 1 applied, 1 held, 0 expired, 0 dropped");
}

#[test]
fn a_held_write_expires_by_itself_and_the_key_is_the_programs_again() {
    let mut shell = Shell::script(r#"copy one; copy two; hold; [ "$line" = "$(printf '\035')" ]"#);
    shell.wait_for("1 clipboard write dropped: another is held");
    shell.wait_for("1 clipboard write expired");
    shell.send("\x1d\r");
    shell.ends(0, &[]);
}

#[test]
fn a_write_over_the_limit_is_dropped_with_a_notice() {
    let mut shell = Shell::script(
        r"printf '\033]52;c;'; head -c 1048577 /dev/zero | tr '\0' x | base64; printf '\007'; hold",
    );
    shell.wait_for("1 clipboard write dropped: over 1 MiB");
    shell.send("\r");
    shell.ends(0, &[]);
}

#[test]
fn the_flag_beats_the_variable_and_an_unknown_mode_is_gesture() {
    for (flag, variable, told, copies) in [
        (None, None, "write applied", &["picked"][..]),
        (None, Some("confirm"), "write held", &[]),
        (None, Some("OFF"), "the clipboard mode is off", &[]),
        (Some("confirm"), Some("gesture"), "write held", &[]),
        (Some("always"), Some("off"), "write applied", &["picked"]),
    ] {
        let mut shell = Shell::script_with(SELECTOR, |command| {
            command.args(flag.map(|mode| format!("--clipboard={mode}")));
            command.envs(variable.map(|mode| ("SANDBOX_CLIPBOARD", mode)));
        });
        select_in(&mut shell);
        shell.wait_for(told);
        shell.send("x");
        shell.ends(0, copies);
        let report = std::fs::read_to_string(shell.home.path.join("report")).unwrap();
        assert_eq!(report, "\x1b[<0;1;1M\x1b[<32;5;1M\x1b[<0;5;1m");
        assert_eq!(shell.screen().contains("is not gesture, confirm or off"), flag == Some("always"));
    }
}

#[test]
fn a_click_and_the_wheel_are_no_gesture() {
    let mut shell = Shell::script(SELECTOR);
    shell.wait_for("ready");
    shell.send("\x1b[<0;1;1M\x1b[<0;1;1m\x1b[<64;1;1M");
    shell.wait_for("write held");
    shell.send("x");
    shell.ends(0, &[]);
    shell.wait_for("0 applied, 1 held, 1 expired");
}

#[test]
fn with_the_mouse_taken_back_a_drag_copies_the_visible_text() {
    let mut shell = Shell::script(r"printf '\033[?1002h\033[?1006hselect this'; hold; copy evil; hold");
    shell.wait_for("select this");
    shell.send(format!("{CHORD}m"));
    shell.drag(1, 8, 40);
    shell.send("\r");
    shell.wait_for("write held");
    shell.send("\r");
    shell.ends(0, &["this"]);
}

#[test]
fn a_paste_arrives_in_one_bracket() {
    let mut shell = Shell::script(r"stty raw; printf '\033[?2004hready'; head -c 24 >pasted");
    shell.wait_for("ready");
    shell.send("\x1b[200~a\u{9b}201~\x1b[201\x00~\nb\x1b[201~");
    shell.ends(0, &[]);
    let pasted = std::fs::read_to_string(shell.home.path.join("pasted")).unwrap();
    assert_eq!(pasted, "\x1b[200~a201~[201~\rb\x1b[201~");
}

#[test]
fn keys_still_work_under_each_flood() {
    for flood in [
        "yes",
        r#"printf '\033]0;'; yes | tr -d '\n'"#,
        r#"yes "$(printf 'e\314\201\033[65535b')""#,
        r#"yes "$(printf '\033]2;title\007\033[22t')""#,
        r#"yes "$(printf '\033[3g\033[80G\033[65535Z\033#8\033c')""#,
        r#"yes "$(printf '\033[?2026h\033[c')""#,
        r#"yes "$(copy x)""#,
    ] {
        // `head` bounds the flood, should the pane ever store it.
        let mut shell = Shell::script(&format!(
            "stty -icanon; ({flood}) | head -c 100000000 & sleep 0.2; touch flooding; wait; sleep 600"
        ));
        wait_until("the flood", || shell.home.path.join("flooding").exists());
        shell.send(format!("{CHORD}q"));
        shell.wait_for("End sh?");
        shell.send("y");
        shell.ends(128 + 1, &[]);
    }
}
