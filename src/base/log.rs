//! The log: reloads, launches, and errors that the user was not shown.
//!
//! Code anywhere calls `tracing`'s macros. It logs names, counts and causes, and never a command's arguments,
//! a variable's value, a note, or what a pane printed.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tracing::Level;

use super::{paths, text};

/// At this size the file replaces `auditdeck.log.1` and a new one begins.
const MAX_BYTES: u64 = 1 << 20;
const MAX_LINE_CHARACTERS: usize = 2000;

pub struct Options {
    /// Also log details.
    pub verbose: bool,
    pub to_file: bool,
    /// Only for a command that does not take over the screen.
    pub to_stderr: bool,
}

/// `None` without a home directory.
pub fn file() -> Option<PathBuf> {
    paths::state_dir().map(|directory| directory.join("auditdeck.log"))
}

/// The file is made only when there is something to write.
pub fn start(Options { verbose, to_file, to_stderr }: Options) {
    let writer = Writer { file: file().filter(|_| to_file), to_stderr };
    let level = if verbose { Level::DEBUG } else { Level::INFO };
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(move || writer.clone());
    let _ = tracing::subscriber::set_global_default(subscriber.finish());
}

/// For an error that the caller goes on without.
pub trait LogError<T> {
    /// `action` completes "cannot", as in "remove the scratch directory".
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: std::fmt::Display> LogError<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("cannot {action}: {error:#}")).ok()
    }
}

/// Takes one event at each write. A log that cannot be written never stops the program.
#[derive(Clone)]
struct Writer {
    file: Option<PathBuf>,
    to_stderr: bool,
}

impl Write for Writer {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // A path or a cause may come from a run, and must not forge a line or drive the reader's terminal.
        let event_text = String::from_utf8_lossy(event);
        let line = text::one_line(&text::shorten(event_text.trim_end(), MAX_LINE_CHARACTERS)).into_owned();
        if self.to_stderr {
            let _ = writeln!(io::stderr(), "{line}");
        }
        let _ =
            self.file.as_deref().map(|file| append(file, &format!("{line} pid={}\n", std::process::id())));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Opens the file for each line, since any other auditdeck may have replaced it.
fn append(path: &Path, line: &str) -> io::Result<()> {
    path.parent()
        .map_or(Ok(()), |directory| DirBuilder::new().recursive(true).mode(0o700).create(directory))?;
    if path.metadata().is_ok_and(|about| about.len() + line.len() as u64 > MAX_BYTES) {
        fs::rename(path, path.with_extension("log.1"))?;
    }
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_two_capped_files_of_safe_lines() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("state/auditdeck.log");
        let mut writer = Writer { file: Some(path.clone()), to_stderr: false };
        for number in 0..1600 {
            writer.write_all(format!("{number} a\nb\x1b[2J{}\n", "x".repeat(3000)).as_bytes()).unwrap();
        }
        let sizes: Vec<u64> = fs::read_dir(path.parent().unwrap())
            .unwrap()
            .map(|it| it.unwrap().metadata().unwrap().len())
            .collect();
        assert!(sizes.len() == 2 && sizes.iter().all(|size| *size <= MAX_BYTES), "{sizes:?}");
        assert!(fs::read_to_string(path).unwrap().lines().last().unwrap().starts_with(r"1599 a\nb\x1b[2J"));
    }
}
