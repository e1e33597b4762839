//! A commit's files, read with git commands that run none of the repository's hooks or filters. The tree may be
//! hostile.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::audit::run::source_ref::Commit;
use crate::audit::source::git::{self, GitError};
use crate::base::child::{self, ChildError};
use crate::base::text;

const MAX_ENTRIES: usize = 500_000;
const MAX_LISTING_BYTES: u64 = 128 << 20;
const MAX_TOTAL_BYTES: u64 = 2 << 30;
const MAX_LINK_BYTES: u64 = 4096;
/// For commands that read the whole tree.
const LONG_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Entry {
    /// Relative to the target, and made of plain names only.
    pub path: PathBuf,
    pub kind: Kind,
    pub size: u64,
    object: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File { executable: bool },
    Link,
    Submodule,
}

/// The full id of `HEAD`, or of an abbreviated commit.
pub fn resolve(target: &Path, name: &str) -> Result<Commit> {
    // A branch may be named like an abbreviation, and would win.
    let commit =
        Some(resolve_any(target, name)?).filter(|it| name == "HEAD" || it.to_string().starts_with(name));
    Ok(commit.ok_or(GitError::NoCommit)?)
}

/// The full id of whatever the user named, such as a branch or `HEAD~2`.
pub fn resolve_any(target: &Path, name: &str) -> Result<Commit> {
    ensure!(git::is_repository(target), GitError::NoRepository);
    ensure!(!name.contains(char::is_control), GitError::NoCommit);
    let input = format!("{name}^{{commit}}\n");
    let output = run_git(target, &["cat-file", "--batch-check"], &input, git::TIMEOUT, read_all)?;
    let id = String::from_utf8_lossy(&output).split_once(" commit ").map(|(id, _)| id.to_owned());
    Ok(id.and_then(|id| Commit::try_from(id).ok()).ok_or(GitError::NoCommit)?)
}

/// The id of the tree that `commit` has at `target`, in hex digits. `None` if it has no directory there.
pub fn id(target: &Path, commit: &Commit) -> Result<Option<String>> {
    let input = format!("{commit}:./\n");
    let output = run_git(target, &["cat-file", "--batch-check"], &input, git::TIMEOUT, read_all)?;
    let output = String::from_utf8_lossy(&output);
    let id = output.split_once(" tree ").map(|(id, _)| id.to_owned());
    Ok(id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())))
}

/// What `commit` holds below `target`, which may be a subdirectory of its repository.
pub fn entries(target: &Path, commit: &Commit) -> Result<Vec<Entry>> {
    entries_except(target, commit, &HashSet::new())
}

/// A partial clone may lack the content of the files that are left out.
pub fn entries_except(target: &Path, commit: &Commit, left_out: &HashSet<&Path>) -> Result<Vec<Entry>> {
    let listing =
        run_git(target, &["ls-tree", "-r", "-l", "-z", &commit.to_string()], "", LONG_TIMEOUT, read_all)?;
    let is_wanted = |record: &&[u8]| {
        memchr::memchr(b'\t', record).is_none_or(|tab| !left_out.contains(path_of(&record[tab + 1..])))
    };
    let entries =
        records(&listing).filter(is_wanted).take(MAX_ENTRIES + 1).map(entry).collect::<Result<Vec<_>>>()?;
    let total = entries.iter().fold(0u64, |total, entry| total.saturating_add(entry.size));
    ensure!(
        entries.len() <= MAX_ENTRIES && total <= MAX_TOTAL_BYTES,
        "it holds more than {MAX_ENTRIES} files or {} GiB",
        MAX_TOTAL_BYTES >> 30
    );
    Ok(entries)
}

/// A file of the working tree that is in the index, or is not ignored.
pub struct Listed {
    pub path: PathBuf,
    /// It has the skip-worktree bit, as do the files outside a sparse checkout.
    pub is_skipped: bool,
}

/// Only names are read, so no filter runs.
pub fn listed_files(target: &Path) -> Result<Vec<Listed>> {
    let listing = run_git_as_user(
        target,
        &["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"],
        b"",
    )?;
    let listed = |record: &[u8]| {
        let (tag, name) = record.split_at_checked(2).context("git's listing is damaged")?;
        Ok(Listed { path: path_of(name).into(), is_skipped: tag == b"S " })
    };
    records(&listing).map(listed).collect()
}

/// A setting that is `true`, `false` or a word.
pub fn setting(target: &Path, key: &str, default: bool) -> Result<String> {
    let arguments = ["config", "--type=bool-or-str", "--default", &default.to_string(), "--get", key];
    Ok(String::from_utf8_lossy(&run_git_as_user(target, &arguments, b"")?).trim().to_owned())
}

/// The values that `.gitattributes` and its like give, by path and attribute. Unspecified ones are left out.
pub fn attributes<'a>(
    target: &Path,
    paths: impl Iterator<Item = &'a Path>,
    names: &[&str],
) -> Result<HashMap<(PathBuf, String), String>> {
    let input: Vec<u8> = paths.flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    let output = run_git_as_user(target, &[&["check-attr", "-z", "--stdin"], names].concat(), &input)?;
    let fields: Vec<_> = output.split(|byte| *byte == 0).collect();
    let word = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let specified = fields.as_chunks().0.iter().filter(|[_, _, value]| *value != b"unspecified");
    Ok(specified.map(|[path, name, value]| ((path_of(path).into(), word(name)), word(value))).collect())
}

/// Absolute, or relative to `target`.
pub fn index_path(target: &Path) -> Result<PathBuf> {
    let output = run_git(target, &["rev-parse", "--git-path", "index"], "", git::TIMEOUT, read_all)?;
    Ok(path_of(output.trim_ascii_end()).into())
}

/// Calls `visit` with the content of each file and symlink, in order.
pub fn each_blob(
    target: &Path,
    entries: &[Entry],
    mut visit: impl FnMut(&Entry, &mut dyn Read) -> io::Result<()>,
) -> Result<()> {
    let blobs = || entries.iter().filter(|entry| entry.kind != Kind::Submodule);
    let input: String = blobs().map(|entry| format!("{}\n", entry.object)).collect();
    run_git(target, &["cat-file", "--batch"], &input, LONG_TIMEOUT, |output| {
        blobs().try_for_each(|entry| {
            let (name, mut header) = (text::path(&entry.path), String::new());
            Read::take(&mut *output, 200).read_line(&mut header)?;
            ensure!(header == format!("{} blob {}\n", entry.object, entry.size), "git cannot read {name}");
            let mut content = Read::take(&mut *output, entry.size);
            visit(entry, &mut content).context(name)?;
            io::copy(&mut content, &mut io::sink())?;
            Ok(output.read_exact(&mut [0])?)
        })
    })
}

/// All of a blob that [`each_blob`] gives.
pub fn bytes(content: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content.read_to_end(&mut bytes).map(|_| bytes)
}

fn path_of(name: &[u8]) -> &Path {
    OsStr::from_bytes(name).as_ref()
}

fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn entry(record: &[u8]) -> Result<Entry> {
    let tab = memchr::memchr(b'\t', record).context("git's listing is damaged")?;
    let (facts, name) = (String::from_utf8_lossy(&record[..tab]), &record[tab + 1..]);
    let path = PathBuf::from(OsStr::from_bytes(name));
    let is_plain = |part: &[u8]| !matches!(part, b"" | b"." | b"..") && !part.eq_ignore_ascii_case(b".git");
    ensure!(name.split(|byte| *byte == b'/').all(is_plain), "it holds the unsafe path {}", text::path(&path));
    let [mode, _, object, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("git's listing is damaged")
    };
    let (kind, size) = match (mode, size.parse()) {
        ("160000", _) => (Kind::Submodule, 0),
        ("120000", Ok(size @ ..=MAX_LINK_BYTES)) => (Kind::Link, size),
        ("100644" | "100755", Ok(size)) => (Kind::File { executable: mode == "100755" }, size),
        _ => bail!("git cannot read {}", text::path(&path)),
    };
    Ok(Entry { path, kind, size, object: object.into() })
}

fn read_all(output: &mut dyn BufRead) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    output.take(MAX_LISTING_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_LISTING_BYTES, "its list of files is too long");
    Ok(bytes)
}

fn run_git_as_user(target: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    run(git::command_with_user_settings(target).args(arguments), input, LONG_TIMEOUT, read_all)
}

fn run_git<T>(
    target: &Path,
    arguments: &[&str],
    input: &str,
    timeout: Duration,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    run(git::command(target).args(arguments), input.as_bytes(), timeout, read)
}

/// Runs git, and kills it if it takes too long or if `read` fails.
fn run<T>(
    command: &mut Command,
    input: &[u8],
    timeout: Duration,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    let output = child::stream(command, input, timeout, read).map_err(|error| {
        error.downcast::<ChildError>().map_or_else(|other| other, |it| GitError::from(it).into())
    })?;
    ensure!(output.status.success(), "git cannot read the repository");
    Ok(output.stdout)
}
