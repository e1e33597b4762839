//! A record's trace and evidence, each step with the lines of source around it.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Export, paths};
use crate::audit::run::Run;
use crate::audit::run::findings::Citation;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText};
use crate::review::coverage::{NodeId, Resolver, SourceTree, TreeCache};

/// Lines on either side of the cited one.
const CONTEXT: usize = 3;
const MAX_LINE_CHARACTERS: usize = 240;

pub struct Step<'a> {
    pub citation: &'a Citation,
    /// `file:line` from the top of the repository, as one safe line. `None` if the repository has no such file.
    pub location: Option<String>,
    pub excerpt: Vec<Line>,
}

pub struct Line {
    pub number: usize,
    /// Safe, and perhaps shortened.
    pub text: String,
    pub is_cited: bool,
}

/// Reads each cited file once. Only a file of the tree is read, so a run cannot have `.git/config` or an ignored
/// `.env` quoted in a document that is passed on.
pub struct Sources<'a> {
    export: &'a Export<'a>,
    pub trees: TreeCache,
    /// By the run's path. `None` if its source cannot be read.
    by_run: HashMap<PathBuf, Option<Source>>,
    /// The cited files that the repository does not have.
    pub missing: BTreeSet<UntrustedText>,
}

struct Source {
    target: Target,
    tree: Arc<SourceTree>,
    paths: Resolver,
    files: HashMap<NodeId, Vec<Box<str>>>,
}

impl<'a> Sources<'a> {
    pub fn new(export: &'a Export<'a>) -> Self {
        Self { export, trees: TreeCache::default(), by_run: HashMap::new(), missing: BTreeSet::new() }
    }

    fn source(&mut self, run: &Run) -> Option<&mut Source> {
        let read = || {
            let target = self.export.target(run).ok()?;
            let tree = self.trees.tree(&target, run).or_log("read the source for an export")?;
            let paths = Resolver::new(Arc::clone(&tree), &target, &self.export.decisions.repository.identity);
            let target = Target { commit: tree.commit.clone(), ..target };
            Some(Source { target, tree, paths, files: HashMap::new() })
        };
        self.by_run.entry(run.location.path.clone()).or_insert_with(read).as_mut()
    }

    /// Where the excerpts for the records of `run` come from: "at 4f2a91c". `None` if there are none.
    pub fn revision(&mut self, run: &Run) -> Option<String> {
        self.source(run).map(|source| source.tree.revision())
    }

    /// `run` is the one that wrote the citations.
    pub fn steps<'c>(&mut self, run: &Run, citations: &'c [Citation]) -> Vec<Step<'c>> {
        citations.iter().map(|citation| self.step(run, citation)).collect()
    }

    fn step<'c>(&mut self, run: &Run, citation: &'c Citation) -> Step<'c> {
        let identity = &self.export.decisions.repository.identity;
        let Some(file) = &citation.file else {
            return Step { citation, location: None, excerpt: Vec::new() };
        };
        let (path, excerpt) = match self.source(run).map(|source| (source.paths.find(file.raw()), source)) {
            Some((Some(id), source)) => {
                (paths::from_top(source.tree[id].path.raw(), identity), source.excerpt(id, citation.line))
            }
            Some((None, source)) if !source.paths.is_in_submodule(file.raw()) => (None, Vec::new()),
            _ => (paths::in_repository(file.raw(), identity), Vec::new()),
        };
        self.missing.extend(path.is_none().then(|| file.clone()));
        let line = citation.line.map(|line| format!(":{line}")).unwrap_or_default();
        Step { citation, location: path.map(|path| text::one_line(&path).into_owned() + &line), excerpt }
    }
}

impl Source {
    fn excerpt(&mut self, id: NodeId, line: Option<u32>) -> Vec<Line> {
        let node = &self.tree[id];
        let Some(cited) = line.map(|it| it as usize).filter(|_| node.lines().is_some()) else {
            return Vec::new();
        };
        let lines = self.files.entry(id).or_insert_with(|| {
            let file = self.target.read(&node.path).or_log("read a cited file for an export");
            let lines = file.iter().flat_map(|file| file.text.lines());
            lines.map(|line| text::shorten(line, MAX_LINE_CHARACTERS).into()).collect()
        });
        if !(1..=lines.len()).contains(&cited) {
            return Vec::new();
        }
        let line = |number: usize| Line {
            number,
            text: text::visible(&lines[number - 1]).into_owned(),
            is_cited: number == cited,
        };
        (cited.saturating_sub(CONTEXT).max(1)..=lines.len().min(cited + CONTEXT)).map(line).collect()
    }
}

impl Step<'_> {
    /// "sink shop/db.py:9 in query".
    pub fn label(&self) -> String {
        let Citation { kind, scope, file, .. } = self.citation;
        let kind = kind.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
        let absent =
            if file.is_some() { "(a file that is not in the repository)" } else { "(no file named)" };
        let scope = scope.as_ref().map(|scope| format!(" in {scope}")).unwrap_or_default();
        format!("{kind}{}{scope}", self.location.as_deref().unwrap_or(absent))
    }

    /// The excerpt with line numbers, and `>` before the cited line.
    pub fn listing(&self) -> Option<UntrustedText> {
        let digits = self.excerpt.last()?.number.to_string().len();
        let row = |Line { number, text, is_cited }: &Line| {
            format!("{} {number:digits$}  {text}", if *is_cited { '>' } else { ' ' }).trim_end().to_owned()
        };
        Some(Vec::from_iter(self.excerpt.iter().map(row)).join("\n").into())
    }
}
