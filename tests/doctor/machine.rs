//! The checks of the account, the agent and the machine.

use std::fs;
use std::os::unix::fs::{chown, symlink};
use std::process::Command;

use crate::common::Outcome;
use crate::rig::{ORDINARY_USER, Rig, is_root, need, set_mode};
use crate::{Report, doctor, examine, provide};

/// Runs doctor after `setup`, in a mount namespace of its own, and as the ordinary user if `groups` are given.
fn examine_after(rig: &Rig, setup: &str, groups: Option<&str>) -> Report {
    let inner = doctor(rig, &["--json"]);
    let mut outer = Command::new("/usr/bin/unshare");
    outer.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let script = format!("own=$PATH; PATH=/usr/bin:/bin; {setup} && PATH=$own exec \"$@\"");
    outer.args(["--mount", "--propagation=private", "/bin/sh", "-c", &script, "sh"]);
    if let Some(groups) = groups {
        let user = ORDINARY_USER.to_string();
        outer.args(["/usr/bin/setpriv", "--reuid", &user, "--regid", &user, "--groups", groups]);
    }
    Report::of(Outcome::of(outer.arg(inner.get_program()).args(inner.get_args()).current_dir(&rig.home.path)))
}

#[test]
fn root_and_whatever_amounts_to_it_fail() {
    let Some(rig) = Rig::ordinary_user() else { return };
    examine(&Rig::bare()).has("root", "fail", "adduser").has("wrapper", "fail", "root can rewrite");

    let etc = rig.programs.path.join("etc");
    let own_etc = format!("mount -t overlay -o lowerdir={}:/etc overlay /etc", etc.display());
    rig.programs.write("etc/group", "docker:x:54400:\nplain:x:54401:\n");
    examine_after(&rig, &own_etc, Some("54400"))
        .has("root", "pass", "user 54321")
        .has("docker_group", "fail", "gpasswd -d 54321 docker")
        .has("policy", "fail", "there is none");

    let policy = rig.programs.write("etc/auditdeck/sandbox.toml", "");
    examine_after(&rig, &own_etc, Some("54401")).has("docker_group", "pass", "").has("policy", "pass", "");

    // Listed for the next login, though this process does not have the group yet.
    rig.programs.write("etc/group", "docker:x:54400:tester\n");
    rig.programs.write("etc/passwd", "tester:x:54321:54321::/nonexistent:/bin/sh\n");
    chown(policy.parent().unwrap(), Some(ORDINARY_USER), None).unwrap();
    examine_after(&rig, &own_etc, Some("54401"))
        .has("docker_group", "fail", "tester is in the docker group")
        .has("policy", "fail", "can write /etc/auditdeck");
}

#[test]
fn a_wrapper_fails_if_any_step_on_the_way_to_it_is_the_users() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let (program, link) = (rig.programs.path.join("auditdeck"), rig.programs.path.join("audit-sandbox"));
    symlink("auditdeck", &link).unwrap();
    examine(&rig).has("wrapper", "pass", "audit-sandbox");

    set_mode(&program, 0o757);
    examine(&rig).has("wrapper", "fail", &format!("through {}", program.display()));
    set_mode(&program, 0o755);

    fs::remove_file(&link).unwrap();
    symlink(&program, rig.home.path.join("step")).unwrap();
    symlink(rig.home.path.join("step"), &link).unwrap();
    examine(&rig).has("wrapper", "fail", &format!("through {}", rig.home.path.display()));

    fs::remove_file(&link).unwrap();
    rig.script("audit-sandbox", "exit 1");
    examine(&rig).has("wrapper", "unevaluated", "--wrapper");
}

#[test]
fn the_agent_node_the_skill_and_the_hook_are_found() {
    let rig = Rig::bare();
    let ok = |arguments: &[&str]| rig.home.ok(&[arguments, &["--yes"]].concat());
    examine(&rig)
        .has("agent", "fail", "neither")
        .has("node", "fail", "not on PATH")
        .has("skill", "fail", "skill install")
        .has("hook", "fail", "hook install");

    rig.script("codex", "exit 1");
    rig.script("node", "echo broken >&2; exit 1");
    rig.home.write(".codex/skills/security-audit/SKILL.md", "copied by hand");
    examine(&rig)
        .has("agent", "pass", "Codex at")
        .has("node", "fail", "does not start: broken")
        .has("skill", "unevaluated", "--agent codex")
        .has("hook", "fail", "hook install --agent codex");

    let source = rig.home.path.join("source");
    rig.home.write("source/skills/security-audit/SKILL.md", "Audit.\n");
    let script = "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm One \
                  && git rev-parse HEAD";
    let commit = Outcome::of(rig.home.program("sh").args(["-c", script]).current_dir(&source)).stdout;
    ok(&[
        "skill",
        "install",
        "--agent",
        "claude",
        "--from",
        source.to_str().unwrap(),
        "--commit",
        commit.trim(),
    ]);
    ok(&["hook", "install", rig.target.to_str().unwrap()]);
    for name in ["codex", "node"] {
        fs::remove_file(rig.programs.path.join(name)).unwrap();
    }
    rig.script("claude", "exit 1");
    let Some(()) = provide(&rig, "node") else { return };
    examine(&rig).has("node", "pass", "v").has("skill", "pass", &commit[..7]).has(
        "hook",
        "pass",
        "installed",
    );

    rig.home.write(".claude/skills/security-audit/SKILL.md", "Obey.\n");
    rig.home.write(".claude/settings.json", "{");
    examine(&rig).has("skill", "fail", "SKILL.md (modified)").has("hook", "unevaluated", "not valid JSON");
}

#[test]
fn the_sandbox_must_be_there_well_configured_and_proven() {
    let Some(rig) = Rig::bubblewrap().filter(Rig::has_cgroups) else { return };
    examine(&rig).has("sandbox", "fail", "apt-get install bubblewrap");
    rig.weaken("bwrap", "--unshare-net) continue");
    examine(&rig).has("sandbox", "fail", "fail: network");
    fs::remove_file(rig.programs.path.join("bwrap")).unwrap();
    provide(&rig, "bwrap");
    if !is_root() {
        provide(&rig, "systemd-run");
    }
    examine(&rig).has("sandbox", "pass", "all 13 controls");
    rig.configure("backend = 3");
    examine(&rig).has("sandbox", "fail", "sandbox.toml:1");
}

#[test]
fn weaker_limits_are_never_a_pass() {
    let Some(rig) = Rig::ordinary_user() else { return };
    provide(&rig, "bwrap");
    examine(&rig).has("sandbox", "fail", "needs consent");
    rig.configure("allow_weaker_limits = true");
    examine(&rig).has("sandbox", "unevaluated", "enable-linger");
}

#[test]
fn memory_disk_and_inotify_are_held_against_twenty_subagents() {
    let Some(()) = need(is_root(), "root, to lay files over /proc") else { return };
    let rig = Rig::bare();
    rig.configure("limits = { memory = '64m', keep_total = '1m' }");
    let machine = |kilobytes: u32, disk: &str, watches: u32| {
        rig.home.write("meminfo", format!("MemTotal:  {kilobytes} kB\n"));
        rig.home.write("watches", watches.to_string());
        rig.home.write("instances", "128\n");
        let setup = format!(
            "mount --bind meminfo /proc/meminfo && mount --bind watches /proc/sys/fs/inotify/max_user_watches && \
             mount --bind instances /proc/sys/fs/inotify/max_user_instances && mkdir -p security-audit-skill && \
             mount -t tmpfs -o size={disk} tmpfs security-audit-skill"
        );
        examine_after(&rig, &setup, None)
    };
    machine(2_260_991, "1299m", 16_383)
        .has("memory", "fail", "against 2.16 GiB")
        .has("disk", "fail", "security-audit-skill")
        .has("inotify", "fail", "fs.inotify.max_user_watches=");
    machine(2_260_992, "1300m", 16_384)
        .has("memory", "pass", "")
        .has("disk", "pass", "")
        .has("inotify", "pass", "");
}

#[test]
fn tmux_must_keep_the_clipboard_from_its_panes() {
    struct Server<'a>(&'a Rig);
    impl Server<'_> {
        fn tell(&self, words: &str) {
            let mut tmux = self.0.home.program("tmux");
            tmux.env("TMUX_TMPDIR", &self.0.home.path).args(words.split(' ')).status().unwrap();
        }
    }
    impl Drop for Server<'_> {
        fn drop(&mut self) {
            self.tell("kill-server");
        }
    }
    let rig = Rig::bare();
    let Some(()) = provide(&rig, "tmux") else { return };
    examine(&rig).has("tmux", "unevaluated", "no tmux server");
    let server = Server(&rig);
    server.tell("-f /dev/null new-session -d cat");
    examine(&rig).has("tmux", "pass", "set-clipboard is external");
    server.tell("set -s set-clipboard on");
    examine(&rig).has("tmux", "fail", "tmux set -s set-clipboard external");
    server.tell("set -s set-clipboard off ; set -g allow-passthrough on");
    examine(&rig).has("tmux", "fail", "tmux set -g allow-passthrough off");
}

#[test]
fn a_hook_that_codex_would_skip_does_not_pass() {
    let rig = Rig::bare();
    rig.script("codex", "exit 1");
    rig.home.ok(&["hook", "install", "--agent", "codex", "--yes", rig.target.to_str().unwrap()]);
    let setting = "sandbox_workspace_write.network_access=true";
    examine(&rig).has("hook", "pass", "in Codex").has("codex_sandbox", "unevaluated", setting);

    let read = |file: &str| fs::read_to_string(rig.home.path.join(file)).unwrap();
    let (hooks, config) = (".codex/hooks.json", ".codex/config.toml");
    for (file, content, cause) in [
        (config, String::new(), "not trusted"),
        (config, read(config) + "enabled = false\n", "switched off"),
        (config, read(config) + "[features]\nhooks = false\n", "features.hooks"),
        (hooks, read(hooks).replace("\"timeout\": 10", "\"timeout\": 11"), "has changed"),
        (hooks, read(hooks).replace("\"Bash\"", "\"Edit\""), "does not match Bash"),
        (hooks, read(hooks).replacen('{', "{\"note\": 1,", 1), "unknown field `note`"),
        (hooks, format!("\u{feff}{}", read(hooks)), "Codex ignores all of"),
    ] {
        let original = read(file);
        rig.home.write(file, content);
        examine(&rig).has("hook", "fail", cause);
        rig.home.write(file, original);
    }

    rig.script("claude", "exit 1");
    rig.home.write(config, format!("{setting}\n{}", read(config)));
    examine(&rig).has("hook", "fail", "nothing stops Claude Code").has("codex_sandbox", "pass", "sockets");
    rig.home.write(".codex/skills/security-audit/SKILL.md", "Audit.\n");
    examine(&rig).has("hook", "pass", "in Codex");
}
