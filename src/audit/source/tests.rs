use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::highlight::{Class, highlight};
use super::*;
use crate::testing::Workspace;

pub fn git(directory: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(directory);
    let output = git
        .args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn committed(workspace: &Workspace) -> Target {
    workspace.write("app/src/a.py", "audited\n");
    let root = workspace.at("app");
    git(&root, &["init"]);
    git(&root, &["add", "."]);
    git(&root, &["commit", "-m", "first"]);
    Target { commit: Some(git(&root, &["rev-parse", "HEAD"]).try_into().unwrap()), root, was_dirty: false }
}

#[test]
fn source_comes_from_the_audited_commit_and_a_change_is_pointed_out() {
    let workspace = Workspace::new();
    let target = committed(&workspace);
    assert_eq!(target.read(&"src/a.py".into()).unwrap().warnings, [""; 0]);
    workspace.write("app/src/a.py", "edited\n");
    let file = target.read(&"src/a.py".into()).unwrap();
    assert_eq!(file.text, "audited\n");
    assert!(file.warnings[0].contains("has changed since"));

    let unknown = Target { commit: Some("abcdef1".to_owned().try_into().unwrap()), ..target };
    let file = unknown.read(&"src/a.py".into()).unwrap();
    assert_eq!((file.text.as_str(), file.commit), ("edited\n", None));
    assert!(file.warnings[0].contains("does not hold that commit"));
}

#[test]
fn reading_runs_nothing_that_the_repository_configures() {
    let workspace = Workspace::new();
    let target = committed(&workspace);
    let marker = workspace.path.join("ran");
    let touch = format!("touch {}", marker.display());
    let blob = git(&target.root, &["rev-parse", "HEAD:src/a.py"]);
    fs::remove_file(target.root.join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    workspace.write("app/.gitattributes", "* filter=x diff=x\n");
    for (key, value) in [
        ("core.repositoryformatversion", "1"),
        ("extensions.partialClone", "origin"),
        ("remote.origin.promisor", "true"),
        ("remote.origin.url", &format!("ext::{touch}")),
        ("protocol.ext.allow", "always"),
        ("filter.x.smudge", &touch),
        ("diff.x.textconv", &touch),
        ("core.fsmonitor", &touch),
    ] {
        git(&target.root, &["config", key, value]);
    }
    assert_eq!(target.read(&"src/a.py".into()).unwrap().commit, None);
    assert!(!marker.exists());
    // The trap is real: git, asked plainly, springs it.
    let mut plain = Command::new("git");
    plain.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&target.root);
    plain.args(["cat-file", "blob", &blob]).output().unwrap();
    assert!(marker.exists());
}

#[test]
fn a_cited_path_never_leads_outside() {
    let workspace = Workspace::new();
    let target = committed(&workspace);
    workspace.write("secret", "no");
    symlink("../secret", target.root.join("out")).unwrap();
    symlink("src/a.py", target.root.join("in")).unwrap();
    for cited in ["../secret", "src/../../secret", "out", workspace.at("secret").to_str().unwrap()] {
        assert!(matches!(target.read(&cited.into()), Err(ReadError::Escapes)), "{cited}");
        assert!(target.resolve(&cited.into()).is_err(), "{cited}");
    }
    assert_eq!(target.resolve(&"in".into()).unwrap(), target.root.join("src/a.py"));
}

#[test]
fn the_target_is_the_chosen_one_then_the_recorded_one_then_the_checkout() {
    let workspace = Workspace::new();
    for file in ["../app/.git/HEAD", "../moved/a", "../keys/.ssh/id"] {
        workspace.write(file, "");
    }
    let target = |recorded: &Path, chosen: Option<&Path>| {
        workspace
            .write("../app/security-audit/run-1/run-metadata.json", json!({"target": recorded}).to_string());
        Target::of(&workspace.run("../app/security-audit/run-1"), chosen).map(|target| target.root)
    };
    let (app, moved) = (workspace.path.join("app"), workspace.path.join("moved"));
    assert_eq!(target(Path::new("C:/work/app"), None), Ok(app.clone()));
    assert_eq!(target(&moved, None), Ok(moved.clone()));
    assert_eq!(target(&app, Some(&moved)), Ok(moved));
    for refused in [Path::new("/"), Path::new("/etc"), &workspace.path.join("keys/.ssh")] {
        assert!(matches!(target(refused, None), Err(NoTarget::Refused { .. })), "{refused:?}");
    }
}

#[test]
fn tokens_are_classified_and_made_safe() {
    let lines = highlight("a.ts", "const x = \"\x1b\"; // why\n");
    assert!(lines[0].contains(&(Class::Keyword, "const".into())), "{lines:?}");
    assert!(lines[0].contains(&(Class::String, "\"\\x1b\"".into())), "{lines:?}");
    assert!(lines[0].contains(&(Class::Comment, "// why".into())), "{lines:?}");
}
