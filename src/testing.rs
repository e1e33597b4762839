//! What the unit tests share: sample runs in temporary directories.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::audit::run::Run;
use crate::audit::run::locate::Finder;
use crate::base::text::UntrustedText;
use crate::review::poc::{Poc, PocStore, Replace};
use crate::review::repro::ReceiptId;
use crate::review::session::Session;
use crate::review::triage::entry::{Act, Entry};
use crate::review::triage::store::{Store, StoreError};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

/// Checks a generated page of the manual, or with `UPDATE_DOCS` set rewrites it.
#[track_caller]
pub fn assert_page(page: &str, generate: impl FnOnce(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let present = fs::read_to_string(&path).unwrap();
    let generated = generate(&present);
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => fs::write(path, generated).unwrap(),
        None => assert_eq!(present, generated, "run this test with UPDATE_DOCS=1"),
    }
}

/// Likewise for the rows of the table that starts with `header`.
#[track_caller]
pub fn assert_table(page: &str, header: &str, rows: &str) {
    assert_page(page, |present| {
        let (before, table) = present.split_once(header).unwrap();
        let rule = "|---".repeat(header.matches(" |").count());
        format!("{before}{header}\n{rule}|\n{rows}\n{}", table.split_once("\n\n").unwrap().1)
    });
}

/// A root of runs and a decision store, both empty at first.
pub struct Workspace {
    _directory: tempfile::TempDir,
    pub path: PathBuf,
}

impl Workspace {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { path: directory.path().canonicalize().unwrap(), _directory: directory }
    }

    /// With the sample repository of this name under its root.
    pub fn with(sample: &str) -> Self {
        Self::with_copy_of(&fixture("runs").join(sample))
    }

    pub fn with_copy_of(repository: &Path) -> Self {
        let workspace = Self::new();
        copy_tree(repository, &workspace.path.join("root").join(repository.file_name().unwrap()));
        workspace
    }

    pub fn finder(&self) -> Finder {
        Finder::new(self.path.join("root"), None)
    }

    pub fn store(&self) -> Store {
        Store::in_directory(Some(self.path.join("data")))
    }

    pub fn session(&self) -> Session {
        Session { finder: self.finder(), data: Some(self.path.join("data")), chosen_target: None }
    }

    pub fn append(&self, run: &Run, acts: Vec<(UntrustedText, Act)>) -> Result<Vec<Entry>, StoreError> {
        self.store().append(run, &self.session().repository(run)?, acts)
    }

    /// Gives a record a PoC, unless it has one.
    pub fn add_poc(&self, run: &str, fingerprint: &str) -> Poc {
        let session = self.session();
        let store = PocStore::of(&session.archive(&session.repository(&self.run(run)).unwrap()).unwrap());
        let sample = Poc::load(&fixture("pocs/shop/sort")).unwrap();
        let add = || store.add(&sample, &fingerprint.into(), Replace::Never).unwrap();
        Poc::load(&store.find(&fingerprint.into()).unwrap_or_else(add)).unwrap()
    }

    /// Stores the receipt that a run of the record's PoC leaves if it reproduces, apart from these `fields`.
    pub fn run_poc(&self, run: &str, fingerprint: &str, fields: Value) {
        let (poc, id, now) = (self.add_poc(run, fingerprint), ReceiptId::random(), jiff::Timestamp::now());
        let commit = self.run(run).commit().cloned();
        let other: Value =
            serde_json::from_str(include_str!("../tests/repro/format-1/receipt.json")).unwrap();
        let mut receipt = json!({
            "format": 1, "id": id, "fingerprint": fingerprint, "claim": "", "path": "", "digest": poc.digest,
            "target": "", "audited_commit": commit, "revision": {"at": "commit", "commit": commit},
            "purpose": {"kind": "run"}, "notes": [], "oracle": "leak", "verdict": "reproduced",
            "strength": "isolated", "reason": "the attack got the secret", "trials": [], "proof": other["proof"],
            "started_at": now, "ended_at": now,
        });
        receipt.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let folder = poc.path.join(format!("../../poc-receipts/{id}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("receipt.json"), receipt.to_string()).unwrap();
    }

    /// Paths are below the root.
    pub fn at(&self, path: &str) -> PathBuf {
        self.path.join("root").join(path)
    }

    pub fn run(&self, path: &str) -> Run {
        Run::load(&self.finder().location(&self.at(path)))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut document = serde_json::from_slice(&fs::read(self.at(path)).unwrap()).unwrap();
        change(&mut document);
        self.write(path, serde_json::to_string_pretty(&document).unwrap());
    }

    pub fn edit_record(&self, run: &str, fingerprint: &str, change: impl FnOnce(&mut Value)) {
        self.edit(&format!("{run}/findings.json"), |records| {
            change(
                records
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .find(|it| it["fingerprint"] == fingerprint)
                    .unwrap(),
            );
        });
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_tree(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::write(to.join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap();
        }
    }
}
