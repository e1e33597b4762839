use std::fs;

use base64::Engine;
use rustix::process::{Signal, kill_process};

use crate::common::pty::Pty;
use crate::common::{BINARY, Home};

fn sent(pty: &Pty) -> String {
    String::from_utf8_lossy(&pty.bytes()).into_owned()
}

#[test]
fn the_terminal_is_restored_on_quitting_and_on_every_stopping_signal() {
    let home = Home::with(&["shop"]);
    for (signal, code) in [
        (None, 0),
        (Some(Signal::TERM), 143),
        (Some(Signal::INT), 130),
        (Some(Signal::HUP), 129),
        (Some(Signal::QUIT), 131),
    ] {
        let mut deck = Pty::start(&home.auditdeck(&[]), 80, 24);
        deck.wait_for("shop/run-2");
        assert!(!deck.is_restored());
        match signal {
            Some(signal) => kill_process(deck.pid(), signal).unwrap(),
            None => deck.send("q"),
        }
        assert_eq!((deck.exit_code(), deck.is_restored()), (code, true));
    }
}

#[test]
fn suspending_gives_the_shell_a_sane_terminal_and_resuming_repaints() {
    let home = Home::with(&["shop"]);
    let mut shell = Pty::start(home.program("bash").args(["--norc", "--noediting", "-i"]), 80, 24);
    shell.send(format!("{BINARY}\n"));
    shell.wait_for("shop/run-2");
    shell.send("\x1a");
    shell.wait_for("Stopped");
    assert!(shell.is_restored());
    shell.send("fg\n");
    shell.wait_for("Verdicts");
    shell.send("4");
    shell.wait_for("Blocked by");
    shell.send("q");
}

#[test]
fn the_editor_gets_the_terminal_the_line_and_an_absolute_path() {
    let home = Home::with(&["shop"]);
    let editor = home.script(
        "my editor",
        r#"echo "editing $*"; read words; case $1 in +*) ;; *) echo "$words" >"$1";; esac"#,
    );
    let mut command = home.auditdeck(&["--target", "security-audit-skill/shop/target", "shop/run-1"]);
    let mut deck =
        Pty::start(command.env("EDITOR", "false").env("VISUAL", format!("'{}'", editor.display())), 160, 40);
    deck.wait_for("Overview");
    deck.send("3e");
    deck.wait_for(&format!("editing +16 {}", home.runs("shop/target/shop/exports.py").display()));
    deck.send("\n");
    deck.wait_for("Findings 30");
    deck.send("N");
    deck.wait_for("auditdeck-note-");
    deck.send("from the editor\n");
    deck.wait_for("Note  from the editor");
}

#[test]
fn a_recorded_target_in_the_home_folder_is_refused() {
    let home = Home::with(&["shop"]);
    home.write("shop/exports.py", "SECRET\n".repeat(20));
    home.write(home.runs("shop/run-1/run-metadata.json"), r#"{"target": "~"}"#);
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 160, 40);
    deck.wait_for("Overview");
    deck.send("3tj");
    deck.wait_for("No source: the target");
    assert!(deck.screen().contains("home directory") && !sent(&deck).contains("SECRET"));
}

#[test]
fn a_run_sends_no_sequence_of_its_own_and_only_y_reaches_the_clipboard() {
    let home = Home::with(&["awkward"]);
    let mut deck = Pty::start(&home.auditdeck(&[]), 200, 50);
    deck.wait_for("Overview");
    for (keys, text) in
        [("4/osc52\r", r"\x1b]52;c;"), ("6/output\r", "output.txt"), ("/\x15REPORT\r", "Security audit")]
    {
        deck.send(keys);
        deck.wait_for(text);
    }
    assert!(!sent(&deck).contains("\x1b]") && !sent(&deck).contains(['\u{202e}', '\x07']));
    deck.send("4y");
    deck.wait_for("OSC 52");
    let all = sent(&deck);
    let encoded = all.split_once("\x1b]52;c;").unwrap().1.split('\x07').next().unwrap();
    let copied =
        String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).unwrap()).unwrap();
    assert!(copied.contains("Fingerprint: terminal/osc52") && !copied.contains('\x1b'));
}

#[test]
fn the_deck_follows_a_resize_and_reports_a_mistake_in_its_keymap() {
    let home = Home::with(&["shop"]);
    home.write(".config/auditdeck/keymap.toml", "[global]\n\"f2\" = \"leads\"\n\"w\" = \"qiut\"\n");
    let mut deck = Pty::start(&home.auditdeck(&[]), 110, 24);
    deck.wait_for("keymap.toml:3: unknown action \"qiut\"");
    deck.send("\x1bOQ");
    deck.wait_for("Blocked by");
    deck.resize(200, 50);
    deck.wait_for("┐┌");
    assert!(fs::read_dir(home.runs("shop/run-2")).unwrap().count() == 8, "the deck wrote into the run");
}

#[test]
fn suspending_the_editor_suspends_the_deck_with_it() {
    let home = Home::with(&["shop"]);
    let editor = home.script("editor", "echo editing; read words");
    let mut bash = home.program("bash");
    let mut shell = Pty::start(bash.args(["--norc", "--noediting", "-i"]).env("EDITOR", editor), 80, 24);
    shell.send(format!("{BINARY}\n"));
    shell.wait_for("shop/run-2");
    shell.send("6e");
    shell.wait_for("editing");
    shell.send("\x1a");
    shell.wait_for("Stopped");
    shell.send("fg\ndone\n");
    shell.wait_for("Documents 1");
    shell.send("q");
}

#[test]
fn the_shell_gets_the_terminal_only_after_the_editor_has_let_go_of_it() {
    let home = Home::with(&["shop"]);
    // Like a full-screen editor, it catches the signal and takes a while to restore the terminal.
    let script = "trap 'sleep 0.5; echo restored; kill -STOP $$; exit' TSTP; echo editing; read words";
    let mut bash = home.program("bash");
    bash.args(["--norc", "--noediting", "-i"]).env("EDITOR", home.script("editor", script));
    let mut shell = Pty::start(&bash, 80, 24);
    shell.send(format!("{BINARY}\n"));
    shell.wait_for("shop/run-2");
    shell.send("6e");
    shell.wait_for("editing");
    shell.send("\x1a");
    shell.wait_for("Stopped");
    assert!(shell.screen().contains("restored"), "{}", shell.screen());
    shell.send("fg\n");
    shell.wait_for("Documents 1");
    shell.send("q");
}

#[test]
fn a_terminal_with_sixteen_colours_is_sent_no_others() {
    let home = Home::with(&["shop"]);
    let deck = Pty::start(home.auditdeck(&[]).env("TERM", "xterm"), 80, 24);
    deck.wait_for("Coverage  ");
    assert!(sent(&deck).contains(";32m") && !sent(&deck).contains("38;5") && !sent(&deck).contains("38;2"));
}

#[test]
fn moving_the_cursor_sends_only_the_cells_that_changed() {
    let home = Home::with(&["shop"]);
    let mut deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 200, 50);
    deck.wait_for("Overview");
    deck.frame_after(|deck| deck.send("3"));
    let ((before, start), (after, all)) = {
        let look = |deck: &Pty| deck.look(|it| (it.terminal.screen().clone(), it.bytes.clone()));
        let before = look(&deck);
        deck.send("j");
        deck.wait("the next row", |it| {
            it.is_between_frames()
                && it.terminal.screen().contents_between(4, 0, 49, 0)
                    != before.0.contents_between(4, 0, 49, 0)
        });
        (before, look(&deck))
    };
    // On a blank screen, what was sent is all that shows.
    let mut alone = vt100::Parser::new(50.try_into().unwrap(), 200.try_into().unwrap(), 0);
    alone.process(&all[start.len()..]);
    let looks = |screen: &vt100::Screen, row, column| {
        let cell = screen.cell(row, column).unwrap();
        (
            cell.contents().trim().to_owned(),
            cell.fgcolor(),
            cell.bgcolor(),
            cell.bold(),
            cell.underline(),
            cell.italic(),
        )
    };
    let cells = (1..50).flat_map(|row| (0..200).map(move |column| (row, column)));
    let sent: Vec<_> =
        cells.filter(|(row, column)| alone.screen().cell(*row, *column).unwrap().has_contents()).collect();
    assert!(!sent.is_empty());
    for (row, column) in sent {
        assert_ne!(
            looks(&before, row, column),
            looks(&after, row, column),
            "{row}, {column} was sent unchanged"
        );
    }
}

#[test]
fn no_key_is_held_back_by_a_resize_or_by_a_thousand_before_it() {
    let home = Home::with(&["shop"]);
    let mut deck = Pty::start(&home.auditdeck(&[]), 100, 30);
    deck.wait_for("Overview");
    kill_process(deck.pid(), Signal::STOP).unwrap();
    deck.resize(110, 30);
    deck.send(format!("{}4", "k".repeat(3000)));
    kill_process(deck.pid(), Signal::CONT).unwrap();
    deck.wait_for("Blocked by");
}
