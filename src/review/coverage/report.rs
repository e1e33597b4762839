//! `coverage --json`. Whatever is unknown is null.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Attention, Coverage, NodeId, Tally, Uncounted, Unknown};
use crate::audit::run::source_ref::Commit;
use crate::base::text::UntrustedText;

#[derive(Default, Serialize)]
pub struct Report<'a> {
    unknown_because: Option<String>,
    /// Null for the working tree.
    commit: Option<&'a Commit>,
    caveats: &'a [String],
    total: Option<Sums>,
    directories: Option<Vec<Directory<'a>>>,
    files: Option<Vec<File<'a>>>,
    unplaced_paths: Option<&'a BTreeSet<UntrustedText>>,
}

#[derive(Serialize)]
struct Sums {
    lines: u64,
    cited_lines: u64,
    files: usize,
    cited_files: usize,
    lines_by_state: BTreeMap<Attention, u64>,
    real_findings: u32,
    open_leads: u32,
}

#[derive(Serialize)]
struct Directory<'a> {
    path: &'a UntrustedText,
    #[serde(flatten)]
    sums: Sums,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a UntrustedText,
    lines: Option<u64>,
    not_counted_because: Option<Uncounted>,
    state: Attention,
    checked_by: &'a [UntrustedText],
    assigned_to: &'a [UntrustedText],
    records: &'a [UntrustedText],
    cited_by: &'a [UntrustedText],
}

impl Sums {
    fn of(tally: &Tally) -> Self {
        Self {
            lines: tally.all_lines(),
            cited_lines: tally.lines(Attention::is_cited),
            files: tally.files(|_| true),
            cited_files: tally.files(Attention::is_cited),
            lines_by_state: Attention::iter().map(|kind| (kind, tally.lines(|it| it == kind))).collect(),
            real_findings: tally.findings,
            open_leads: tally.leads,
        }
    }
}

impl<'a> Report<'a> {
    pub fn unknown(why: &Unknown) -> Self {
        Self { unknown_because: Some(why.to_string()), ..Self::default() }
    }

    /// Of `top` and all that it holds.
    pub fn of(coverage: &'a Coverage, top: NodeId) -> Self {
        let tree = &*coverage.tree;
        let file = |id: NodeId| {
            let mentions = coverage.mentions(id);
            Some(File {
                state: coverage.attention(id)?,
                path: &tree[id].path,
                lines: tree[id].lines(),
                not_counted_because: tree[id].uncounted(),
                checked_by: mentions.map_or(&[], |it| &it.checked_by),
                assigned_to: mentions.map_or(&[], |it| &it.assigned_to),
                records: mentions.map_or(&[], |it| &it.records),
                cited_by: mentions.map_or(&[], |it| &it.cited_by),
            })
        };
        let directories = tree.below(top).skip(1).filter(|id| tree[*id].is_directory());
        let directory = |id: NodeId| Directory { path: &tree[id].path, sums: Sums::of(coverage.tally(id)) };
        Self {
            unknown_because: None,
            commit: tree.commit.as_ref(),
            caveats: &coverage.caveats,
            total: Some(Sums::of(coverage.tally(top))),
            directories: Some(directories.map(directory).collect()),
            files: Some(tree.below(top).filter_map(file).collect()),
            unplaced_paths: Some(&coverage.unplaced),
        }
    }
}
