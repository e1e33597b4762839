//! From a path as a model wrote it to a node of the tree.

use std::sync::Arc;

use super::{NodeId, SourceTree, Uncounted};
use crate::audit::repository::Identity;
use crate::audit::source::Target;

pub struct Resolver {
    tree: Arc<SourceTree>,
    /// The ways in which a path may name the target itself.
    prefixes: Vec<String>,
}

impl Resolver {
    pub fn new(tree: Arc<SourceTree>, target: &Target, identity: &Identity) -> Self {
        let recorded =
            identity.recorded_target.iter().chain(identity.git.iter().map(|git| &git.subdirectory));
        let all =
            recorded.map(|path| path.raw().to_owned()).chain([target.root.to_string_lossy().into_owned()]);
        let prefixes = all.map(|path| path.trim_end_matches('/').to_owned() + "/").filter(|it| it != "/");
        Self { tree, prefixes: prefixes.collect() }
    }

    /// The path as written if the tree has it, else without what models add: `a.py:12`, `a.py#L3`, `a.py (parser)`.
    /// A pattern stands for the directory that it starts in.
    pub fn find(&self, cited: &str) -> Option<NodeId> {
        self.tree.find(cited).or_else(|| {
            let path = cited.trim().trim_matches('`').replace('\\', "/");
            let path = path.strip_prefix("file://").unwrap_or(&path);
            let without = |mark: &str| Some(path.split_once(mark)?.0);
            let directory = without("*").map(|start| start.rsplit_once('/').map_or("", |(it, _)| it));
            let spellings = [Some(path), without(":"), without("#"), without(" ("), directory];
            spellings.into_iter().flatten().find_map(|path| self.below_target(path))
        })
    }

    /// The tree cannot tell whether such a file exists.
    pub fn is_in_submodule(&self, cited: &str) -> bool {
        let mut above = cited.match_indices('/').filter_map(|(at, _)| self.below_target(&cited[..at]));
        above.any(|id| self.tree[id].uncounted() == Some(Uncounted::Submodule))
    }

    fn below_target(&self, path: &str) -> Option<NodeId> {
        let as_directory = format!("{path}/");
        let stripped = self.prefixes.iter().filter_map(|prefix| as_directory.strip_prefix(prefix));
        let mut relative = (!path.starts_with('/')).then_some(path).into_iter().chain(stripped);
        relative.find_map(|path| {
            self.tree.find(&Vec::from_iter(path.split('/').filter(|it| !["", "."].contains(it))).join("/"))
        })
    }
}
