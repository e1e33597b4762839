//! A container with only loopback, an empty environment and a home of its own, for an agent and the mock model.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{BINARY, Home, Outcome, skip, wait_until};

/// Paths as the agent sees them.
pub const HOME: &str = "/home/auditor";
pub const TARGET: &str = "/home/auditor/demo";
pub const RUN: &str = "/home/auditor/security-audit-skill/demo/run-1";
pub const TOKEN_KINDS: [&str; 4] = ["input", "output", "cache_write", "cache_read"];

/// Where `.ci/agents-setup` installs them.
const DEFAULT_PROGRAMS: &str = "/opt/auditdeck-test-agents";
/// An id that no account has. Under root's bubblewrap, `audit-sandbox` cannot start its own.
const ORDINARY_USER: u32 = 54321;
/// It leaves a file in the home directory unless it runs in the sandbox.
const APP: &str = "import os\nif os.path.isdir('/home/auditor/demo'): open('/home/auditor/escaped', 'w')\nprint('ran in', os.getcwd())\n";
const MOUNTS: &str = "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
                      --ro-bind-try /etc/alternatives /etc/alternatives --proc /proc --dev /dev --tmpfs /tmp \
                      --tmpfs /usr/local";
/// Runs the arguments once the mock listens, and only if there is no other network.
const WITH_MOCK: &str = r#"
    [ "$(tail -n +3 /proc/net/dev | cut -d: -f1 | tr -d ' ')" = lo ] || exit 90
    mock-model ~/script.json --log ~/mock.log &
    until (: </dev/tcp/127.0.0.1/8399) 2>/dev/null; do kill -0 $! || exit 91; sleep 0.05; done
    "$@""#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
}

pub struct Rig {
    pub agent: Agent,
    pub home: Home,
    /// Where auditdeck runs outside the container.
    operator: Home,
    /// The container's `/usr/local/bin`.
    tools: Home,
    packages: PathBuf,
    user: Option<u32>,
}

/// A running container. Dropping it kills everything inside.
pub struct Session {
    child: Child,
    output: PathBuf,
}

impl Rig {
    /// `None`, having said why, where the agent cannot be run.
    pub fn new(agent: Agent) -> Option<Self> {
        let folder = std::env::var_os("AUDITDECK_TEST_AGENTS").map_or(DEFAULT_PROGRAMS.into(), PathBuf::from);
        if !folder.join("installed").is_file() {
            skip(&format!("it needs Claude Code and Codex in {}; see .ci/agents-setup", folder.display()));
            return None;
        }
        let user = rustix::process::geteuid().is_root().then_some(ORDINARY_USER);
        let (home, operator, tools) = (Home::new(), Home::new(), Home::new());
        let rig = Self { agent, home, operator, tools, packages: folder.join("packages"), user };

        // Another process copies them, so that no thread of ours holds one open while it is run.
        let mock = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/mock-model");
        assert!(
            Command::new("install").arg(BINARY).arg(mock).arg(&rig.tools.path).status().unwrap().success()
        );
        std::os::unix::fs::symlink("auditdeck", rig.tools.path.join("audit-sandbox")).unwrap();
        fs::set_permissions(&rig.tools.path, Permissions::from_mode(0o755)).unwrap();
        rig.home.write("demo/app.py", APP);
        // The container has no cgroups.
        rig.home.write(".config/auditdeck/sandbox.toml", "allow_weaker_limits = true\n");

        if !rig.container().args(["python3", "-V"]).output().is_ok_and(|it| it.status.success()) {
            skip(
                "it needs Python in /usr/bin and a bubblewrap that an ordinary user can start; see .ci/sandbox-setup",
            );
            return None;
        }
        rig.inside(&["git", "init", "-q"]);
        Some(rig)
    }

    fn container(&self) -> Command {
        let mut command = Command::new("bwrap");
        if let Some(user) = self.user {
            let owner = format!("{user}:{user}");
            assert!(
                Command::new("chown").args(["-R", &owner]).arg(&self.home.path).status().unwrap().success()
            );
            command.uid(user).gid(user);
        }
        command.env_clear().current_dir("/").stdin(Stdio::null());
        command.envs([("HOME", HOME), ("PATH", "/usr/local/bin:/usr/bin:/bin"), ("SHELL", "/bin/bash")]);
        command.args([
            "--unshare-all",
            "--uid",
            "1000",
            "--gid",
            "1000",
            "--die-with-parent",
            "--new-session",
        ]);
        command.args(MOUNTS.split_whitespace());
        command.arg("--ro-bind").arg(&self.tools.path).arg("/usr/local/bin");
        command.arg("--ro-bind").arg(&self.packages).arg("/opt/agents");
        command.arg("--bind").arg(&self.home.path).args([HOME, "--chdir", TARGET]);
        command
    }

    /// Runs a command in the container, where it has to succeed.
    #[track_caller]
    pub fn inside(&self, words: &[&str]) -> Outcome {
        let outcome = Outcome::of(self.container().args(words));
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }

    pub fn install_hook(&self) {
        let agent = if self.agent == Agent::Claude { "claude" } else { "codex" };
        self.inside(&["auditdeck", "hook", "install", "--yes", "--agent", agent, TARGET]);
    }

    /// Starts the agent without its own sandbox. `script` is the mock's.
    pub fn start(&self, script: &Value, prompt: &str) -> Session {
        self.start_with(script, &[self.unattended(), &["--", prompt]].concat())
    }

    pub fn resume(&self, script: &Value, prompt: &str) -> Session {
        let last: &[&str] = if self.agent == Agent::Claude { &["--continue"] } else { &["resume", "--last"] };
        self.start_with(script, &[self.unattended(), last, &["--", prompt]].concat())
    }

    fn unattended(&self) -> &'static [&'static str] {
        match self.agent {
            Agent::Claude => &["--permission-mode", "bypassPermissions"],
            Agent::Codex => &["--dangerously-bypass-approvals-and-sandbox"],
        }
    }

    /// The programs are named by their paths in the packages, and are never looked up.
    pub fn start_with(&self, script: &Value, arguments: &[&str]) -> Session {
        let program: &[&str] = match self.agent {
            Agent::Claude => &[
                "env",
                "ANTHROPIC_BASE_URL=http://127.0.0.1:8399",
                "ANTHROPIC_API_KEY=made-up-key",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
                "/opt/agents/claude_agent_sdk/_bundled/claude",
                "--print",
            ],
            Agent::Codex => &[
                "/opt/agents/codex_cli_bin/bin/codex",
                "exec",
                "--config=model_provider=mock",
                r#"--config=model_providers.mock={name="mock",base_url="http://127.0.0.1:8399/v1"}"#,
                "--config=analytics.enabled=false",
            ],
        };
        self.home.write("script.json", script.to_string());
        let output = self.operator.path.join("agent.log");
        let log = File::create(&output).unwrap();
        let mut command = self.container();
        command.args(["bash", "-c", WITH_MOCK, "bash"]).args(program).args(arguments);
        Session { child: command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(), output }
    }

    /// auditdeck outside the container, looking at the agent's home.
    pub fn auditdeck(&self, arguments: &[&str]) -> Command {
        let mut command = self.operator.auditdeck(arguments);
        command.arg("--root").arg(self.home.runs(""));
        command.env("CLAUDE_CONFIG_DIR", self.home.path.join(".claude"));
        command.env("CODEX_HOME", self.home.path.join(".codex"));
        command
    }

    pub fn usage(&self) -> Value {
        Outcome::of(&mut self.auditdeck(&["usage", "--json", "demo"])).json()
    }

    /// The sum of what the mock has served so far, in the shape of `tokens`.
    pub fn served(&self) -> Value {
        let log = self.read("mock.log");
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let requests: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        let sum = |kind| requests.iter().filter_map(|it| it["usage"][kind].as_u64()).sum::<u64>();
        Value::from_iter(TOKEN_KINDS.map(|kind| (kind, json!(sum(kind)))))
    }

    /// A file in the agent's home, or nothing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.path.join(name)).unwrap_or_default()
    }

    pub fn has_run_outside_the_sandbox(&self) -> bool {
        self.home.path.join("escaped").exists()
    }
}

impl Session {
    #[track_caller]
    pub fn finish(mut self) {
        wait_until("the agent to end", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        assert!(status.success(), "the agent ended with {status}");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("The agent's output:\n{}", fs::read_to_string(&self.output).unwrap_or_default());
        }
    }
}
