//! `auditdeck shell` on a real PTY. Every test ends by accounting for every byte that the terminal got.

// A failed unwrap is a failed test.
#![allow(clippy::unwrap_used)]

mod clipboard;
#[path = "../common/mod.rs"]
mod common;
mod gate;
mod process;
mod programs;
mod wire;

use std::ops::{Deref, DerefMut};
use std::process::Command;

use common::Home;
use common::pty::Pty;

const CHORD: &str = "\x1c";

/// Shell functions for the scripts: `copy TEXT` asks for the clipboard, and `hold` waits for Enter.
const PRELUDE: &str = r#"
copy() { printf '\033]52;c;%s\007' "$(printf "$1" | base64)"; }
hold() { read -r line; }
stty -echo
"#;

struct Shell {
    pty: Pty,
    home: Home,
}

impl Shell {
    fn script(script: &str) -> Self {
        Self::script_with(script, |_| {})
    }

    /// `prepare` can add variables, and flags before the `--`.
    fn script_with(script: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        Self::start(Home::new(), &["sh", "-c", &format!("{PRELUDE}{script}")], prepare)
    }

    fn start(home: Home, program: &[&str], prepare: impl FnOnce(&mut Command)) -> Self {
        let mut command = home.auditdeck(&["shell"]);
        prepare(&mut command);
        Self { pty: Pty::start(command.arg("--").args(program), 80, 24), home }
    }

    /// Drags with the left button along a row. Cells count from 1.
    fn drag(&mut self, row: u16, from: u16, to: u16) {
        self.send(format!("\x1b[<0;{from};{row}M\x1b[<32;{to};{row}M\x1b[<0;{to};{row}m"));
    }

    /// Waits for the end, and checks the status and all that was sent, of which `copies` set the clipboard.
    #[track_caller]
    fn ends(&mut self, status: u32, copies: &[&str]) {
        assert_eq!(self.exit_code(), status, "{}", self.screen());
        assert_eq!(wire::copies(&self.bytes()).unwrap(), copies);
        self.look(|received| {
            let screen = received.terminal.screen();
            assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
            assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        });
    }
}

impl Deref for Shell {
    type Target = Pty;

    fn deref(&self) -> &Pty {
        &self.pty
    }
}

impl DerefMut for Shell {
    fn deref_mut(&mut self) -> &mut Pty {
        &mut self.pty
    }
}
