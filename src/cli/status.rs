//! `status`: once, as it changes, or as a gate.

use std::cell::Cell;
use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail};
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::Serialize;

use super::{FAILED, RunArgument, decisions_or_warn, output};
use crate::audit::follow::{self, Update};
use crate::audit::run::Run;
use crate::audit::run::feed::News;
use crate::audit::run::findings::Severity;
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::status::Status;
use crate::base::signals::{self, StopSignals};
use crate::base::text;
use crate::deck::config::Settings;
use crate::review::outline;
use crate::review::session::Session;
use crate::review::standing::{SinceLastRun, Step, Tally};
use crate::review::triage::{Decisions, gate};

/// How long a finished run's unreadable file is given, in case it is still being written.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON, on one line
    #[arg(long)]
    json: bool,
    /// Keep running, and print each change. With --fail-on, stop when the run has finished
    #[arg(long)]
    follow: bool,
    /// Exit 1 if a finding of this severity or above is not dismissed, a record cannot be judged, or the run
    /// has not finished
    #[arg(long, value_name = "SEVERITY", ignore_case = true)]
    fail_on: Option<Severity>,
    #[command(flatten)]
    run: RunArgument,
}

/// What the decisions, the PoCs and the earlier runs add to a run's own counts.
#[derive(Serialize)]
struct Standings {
    /// Null while the decisions or the run's findings cannot be read.
    standings: Option<Tally>,
    since_last_run: Option<SinceLastRun>,
    next: Vec<Step>,
}

impl Standings {
    fn of(session: &Session, run: &Run, decisions: &Decisions) -> Self {
        let earlier = session.earlier(run, decisions);
        let (findings, matches) =
            (decisions.assess_all(run, &earlier), earlier.suggested_matches(run, decisions));
        Self {
            standings: run.findings().filter(|_| decisions.unavailable.is_none()).and(Tally::of(&findings)),
            since_last_run: run.findings().and(earlier.since_last_run(run, decisions)),
            next: Step::all(run, &findings, matches.len()).take(3).collect(),
        }
    }
}

fn print_json(session: &Session, run: &Run, decisions: &Decisions) -> io::Result<()> {
    #[derive(Serialize)]
    struct Body {
        #[serde(flatten)]
        status: Status,
        #[serde(flatten)]
        standings: Standings,
    }
    output::json(&Body { status: Status::of(run), standings: Standings::of(session, run, decisions) })
}

/// How a run that is being followed is printed.
enum Printer {
    Json(Option<Box<Status>>),
    Plain(Option<Arc<Run>>),
}

pub fn run(session: &Session, arguments: &Arguments, settings: &Settings) -> anyhow::Result<ExitCode> {
    if arguments.follow {
        let run = session.locate(arguments.run.run.as_deref())?.map(|location| Run::load(&location));
        let printer = if arguments.json { Printer::Json(None) } else { Printer::Plain(None) };
        let finished_at = Cell::new(None);
        let is_over = |run: &Run| {
            let has_finished = arguments.fail_on.is_some() && run.has_finished();
            finished_at.set(finished_at.get().or(Some(Instant::now())).filter(|_| has_finished));
            let is_readable = run.stale_files().is_empty() && run.findings().is_some();
            finished_at.get().is_some_and(|at| is_readable || at.elapsed() >= LAST_WRITE_TIMEOUT)
        };
        let ended = print_until(session, run, settings, printer, is_over);
        return match (ended, arguments.fail_on) {
            // A new reading, since a file that stayed broken must not be judged by its last good content.
            (Ok(Ok(run)), Some(threshold)) => {
                let run = if run.stale_files().is_empty() { run } else { Run::load(&run.location).into() };
                apply_gate(&run, &decisions_or_warn(session, &run), threshold)
            }
            // If the output was closed early, the gate was never evaluated, so it may not pass.
            (Err(error), Some(_)) => bail!("the run was not judged: {error}"),
            (ended, _) => Ok(ended?.err().unwrap_or(0).into()),
        };
    }
    let run = arguments.run.open(session)?;
    let decisions = decisions_or_warn(session, &run);
    let printed = if arguments.json {
        print_json(session, &run, &decisions)
    } else {
        print_with(session, &run, &decisions, settings)
    };
    require_readable(&run)?;
    // A closed pipe must not turn a failing gate into a pass.
    arguments.fail_on.map_or_else(
        || Ok(printed.map(|()| ExitCode::SUCCESS)?),
        |threshold| apply_gate(&run, &decisions, threshold),
    )
}

pub fn require_readable(run: &Run) -> anyhow::Result<()> {
    let has_content = run.metadata().is_some() || run.ledger().is_some() || run.findings().is_some();
    match run.problems().next() {
        Some(problem) if !has_content => {
            bail!("nothing readable in {}: {problem}", text::path(&run.location.path))
        }
        _ => Ok(()),
    }
}

pub fn print(session: &Session, run: &Run, settings: &Settings) -> io::Result<()> {
    print_with(session, run, &decisions_or_warn(session, run), settings)
}

fn print_with(session: &Session, run: &Run, decisions: &Decisions, settings: &Settings) -> io::Result<()> {
    let Standings { standings, since_last_run, next } = Standings::of(session, run, decisions);
    let standings = outline::standings(standings.as_ref(), since_last_run.as_ref(), &next);
    let (mut summary, now) = (outline::status(run, decisions).then(standings), SystemTime::now());
    summary.optional("Commit", run.commit().map(|commit| commit.short()));
    summary.optional("Last change", run.quiet_for(now).map(|quiet| format!("{} ago", text::age(quiet))));
    summary.field("Directory", text::path(&run.location.path));
    if run.stalled_for(now, settings.stall_after).is_some() {
        summary.warning("The run is in progress but has gone quiet; it may have stalled.");
    }
    output::line(format_args!("{}\n{}", run.name(), summary.plain()))
}

fn apply_gate(run: &Run, decisions: &Decisions, threshold: Severity) -> anyhow::Result<ExitCode> {
    run.findings().with_context(|| format!("--fail-on cannot be evaluated: {}", run.why_no(FINDINGS)))?;
    let failures = gate::failures(run, decisions, threshold);
    gate::unchecked(run, decisions)
        .iter()
        .for_each(|remark| output::notice(format_args!("warning: {remark}")));
    failures.iter().for_each(|failure| output::notice(format_args!("--fail-on {threshold}: {failure}")));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { FAILED.into() })
}

pub fn narrate_until_reported(session: &Session, run: Run, settings: &Settings) -> anyhow::Result<ExitCode> {
    Ok(print_until(session, Some(run), settings, Printer::Plain(None), Run::has_reported)?
        .err()
        .unwrap_or(0)
        .into())
}

/// Gives the run once it `is_over`, or else the status for the signal that came first.
fn print_until(
    session: &Session,
    run: Option<Run>,
    settings: &Settings,
    mut printer: Printer,
    is_over: impl Fn(&Run) -> bool,
) -> io::Result<Result<Arc<Run>, u8>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut stops, mut run) = (StopSignals::listen()?, run.map(Arc::new));
        let mut updates = follow::follow(session.finder.clone(), run.clone(), settings.method());
        let (mut was_stalled, mut news) = (false, Vec::new());
        loop {
            if let Some(run) = &run {
                printer.print_changes(session, run, std::mem::take(&mut news), settings)?;
                let stalled = run.stalled_for(SystemTime::now(), settings.stall_after);
                if let (Some(quiet), false) = (stalled, std::mem::replace(&mut was_stalled, stalled.is_some())) {
                    output::notice(format_args!("no change for {}; the run may have stalled", text::age(quiet)));
                }
                if is_over(run) {
                    return Ok(Ok(Arc::clone(run)));
                }
            }
            tokio::select! {
                signal = stops.next() => return Ok(Err(signals::status(signal))),
                () = tokio::time::sleep(Duration::from_secs(2)) => fail_if_pipe_closed()?,
                Some(update) = updates.recv() => match update {
                    Update::Run(changed, changes) => (run, news) = (Some(changed), changes),
                    Update::NewRun(location) => output::notice(format_args!("a new run has appeared: {}", text::path(&location.path))),
                    Update::Polling(why) => output::notice(format_args!("polling, since file events fail: {why}")),
                },
            }
        }
    })
}

/// Without this, `status --follow | head -1` would wait for the run's next change to find out.
fn fail_if_pipe_closed() -> io::Result<()> {
    let stdout = io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    let is_closed = rustix::event::poll(&mut polled, Some(&Timespec::default())).is_ok()
        && polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
    if is_closed { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
}

impl Printer {
    fn print_changes(
        &mut self,
        session: &Session,
        run: &Arc<Run>,
        news: Vec<News>,
        settings: &Settings,
    ) -> io::Result<()> {
        match self {
            Self::Json(last) => {
                let status = Box::new(Status::of(run));
                if last.as_ref() != Some(&status) {
                    *last = Some(status);
                    print_json(session, run, &session.decisions(run))?;
                }
            }
            Self::Plain(None) => {
                print(session, run, settings)?;
                *self = Self::Plain(Some(Arc::clone(run)));
            }
            Self::Plain(Some(before)) => {
                let problems =
                    run.problems().filter(|problem| !before.problems().any(|known| known == *problem));
                let news = news.into_iter().map(|news| news.text);
                for line in news.chain(problems.map(ToString::to_string)) {
                    output::line(format_args!("{} {line}", jiff::ZonedDateTime::now().strftime("%H:%M:%S")))?;
                }
                *before = Arc::clone(run);
            }
        }
        Ok(())
    }
}
