//! The sample audit, with its target as a git repository whose HEAD is the audited commit.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::common::Outcome;
use crate::rig::Rig;

pub const FINDING: &str = "orders/search/tenant-id-from-body";

pub struct Shop {
    pub rig: Rig,
}

impl Shop {
    pub fn new(rig: Rig) -> Self {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/runs/shop");
        let shop = Self { rig };
        for (from, to) in [("target/.", shop.rig.target.clone()), ("run-1/.", shop.run_folder())] {
            fs::create_dir_all(&to).unwrap();
            assert!(Command::new("cp").arg("-R").arg(sample.join(from)).arg(to).status().unwrap().success());
        }
        fs::create_dir(shop.temporary()).unwrap();
        shop.rig.hand_over_home();
        shop.git(&["init", "-q"]);
        shop.audit(&shop.commit());
        shop
    }

    fn run_folder(&self) -> PathBuf {
        self.rig.home.path.join("security-audit-skill/shop/run-1")
    }

    pub fn temporary(&self) -> PathBuf {
        self.rig.home.path.join("tmp")
    }

    pub fn audit(&self, commit: &str) {
        self.audit_of(&self.rig.target, commit);
    }

    pub fn audit_of(&self, target: &Path, commit: &str) {
        let metadata = json!({"repo": "shop", "target": target, "source_ref": {"commit": commit}});
        fs::write(self.run_folder().join("run-metadata.json"), metadata.to_string()).unwrap();
    }

    pub fn write(&self, name: &str, content: &str) {
        self.rig.home.write(self.rig.target.join(name), content);
    }

    pub fn commit(&self) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-qm", "A change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_reading(arguments, b"")
    }

    pub fn git_reading(&self, arguments: &[&str], input: &[u8]) -> String {
        let mut git = self.rig.program("git");
        git.stderr(Stdio::piped());
        git.args(["-c", "user.name=tester", "-c", "user.email=tester@example.invalid"]).args(arguments);
        let mut git =
            git.current_dir(&self.rig.target).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(input).unwrap();
        let output = git.wait_with_output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.rig.auditdeck();
        command.args(arguments).env("TMPDIR", self.temporary());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn repro_command(&self, flags: &[&str], script: &str) -> Command {
        self.command(
            &[&["repro", FINDING, "--backend", self.rig.backend], flags, &["--", "sh", "-c", script]]
                .concat(),
        )
    }

    pub fn repro(&self, flags: &[&str], script: &str) -> Outcome {
        Outcome::of(&mut self.repro_command(flags, script))
    }

    pub fn shown(&self, outcome: &Outcome) -> Value {
        self.run(&["receipts", "show", "--json", id_in(outcome)]).json()
    }

    pub fn listed(&self) -> Vec<Value> {
        self.run(&["receipts", "list", "--json"]).json()["receipts"].as_array().unwrap().clone()
    }
}

#[track_caller]
pub fn id_in(outcome: &Outcome) -> &str {
    outcome.stderr.split_once(" STATE --receipt ").unwrap_or_else(|| panic!("{outcome:?}")).1.trim()
}
