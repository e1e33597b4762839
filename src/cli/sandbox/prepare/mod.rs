//! `sandbox prepare`: show what would be fetched, built and tested, ask once, and do it.

mod remove;
mod show;
mod test_run;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use self::test_run::{TestFlags, Tests};
use super::TargetFlag;
use super::options::Tools;
use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::sandbox::network::routes::{Endpoint, Mirror, PublicEndpoint, Routes};
use crate::sandbox::prepare::{Change, Plan, PlanOptions, Preparer, Progress, Store};
use crate::sandbox::{
    self, Attachment, Choices, Ecosystem, Freshness, LimitChoices, Seconds, Settings, Size, toolchains,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 if a package is missing or nothing could be prepared, and 2 if the answer was no. \
                        Failing tests do not change the status."
)]
pub struct Arguments {
    /// Prepare only these ecosystems
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    only: Vec<Ecosystem>,
    /// Take this lock file or manifest, not those that would be found; may be repeated
    #[arg(long, value_name = "FILE")]
    lock: Vec<PathBuf>,
    /// Take these groups and extras of a Python project, not the usual ones
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    with: Vec<String>,
    /// Fetch and build again even if nothing has changed
    #[arg(long)]
    refresh: bool,
    /// Delete all that is cached for the target
    #[arg(long, conflicts_with_all = ["lock", "with", "refresh", "test", "service"])]
    remove: bool,
    #[command(flatten)]
    consent: Consent,
    /// Fetch even if a limit is weaker or unevaluated
    #[arg(long)]
    allow_weaker_limits: bool,
    #[command(flatten)]
    tests: TestFlags,
    #[command(flatten)]
    tools: Tools,
    /// Use this registry, which may be private, in place of the ecosystem's own; may be repeated
    #[arg(long, value_name = "NAME=URL", value_parser = mirror, help_heading = "Network")]
    mirror: Vec<(Ecosystem, Mirror)>,
    /// Let the fetch reach this public host too; may be repeated
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network")]
    allow: Vec<PublicEndpoint>,
    /// The same for a host or an address that is private or on loopback
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Network")]
    allow_private: Vec<Endpoint>,
    /// Memory, with scratch and no swap [default: 6GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    memory: Option<Size>,
    /// The size of /scratch, where one ecosystem is fetched or built [default: 4GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    disk: Option<Size>,
    /// Time for one fetch or build [default: 30m]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", help_heading = "Limits")]
    wall_clock: Option<Seconds>,
    #[command(flatten)]
    flag: TargetFlag,
    /// The directory to prepare [default: --target]
    target: Option<PathBuf>,
}

fn mirror(text: &str) -> Result<(Ecosystem, Mirror)> {
    let usage = || format!("write {}", Ecosystem::list(|it| format!("{it}=URL")));
    let (name, url) = text.split_once('=').with_context(usage)?;
    Ok((name.to_owned().try_into()?, url.parse()?))
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let target = &*arguments.flag.required(arguments.target)?;
    if arguments.remove {
        return remove::run(target, &arguments.only, arguments.consent);
    }
    let Arguments {
        only, lock, with, refresh, mirror, allow, allow_private, memory, disk, wall_clock, ..
    } = arguments;
    let allow_weaker_limits = arguments.allow_weaker_limits.then_some(true);
    let mut launch_choices = Choices { allow_weaker_limits, ..arguments.tools.choices() };
    let survey = toolchains::survey(target, &launch_choices)?;
    survey.add_to(&mut launch_choices);
    let fetch_choices = Choices {
        limits: LimitChoices { memory, disk, wall_clock, ..LimitChoices::default() },
        routes: Routes { mirror: mirror.into_iter().collect(), allow, allow_private },
        ..launch_choices.clone()
    };
    let (settings, routes) = &Settings::load_for_fetch(target, fetch_choices)?;
    let target = settings.target().unwrap_or(target);
    let proven = sandbox::prove(settings, Attachment::Pipes, Freshness::CachedWithoutWarnings)?;
    proven.accept()?;
    let toolchain = proven.proof().toolchain.as_ref();
    let plan = Plan::of(target, &PlanOptions { only, locks: lock, with, refresh }, routes, toolchain)?;

    let has = |wanted: fn(&Change) -> bool| plan.changes.iter().any(|(_, change)| wanted(change));
    let changes_something =
        has(|it| matches!(it, Change::Fetch { .. } | Change::Retire)) || !survey.offers.is_empty();
    let tests =
        Tests::plan(target, arguments.tests, &plan, launch_choices, changes_something, arguments.consent)?;
    // Unlike other output, a plan that cannot be printed is a failure.
    show::plan(target, proven.proof(), &survey, &plan, routes, tests.as_ref())
        .map_err(|error| anyhow::anyhow!("cannot show the plan: {error}"))?;

    let mut is_whole = !has(|it| matches!(it, Change::Impossible(_)))
        && (!plan.changes.is_empty() || plan.left_out.is_empty());
    if changes_something || tests.is_some() {
        arguments.consent.require("Go ahead?")?;
        let store = &Store::open(target)?;
        survey.remember(target)?;
        let preparer = Preparer { target, settings, toolchain, routes, store, on_progress };
        let mut summary = Vec::new();
        let mut failed = Vec::new();
        for (ecosystem, change) in &plan.changes {
            match apply(&preparer, *ecosystem, change, &mut summary) {
                Ok(has_all) => is_whole &= has_all,
                Err(error) => {
                    output::notice(format_args!("{ecosystem} stays as it was: {error:#}"));
                    summary.push(format!("{ecosystem}: not prepared; see above"));
                    failed.push(*ecosystem);
                }
            }
        }
        is_whole &= failed.is_empty();
        let tested = tests.map(|tests| tests.run(target, &failed, store, &mut summary)).transpose();
        summary.iter().for_each(|line| drop(output::line(line)));
        if let Err(error) = tested {
            output::notice(format_args!("the tests were not run: {error:#}"));
        }
    }
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Adds what was done to `summary`, and returns whether nothing is missing.
fn apply(
    preparer: &Preparer,
    ecosystem: Ecosystem,
    change: &Change,
    summary: &mut Vec<String>,
) -> Result<bool> {
    match change {
        Change::Fetch { recipe, choice, .. } => {
            let stored = preparer.prepare(ecosystem, recipe, choice)?;
            let (files, size) = (text::count(stored.contents.files, "file"), Size(stored.contents.bytes));
            summary.push(format!(
                "{ecosystem}: {files}, {size}, mounted at {}",
                ecosystem.mount_point().display()
            ));
            summary.extend(stored.notes.iter().map(|note| format!("  note: {note}")));
            summary.extend(stored.missing.iter().map(|missing| format!("  missing: {missing}")));
            return Ok(stored.missing.is_empty());
        }
        Change::Retire => {
            preparer.store.retire(ecosystem)?;
            summary.push(format!("{ecosystem}: no longer mounted"));
        }
        Change::UpToDate { .. } | Change::Impossible(_) => {}
    }
    Ok(true)
}

fn on_progress(progress: Progress) {
    match progress {
        Progress::Output(line) => {
            drop(writeln!(io::stderr().lock(), "  | {}", text::one_line(&line.replace('\t', "    "))))
        }
        Progress::Notice(message) => output::notice(message),
    }
}
