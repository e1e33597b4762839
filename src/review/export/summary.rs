//! What a manager needs to know of a run. The Markdown summary is here, and the HTML report starts with the same.

use std::collections::BTreeMap;

use super::markdown::{Markdown, inline};
use super::{Export, facts};
use crate::audit::run::layout::LEDGER;
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::metadata::RunState;
use crate::audit::run::status::Status;
use crate::base::text::{self, UntrustedText, count};
use crate::review::coverage::{Coverage, SourceTree, TreeCache, Unknown};
use crate::review::standing::{Assessment, Earlier, SinceLastRun, Standing, Tally};

/// These keep it to one page.
const MAX_REAL: usize = 10;
const MAX_OTHERS: usize = 3;
const MAX_PEOPLE: usize = 6;
const MAX_GAPS: usize = 5;
const MAX_NAME_CHARACTERS: usize = 110;

/// What the run's agents used, at list prices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// `None` if their models have no price.
    pub dollars: Option<f64>,
    pub tokens: u64,
    pub is_lower_bound: bool,
}

pub struct Summary<'a> {
    export: &'a Export<'a>,
    /// The most urgent first.
    pub findings: Vec<Assessment<'a>>,
    /// `None` if the decisions cannot be read.
    pub tally: Option<Tally>,
    pub coverage: Result<Coverage, Unknown>,
    pub since_last_run: Option<SinceLastRun>,
}

/// One person's findings, or those of nobody.
pub struct Workload<'a> {
    pub assignee: Option<&'a UntrustedText>,
    pub real: usize,
    /// Open or waiting.
    pub unsettled: usize,
}

impl Cost {
    /// "$12.40", "at least $12.40", "unknown".
    pub fn label(cost: Option<Self>) -> String {
        let Some((cost, dollars)) = cost.zip(cost.and_then(|it| it.dollars)) else { return "unknown".into() };
        match (dollars < 0.005, cost.is_lower_bound) {
            (true, true) => "unknown".into(),
            (true, false) => "under $0.01".into(),
            (false, true) => format!("at least ${dollars:.2}"),
            (false, false) => format!("${dollars:.2}"),
        }
    }

    /// Where the figure comes from, or why there is none.
    pub fn basis(cost: Option<Self>) -> String {
        match cost.map(|it| (it.dollars, text::grouped(it.tokens))) {
            None => "no transcript of the run was found".into(),
            Some((None, tokens)) => format!("{tokens} tokens of models that have no price"),
            Some((Some(_), tokens)) => format!("{tokens} tokens, at list prices"),
        }
    }
}

impl<'a> Summary<'a> {
    pub fn of(export: &'a Export<'a>, earlier: &'a Earlier, trees: &mut TreeCache) -> Self {
        let Export { run, decisions, .. } = *export;
        let findings = export.findings(earlier);
        Self {
            export,
            tally: Tally::of(&findings).filter(|_| decisions.unavailable.is_none()),
            findings,
            coverage: Coverage::of(run, decisions, &export.target(run), trees),
            since_last_run: earlier.since_last_run(run, decisions),
        }
    }

    /// For the operator, since they may name the operator's own files.
    pub fn remarks(&self) -> Option<String> {
        self.coverage.as_ref().err().map(|why| format!("coverage over the source is unknown: {why}"))
    }

    /// "run-1, complete, standard profile, commit 4f2a91c".
    pub fn provenance(&self) -> String {
        let run = self.export.run;
        let profile = run.metadata().and_then(|it| it.profile.as_ref()).map(|it| format!("{it} profile"));
        let commit = run.commit().map(|commit| format!("commit {}", commit.short()));
        let parts = [run.directory_name(), run.state_label()].into_iter().chain(profile).chain(commit);
        Vec::from_iter(parts).join(", ")
    }

    /// "15 real findings: 2 critical, 3 high, 10 not rated."
    pub fn headline(&self) -> String {
        let Some(tally) = &self.tally else { return "Which findings are real is unknown.".into() };
        let levels = tally.real_levels().into_iter().map(|(level, count)| format!("{count} {level}"));
        let unrated = (tally.real_unrated > 0).then(|| format!("{} not rated", tally.real_unrated));
        match (tally.count(Standing::Real), tally.count(Standing::Open) + tally.count(Standing::Waiting)) {
            (0, 0) => "No finding is known to be real.".into(),
            (0, unsettled) => {
                format!("No finding is known to be real yet, with {} to settle.", count(unsettled, "lead"))
            }
            (real, _) => {
                format!(
                    "{}: {}.",
                    count(real, "real finding"),
                    Vec::from_iter(levels.chain(unrated)).join(", ")
                )
            }
        }
    }

    /// What makes the figures less than they seem, one safe sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let Export { run, decisions, options, .. } = *self.export;
        let mut warnings = Vec::new();
        if run.state() != Some(RunState::Complete) {
            let reason = run.metadata().and_then(|it| it.incomplete_reason.as_ref());
            let reason = reason.map_or_else(|| run.state_label(), ToString::to_string);
            warnings.push(format!("The run is not known to be complete ({reason})."));
        }
        if let Some(first) = run.problems().next() {
            let count = count(run.problems().count(), "part");
            warnings.push(format!("{count} of the run could not be read, such as {first}."));
        }
        // The cause names a file of the operator's, and is among the remarks.
        if decisions.unavailable.is_some() {
            warnings.push("The operator's decisions could not be read.".into());
        }
        if !options.chooses_every_record() {
            warnings
                .push(format!("The findings are a selection of {}.", count(self.findings.len(), "record")));
        }
        warnings
    }

    pub fn having(&self, standing: Standing) -> Vec<&Assessment<'a>> {
        self.findings.iter().filter(|finding| finding.is(standing)).collect()
    }

    /// The real ones too.
    pub fn waiting(&self) -> Vec<&Assessment<'a>> {
        self.findings.iter().filter(|it| it.is_waiting() && it.standing <= Some(Standing::Open)).collect()
    }

    /// Who has the most real findings first, and nobody last.
    pub fn workloads(&self) -> Vec<Workload<'a>> {
        let mut by_name = BTreeMap::new();
        for finding in self.findings.iter().filter(|it| it.standing.is_some_and(|it| it <= Standing::Open)) {
            let assignee = finding.assignee();
            let own = by_name.entry(assignee).or_insert(Workload { assignee, real: 0, unsettled: 0 });
            *if finding.is(Standing::Real) { &mut own.real } else { &mut own.unsettled } += 1;
        }
        let mut all = Vec::from_iter(by_name.into_values());
        all.sort_by_key(|it| (it.assignee.is_none(), std::cmp::Reverse((it.real, it.unsettled))));
        all
    }

    /// "47 of 55 units in scope reviewed; 4 blocked, 4 deferred, 2 out of scope".
    pub fn units(&self) -> String {
        let run = self.export.run;
        let Some(units) = Status::of(run).units else { return format!("unknown: {}", run.absence(LEDGER)) };
        let gaps = units.by_status.iter().filter(|(status, count)| status.is_gap() && **count > 0);
        let gap = |(status, count): (&UnitStatus, &usize)| format!("{count} {}", status.label());
        let gaps = Vec::from_iter(gaps.map(gap)).join(", ");
        format!("{}{}{gaps}", units.summary(), if gaps.is_empty() { "" } else { "; " })
    }

    /// "Against run-1: 3 new, 1 gone. Both audited the same commit."
    pub fn change(&self) -> String {
        match &self.since_last_run {
            None => "No earlier run of this repository was found.".into(),
            Some(since) => {
                let is_same = since.same_commit == Some(true);
                format!(
                    "Against {}: {since}.{}",
                    since.run,
                    if is_same { " Both audited the same commit." } else { "" }
                )
            }
        }
    }

    pub fn markdown(&self) -> String {
        let (mut markdown, cost) = (Markdown::default(), self.export.options.cost);
        markdown.heading(1, &format!("Security audit of {}", self.export.run.repo));
        markdown.block(format!("**{}** ({})", self.headline(), inline(&self.provenance())));
        self.warnings().iter().for_each(|warning| markdown.bullet(format!("**Note:** {}", inline(warning))));
        if let Some(tally) = &self.tally {
            let head = Vec::from_iter(tally.by_standing.keys().map(|it| it.label()));
            markdown.table(&head, [Vec::from_iter(tally.by_standing.values().map(ToString::to_string))]);
            self.real_findings(&mut markdown);
            let fixed = |it: &Assessment| {
                facts::fix_check(it).map_or("not checked".into(), |it| format!("a PoC says: {it}"))
            };
            list(&mut markdown, "Fixed", &self.having(Standing::Fixed), fixed);
            list(&mut markdown, "Waiting for the owner", &self.waiting(), |it| {
                if it.is(Standing::Real) { "real" } else { "not proven" }.into()
            });
            self.who_has_what(&mut markdown);
        }
        markdown.heading(2, "Not reviewed");
        markdown.bullet(format!("Planned work: {}.", inline(&self.units())));
        markdown.bullet(format!("Source: {}", inline(&self.source())));
        markdown.heading(2, "Cost and change");
        markdown.bullet(format!("Cost: {} ({}).", inline(&Cost::label(cost)), Cost::basis(cost)));
        markdown.bullet(inline(&self.change()));
        markdown.text
    }

    fn real_findings(&self, markdown: &mut Markdown) {
        let real = self.having(Standing::Real);
        if real.is_empty() {
            return;
        }
        markdown.heading(2, "Real findings");
        let row = |finding: &&Assessment| {
            vec![
                finding.level().map_or("not rated".into(), |level| level.to_string()),
                short(&finding.record.title),
                facts::shown_by(finding),
                finding.assignee().map(short).unwrap_or_default(),
            ]
        };
        markdown.table(&["Level", "Finding", "Shown by", "Assignee"], real.iter().take(MAX_REAL).map(row));
        let more = real.len().checked_sub(MAX_REAL).filter(|it| *it > 0).map(|it| format!("And {it} more. "));
        markdown.block(format!(
            "{}A severity is the audit's, and a priority the operator's.",
            more.unwrap_or_default()
        ));
    }

    fn who_has_what(&self, markdown: &mut Markdown) {
        let workloads = self.workloads();
        let (named, nobody): (Vec<_>, Vec<_>) = workloads.iter().partition(|it| it.assignee.is_some());
        if !workloads.is_empty() {
            markdown.heading(2, "Who has what");
        }
        for own in named.iter().take(MAX_PEOPLE).chain(&nobody) {
            let name = own.assignee.map_or("Nobody yet".into(), |name| inline(&short(name)));
            markdown.bullet(format!("{name}: {} real, {} to settle", own.real, own.unsettled));
        }
        if named.len() > MAX_PEOPLE {
            markdown.bullet(format!("and {}", count(named.len() - MAX_PEOPLE, "other assignee")));
        }
    }

    fn source(&self) -> String {
        // The cause may name a directory of the operator's, and is among the remarks.
        let Ok(coverage) = &self.coverage else { return "unknown.".into() };
        let (tree, gaps) = (&coverage.tree, coverage.gaps());
        let name = |id: &usize| {
            let name = tree[*id].name_in(&tree[SourceTree::ROOT]);
            format!("`{}` ({})", text::shorten(&name, 60), text::grouped(coverage.tally(*id).all_lines()))
        };
        let cited = format!("the audit cited {}, {}.", coverage.total().summary(), tree.revision());
        let largest = Vec::from_iter(gaps.iter().take(MAX_GAPS).map(name)).join(", ");
        if gaps.is_empty() {
            cited
        } else {
            format!("{cited} The most lines that it never cited: {largest}.")
        }
    }
}

fn short(name: &UntrustedText) -> String {
    text::shorten(name.raw(), MAX_NAME_CHARACTERS).into_owned()
}

fn list(
    markdown: &mut Markdown,
    heading: &str,
    findings: &[&Assessment],
    aside: impl Fn(&Assessment) -> String,
) {
    if !findings.is_empty() {
        markdown.heading(2, heading);
    }
    for finding in findings.iter().take(MAX_OTHERS) {
        markdown.bullet(format!("{} ({})", inline(&short(&finding.record.title)), aside(finding)));
    }
    if findings.len() > MAX_OTHERS {
        markdown.bullet(format!("and {} more", findings.len() - MAX_OTHERS));
    }
}
