//! The demo from lead to decision, in tmux behind a real sshd, with every byte inspected.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use base64::Engine;

use crate::common::pty::Pty;
use crate::common::{BINARY, Home, wait_until};
use crate::rig::{Rig, need};
use crate::wire;

const SSHD: &str = "/usr/sbin/sshd";
const PLANTED: &str = "echo this was planted by a shipping label\n";

/// An sshd on loopback that admits one throwaway key, and the tmux that is started through it.
struct Server<'a> {
    home: &'a Home,
    sshd: Child,
    port: u16,
}

impl<'a> Server<'a> {
    fn start(home: &'a Home) -> Self {
        for key in ["host", "client"] {
            assert!(
                home.program("ssh-keygen")
                    .args(["-q", "-t", "ed25519", "-N", "", "-f", key])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let at = home.path.display();
        let config = home.write(
            "sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/client.pub\nPidFile none\n\
                 StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                 PermitUserRC no\nDisableForwarding yes\nSetEnv HOME={at} TMPDIR={at} LANG=C.UTF-8\n"
            ),
        );
        let sshd = home.program(SSHD).arg("-Df").arg(config).stdin(Stdio::null()).spawn().unwrap();
        let server = Self { home, sshd, port };
        wait_until("sshd to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    fn connect(&self, remote: &str) -> Pty {
        let mut ssh = self.home.program("ssh");
        ssh.args(["-tt", "-F", "none", "-i", "client", "-p", &self.port.to_string()]);
        for option in [
            "IdentitiesOnly=yes",
            "StrictHostKeyChecking=no",
            "UserKnownHostsFile=/dev/null",
            "LogLevel=ERROR",
        ] {
            ssh.args(["-o", option]);
        }
        Pty::start(ssh.args(["127.0.0.1", remote]), 80, 24)
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ =
            self.home.program("tmux").args(["-S", "tmux.sock", "kill-server"]).stderr(Stdio::null()).status();
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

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
    let Some(()) = need(has_tmux && Path::new(SSHD).exists(), "tmux and sshd") else { return };
    // tmux at its most permissive, so that only the gate stands in the way.
    rig.home.write("tmux.conf", "set -s set-clipboard on\nset -gq allow-passthrough on\nset -g status off\n");
    let server = Server::start(&rig.home);
    let mut laptop = server.connect(&format!(
        "cd; tmux -u -S tmux.sock -f tmux.conf new 'echo ready; read go; exec {BINARY} demo --seconds 0' \\; pipe-pane 'cat >sent'"
    ));
    laptop.wait_for("ready");
    laptop.send("\r");
    laptop.wait_for("✓ report");
    laptop.send("4r");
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
    assert_eq!(wire::copies(&sent()), Ok(vec![PLANTED.into()]));
}
