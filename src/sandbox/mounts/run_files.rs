//! Tells an audit's results from source files that only have the same names.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use super::index::Kind;
use crate::audit::run::layout;
use crate::base::files::{self, OpenDirectory};

/// How much of a JSON file is read to recognise it.
const HEAD_BYTES: u64 = 64 << 10;

const METADATA_KEYS: &[&str] =
    &["run_status", "source_ref", "execution_policy", "scope_paths", "repo", "target"];
const LEDGER_KEYS: &[&str] = &["coverage_id", "canonical_refs", "attack_class"];
const FINDINGS_KEYS: &[&str] = &["verdict", "root_cause", "claimed_root_cause", "validation_plan"];

/// What the sandbox must not see of one directory.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct AuditResults {
    /// The entries that are an audit's. Empty in an ordinary directory.
    pub names: Vec<&'static str>,
    /// The directory is a run directory, so its other entries are the audit's notes and not source.
    pub is_run_dir: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Skill,
    /// Unreadable, half written or not JSON. It is hidden, but proves nothing about its directory.
    Unknown,
    OtherTool,
}

impl AuditResults {
    pub fn may_be_named(name: &str) -> bool {
        layout::FILES.contains(&name) || name == layout::AGENTS
    }

    /// `relative` is the directory's path below its mount, and `size` the number of its entries. Of those,
    /// `entries` has at least each that passes [`Self::may_be_named`].
    pub fn find(dir: &Path, relative: &Path, entries: &[(OsString, Kind)], size: usize) -> Self {
        let has = |name: &str| entries.iter().any(|(entry, _)| entry == name);
        let mut names: Vec<_> = layout::FILES.into_iter().filter(|name| has(name)).collect();
        if names.is_empty() || !layout::is_run(dir) {
            return Self::default();
        }
        let author = |name, keys| has(name).then(|| author_of(dir, name, keys));
        let (metadata, ledger) =
            (author(layout::METADATA, METADATA_KEYS), author(layout::LEDGER, LEDGER_KEYS));
        let findings = author(layout::FINDINGS, FINDINGS_KEYS);
        let is_named_as_run =
            layout::run_number(dir).is_some() || relative.to_string_lossy().contains("security-audit");
        // Some runs ignore the skill's schema, and are known only by having several of its files.
        if !is_named_as_run
            && names.len() == 1
            && [metadata, ledger, findings].contains(&Some(Author::OtherTool))
        {
            return Self::default();
        }
        let is_certain = is_named_as_run
            || names.len() >= 3
            || [metadata, ledger].contains(&Some(Author::Skill))
            || (findings == Some(Author::Skill) && names.len() == 2);
        // Many projects have an `agents` directory of their own.
        if has(layout::AGENTS) && [metadata, ledger].iter().flatten().any(|it| *it != Author::OtherTool) {
            names.push(layout::AGENTS);
        }
        Self { is_run_dir: is_certain || names.len() == size, names }
    }
}

fn author_of(dir: &Path, name: &str, keys: &[&str]) -> Author {
    let mut head = Vec::new();
    let file = OpenDirectory::open(dir).and_then(|dir| dir.file(name));
    if !file.is_ok_and(|file| file.take(HEAD_BYTES).read_to_end(&mut head).is_ok()) {
        return Author::Unknown;
    }
    let text: String = files::decode(head).text.split_whitespace().collect();
    if keys.iter().any(|key| text.contains(&format!("\"{key}\":"))) {
        Author::Skill
    } else if ["{\"", "[{\"", "[]"].iter().any(|start| text.starts_with(start)) {
        Author::OtherTool
    } else {
        Author::Unknown
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn find(relative: &str, files: &[(&str, &str)]) -> AuditResults {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join(relative);
        fs::create_dir_all(&dir).unwrap();
        files.iter().for_each(|(name, content)| fs::write(dir.join(name), content).unwrap());
        let entries = crate::sandbox::mounts::index::list(&dir).unwrap();
        AuditResults::find(&dir, relative.as_ref(), &entries, entries.len())
    }

    const SOURCE: (&str, &str) = ("harness.py", "");
    const RECORDS: (&str, &str) = ("findings.json", r#"[{"verdict" : "confirmed", "title": "cut off"#);

    #[test]
    fn another_tools_file_hides_nothing() {
        for file in [
            ("findings.json", r#"{"semgrep": 1}"#),
            ("findings.json", "\u{feff}[\n {\"RuleID\": \"key\"}]"),
            ("findings.json", "{\"line\": 1}\n{\"line\": 2}\n"),
            ("findings.json", "[]"),
            ("run-metadata.json", r#"{"run_id": 7, "epochs": 3}"#),
            ("coverage-ledger.json", r#"{"lines": 80}"#),
            ("architecture.md", "# Design"),
        ] {
            assert_eq!(find("tests", &[file, SOURCE]), AuditResults::default(), "{file:?}");
            assert_eq!(find("fixtures", &[file]), AuditResults::default(), "{file:?}");
        }
    }

    #[test]
    fn results_among_source_are_hidden_by_themselves() {
        for files in [&[RECORDS][..], &[("findings.json", "")], &[("architecture.md", ""), ("REPORT.md", "")]]
        {
            let names = files.iter().map(|(name, _)| *name).collect();
            assert_eq!(
                find("tests", &[files, &[SOURCE]].concat()),
                AuditResults { names, is_run_dir: false }
            );
        }
    }

    #[test]
    fn a_run_is_hidden_whole_with_its_notes() {
        let (notes, off_schema) = (("notes.txt", ""), ("findings.json", r#"[{"id": "RUN1-001"}]"#));
        for (dir, files) in [
            ("run-2", &[off_schema, notes][..]),
            ("run-2", &[("architecture.md", ""), notes]),
            (".security-audit/combined", &[off_schema, notes]),
            ("out", &[("run-metadata.json", r#"{"run_status": "in_progress"}"#), notes]),
            ("out", &[("coverage-ledger.json", r#"[{"coverage_id": "a"}]"#), notes]),
            ("out", &[RECORDS, ("REPORT.md", ""), notes]),
            ("out", &[off_schema, ("REPORT.md", ""), ("architecture.md", ""), notes]),
            ("out", &[RECORDS]),
        ] {
            assert!(find(dir, files).is_run_dir, "{dir}: {files:?}");
        }
    }
}
