//! `auditdeck doctor`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::output;
use super::sandbox::TargetFlag;
use crate::agent::doctor::{self, Check, Report, Target};
use crate::base::text;
use crate::deck::config::Settings;
use crate::review::session::Session;
use crate::sandbox::Verdict;

const WIDTH: usize = 80;
/// The width of the column of names.
const MARGIN: usize = 14;

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if a check fails.")]
pub struct Arguments {
    /// Print the checks and the paths as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flag: TargetFlag,
    /// The repository to be audited [default: --target, else the current directory if it can be one]
    #[arg(value_name = "TARGET")]
    directory: Option<PathBuf>,
}

pub fn run(session: &Session, arguments: Arguments, _: &Settings) -> anyhow::Result<ExitCode> {
    let target = match arguments.flag.or_argument(arguments.directory)? {
        Some(named) => Some(Target::open(&named)?),
        None => Target::open(Path::new(".")).inspect_err(|error| tracing::debug!("{error:#}")).ok(),
    };
    let report = doctor::examine(target.as_ref(), &session.finder.root);
    let printed = if arguments.json { output::json(&report) } else { print(&report) };
    // A closed pipe must not turn a failed check into a success.
    if count(&report, Verdict::Fail) > 0 {
        return Ok(ExitCode::FAILURE);
    }
    Ok(printed.map(|()| ExitCode::SUCCESS)?)
}

fn count(report: &Report, verdict: Verdict) -> usize {
    report.checks.iter().filter(|check| check.outcome.result == verdict).count()
}

fn print(report: &Report) -> io::Result<()> {
    for (label, path) in report.paths.labelled() {
        output::line(format_args!("{label:<MARGIN$}{path}"))?;
    }
    output::line("")?;
    for Check { name, outcome } in &report.checks {
        let result =
            if outcome.result == Verdict::Fail { "FAIL".to_owned() } else { outcome.result.to_string() };
        paragraph(&name.to_string(), &result, &outcome.detail)?;
        outcome.fix.iter().try_for_each(|fix| paragraph("", "fix", fix))?;
        // A command is never broken, so that it can be copied.
        outcome
            .commands
            .iter()
            .try_for_each(|command| output::line(format_args!("{:MARGIN$}      {command}", "")))?;
    }
    let [passed, failed, unevaluated] =
        [Verdict::Pass, Verdict::Fail, Verdict::Unevaluated].map(|it| count(report, it));
    output::line(format_args!("\n{passed} pass, {failed} fail, {unevaluated} unevaluated."))
}

fn paragraph(name: &str, label: &str, body: &str) -> io::Result<()> {
    let line = format!("{name:<MARGIN$}{label:<4}  {body}");
    text::wrap(&line, WIDTH, &" ".repeat(MARGIN + 6)).into_iter().try_for_each(output::line)
}
