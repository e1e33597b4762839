//! Real full-screen and line-editing programs.

use crate::Shell;
use crate::common::{Home, skip};

fn start(home: Home, program: &[&str]) -> Option<Shell> {
    let found = home.program("sh").args(["-c", r#"command -v "$0""#, program[0]]).output().unwrap();
    if !found.status.success() {
        skip(&format!("{} is not installed", program[0]));
        return None;
    }
    Some(Shell::start(home, program, |_| {}))
}

#[test]
fn vim_edits_with_keys_a_paste_and_the_mouse() {
    let home = Home::new();
    home.write("file", "世界 one\ntwo\nthree\n");
    let vim = ["vim", "--clean", "-n", "--cmd", "set ttymouse=sgr", "-c", "set mouse=a autoindent", "file"];
    let Some(mut shell) = start(home, &vim) else { return };
    shell.wait_for("世界 one");
    shell.send("\x1b[BA, pasted:");
    shell.wait_for("two, pasted:");
    shell.send("\x1b[200~ a\n  b\nc\x1b[201~");
    shell.wait_for("  b");
    shell.send("\x1b");
    shell.wait_for_no("INSERT");
    shell.drag(1, 1, 3);
    shell.wait_for("VISUAL");
    shell.send("d:wq\r");
    shell.ends(0, &[]);
    let file = std::fs::read_to_string(shell.home.path.join("file")).unwrap();
    assert_eq!(file, " one\ntwo, pasted: a\n  b\nc\nthree\n");
}

#[test]
fn less_pages_searches_and_takes_the_wheel() {
    let home = Home::new();
    home.write("file", (1..=300).map(|number| format!("\x1b[32mrow {number}.\x1b[m\n")).collect::<String>());
    let Some(mut shell) = start(home, &["less", "-R", "file"]) else { return };
    shell.wait_for("row 22.");
    let colour = shell.look(|received| received.terminal.screen().cell(0, 0).unwrap().fgcolor());
    assert_eq!(colour, vt100::Color::Idx(2));
    shell.send("\x1b[6~");
    shell.wait_for("row 46.");
    shell.send("/row 200\r");
    shell.wait_for("row 222.");
    shell.send("\x1b[<65;5;5M");
    shell.wait_for("row 225.");
    shell.send("q");
    shell.ends(0, &[]);
}

#[test]
fn top_draws_and_takes_keys() {
    let Some(mut shell) = start(Home::new(), &["top"]) else { return };
    shell.wait_for("PID");
    shell.wait_for("COMMAND");
    shell.send("q");
    shell.ends(0, &[]);
}

#[test]
fn a_python_prompt_has_history_and_interrupts() {
    let Some(mut shell) = start(Home::new(), &["python3", "-q"]) else { return };
    shell.wait_for(">>>");
    shell.send("6 * 7\r");
    shell.wait_for("42\n>>>");
    shell.send("\x1b[A000\r");
    shell.wait_for("42000\n>>>");
    shell.send("print('spin' + 'ning'); exec('while True: pass')\r");
    shell.wait_for("spinning");
    shell.send("\x03");
    shell.wait_for("KeyboardInterrupt\n>>>");
    shell.send("exit(5)\r");
    shell.ends(5, &[]);
}
