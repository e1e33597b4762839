//! The files that a run directory holds. `scratch/` is never entered and no symlink is followed.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::FileType;

use super::layout;
use crate::base::files::OpenDirectory;
use crate::base::text::UntrustedText;

const MAX_ENTRIES: usize = 10_000;
const MAX_ARTIFACT_DEPTH: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub files: Vec<RunFile>,
    /// `None` when there is no `agents/`.
    pub agent_directories: Option<Vec<AgentDirectory>>,
    /// Every directory that was listed below the run directory, for the watcher.
    pub directories: Vec<PathBuf>,
    /// The listing stopped at its limit.
    pub cut_short: bool,
    /// The indexes of `files`, sorted by their paths as text, which is what an agent's id is.
    by_path: Vec<usize>,
    last_change: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFile {
    /// Relative to the run directory.
    pub path: PathBuf,
    pub size: u64,
    /// The number of hard links.
    pub links: u64,
    pub created: Option<SystemTime>,
    pub modified: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentDirectory {
    pub id: UntrustedText,
    pub created: Option<SystemTime>,
}

impl Inventory {
    pub fn take(run: &OpenDirectory, path: &Path) -> Self {
        let mut walk = Walk { run: path, inventory: Self::default(), seen: 0 };
        // A run may be the repository's root, and the repository's own files are not the run's.
        let is_repository_root = path.join(".git").symlink_metadata().is_ok();
        walk.list(run, Path::new(""), if is_repository_root { Place::Repository } else { Place::Run });
        let Self { files, agent_directories, .. } = &walk.inventory;
        let mut by_path: Vec<usize> = (0..files.len()).collect();
        by_path.sort_by_cached_key(|index| files[*index].path.to_string_lossy());
        let directories = agent_directories.iter().flatten().map(|directory| directory.created);
        let last_change = files.iter().map(|file| file.modified).chain(directories).max().flatten();
        Self { by_path, last_change, ..walk.inventory }
    }

    pub fn file(&self, path: impl AsRef<Path>) -> Option<&RunFile> {
        let path: PathBuf = path.as_ref().components().collect();
        let text = path.to_string_lossy();
        self.starting_at(&text)
            .take_while(|file| file.path.to_string_lossy() == text)
            .find(|file| file.path == path)
    }

    /// The files in an agent's directory.
    pub fn files_of(&self, agent: &UntrustedText) -> impl Iterator<Item = &RunFile> + use<'_> {
        let directory = format!("{}/{}/", layout::AGENTS, agent.raw());
        self.starting_at(&directory)
            .take_while(move |file| file.path.to_string_lossy().starts_with(&directory))
    }

    fn starting_at(&self, path: &str) -> impl Iterator<Item = &RunFile> + use<'_> {
        let first = self.by_path.partition_point(|index| *self.files[*index].path.to_string_lossy() < *path);
        self.by_path[first..].iter().map(|index| &self.files[*index])
    }

    pub fn last_change(&self) -> Option<SystemTime> {
        self.last_change
    }
}

impl RunFile {
    pub fn is_markdown(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    }

    /// The agent in whose directory the file lies.
    pub fn agent(&self) -> Option<&OsStr> {
        let mut parts = self.path.strip_prefix(layout::AGENTS).ok()?.iter();
        parts.next().filter(|_| parts.next().is_some())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Run,
    Repository,
    Agents,
    Agent,
    /// With this many levels still to enter.
    Below(usize),
}

impl Place {
    fn enter(self, name: &OsStr) -> Option<Self> {
        match self {
            Self::Run | Self::Repository if name == layout::AGENTS => Some(Self::Agents),
            Self::Agents => Some(Self::Agent),
            Self::Agent if name == layout::ARTIFACTS => Some(Self::Below(MAX_ARTIFACT_DEPTH)),
            _ if name.eq_ignore_ascii_case("scratch") => None,
            Self::Run => Some(Self::Below(0)),
            Self::Below(levels) => levels.checked_sub(1).map(Self::Below),
            Self::Repository | Self::Agent => None,
        }
    }
}

struct Walk<'a> {
    run: &'a Path,
    inventory: Inventory,
    seen: usize,
}

impl Walk<'_> {
    fn list(&mut self, directory: &OpenDirectory, relative: &Path, place: Place) {
        if place == Place::Agents {
            self.inventory.agent_directories = Some(Vec::new());
        }
        let mut entries = directory.entries(MAX_ENTRIES).unwrap_or_default();
        // Files come first, so that a flood of artifacts cannot crowd out the reports.
        entries.sort_by_key(|(_, kind)| *kind == FileType::Directory);
        for (name, kind) in entries {
            self.seen += 1;
            self.inventory.cut_short = self.seen > MAX_ENTRIES;
            if self.inventory.cut_short {
                return;
            }
            let is_foreign = place == Place::Repository && !layout::FILES.iter().any(|known| name == *known);
            if name.as_encoded_bytes().starts_with(b".") {
                continue;
            } else if kind == FileType::RegularFile && !is_foreign {
                self.note_file(relative.join(name));
            } else if let Some(inner) = place.enter(&name).filter(|_| kind == FileType::Directory) {
                self.enter(directory, relative.join(&name), &name, inner);
            }
        }
    }

    fn note_file(&mut self, path: PathBuf) {
        if let Ok(info) = self.run.join(&path).symlink_metadata() {
            let (created, modified) = (info.created().ok(), info.modified().ok());
            self.inventory.files.push(RunFile {
                path,
                size: info.len(),
                links: info.nlink(),
                created,
                modified,
            });
        }
    }

    fn enter(&mut self, parent: &OpenDirectory, path: PathBuf, name: &OsStr, place: Place) {
        if let (Place::Agent, Some(agents)) = (place, &mut self.inventory.agent_directories) {
            let info = self.run.join(&path).symlink_metadata().ok();
            // A copy that preserves times has a new creation time and the old modification time.
            let created = info.and_then(|info| [info.created(), info.modified()].into_iter().flatten().min());
            agents.push(AgentDirectory { id: name.to_string_lossy().into(), created });
        }
        if let Ok(directory) = parent.subdirectory(name) {
            self.list(&directory, &path, place);
            self.inventory.directories.push(path);
        }
    }
}
