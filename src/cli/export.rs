//! `export`.

use std::path::PathBuf;

use super::{RunArgument, output};
use crate::agent::usage::Sources;
use crate::base::text;
use crate::deck::app::export::cost_of;
use crate::review::export::{Existing, Export, Format, Options, Written, destination};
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
    /// Write a folder for each real finding, or each chosen one, into this directory
    #[arg(long, conflicts_with = "output", help_heading = "Issues")]
    dir: Option<PathBuf>,
    /// Replace the folders of an earlier export
    #[arg(long, requires = "dir", help_heading = "Issues")]
    force: bool,
    /// Only the records that match, as with / in the deck: 'severity:>=high -path:tests/'
    #[arg(long, value_parser = super::filter, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// Only this record; may be repeated
    #[arg(long)]
    fingerprint: Vec<String>,
    /// Include instructions and working payloads in Markdown, HTML and SARIF
    #[arg(long)]
    payloads: bool,
    /// In SARIF and with --dir, include the records that are not real findings
    #[arg(long)]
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
    anyhow::ensure!(
        arguments.dir.is_none() || arguments.format == Format::Issue,
        "--dir goes with --format issue"
    );
    for path in arguments.output.iter().chain(&arguments.dir) {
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
        cost: arguments
            .format
            .shows_cost()
            .then(|| cost_of(&super::usage::read(&run, &Sources::from_environment())))
            .flatten(),
    };
    let baseline = arguments
        .baseline
        .map(|old| session.comparison(session.open(Some(&old))?, run.clone()))
        .transpose()?;
    let export = Export {
        baseline: baseline.as_ref(),
        session: Some(session),
        ..Export::new(&run, &decisions, &options)
    };
    if let Some(directory) = &arguments.dir {
        let existing = if arguments.force { Existing::Replace } else { Existing::Refuse };
        let Written { folders, remarks } = export.write_issue_folders(directory, existing)?;
        remarks.iter().for_each(output::notice);
        return Ok(folders.iter().try_for_each(|folder| output::line(text::path(folder)))?);
    }
    let document = export.render(arguments.format)?;
    document.remarks.iter().for_each(output::notice);
    output::document(&document.content, arguments.output.as_deref())
}
