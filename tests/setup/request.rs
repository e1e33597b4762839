use std::fs;

use crate::common::{BINARY, Home, Outcome};
use crate::rig::{Rig, assert_ends};
use crate::{assert_has, assert_refused, names, read};

/// With a wrapper that cannot start, which is quick and needs no engine.
fn without_sandbox(home: Home) -> Home {
    let wrapper = home.script("broken", "exit 1");
    home.write(".config/auditdeck/sandbox.toml", format!("backend = 'wrapper'\nwrapper = {wrapper:?}\n"));
    home.write("shop/src/app.py", "");
    home
}

/// The commands that a request sets off from its prose.
pub fn commands(request: &str) -> Vec<&str> {
    request.lines().filter_map(|line| line.strip_prefix("    ")).collect()
}

#[test]
fn the_controls_are_those_of_the_check_and_the_commands_work() {
    let Some(Rig { home, target, .. }) = Rig::bubblewrap() else { return };
    let request = home.ok(&["request", "project"]);
    assert_has(&request.stdout, &[&format!("- Target: `{}`", target.display()), "- Profile: standard"]);
    assert_has(&request.stderr, &["only code that you own"]);
    for control in home.run(&["sandbox", "check", "--json", "project"]).json()["controls"].as_array().unwrap()
    {
        let [name, result] = ["name", "result"].map(|field| control[field].as_str().unwrap());
        assert_has(&request.stdout, &[&format!("- {name}: {result},")]);
    }
}

#[test]
fn the_printed_commands_run_and_promote_evidence() {
    for flags in [&[][..], &["--link", "--yes"]] {
        let Some(Rig { home, .. }) = Rig::bubblewrap() else { return };
        let request = home.ok(&[&["request", "project"], flags].concat());
        let [plain, promoting] = commands(&request.stdout)[..] else { panic!("{request:?}") };
        assert_eq!(promoting.contains("/audit-sandbox --scratch "), !flags.is_empty(), "{promoting}");
        let run = |example: &str, command: &str| {
            let line = example.replace("RUN/agents/ID", "run/agents/h1").replace("CMD...", command);
            Outcome::of(home.program("sh").args(["-c", &line]))
        };
        assert_eq!(run(plain, "cat README").stdout, "a small target\n");

        let artifacts = home.path.join("run/agents/h1/artifacts");
        home.write("run/agents/h1/scratch/probe.sh", "cat README; echo \"$1\" >&2");
        home.write("run/agents/h1/scratch/out.txt", "written by the agent");
        assert_ends(&run(promoting, "false"), 1, "refused to keep out.txt");
        assert_eq!(names(&artifacts), [""; 0]);
        assert_ends(&run(promoting, "sh /scratch/probe.sh 'first try'"), 0, "kept out.txt");
        assert_ends(&run(promoting, "sh /scratch/probe.sh again"), 125, "such as out-2.txt");
        let renamed = promoting.replace("out.txt", "out-2.txt");
        assert_ends(&run(&renamed, "sh /scratch/probe.sh again"), 0, "kept out-2.txt");
        assert_eq!(read(artifacts.join("out.txt")), "a small target\nfirst try\n");
        assert_eq!(read(artifacts.join("out-2.txt")), "a small target\nagain\n");
    }
}

#[test]
fn a_proven_image_is_named_in_each_command() {
    let Some(rig) = Rig::docker() else { return };
    let request = Outcome::of(rig.auditdeck().args(["request", "--link", "--yes", "project"]));
    let [plain, promoting] = commands(&request.stdout)[..] else { panic!("{request:?}") };
    for command in [plain, promoting] {
        assert!(command.starts_with(&format!("AUDIT_IMAGE={} /", rig.image)), "{command}");
    }
    fs::remove_file(rig.home.path.join(".local/bin/audit-sandbox")).unwrap();
    let request = Outcome::of(rig.auditdeck().args(["request", "project"]));
    let flags = format!("--backend docker --image {}", rig.image);
    assert_eq!(commands(&request.stdout).iter().filter(|command| command.contains(&flags)).count(), 2);
}

#[test]
fn a_sandbox_that_did_not_pass_is_not_offered() {
    let home = without_sandbox(Home::new());
    let request = home.ok(&["request", "shop"]);
    assert_has(&request.stdout, &["There is no proven sandbox", "Run no target code"]);
    assert!(!request.stdout.contains(": pass") && commands(&request.stdout).is_empty(), "{request:?}");
    assert_has(&request.stderr, &["forbids running target code"]);
}

#[test]
fn weaker_limits_are_not_claimed() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let request =
        || Outcome::of(rig.auditdeck().env_remove("AUDIT_IMAGE").args(["request", "project"])).stdout;
    assert_has(&request(), &["There is no proven sandbox", "- memory: unevaluated"]);
    rig.configure("allow_weaker_limits = true\n");
    rig.hand_over_home();
    let request = request();
    let (proven, rest) = request.split_once("NOT proven").unwrap();
    assert!(proven.contains("- network: pass") && !proven.contains("- memory"), "{request}");
    assert_has(rest, &["- memory: unevaluated"]);
}

#[test]
fn a_budget_has_to_fund_the_reserves() {
    let home = without_sandbox(Home::new());
    for (profile, least) in [("quick", 6), ("standard", 7), ("DEEP", 7)] {
        let with = |budget: u32| {
            home.run(&["request", "--profile", profile, "--budget", &budget.to_string(), "shop"])
        };
        let short = with(least - 1);
        assert_refused(&short, &format!("at least {least}"));
        assert_eq!(short.stdout, "");
        let enough = with(least);
        assert_has(&enough.stdout, &[&format!("- Budget: {least} "), &profile.to_lowercase()]);
        assert_has(&enough.stderr, &["no agent to hunt"]);
    }
}

#[test]
fn the_request_states_the_reserves_and_codexs_cap() {
    let request = without_sandbox(Home::new()).ok(&["request", "--budget", "40", "shop"]).stdout;
    assert_has(&request, &["2 for critics, and 10 for validation", "Codex runs at most 3"]);
}

#[test]
fn the_scope_lies_in_a_target_that_may_be_mounted() {
    let home = without_sandbox(Home::new());
    let absolute = home.path.join("shop/src/app.py");
    let request = home.ok(&[
        "request",
        "--target",
        "shop",
        "--scope",
        "./src/",
        "--scope",
        absolute.to_str().unwrap(),
        "--scope=a`\n#",
    ]);
    assert_has(&request.stdout, &["- Scope: only `src`, `src/app.py`, `` a`"]);
    assert!(!request.stdout.contains("`\n# "));
    assert_has(&request.stderr, &["no such path"]);
    for outside in ["../other", "/etc"] {
        assert_refused(&home.run(&["request", "--scope", outside, "shop"]), "outside the target");
    }
    assert_refused(&home.run(&["request"]), "home directory");
}

#[test]
fn the_follow_up_is_from_the_targets_own_newest_run() {
    let home = without_sandbox(Home::with(&["shop", "mid-hunt"]));
    home.write("security-audit-skill/shop/run-3/run-metadata.json", "{}");
    let follow_up = home.ok(&["export", "--format", "follow-up", "--target", "shop", "shop/run-2"]).stdout;
    let request = home.ok(&["request", "shop"]).stdout;
    assert_has(&request, &[&follow_up, "shop/run-1`"]);
    assert!(!request.contains("mid-hunt"));
    assert!(!home.ok(&["request", "--no-follow-up", "shop"]).stdout.contains("run-2"));
    assert!(!home.ok(&["request", "--prior", "shop/run-1", "shop"]).stdout.contains("run-2"));

    let namesake = home.write("other/shop/README", "").with_file_name("");
    let metadata = serde_json::json!({"target": namesake}).to_string();
    home.write("security-audit-skill/shop/run-2/run-metadata.json", metadata);
    assert!(!home.ok(&["request", "shop"]).stdout.contains("run-2"));
}

#[test]
fn earlier_runs_follow_the_repository_and_not_its_directory_name() {
    let home = without_sandbox(Home::with(&["shop"]));
    let script = "commit() { git init -q $1 && git -C $1 -c user.name=a -c user.email=a@example.invalid \\
            commit -q --allow-empty -m $1; }
        commit shop && git clone -q shop second-clone && commit other/shop";
    assert!(home.program("sh").args(["-c", script]).status().unwrap().success());
    let metadata = serde_json::json!({"target": home.path.join("shop")}).to_string();
    home.write(home.runs("shop/run-2/run-metadata.json"), metadata);
    assert_has(&home.ok(&["request", "second-clone"]).stdout, &["shop/run-2`"]);
    assert!(!home.ok(&["request", "other/shop"]).stdout.contains("run-2"));
}

#[test]
fn the_follow_up_keeps_to_the_scope() {
    let home = without_sandbox(Home::with(&["shop"]));
    let request = |flags: &[&str]| home.ok(&[&["request", "shop"], flags].concat()).stdout;
    let lead = "auth/reset/token-survives-use";
    assert_has(&request(&[]), &[lead]);
    let scoped = request(&["--scope", "src"]);
    assert_has(&scoped, &["Left out as outside the scope"]);
    assert!(!scoped.contains(lead), "{scoped}");
}

#[test]
fn the_link_is_made_once_on_request_and_keeps_what_it_replaces() {
    let home = without_sandbox(Home::new());
    let link = home.write(".local/bin/audit-sandbox", "their wrapper");
    home.ok(&["request", "shop"]);
    assert_refused(&home.run(&["request", "--link", "shop"]), "--yes");
    assert_eq!(read(&link), "their wrapper");

    home.ok(&["request", "--link", "--yes", "shop"]);
    home.ok(&["request", "--link", "shop"]);
    assert_eq!(link.canonicalize().unwrap(), fs::canonicalize(BINARY).unwrap());
    let [_, backup] = &names(home.path.join(".local/bin"))[..] else { panic!("not one backup") };
    assert_eq!(read(link.with_file_name(backup)), "their wrapper");
    assert_refused(&home.run(&["request", "--link=shop/bin", "--yes", "shop"]), "in the target");
}
