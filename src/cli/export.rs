//! `export`.

use std::path::PathBuf;

use super::{RunArgument, output};
use crate::review::export::{Export, Format, Options, destination};
use crate::review::filter::Filter;
use crate::review::outline::Payloads;
use crate::review::session::{Session, find_record};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Only the records that match, as with / in the deck: 'severity:>=high -path:tests/'
    #[arg(long, value_parser = super::filter, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// Only this record; may be repeated
    #[arg(long)]
    fingerprint: Vec<String>,
    /// Include instructions and working payloads in Markdown and SARIF
    #[arg(long)]
    payloads: bool,
    /// Include leads, rejected and dismissed records
    #[arg(long, help_heading = "SARIF")]
    all: bool,
    /// Mark each result as new, unchanged or updated since this run
    #[arg(long, value_name = "RUN", help_heading = "SARIF")]
    baseline: Option<PathBuf>,
    /// Keep the baseline's findings that this run did not recheck
    #[arg(long, requires = "baseline", help_heading = "SARIF")]
    keep_unchecked: bool,
    /// List the baseline's findings that are gone, as absent
    #[arg(long, requires = "baseline", help_heading = "SARIF")]
    absent: bool,
    /// Follow up only on this path in the target; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Follow-up")]
    scope: Vec<PathBuf>,
    #[command(flatten)]
    run: RunArgument,
}

pub fn run(session: &Session, arguments: Arguments) -> anyhow::Result<()> {
    anyhow::ensure!(
        arguments.baseline.is_none() || arguments.format == Format::Sarif,
        "--baseline goes with --format sarif"
    );
    anyhow::ensure!(
        arguments.scope.is_empty() || arguments.format == Format::FollowUp,
        "--scope goes with --format follow-up"
    );
    if let Some(path) = &arguments.output {
        destination::check(path, destination::Content::Document, session.data.as_deref())?;
    }
    let run = arguments.run.open(session)?;
    let decisions = session.decisions(&run);
    let fingerprints = arguments
        .fingerprint
        .iter()
        .map(|wanted| Ok(find_record(&run, &decisions, wanted)?.fingerprint.clone()));
    let options = Options {
        filter: arguments.filter.unwrap_or_default(),
        fingerprints: fingerprints.collect::<anyhow::Result<_>>()?,
        payloads: if arguments.payloads { Payloads::Shown } else { Payloads::Withheld },
        all: arguments.all,
        keep_unchecked: arguments.keep_unchecked,
        absent: arguments.absent,
        scope: arguments.scope,
    };
    let baseline = arguments
        .baseline
        .map(|old| session.comparison(session.open(Some(&old))?, run.clone()))
        .transpose()?;
    let document =
        Export { run: &run, decisions: &decisions, options: &options, baseline: baseline.as_ref() }
            .render(arguments.format)?;
    document.remarks.iter().for_each(output::notice);
    output::document(&document.content, arguments.output.as_deref())
}
