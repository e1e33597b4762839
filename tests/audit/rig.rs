//! An operator's home with a target and the skill, a real agent, and the mock model, where loopback is the only network.

use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal};
use rustix::thread::UnshareFlags;
use serde_json::{Value, json};

use crate::common::{BINARY, Home, Outcome, bubblewrap_starts, skip, wait_until};

pub const KEY: &str = "made-up-key-4f9a1c77e2";
pub const UPSTREAM: &str = "http://127.0.0.1:8399";

/// How each of auditdeck's messages to the agent is known to the mock.
pub const REQUEST: &str = "Run a full audit";
pub const CARRY_ON: &str = "Carry on with the work.";
pub const FINISH: &str = "Stop hunting now";
pub const CAP_RAISED: &str = "has raised the budget";

/// Where `.ci/agents-setup` installs them.
const DEFAULT_PROGRAMS: &str = "/opt/auditdeck-test-agents";
/// An id that no account has.
const ORDINARY_USER: u32 = 54321;
const APP: &str = "import os, sys\nprint('total', 4000 + 900 * int(sys.argv[1]), 'in', os.getcwd())\n";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

pub struct Rig {
    pub agent: Agent,
    pub user: User,
    pub home: Home,
    /// At the front of `PATH`, and open to everyone.
    pub tools: Home,
    pub target: PathBuf,
    /// What `--program` names.
    pub program: PathBuf,
    mock: RefCell<Option<Child>>,
}

/// Gives this thread, and so all that it starts, a network with only loopback and mounts of its own.
#[expect(unsafe_code, reason = "unshare")]
fn isolate() -> bool {
    // SAFETY: none of these flags touches the table of descriptors.
    let unshared = unsafe {
        rustix::thread::unshare_unsafe(UnshareFlags::NEWNET | UnshareFlags::NEWNS | UnshareFlags::FS)
    };
    let set_up = "mount --make-rprivate / && busybox ip link set lo up";
    unshared.is_ok()
        && Command::new("sh").args(["-c", set_up]).status().is_ok_and(|it| it.success())
        && bubblewrap_starts()
}

impl Rig {
    /// `None`, having said why, where the agent cannot be run.
    pub fn new(agent: Agent, user: User) -> Option<Self> {
        let folder = std::env::var_os("AUDITDECK_TEST_AGENTS").map_or(DEFAULT_PROGRAMS.into(), PathBuf::from);
        if !folder.join("installed").is_file() {
            skip(&format!("it needs Claude Code and Codex in {}; see .ci/agents-setup", folder.display()));
            return None;
        }
        if !isolate() {
            skip("it needs root, busybox and bubblewrap, for a network of its own; see .ci/sandbox-setup");
            return None;
        }
        let (home, tools) = (Home::new(), Home::new());
        fs::set_permissions(&tools.path, Permissions::from_mode(0o755)).unwrap();
        let (program, directory) = match agent {
            Agent::Claude => ("claude_agent_sdk/_bundled/claude", ".claude"),
            Agent::Codex => ("codex_cli_bin/bin/codex", ".codex"),
        };
        let skill = "---\nname: security-audit\ndescription: A stand-in.\n---\nOUR-SKILL\n";
        home.write(format!("{directory}/skills/security-audit/SKILL.md"), skill);
        let target = home.write("my shop/app.py", APP).parent().unwrap().to_owned();
        // An ordinary user may not be able to reach the build directory.
        let binary = tools.write("auditdeck", "");
        assert!(Command::new("mount").arg("--bind").arg(BINARY).arg(binary).status().unwrap().success());
        if user == User::Ordinary {
            home.write(".config/auditdeck/sandbox.toml", "allow_weaker_limits = true\n");
        }
        let program = folder.join("packages").join(program);
        Some(Self { agent, user, home, tools, target, program, mock: RefCell::default() })
    }

    /// A bash script stands in for the agent, where what a real one does makes no difference.
    pub fn scripted(user: User, script: &str) -> Option<Self> {
        let mut rig = Self::new(Agent::Claude, user)?;
        rig.program = rig.script("agent", script);
        Some(rig)
    }

    /// Another process writes it, so that no thread of ours holds it open while it is run.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let source = self.tools.write(format!("{name}.source"), format!("#!/bin/bash\n{body}\n"));
        let script = self.tools.path.join(name);
        assert!(Command::new("install").arg(source).arg(&script).status().unwrap().success());
        script
    }

    pub fn run_directory(&self, number: u32) -> PathBuf {
        self.home.runs(&format!("my shop/run-{number}"))
    }

    /// A file of the first run, or nothing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.run_directory(1).join(name)).unwrap_or_default()
    }

    pub fn key_variable(&self) -> &'static str {
        if self.agent == Agent::Claude { "ANTHROPIC_API_KEY" } else { "OPENAI_API_KEY" }
    }

    pub fn auditdeck(&self, arguments: &[&str]) -> Command {
        let mut command = self.home.program(self.tools.path.join("auditdeck"));
        command.args(arguments).env(self.key_variable(), KEY);
        command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", self.tools.path.display()));
        if self.user == User::Ordinary {
            let owner = format!("{ORDINARY_USER}:{ORDINARY_USER}");
            Command::new("chown").args(["-Rf", "--from=0", &owner]).arg(&self.home.path).status().unwrap();
            command.uid(ORDINARY_USER).gid(ORDINARY_USER);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.auditdeck(arguments))
    }

    /// `subcommand` with the flags that name the agent and the mock, and then `flags`.
    pub fn with_agent(&self, subcommand: &str, flags: &[&str]) -> Command {
        let agent = if self.agent == Agent::Claude { "claude" } else { "codex" };
        let mut command =
            self.auditdeck(&[subcommand, "--agent", agent, "--upstream", UPSTREAM, "--program"]);
        command.arg(&self.program).args(flags);
        command
    }

    pub fn audit_command(&self, flags: &[&str]) -> Command {
        let mut command = self.with_agent("audit", flags);
        command.arg(&self.target);
        command
    }

    /// Runs `audit --yes`, which must exit with `code`.
    #[track_caller]
    pub fn audit(&self, flags: &[&str], code: i32) -> Outcome {
        let outcome = Outcome::of(self.audit_command(flags).arg("--yes"));
        assert_eq!(outcome.code, Some(code), "{outcome:#?}");
        outcome
    }

    /// Resumes the latest audit, which must then end complete.
    #[track_caller]
    pub fn resume_to_the_end(&self, flags: &[&str]) -> Value {
        let outcome = self.run(&[&["audit", "resume", "--wait"], flags].concat());
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
        self.assert_state("complete", "")
    }

    /// Null while there is no audit.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["audit", "status", "--json"]).stdout).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_state(&self, state: &str, reason: &str) -> Value {
        let status = self.status();
        assert!(
            status["state"] == state && status["reason"].as_str().unwrap_or("").contains(reason),
            "{status:#}"
        );
        status
    }

    /// Waits until there is no supervisor.
    #[track_caller]
    pub fn wait_for_end(&self, state: &str, reason: &str) -> Value {
        wait_until("the audit to end", || self.status()["pid"].is_null());
        self.assert_state(state, reason)
    }

    pub fn supervisor(&self) -> u32 {
        self.status()["pid"].as_u64().unwrap() as u32
    }

    /// Starts the mock model anew with `script`. Its log goes on.
    pub fn play(&self, script: &Value) {
        self.stop_mock();
        let mock = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/mock-model");
        let (script, bodies) =
            (self.tools.write("script.json", script.to_string()), self.tools.path.join("bodies"));
        fs::create_dir_all(&bodies).unwrap();
        let mut command = self.tools.program("/usr/bin/python3");
        command.arg(mock).arg(script).args(["--log", "mock.log", "--bodies"]).arg(bodies);
        *self.mock.borrow_mut() = Some(command.spawn().unwrap());
        wait_until("the mock to listen", || std::net::TcpStream::connect("127.0.0.1:8399").is_ok());
    }

    pub fn stop_mock(&self) {
        if let Some(mut mock) = self.mock.take() {
            mock.kill().and_then(|()| mock.wait()).unwrap();
        }
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.tools.path.join("mock.log")).unwrap_or_default();
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The marker of each request so far, without repeats in a row.
    pub fn markers(&self) -> Vec<String> {
        let requests = self.requests();
        let mut markers: Vec<_> =
            requests.iter().filter_map(|it| it["marker"].as_str().map(String::from)).collect();
        markers.dedup();
        markers
    }

    /// Whether any request so far held `text`.
    pub fn model_has_seen(&self, text: &str) -> bool {
        holds(&self.tools.path.join("bodies"), text)
    }

    /// The sum of what the mock has served so far, in the shape of `tokens`.
    pub fn served(&self) -> Value {
        let requests = self.requests();
        let sum = |kind| requests.iter().filter_map(|it| it["usage"][kind].as_u64()).sum::<u64>();
        Value::from_iter(
            ["input", "output", "cache_write", "cache_read"].map(|kind| (kind, json!(sum(kind)))),
        )
    }

    /// A reply that the mock gives only after [`Self::open_gate`].
    pub fn gated(&self, mut reply: Value) -> Value {
        reply["wait_for"] = json!(self.tools.path.join("gate"));
        reply
    }

    /// Makes Codex wait for a slow command, as Claude Code does anyway.
    pub fn patient(&self, mut reply: Value) -> Value {
        if self.agent == Agent::Codex {
            reply["calls"][0]["input"] = json!({"yield_time_ms": 30_000});
        }
        reply
    }

    pub fn open_gate(&self) {
        self.tools.write("gate", "");
    }

    /// The private home of the only audit.
    pub fn private_home(&self) -> PathBuf {
        let mut audits = fs::read_dir(self.home.path.join(".local/share/auditdeck/audits")).unwrap();
        audits.next().unwrap().unwrap().path().join("home")
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        for run in (1..4).map(|number| self.run_directory(number)).filter(|run| run.exists()) {
            let outcome = Outcome::of(self.auditdeck(&["audit", "stop"]).arg(run));
            if std::thread::panicking() {
                eprintln!("{}{}", outcome.stdout, outcome.stderr);
            }
        }
        self.stop_mock();
        let _ = Command::new("umount").arg("--lazy").arg(self.tools.path.join("auditdeck")).status();
    }
}

/// A reply that runs a shell line, and uses `input` tokens and a few of each other kind.
pub fn shell(command: &str, input: u64) -> Value {
    let usage = json!({"input": input, "output": 5, "cache_write": 3, "cache_read": 2});
    json!({"calls": [{"shell": command}], "usage": usage})
}

pub fn says(text: &str) -> Value {
    json!({"text": text, "usage": {"input": 4, "output": 6}})
}

/// A shell line that gives the run a status and a report.
pub fn write_status(status: &str) -> String {
    format!(
        r#"echo '{{"repo": "shop", "run_status": "{status}"}}' > "$AUDITDECK_RUN/run-metadata.json"; echo '# Report' > "$AUDITDECK_RUN/REPORT.md""#
    )
}

/// The replies that complete a run.
pub fn completion() -> Value {
    json!([shell(&write_status("complete"), 10), says("All done.")])
}

/// Whether any regular file below `directory` holds `text`.
pub fn holds(directory: &Path, text: &str) -> bool {
    let status =
        Command::new("grep").args(["-rqF", "-D", "skip", "--", text]).arg(directory).status().unwrap();
    assert!(status.code() < Some(2));
    status.success()
}

/// A process and everything below it, parents first.
pub fn process_tree(top: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{top}/task")).into_iter().flatten().flatten();
    let children: String = threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
    [top]
        .into_iter()
        .chain(children.split_whitespace().flat_map(|it| process_tree(it.parse().unwrap())))
        .collect()
}

pub fn command_line(process: u32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default())
        .replace('\0', " ")
}

pub fn signal(process: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(process as i32).unwrap(), signal);
}

#[track_caller]
pub fn wait_until_gone(processes: &[u32]) {
    wait_until("every process to end", || processes.iter().all(|it| command_line(*it).is_empty()));
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}
