use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::Value;

use crate::common::{Home, Outcome};
use crate::hook::{ask, event};
use crate::rig::set_mode;
use crate::{assert_has, assert_refused, names, read};

const FILE: &str = ".claude/settings.json";
const THEIRS: &str = r#"{
    "zeta": 1.50,
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint --target shop"}]}
        ],
        "Stop": []
    },
    "alpha": "\u00e9"
}
"#;

fn home() -> Home {
    let home = Home::new();
    home.write("shop/README", "");
    home.write("it's {a,b}/README", "");
    home
}

fn commands(home: &Home) -> Vec<String> {
    let settings: Value = serde_json::from_str(&read(home.path.join(FILE))).unwrap();
    let groups = settings["hooks"]["PreToolUse"].as_array().unwrap().iter();
    groups.map(|group| group["hooks"][0]["command"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn install_and_remove_give_back_the_same_bytes() {
    let minimal = "{\n  \"model\": \"opus\"\n}\n";
    for theirs in [THEIRS, &format!("\u{feff}{}", THEIRS.replace('\n', "\r\n")), minimal] {
        let home = home();
        let file = home.write(FILE, theirs);
        set_mode(&file, 0o600);
        let unasked = home.run(&["hook", "install", "shop"]);
        assert_refused(&unasked, "--yes");
        assert_has(&unasked.stdout, &["\"matcher\": \"Bash|Monitor\""]);
        assert_eq!(read(&file), theirs);

        home.ok(&["hook", "install", "--target", "shop", "--yes"]);
        assert_has(&home.ok(&["hook", "install", "shop/"]).stdout, &["already"]);
        assert_eq!(read(&file).matches(" hook --target ").count(), 1);
        let [_, backup] = &names(home.path.join(".claude"))[..] else { panic!("not one backup") };
        let backup = file.with_file_name(backup);
        assert_eq!(read(&backup), theirs);
        assert_eq!([&file, &backup].map(|path| path.metadata().unwrap().mode() & 0o777), [0o600; 2]);

        home.ok(&["hook", "remove", "shop", "--yes"]);
        home.ok(&["hook", "remove", "shop"]);
        assert_eq!(read(&file), theirs);
    }
}

#[test]
fn each_target_has_an_entry_that_works_and_outlives_its_directory() {
    let home = home();
    home.ok(&["hook", "install", "shop", "--yes"]);
    home.ok(&["hook", "install", "it's {a,b}", "--yes"]);
    fs::remove_dir_all(home.path.join("shop")).unwrap();
    home.ok(&["hook", "remove", "--target", "shop", "--yes"]);
    let [command] = &commands(&home)[..] else { panic!("not one entry") };
    for (folder, acts) in [("it's {a,b}", true), ("shop", false)] {
        let event = event(&home.path.join(folder), "make");
        assert_eq!(ask(&home, home.program("bash").args(["-c", command]), &event).is_some(), acts);
    }
}

#[test]
fn an_entry_for_several_targets_keeps_the_others() {
    let home = home();
    let ours = format!("/old/auditdeck hook --target /blog --target={}/shop", home.path.display());
    home.write(FILE, THEIRS.replace("lint --target shop", &ours));
    home.ok(&["hook", "remove", "shop", "--yes"]);
    assert_eq!(commands(&home), ["/old/auditdeck hook --target /blog"]);
}

#[test]
fn a_linked_file_stays_linked() {
    let home = home();
    let real = home.write("dotfiles/claude.json", THEIRS);
    fs::create_dir(home.path.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", home.path.join(FILE)).unwrap();
    home.ok(&["hook", "install", "shop", "--yes"]);
    assert!(home.path.join(FILE).is_symlink());
    assert_has(&read(&real), &[" hook --target "]);
    assert_eq!(names(home.path.join("dotfiles")), ["claude.json"]);

    fs::remove_file(real).unwrap();
    assert_refused(&home.run(&["hook", "install", "shop", "--yes"]), "leads to no file");
}

#[test]
fn a_file_that_is_not_understood_is_left_alone() {
    let home = home();
    for (content, cause) in [
        ("{\n\"a\": 1,\n}", "line 3"),
        ("// mine\n{}", "not valid JSON"),
        ("[]", "not a JSON object"),
        (r#"{"hooks": []}"#, "\"hooks\" is not an object"),
        (r#"{"hooks": {"PreToolUse": {}}}"#, "not a list"),
        (r#"{"hooks": {}, "hooks": {}}"#, "occurs twice"),
    ] {
        let file = home.write(FILE, content);
        let outcome = home.run(&["hook", "install", "shop", "--yes"]);
        assert_refused(&outcome, cause);
        assert_has(&outcome.stderr, &[FILE]);
        assert_eq!(read(file), content);
    }
    fs::remove_file(home.path.join(FILE)).unwrap();
    Outcome::of(home.program("mkfifo").arg(FILE));
    assert_refused(&home.run(&["hook", "install", "shop", "--yes"]), "not a regular file");
}

#[test]
fn a_hook_that_could_do_no_good_is_pointed_out() {
    let home = home();
    assert_refused(&home.run(&["hook", "install", "shpo", "--yes"]), "no such directory");
    assert_refused(&home.run(&["hook", "install", "--yes"]), "home directory");
    home.write(FILE, r#"{"disableAllHooks": true}"#);
    assert_has(&home.ok(&["hook", "install", "shop", "--yes"]).stderr, &["will not run"]);
}

#[test]
fn codexs_files_get_the_hook_and_its_trust_and_are_given_back() {
    let plain = "# mine\nmodel = \"gpt-5.5\" # kept\n\n[projects.\"/a\"]\ntrust_level = \"trusted\"\n";
    for theirs in [plain, &format!("\u{feff}{}", plain.replace('\n', "\r\n")), "hooks = { state = {} }\n"] {
        let home = home();
        let config = home.write(".codex/config.toml", theirs);
        let unasked = home.run(&["hook", "install", "shop"]);
        assert_refused(&unasked, "--yes");
        assert_has(&unasked.stdout, &["hooks.json", "\"matcher\": \"Bash\"", "config.toml", "trusted_hash"]);
        assert_eq!(names(home.path.join(".codex")), ["config.toml"]);

        assert_has(&home.ok(&["hook", "install", "shop", "--yes"]).stdout, &["Restart Codex"]);
        assert_has(&home.ok(&["hook", "install", "shop"]).stdout, &["already"]);
        assert!(!home.path.join(".claude").exists());
        home.ok(&["hook", "remove", "shop", "--yes"]);
        assert_eq!(read(&config), theirs);
    }
}

#[test]
fn removing_a_hook_from_codex_keeps_the_trust_of_those_after_it() {
    let home = home();
    let change = |verb, target| home.ok(&["hook", verb, "--agent", "codex", "--yes", target]);
    change("install", "shop");
    change("install", "it's {a,b}");
    change("remove", "shop");
    assert_has(&change("install", "it's {a,b}").stdout, &["already"]);
    assert_eq!(read(home.path.join(".codex/config.toml")).matches("trusted_hash").count(), 1);
}

#[test]
fn codex_is_told_to_trust_no_other_hook_and_a_skipped_one_is_an_error() {
    let home = home();
    let theirs =
        r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/tmp/auditdeck hook"}]}]}}"#;
    home.write(".codex/hooks.json", theirs);
    let config = home.write(".codex/config.toml", "[features]\nhooks = false\n");
    assert_refused(
        &home.run(&["hook", "install", "shop", "--yes"]),
        "Codex will skip it: features.hooks is false",
    );
    assert!(read(&config).contains("pre_tool_use:1:0") && !read(&config).contains("pre_tool_use:0:0"));

    home.write(".codex/config.toml", "[features\n");
    assert_refused(&home.run(&["hook", "install", "shop", "--yes"]), "config.toml: it is not valid TOML");
}

#[test]
fn a_renamed_binary_knows_and_trusts_its_own_entry() {
    let home = home();
    let renamed = home.path.join("deck");
    assert!(home.program("install").arg(crate::common::BINARY).arg(&renamed).status().unwrap().success());
    let install =
        || Outcome::of(home.program(&renamed).args(["hook", "install", "--agent=codex", "--yes", "shop"]));
    assert_has(&install().stdout, &["trusted_hash"]);
    assert_has(&install().stdout, &["already"]);
}
