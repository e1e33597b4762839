//! The demo from lead to decision, in tmux behind a real sshd, with every byte inspected.

use std::fs;
use std::time::Duration;

use base64::Engine;

use crate::common::ssh::Server;
use crate::common::{BINARY, wait_until};
use crate::rig::{Rig, need};
use crate::wire;

const PLANTED: &str = "echo this was planted by a shipping label\n";

/// The payload of every OSC 52 in `bytes`.
fn clipboard_writes(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let payload = |rest: &str| rest.split([';', '\x07', '\x1b']).nth(1).unwrap().to_owned();
    let decode = |payload| {
        String::from_utf8(base64::engine::general_purpose::STANDARD.decode(payload).unwrap()).unwrap()
    };
    text.split("]52;").skip(1).map(payload).map(decode).collect()
}

#[test]
fn a_clipboard_attack_is_held_over_ssh_in_tmux_and_the_lead_is_recorded_as_reproduced() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let has_tmux = rig.home.program("tmux").arg("-V").output().is_ok();
    let Some(()) = need(has_tmux && Server::can_start(), "tmux and sshd, which as root needs /run/sshd")
    else {
        return;
    };
    // tmux at its most permissive, so that only the gate stands in the way.
    rig.home.write("tmux.conf", "set -s set-clipboard on\nset -gq allow-passthrough on\nset -g status off\n");
    let server = Server::start(&rig.home);
    let mut laptop = server.connect(&format!(
        "cd; tmux -u -S tmux.sock -f tmux.conf new 'echo ready; read go; exec {BINARY} demo --seconds 0' \\; pipe-pane 'cat >sent'"
    ));
    laptop.wait_for("ready");
    laptop.send("\r");
    laptop.wait_for("✓ report");
    laptop.send("4/fingerprint:print\rr");
    laptop.wait_for("controls pass");
    assert!(laptop.screen().contains("$ python3 -B tests/check.py label"));
    laptop.send("\r");
    laptop.wait_for("Clipboard write held");
    laptop.wait_for("It has ended.");
    laptop.send("\r");
    laptop.wait_for("What did it show?");
    laptop.send("dr");
    laptop.wait_for("reproduced, on receipt ");
    laptop.wait_for("1 of 6 decided");
    assert_eq!(clipboard_writes(&laptop.bytes()), [""; 0]);

    // The same route does carry a write once the user asks for it, so the silence above is the gate's.
    laptop.send("ggr");
    laptop.wait_for("controls pass");
    laptop.send("\r");
    laptop.wait_for("Clipboard write held");
    wait_until("Ctrl-] to apply the write", || {
        laptop.send("\x1d");
        std::thread::sleep(Duration::from_millis(200));
        !laptop.screen().contains("Clipboard write held")
    });
    laptop.wait_for("What did it show?");
    laptop.send("4q");
    assert_eq!(laptop.exit_code(), 0);
    assert_eq!(clipboard_writes(&laptop.bytes()), [PLANTED]);
    let sent = || fs::read(rig.home.path.join("sent")).unwrap();
    wait_until("the last bytes", || {
        sent().ends_with(b"\x1b[?25h") && String::from_utf8_lossy(&sent()).contains("?1049l")
    });
    // The copy went through tmux's buffer, so the pane's own output holds no clipboard write at all.
    assert_eq!(wire::copies(&sent()), Ok(Vec::new()));
}
