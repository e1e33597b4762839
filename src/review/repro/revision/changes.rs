//! Whether a working tree differs from its HEAD. `git status` would run the repository's filters, so this
//! compares bytes, and asks git only for names, settings and attributes.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::audit::run::source_ref::Commit;
use crate::base::files::OpenDirectory;
use crate::base::log::LogError;
use crate::review::repro::tree::{self, Entry, Kind};

const MAX_COMPARED_BYTES: u64 = 64 << 20;
const LFS_POINTER: &[u8] = b"version https://git-lfs";
const ATTRIBUTES: [&str; 5] = ["text", "eol", "ident", "working-tree-encoding", "filter"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    No,
    Unknown,
    Yes,
}

/// How a file compares before its attributes are known.
enum Comparison {
    Settled(Change),
    /// It is the committed file with CRLF for some or all of the LFs.
    AddsCarriageReturns,
    OtherLineEnds,
    OtherContent,
}

/// `None` where it cannot be told.
pub fn is_dirty(root: &Path, head: &Commit) -> Option<bool> {
    match change(root, head)? {
        Change::Unknown => None,
        change => Some(change == Change::Yes),
    }
}

fn change(root: &Path, head: &Commit) -> Option<Change> {
    let listed = tree::listed_files(root).or_log("list the working tree's files")?;
    // A sparse checkout leaves files out on purpose. One that is present still runs, so it is compared.
    let is_absent = |path: &Path| root.join(path).symlink_metadata().is_err();
    let (left_out, present): (Vec<_>, Vec<_>) =
        listed.iter().partition(|it| it.is_skipped && is_absent(&it.path));
    let left_out: HashSet<&Path> = left_out.iter().map(|file| file.path.as_path()).collect();
    let entries = tree::entries_except(root, head, &left_out)
        .or_log("list the files of HEAD")
        .filter(|entries| !entries.is_empty())?;
    let committed: HashSet<&Path> = entries.iter().map(|entry| entry.path.as_path()).collect();
    if present.iter().any(|file| !committed.contains(file.path.as_path())) {
        return Some(Change::Yes);
    }

    let worktree = Worktree::open(root)?;
    let has_submodule = entries.iter().any(|entry| entry.kind == Kind::Submodule);
    let (mut change, mut differing) = (if has_submodule { Change::Unknown } else { Change::No }, Vec::new());
    let compared = tree::each_blob(root, &entries, |entry, content| {
        match worktree.compare(entry, content) {
            Some(Comparison::Settled(settled)) => change = change.max(settled),
            Some(comparison) => differing.push((entry.path.clone(), comparison)),
            None => change = change.max(Change::Unknown),
        }
        // One change settles it.
        if change == Change::Yes { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    });
    if compared.is_err() {
        change = change.max(Change::Unknown);
    }
    if change == Change::Yes || differing.is_empty() {
        return Some(change);
    }
    let attributes = tree::attributes(root, differing.iter().map(|(path, _)| path.as_path()), &ATTRIBUTES)
        .or_log("read git attributes")?;
    let explained =
        differing.iter().map(|(path, comparison)| worktree.explain(path, comparison, &attributes));
    Some(explained.fold(change, Change::max))
}

/// A working tree, with the settings that say how git writes files into it.
struct Worktree<'a> {
    root: &'a Path,
    directory: OpenDirectory,
    converts_line_ends: bool,
    keeps_modes: bool,
    keeps_symlinks: bool,
    index: Option<PathBuf>,
}

impl<'a> Worktree<'a> {
    fn open(root: &'a Path) -> Option<Self> {
        let is_on = |key, default| {
            tree::setting(root, key, default).or_log("read a git setting").map(|value| value != "false")
        };
        Some(Self {
            root,
            directory: OpenDirectory::open(root).ok()?,
            converts_line_ends: is_on("core.autocrlf", false)?,
            keeps_modes: is_on("core.fileMode", true)?,
            keeps_symlinks: is_on("core.symlinks", true)?,
            index: tree::index_path(root).ok(),
        })
    }

    /// `None` if either side cannot be read.
    fn compare(&self, entry: &Entry, content: &mut dyn Read) -> Option<Comparison> {
        let settled = |differs| Some(Comparison::Settled(if differs { Change::Yes } else { Change::No }));
        let place = self.root.join(&entry.path);
        let info = match place.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return None,
            Err(_) => return settled(true),
            Ok(info) => info,
        };
        let committed = tree::bytes((entry.size <= MAX_COMPARED_BYTES).then_some(content)?).ok()?;
        let is_executable = info.permissions().mode() & 0o100 != 0;
        match entry.kind {
            Kind::Link if info.is_symlink() => {
                return settled(place.read_link().ok()?.into_os_string().into_vec() != committed);
            }
            Kind::Link if self.keeps_symlinks => return settled(true),
            Kind::File { executable } if self.keeps_modes && executable != is_executable => {
                return settled(true);
            }
            _ if !info.is_file() => return settled(true),
            _ => {}
        }
        let present = self.directory.read(&entry.path, MAX_COMPARED_BYTES).ok()?;
        if present == committed {
            return settled(false);
        }
        if committed.starts_with(LFS_POINTER) {
            return None;
        }
        Some(if with_line_feeds(&present).eq(committed.iter().copied()) {
            Comparison::AddsCarriageReturns
        } else if with_line_feeds(&present).eq(with_line_feeds(&committed)) {
            Comparison::OtherLineEnds
        } else {
            Comparison::OtherContent
        })
    }

    /// Whether the checkout's conversions explain a difference.
    fn explain(
        &self,
        path: &Path,
        comparison: &Comparison,
        attributes: &HashMap<(PathBuf, String), String>,
    ) -> Change {
        let value = |name: &str| attributes.get(&(path.to_owned(), name.to_owned())).map(String::as_str);
        let has = |name| value(name).is_some_and(|value| value != "unset");
        let is_text =
            value("text") != Some("unset") && (has("text") || has("eol") || self.converts_line_ends);
        let is_rewritten = has("ident") || has("working-tree-encoding") || has("filter");
        match comparison {
            Comparison::Settled(change) => *change,
            Comparison::AddsCarriageReturns if is_text => Change::No,
            Comparison::AddsCarriageReturns | Comparison::OtherLineEnds => Change::Unknown,
            Comparison::OtherContent if is_rewritten && !self.is_newer_than_index(path) => Change::Unknown,
            Comparison::OtherContent => Change::Yes,
        }
    }

    /// git writes the index after the files that it checks out, so a later change is not a filter's.
    fn is_newer_than_index(&self, path: &Path) -> bool {
        let modified =
            |path: &Path| self.root.join(path).symlink_metadata().and_then(|it| it.modified()).ok();
        self.index.as_deref().and_then(modified).is_some_and(|index| modified(path) > Some(index))
    }
}

/// `content` with LF in place of each CRLF.
fn with_line_feeds(content: &[u8]) -> impl Iterator<Item = u8> {
    (0..content.len()).filter(|at| !content[*at..].starts_with(b"\r\n")).map(|at| content[at])
}
