//! The audited source. An untrusted run names the directory and the files, so every path is checked.

pub mod checkout;
pub mod extent;
pub mod git;
pub mod highlight;
pub mod subdirectory;

use std::path::{Component, Path, PathBuf};

use crate::audit::run::Run;
use crate::audit::run::source_ref::Commit;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::paths;
use crate::base::text::{self, UntrustedText};

const MAX_SOURCE_BYTES: u64 = 8 << 20;

/// A directory that may be read as the audited source, and the commit to read it at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Absolute, with symlinks resolved.
    pub root: PathBuf,
    pub commit: Option<Commit>,
    /// The audit saw changes that the commit does not hold.
    pub was_dirty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoTarget {
    #[error("the target {} is refused: {reason}", text::path(.path))]
    Refused { path: PathBuf, reason: paths::OffLimits },
    #[error("the target {} is not a directory on this machine; name the checkout with --target", text::path(.0))]
    Elsewhere(PathBuf),
    #[error("the run records no target; name the checkout with --target")]
    Unrecorded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub text: String,
    /// The commit that it was read at, or `None` for the working tree.
    pub commit: Option<Commit>,
    /// Why this may not be what the audit saw, or what is there today.
    pub warnings: Vec<String>,
}

impl Target {
    /// `chosen`, else the recorded target, else the checkout that holds the run.
    pub fn of(run: &Run, chosen: Option<&Path>) -> Result<Self, NoTarget> {
        let metadata = run.metadata();
        let recorded = metadata.and_then(|metadata| metadata.target.as_ref());
        let recorded = recorded.map(|target| paths::expand_home(Path::new(target.raw())));
        // A relative target was relative to the agent's working directory, which nothing records.
        let present = recorded.as_deref().filter(|path| path.is_absolute() && path.is_dir());
        let path = chosen.or(present).map(Path::to_owned).or_else(|| in_checkout(run));
        let path = path.ok_or_else(|| recorded.clone().map_or(NoTarget::Unrecorded, NoTarget::Elsewhere))?;
        let root = path.canonicalize().ok().filter(|root| root.is_dir());
        let root = root.ok_or_else(|| NoTarget::Elsewhere(path.to_owned()))?;
        if let Some(reason) = paths::off_limits(&root) {
            return Err(NoTarget::Refused { path: root, reason });
        }
        let was_dirty = metadata.is_some_and(|metadata| metadata.source.dirty == Some(true));
        Ok(Self { root, commit: run.commit().cloned(), was_dirty })
    }

    /// A cited file as the audit saw it, or else as it is now.
    pub fn read(&self, cited: &UntrustedText) -> Result<SourceFile, ReadError> {
        let relative = self.relative(cited)?;
        let today = self.resolve(cited).and_then(|path| {
            let inside = path.strip_prefix(&self.root).map_err(|_| ReadError::Escapes)?;
            OpenDirectory::open(&self.root)?.read(inside, MAX_SOURCE_BYTES).map(source_text)
        });
        let Some(commit) = &self.commit else {
            let warnings = vec!["The run records no commit, so this is the working tree.".into()];
            return Ok(SourceFile { text: today?, commit: None, warnings });
        };
        let short = commit.short();
        let text = match git::blob(&self.root, commit, relative, MAX_SOURCE_BYTES) {
            Ok(bytes) => source_text(bytes),
            Err(why) => {
                let warnings = vec![format!("This is the working tree, not {short}: {why}.")];
                return Ok(SourceFile { text: today?, commit: None, warnings });
            }
        };
        let mut warnings = Vec::new();
        match today {
            Ok(today) if today == text => {}
            Ok(_) if self.was_dirty => warnings.push(format!(
                "The file has changed since {short}. The audited tree was dirty, so the audit may have seen neither version."
            )),
            Ok(_) => warnings.push(format!("The file has changed since {short}.")),
            Err(error) => warnings.push(format!("The file has changed since {short}: {error}.")),
        }
        Ok(SourceFile { text, commit: Some(commit.clone()), warnings })
    }

    /// The absolute path of a cited regular file in the working tree. A symlink may not lead outside.
    pub fn resolve(&self, cited: &UntrustedText) -> Result<PathBuf, ReadError> {
        let path = self.root.join(self.relative(cited)?).canonicalize()?;
        match (path.starts_with(&self.root), path.is_file()) {
            (false, _) => Err(ReadError::Escapes),
            (true, false) => Err(ReadError::NotRegular),
            (true, true) => Ok(path),
        }
    }

    fn relative<'a>(&self, cited: &'a UntrustedText) -> Result<&'a Path, ReadError> {
        let path = Path::new(cited.raw());
        let path = path.strip_prefix(&self.root).unwrap_or(path);
        let stays_inside =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if stays_inside { Ok(path) } else { Err(ReadError::Escapes) }
    }
}

/// The audited directory of the checkout that holds the run, or of the checkout of the same name that auditdeck was
/// started in.
fn in_checkout(run: &Run) -> Option<PathBuf> {
    let top = run.location.checkout.as_deref()?;
    let is_only_a_namesake = !run.location.path.starts_with(top)
        && run.commit().is_some_and(|commit| checkout::lacks(top, commit));
    (!is_only_a_namesake).then(|| top.join(subdirectory::audited(top, run)))
}

/// A checkout may convert line ends, which is no change to the code.
fn source_text(bytes: Vec<u8>) -> String {
    files::decode(bytes).text.replace("\r\n", "\n")
}

#[cfg(test)]
pub mod tests;
