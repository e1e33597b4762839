//! `auditdeck audit` and `settle`: starting a contained agent, and asking after it, stopping it and resuming it.

mod check;
mod confirm;
mod find;
mod flags;
mod report;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use self::confirm::confirm;
use self::flags::{AgentFlags, CapFlags, ContainerFlags};
use self::report::Progress;
use super::consent::Consent;
use super::deck::{self, ScreenOptions};
use super::request::RequestFlags;
use super::sandbox::TargetFlag;
use super::{FAILED, RunArgument, output, shell};
use crate::agent::contained::{self, Directory, Plan, Screen, State, Status, TaskKind, Wishes};
use crate::agent::usage::Prices;
use crate::base::toml_file::Mistakes;
use crate::base::{paths, text};
use crate::deck::config::Settings;
use crate::deck::settle;
use crate::review::filter::Filter;
use crate::review::session::Session;
use crate::review::settle::Selection;
use crate::sandbox;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flag: TargetFlag,
    /// The repository to audit [default: --target]
    #[arg(value_name = "TARGET")]
    directory: Option<PathBuf>,
    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(clap::Args)]
#[command(after_help = "`audit status`, `audit stop` and `audit resume` apply to it too.")]
pub struct Settle {
    /// Only the leads that match, also those that are waiting or real [default: every open lead]
    #[arg(long, value_parser = super::filter, allow_hyphen_values = true)]
    filter: Option<Filter>,
    #[command(flatten)]
    watch: Watch,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    run: RunArgument,
    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(clap::Args)]
struct Watch {
    /// Stay in the foreground with a progress line; exit 0 if the work is complete, else 1
    #[arg(long)]
    wait: bool,
    /// Show the agent's own screen, behind the clipboard gate
    #[arg(long, conflicts_with = "wait")]
    interactive: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Probe the agent's container, and print pass, fail or unevaluated for each control
    #[command(after_help = "Exits 0 only if every control passes.")]
    Check {
        /// Print the proof as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        flag: TargetFlag,
        /// Check with this directory and its configuration [default: --target, else an empty directory]
        target: Option<PathBuf>,
        #[command(flatten)]
        container: ContainerFlags,
    },
    /// Say whether an audit's agent is running, and what it has spent
    Status {
        /// Print JSON, on one line
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        run: AuditArgument,
    },
    /// Stop an audit's agent; it can be resumed
    Stop(AuditArgument),
    /// Start an audit's agent again, or change the cap of one that is running
    Resume {
        #[command(flatten)]
        caps: CapFlags,
        #[command(flatten)]
        watch: Watch,
        /// Accepted for scripts; nothing is asked
        #[arg(long, short, hide = true)]
        yes: bool,
        #[command(flatten)]
        run: AuditArgument,
    },
}

#[derive(clap::Args)]
struct AuditArgument {
    /// A run directory, or REPO or REPO/run-N under the root [default: the latest audit of the current
    /// repository, else of all]
    run: Option<PathBuf>,
    /// Which of the run's agents [default: the one that is at work, else the latest]
    #[arg(long, ignore_case = true)]
    task: Option<TaskKind>,
}

pub fn run(
    session: Session,
    arguments: Arguments,
    screen: &ScreenOptions,
    settings: Settings,
) -> anyhow::Result<ExitCode> {
    let find = |argument: AuditArgument| find::audit(&session, argument.run.as_deref(), argument.task);
    let pane = Pane { clipboard: screen.clipboard.as_deref(), settings: &settings };
    match arguments.command {
        None => {}
        Some(Command::Check { json, flag, target, container }) => {
            let target = flag.or_argument(target)?.map(|target| checked(&target)).transpose()?;
            return check::run(container.choices(), target.as_deref(), json);
        }
        Some(Command::Status { json, run }) => {
            let directory = find(run)?;
            if json { report::json(&directory) } else { report::print(&directory, &directory.status()?) }?;
            return Ok(ExitCode::SUCCESS);
        }
        Some(Command::Stop(run)) => {
            let directory = find(run)?;
            report::print(&directory, &directory.stop()?)?;
            return Ok(ExitCode::SUCCESS);
        }
        Some(Command::Resume { caps, watch, run, .. }) => {
            let directory = find::resumable(run.task.is_none(), find(run)?);
            watch.require_terminal(false)?;
            let status = match directory.set_caps(caps.caps())? {
                true if watch.wait => directory.wait(progress())?,
                true => {
                    ensure!(
                        !watch.interactive,
                        "the audit is running; stop it first to resume it with a screen"
                    );
                    directory.status()?
                }
                false => start(&directory, &watch, pane)?,
            };
            return Ok(conclude(&directory, &status));
        }
    }

    let Arguments { request, watch, consent, flag, directory, agent, .. } = arguments;
    let (target, choices) = (checked(&flag.required(directory)?)?, agent.choices());
    let (scope, earlier, follow_up) = request.read(&session, &target)?;
    let (root, profile, budget) = (session.finder.root.clone(), request.profile, request.budget);
    let plan = Plan::audit(Wishes { target, root, choices, profile, scope, budget, earlier, follow_up })?;
    carry_out(session, plan, (watch, consent), screen, settings)
}

pub fn settle(
    session: Session,
    arguments: Settle,
    screen: &ScreenOptions,
    settings: Settings,
) -> anyhow::Result<ExitCode> {
    let Settle { filter, watch, consent, run, agent } = arguments;
    let selection = filter.map_or(Selection::OpenLeads, Selection::LeadsMatching);
    let plan = settle::plan(&session, &run.open(&session)?, &selection, agent.choices())?;
    carry_out(session, plan, (watch, consent), screen, settings)
}

fn carry_out(
    session: Session,
    mut plan: Plan,
    (watch, consent): (Watch, Consent),
    screen: &ScreenOptions,
    settings: Settings,
) -> anyhow::Result<ExitCode> {
    let pane = Pane { clipboard: screen.clipboard.as_deref(), settings: &settings };
    let mut mistakes = Mistakes::new();
    Prices::load(paths::config_dir().as_deref(), &mut mistakes);
    mistakes.iter().for_each(output::notice);
    watch.require_terminal(plan.job.lacks_login())?;
    let summary = plan.summary();
    confirm(&mut plan.job, &summary, &plan.warnings, consent)?;

    let directory = plan.create()?;
    let status = start(&directory, &watch, pane).inspect_err(|_| directory.discard_if_unused())?;
    if !watch.wait && status.supervisor.is_some() && deck::has_screen() {
        let code = deck::open(session, Some(&status.run), screen, settings, Mistakes::new())?;
        // The terminal may have hung up.
        let _ = report::print(&directory, &directory.status()?);
        return Ok(code);
    }
    Ok(conclude(&directory, &status))
}

/// The canonical path of a directory that may be audited.
fn checked(target: &Path) -> anyhow::Result<PathBuf> {
    let settings = sandbox::Settings::load_for_drop_in(target)?;
    Ok(settings.target().with_context(|| text::path(target))?.to_owned())
}

#[derive(Clone, Copy)]
struct Pane<'a> {
    clipboard: Option<&'a str>,
    settings: &'a Settings,
}

impl Watch {
    fn require_terminal(&self, signs_in: bool) -> anyhow::Result<()> {
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        ensure!(has_terminal || !self.interactive, "--interactive needs a terminal; over SSH, use ssh -t");
        ensure!(has_terminal || !signs_in, "signing in needs a terminal; over SSH, use ssh -t");
        Ok(())
    }
}

/// Lets the operator sign in with a subscription, if the job needs that.
fn sign_in(directory: &Directory, pane: Pane) -> anyhow::Result<()> {
    let job = directory.job()?;
    if directory.needs_sign_in(&job) && io::stdin().is_terminal() {
        let name = job.agent.program().command();
        shell::show_contained(name, pane.clipboard, pane.settings, |it| {
            directory.detach(Screen::SignIn(it))
        })?;
        directory.stop()?;
    }
    Ok(())
}

/// Returns at once, unless the operator watches.
fn start(directory: &Directory, watch: &Watch, pane: Pane) -> anyhow::Result<Status> {
    sign_in(directory, pane)?;
    if watch.wait {
        return contained::supervise(directory, Screen::None, settle::judge, progress());
    }
    if watch.interactive {
        let name = directory.job()?.agent.program().command();
        shell::show_contained(name, pane.clipboard, pane.settings, |it| directory.detach(Screen::Agent(it)))?;
        return directory.status();
    }
    directory.resume(Default::default())
}

fn progress() -> impl FnMut(&Status) {
    let mut progress = Progress::default();
    move |status| progress.show(status)
}

fn conclude(directory: &Directory, status: &Status) -> ExitCode {
    // A closed pipe or terminal must not turn a failure into a success.
    let _ = report::print(directory, status);
    let is_well = status.state == State::Complete || status.supervisor.is_some();
    if is_well { ExitCode::SUCCESS } else { FAILED.into() }
}
