//! The sandboxes of a proof of concept, through `poc run`, real bubblewrap and real Docker.

#![cfg(target_os = "linux")]
// A failed unwrap is a failed test, in helpers too.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
// The sandbox's own tests use the rest of it.
#[allow(dead_code)]
#[macro_use]
#[path = "../sandbox/rig.rs"]
mod rig;

mod building;
mod endings;
mod isolation;
mod lifetime;
#[path = "../sandbox/store.rs"]
mod store;

use std::process::Command;

use serde_json::Value;

use crate::common::Outcome;
use crate::rig::Rig;

/// Serves `app.answer(connection)` on port 8000, a thread for each connection that sends something.
const SERVER: &str = "import os, socket, sys, threading, app
host = sys.argv[1] if sys.argv[1:] else '127.0.0.1'
server = socket.create_server((host, 8000), family=socket.AF_INET6 if ':' in host else socket.AF_INET, backlog=200)
def serve(peer):
    with peer:
        if peer.recv(1, socket.MSG_PEEK):
            app.answer(peer)
while True:
    threading.Thread(target=serve, args=(server.accept()[0],)).start()
";

/// Sends its argument, and prints the answer.
const CLIENT: &str = "import os, socket, sys
peer = socket.create_connection(('127.0.0.1', int(os.environ['POC_PORT'])))
peer.sendall(sys.argv[1].encode())
print(peer.makefile().read())
";

/// Gives the secret to whoever asks for it.
const LEAKING_APP: &str = "import os
def answer(peer):
    peer.sendall(os.environ['POC_SECRET'].encode() if peer.recv(99) == b'secret' else b'hello')
";

const SERVE: &str = "serve = 'python3 server.py'\nport = 8000";
const ASK: &str = "python3 /poc/client.py";

/// One attempt of a PoC, against a target that has [`SERVER`].
struct Poc<'a> {
    target: &'a str,
    attack: &'a str,
    control: &'a str,
    oracle: &'a str,
}

impl Poc<'_> {
    fn command(&self, rig: &Rig, flags: &[&str]) -> Command {
        let Self { target, attack, control, oracle } = self;
        let toml = format!(
            "format = 1\nclaim = 'A claim'\nattempts = 1\n[target]\n{target}\n[attack]\nrun = '''{attack}\n'''\n\
             [control]\nrun = '''{control}\n'''\n[oracle]\n{oracle}\n"
        );
        rig.home.write("poc/poc.toml", toml);
        rig.home.write("poc/client.py", CLIENT);
        rig.home.write("project/server.py", SERVER);
        std::fs::create_dir_all(rig.home.path.join("tmp")).unwrap();
        rig.hand_over_home();
        let mut command = rig.auditdeck();
        command.args(["poc", "run", "--json", "--backend", rig.backend, "--target", "project"]).args(flags);
        command.arg("poc").env("TMPDIR", rig.home.path.join("tmp"));
        command
    }

    #[track_caller]
    fn expect(&self, rig: &Rig, flags: &[&str], verdict: &str) -> Value {
        let outcome = Outcome::of(&mut self.command(rig, flags));
        let result = outcome.json()["pocs"][0].take();
        assert_eq!(result["verdict"], verdict, "{result:#}\n{}", outcome.stderr);
        result
    }
}

#[track_caller]
fn assert_has(result: &Value, field: &str, text: &str) {
    assert!(result[field].as_str().unwrap().contains(text), "no {text:?} in the {field} of {result:#}");
}
