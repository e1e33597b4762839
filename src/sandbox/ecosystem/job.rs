//! A job: the files and commands of one stage of `sandbox prepare`, and the directories that it brings out.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::text;

/// A job's relative paths start here, and not in the target, where a tool would find the target's configuration.
pub const WORK: &str = "/scratch/work";

/// Where a build finds [`Part::Downloads`], read-only.
pub const DOWNLOADS: &str = "/.sandbox/gate/downloads";

/// A file in [`WORK`] to which a step may add lines: `note TEXT`, `missing TEXT` or `wanted TEXT`.
pub const MESSAGES: &str = "messages";

/// A file in [`WORK`] that gives a repeated fetch the [`Message::Wanted`] of earlier builds, one on each line.
pub const WANTED: &str = "wanted";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub files: Vec<(PathBuf, String)>,
    /// Files of the target to link at the same relative path.
    pub links: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    pub steps: Vec<Step>,
    /// Run last. What they add to `/src` or change in it, outside any [`Part::Packages`], is copied to the
    /// directory that `results` gives for [`Part::Project`].
    pub project_steps: Vec<Step>,
    /// A build's part replaces the fetch's. A directory that does not exist counts as empty.
    pub results: Vec<(Part, PathBuf)>,
    /// Whether a fetch needs a writable `/src`. A build always has one.
    pub writes_source: bool,
}

/// One directory of what is prepared. A build already has the parts that its fetch brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    /// Read-only at the ecosystem's mount point.
    Files,
    /// Only for the build, at [`DOWNLOADS`].
    Downloads,
    /// Shown in `/src` where the source has no file of the same name, such as a lock file that was resolved.
    Tree,
    /// Mounted at this path below `/src`, such as `web/node_modules`.
    Packages(PathBuf),
    /// The start of the ecosystem's cache in every launch.
    Cache,
    /// Like `Tree`, but made from the target's source, and so left out once that has changed.
    Project,
    /// Likewise for `Cache`.
    ProjectCache,
}

impl Part {
    /// Its directory's name in the store.
    pub fn name(&self) -> String {
        match self {
            Self::Files => "files".into(),
            Self::Downloads => "downloads".into(),
            Self::Tree => "tree".into(),
            Self::Packages(at) => {
                format!("packages-{}", &text::sha256(at.as_os_str().as_encoded_bytes())[..16])
            }
            Self::Cache => "cache".into(),
            Self::Project => "project".into(),
            Self::ProjectCache => "project-cache".into(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub dir: PathBuf,
    pub command: Vec<String>,
    /// The file that takes its standard output.
    pub output: Option<PathBuf>,
    /// What to report if it fails, before going on. Without this, a failure ends the job.
    pub on_failure: Option<Message>,
}

/// What a job has to say besides its files. Code of a package may have written it, so it is untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Message {
    Note(String),
    /// Something that the target needs and does not get. `prepare` then exits 1, and tries again next time.
    Missing(String),
    /// A build found that it needs this too. The fetch and the build are then repeated.
    Wanted(String),
}

impl Message {
    /// Reads a line of [`MESSAGES`].
    pub fn parse(line: &str) -> Option<Self> {
        match line.split_once(' ')? {
            ("note", text) => Some(Self::Note(text.into())),
            ("missing", text) => Some(Self::Missing(text.into())),
            ("wanted", text) => Some(Self::Wanted(text.into())),
            _ => None,
        }
    }
}

impl Step {
    pub fn new(dir: impl Into<PathBuf>, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { dir: dir.into(), command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn shell(dir: impl Into<PathBuf>, script: &str) -> Self {
        Self::new(dir, ["sh", "-c", script])
    }

    pub fn or_report(self, message: Message) -> Self {
        Self { on_failure: Some(message), ..self }
    }
}

impl Job {
    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty() || !self.project_steps.is_empty()
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.push((name.to_owned(), value.into()));
    }

    pub fn bring_out(&mut self, part: Part, dir: impl AsRef<Path>) {
        self.results.push((part, dir.as_ref().to_owned()));
    }
}
