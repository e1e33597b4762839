//! Showing a change to a file before it is made, and naming the backup.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::output;
use crate::base::text;

/// After this, the rest of a diff is correct but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// A unified diff. `None` is a file that does not exist. Each of the file's lines stays one marked line.
pub fn show_diff(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> io::Result<()> {
    let label = |side: Option<_>| side.map_or("/dev/null".into(), |_| text::one_line(name));
    output::line(format_args!("--- {}\n+++ {}", label(old), label(new)))?;
    let (old, new) = (spelled_out(old.unwrap_or_default()), spelled_out(new.unwrap_or_default()));
    let diff = similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
    diff.unified_diff().iter_hunks().try_for_each(output::line)
}

/// Hidden characters and broken UTF-8 are spelled out first, so that a change to one of them shows.
fn spelled_out(bytes: &[u8]) -> String {
    let spell = |chunk: std::str::Utf8Chunk| {
        format!("{}{}", text::visible(&chunk.valid().replace('\r', "\\r")), chunk.invalid().escape_ascii())
    };
    bytes.utf8_chunks().map(spell).collect()
}

/// `stem` with the time appended, and a number if that is taken.
pub fn backup_path(stem: &Path) -> PathBuf {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
    let numbered = |number| {
        let mut path = stem.as_os_str().to_owned();
        path.push(if number == 1 { format!("-{time}") } else { format!("-{time}-{number}") });
        PathBuf::from(path)
    };
    (1..).map(numbered).find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}
