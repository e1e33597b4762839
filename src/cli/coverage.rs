//! `coverage`: which of the target's files the run looked at.

use std::io;

use anyhow::Context;
use strum::IntoEnumIterator;

use super::{RunArgument, decisions_or_warn, output};
use crate::base::text;
use crate::review::coverage::report::Report;
use crate::review::coverage::{Attention, Coverage, NodeId, Order, SourceTree, TreeCache};
use crate::review::session::Session;

/// Directories are unfolded while the table stays within this.
const ROWS: usize = 40;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, with every file, on one line
    #[arg(long)]
    json: bool,
    /// List every file
    #[arg(long)]
    all: bool,
    /// Only this directory or file of the target
    #[arg(long)]
    path: Option<String>,
    /// The order within each directory
    #[arg(long, ignore_case = true, default_value = "lines")]
    sort: Order,
    #[command(flatten)]
    run: RunArgument,
}

pub fn run(session: &Session, arguments: &Arguments) -> anyhow::Result<()> {
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let coverage = match Coverage::of(&run, &decisions, &session.target(&run), &mut TreeCache::default()) {
        Ok(coverage) => coverage,
        Err(why) if arguments.json => return Ok(output::json(&Report::unknown(&why))?),
        Err(why) => return Ok(output::line(format_args!("{}: coverage is unknown: {why}", run.name()))?),
    };
    let top = arguments.path.as_deref().map_or(Ok(SourceTree::ROOT), |path| find(&coverage.tree, path))?;
    if arguments.json {
        return Ok(output::json(&Report::of(&coverage, top))?);
    }
    let tally = coverage.tally(top);
    output::line(format_args!("{} {}: cited {}", run.name(), coverage.tree.revision(), tally.summary()))?;
    let shares = Attention::iter().map(|kind| format!("{} {}", tally.share(|it| it == kind), kind.label()));
    output::line(Vec::from_iter(shares).join(", "))?;
    coverage.caveats.iter().try_for_each(|caveat| output::line(format_args!("! {caveat}")))?;
    output::line("")?;
    Ok(table(&coverage, top, arguments)?)
}

fn find(tree: &SourceTree, path: &str) -> anyhow::Result<NodeId> {
    let plain = Vec::from_iter(path.split('/').filter(|part| !["", "."].contains(part))).join("/");
    let directories = tree.nodes().filter(|(_, node)| node.is_directory()).map(|(_, node)| node.path.raw());
    tree.find(&plain).with_context(|| text::unknown("path", path, directories.skip(1)))
}

fn table(coverage: &Coverage, top: NodeId, arguments: &Arguments) -> io::Result<()> {
    let (tree, unfolded) = (&coverage.tree, coverage.unfolded_to_fit(top, ROWS));
    let row = |id: NodeId| {
        let (node, tally) = (&tree[id], coverage.tally(id));
        let name = node.name_in(&tree[if id == top { SourceTree::ROOT } else { node.parent }]);
        [
            format!("{}{name}", "  ".repeat(node.depth - tree[top].depth)),
            format!(
                "{:>9}",
                node.uncounted().map_or(text::grouped(tally.all_lines()), |why| why.to_string())
            ),
            coverage.attention(id).map_or(tally.share(Attention::is_cited), |it| it.label().into()),
            tally.records(),
        ]
    };
    let rows = coverage.rows(top, arguments.sort, |id| arguments.all || unfolded.contains(&id));
    let head = ["PATH", "    LINES", "CITED", "FINDINGS"].map(String::from);
    output::table(&Vec::from_iter([head].into_iter().chain(rows.into_iter().map(row))))
}
