//! Standard output and standard error for subcommands. Nothing printed here can drive a terminal.

use std::fmt::Display;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::base::text;
use crate::review::export::json::versioned;

/// Prints text and a line feed. A closed pipe comes back as an error that the caller passes up.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", text::visible(text.to_string().trim_end_matches('\n')))
}

/// Prints `body`, which must be a struct, as one line of JSON with the `schema` field first.
pub fn json(body: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", text::inert_json(&serde_json::to_string(&versioned(body))?))
}

/// Tells the user something on standard error. Unlike `eprintln!`, it survives a closed terminal.
pub fn notice(message: impl Display) {
    let _ = writeln!(io::stderr().lock(), "auditdeck: {}", text::visible(&message.to_string()));
}

/// Prints a finished document, or puts it in place of `file` whole or not at all.
pub fn document(content: &str, file: Option<&Path>) -> anyhow::Result<()> {
    let Some(path) = file.filter(|path| *path != Path::new("-")) else {
        return Ok(io::stdout().lock().write_all(content.as_bytes())?);
    };
    let replace = || -> io::Result<()> {
        // A device or a pipe is written to, not replaced.
        if path.metadata().is_ok_and(|info| !info.is_file()) || path.starts_with("/dev") {
            return std::fs::write(path, content);
        }
        let directory =
            path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mode = path.metadata().map_or(Permissions::from_mode(0o666), |info| info.permissions());
        let mut draft = tempfile::Builder::new()
            .prefix(".auditdeck")
            .permissions(mode)
            .tempfile_in(directory.canonicalize()?)?;
        draft.write_all(content.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    };
    replace().with_context(|| text::path(path))
}

/// Rows of safe cells, in aligned columns.
pub fn table<const N: usize>(rows: &[[String; N]]) -> io::Result<()> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(60));
    let padded = |(cell, width): (&String, usize)| {
        format!("{cell}{}  ", " ".repeat(width.saturating_sub(cell.width())))
    };
    rows.iter().try_for_each(|row| line(row.iter().zip(widths).map(padded).collect::<String>().trim_end()))
}
