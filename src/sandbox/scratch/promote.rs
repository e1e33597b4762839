//! Copies the files named by `--keep` out of scratch, after every process has ended. The skill calls this
//! promotion, and its rules apply.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::input::InputDir;
use crate::audit::run::layout;
use crate::base::log::LogError;
use crate::base::text::{self, hex};
use crate::sandbox::error::{During, Error};
use crate::sandbox::mounts::HostView;
use crate::sandbox::types::{Limits, Size, TARGET};

pub const OPEN_DIR: OFlags =
    OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Files to bring out of `/scratch` once every process has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keep {
    pub files: Vec<String>,
    /// Made if it is missing.
    pub artifacts: PathBuf,
}

impl Keep {
    /// For an agent's `agents/<id>/scratch`: its evidence goes to the `artifacts` directory beside it.
    pub fn beside(scratch: &Path, files: Vec<String>) -> Result<Self, Error> {
        let scratch: PathBuf =
            std::path::absolute(scratch).during("find the scratch directory")?.iter().collect();
        // Through a symlink, one agent's result could come from another's files.
        match agent_dir(&scratch, "scratch").filter(|_| !scratch.is_symlink()) {
            Some(agent) => Ok(Self { files, artifacts: agent.join(layout::ARTIFACTS) }),
            None => Err(Error::Settings(format!(
                "--keep needs --artifacts, since {} is not a run's agents/ID/scratch directory",
                text::path(&scratch)
            ))),
        }
    }

    /// The supervisor has no working directory in common with us.
    pub(in crate::sandbox) fn into_absolute(self) -> Result<Self, Error> {
        Ok(Self {
            artifacts: std::path::absolute(&self.artifacts).during("find the artifacts directory")?,
            ..self
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promoted {
    /// Relative to both `/scratch` and the artifacts directory.
    pub name: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    pub name: String,
    pub reason: Refusal,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    #[error("the command did not leave it in /scratch")]
    Missing,
    #[error("it is a symlink or lies behind one")]
    Link,
    #[error("it has more than one hard link")]
    HardLink,
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is larger than the cap of {0} a file")]
    TooLarge(Size),
    #[error("it would take the kept files over the cap of {0} in all")]
    OverTotal(Size),
    #[error("it changed while it was copied")]
    Changed,
    #[error("it was copied in with --scratch, and the command did not change it")]
    Unchanged,
    #[error("it is empty, so it is no evidence")]
    Empty,
    #[error("the artifacts directory already has that name, and nothing is overwritten")]
    Exists,
    #[error("its place in the artifacts directory lies behind a symlink or a file")]
    DestinationBlocked,
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<Errno> for Refusal {
    fn from(errno: Errno) -> Self {
        io::Error::from(errno).into()
    }
}

/// What must be the same before and after a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStat {
    pub mode: u32,
    pub links: u64,
    pub size: u64,
    pub inode: u64,
    pub changed_at: (i64, i64),
}

/// A file in scratch, however the backend reaches it.
pub trait Source: Read {
    fn stat(&mut self) -> Result<FileStat, Refusal>;
}

/// The names, the caps and the destination, all fixed before the command runs.
pub struct Promotion {
    artifacts: OwnedFd,
    names: Vec<String>,
    /// The SHA-256 of each named file that was copied into scratch before the command ran.
    input_hashes: HashMap<String, String>,
    /// False for an agent, which cites its artifacts as results. Anyone else may want an empty marker file.
    accepts_empty: bool,
    file_cap: Size,
    total_cap: Size,
    promoted: Vec<Promoted>,
    refused: Vec<Refused>,
}

impl Promotion {
    pub fn prepare(
        keep: &Keep,
        view: &HostView,
        limits: &Limits,
        scratch_input: Option<&InputDir>,
    ) -> Result<Self, Error> {
        let mut names = Vec::new();
        for name in &keep.files {
            let name = scratch_relative(name)?;
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let artifacts = open_artifacts(&keep.artifacts, view).map_err(|error| {
            let advice = match error.kind() {
                io::ErrorKind::ReadOnlyFilesystem => "; under Codex, make the run writable with --add-dir",
                _ => "",
            };
            Error::Settings(format!("cannot keep files in {}: {error}{advice}", text::path(&keep.artifacts)))
        })?;
        let mut input_hashes = HashMap::new();
        for name in &names {
            require_unused(&artifacts, name, &keep.artifacts)?;
            let sha256 = initial_sha256(name, view, scratch_input, limits.keep_file);
            input_hashes
                .extend(sha256.during("read the scratch directory")?.map(|sha256| (name.clone(), sha256)));
        }
        Ok(Self {
            artifacts,
            names,
            input_hashes,
            accepts_empty: agent_dir(&keep.artifacts, layout::ARTIFACTS).is_none(),
            file_cap: limits.keep_file,
            total_cap: limits.keep_total,
            promoted: Vec::new(),
            refused: Vec::new(),
        })
    }

    /// Promotes or refuses every name. `open` must not follow a symlink.
    pub fn take_from<S: Source>(&mut self, mut open: impl FnMut(&str) -> Result<S, Refusal>) {
        for name in std::mem::take(&mut self.names) {
            match open(&name).and_then(|source| self.promote(&name, source)) {
                Ok(promoted) => self.promoted.push(promoted),
                Err(reason) => self.refused.push(Refused { name, reason }),
            }
        }
    }

    pub fn results(mut self) -> (Vec<Promoted>, Vec<Refused>) {
        let reason =
            Refusal::Failed("scratch was out of reach, or not every process had provably ended".into());
        self.refused.extend(self.names.into_iter().map(|name| Refused { name, reason: reason.clone() }));
        (self.promoted, self.refused)
    }

    fn promote(&self, name: &str, mut source: impl Source) -> Result<Promoted, Refusal> {
        let stat = source.stat()?;
        require_regular(stat.mode)?;
        if stat.links != 1 {
            return Err(Refusal::HardLink);
        }
        if stat.size == 0 && !self.accepts_empty {
            return Err(Refusal::Empty);
        }
        if stat.size > self.file_cap.0 {
            return Err(Refusal::TooLarge(self.file_cap));
        }
        if stat.size + self.promoted.iter().map(|file| file.size).sum::<u64>() > self.total_cap.0 {
            return Err(Refusal::OverTotal(self.total_cap));
        }
        let (dir, leaf) = self.make_parents(name)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let created = rustix::fs::openat(&dir, leaf, flags, Mode::from_raw_mode(0o644));
        let file =
            created.map_err(|errno| if errno == Errno::EXIST { Refusal::Exists } else { errno.into() })?;
        let copied = copy_unchanged(&mut source, stat, File::from(file)).and_then(|sha256| {
            if self.input_hashes.get(name) == Some(&sha256) { Err(Refusal::Unchanged) } else { Ok(sha256) }
        });
        let sha256 = copied.inspect_err(|_| {
            rustix::fs::unlinkat(&dir, leaf, AtFlags::empty()).or_log("remove a refused file");
        })?;
        Ok(Promoted { name: name.to_owned(), size: stat.size, sha256 })
    }

    fn make_parents<'a>(&self, name: &'a str) -> Result<(OwnedFd, &'a str), Refusal> {
        let (parents, leaf) = name.rsplit_once('/').unwrap_or(("", name));
        let mut dir = self.artifacts.try_clone()?;
        for parent in parents.split_terminator('/') {
            match rustix::fs::mkdirat(&dir, parent, Mode::from_raw_mode(0o755)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno.into()),
            }
            let opened = rustix::fs::openat(&dir, parent, OPEN_DIR, Mode::empty());
            dir = opened.map_err(|_| Refusal::DestinationBlocked)?;
        }
        Ok((dir, leaf))
    }
}

/// Of the file that is at `name` before the command runs, from `--scratch` or from a prepared cache.
fn initial_sha256(
    name: &str,
    view: &HostView,
    input: Option<&InputDir>,
    cap: Size,
) -> io::Result<Option<String>> {
    let inside = Path::new("/scratch").join(name);
    let cached =
        || view.layers_at(&inside).find(|it| it.canonicalize().is_ok_and(|real| real == *it && it.is_file()));
    let file = match input.map_or(Ok(None), |input| input.file(name.as_ref()))? {
        None => cached().map(File::open).transpose()?,
        copied_in => copied_in,
    };
    let Some(file) = file else { return Ok(None) };
    let mut content = Vec::new();
    file.take(cap.0.saturating_add(1)).read_to_end(&mut content).map(|_| Some(text::sha256(content)))
}

/// `agents/<id>`, if `dir` is its subdirectory called `name`.
fn agent_dir<'a>(dir: &'a Path, name: &str) -> Option<&'a Path> {
    let agent = dir.parent().filter(|_| dir.ends_with(name))?;
    agent.parent()?.ends_with(layout::AGENTS).then_some(agent)
}

/// Refuses a name that is taken before the command runs, since its result could only be thrown away.
fn require_unused(artifacts: &OwnedFd, name: &str, shown_as: &Path) -> Result<(), Error> {
    let is_taken = |name: &Path| rustix::fs::statat(artifacts, name, AtFlags::SYMLINK_NOFOLLOW).is_ok();
    let path = Path::new(name);
    if !is_taken(path) {
        return Ok(());
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let extension = path.extension().map(|it| format!(".{}", it.to_string_lossy())).unwrap_or_default();
    let mut numbered = (2u64..).map(|number| path.with_file_name(format!("{stem}-{number}{extension}")));
    Err(Error::Settings(format!(
        "nothing was run: {} already exists, and evidence is never overwritten; write and keep a new name, \
         such as {}",
        text::path(&shown_as.join(name)),
        text::path(&numbered.find(|name| !is_taken(name)).unwrap_or_default()),
    )))
}

/// Judges a file by the type bits of its mode.
pub fn require_regular(mode: u32) -> Result<(), Refusal> {
    match mode & 0o170_000 {
        0o100_000 => Ok(()),
        0o120_000 => Err(Refusal::Link),
        _ => Err(Refusal::NotRegular),
    }
}

/// Copies exactly the size that was checked, and returns its SHA-256.
fn copy_unchanged(source: &mut impl Source, stat: FileStat, mut sink: File) -> Result<String, Refusal> {
    let (mut digest, mut chunk, mut content) = (Sha256::new(), vec![0; 1 << 16], source.take(stat.size));
    while let length @ 1.. = content.read(&mut chunk)? {
        digest.update(&chunk[..length]);
        sink.write_all(&chunk[..length])?;
    }
    if content.limit() > 0 || source.stat()? != stat {
        Err(Refusal::Changed)
    } else {
        Ok(hex(&digest.finalize()))
    }
}

/// `out/log`, `./out/log` and `/scratch/out/log` name the same file.
pub fn scratch_relative(name: &str) -> Result<String, Error> {
    let path = Path::new(name);
    let parts = path.strip_prefix("/scratch").unwrap_or(path).components();
    let parts = parts.filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(part) => part.to_str(),
        _ => None,
    });
    match parts.collect::<Option<Vec<_>>>() {
        Some(parts) if !parts.is_empty() => Ok(parts.join("/")),
        _ => Err(Error::Settings(format!(
            "refusing to keep {}: name a file below /scratch, by a path that does not climb",
            text::one_line(name)
        ))),
    }
}

fn open_artifacts(artifacts: &Path, view: &HostView) -> io::Result<OwnedFd> {
    let artifacts: PathBuf = artifacts.components().collect();
    if artifacts.is_symlink() {
        return Err(io::Error::other("it is a symlink"));
    }
    let existing = artifacts.ancestors().find(|dir| dir.exists()).unwrap_or(&artifacts);
    let missing = artifacts.strip_prefix(existing).map_err(io::Error::other)?;
    if missing.components().any(|part| part == Component::ParentDir) {
        return Err(io::Error::other("its path climbs out of a directory that does not exist"));
    }
    let resolved: PathBuf = existing.canonicalize()?.join(missing).components().collect();
    // A run directory inside the target is the one place there that may receive evidence.
    let in_run = resolved.ancestors().any(layout::is_run);
    if let Some(relative) = view.mounts.first().and_then(|target| resolved.strip_prefix(&target.source).ok())
        && !(in_run && view.masks(&Path::new(TARGET).join(relative)))
    {
        return Err(io::Error::other("it lies in the target, which is never written to"));
    }
    fs::create_dir_all(&resolved)?;
    rustix::fs::access(&resolved, rustix::fs::Access::WRITE_OK)?;
    Ok(rustix::fs::open(&resolved, OPEN_DIR, Mode::empty())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four bytes, described by one set of facts before the copy and by another after it.
    struct Shifting(&'static [u8], Vec<FileStat>);

    impl Read for Shifting {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer)
        }
    }

    impl Source for Shifting {
        fn stat(&mut self) -> Result<FileStat, Refusal> {
            Ok(self.1.remove(0))
        }
    }

    #[test]
    fn a_file_that_changes_is_refused_and_leaves_nothing() {
        let steady = FileStat { mode: 0o100_644, links: 1, size: 4, inode: 7, changed_at: (1, 0) };
        for (before, after) in [
            (steady, FileStat { size: 5, ..steady }),
            (steady, FileStat { links: 2, ..steady }),
            (steady, FileStat { inode: 8, ..steady }),
            (steady, FileStat { changed_at: (1, 1), ..steady }),
            (FileStat { size: 5, ..steady }, FileStat { size: 5, ..steady }),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let mut promotion = Promotion {
                artifacts: File::open(dir.path()).unwrap().into(),
                names: vec!["log".into()],
                input_hashes: HashMap::new(),
                accepts_empty: true,
                file_cap: Size(9),
                total_cap: Size(9),
                promoted: Vec::new(),
                refused: Vec::new(),
            };
            promotion.take_from(|_| Ok(Shifting(b"data", vec![before, after])));
            let refused = Refused { name: "log".into(), reason: Refusal::Changed };
            assert_eq!(promotion.results(), (vec![], vec![refused]));
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
        }
    }
}
