//! Prepared dependencies, written without a package manager.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::Rig;

fn short_hash(text: &str) -> String {
    Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stores `files` for the target as `prepare` would, with `fields` added to the record. Returns their directory.
pub fn store(rig: &Rig, ecosystem: &str, fields: Value, files: &[(&str, &str)]) -> PathBuf {
    let target = short_hash(rig.target.to_str().unwrap());
    let dir = rig.home.path.join(format!(".cache/auditdeck/dependencies/{target}/{ecosystem}/one"));
    let mut record = json!({
        "format": 2, "target": rig.target, "toolchain": null, "named": [], "locks": [],
        "ecosystem": ecosystem, "prepared_at": "2026-01-01T00:00:00Z",
    });
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    rig.home.write(dir.join("record.json"), record.to_string());
    fs::create_dir(dir.join("files")).unwrap();
    files.iter().for_each(|(path, content)| drop(rig.home.write(dir.join(path), content)));
    symlink("one", dir.with_file_name("current")).unwrap();
    rig.hand_over_home();
    dir
}

/// The path in the store of a file among the packages at `at`.
pub fn packages(at: &str, file: &str) -> String {
    format!("packages-{}/{file}", short_hash(at))
}
