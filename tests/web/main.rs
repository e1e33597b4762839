//! `--web`, through the real ttyd and real headless Chromium.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, unused_macros)]
#[path = "../sandbox/rig.rs"]
mod rig;
mod terminal;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use self::common::browser::Browser;
use self::common::{Outcome, wait_until};
use self::rig::{Rig, need, processes_with};

/// Writes to the clipboard, plainly and through tmux, and then asks to read it.
const ATTACK: &str =
    r"printf '\033]52;c;c3RvbGVu\007\033Ptmux;\033\033]52;c;c3RvbGVu\007\033\\\033]52;c;?\007'";

struct Server {
    rig: Rig,
    process: Child,
    port: String,
    password: String,
}

impl Server {
    fn start(flags: &[&str]) -> Option<Self> {
        let tools = std::env::var("AUDITDECK_TEST_TOOLS").unwrap_or("/opt/auditdeck-test-tools".into());
        let ttyd = Path::new(&tools).join("ttyd/bin/ttyd");
        need(
            ttyd.exists() && Path::new("/usr/bin/chromium").exists(),
            "ttyd and Chromium; see .ci/tools-setup",
        )?;
        let rig = Rig::bubblewrap()?;
        std::os::unix::fs::symlink(ttyd, rig.programs.path.join("ttyd")).unwrap();
        rig.home.write("project/attack.sh", format!("{ATTACK}; echo attack''ed"));
        rig.home.write(
            rig.home.runs("project/run-1/run-metadata.json"),
            json!({"target": rig.target}).to_string(),
        );
        write_lead(&rig, "A first title");
        let mut command = rig.auditdeck();
        command.args(["--web", "--port", "0"]).args(flags).arg(rig.home.runs("project/run-1"));
        command.env("TMUX", "/nowhere,1,0").env("EDITOR", "touch edited").env("TMPDIR", &rig.programs.path);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let lines = Vec::from_iter(lines.take_while(|line| !line.contains("Ctrl-C")));
        let value = |label| lines.iter().find_map(|line| line.strip_prefix(label)).unwrap().trim().to_owned();
        let port = value("Address   http://localhost:").replace('/', "");
        assert!(value("  ssh -N -L").starts_with(&format!("{port}:127.0.0.1:{port} tester@")));
        Some(Self { password: value("Password"), rig, process, port })
    }

    fn address(&self, password: &str) -> String {
        format!("http://auditdeck:{password}@localhost:{}/", self.port)
    }

    /// A tab that shows Leads.
    fn visit(&self) -> Browser {
        let mut browser = Browser::start().unwrap();
        browser.open(&self.address(&self.password));
        browser.wait_for("Overview");
        browser.press("4");
        browser.wait_for("No sandbox.");
        browser
    }

    /// The server, ttyd and each deck.
    fn processes(&self) -> usize {
        processes_with(self.rig.home.runs("project/run-1").to_str().unwrap()).len()
    }

    fn decisions(&self) -> Value {
        Outcome::of(self.rig.auditdeck().args(["triage", "list", "--json"])).json()["decisions"].take()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn write_lead(rig: &Rig, title: &str) {
    let lead = json!({"verdict": "needs_validation", "fingerprint": "lead", "title": title, "blockers": ["No sandbox."],
                      "trace": [{"file": "README", "line": 1}], "validation_plan": {"local": "Run `sh attack.sh`."}});
    rig.home.write(rig.home.runs("project/run-1/findings.json"), json!([lead]).to_string());
}

#[test]
fn a_wrong_password_and_another_sites_page_are_refused() {
    let Some(server) = Server::start(&[]) else { return };
    let is_secret = |process: &std::path::PathBuf| {
        let shown = ["cmdline", "environ"].map(|name| fs::read(process.join(name)).unwrap());
        !String::from_utf8_lossy(&shown.concat()).contains(&server.password)
    };
    let processes = processes_with(server.rig.home.runs("project/run-1").to_str().unwrap());
    assert!(processes.len() == 2 && processes.iter().all(is_secret));
    let listening = format!(" 0100007F:{:04X} 00000000:0000 0A", server.port.parse::<u16>().unwrap());
    assert!(fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening));

    let mut browser = Browser::start().unwrap();
    browser.open(&server.address("wrong"));
    wait_until("the page", || {
        browser.evaluate("location.href != 'about:blank' && document.readyState") == "complete"
    });
    assert_eq!((browser.evaluate("typeof term"), server.processes()), ("undefined".into(), 2));

    // The same script gets in from the deck's own page, and not from one that has only another name.
    let connect = format!(
        "new Promise(done => Object.assign(new WebSocket('{}ws', 'tty'), {{onopen: () => done('open'), onerror: () => done('refused')}}))",
        server.address(&server.password).replace("http", "ws")
    );
    browser.open(&server.address(&server.password));
    browser.wait_for("Overview");
    assert_eq!(browser.evaluate(&connect), "open");
    browser.open(&format!("http://{}/", other_site()));
    wait_until("the other site", || browser.evaluate("document.title") == "other");
    assert_eq!(browser.evaluate(&connect), "refused");
}

/// Serves an empty page on another port of loopback, and returns its address.
fn other_site() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let page = b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<title>other</title>";
                std::io::Write::write_all(&mut &stream, page)
            });
        }
    });
    address
}

#[test]
fn the_deck_works_in_a_tab_and_ends_with_it() {
    let Some(mut server) = Server::start(&[]) else { return };
    let mut browser = server.visit();
    write_lead(&server.rig, "A second title, é");
    browser.wait_for("A second title");

    let before = browser.evaluate("term.cols").as_u64().unwrap() as usize;
    browser.resize(1700, 900);
    wait_until("a wider deck", || {
        browser.screen().lines().any(|it| it.trim_end().chars().count() > before + 40)
    });

    browser.press("y");
    wait_until("the copy", || browser.clipboard().contains("A second title, é"));

    browser.press("r");
    browser.wait_for("controls pass");
    browser.press("\r");
    browser.wait_for("attacked");
    browser.wait_for("It has ended.");
    assert!(browser.clipboard().contains("A second title"));

    assert_eq!(server.processes(), 3);
    browser.close_tab();
    wait_until("the deck's end", || server.processes() == 2);

    browser.open(&server.address(&server.password));
    browser.wait_for("Overview");
    browser.press("4X");
    wait_until("the decision", || server.decisions()[0]["state"] == "refuted");
    server.process.kill().unwrap();
    wait_until("the end of ttyd and the deck", || server.processes() == 0);
}

#[test]
fn a_read_only_deck_decides_edits_and_launches_nothing() {
    let Some(server) = Server::start(&["--read-only"]) else { return };
    let mut browser = server.visit();
    browser.press("X");
    browser.wait_for("the deck is read-only");
    browser.press("NerwPy");
    wait_until("the copy", || browser.clipboard().contains("A first title"));
    assert!(!browser.screen().contains("controls pass"));
    assert_eq!(server.decisions(), json!([]));
    assert!(!server.rig.home.path.join("edited").exists());
}

#[test]
fn without_ttyd_it_says_how_to_install_it() {
    let rig = Rig::bare();
    rig::assert_ends(
        &Outcome::of(rig.auditdeck().arg("--web").env("PATH", &rig.programs.path)),
        2,
        "apt install ttyd",
    );
}
