//! What to try after a command has failed for a reason that lies in the sandbox. These are guesses from its output.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::capture::Capture;
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::cli::output;
use crate::sandbox::{BackendKind, Outcome, Proof};

const SOURCE: &str = "/src";

/// In lower case. The last three are SQLite's and Redis's words for it.
const REFUSED_WRITE: &[&str] = &[
    "read-only file system",
    "erofs",
    "readonly database",
    "unable to open database file",
    "unable to persist to disk",
];

/// The kernel checks a file's owner before its mount, so another user's file gives one of these instead.
const DENIED: &[&str] = &["permission denied", "eacces"];
const WRITING: &[&str] = &["cannot create", "can't create", "permissionerror", "open", "writ"];

/// As a shell reports a program that it cannot start.
const NOT_STARTED: [u8; 2] = [126, 127];
const SYSTEM_DIRS: &[&str] = &["/usr", "/bin", "/sbin"];
const MAX_SHEBANG_BYTES: u64 = 1024;
const MAX_WORDS: usize = 200;

pub struct Hints<'a> {
    pub proof: &'a Proof,
    /// The directory at `/src`, unless that was a copy of a commit.
    pub target: Option<&'a Path>,
    pub command: &'a [String],
}

impl Hints<'_> {
    pub fn print(&self, outcome: &Outcome, capture: &Capture) {
        if outcome.exit_code() == 0 || outcome.stopped || self.proof.backend == BackendKind::Wrapper {
            return;
        }
        let printed = capture.transcript().text;
        if NOT_STARTED.contains(&outcome.exit_code())
            && let Some(hint) = self.program_on_host(&printed)
        {
            output::notice(hint);
        } else if !self.proof.writable && printed.lines().any(is_refused_write) {
            output::notice(
                "this looks like a refused write. /src is read-only; with --writable the command can write \
                 there, and its changes are thrown away",
            );
        }
    }

    /// For a program of the target that leads to a path of the host, as those of a virtual environment do.
    fn program_on_host(&self, printed: &str) -> Option<String> {
        let target = self.target?;
        let words = self.command.iter().flat_map(|word| word.split(is_separator)).take(MAX_WORDS);
        words.filter(|word| word.contains('/') && printed.contains(word)).find_map(|word| {
            let file = Path::new(word).strip_prefix(SOURCE).unwrap_or(word.as_ref());
            let (relation, path) = match interpreter(target, file) {
                Some(path) => ("names the interpreter", path),
                None => ("is a link to", link_out_of(target, file)?),
            };
            let is_inside = SYSTEM_DIRS.iter().chain([&SOURCE]).any(|dir| path.starts_with(dir));
            (!is_inside).then(|| {
                format!(
                    "{} {relation} {}, a path of the host that the sandbox does not have. `auditdeck sandbox \
                     prepare` installs the project's dependencies for the sandbox, and --toolchain DIR mounts a \
                     directory under its own path",
                    text::one_line(word),
                    text::path(&path)
                )
            })
        })
    }
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "'\"`‘’;&|()[]:,".contains(character)
}

/// The absolute path in a script's `#!` line, or in the second line where pip and uv put a long one.
fn interpreter(target: &Path, file: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    OpenDirectory::open(target)
        .ok()?
        .file(file)
        .ok()?
        .take(MAX_SHEBANG_BYTES)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut lines = start.strip_prefix("#!")?.lines();
    let (first, second) = (lines.next()?, lines.next().and_then(|line| line.strip_prefix("'''exec'")));
    let path = PathBuf::from(shell_words::split(second.unwrap_or(first)).ok()?.first()?);
    path.is_absolute().then_some(path)
}

fn link_out_of(target: &Path, file: &Path) -> Option<PathBuf> {
    let link = target.join(file);
    let is_link = link.parent()?.canonicalize().ok()?.starts_with(target) && link.is_symlink();
    link.canonicalize().ok().filter(|path| is_link && !path.starts_with(target))
}

fn is_refused_write(line: &str) -> bool {
    let line = line.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
    // The first word is often the path of the program that complains.
    let mut paths = line.split(is_separator).skip(1).filter(|word| word.starts_with('/')).peekable();
    let may_be_in_source = paths.peek().is_none() || paths.any(|path| Path::new(path).starts_with(SOURCE));
    may_be_in_source && (has(REFUSED_WRITE) || (has(DENIED) && has(WRITING)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_may_be_in_the_source_counts() {
        for line in [
            "/usr/bin/ld: cannot open output file t: Read-only file system",
            "OSError: [Errno 30] Read-only file system: '/src/pytest-cache-files-q2i4_5dc'",
            "Error: EROFS: read-only file system, mkdir '/src/coverage'",
            "django.db.utils.OperationalError: unable to open database file",
            "sh: 1: cannot create README: Permission denied",
        ] {
            assert!(is_refused_write(line), "{line}");
        }
        for line in [
            "touch: cannot touch '/usr/x': Read-only file system",
            "mkdir: cannot create directory ‘/srcs’: Read-only file system",
            "sh: 1: ./configure: Permission denied",
            "AssertionError: 1 != 2",
        ] {
            assert!(!is_refused_write(line), "{line}");
        }
    }
}
