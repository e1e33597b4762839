//! Coverage over the source tree: which files a check cited, which hold findings, and which nobody looked at.
//!
//! A [`SourceTree`] is slow to read and depends only on the target. A [`Coverage`] lays one run over it, and is quick.
//! Only a file's own name makes it cited. The status of a unit, and a directory that a check names, never do.

mod cited_path;
mod files;
pub mod report;
#[cfg(test)]
mod tests;
mod tree;
pub mod treemap;

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;
use std::sync::Arc;

use serde::Serialize;
use strum::{EnumCount, IntoEnumIterator};

pub use self::cited_path::Resolver;
pub use self::files::Uncounted;
pub use self::tree::{NodeId, Order, SourceTree, TreeCache};
use crate::audit::run::Run;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::layout::{FINDINGS, LEDGER};
use crate::audit::source::{NoTarget, Target};
use crate::base::text::{self, UntrustedText};
use crate::review::standing::Standing;
use crate::review::triage::Decisions;

/// What is known of a file. The first that applies counts.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumCount, strum::EnumIter, strum::Display, Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    /// A real finding has its place here.
    Finding,
    /// A record that is not settled has its place here.
    Lead,
    /// A check or a record names the file.
    Cited,
    /// A unit starts here, or a check names a directory above, and nothing names the file.
    Assigned,
    Unseen,
}

/// The sums for a file, a directory, or several of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    lines: [u64; Attention::COUNT],
    files: [u32; Attention::COUNT],
    /// The real findings that have their place here.
    pub findings: u32,
    /// Likewise the records that are open or waiting.
    pub leads: u32,
}

/// What names one file or directory itself.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// The units with a check that cites it.
    pub checked_by: Vec<UntrustedText>,
    /// The units that start there.
    pub assigned_to: Vec<UntrustedText>,
    /// The records that have their place there, whatever their standing.
    pub records: Vec<UntrustedText>,
    /// The other records whose trace or evidence cites it.
    pub cited_by: Vec<UntrustedText>,
}

#[derive(Debug)]
pub struct Coverage {
    pub tree: Arc<SourceTree>,
    /// For each node of the tree.
    tallies: Vec<Tally>,
    attention: Vec<Attention>,
    mentions: BTreeMap<NodeId, Mentions>,
    /// Paths that a check or a record cites, and that the tree does not have.
    pub unplaced: BTreeSet<UntrustedText>,
    /// What a reader must know before trusting the figures, one safe sentence each.
    pub caveats: Vec<String>,
}

/// Why there are no figures, as safe text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unknown(String);

impl Attention {
    pub fn is_cited(self) -> bool {
        self <= Self::Cited
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Finding => "real finding",
            Self::Lead => "open lead",
            Self::Cited => "cited",
            Self::Assigned => "only assigned",
            Self::Unseen => "unseen",
        }
    }
}

impl Tally {
    pub fn lines(&self, wanted: impl Fn(Attention) -> bool) -> u64 {
        Attention::iter().filter(|it| wanted(*it)).map(|it| self.lines[it as usize]).sum()
    }

    pub fn files(&self, wanted: impl Fn(Attention) -> bool) -> usize {
        Attention::iter().filter(|it| wanted(*it)).map(|it| self.files[it as usize] as usize).sum()
    }

    pub fn all_lines(&self) -> u64 {
        self.lines.iter().sum()
    }

    pub fn uncited_lines(&self) -> u64 {
        self.lines(|it| !it.is_cited())
    }

    /// "81%". It is 0% or 100% only if that is exact, and "-" without any lines.
    pub fn share(&self, wanted: impl Fn(Attention) -> bool) -> String {
        let (part, all) = (self.lines(wanted), self.all_lines());
        match (part * 100).checked_div(all) {
            None => "-".into(),
            Some(0) if part > 0 => "<1%".into(),
            Some(percent) => format!("{percent}%"),
        }
    }

    /// Divides `cells` among the kinds by their lines. Every kind that has lines gets one, if there are enough.
    pub fn divide(&self, cells: u16) -> Vec<(Attention, u16)> {
        let present = Vec::from_iter(Attention::iter().filter(|it| self.lines[*it as usize] > 0));
        let least = u64::from(usize::from(cells) >= present.len());
        let (spare, all) = (u64::from(cells) - least * present.len() as u64, self.all_lines());
        let (mut before, cells_up_to) = (0, |lines: u64| (lines * spare + all / 2) / all);
        let part = |kind: Attention| {
            let start = cells_up_to(before);
            before += self.lines[kind as usize];
            (kind, (least + cells_up_to(before) - start) as u16)
        };
        present.into_iter().map(part).collect()
    }

    /// "80% of 507 lines, in 16 of 20 files".
    pub fn summary(&self) -> String {
        format!(
            "{} of {} lines, in {} of {}",
            self.share(Attention::is_cited),
            text::grouped(self.all_lines()),
            self.files(Attention::is_cited),
            text::count(self.files(|_| true), "file")
        )
    }

    /// "2 real, 5 open". Empty if there are none.
    pub fn records(&self) -> String {
        let counts = [(self.findings, "real"), (self.leads, "open")];
        let present = counts.into_iter().filter(|(count, _)| *count > 0);
        Vec::from_iter(present.map(|(count, word)| format!("{count} {word}"))).join(", ")
    }

    fn add(&mut self, other: &Self) {
        for kind in 0..Attention::COUNT {
            self.lines[kind] += other.lines[kind];
            self.files[kind] += other.files[kind];
        }
        self.findings += other.findings;
        self.leads += other.leads;
    }
}

impl<'a> Sum<&'a Tally> for Tally {
    fn sum<I: Iterator<Item = &'a Tally>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

impl Coverage {
    /// Blocks while the source is read, unless `cache` has it.
    pub fn of(
        run: &Run,
        decisions: &Decisions,
        target: &Result<Target, NoTarget>,
        cache: &mut TreeCache,
    ) -> Result<Self, Unknown> {
        let target = target.as_ref().map_err(|why| Unknown(why.to_string()))?;
        // Without the checks every file would look unseen.
        run.ledger().ok_or_else(|| Unknown(run.why_no(LEDGER)))?;
        Ok(Self::over(cache.tree(target, run)?, target, run, decisions))
    }

    fn over(tree: Arc<SourceTree>, target: &Target, run: &Run, decisions: &Decisions) -> Self {
        let (mentions, unplaced) = mentions(&tree, target, run, decisions);
        let mut tallies = vec![Tally::default(); tree.len()];
        let mut attention = vec![Attention::Unseen; tree.len()];
        // A directory comes before all that it holds.
        for (id, node) in tree.nodes() {
            let (own, tally) = (mentions.get(&id), &mut tallies[id]);
            let placed = own.iter().flat_map(|it| &it.records).filter_map(|it| decisions.record(run, it));
            for weight in placed.map(|record| weight(record, decisions)) {
                tally.findings += u32::from(weight == Attention::Finding);
                tally.leads += u32::from(weight == Attention::Lead);
            }
            attention[id] = match own {
                // A unit that starts at the top has not been assigned anything in particular.
                _ if id == SourceTree::ROOT => Attention::Unseen,
                None => attention[node.parent],
                Some(_) if node.is_directory() => Attention::Assigned,
                Some(_) if tally.findings > 0 => Attention::Finding,
                Some(_) if tally.leads > 0 => Attention::Lead,
                Some(it) if it.checked_by.len() + it.records.len() + it.cited_by.len() > 0 => {
                    Attention::Cited
                }
                Some(_) => Attention::Assigned,
            };
            if let Some(lines) = node.lines() {
                (tally.lines[attention[id] as usize], tally.files[attention[id] as usize]) = (lines, 1);
            }
        }
        for (id, node) in tree.nodes().skip(1).rev() {
            let own = tallies[id];
            tallies[node.parent].add(&own);
        }
        let mut caveats = tree.caveats.clone();
        if run.findings().is_none() {
            caveats.push(format!("Findings are not shown: {}.", run.absence(FINDINGS)));
        }
        if let Some(first) = unplaced.first() {
            let count = text::count(unplaced.len(), "cited path");
            caveats.push(format!(
                "Not in this tree: {count}, such as {}.",
                text::shorten(&first.to_string(), 80)
            ));
        }
        Self { tree, tallies, attention, mentions, unplaced, caveats }
    }

    pub fn total(&self) -> &Tally {
        self.tally(SourceTree::ROOT)
    }

    pub fn tally(&self, id: NodeId) -> &Tally {
        &self.tallies[id]
    }

    /// `None` for a directory, whose files each have their own.
    pub fn attention(&self, id: NodeId) -> Option<Attention> {
        (!self.tree[id].is_directory()).then(|| self.attention[id])
    }

    pub fn mentions(&self, id: NodeId) -> Option<&Mentions> {
        self.mentions.get(&id)
    }

    /// Those of a node, and of all that it holds.
    pub fn mentions_below(&self, id: NodeId) -> impl Iterator<Item = &Mentions> {
        self.mentions.range(self.tree.below(id)).map(|(_, mentions)| mentions)
    }

    /// The files and directories in which nothing is cited, and whose parent has something that is. The largest first.
    pub fn gaps(&self) -> Vec<NodeId> {
        let is_gap = |id: NodeId| id != SourceTree::ROOT && self.tally(id).files(Attention::is_cited) == 0;
        let outermost = self.tree.nodes().filter(|(id, node)| is_gap(*id) && !is_gap(node.parent));
        let mut gaps =
            Vec::from_iter(outermost.map(|(id, _)| id).filter(|id| self.tally(*id).all_lines() > 0));
        gaps.sort_by_key(|id| std::cmp::Reverse(self.tally(*id).all_lines()));
        gaps
    }
}

/// What a record makes of the file in which it has its place.
fn weight(record: &Finding, decisions: &Decisions) -> Attention {
    match (decisions.assess(record).standing, record.kind()) {
        (Some(Standing::Real), _) | (None, VerdictKind::Confirmed) => Attention::Finding,
        (Some(Standing::Fixed | Standing::Accepted | Standing::Dismissed), _)
        | (None, VerdictKind::Rejected) => Attention::Cited,
        _ => Attention::Lead,
    }
}

fn mentions(
    tree: &Arc<SourceTree>,
    target: &Target,
    run: &Run,
    decisions: &Decisions,
) -> (BTreeMap<NodeId, Mentions>, BTreeSet<UntrustedText>) {
    let paths = Resolver::new(Arc::clone(tree), target, &decisions.repository.identity);
    let (mut mentions, mut unplaced) = (BTreeMap::<NodeId, Mentions>::new(), BTreeSet::new());
    let mut find = |path: &UntrustedText| {
        let found = paths.find(path.raw());
        unplaced.extend(found.is_none().then(|| path.clone()));
        found
    };
    let add = |list: &mut Vec<UntrustedText>, id: &UntrustedText| {
        list.extend((list.last() != Some(id)).then(|| id.clone()));
    };
    for unit in run.units() {
        for node in unit.all_work().flat_map(|work| work.cited_paths()).filter_map(&mut find) {
            add(&mut mentions.entry(node).or_default().checked_by, &unit.id);
        }
        let starts = unit.starting_paths.iter().filter(|_| unit.status().is_in_scope());
        for node in starts.filter_map(|path| paths.find(path.raw())) {
            add(&mut mentions.entry(node).or_default().assigned_to, &unit.id);
        }
    }
    // Not the records that are carried over: this run did not look at their files.
    for record in run.records() {
        let place = record.place().and_then(|place| paths.find(place.file.as_ref()?.raw()));
        for node in record.citations().filter_map(|citation| find(citation.file.as_ref()?)) {
            let own = mentions.entry(node).or_default();
            add(if place == Some(node) { &mut own.records } else { &mut own.cited_by }, &record.fingerprint);
        }
    }
    (mentions, unplaced)
}
