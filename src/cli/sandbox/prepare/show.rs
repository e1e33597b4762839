//! Prints what `sandbox prepare` is about to do.

use std::path::Path;

use anyhow::Result;

use super::test_run::Tests;
use crate::base::text;
use crate::cli::output;
use crate::sandbox::network::routes::Routes;
use crate::sandbox::prepare::{Change, Plan, Store};
use crate::sandbox::toolchains::Survey;
use crate::sandbox::{Ecosystem, Proof};

const MAX_LEFT_OUT: usize = 20;

fn row(label: &str, value: &str) -> Result<()> {
    Ok(output::line(format_args!("{label:<9} {}", text::one_line(value)))?)
}

pub fn plan(
    target: &Path,
    proof: &Proof,
    survey: &Survey,
    plan: &Plan,
    routes: &Routes,
    tests: Option<&Tests>,
) -> Result<()> {
    row("target", &text::path(target))?;
    row("cache", &text::path(&Store::directory(target)?))?;
    let toolchain = proof.toolchain.as_ref().map(|it| format!(", with {it}")).unwrap_or_default();
    row("sandbox", &format!("{}{toolchain}", proof.backend))?;
    output::line("")?;
    survey.offers.iter().try_for_each(|offer| row("toolchain", &format!("use {offer}")))?;
    survey.problems.iter().try_for_each(|problem| row("warning", problem))?;
    plan.changes.iter().try_for_each(|(ecosystem, it)| change(*ecosystem, it, routes))?;
    if plan.changes.is_empty() {
        output::line(format_args!("There is no project of {} to fetch for.", Ecosystem::titles()))?;
    }
    plan.left_out.iter().take(MAX_LEFT_OUT).try_for_each(|what| row("left out", what))?;
    if plan.left_out.len() > MAX_LEFT_OUT {
        row("", &format!("and {} more", plan.left_out.len() - MAX_LEFT_OUT))?;
    }
    tests.iter().flat_map(|it| it.describe()).try_for_each(|(label, line)| row(label, &line))
}

fn change(ecosystem: Ecosystem, change: &Change, routes: &Routes) -> Result<()> {
    let name = ecosystem.to_string();
    match change {
        Change::Fetch { recipe, replaces, .. } => {
            let locks: Vec<_> = recipe.locks.iter().map(|lock| text::path(&lock.path)).collect();
            row(
                &name,
                &format!("{} for {}", if *replaces { "fetch again" } else { "fetch" }, locks.join(", ")),
            )?;
            row("", &format!("from {}", routes.rules(ecosystem)))?;
            recipe.notes.iter().try_for_each(|note| row("", note))?;
            if recipe.build.has_steps() {
                row("", "then build offline, which runs its code in the sandbox")?;
            }
            Ok(())
        }
        Change::UpToDate { is_project_outdated: false } => row(&name, "up to date"),
        Change::UpToDate { is_project_outdated: true } => {
            row(&name, "up to date; launches rebuild the project itself, which has changed")
        }
        Change::Retire => row(&name, "stop mounting it, as it has no lock file now"),
        Change::Impossible(cause) => row(&name, &format!("cannot be fetched: {cause}")),
    }
}
