//! A home, a target and a backend to run things in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::common::{BINARY, Home, Outcome, bubblewrap_starts, skip};

pub const IMAGE: &str = "auditdeck-test:debian";
pub const BUSYBOX_IMAGE: &str = "auditdeck-test:busybox";

/// An id that no account has.
pub const ORDINARY_USER: u32 = 54321;

/// Makes a test for each engine out of a function that takes a [`Rig`].
macro_rules! under_both_engines {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn bubblewrap() {
                crate::rig::Rig::bubblewrap().map(super::$test);
            }

            #[test]
            fn docker() {
                crate::rig::Rig::docker().map(super::$test);
            }
        }
    )*};
}

/// Makes a test for each way in which `/src` can be made of layers.
#[allow(unused_macros)]
macro_rules! for_each_tree {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn overlay() {
                crate::rig::Rig::bubblewrap().map(super::$test);
            }

            #[test]
            fn ordinary_users_overlay() {
                crate::rig::Rig::ordinary_user_with_consent().map(super::$test);
            }

            #[test]
            fn copy() {
                crate::rig::Rig::copying().map(super::$test);
            }

            #[test]
            fn docker() {
                crate::rig::Rig::docker().map(super::$test);
            }
        }
    )*};
}

pub struct Rig {
    pub home: Home,
    pub target: PathBuf,
    pub backend: &'static str,
    pub image: &'static str,
    /// A directory at the front of `PATH`, which everyone may enter.
    pub programs: Home,
    user: Option<u32>,
    may_overlay: bool,
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn gets_cgroups() -> bool {
    let user = rustix::process::geteuid().as_raw();
    let manager = format!("/sys/fs/cgroup/user.slice/user-{user}.slice/user@{user}.service");
    let delegated = fs::read_to_string(manager + "/cgroup.controllers").unwrap_or_default();
    is_root()
        || ["cpu", "memory", "pids"].iter().all(|name| delegated.split_whitespace().any(|it| it == *name))
}

/// Whether the test may go on, having said why not.
pub fn need(holds: bool, what: &str) -> Option<()> {
    if !holds {
        skip(&format!("it needs {what}"));
    }
    holds.then_some(())
}

fn succeeds(program: &str, arguments: &[&str]) -> bool {
    let status = Command::new(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

impl Rig {
    /// For what is refused before any backend starts.
    pub fn bare() -> Self {
        let (home, programs) = (Home::new(), Home::new());
        let target = home.write("project/README", "a small target\n").parent().unwrap().to_owned();
        set_mode(&home.path, 0o700);
        set_mode(&programs.path, 0o755);
        Self { home, target, backend: "bubblewrap", image: IMAGE, programs, user: None, may_overlay: true }
    }

    pub fn bubblewrap() -> Option<Self> {
        need(bubblewrap_starts(), "a bubblewrap that can start; see .ci/sandbox-setup")?;
        let rig = Self::bare();
        if !gets_cgroups() {
            rig.configure("allow_weaker_limits = true\n");
        }
        Some(rig)
    }

    pub fn docker() -> Option<Self> {
        let works = succeeds("docker", &["image", "inspect", IMAGE, BUSYBOX_IMAGE]);
        need(works, "Docker and the images that .ci/sandbox-setup imports")?;
        Some(Self { backend: "docker", ..Self::bare() })
    }

    /// Bubblewrap for a user who has neither root nor a cgroup to write to.
    pub fn ordinary_user() -> Option<Self> {
        need(is_root(), "root, to become another user")?;
        let rig = Self { user: Some(ORDINARY_USER), ..Self::bubblewrap()? };
        // Another process copies it, so that no thread of ours holds it open while it is run.
        assert!(succeeds("install", &[BINARY, rig.programs.path.to_str().unwrap()]));
        rig.hand_over_home();
        Some(rig)
    }

    pub fn ordinary_user_with_consent() -> Option<Self> {
        let rig = Self::ordinary_user()?;
        rig.configure("allow_weaker_limits = true\n");
        Some(rig)
    }

    /// Bubblewrap with overlays turned off.
    pub fn copying() -> Option<Self> {
        let rig = Self { may_overlay: false, ..Self::bubblewrap()? };
        rig.configure(format!("overlayfs = false\nallow_weaker_limits = {}\n", !gets_cgroups()));
        Some(rig)
    }

    /// What a proof calls a `/src` that is made of layers.
    pub fn tree(&self) -> &'static str {
        let restriction = fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        let may_mount = (is_root() && self.user.is_none()) || !restriction.is_ok_and(|it| it.trim() == "1");
        if self.backend == "bubblewrap" && self.may_overlay && may_mount { "overlay" } else { "copy" }
    }

    /// Every path of the target, with what any write to it would change.
    pub fn snapshot(&self) -> String {
        Outcome::of(Command::new("find").arg(&self.target).args(["-printf", "%p %m %U %s %T@ %C@\\n"])).stdout
    }

    /// Gives the ordinary user, if there is one, what the test has written in the home so far.
    pub fn hand_over_home(&self) {
        if let Some(user) = self.user {
            assert!(succeeds(
                "chown",
                &["-R", "--from=0", &format!("{user}:{user}"), self.home.path.to_str().unwrap()]
            ));
        }
    }

    /// Limits need a cgroup, which under bubblewrap takes root or systemd's manager for this user.
    pub fn has_cgroups(&self) -> bool {
        need(self.backend == "docker" || gets_cgroups(), "root or a systemd user session, for cgroups")
            .is_some()
    }

    pub fn configure(&self, toml: impl AsRef<[u8]>) -> PathBuf {
        self.home.write(".config/auditdeck/sandbox.toml", toml)
    }

    /// Writes a bash script that `PATH` finds first.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let source = self.programs.write(format!("{name}.source"), format!("#!/bin/bash\n{body}\n"));
        let script = self.programs.path.join(name);
        assert!(succeeds("install", &[source.to_str().unwrap(), script.to_str().unwrap()]));
        script
    }

    /// Puts a script in front of the real `program`, which first passes each argument `$a` through `case`.
    pub fn weaken(&self, program: &str, case: &str) {
        let real = Outcome::of(Command::new("sh").args(["-c", "command -v \"$0\"", program])).stdout;
        let edit = format!("for a; do shift; case $a in {case};; esac; set -- \"$@\" \"$a\"; done");
        self.script(program, &format!("{edit}\nexec {} \"$@\"", real.trim()));
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.home.program(program.as_ref());
        let path = format!("{}:{}", self.programs.path.display(), std::env::var("PATH").unwrap());
        command.env("PATH", path).env("AUDIT_IMAGE", self.image);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn auditdeck(&self) -> Command {
        self.program(self.user.map_or(BINARY.into(), |_| self.programs.path.join("auditdeck")))
    }

    pub fn sandbox(&self, verb: &str, flags: &[&str]) -> Command {
        let mut command = self.auditdeck();
        command.args(["sandbox", verb]);
        if !flags.contains(&"--wrapper") {
            command.args(["--backend", self.backend]);
        }
        command.args(flags).arg(&self.target);
        command
    }

    pub fn command(&self, flags: &[&str], words: &[&str]) -> Command {
        let mut command = self.sandbox("run", flags);
        command.arg("--").args(words);
        command
    }

    pub fn shell(&self, flags: &[&str], script: &str) -> Outcome {
        Outcome::of(&mut self.command(flags, &["sh", "-c", script]))
    }

    /// What a script prints, which must succeed.
    #[track_caller]
    pub fn says(&self, flags: &[&str], script: &str) -> String {
        let outcome = self.shell(flags, script);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome.stdout
    }

    pub fn check(&self, flags: &[&str]) -> Proof {
        let outcome = Outcome::of(&mut self.sandbox("check", &[&["--json"], flags].concat()));
        Proof { json: outcome.json(), code: outcome.code }
    }

    /// Runs `command` where the home's `etc` directory lies over `/etc`, in a mount namespace of its own.
    pub fn under_policy(&self, command: &Command) -> Outcome {
        let mut outer = self.program("unshare");
        outer.args(["--mount", "--propagation=private", "sh", "-c"]);
        outer.arg("mount -t overlay -o lowerdir=\"$HOME/etc\":/etc overlay /etc && exec \"$@\"").arg("sh");
        outer.arg(command.get_program()).args(command.get_args());
        Outcome::of(outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?)))))
    }

    pub fn drop_in(&self) -> PathBuf {
        let link = self.programs.path.join("audit-sandbox");
        let _ = std::os::unix::fs::symlink(BINARY, &link);
        link
    }
}

#[derive(Debug)]
pub struct Proof {
    pub json: Value,
    pub code: Option<i32>,
}

impl Proof {
    pub fn with_result(&self, result: &str) -> Vec<&str> {
        let controls = self.json["controls"].as_array().unwrap().iter();
        controls.filter(|it| it["result"] == result).map(|it| it["name"].as_str().unwrap()).collect()
    }

    pub fn evidence(&self, name: &str) -> &str {
        let mut controls = self.json["controls"].as_array().unwrap().iter();
        controls.find(|it| it["name"] == name).unwrap()["evidence"].as_str().unwrap()
    }

    #[track_caller]
    pub fn assert_passes(&self) {
        assert_eq!((self.code, self.with_result("pass").len()), (Some(0), 13), "{:#}", self.json);
    }
}

#[track_caller]
pub fn assert_ends(outcome: &Outcome, code: i32, message: &str) {
    assert!(
        outcome.code == Some(code) && outcome.stderr.contains(message),
        "no {code}, {message:?}: {outcome:?}"
    );
}

/// Nothing ran, and the message says why.
#[track_caller]
pub fn assert_refused(outcome: &Outcome, message: &str) {
    assert_ends(outcome, 125, message);
    assert_eq!(outcome.stdout, "");
}

/// The host's processes that have `argument`.
pub fn processes_with(argument: &str) -> Vec<PathBuf> {
    let has_it = |process: &PathBuf| {
        let arguments = fs::read(process.join("cmdline")).unwrap_or_default();
        arguments.split(|byte| *byte == 0).any(|word| word == argument.as_bytes())
    };
    fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(has_it).collect()
}
