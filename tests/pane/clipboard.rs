//! A copy or a notification from the deck, through real tmux, screen and mosh, as it arrives at the outermost terminal.

use std::process::Stdio;

use base64::Engine;

use crate::common::pty::Pty;
use crate::common::{BINARY, Home, skip};

const TMUX: &str = "tmux -S tmux.sock -f tmux.conf -u new";
const SCREEN: &str = "screen -c /dev/null -U";

/// Starts mosh's two halves on loopback, with the arguments as the server's command.
const MOSH: &str = r#"
export MOSH_SERVER_NETWORK_TMOUT=60
set -- $(mosh-server new -i 127.0.0.1 -p 0 -c 256 -- "$@" 2>/dev/null | grep 'MOSH CONNECT' | tr -d '\r')
MOSH_KEY=$4 exec mosh-client 127.0.0.1 "$3""#;

struct Session {
    terminal: Pty,
    home: Home,
}

impl Session {
    /// `layers` is the shell command that the deck's own is appended to.
    fn start(layers: &str, tmux_settings: &str) -> Option<Self> {
        let home = Home::with(&["shop"]);
        let has =
            |program: &&str| home.program("which").arg(program).output().is_ok_and(|it| it.status.success());
        if !["tmux", "screen", "mosh-server"].iter().all(has) {
            skip("it needs tmux, screen and mosh; see .ci/sandbox-setup");
            return None;
        }
        home.script("mosh", MOSH);
        home.write("tmux.conf", tmux_settings);
        home.write(home.runs("shop/run-2/REPORT.md"), long_report());
        home.write(".config/auditdeck/config.toml", "bell = ['end']\nnotify = ['end']");
        let mut shell = home.program("sh");
        shell.args(["-c", &format!("{layers} {BINARY}")]).env("SCREENDIR", home.path.join("screens"));
        let terminal = Pty::start(&shell, 100, 30);
        terminal.wait_for("Overview");
        Some(Self { terminal, home })
    }

    fn copy_a_lead(&mut self) {
        self.terminal.send("4");
        self.terminal.wait_for("Blocked by");
        self.terminal.send("y");
    }

    fn copy_the_long_report(&mut self) {
        self.terminal.send("6/REPORT\r");
        self.terminal.wait_for("a long report");
        self.terminal.send("y");
    }

    fn wait_for_clipboard(&self) -> String {
        self.terminal.wait("a clipboard write", |received| clipboard(&received.bytes).is_some());
        clipboard(&self.terminal.bytes()).unwrap()
    }

    fn quit(mut self) -> Option<String> {
        self.terminal.send("q");
        self.terminal.exit_code();
        clipboard(&self.terminal.bytes())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ =
            self.home.program("tmux").args(["-S", "tmux.sock", "kill-server"]).stderr(Stdio::null()).status();
        let _ = self
            .home
            .program("screen")
            .env("SCREENDIR", self.home.path.join("screens"))
            .args(["-X", "quit"])
            .output();
    }
}

fn long_report() -> String {
    "This is a long report.\n\n".repeat(1000)
}

/// The text of the first whole OSC 52.
fn clipboard(bytes: &[u8]) -> Option<String> {
    let sent = String::from_utf8_lossy(bytes);
    let (_, payload) = sent.split_once("\x1b]52;")?.1.split_once('\x07')?.0.split_once(';')?;
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(payload).ok()?).ok()
}

#[test]
fn a_copy_passes_through_each_layer_and_is_not_called_copied() {
    let Some(mut direct) = Session::start("", "") else { return };
    direct.copy_a_lead();
    let lead = direct.wait_for_clipboard();
    assert!(lead.contains("Fingerprint: ") && lead.len() > 1000, "{lead}");
    for (layers, route) in [
        (TMUX.to_owned(), "through tmux"),
        (format!("TERM=screen-256color {TMUX}"), "through tmux"),
        (SCREEN.to_owned(), "through screen"),
        // As after `ssh` from a window of screen.
        (format!("{SCREEN} env -u STY TERM=screen-256color"), "to the terminal"),
        (format!("{SCREEN} {TMUX}"), "through tmux"),
        (format!("{TMUX} {SCREEN}"), "through tmux"),
        ("./mosh".to_owned(), "to the terminal"),
        (format!("./mosh {TMUX}"), "through tmux"),
        (format!("./mosh {SCREEN}"), "through screen"),
    ] {
        let Some(mut session) = Session::start(&layers, "") else { return };
        session.copy_a_lead();
        session.terminal.wait_for(&format!("{route} (OSC 52), unconfirmed"));
        assert!(!session.terminal.screen().contains("copied"), "{layers}");
        assert_eq!(session.wait_for_clipboard(), lead, "{layers}");
        session.quit();
    }
}

#[test]
fn a_long_text_passes_screen_whole() {
    let Some(mut session) = Session::start(SCREEN, "") else { return };
    session.copy_the_long_report();
    assert_eq!(session.wait_for_clipboard().trim(), long_report().trim());
    session.quit();
}

#[test]
fn a_copy_that_cannot_arrive_is_not_sent_and_the_deck_says_why() {
    for (layers, tmux_settings, message) in [
        ("./mosh".to_owned(), "", "nothing was copied: mosh carries at most 12 kB"),
        (format!("./mosh {TMUX}"), "", "to tmux's paste buffer only: too long for mosh"),
        (TMUX.to_owned(), "set -s set-clipboard off", "to tmux's paste buffer only: set-clipboard is off"),
    ] {
        let Some(mut session) = Session::start(&layers, tmux_settings) else { return };
        session.copy_the_long_report();
        session.terminal.wait_for(message);
        assert_eq!(session.quit(), None, "{layers}");
    }
}

#[test]
fn the_end_of_a_run_rings_and_notifies_also_from_a_tmux_window_that_is_not_shown() {
    for layers in ["", TMUX] {
        let Some(mut session) = Session::start(layers, "") else { return };
        let metadata = session.home.runs("shop/run-2/run-metadata.json");
        let ended = std::fs::read_to_string(&metadata).unwrap();
        session.home.write(&metadata, ended.replace("\"complete\"", "\"in_progress\""));
        session.terminal.wait_for("the run is in progress");
        if layers == TMUX {
            session.terminal.send("\x02c");
            session.terminal.wait_for_no("Overview");
        }
        session.home.write(&metadata, ended);
        session.terminal.wait("the notification and the bell", |received| {
            let (all, notification) =
                (String::from_utf8_lossy(&received.bytes), "\x1b]9;auditdeck: the run has ended\x07");
            all.contains(notification) && all.replace(notification, "").contains('\x07')
        });
    }
}
