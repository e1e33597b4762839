//! A target's regular files with their numbers of lines, at a commit or in the working tree.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustix::fs::FileType;
use serde::Serialize;

use crate::audit::run::source_ref::Commit;
use crate::audit::source::git;
use crate::base::files::{OpenDirectory, ReadError};
use crate::review::repro::tree::{self, Kind};

const MAX_FILES: usize = 500_000;
const MAX_FILE_BYTES: u64 = 8 << 20;
/// As in git, a file is binary if it has a NUL this near its start.
const SNIFFED_BYTES: usize = 8000;

pub struct File {
    pub path: PathBuf,
    pub lines: Result<u64, Uncounted>,
}

/// Why a file has no weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum Uncounted {
    Binary,
    /// A program wrote it, and its lines can outnumber all the others.
    #[strum(to_string = "lock file")]
    LockFile,
    #[strum(to_string = "too large")]
    TooLarge,
    Submodule,
    Unreadable,
}

pub fn at_commit(root: &Path, commit: &Commit) -> Result<Vec<File>> {
    let entries = tree::entries(root, &tree::resolve(root, &commit.to_string())?)?;
    let (mut files, mut to_read) = (Vec::new(), Vec::new());
    for entry in entries.into_iter().filter(|entry| entry.kind != Kind::Link) {
        let is_submodule = (entry.kind == Kind::Submodule).then_some(Uncounted::Submodule);
        match is_submodule.or_else(|| not_worth_reading(&entry.path, entry.size)) {
            Some(why) => files.push(File { path: entry.path, lines: Err(why) }),
            None => to_read.push(entry),
        }
    }
    let mut buffer = Vec::new();
    tree::each_blob(root, &to_read, |entry, content| {
        files.push(File { path: entry.path.clone(), lines: count_lines(content, &mut buffer)? });
        Ok(())
    })?;
    Ok(files)
}

/// In a repository, those that git does not ignore. Symlinks are not followed.
pub fn in_working_tree(root: &Path) -> Result<Vec<File>> {
    let top = OpenDirectory::open(root)?;
    let listed = if git::is_repository(root) { tree::listed_files(root)? } else { Vec::new() };
    // A repository above the target may ignore all of it.
    let paths = if listed.is_empty() { walk(&top)? } else { listed.into_iter().map(|it| it.path).collect() };
    ensure!(paths.len() <= MAX_FILES, "it has more than {MAX_FILES} files");
    let mut buffer = Vec::new();
    let mut measure = |path: &Path| {
        let mut file = top.file(path)?;
        Ok::<_, ReadError>(match not_worth_reading(path, file.metadata()?.len()) {
            Some(why) => Err(why),
            None => count_lines(&mut file, &mut buffer)?,
        })
    };
    let file = |path: PathBuf| match measure(&path) {
        Ok(lines) => Some(File { path, lines }),
        Err(ReadError::NotRegular) if top.subdirectory(&path).is_ok() => {
            Some(File { path, lines: Err(Uncounted::Submodule) })
        }
        Err(ReadError::Io(_)) => Some(File { path, lines: Err(Uncounted::Unreadable) }),
        Err(_) => None,
    };
    Ok(paths.into_iter().filter_map(file).collect())
}

fn walk(top: &OpenDirectory) -> Result<Vec<PathBuf>> {
    let (mut pending, mut paths, mut seen) = (vec![PathBuf::new()], Vec::new(), 0);
    while let Some(parent) = pending.pop() {
        let entries = match parent.parent() {
            None => Ok(top.entries(MAX_FILES)?),
            Some(_) => top.subdirectory(&parent).and_then(|it| it.entries(MAX_FILES)),
        };
        // Measuring it then says that it cannot be read.
        let Ok(entries) = entries else {
            paths.push(parent);
            continue;
        };
        seen += entries.len();
        ensure!(seen <= MAX_FILES, "it has more than {MAX_FILES} files");
        for (name, kind) in entries.into_iter().filter(|(name, _)| name != ".git") {
            if kind == FileType::Directory { &mut pending } else { &mut paths }.push(parent.join(name));
        }
    }
    Ok(paths)
}

fn not_worth_reading(path: &Path, size: u64) -> Option<Uncounted> {
    let name = path.file_name()?.to_string_lossy();
    let endings = [".lock", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", "-shrinkwrap.json"];
    if name == "go.sum" || endings.iter().any(|ending| name.ends_with(ending)) {
        return Some(Uncounted::LockFile);
    }
    (size > MAX_FILE_BYTES).then_some(Uncounted::TooLarge)
}

/// A last line counts with or without its line feed.
fn count_lines(content: &mut dyn Read, buffer: &mut Vec<u8>) -> io::Result<Result<u64, Uncounted>> {
    buffer.clear();
    content.take(MAX_FILE_BYTES).read_to_end(buffer)?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(buffer) {
        return Ok(Ok(encoding.decode(buffer).0.lines().count() as u64));
    }
    if memchr::memchr(0, &buffer[..buffer.len().min(SNIFFED_BYTES)]).is_some() {
        return Ok(Err(Uncounted::Binary));
    }
    let is_unfinished = buffer.last().is_some_and(|last| *last != b'\n');
    Ok(Ok(memchr::memchr_iter(b'\n', buffer).count() as u64 + u64::from(is_unfinished)))
}
