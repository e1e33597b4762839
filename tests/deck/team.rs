//! What the tests of decisions share: checkouts with real git, runs of them, and people with stores of their own.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::common::{Home, Outcome, fixture};

/// Confirmed and high in both runs of `shop`.
pub const HIGH: &str = "orders/search/tenant-id-from-body";

pub fn edit(file: &Path, change: impl FnOnce(&mut Value)) {
    let mut document = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    change(&mut document);
    fs::write(file, document.to_string()).unwrap();
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

impl Home {
    #[track_caller]
    pub fn git(&self, directory: &Path, arguments: &[&str]) -> String {
        let mut git = self.program("git");
        git.current_dir(directory)
            .args(["-c", "user.name=t", "-c", "user.email=t@example.test"])
            .args(arguments);
        let outcome = Outcome::of(&mut git);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome.stdout.trim().to_owned()
    }

    pub fn copy(&self, from: &Path, to: &Path) {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        assert!(self.program("cp").arg("-R").arg(from).arg(to).status().unwrap().success());
    }

    /// The source of `shop`, without git.
    pub fn source(&self, relative: &str) -> PathBuf {
        let path = self.path.join(relative);
        self.copy(&fixture("runs/shop/target"), &path);
        path
    }

    /// The source of `shop` with a history of its own.
    pub fn checkout(&self, relative: &str, remote: Option<&str>) -> PathBuf {
        let path = self.source(relative);
        self.git(&path, &["init", "-q"]);
        remote.iter().for_each(|url| drop(self.git(&path, &["remote", "add", "origin", url])));
        self.commit(&path, relative);
        path
    }

    pub fn commit(&self, checkout: &Path, message: &str) {
        self.git(checkout, &["add", "-A"]);
        self.git(checkout, &["commit", "-q", "--allow-empty", "-m", message]);
    }

    /// A finished run at `run` that audited `target` as it is now, and found only [`HIGH`].
    pub fn audit(&self, target: &Path, run: &Path) -> PathBuf {
        self.copy(&fixture("runs/shop/run-1"), run);
        edit(&run.join("findings.json"), |all| {
            all.as_array_mut().unwrap().retain(|it| it["fingerprint"] == HIGH)
        });
        let has_git = target.ancestors().any(|it| it.join(".git").exists() && it.starts_with(&self.path));
        let commit = if has_git { self.git(target, &["rev-parse", "HEAD"]) } else { "no-vcs".into() };
        edit(&run.join("run-metadata.json"), |it| {
            (it["target"], it["source_ref"]) = (json!(target), json!(commit));
            it["repo"] = json!(target.file_name().unwrap().to_str());
        });
        run.to_owned()
    }

    /// Runs a command with that person's name and store.
    pub fn by(&self, person: &str, arguments: &[&str]) -> Outcome {
        let mut command = self.auditdeck(arguments);
        Outcome::of(command.env("AUDITDECK_USER", person).env("XDG_DATA_HOME", self.path.join(person)))
    }

    #[track_caller]
    pub fn ok_by(&self, person: &str, arguments: &[&str]) -> Outcome {
        let outcome = self.by(person, arguments);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }

    pub fn gate(&self, run: &Path) -> Outcome {
        self.run(&["status", "--fail-on", "high", text(run)])
    }

    pub fn accept(&self, run: &Path) {
        self.ok(&["triage", "set", HIGH, "accepted", "--note", "confidential", text(run)]);
    }

    /// The state of [`HIGH`] in a run.
    pub fn decision(&self, run: &Path) -> String {
        self.ok(&["show", "--json", HIGH, text(run)]).json()["decision"]["state"].as_str().unwrap().into()
    }
}
