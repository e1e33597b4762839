//! The figures of the report's bars and of its map. Each part has a label, so that colour is never needed.

use strum::IntoEnumIterator;

use crate::audit::run::Run;
use crate::audit::run::findings::Severity;
use crate::audit::run::ledger::UnitStatus;
use crate::base::text;
use crate::review::coverage::treemap::{Area, Grain, Tile};
use crate::review::coverage::{self, Attention, Coverage, NodeId, Order, SourceTree};
use crate::review::standing::Tally;

/// In hundredths of the map's width and height.
const MAP: Area = Area { x: 0, y: 0, width: 100, height: 100 };
const GRAIN: Grain = Grain { min_width: 6, min_height: 6, aspect: 1 };
/// Directories are unfolded while their table stays within this, and it is cut at twice as many.
const TABLE_ROWS: usize = 30;

pub struct Bar(pub Vec<Segment>);

pub struct Segment {
    /// The name of an enum's variant, for the style sheet.
    pub class: String,
    pub label: String,
    pub figure: String,
    pub weight: u64,
}

/// The real findings of one level.
pub struct LevelRow {
    pub class: String,
    pub label: String,
    pub by_severity: usize,
    pub by_priority: usize,
    /// To the length of the longest row.
    pub padding: usize,
}

pub struct SourceMap {
    pub summary: String,
    pub revision: String,
    pub caveats: Vec<String>,
    pub total: Bar,
    pub tiles: Vec<MapTile>,
    pub rows: Vec<TreeRow>,
    pub more_rows: usize,
}

pub struct MapTile {
    pub area: Area,
    pub directory: String,
    pub name: String,
    pub note: String,
    pub bar: Bar,
}

pub struct TreeRow {
    pub depth: usize,
    pub name: String,
    pub lines: String,
    pub bar: Bar,
    pub cited: String,
    pub records: String,
}

fn counted(class: impl ToString, label: impl Into<String>, count: usize) -> Segment {
    Segment { class: class.to_string(), label: label.into(), figure: count.to_string(), weight: count as u64 }
}

/// It has every standing.
pub fn standings(tally: &Tally) -> Bar {
    Bar(tally
        .by_standing
        .iter()
        .map(|(standing, count)| counted(standing, standing.label(), *count))
        .collect())
}

pub fn levels(tally: &Tally) -> Vec<LevelRow> {
    let row = |class: String, label, by_severity, by_priority| LevelRow {
        class,
        label,
        by_severity,
        by_priority,
        padding: 0,
    };
    let rated = Severity::iter().rev().map(|level| {
        let [severity, priority] =
            [&tally.real_by_severity, &tally.real_by_priority].map(|it| it.get(&level).copied());
        (level, row(level.to_string(), level.to_string(), severity.unwrap_or(0), priority.unwrap_or(0)))
    });
    let count = |row: &LevelRow| row.by_severity + row.by_priority;
    let usual =
        rated.filter(|(level, row)| *level != Severity::Informational || count(row) > 0).map(|(_, row)| row);
    let unrated =
        (tally.real_unrated > 0).then(|| row("unrated".into(), "not rated".into(), tally.real_unrated, 0));
    let mut rows = Vec::from_iter(usual.chain(unrated));
    let longest = rows.iter().map(count).max().unwrap_or(0).max(1);
    rows.iter_mut().for_each(|row| row.padding = longest - count(row));
    rows
}

pub fn units(run: &Run) -> Option<Bar> {
    let ledger = run.ledger()?;
    let gaps = UnitStatus::iter().filter(|it| it.is_gap());
    let gaps = gaps.map(|status| counted(status, status.label(), ledger.count(|it| it == status)));
    let all =
        [counted("reviewed", "reviewed", ledger.count(UnitStatus::is_reviewed))].into_iter().chain(gaps);
    Some(Bar(all.filter(|segment| segment.weight > 0).collect()))
}

fn lines(tally: &coverage::Tally) -> Bar {
    let segment = |kind: Attention| Segment {
        class: kind.to_string(),
        label: kind.label().into(),
        figure: tally.share(|it| it == kind),
        weight: tally.lines(|it| it == kind),
    };
    Bar(Attention::iter().map(segment).filter(|segment| segment.weight > 0).collect())
}

impl SourceMap {
    pub fn of(coverage: &Coverage) -> Self {
        let (tree, unfolded) = (&coverage.tree, coverage.unfolded_to_fit(SourceTree::ROOT, TABLE_ROWS));
        let rows = coverage.rows(SourceTree::ROOT, Order::Lines, |id| unfolded.contains(&id));
        let row = |id: &NodeId| {
            let (node, tally) = (&tree[*id], coverage.tally(*id));
            let state = coverage.attention(*id).map(|it| it.max(Attention::Cited).label().into());
            TreeRow {
                depth: node.depth - 1,
                name: node.name_in(&tree[node.parent]),
                lines: node.uncounted().map_or(text::grouped(tally.all_lines()), |why| why.to_string()),
                bar: lines(tally),
                cited: state.unwrap_or_else(|| tally.share(Attention::is_cited)),
                records: tally.records(),
            }
        };
        Self {
            summary: coverage.total().summary(),
            revision: tree.revision(),
            caveats: coverage.caveats.clone(),
            total: lines(coverage.total()),
            tiles: coverage.treemap(SourceTree::ROOT, MAP, GRAIN).into_iter().map(MapTile::of).collect(),
            rows: rows[1..].iter().take(2 * TABLE_ROWS).map(row).collect(),
            more_rows: rows[1..].len().saturating_sub(2 * TABLE_ROWS),
        }
    }
}

impl MapTile {
    fn of(Tile { area, name, tally }: Tile) -> Self {
        let start = name
            .match_indices('/')
            .map(|(at, _)| at + 1)
            .rfind(|at| !name[*at..].starts_with(' ') && *at < name.len());
        let (directory, name) = name.split_at(start.unwrap_or(0));
        let bar = lines(&tally);
        let note = match (tally.records(), &bar.0[..]) {
            (records, _) if !records.is_empty() => records,
            (_, [only]) => only.label.clone(),
            _ => format!("{} cited", tally.share(Attention::is_cited)),
        };
        Self { area, directory: directory.into(), name: name.into(), note, bar }
    }
}
