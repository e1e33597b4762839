//! The whole report as one HTML file, with no script and no request. The templates escape every value, and none is
//! marked as safe.

mod charts;
mod prose;

use askama::Template;

use self::charts::{Bar, SourceMap};
use self::prose::{Block, Piece, Prose};
use super::reproduction::Reproduction;
use super::steps::{Sources, Step};
use super::summary::{Cost, Summary};
use super::{Export, facts};
use crate::audit::compare::Change;
use crate::audit::run::ledger::Unit;
use crate::base::outline::Outline;
use crate::review::outline::{self, Payloads};
use crate::review::standing::{Assessment, Earlier, Standing};

/// A change since the last run names this many of its records.
const MAX_CHANGED: usize = 20;

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Report<'a> {
    export: &'a Export<'a>,
    summary: &'a Summary<'a>,
    cost: String,
    cost_basis: String,
    standings: Option<Bar>,
    levels: Vec<charts::LevelRow>,
    units: Option<Bar>,
    map: Option<SourceMap>,
    gaps: Vec<&'a Unit>,
    changes: Vec<Changed>,
    sections: Vec<Section<'a>>,
}

struct Changed {
    label: String,
    titles: Vec<Prose>,
    more: usize,
}

struct Section<'a> {
    title: &'static str,
    /// A standing's name, for the style sheet and as the anchor.
    class: String,
    is_real: bool,
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    /// Its anchor is made of this, so that no text of the run's is in an attribute that a browser acts on.
    number: usize,
    finding: &'a Assessment<'a>,
    title: Prose,
    /// A severity's name, or empty.
    level_class: String,
    level: String,
    shown_by: String,
    place: Option<String>,
    facts: Vec<Block>,
    claim: Vec<Block>,
    reproduction: Vec<Block>,
    steps: [(&'static str, Vec<Step<'a>>); 2],
    rest: Vec<Block>,
}

pub fn write(export: &Export, remarks: &mut Vec<String>) -> askama::Result<String> {
    let (earlier, mut sources) = (export.earlier(), Sources::new(export));
    let summary = Summary::of(export, &earlier, &mut sources.trees);
    remarks.extend(summary.remarks());
    let (mut sections, mut numbers) = (Vec::new(), 1..);
    for findings in summary.findings.chunk_by(|a, b| a.standing == b.standing) {
        let standing = findings[0].standing;
        let card = |(finding, number)| Card::of(finding, number, export, &earlier, &mut sources, remarks);
        sections.push(Section {
            title: facts::section_title(standing),
            class: standing.map_or("unknown".into(), |it| it.to_string()),
            is_real: standing == Some(Standing::Real),
            cards: findings.iter().zip(&mut numbers).map(card).collect(),
        });
    }
    let mut gaps = Vec::from_iter(export.run.units().iter().filter(|unit| unit.status().is_gap()));
    gaps.sort_by_key(|unit| unit.status());
    let report = Report {
        export,
        summary: &summary,
        cost: Cost::label(export.options.cost),
        cost_basis: Cost::basis(export.options.cost),
        standings: summary.tally.as_ref().map(charts::standings),
        levels: summary.tally.as_ref().map(charts::levels).unwrap_or_default(),
        units: charts::units(export.run),
        map: summary.coverage.as_ref().ok().map(SourceMap::of),
        gaps,
        changes: changes(export, &summary, &earlier),
        sections,
    };
    Ok(report.render()? + "\n")
}

/// A selection names no record outside it.
fn changes(export: &Export, summary: &Summary, earlier: &Earlier) -> Vec<Changed> {
    let title = |fingerprint| {
        let own = export.run.record(fingerprint).map(|record| (record, export.run));
        let (record, run) = own.or_else(|| earlier.record(fingerprint))?;
        export.admits(record, run).then(|| Prose::line(record.title.raw()))
    };
    let all = summary.since_last_run.iter().flat_map(|since| &since.changes);
    let changed = all.filter(|(change, _)| **change != Change::Persisting).map(|(change, fingerprints)| {
        let titles = Vec::from_iter(fingerprints.iter().filter_map(title).take(MAX_CHANGED));
        Changed {
            label: format!("{} {}", fingerprints.len(), change.label()),
            more: fingerprints.len() - titles.len(),
            titles,
        }
    });
    changed.collect()
}

impl<'a> Card<'a> {
    fn of(
        finding: &'a Assessment<'a>,
        number: usize,
        export: &Export,
        earlier: &Earlier,
        sources: &mut Sources,
        remarks: &mut Vec<String>,
    ) -> Self {
        let (record, payloads) = (finding.record, export.options.payloads);
        let run = export.run_of(finding, earlier);
        let (trace, evidence) = (sources.steps(run, &record.trace), sources.steps(run, &record.evidence));
        let mut reproduction = Outline::default();
        if let Some(found) = Reproduction::of(finding, export, remarks) {
            reproduction = found.outline(payloads).then(found.trials());
        }
        let mut rest =
            outline::rating_and_remedy(record).then(facts::still_to_settle(finding, export.decisions));
        if payloads == Payloads::Shown {
            rest = rest.then(outline::execution(record));
        }
        let unrated = if facts::is_real(finding) { "not rated" } else { "" };
        Self {
            number,
            finding,
            title: Prose::line(record.title.raw()),
            level_class: finding.level().map(|level| level.value().to_string()).unwrap_or_default(),
            level: finding.level().map_or(unrated.into(), |level| level.to_string()),
            shown_by: facts::shown_by(finding),
            place: trace.iter().rev().chain(&evidence).find_map(|step| step.location.clone()),
            facts: Block::all(&facts::standing(finding, export.decisions)),
            claim: Block::all(&outline::claim(record)),
            reproduction: Block::all(&reproduction),
            steps: [("Trace", trace), ("Evidence", evidence)],
            rest: Block::all(&rest),
        }
    }
}
