//! Finding runs, and the repository that each belongs to.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail};

use super::layout::{self, is_run, last_write};
use super::metadata::Metadata;
use super::search;
use crate::base::text::{self, UntrustedText};

/// Where people keep runs inside a repository.
const PLACES_IN_A_CHECKOUT: [&str; 3] = ["security-audit", ".security-audit", "docs/security-audit"];
const MAX_DIRECTORY_ENTRIES: usize = 10_000;

/// Where a run lies, and what that says about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Absolute, with symlinks resolved.
    pub path: PathBuf,
    /// The directory's name, for a run under the root.
    name_under_root: Option<UntrustedText>,
    /// The project that the run is kept in, or the checkout of the same name that auditdeck was started in.
    pub checkout: Option<PathBuf>,
}

/// The places that runs are looked for in.
#[derive(Clone, Debug)]
pub struct Finder {
    pub root: PathBuf,
    /// The checkout that auditdeck was started in, or else the working directory.
    here: Option<PathBuf>,
    /// The runs that a search of that checkout found. The list of runs is asked for every second.
    found_here: Arc<OnceLock<Vec<PathBuf>>>,
}

impl Location {
    /// The directory in which the next run would appear. `None` for a run that stands alone, whose parent holds
    /// unrelated things.
    pub fn runs_directory(&self) -> Option<&Path> {
        let parent = self.path.parent()?;
        let holds_runs = self.name_under_root.is_some()
            || layout::run_number(&self.path).is_some()
            || PLACES_IN_A_CHECKOUT.iter().any(|place| parent.ends_with(place));
        holds_runs.then_some(parent)
    }

    /// Another run in the same directory.
    pub fn beside(&self, path: PathBuf) -> Self {
        Self { path, ..self.clone() }
    }

    /// Whether the run is, or lies directly in, a directory such as `security-audit`.
    pub fn is_in_a_usual_place(&self) -> bool {
        project_around(&self.path).is_some()
    }

    /// Whether the place alone says which repository the run is of.
    pub fn names_repository(&self) -> bool {
        self.name_under_root.is_some()
    }

    pub fn repository(&self, metadata: Option<&Metadata>) -> UntrustedText {
        let is_name = |name: &&UntrustedText| !name.raw().starts_with('<') && !is_audit_directory(name.raw());
        let stated = metadata.and_then(|metadata| metadata.repo.as_ref()).filter(is_name);
        self.name_under_root.as_ref().or(stated).cloned().unwrap_or_else(|| {
            let directory = self.checkout.as_deref().or(self.runs_directory()).unwrap_or(&self.path);
            let name = directory.file_name().unwrap_or_default().to_string_lossy();
            // With no checkout, a numbered run's parent stands in, unless it only says what it is for.
            let names_a_project = self.checkout.is_some() || (directory != self.path && !is_generic(&name));
            if names_a_project && !is_audit_directory(&name) {
                name.into()
            } else {
                directory.to_string_lossy().into()
            }
        })
    }
}

fn is_audit_directory(name: &str) -> bool {
    ["", "security_audit"].contains(&&*text::keyword(name.trim_start_matches('.')))
}

fn is_generic(name: &str) -> bool {
    let name = text::keyword(name.trim_start_matches('.'));
    name.starts_with("security_audit") || ["audit", "audits", "security", "runs", "docs"].contains(&&*name)
}

/// The top of the git checkout that holds `directory`.
pub fn checkout_of(directory: &Path) -> Option<PathBuf> {
    // A home directory kept in git is not the project of all that lies in it.
    let home = crate::base::paths::home().and_then(|home| home.canonicalize().ok());
    let mut below_home = directory.ancestors().take_while(|directory| Some(*directory) != home.as_deref());
    below_home.find(|directory| directory.join(".git").exists()).map(Path::to_owned)
}

/// The project around `security-audit/`, for a source tree that is no git checkout.
fn project_around(run: &Path) -> Option<PathBuf> {
    let is_place = |directory: &&Path| PLACES_IN_A_CHECKOUT.iter().any(|place| directory.ends_with(place));
    let parent = run.ancestors().take(2).find(is_place)?.parent()?;
    Some(if parent.ends_with("docs") { parent.parent()? } else { parent }.to_owned())
}

impl Finder {
    pub fn new(root: PathBuf, working_directory: Option<PathBuf>) -> Self {
        let root = std::path::absolute(&root).unwrap_or(root);
        let here = working_directory.map(|directory| checkout_of(&directory).unwrap_or(directory));
        Self { root, here, found_here: Arc::default() }
    }

    /// The git checkout that auditdeck was started in.
    pub fn checkout(&self) -> Option<&Path> {
        self.here.as_deref().filter(|here| here.join(".git").exists())
    }

    fn found_here(&self) -> &[PathBuf] {
        self.found_here.get_or_init(|| self.checkout().map(search::runs_below).unwrap_or_default())
    }

    /// The runs of each directory under the root, newest first.
    pub fn under_root(&self) -> Vec<Vec<Location>> {
        let newest_first = |directory: PathBuf| self.runs_in(&directory).into_iter().rev().collect();
        subdirectories(&self.root).into_iter().map(newest_first).collect()
    }

    /// The runs in one directory, oldest first.
    pub fn runs_in(&self, directory: &Path) -> Vec<Location> {
        let mut runs = runs_in(directory);
        runs.sort_by_cached_key(|run| (layout::run_number(run), last_write(run)));
        runs.iter().map(|run| self.location(run)).collect()
    }

    /// The newest run that the current repository keeps in its own tree.
    pub fn newest_kept_here(&self) -> Option<Location> {
        let here = self.here.as_ref()?;
        let usual = newest_of_each(PLACES_IN_A_CHECKOUT.map(|place| here.join(place)).to_vec());
        usual.or_else(|| newest_found(self.found_here())).map(|path| self.location(&path))
    }

    pub fn location(&self, path: &Path) -> Location {
        let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let root = self.root.canonicalize().unwrap_or_else(|_| self.root.clone());
        let below_root = resolved.strip_prefix(&root).or_else(|_| path.strip_prefix(&self.root)).ok();
        let name = below_root.filter(|below| below.iter().count() == 2).and_then(|below| below.iter().next());
        let name_under_root = name
            .map(|name| name.to_string_lossy())
            .filter(|name| !is_audit_directory(name))
            .map(UntrustedText::from);
        // A root that is kept in git is not the project that its runs audit.
        let holds_root = |checkout: &PathBuf| name_under_root.is_some() && root.starts_with(checkout);
        let checkout =
            checkout_of(&resolved).or_else(|| project_around(&resolved)).filter(|at| !holds_root(at));
        let is_namesake = |here: &&PathBuf| here.file_name() == name && here.join(".git").exists();
        let checkout = checkout.or_else(|| self.here.as_ref().filter(is_namesake).cloned());
        Location { path: resolved, name_under_root, checkout }
    }

    /// The run that a `RUN` argument means. Without one: the current repository's newest, else the
    /// newest of all, else none.
    pub fn resolve(&self, argument: Option<&Path>) -> anyhow::Result<Option<Location>> {
        let Some(argument) = argument else {
            let all = || newest_of_each(subdirectories(&self.root));
            return Ok(self.newest_here().or_else(all).map(|path| self.location(&path)));
        };
        let under_root = self.root.join(argument);
        let found = [argument, &under_root].into_iter().find_map(|path| {
            let is_run_file = path.is_file() && layout::FILES.iter().any(|name| path.ends_with(name));
            let path = std::path::absolute(path).ok()?;
            run_at(if is_run_file { path.parent()? } else { &path })
        });
        found.map(|path| Some(self.location(&path))).with_context(|| self.explain_missing(argument))
    }

    pub fn require(&self, argument: Option<&Path>) -> anyhow::Result<Location> {
        match self.resolve(argument)? {
            Some(location) => Ok(location),
            None => bail!(
                "no run under {} or in this repository; name its directory if it is elsewhere, or \
                 `auditdeck demo` plays one",
                text::path(&self.root)
            ),
        }
    }

    /// Every run under the root, in the current repository, and beside `open`.
    pub fn all(&self, open: Option<&Location>) -> Vec<Location> {
        let mut runs: Vec<PathBuf> =
            self.runs_directories(open).iter().flat_map(|directory| runs_in(directory)).collect();
        runs.extend(open.map(|open| open.path.clone()).filter(|path| path.is_dir()));
        let mut locations: Vec<Location> = runs.iter().map(|path| self.location(path)).collect();
        locations.sort_by(|a, b| a.path.cmp(&b.path));
        locations.dedup_by(|a, b| a.path == b.path);
        locations
    }

    fn runs_directories(&self, open: Option<&Location>) -> Vec<PathBuf> {
        let mut directories = subdirectories(&self.root);
        directories.push(self.root.clone());
        directories
            .extend(self.here.iter().flat_map(|here| PLACES_IN_A_CHECKOUT.map(|place| here.join(place))));
        directories.extend(self.found_here().iter().filter_map(|run| Some(run.parent()?.to_owned())));
        directories.extend(open.and_then(Location::runs_directory).map(Path::to_owned));
        directories.sort();
        directories.dedup();
        directories
    }

    fn newest_here(&self) -> Option<PathBuf> {
        let here = self.here.as_ref()?;
        let working_run =
            std::env::current_dir().ok().filter(|directory| directory.starts_with(here) && is_run(directory));
        let mut directories = PLACES_IN_A_CHECKOUT.map(|place| here.join(place)).to_vec();
        directories.extend(here.file_name().map(|name| self.root.join(name)));
        directories.extend(here.starts_with(&self.root).then(|| here.clone()));
        let usual = working_run.or_else(|| newest_of_each(directories));
        usual.or_else(|| is_run(here).then(|| here.clone())).or_else(|| newest_found(self.found_here()))
    }

    fn explain_missing(&self, argument: &Path) -> String {
        let shown = text::path(argument);
        if let Err(error) = fs::read_dir(argument)
            && argument.exists()
        {
            return format!("{shown}: {error}");
        } else if argument.is_dir() || self.root.join(argument).is_dir() {
            return format!(
                "{shown}: no run here (a run has {}, {} or {})",
                layout::METADATA,
                layout::LEDGER,
                layout::FINDINGS
            );
        }
        let runs =
            subdirectories(&self.root).into_iter().flat_map(|repo| runs_in(&repo).into_iter().chain([repo]));
        let names: Vec<String> =
            runs.filter_map(|run| Some(text::path(run.strip_prefix(&self.root).ok()?))).collect();
        let hint = text::nearest(&shown, names.iter().map(String::as_str))
            .map(|name| format!("; did you mean \"{name}\"?"));
        format!(
            "{shown}: no such directory, here or under {}{}",
            text::path(&self.root),
            hint.unwrap_or_default()
        )
    }
}

/// A run directory, a directory of runs, a repository that keeps runs, or a root.
fn run_at(directory: &Path) -> Option<PathBuf> {
    if is_run(directory) || (directory.is_dir() && layout::run_number(directory).is_some()) {
        return Some(directory.to_owned());
    }
    let kept = || newest_of_each(PLACES_IN_A_CHECKOUT.map(|place| directory.join(place)).to_vec());
    let found = || directory.join(".git").exists().then(|| newest_found(&search::runs_below(directory)))?;
    newest_in(directory).or_else(kept).or_else(|| newest_of_each(subdirectories(directory))).or_else(found)
}

fn newest_found(runs: &[PathBuf]) -> Option<PathBuf> {
    runs.iter().max_by_key(|run| (layout::run_number(run), last_write(run))).cloned()
}

pub fn subdirectories(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_DIRECTORY_ENTRIES);
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

/// The runs in a directory, or the directory itself where it is a bare run.
fn runs_in(directory: &Path) -> Vec<PathBuf> {
    subdirectories(directory).into_iter().chain([directory.to_owned()]).filter(|path| is_run(path)).collect()
}

/// Among siblings the number decides, since copying or checking out resets the modification times.
fn newest_in(directory: &Path) -> Option<PathBuf> {
    runs_in(directory).into_iter().max_by_key(|run| (layout::run_number(run), last_write(run)))
}

fn newest_of_each(directories: Vec<PathBuf>) -> Option<PathBuf> {
    directories
        .iter()
        .filter_map(|directory| newest_in(directory))
        .max_by_key(|run| (last_write(run), Reverse(run.clone())))
}
