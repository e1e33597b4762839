//! Which files an export may not replace.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::audit::run::layout;
use crate::base::log::LogError;
use crate::base::text;
use crate::review::triage::exchange;

const START_BYTES: u64 = 4096;

/// How each export that is not Markdown begins. A run's own reports cannot be told from ours.
const SIGNATURES: [&str; 4] = [
    "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"auditdeck\">",
    "{\n  \"schema\": 1,\n  \"run\"",
    "{\n  \"$schema\": \"https://docs.oasis-open.org/sarif/",
    "\"repo\",\"run\",\"fingerprint\",",
];

/// What will be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Document,
    /// A history, merged with the lines that the file has.
    MergedHistory,
}

/// Refuses a file of a run, auditdeck's own data in `data`, and a file of decisions that would be lost.
pub fn check(path: &Path, content: Content, data: Option<&Path>) -> anyhow::Result<()> {
    let name = text::path(path);
    let start = start_of(path);
    ensure!(
        content == Content::MergedHistory || !exchange::is_history(&start),
        "{name}: it holds decisions, and was left as it is; choose another file"
    );
    let is_ours = exchange::is_history(&start) || SIGNATURES.iter().any(|it| start.starts_with(it));
    let data = data.and_then(|data| data.canonicalize().ok());
    // Both the name itself and what it leads to, if it is a symlink.
    for place in [resolve_parent(path), path.canonicalize().ok()].into_iter().flatten() {
        ensure!(
            !data.as_ref().is_some_and(|data| place.starts_with(data)),
            "{name}: that is where auditdeck keeps its own data; choose another file"
        );
        let run = place.ancestors().skip(1).find(|run| !is_ours && belongs_to(run, &place));
        ensure!(
            run.is_none(),
            "{name}: it is a file of the run {}, which no export replaces; choose another file",
            text::path(run.unwrap_or(path))
        );
    }
    Ok(())
}

fn belongs_to(run: &Path, file: &Path) -> bool {
    let Some(first) = file.strip_prefix(run).ok().and_then(|below| below.iter().next()) else { return false };
    let is_reserved =
        layout::FILES.iter().chain([&layout::AGENTS]).any(|name| first.eq_ignore_ascii_case(name));
    // A run at the top of a checkout shares its directory with the project's files.
    let owns_everything = layout::is_certainly_run(run) && !run.join(".git").exists();
    (is_reserved && layout::is_run(run)) || (owns_everything && file.symlink_metadata().is_ok())
}

fn resolve_parent(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// Empty for anything but a regular file, since reading a pipe would take its content.
fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(START_BYTES).read_to_end(&mut bytes))
            .or_log("read the file that the export would replace");
    }
    crate::base::files::decode(bytes).text
}
