//! What the tests of the real binary share.

// Each test program uses its own part of this module, and a failed unwrap is a failed test.
#![allow(dead_code, clippy::unwrap_used)]

pub mod browser;
pub mod pty;
mod skipped;
pub mod ssh;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

#[allow(unused_imports)]
pub use skipped::skip;

pub const BINARY: &str = env!("CARGO_BIN_EXE_auditdeck");

/// Only a hung test waits this long; no test asserts on speed.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Bubblewrap's flags for the system's programs. Binding `/` fails whenever Docker unmounts something at that moment.
pub fn system_mounts() -> impl Iterator<Item = &'static str> {
    ["/usr", "/bin", "/lib", "/lib64"].into_iter().flat_map(|path| ["--ro-bind-try", path, path])
}

pub fn bubblewrap_starts() -> bool {
    let output = Command::new("bwrap").arg("--unshare-all").args(system_mounts()).arg("true").output();
    output.is_ok_and(|output| output.status.success())
}

/// A temporary home directory, and commands that see nothing of the real one.
pub struct Home {
    _folder: tempfile::TempDir,
    pub path: PathBuf,
}

/// What a finished command left behind.
#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.path).env("HOME", &self.path);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.envs([("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("TZ", "UTC"), ("USER", "tester")]);
        command
    }

    pub fn auditdeck(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.auditdeck(arguments))
    }

    /// Writes a file below the home directory, making its directories.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

impl Home {
    /// With these sample repositories under the default root.
    pub fn with(samples: &[&str]) -> Self {
        let home = Self::new();
        fs::create_dir(home.runs("")).unwrap();
        for sample in samples {
            assert!(
                Command::new("cp")
                    .arg("-R")
                    .arg(fixture("runs").join(sample))
                    .arg(home.runs(""))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        home
    }

    /// A path below the default root.
    pub fn runs(&self, relative: &str) -> PathBuf {
        self.path.join("security-audit-skill").join(relative)
    }

    /// Runs a command that has to succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Outcome {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        use std::os::unix::fs::PermissionsExt;
        let path = self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }
}
