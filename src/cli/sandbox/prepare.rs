//! `sandbox prepare`: show what would be fetched and from where, ask, and fetch it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;

use super::TargetFlag;
use super::options::Tools;
use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::sandbox::network::routes::{Endpoint, Mirror, PublicEndpoint, Routes};
use crate::sandbox::prepare::{Change, Fetcher, Plan, PlanOptions, Progress, Store};
use crate::sandbox::{
    self, Attachment, Choices, Ecosystem, Freshness, LimitChoices, Proof, Seconds, Settings, Size,
};

const MAX_LEFT_OUT: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a fetch failed, nothing could be prepared, or the answer was no.")]
pub struct Arguments {
    /// Prepare only these ecosystems
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    only: Vec<Ecosystem>,
    /// Take this lock file of the target, not those nearest its top; may be repeated
    #[arg(long, value_name = "FILE")]
    lock: Vec<PathBuf>,
    /// Fetch again even if nothing has changed
    #[arg(long)]
    refresh: bool,
    /// Delete what was fetched
    #[arg(long, conflicts_with_all = ["lock", "refresh"])]
    remove: bool,
    #[command(flatten)]
    consent: Consent,
    /// Fetch even if a limit is weaker or unevaluated
    #[arg(long)]
    allow_weaker_limits: bool,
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
    /// The size of /scratch, where one ecosystem is unpacked [default: 4GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    disk: Option<Size>,
    /// Time for one ecosystem [default: 30m]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", help_heading = "Limits")]
    wall_clock: Option<Seconds>,
    #[command(flatten)]
    flag: TargetFlag,
    /// The directory whose dependencies to fetch [default: --target]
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
        return remove(target, &arguments.only, arguments.consent);
    }
    let Arguments { only, lock, refresh, mirror, allow, allow_private, memory, disk, wall_clock, .. } =
        arguments;
    let choices = Choices {
        allow_weaker_limits: arguments.allow_weaker_limits.then_some(true),
        limits: LimitChoices { memory, disk, wall_clock, ..LimitChoices::default() },
        routes: Routes { mirror: mirror.into_iter().collect(), allow, allow_private },
        ..arguments.tools.choices()
    };
    let (settings, routes) = Settings::load_for_fetch(target, choices)?;
    let target = settings.target().unwrap_or(target);
    let proven = sandbox::prove(&settings, Attachment::Pipes, Freshness::CachedWithoutWarnings)?;
    let (proof, sandbox) = (proven.proof(), proven.accept()?);
    let plan =
        Plan::of(target, &PlanOptions { only, locks: lock, refresh }, &routes, proof.toolchain.as_ref())?;
    // Unlike other output, a plan that cannot be printed is a failure.
    show(target, proof, &plan, &routes).map_err(|error| anyhow::anyhow!("cannot show the plan: {error}"))?;

    let has = |wanted: fn(&Change) -> bool| plan.changes.iter().any(|(_, change)| wanted(change));
    let mut has_failed = has(|it| matches!(it, Change::Impossible(_)))
        || (plan.changes.is_empty() && plan.unlocked.len() + plan.left_out.len() > 0);
    if has(|it| matches!(it, Change::Fetch { .. } | Change::Retire)) {
        arguments.consent.require("Go ahead?")?;
        let store = Store::open(target)?;
        let fetcher =
            Fetcher { target, sandbox: &sandbox, proof, routes: &routes, store: &store, on_progress };
        for (ecosystem, change) in &plan.changes {
            let done = match change {
                Change::Fetch { recipe, named, .. } => {
                    output::notice(format_args!("fetching for {ecosystem}"));
                    fetcher.fetch(*ecosystem, recipe, named).map(|it| {
                        let place = ecosystem.mount_point().display();
                        format!("{}, {}, mounted at {place}", text::count(it.files, "file"), Size(it.bytes))
                    })
                }
                Change::Retire => store.retire(*ecosystem).map(|()| "no longer mounted".to_owned()),
                Change::UpToDate | Change::Impossible(_) => continue,
            };
            has_failed |= done.is_err();
            match done {
                Ok(result) => drop(output::line(format_args!("{ecosystem}: {result}"))),
                Err(error) => output::notice(format_args!("{ecosystem} stays as it was: {error:#}")),
            }
        }
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn on_progress(progress: Progress) {
    match progress {
        Progress::Output(line) => drop(writeln!(io::stderr().lock(), "  | {}", text::one_line(line))),
        Progress::Blocked(message) => output::notice(message),
    }
}

fn show(target: &Path, proof: &Proof, plan: &Plan, routes: &Routes) -> Result<()> {
    let row = |label: &str, value: &str| output::line(format_args!("{label:<9} {value}"));
    row("target", &text::path(target))?;
    row("cache", &text::path(&Store::directory(target)?))?;
    let toolchain = proof.toolchain.as_ref().map(|it| format!(", with {it}")).unwrap_or_default();
    row("sandbox", &format!("{}{toolchain}\n", proof.backend))?;
    output::line("")?;
    for (ecosystem, change) in &plan.changes {
        let name = ecosystem.to_string();
        match change {
            Change::Fetch { recipe, replaces, .. } => {
                let locks: Vec<_> = recipe.locks.iter().map(|lock| text::path(&lock.path)).collect();
                row(
                    &name,
                    &format!("{} for {}", if *replaces { "fetch again" } else { "fetch" }, locks.join(", ")),
                )?;
                row("", &format!("from {}", routes.rules(*ecosystem)))?;
            }
            Change::UpToDate => row(&name, "up to date")?,
            Change::Retire => row(&name, "stop mounting it, as it has no lock file now")?,
            Change::Impossible(cause) => row(&name, &format!("cannot be fetched: {cause}"))?,
        }
    }
    if plan.changes.is_empty() {
        output::line(format_args!("There is no lock file of {} to fetch for.", Ecosystem::titles()))?;
    }
    plan.unlocked
        .iter()
        .chain(plan.left_out.iter().take(MAX_LEFT_OUT))
        .try_for_each(|what| row("left out", what))?;
    if plan.left_out.len() > MAX_LEFT_OUT {
        row("", &format!("and {} more", plan.left_out.len() - MAX_LEFT_OUT))?;
    }
    Ok(())
}

/// The target itself may be gone by now.
fn remove(target: &Path, only: &[Ecosystem], consent: Consent) -> Result<ExitCode> {
    let target =
        target.canonicalize().or_else(|_| std::path::absolute(target)).context("cannot find the target")?;
    let dir = Store::directory(&target)?;
    let wanted = Ecosystem::iter().filter(|it| only.is_empty() || only.contains(it));
    let present: Vec<_> = wanted.filter(|it| dir.join(it.to_string()).exists()).collect();
    if present.is_empty() {
        output::line(format_args!("Nothing is prepared for {}.", text::path(&target)))?;
        return Ok(ExitCode::SUCCESS);
    }
    for ecosystem in &present {
        output::line(format_args!("delete {}", text::path(&dir.join(ecosystem.to_string()))))?;
    }
    consent.require("Go ahead?")?;
    let store = Store::open(&target)?;
    present.into_iter().try_for_each(|ecosystem| store.remove(ecosystem))?;
    Ok(ExitCode::SUCCESS)
}
