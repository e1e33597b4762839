//! Input, output and status: unchanged to a pipe, filtered to a terminal that the command never holds.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use crate::common::Outcome;
use crate::common::pty::Pty;
use crate::rig::{Rig, assert_ends};

under_both_engines!(
    bytes_and_status_pass_through_pipes,
    a_terminal_gets_only_text,
    a_closed_pipe_ends_the_command,
    a_pty_of_its_own_has_job_control_and_a_size,
);

fn bytes_and_status_pass_through_pipes(rig: Rig) {
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let input = File::open(rig.home.write("input", &bytes)).unwrap();
    let script = "cat; printf '\\033[1m' >/dev/stderr; exit 7";
    let output = rig.command(&[], &["sh", "-c", script]).stdin(input).output().unwrap();
    assert!(output.stdout == bytes && output.stderr.ends_with(b"\x1b[1m"), "{:?}", output.stderr);
    assert_eq!(output.status.code(), Some(7));
    assert_ends(&Outcome::of(&mut rig.command(&[], &["no-such-program"])), 127, "no-such-program");
}

fn a_terminal_gets_only_text(rig: Rig) {
    let script = r#"attack() { printf '\033]52;c;ZXZpbA==\007\033[2J'; }
        attack; attack >&2; attack >&0; attack >/dev/tty; attack >/dev/console; attack >&7
        for descriptor in 0 1 2 7; do test -t $descriptor && echo holds $descriptor; done
        echo ready; read line; echo "got $line""#;
    // The shell leaves the terminal open on one more descriptor, as a careless caller might.
    let launch = rig.command(&[], &["sh", "-c", script]);
    let mut command = rig.program("sh");
    command.args(["-c", "exec \"$@\" 7<>/dev/tty", "sh"]).arg(launch.get_program()).args(launch.get_args());
    let mut terminal = Pty::start(&command, 120, 24);
    terminal.wait_for("ready");
    terminal.send("typed\r");
    terminal.wait_for("got typed");
    assert_eq!(terminal.exit_code(), 0);
    let bytes = String::from_utf8(terminal.bytes()).unwrap();
    assert!(
        !bytes.contains(['\x1b', '\x07']) && !bytes.contains("holds") && !bytes.contains("ZXZpbA"),
        "{bytes:?}"
    );
}

fn a_closed_pipe_ends_the_command(rig: Rig) {
    let mut launch = rig.command(&[], &["seq", "50000000"]).stdout(Stdio::piped()).spawn().unwrap();
    launch.stdout.take().unwrap().read_exact(&mut [0; 16]).unwrap();
    assert_eq!(launch.wait().unwrap().code(), Some(141));
}

fn a_pty_of_its_own_has_job_control_and_a_size(rig: Rig) {
    let mut terminal = Pty::start(&rig.command(&["--tty", "--env", "PS1=> "], &["bash", "--norc"]), 100, 40);
    terminal.wait_for("> ");
    terminal.send("echo $TERM $LANG $(stty size) >/dev/stderr; printf '\\033]52;c;eA==\\007'\r");
    terminal.wait_for("dumb C.UTF-8 40 100");

    terminal.send("sh -c 'echo wait$((1))ng; exec sleep 100'\r");
    terminal.wait_for("wait1ng");
    terminal.send("\x1a");
    terminal.wait_for("Stopped");
    terminal.send("sh -c 'echo wait$((2))ng; exec sleep 100'\r");
    terminal.wait_for("wait2ng");
    terminal.send("\x03");
    terminal.wait_for("^C");

    terminal.resize(90, 39);
    terminal.send("for _ in $(seq 500); do [ \"$(stty size)\" = '39 90' ] && echo re$((5))ized && break; sleep .1; done\r");
    terminal.wait_for("re5ized");

    // Docker's usual detach keys, and the first of those that replace them.
    terminal.send("stty raw; echo k$((3))ys; head -c 4 | od -An -tx1; stty sane; exec sh -c 'exit 9'\r");
    terminal.wait_for("k3ys");
    terminal.send("\x10\x11\x1ez");
    terminal.wait_for("10 11 1e 7a");
    assert_eq!(terminal.exit_code(), 9);
    assert!(!terminal.bytes().contains(&0x1b));
}
