//! Whether cited files exist and how many lines they have, asked of many files at once.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::git::{self, GitError};
use super::{MAX_SOURCE_BYTES, Target};
use crate::audit::run::source_ref::Commit;
use crate::base::child;
use crate::base::files::{OpenDirectory, ReadError};
use crate::base::text::UntrustedText;

/// Files asked of one git process, which has a limited time to answer.
const BATCH: usize = 2000;
const MAX_LISTING_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Lines(u64),
    Directory,
    Missing,
    /// With the reason, which follows the file's name.
    Unknown(&'static str),
}

const IN_SUBMODULE: Extent = Extent::Unknown("lies in a submodule");
const OUTSIDE: Extent = Extent::Unknown("leads outside the target");

impl Target {
    pub fn extent_today(&self, cited: &UntrustedText) -> Extent {
        let measure = || {
            let path = self.root.join(self.relative(cited)?).canonicalize()?;
            let inside = path.strip_prefix(&self.root).map_err(|_| ReadError::Escapes)?;
            if path.is_dir() {
                return Ok(Extent::Directory);
            }
            let file = OpenDirectory::open(&self.root)?.file(inside)?;
            if file.metadata()?.len() > MAX_SOURCE_BYTES {
                return Ok(Extent::Unknown("is too large to count its lines"));
            }
            Ok(Extent::Lines(count_lines(BufReader::new(file.take(MAX_SOURCE_BYTES)))?))
        };
        measure().unwrap_or_else(|error| match error {
            ReadError::Missing => Extent::Missing,
            ReadError::Io(error) if error.kind() == io::ErrorKind::NotADirectory => Extent::Missing,
            ReadError::Escapes => OUTSIDE,
            _ => Extent::Unknown("cannot be read"),
        })
    }

    /// One answer for each of `cited`, in their order.
    pub fn extents_at(&self, commit: &Commit, cited: &[&UntrustedText]) -> Result<Vec<Extent>, GitError> {
        let tree = format!("{commit}^{{tree}}");
        git::output(git::command(&self.root).args(["cat-file", "-e", &tree]), 0)?
            .ok_or(GitError::NoCommit)?;
        let mut extents = vec![OUTSIDE; cited.len()];
        let mut queried: Vec<(usize, PathBuf)> = Vec::new();
        for (index, cited) in cited.iter().enumerate() {
            match self.relative(cited) {
                // git reads one name a line.
                Ok(_) if cited.raw().contains(['\n', '\r', '\0']) => {
                    extents[index] = Extent::Unknown("is no usable path")
                }
                Ok(path) => {
                    queried.push((index, path.components().filter(|it| *it != Component::CurDir).collect()))
                }
                Err(_) => {}
            }
        }
        for batch in queried.chunks(BATCH) {
            for ((index, _), extent) in batch.iter().zip(self.measure(commit, batch)?) {
                extents[*index] = extent;
            }
        }
        queried.retain(|(index, _)| extents[*index] == Extent::Missing);
        if !queried.is_empty() {
            let absence_reasons = self
                .absence_reasons(commit, queried.iter().flat_map(|(_, path)| path.ancestors()).collect())?;
            for (index, path) in &queried {
                let above = || {
                    path.ancestors().filter_map(|it| absence_reasons.get(it)).find(|it| **it == IN_SUBMODULE)
                };
                extents[*index] =
                    absence_reasons.get(path).or_else(above).copied().unwrap_or(Extent::Missing);
            }
        }
        Ok(extents)
    }

    fn measure(&self, commit: &Commit, files: &[(usize, PathBuf)]) -> Result<Vec<Extent>, GitError> {
        let mut input = Vec::new();
        for (_, path) in files {
            input.extend([format!("{commit}:./").as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat());
        }
        let arguments = ["cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks"];
        let output =
            child::stream(git::command(&self.root).args(arguments), &input, git::TIMEOUT, |mut stdout| {
                files
                    .iter()
                    .map(|_| read_batch_entry(&mut stdout))
                    .collect::<Option<Vec<_>>>()
                    .ok_or(GitError::Failed)
            })?;
        output.status.success().then_some(output.stdout).ok_or(GitError::Failed)
    }

    /// Why git called some of `paths` missing although the commit has them: they lie in a submodule, or a partial
    /// clone has not fetched them.
    fn absence_reasons(
        &self,
        commit: &Commit,
        paths: HashSet<&Path>,
    ) -> Result<HashMap<PathBuf, Extent>, GitError> {
        let mut list = git::command(&self.root);
        list.args(["ls-tree", "-r", "-z", &commit.to_string()]);
        let listing = git::output(&mut list, MAX_LISTING_BYTES).ok().flatten().ok_or(GitError::Failed)?;
        let reason_for = |entry: &[u8]| {
            let path = Path::new(std::ffi::OsStr::from_bytes(&entry[memchr::memchr(b'\t', entry)? + 1..]));
            let why = if entry.starts_with(b"160000") {
                IN_SUBMODULE
            } else {
                Extent::Unknown("is not in this clone")
            };
            paths.contains(path).then(|| (path.to_owned(), why))
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(reason_for).collect())
    }
}

/// Reads one entry of the output of `git cat-file --batch`.
fn read_batch_entry(output: &mut impl BufRead) -> Option<Extent> {
    let mut header = Vec::new();
    output.read_until(b'\n', &mut header).ok()?;
    let header = String::from_utf8_lossy(&header);
    let (kind, size) = header.trim_end().rsplit_once(' ')?;
    if matches!(size, "missing" | "submodule") {
        return Some(Extent::Missing);
    }
    let lines = count_lines(output.by_ref().take(size.parse().ok()?)).ok()?;
    output.read_exact(&mut [0]).ok()?;
    Some(match kind {
        "blob" => Extent::Lines(lines),
        "tree" => Extent::Directory,
        "notdir" => Extent::Missing,
        "commit" => IN_SUBMODULE,
        _ => Extent::Unknown("lies behind a symlink that leads to no file of the commit"),
    })
}

/// A last line counts with or without its line feed.
fn count_lines(mut content: impl BufRead) -> io::Result<u64> {
    let (mut line_feeds, mut is_mid_line) = (0, false);
    loop {
        let chunk = content.fill_buf()?;
        let Some(last) = chunk.last() else { return Ok(line_feeds + u64::from(is_mid_line)) };
        is_mid_line = *last != b'\n';
        line_feeds += memchr::memchr_iter(b'\n', chunk).count() as u64;
        let length = chunk.len();
        content.consume(length);
    }
}
