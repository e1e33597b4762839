//! `poc run` and `poc verify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::report::{self, Meter};
use crate::agent::broker::{self, Work};
use crate::audit::source::Target;
use crate::base::text;
use crate::cli::output;
use crate::cli::sandbox::{Resources, client};
use crate::review::export::destination::{self, Content};
use crate::review::poc::{self, FixOutcome, Place, Poc, PocStore, Runner, Site, Source, Verdict};
use crate::review::repro::Subject;
use crate::review::session::{Session, find_record};
use crate::sandbox::trial::Cancel;
use crate::sandbox::{self, Choices, FAILURE_STATUS};

#[derive(clap::Args)]
pub struct Run {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// `commit`, `worktree` or a revision [default: the audited commit if there is one, else the working tree]
    #[arg(long, value_name = "WHERE")]
    at: Option<Place>,
    /// Apply this unified diff first; the target itself is not changed
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// Store no receipt, so that the verdict is not shown with the record
    #[arg(long)]
    no_receipt: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Verify {
    /// The fix is this unified diff [default: the fix is in the working tree]
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
    /// The fix is this revision
    #[arg(long, value_name = "REV", conflicts_with = "patch")]
    fix: Option<String>,
    /// The code before the fix: `commit`, `worktree` or a revision [default: the audited commit; with no run, the
    /// parent of --fix, or HEAD]
    #[arg(long, value_name = "WHERE")]
    at: Option<Place>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The run whose records and target to use [default: the newest; none if --target and only folders are given]
    #[arg(long = "run", id = "of_run", value_name = "RUN")]
    run: Option<PathBuf>,
    /// Run even if a limit is weaker or unevaluated
    #[arg(long)]
    allow_weaker_limits: bool,
    /// A PoC's folder, a folder of such folders, or a unique part of a fingerprint
    #[arg(required = true, value_name = "POC")]
    pocs: Vec<PathBuf>,
    #[command(flatten)]
    resources: Resources,
}

impl Common {
    /// Every PoC is read before any runs.
    fn open(self, session: &Session) -> Result<(Site, Vec<Poc>)> {
        let choices = Choices {
            allow_weaker_limits: self.allow_weaker_limits.then_some(true),
            ..self.resources.choices()
        };
        let folders = || self.pocs.iter().filter(|it| it.exists()).map(|it| Poc::load_all(it));
        let mut pocs = folders().collect::<Result<Vec<_>>>()?.concat();
        let needs_no_run = self.run.is_none() && self.pocs.iter().all(|it| it.exists());
        if let Some(root) = session.chosen_target.as_ref().filter(|_| needs_no_run) {
            let root = root.canonicalize().with_context(|| format!("--target {}", text::path(root)))?;
            let (target, store) = (
                Target { root, commit: None, was_dirty: false },
                PocStore::without_run(session.data.as_deref()),
            );
            return Ok((
                Site { target, run: None, store: store.ok(), choices, accept_weaker_limits: false },
                pocs,
            ));
        }
        let run = session.open(self.run.as_deref()).with_context(|| {
            match self.pocs.iter().find(|it| !it.exists()) {
                Some(word) => {
                    format!("there is no folder {}, and no run to find such a record in", text::path(word))
                }
                None => "with no run, name the code with --target".to_owned(),
            }
        })?;
        let decisions = session.decisions(&run);
        let archive = session.archive(&decisions.repository)?;
        let store = PocStore::of(&archive);
        for word in self.pocs.iter().filter(|it| !it.exists()) {
            let fingerprint = &find_record(&run, &decisions, &word.to_string_lossy())?.fingerprint;
            let Some(folder) = store.find(fingerprint) else {
                bail!("{fingerprint} has no PoC; `auditdeck poc new` starts one");
            };
            pocs.push(Poc::load(&folder)?);
        }
        let target = Subject::target_of(&run, &archive, session.chosen_target.as_deref())?;
        Ok((
            Site {
                target,
                run: Some(run.name().into()),
                store: Some(store),
                choices,
                accept_weaker_limits: false,
            },
            pocs,
        ))
    }
}

pub fn run(session: &Session, arguments: Run) -> Result<ExitCode> {
    let Run { junit, at, patch, no_receipt, common } = arguments;
    if let Some(socket) = client::socket() {
        let Common { json, pocs, allow_weaker_limits, resources, .. } = common;
        let choices = Choices { allow_weaker_limits: Some(allow_weaker_limits), ..resources.choices() };
        return Ok(client::ask(&socket, &choices, || {
            client::refuse(&[
                ("--junit", junit.is_some()),
                ("--at", at.is_some()),
                ("--patch", patch.is_some()),
            ])?;
            let target = session.chosen_target.as_deref().map(Path::canonicalize).transpose()?;
            let folders = pocs.iter().map(|it| client::absolute(it)).collect::<Result<_>>()?;
            Ok(Work::Pocs(broker::Pocs { target, folders, json }))
        }));
    }
    let is_json = common.json;
    junit.iter().try_for_each(|file| destination::check(file, Content::Document, session.data.as_deref()))?;
    let (mut site, pocs) = common.open(session)?;
    site.store.take_if(|_| no_receipt);
    let mut source = site.source(at.as_ref())?;
    if let Some(patch) = patch {
        source = site.patched(&source, &patch)?;
    }
    let results = match with_runner(&site, &pocs, &[&source], |runner| runner.run(&pocs, &source))? {
        Ok(results) => results,
        Err(status) => return Ok(status),
    };
    let results: Vec<_> = pocs.iter().zip(&results).collect();
    if let Some(file) = junit {
        output::document(&poc::junit(&results)?, Some(&file))?;
    }
    report::runs(&results, is_json, site.run.is_some())?;
    let verdicts = results.iter().map(|(_, it)| Verdict::of(it));
    Ok(worst(verdicts.map(|it| (it.shows_the_fault(), it != Verdict::NotReproduced))))
}

pub fn verify(session: &Session, arguments: Verify) -> Result<ExitCode> {
    let Verify { patch, fix, at, common } = arguments;
    let is_json = common.json;
    let (site, pocs) = common.open(session)?;
    let usual = match (&patch, &fix) {
        (Some(_), _) => None,
        (_, Some(fix)) if site.target.commit.is_none() => Some(Place::Named(format!("{fix}^"))),
        _ => Some(Place::Commit),
    };
    let before = site
        .source(at.or(usual).as_ref())
        .context("the code before the fix is needed; see --at and --patch")?;
    let after = match (patch.as_deref(), fix) {
        (Some(patch), _) => site.patched(&before, patch)?,
        (_, fix) => site.source(Some(&fix.map_or(Place::Worktree, Place::Named)))?,
    };
    let results = match with_runner(&site, &pocs, &[&before, &after], |runner| {
        runner.verify(&pocs, &before, &after)
    })? {
        Ok(results) => results,
        Err(status) => return Ok(status),
    };
    report::verifications(&Vec::from_iter(pocs.iter().zip(&results)), is_json, site.run.is_some())?;
    let outcomes = results.iter().map(|it| it.as_ref().map_or(FixOutcome::Inconclusive, |it| it.outcome));
    Ok(worst(outcomes.map(|it| (it == FixOutcome::NotFixed, it != FixOutcome::Fixed))))
}

/// From whether each result shows the fault, and whether it is anything but a clear pass.
fn worst(results: impl Iterator<Item = (bool, bool)>) -> ExitCode {
    match results.max() {
        Some((true, _)) => ExitCode::FAILURE,
        Some((false, false)) => ExitCode::SUCCESS,
        _ => ExitCode::from(FAILURE_STATUS),
    }
}

/// The inner error is the exit status after a signal, which stops every trial first.
fn with_runner<T>(
    site: &Site,
    pocs: &[Poc],
    sources: &[&Source],
    work: impl FnOnce(&Runner) -> T,
) -> Result<Result<T, ExitCode>> {
    // A mistake in the settings, such as an unknown service, is no verdict.
    for poc in pocs {
        if let Err(error) = site.settings(&poc.spec)
            && matches!(error, sandbox::Error::Settings(_))
        {
            bail!("{}: {error}", text::path(&poc.path));
        }
    }
    let (cancel, signal) = (Cancel::default(), Arc::new(AtomicU8::new(0)));
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let (canceller, received) = (cancel.clone(), signal.clone());
    thread::spawn(move || {
        for number in signals.forever() {
            received.store(number as u8, Ordering::SeqCst);
            canceller.cancel();
        }
    });
    let meter = Meter::new(pocs.len() * sources.len());
    let result = work(&Runner::new(site, cancel, &|progress| meter.show(&progress)));
    drop(meter);
    Ok(match signal.load(Ordering::SeqCst) {
        0 => Ok(result),
        number => Err(ExitCode::from(128 + number)),
    })
}
