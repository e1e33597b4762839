//! The skill's files at a commit. They are read as objects and never checked out, so no hook, filter,
//! submodule or link of the repository comes into play.

use std::path::Path;

use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::NAME;
use super::tree::{Entry, MAX_BYTES, MAX_FILES, Tree};
use crate::audit::run::source_ref::Commit;
use crate::audit::source::git;
use crate::base::child::{self, ChildError};
use crate::base::text;

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// What a download needs of the user's environment.
const PASSED_ON: [&str; 12] = [
    "HOME",
    "SSH_AUTH_SOCK",
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
];

pub struct Fetched {
    pub tree: Tree,
    /// Symlinks and submodules, which are not installed.
    pub left_out: Vec<String>,
}

/// A source as it is recorded: a path is made absolute, so that an update finds it from anywhere.
pub fn source(given: &str) -> String {
    Path::new(given).canonicalize().map_or(given.to_owned(), |path| path.to_string_lossy().into_owned())
}

pub fn fetch(source: &str, commit: &Commit) -> anyhow::Result<Fetched> {
    let clone =
        tempfile::TempDir::with_prefix("auditdeck-skill-").context("cannot make a temporary directory")?;
    let (clone, shown, id) = (clone.path(), text::one_line(source), commit.to_string());
    ensure!(source.contains(':') || Path::new(source).exists(), "{shown}: no such directory");
    run(clone, &["clone", "--quiet", "--no-checkout", "--no-local", "--template=", "--", source, "."])
        .with_context(|| format!("cannot clone {shown}"))?;
    let is_commit = run(clone, &["cat-file", "-t", &id]).is_ok_and(|kind| kind == b"commit\n");
    ensure!(is_commit, "no branch or tag of {shown} holds the commit {id}");

    let directory = format!("skills/{NAME}/");
    let listing = run(clone, &["ls-tree", "-r", "-z", &id, "--", &directory])?;
    let (mut tree, mut left_out, mut room) = (Tree::default(), Vec::new(), MAX_BYTES);
    let rows: Vec<_> = listing.split(|byte| *byte == 0).filter(|row| !row.is_empty()).collect();
    ensure!(rows.len() <= MAX_FILES, "{directory} holds more than {MAX_FILES} files");
    for row in rows {
        let row = String::from_utf8_lossy(row);
        let (about, path) = row.split_once('\t').context("git's listing is unreadable")?;
        let name = path.strip_prefix(&directory).filter(|name| is_safe_name(name));
        let name = name.with_context(|| format!("the file name {} is not safe", text::one_line(path)))?;
        if !about.starts_with("100") {
            left_out.push(name.to_owned());
            continue;
        }
        let content = git::blob(clone, commit, path.as_ref(), room).with_context(|| path.to_owned())?;
        room -= content.len() as u64;
        tree.0.insert(name.to_owned(), Entry::File { content, is_executable: about.starts_with("100755") });
    }
    ensure!(tree.content("SKILL.md").is_some(), "{shown} has no file {directory}SKILL.md at {id}");
    Ok(Fetched { tree, left_out })
}

fn is_safe_name(name: &str) -> bool {
    !name.contains(|character| text::is_hidden(character) || character == char::REPLACEMENT_CHARACTER)
        && name.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
}

/// Returns git's standard output, or its standard error as the error.
fn run(directory: &Path, arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
    let mut git = git::command(directory);
    git.envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs([("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh"), ("GIT_TERMINAL_PROMPT", "0")])
        .args(arguments);
    let output = match child::run(&mut git, b"", TIMEOUT, MAX_OUTPUT_BYTES) {
        Err(ChildError::Start(error)) => {
            return Err(error).context("git could not be started; is it installed?");
        }
        Err(ChildError::Timeout(_)) => bail!("git did not finish within {}", text::age(TIMEOUT)),
        Err(ChildError::TooLarge) => bail!("git's answer is too long"),
        output => output?,
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", text::one_line(&text::shorten(stderr.trim(), 400)));
    Ok(output.stdout)
}
