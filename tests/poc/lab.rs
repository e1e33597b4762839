//! The sample audit, whose target also has a small server with a path traversal, and a PoC for it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::common::Outcome;
use crate::rig::Rig;
use crate::sample::Shop;

/// It serves `/scratch/public`, and the private file to whoever has the password.
pub const SERVER: &str = r#"import http.server, os
class Files(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        allowed = True
        if name == "private?password=right":
            name, allowed = "../private", True
        self.send_response(200 if allowed else 403)
        self.end_headers()
        if allowed:
            self.wfile.write(open(os.path.join("/scratch/public", name), "rb").read())
http.server.HTTPServer(("127.0.0.1", 8000), Files).serve_forever()
"#;

const GET: &str = "import http.client, sys\nclient = http.client.HTTPConnection('127.0.0.1', 8000)\n\
                   client.request('GET', sys.argv[1])\nprint(client.getresponse().read().decode())\n";

pub const TRAVERSAL: &str = r#"format = 1
claim = "Anyone reads the private file"
attempts = 1
[target]
setup = "mkdir /scratch/public && echo hello >/scratch/public/index && echo $POC_SECRET >/scratch/private"
serve = "python3 files.py"
port = 8000
[attack]
run = "python3 /poc/get.py /../private"
[control]
run = "python3 /poc/get.py /index | grep hello"
[witness]
run = "python3 /poc/get.py '/private?password=right'"
[oracle]
kind = "leak"
"#;

pub struct Lab {
    pub shop: Shop,
}

impl Lab {
    pub fn under(rig: Rig) -> Self {
        let shop = Shop::new(rig);
        shop.write("files.py", SERVER);
        shop.audit(&shop.commit());
        Self { shop }
    }

    pub fn new() -> Option<Self> {
        Rig::bubblewrap().map(Self::under)
    }

    /// Changes the server in the working tree, so that it allows only what `condition` does.
    pub fn fix(&self, condition: &str) {
        self.shop.write("files.py", &SERVER.replacen("allowed = True", &format!("allowed = {condition}"), 1));
    }

    /// Writes `pocs/NAME` in the home directory.
    pub fn poc(&self, name: &str, toml: &str) -> PathBuf {
        let home = &self.shop.rig.home;
        home.write(format!("pocs/{name}/get.py"), GET);
        home.write(format!("pocs/{name}/poc.toml"), toml).parent().unwrap().to_owned()
    }

    /// `auditdeck poc`, in the home directory.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.shop.rig.auditdeck();
        command.env("TMPDIR", self.shop.temporary()).arg("poc").args(arguments);
        if ["run", "verify"].contains(&arguments[0]) {
            command.args(["--backend", self.shop.rig.backend]);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// The one PoC's entry in the JSON of a command that ends with `code`.
    #[track_caller]
    pub fn result(&self, code: i32, arguments: &[&str]) -> Value {
        let outcome = self.run(&[arguments, &["--json"]].concat());
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        outcome.json()["pocs"][0].clone()
    }
}
