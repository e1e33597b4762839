//! Decides whether a path that an agent wrote to is in this run, in another run, or in none.

use std::path::{Component, Path};
use std::slice;

use memchr::memmem::Finder;

use crate::agent::shell_line;
use crate::audit::run::{Run, layout};

/// The name of the directory in which the skill keeps runs unless it is told otherwise.
const DEFAULT_ROOT: &str = "security-audit-skill";
/// How far below the top of its checkout a target is looked for.
const MAX_TARGET_DEPTH: usize = 8;

/// The paths by which a transcript may name a run. The transcript may be from another machine, or from before the run
/// was copied.
#[derive(Clone, Debug)]
pub struct RunPaths {
    /// A path is in the run if it contains one of these sequences of names.
    suffixes: Vec<Vec<String>>,
    directory: String,
    /// A part of the directory's name that is never escaped in JSON.
    stem: Finder<'static>,
    agents: Finder<'static>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteTarget {
    Ours(Written),
    AnotherRun,
}

/// Which of the run's files was written, as far as that indicates a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Findings,
    Report,
    Other,
}

impl PartialEq for RunPaths {
    fn eq(&self, other: &Self) -> bool {
        self.suffixes == other.suffixes
    }
}

impl RunPaths {
    pub fn of(run: &Run) -> Self {
        let (path, repos) = (segments(&run.location.path), repository_names(run));
        let (last_two, directory) =
            (&path[path.len().saturating_sub(2)..], &path[path.len().saturating_sub(1)..]);
        let below = |start: &[String], rest: &[String]| [start, rest].concat();
        let checkout = run.location.checkout.as_deref().filter(|it| run.location.path.starts_with(it));
        let target = run.metadata().and_then(|it| it.target.as_ref()).map(|it| segments(it.raw().as_ref()));
        let target = target.unwrap_or_default();

        let mut suffixes = Vec::new();
        if run.number().is_some() {
            suffixes.extend(repos.iter().map(|repo| below(slice::from_ref(repo), directory)));
        }
        // The run may be a copy of one under the default root, in a directory named after the target.
        if run.number().is_some() && !run.location.names_repository() {
            let names = target.last().cloned().into_iter().chain(checkout.and_then(|it| segments(it).pop()));
            suffixes.extend(names.map(|name| below(&[DEFAULT_ROOT.into(), name], directory)));
        }
        // Many projects have a `security-audit/run-1`, so there the project's name is part of the suffix.
        let is_generic = |name: &String| {
            !repos.contains(name) && (name.contains("audit") || name == "docs" || name == "runs")
        };
        if let Some(checkout) = checkout {
            let mut above = segments(checkout);
            let within = &path[above.len()..];
            let names = above.pop().into_iter().chain(repos.iter().cloned()).map(|name| vec![name]);
            let starts = names.chain(checkout_paths(&target, checkout)).filter(|_| !within.is_empty());
            suffixes.extend(starts.map(|start| below(&start, within)));
        }
        if checkout.is_none_or(|it| it == run.location.path) || !last_two.first().is_some_and(is_generic) {
            suffixes.push(last_two.into());
        }
        suffixes.retain(|suffix| !suffix.is_empty());
        Self::new(suffixes)
    }

    pub fn new(suffixes: Vec<Vec<String>>) -> Self {
        let directory = suffixes.last().and_then(|suffix| suffix.last()).cloned().unwrap_or_default();
        let mut plain =
            directory.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter));
        let stem = if is_numbered(&directory) { &directory[..4] } else { plain.next().unwrap_or_default() };
        Self {
            stem: Finder::new(stem).into_owned(),
            agents: Finder::new(layout::AGENTS).into_owned(),
            suffixes,
            directory,
        }
    }

    /// A quick search that is false only if no write in `text` can be to this run. It saves parsing most
    /// conversations.
    pub fn may_be_named_in(&self, text: &[u8]) -> bool {
        let number = self.directory.as_bytes().get(4..).filter(|_| is_numbered(&self.directory));
        self.stem.find_iter(text).any(|at| {
            let after = &text[at + self.stem.needle().len()..];
            // The number may be quoted, or be a variable's.
            number.is_none_or(|number| {
                after.starts_with(number) || after.first().is_some_and(|it| b"$\\\"'{".contains(it))
            })
        })
    }

    /// `directory` is where a relative path starts.
    pub fn target(&self, directory: &str, path: &str) -> Option<WriteTarget> {
        let start = if path.starts_with(['/', '~', shell_line::UNKNOWN]) { "" } else { directory };
        let mut segments = Vec::new();
        for segment in start.split('/').chain(path.split('/')) {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        let inside = self.suffixes.iter().find_map(|suffix| {
            Some(&segments[segments.windows(suffix.len()).position(|row| row == suffix)? + suffix.len()..])
        });
        match inside {
            Some([layout::FINDINGS]) => Some(WriteTarget::Ours(Written::Findings)),
            Some([layout::REPORT | layout::FINDINGS_DETAIL | layout::NEEDS_VALIDATION]) => {
                Some(WriteTarget::Ours(Written::Report))
            }
            Some(_) => Some(WriteTarget::Ours(Written::Other)),
            None => {
                segments.iter().skip(1).any(|segment| is_numbered(segment)).then_some(WriteTarget::AnotherRun)
            }
        }
    }

    /// The `<id>` of `<run>/agents/<id>/` in a prompt. A scratch directory is preferred, since an artifacts directory
    /// may belong to the agent whose work this one checks.
    pub fn agent_in<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        let after_slash = |text: &'a str| text.strip_prefix('/');
        let mut named = self.agents.find_iter(prompt.as_bytes()).filter_map(|at| {
            prompt[..at].strip_suffix('/')?.strip_suffix(&self.directory)?;
            let rest = after_slash(&prompt[at + layout::AGENTS.len()..])?;
            let length = rest
                .bytes()
                .take(64)
                .take_while(|it| it.is_ascii_alphanumeric() || b"-_".contains(it))
                .count();
            Some((
                &rest[..length],
                after_slash(&rest[length..]).filter(|_| length > 0)?.starts_with("scratch"),
            ))
        });
        let first = named.next()?;
        Some([first].into_iter().chain(named).find(|(_, is_scratch)| *is_scratch).unwrap_or(first).0)
    }
}

/// The names in a path, without a leading home directory.
fn segments(path: &Path) -> Vec<String> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let names = names.map(|name| name.as_os_str().to_string_lossy().into_owned());
    names.skip_while(|name| name == "~" || name == "$HOME").collect()
}

/// What the run's repository is called. The metadata may give `owner/name` or an address.
fn repository_names(run: &Run) -> Vec<String> {
    let stated = run.metadata().and_then(|it| it.repo.as_ref()).filter(|_| !run.location.names_repository());
    let name = |repo: &str| {
        let last = repo.rsplit(['/', ':']).find(|part| !part.is_empty())?;
        Some(last.strip_suffix(".git").unwrap_or(last).to_owned())
    };
    let stated = stated.and_then(|repo| name(repo.raw())).filter(|name| !name.contains("security-audit"));
    let mut names = Vec::from_iter(name(run.repo.raw()).into_iter().chain(stated));
    names.dedup();
    names
}

/// Where the agent may have seen the checkout, as in a container: at `target`, or above it if that is a subdirectory.
fn checkout_paths(target: &[String], checkout: &Path) -> impl Iterator<Item = Vec<String>> {
    let contains = |subdirectory: &[String]| checkout.join(subdirectory.join("/")).is_dir();
    let splits = (1..=target.len()).rev().take(MAX_TARGET_DEPTH).map(|length| target.split_at(length));
    splits.filter(move |(_, subdirectory)| contains(subdirectory)).map(|(top, _)| top.to_vec())
}

fn is_numbered(name: &str) -> bool {
    name.strip_prefix("run-")
        .is_some_and(|number| !number.is_empty() && number.bytes().all(|it| it.is_ascii_digit()))
}
