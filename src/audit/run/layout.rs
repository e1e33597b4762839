//! The names of the files in a run directory.

use std::path::Path;
use std::time::SystemTime;

pub const METADATA: &str = "run-metadata.json";
pub const LEDGER: &str = "coverage-ledger.json";
pub const FINDINGS: &str = "findings.json";
pub const ARCHITECTURE: &str = "architecture.md";
pub const REPORT: &str = "REPORT.md";
pub const FINDINGS_DETAIL: &str = "FINDINGS-DETAIL.md";
pub const NEEDS_VALIDATION: &str = "NEEDS-VALIDATION.md";
pub const FILES: [&str; 7] =
    [METADATA, LEDGER, FINDINGS, ARCHITECTURE, REPORT, FINDINGS_DETAIL, NEEDS_VALIDATION];
pub const AGENTS: &str = "agents";
pub const ARTIFACTS: &str = "artifacts";

/// A run is known by its files, whatever its directory is called.
pub fn is_run(directory: &Path) -> bool {
    let has = |name: &str| directory.join(name).symlink_metadata().is_ok();
    // Many projects have an `architecture.md`, so alone it counts only where a run is expected.
    [METADATA, LEDGER, FINDINGS].into_iter().any(has)
        || (has(ARCHITECTURE) && (has(REPORT) || run_number(directory).is_some()))
}

/// For a directory where no run is expected. Other tools write a `findings.json` too.
pub fn is_certainly_run(directory: &Path) -> bool {
    let has = |name: &str| directory.join(name).symlink_metadata().is_ok();
    has(LEDGER)
        || (has(FINDINGS) && [METADATA, ARCHITECTURE, FINDINGS_DETAIL].into_iter().any(has))
        || (run_number(directory).is_some() && is_run(directory))
}

/// The `N` of a directory called `run-<N>`.
pub fn run_number(directory: &Path) -> Option<u32> {
    directory.file_name()?.to_str()?.to_ascii_lowercase().strip_prefix("run-")?.parse().ok()
}

/// When one of the run's own files was last written.
pub fn last_write(run: &Path) -> Option<SystemTime> {
    FILES.iter().filter_map(|name| run.join(name).symlink_metadata().ok()?.modified().ok()).max()
}

/// `agents/<id>/artifacts/`, the only place for an agent's evidence.
pub fn artifacts_of(agent: &str) -> String {
    format!("{AGENTS}/{agent}/{ARTIFACTS}/")
}

pub fn is_artifact_of(agent: &str, path: &str) -> bool {
    let mut parts = path.splitn(4, '/');
    [AGENTS, agent, ARTIFACTS].into_iter().all(|name| parts.next() == Some(name)) && parts.next().is_some()
}
