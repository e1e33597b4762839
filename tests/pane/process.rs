use rustix::process::{Signal, kill_process};

use crate::common::pty::Pty;
use crate::common::{BINARY, Home, wait_until};
use crate::{CHORD, Shell, wire};

#[test]
fn the_status_is_passed_on_and_the_output_stays() {
    let mut shell = Shell::script(r"printf '\033[31mlast words'; exit 42");
    shell.ends(42, &[]);
    assert_eq!(
        shell.screen(),
        "auditdeck: sh is not sandboxed; the clipboard gate is in gesture mode\nlast words"
    );
    Shell::script("kill -KILL $$").ends(128 + 9, &[]);
}

#[test]
fn a_program_that_cannot_start_has_a_shells_status() {
    for (program, status) in [("no-such-program", 127), ("./plain", 126)] {
        let home = Home::new();
        home.write("plain", "");
        let mut shell = Shell::start(home, &[program], |_| {});
        shell.ends(status, &[]);
        assert!(shell.screen().starts_with("auditdeck: cannot run "), "{}", shell.screen());
    }
}

#[test]
fn without_a_terminal_nothing_runs() {
    let home = Home::new();
    let outcome = home.run(&["shell", "--", "touch", "ran"]);
    assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""));
    assert!(outcome.stderr.contains("needs a terminal") && !home.path.join("ran").exists());
}

#[test]
fn the_program_has_the_whole_terminal_and_follows_a_resize() {
    let mut shell = Shell::script("trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.05; done");
    shell.wait_for("24 80");
    shell.wait_for("not sandboxed; clipboard: gesture; Ctrl-\\ commands");
    shell.resize(100, 30);
    shell.wait_for("30 100");
    shell.ends(0, &[]);
}

#[test]
fn the_program_inherits_no_way_to_the_real_terminal() {
    let home = Home::new();
    let attack =
        r#"for way in /dev/fd/7 "$SSH_TTY"; do printf '\033]0;x\007' >"$way"; done; echo "[$TMUX] done""#;
    let mut command = home.program("sh");
    command.args(["-c", r#"SSH_TTY=$(tty) TMUX=outer exec "$0" shell -- sh -c "$1" 7>&1"#, BINARY, attack]);
    let mut pty = Pty::start(&command, 80, 24);
    assert_eq!(pty.exit_code(), 0);
    assert!(pty.screen().contains("[] done"));
    assert_eq!(wire::copies(&pty.bytes()), Ok(vec![]));
}

#[test]
fn a_process_left_behind_does_not_keep_the_shell_open() {
    Shell::script("trap '' HUP; cat </dev/tty & echo gone; exit 3").ends(3, &[]);
}

#[test]
fn a_program_may_close_its_terminal_and_open_it_again() {
    let mut shell = Shell::script("exec <&- >&- 2>&-; sleep 0.2; echo again >/dev/tty; hold </dev/tty");
    shell.wait_for("again");
    shell.send("\r");
    shell.ends(0, &[]);
}

#[test]
fn a_program_that_suspends_itself_is_continued() {
    Shell::script("kill -STOP $$; sleep 0.2; kill -STOP $$; exit 4").ends(4, &[]);
}

#[test]
fn control_c_is_the_programs() {
    let mut shell = Shell::script("trap 'exit 7' INT; echo ready; while :; do sleep 0.05; done");
    shell.wait_for("ready");
    shell.send("\x03");
    shell.ends(7, &[]);
}

#[test]
fn a_signal_restores_the_terminal_and_hangs_up_on_the_program() {
    let mut shell = Shell::script("trap 'touch hung-up; exit' HUP; echo ready; while :; do sleep 0.05; done");
    shell.wait_for("ready");
    kill_process(shell.pid(), Signal::TERM).unwrap();
    shell.ends(128 + 15, &[]);
    wait_until("the hang-up", || shell.home.path.join("hung-up").exists());
}

#[test]
fn leaving_asks_first_and_ends_a_program_that_ignores_the_hang_up() {
    let mut shell = Shell::script(r#"trap '' HUP; echo ready; hold; echo "got [$line]"; exec sleep 600"#);
    shell.wait_for("ready");
    shell.send(format!("{CHORD}q"));
    shell.wait_for("End sh?");
    shell.send("nstill here\r");
    shell.wait_for("got [still here]");
    shell.send(format!("{CHORD}qy"));
    shell.ends(128 + 9, &[]);
}

#[test]
fn scrollback_is_searched_and_copied_from() {
    let mut shell = Shell::script("seq -f 'row %g.' 500; hold");
    shell.wait_for("row 500.");
    shell.send(format!("{CHORD}/ROW"));
    shell.wait_for("/ROW  (no match)");
    shell.send("\x15row 12.\r");
    shell.wait_for("row 13.");
    shell.send("Vjy");
    shell.wait_for("row 500.");
    shell.send("\r");
    shell.ends(0, &["row 12.\nrow 13."]);
}
