//! `diff` and `union`.

use std::path::PathBuf;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{RunArgument, output};
use crate::audit::compare::{Change, Comparison, Union};
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::ledger::{Check, Unit};
use crate::audit::run::status::Identity;
use crate::base::text::{UntrustedText, count};
use crate::review::outline;
use crate::review::session::Session;

#[derive(clap::Args)]
pub struct Diff {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The earlier run
    old_run: PathBuf,
    /// The later run
    new_run: PathBuf,
}

#[derive(clap::Args)]
pub struct UnionArguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgument,
}

pub fn diff(session: &Session, arguments: &Diff) -> anyhow::Result<()> {
    let comparison = session
        .comparison(session.open(Some(&arguments.old_run))?, session.open(Some(&arguments.new_run))?)?;
    for run in [&comparison.old, &comparison.new] {
        run.problems().for_each(|problem| output::notice(format_args!("{}: {problem}", run.name())));
    }
    if arguments.json {
        return Ok(output::json(&DiffJson::of(&comparison))?);
    }
    output::line(format_args!("{} -> {}", comparison.old.name(), comparison.new.name()))?;
    comparison.caveats().iter().try_for_each(output::line)?;
    for change in Change::iter().filter(|change| comparison.having(*change).next().is_some()) {
        output::line(format_args!("\n{} ({})", change.label(), comparison.having(change).count()))?;
        for (record, _) in comparison.having(change).filter_map(|fingerprint| comparison.latest(fingerprint))
        {
            output::line(summary(record))?;
            let explanation = outline::change(&comparison, &record.fingerprint).plain();
            explanation.lines().try_for_each(|line| output::line(format_args!("    {line}")))?;
        }
    }
    for (heading, units) in
        [("coverage won", comparison.coverage_won()), ("coverage lost", comparison.coverage_lost())]
    {
        output::line(format_args!(
            "\n{heading} ({})",
            units.as_ref().map_or("unknown".into(), |units| units.len().to_string())
        ))?;
        units.iter().flatten().try_for_each(|unit| output::line(format_args!("  {}", unit.name())))?;
    }
    Ok(())
}

fn summary(record: &Finding) -> String {
    format!("  {} [{}]\n      {}", record.fingerprint, record.verdict_label(), record.title)
}

#[derive(Serialize)]
struct DiffJson<'a> {
    old: Identity,
    new: Identity,
    same_commit: Option<bool>,
    changes: Vec<ChangeJson<'a>>,
    coverage_won: Option<Vec<&'a UntrustedText>>,
    coverage_lost: Option<Vec<&'a UntrustedText>>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    fingerprint: &'a UntrustedText,
    change: Change,
    title: Option<&'a UntrustedText>,
    old_verdict: Option<VerdictKind>,
    new_verdict: Option<VerdictKind>,
    /// For `refuted` and `not_rechecked`.
    reason: Option<UntrustedText>,
    /// For `gone`.
    checks: Vec<&'a Check>,
}

impl<'a> DiffJson<'a> {
    fn of(comparison: &'a Comparison) -> Self {
        let ids = |units: Option<Vec<&'a Unit>>| {
            units.map(|units| units.into_iter().map(|unit| &unit.id).collect())
        };
        let change = |(fingerprint, &change): (&'a UntrustedText, &Change)| ChangeJson {
            fingerprint,
            change,
            title: comparison.latest(fingerprint).map(|(record, _)| &record.title),
            old_verdict: comparison.old.record(fingerprint).map(Finding::kind),
            new_verdict: comparison.new.record(fingerprint).map(Finding::kind),
            reason: comparison.reason(fingerprint),
            checks: comparison.rechecks(fingerprint).into_iter().flat_map(|unit| &unit.work.checks).collect(),
        };
        Self {
            old: Identity::of(&comparison.old),
            new: Identity::of(&comparison.new),
            same_commit: comparison.same_commit(),
            changes: comparison.changes.iter().map(change).collect(),
            coverage_won: ids(comparison.coverage_won()),
            coverage_lost: ids(comparison.coverage_lost()),
        }
    }
}

pub fn union(session: &Session, arguments: &UnionArguments) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Added<'a> {
        #[serde(flatten)]
        run: Identity,
        /// Null where the run has no readable records.
        added: Option<Vec<Sighted<'a>>>,
    }
    #[derive(Serialize)]
    struct Sighted<'a> {
        fingerprint: &'a UntrustedText,
        title: &'a UntrustedText,
        /// As the newest run that has the record gives it.
        verdict: VerdictKind,
        last_seen: String,
    }
    #[derive(Serialize)]
    struct Body<'a> {
        runs: Vec<Added<'a>>,
    }
    let history = session.history(&arguments.run.open(session)?);
    history.questions.iter().for_each(output::notice);
    let union = Union::of(history.runs);
    let added = |index| union.added_by(index).filter_map(|fingerprint| union.latest(fingerprint));
    if arguments.json {
        let runs = union.runs.iter().enumerate().map(|(index, run)| {
            let sighted = added(index).map(|(record, last)| Sighted {
                fingerprint: &record.fingerprint,
                title: &record.title,
                verdict: record.kind(),
                last_seen: last.directory_name(),
            });
            Added { run: Identity::of(run), added: run.findings().map(|_| sighted.collect()) }
        });
        return Ok(output::json(&Body { runs: runs.collect() })?);
    }
    output::line(format_args!(
        "{} in {}",
        count(union.seen_in.len(), "record"),
        count(union.runs.len(), "run")
    ))?;
    for (index, run) in union.runs.iter().enumerate() {
        let number = run.findings().map_or("an unknown number".into(), |_| added(index).count().to_string());
        output::line(format_args!("\n{} added {number}", run.name()))?;
        added(index).try_for_each(|(record, _)| output::line(summary(record)))?;
    }
    Ok(())
}
