//! Which files and directories are transcripts or may contain them. Nothing else is ever opened.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use strum::IntoEnumIterator;

use crate::agent::Agent;
use crate::agent::transcript::format::{FileKind, FileName, Format};
use crate::agent::usage::Sources;

const MAX_DEPTH: usize = 6;

/// A directory that holds nothing but one agent's transcripts and what belongs to them.
#[derive(Clone, Debug)]
pub struct Root {
    pub agent: Agent,
    pub path: PathBuf,
    /// The private home of a contained agent, if it lies in one.
    pub home: Option<PathBuf>,
}

impl Root {
    pub fn all(sources: &Sources, home: Option<&Path>) -> Vec<Self> {
        let own = sources.directories.iter().map(|(agent, directory)| (*agent, directory.clone(), None));
        let contained = Agent::iter()
            .filter_map(|agent| Some((agent, home?.join(format!(".{}", agent.program().command())), home)));
        let roots = own.chain(contained).flat_map(|(agent, directory, home)| {
            let paths = agent.program().transcripts().roots().iter().map(move |name| directory.join(name));
            paths.filter_map(move |path| {
                Some(Self { agent, path: std::path::absolute(path).ok()?, home: home.map(Into::into) })
            })
        });
        roots.collect()
    }

    /// Whether a contained agent has put a symlink on the way to `directory`, which could lead anywhere on the host.
    pub fn is_redirected(&self, directory: &Path) -> bool {
        let has_link =
            |home: &PathBuf| directory.ancestors().take_while(|it| it != home).any(Path::is_symlink);
        self.home.as_ref().is_some_and(has_link)
    }

    pub fn format(&self) -> &'static dyn Format {
        self.agent.program().transcripts()
    }

    /// Gives `read` the names that lead down to `path`. `None` if that path is not searched.
    fn with_names<T>(&self, path: &Path, read: impl FnOnce(&[&str]) -> Option<T>) -> Option<T> {
        let below = path.strip_prefix(&self.path).ok()?.to_string_lossy();
        let names = Vec::from_iter(below.split_terminator('/'));
        (names.len() <= MAX_DEPTH && self.format().searches(&names)).then(|| read(&names))?
    }

    fn depth(&self, path: &Path) -> Option<usize> {
        self.with_names(path, |names| Some(names.len()))
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        path.strip_prefix(self.path.as_os_str().as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
    }

    /// Whether a new conversation can appear in this directory, or add a subdirectory to it.
    pub fn is_shallow(&self, directory: &Path) -> bool {
        self.depth(directory).is_some_and(|depth| depth <= self.format().polled_depth())
    }

    pub fn searches(&self, directory: &Path) -> bool {
        self.depth(directory).is_some()
    }

    /// Users symlink the root or a project's directory to another disk. No deeper symlink is followed.
    pub fn follows(&self, symlink: &Path) -> bool {
        self.depth(symlink).is_some_and(|depth| depth <= 1)
    }

    pub fn name(&self, file: &Path) -> Option<FileName> {
        self.with_names(file, |names| {
            let (name, directories) = names.split_last()?;
            let uncompressed = name.strip_suffix(".zst");
            let (kind, id) = self.format().classify(directories, uncompressed.unwrap_or(name))?;
            let is_compressed = uncompressed.is_some();
            (kind != FileKind::Meta || !is_compressed).then(|| FileName {
                kind,
                id: id.into(),
                is_compressed,
            })
        })
    }
}
