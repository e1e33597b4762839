//! The audited source as a tree of directories and files.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::ops::{Index, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{self, File, Uncounted};
use super::{Coverage, Unknown};
use crate::audit::run::Run;
use crate::audit::run::source_ref::Commit;
use crate::audit::source::Target;
use crate::base::text::{self, UntrustedText};

pub type NodeId = usize;

#[derive(Debug)]
pub struct SourceTree {
    /// Sorted by the parts of their paths, so a directory is followed by all that it holds.
    nodes: Vec<Node>,
    /// `None` for the working tree.
    pub commit: Option<Commit>,
    pub(super) caveats: Vec<String>,
}

#[derive(Debug)]
pub struct Node {
    /// Relative to the target. Empty for the top.
    pub path: UntrustedText,
    pub depth: usize,
    pub parent: NodeId,
    /// `None` for a directory.
    size: Option<Result<u64, Uncounted>>,
    /// With the most lines first.
    pub children: Vec<NodeId>,
    /// The first node after all that it holds.
    end: NodeId,
}

/// How the entries of each directory are listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// The most lines first
    #[default]
    Lines,
    /// The most lines that nothing cites first
    Uncited,
    Name,
}

/// The tree that was read last.
#[derive(Default)]
pub struct TreeCache(Option<(CacheKey, Result<Arc<SourceTree>, Unknown>)>);

/// With the directory that is left out.
type CacheKey = (Target, Option<PathBuf>);

impl TreeCache {
    pub fn tree(&mut self, target: &Target, run: &Run) -> Result<Arc<SourceTree>, Unknown> {
        // Runs that are kept in the checkout are no part of its source.
        let own = run.location.runs_directory().into_iter().chain([&*run.location.path]);
        let inside =
            own.filter_map(|it| Some(it.canonicalize().ok()?.strip_prefix(&target.root).ok()?.to_owned()));
        let key = (target.clone(), inside.into_iter().find(|it| it.parent().is_some()));
        self.0.take_if(|(cached, _)| *cached != key);
        let read = || (key.clone(), SourceTree::read(target, key.1.as_deref()).map(Arc::new));
        self.0.get_or_insert_with(read).1.clone()
    }
}

impl SourceTree {
    pub const ROOT: NodeId = 0;

    fn read(target: &Target, left_out: Option<&Path>) -> Result<Self, Unknown> {
        let Target { root, commit, was_dirty } = target;
        let today = |why: String| {
            let failure = |error| Unknown(format!("cannot list {}: {error:#}", text::path(root)));
            let caveat = format!("Lines are those of the working tree, because {why}.");
            files::in_working_tree(root).map(|files| (files, None, Some(caveat))).map_err(failure)
        };
        let (mut files, commit, caveat) = match commit.as_ref().map(|it| (it, files::at_commit(root, it))) {
            None => today("the run records no commit".into())?,
            Some((_, Err(why))) => today(format!("{why:#}"))?,
            Some((commit, Ok(files))) => {
                let caveat = format!("The audit saw changes that {} does not hold.", commit.short());
                (files, Some(commit.clone()), was_dirty.then_some(caveat))
            }
        };
        files.retain(|file| !left_out.is_some_and(|it| file.path.starts_with(it)));
        if files.is_empty() {
            return Err(Unknown(format!("the target {} has no files", text::path(root))));
        }
        Ok(Self { nodes: nodes(files), commit, caveats: caveat.into_iter().collect() })
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> + ExactSizeIterator {
        self.nodes.iter().enumerate()
    }

    /// The node and all that it holds.
    pub fn below(&self, id: NodeId) -> Range<NodeId> {
        id..self[id].end
    }

    /// By its exact path.
    pub fn find(&self, path: &str) -> Option<NodeId> {
        self.nodes.binary_search_by(|node| sort_key(node.path.raw()).cmp(sort_key(path))).ok()
    }

    /// "at 4f2a91c", or "in the working tree".
    pub fn revision(&self) -> String {
        self.commit.as_ref().map_or("in the working tree".into(), |commit| format!("at {}", commit.short()))
    }
}

impl Index<NodeId> for SourceTree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Node {
    pub fn is_directory(&self) -> bool {
        self.size.is_none()
    }

    /// `None` for a directory, and for a file that has no weight.
    pub fn lines(&self) -> Option<u64> {
        self.size?.ok()
    }

    pub fn uncounted(&self) -> Option<Uncounted> {
        self.size?.err()
    }

    /// Its path below `directory`, as one safe line. A directory's ends in a slash, and the top is `./`.
    pub fn name_in(&self, directory: &Self) -> String {
        let below = self.path.raw().strip_prefix(directory.path.raw()).unwrap_or(self.path.raw());
        let name = text::one_line(below.trim_start_matches('/'));
        format!("{}{}", if name.is_empty() { "." } else { &name }, if self.is_directory() { "/" } else { "" })
    }
}

/// With the separator before every other character, a directory's content follows it without a gap.
fn sort_key(path: &str) -> impl Iterator<Item = u8> {
    path.bytes().map(|byte| if byte == b'/' { 0 } else { byte })
}

fn nodes(files: Vec<File>) -> Vec<Node> {
    let named = |file: File| (file.path.to_string_lossy().trim_end_matches('/').to_owned(), file.lines);
    let mut files = Vec::from_iter(files.into_iter().map(named));
    files.sort_unstable_by(|a, b| sort_key(&a.0).cmp(sort_key(&b.0)));
    // An index lists a file once for each side of a conflict.
    files.dedup_by(|a, b| a.0 == b.0);
    let node = |path: &str, parent, depth, size| Node {
        path: path.into(),
        depth,
        parent,
        size,
        children: Vec::new(),
        end: 0,
    };
    let (mut nodes, mut open) = (vec![node("", SourceTree::ROOT, 0, None)], vec![SourceTree::ROOT]);
    for (path, lines) in &files {
        for (depth, (slash, _)) in (1..).zip(path.match_indices('/')) {
            if open.get(depth).is_none_or(|id| nodes[*id].path.raw() != &path[..slash]) {
                open.truncate(depth);
                nodes.push(node(&path[..slash], open[depth - 1], depth, None));
                open.push(nodes.len() - 1);
            }
        }
        let depth = path.matches('/').count() + 1;
        nodes.push(node(path, open[depth - 1], depth, Some(*lines)));
    }
    let mut weights = Vec::from_iter(nodes.iter().map(|node| node.lines().unwrap_or(0)));
    for id in (0..nodes.len()).rev() {
        let (parent, end) = (nodes[id].parent, nodes[id].end.max(id + 1));
        nodes[id].end = end;
        nodes[id].children.sort_by_key(|child| (Reverse(weights[*child]), *child));
        if id != SourceTree::ROOT {
            weights[parent] += weights[id];
            nodes[parent].end = nodes[parent].end.max(end);
            nodes[parent].children.push(id);
        }
    }
    nodes
}

impl Coverage {
    /// The directories to unfold, the largest first, so that `top` and what they hold take about `rows` rows.
    pub fn unfolded_to_fit(&self, top: NodeId, rows: usize) -> HashSet<NodeId> {
        let (mut unfolded, mut used) = (HashSet::new(), 1);
        let mut folded = BinaryHeap::from([(0, Reverse(top))]);
        while let Some((_, Reverse(id))) = folded.pop() {
            let children = &self.tree[id].children;
            if id == top || used + children.len() <= rows {
                used += children.len();
                unfolded.insert(id);
                let directories = children.iter().filter(|child| self.tree[**child].is_directory());
                folded.extend(directories.map(|child| (self.tally(*child).all_lines(), Reverse(*child))));
            }
        }
        unfolded
    }

    /// `top`, and below each unfolded directory its entries.
    pub fn rows(&self, top: NodeId, order: Order, is_unfolded: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let (mut rows, mut pending) = (Vec::new(), vec![top]);
        while let Some(id) = pending.pop() {
            rows.push(id);
            if is_unfolded(id) {
                let mut children = self.tree[id].children.clone();
                self.sort(&mut children, order);
                pending.extend(children.into_iter().rev());
            }
        }
        rows
    }

    pub fn sort(&self, nodes: &mut [NodeId], order: Order) {
        match order {
            Order::Lines => nodes.sort_by_cached_key(|id| Reverse(self.tally(*id).all_lines())),
            Order::Uncited => nodes.sort_by_cached_key(|id| Reverse(self.tally(*id).uncited_lines())),
            Order::Name => nodes.sort_unstable(),
        }
    }
}
