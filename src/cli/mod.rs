//! The command line: arguments in, exit code out.

mod audit;
mod bare_word;
mod change;
mod compare;
mod consent;
mod coverage;
mod deck;
mod demo;
mod doctor;
mod export;
mod help;
mod hook;
mod inspect;
mod manual;
pub mod output;
mod poc;
mod repro;
mod request;
mod sandbox;
mod shell;
mod skill;
mod status;
mod triage;
mod usage;
mod validate;
mod web;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::audit::run::locate::Finder;
use crate::base::toml_file::Mistakes;
use crate::base::{log, paths};
use crate::deck::config::Settings;
use crate::review::session::Session;

/// The thing that was checked failed.
const FAILED: u8 = 1;
/// Bad usage, or nothing readable.
const UNUSABLE: u8 = 2;

#[derive(Parser)]
#[command(name = "auditdeck", version, about, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: RunArgument,
    #[command(flatten)]
    screen: deck::ScreenOptions,

    /// Where the runs are [default: ~/security-audit-skill]
    #[arg(long, global = true, env = "AUDITDECK_ROOT", value_name = "DIR", help_heading = "Finding things")]
    root: Option<std::ffi::OsString>,
    /// The audited checkout, where it is not at the path that the run recorded
    #[arg(
        long = "target",
        id = "checkout",
        global = true,
        value_name = "DIR",
        help_heading = "Finding things"
    )]
    target: Option<PathBuf>,
    /// Look for changes by polling, where file events do not arrive
    #[arg(long, global = true, help_heading = "Finding things")]
    poll: bool,
    /// Log more, and outside the deck also to standard error. `doctor` names the log file
    #[arg(long, global = true)]
    verbose: bool,
}

#[derive(clap::Args)]
struct RunArgument {
    /// A run directory, a directory of runs, or REPO or REPO/run-N under the root [default: the newest run
    /// of the current repository, else of all]
    run: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a sample audit unfold
    Demo(deck::Demo),
    /// Run a coding agent's audit, in a container and under a cap
    Audit(Box<audit::Arguments>),
    /// Have an agent draft a PoC for each open lead, and run them
    Settle(Box<audit::Settle>),
    /// List the runs of every repository
    Runs(inspect::Runs),
    /// Say how far a run is and what it has found
    Status(status::Arguments),
    /// List the leads, each with its blockers and its plan
    Leads(inspect::Leads),
    /// Print one record in full
    Show(inspect::Show),
    /// Say which files the run cited, and which nobody looked at
    Coverage(coverage::Arguments),
    /// Say what a run's agents did and what it cost
    Usage(usage::Arguments),
    /// Check a run's files against the skill's rules and each other
    Validate(validate::Arguments),
    /// Record, list and exchange decisions
    #[command(subcommand)]
    Triage(triage::Command),
    /// Compare two runs
    Diff(compare::Diff),
    /// List the records of all runs of a repository
    Union(compare::UnionArguments),
    /// Write issues, a summary, a report, SARIF, a questionnaire or more
    Export(export::Arguments),
    /// Prepare a project, run commands in the sandbox, and prove it
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Write and run proofs of concept, and verify fixes with them
    #[command(subcommand)]
    Poc(poc::Command),
    /// Run a command for a record in the sandbox, and keep a receipt
    Repro(repro::Arguments),
    /// List, read, compare and rerun reproductions
    #[command(subcommand)]
    Receipts(repro::Receipts),
    /// Run any program behind the clipboard gate, without the sandbox
    Shell(shell::Arguments),
    /// Check this machine for an audit, and say how to fix what fails
    Doctor(doctor::Arguments),
    /// Install, check and update the security-audit skill
    #[command(subcommand)]
    Skill(skill::Command),
    /// Print the request for an agent that you start yourself
    Request(request::Arguments),
    /// Deny an agent's calls that run target code outside the sandbox
    Hook(hook::Arguments),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

/// Runs auditdeck with the process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = sandbox::intercept() {
        return code;
    }
    let names_a_run = |arguments: &Arguments| {
        let settings = Settings::load(paths::config_dir().as_deref(), &mut Mistakes::new());
        arguments.finder(&settings).resolve(arguments.run.run.as_deref()).is_ok()
    };
    let as_run = bare_word::as_run(&Vec::from_iter(std::env::args_os())).filter(names_a_run);
    let parse = || help::command().try_get_matches().and_then(|it| Arguments::from_arg_matches(&it));
    let arguments = match as_run.map_or_else(parse, Ok) {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && hook::is_called_by_agent() => {
            return hook::allow_unchecked(error.render().to_string().trim_end());
        }
        Err(error) => error.exit(),
    };
    dispatch(arguments).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::notice(format_args!("{error:#}"));
        ExitCode::from(UNUSABLE)
    })
}

fn dispatch(arguments: Arguments) -> anyhow::Result<ExitCode> {
    // The hook comes first and reads no configuration, so that no mistake there can stop an agent.
    if let Some(Command::Hook(arguments)) = &arguments.command {
        return hook::run(arguments);
    }
    let is_demo = matches!(arguments.command, Some(Command::Demo(_)));
    let takes_screen = is_demo
        || matches!(
            arguments.command,
            None | Some(Command::Shell(_) | Command::Audit(_) | Command::Settle(_))
        );
    log::start(log::Options {
        verbose: arguments.verbose,
        // The demo leaves nothing behind.
        to_file: arguments.verbose || !is_demo,
        to_stderr: arguments.verbose && !takes_screen,
    });
    let mut mistakes = Mistakes::new();
    let mut settings = Settings::load(paths::config_dir().as_deref(), &mut mistakes);
    settings.poll |= arguments.poll;
    if let Some(target) = arguments.target.as_ref().filter(|target| !target.is_dir()) {
        anyhow::bail!("--target {}: no such directory", crate::base::text::path(target));
    }
    let finder = arguments.finder(&settings);
    let session = Session { finder, data: paths::data_dir(), chosen_target: arguments.target };

    let Some(command) = arguments.command else {
        let run = arguments.run.run.as_deref();
        if let Some(meant) =
            run.and_then(resembled_subcommand).filter(|_| session.finder.resolve(run).is_err())
        {
            anyhow::bail!("{meant}");
        }
        return deck::open(session, run, &arguments.screen, settings, mistakes);
    };
    anyhow::ensure!(arguments.run.run.is_none(), "RUN comes last, after the subcommand");
    mistakes.iter().for_each(output::notice);
    match command {
        Command::Demo(demo) => return deck::demo(&demo, &arguments.screen, settings, mistakes),
        Command::Audit(audit) => return audit::run(session, *audit, &arguments.screen, settings),
        Command::Settle(settle) => return audit::settle(session, *settle, &arguments.screen, settings),
        Command::Status(arguments) => return status::run(&session, &arguments, &settings),
        Command::Usage(arguments) => return usage::run(&session, arguments, &settings),
        Command::Validate(arguments) => return validate::run(&session, arguments, &settings),
        Command::Doctor(arguments) => return doctor::run(&session, arguments, &settings),
        Command::Skill(command) => return skill::run(command),
        Command::Request(arguments) => return request::run(&session, arguments),
        Command::Hook(arguments) => return hook::run(&arguments),
        Command::Sandbox(command) => return sandbox::run(command),
        Command::Shell(mut shell) => {
            shell.clipboard = shell.clipboard.or(arguments.screen.clipboard);
            return shell::run(shell, &settings);
        }
        Command::Poc(command) => return poc::run(&session, command),
        Command::Repro(arguments) => return repro::run(&session, arguments),
        Command::Receipts(command) => return repro::receipts(&session, command),
        Command::Runs(arguments) => inspect::runs(&session, &arguments)?,
        Command::Leads(arguments) => inspect::leads(&session, &arguments)?,
        Command::Show(arguments) => inspect::show(&session, &arguments)?,
        Command::Coverage(arguments) => coverage::run(&session, &arguments)?,
        Command::Triage(command) => triage::run(&session, command)?,
        Command::Diff(arguments) => compare::diff(&session, &arguments)?,
        Command::Union(arguments) => compare::union(&session, &arguments)?,
        Command::Export(arguments) => export::run(&session, arguments)?,
        Command::Completions { shell } => {
            // Generating straight to a closed pipe would panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "auditdeck", &mut script);
            output::document(&String::from_utf8_lossy(&script), None)?;
        }
        Command::Man => manual::write(&mut io::stdout().lock())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A mistyped subcommand parses as `RUN`.
fn resembled_subcommand(word: &std::path::Path) -> Option<String> {
    let (word, command) = (word.to_str()?, Arguments::command());
    let mut names = command.get_subcommands().map(clap::Command::get_name);
    let name = names.find(|name| strsim::damerau_levenshtein(name, word) == 1)?;
    Some(crate::base::text::unknown("command or run", word, [name]))
}

impl Arguments {
    fn finder(&self, settings: &Settings) -> Finder {
        let root =
            self.root.as_ref().filter(|root| !root.is_empty()).map(PathBuf::from).or(settings.root.clone());
        let root = root.unwrap_or_else(|| paths::expand_home("~/security-audit-skill".as_ref()));
        Finder::new(root, std::env::current_dir().ok())
    }
}

impl RunArgument {
    fn open(&self, session: &Session) -> anyhow::Result<crate::audit::run::Run> {
        session.open(self.run.as_deref())
    }
}

/// Decisions for a command that can do without them, saying so when it has to.
fn decisions_or_warn(session: &Session, run: &crate::audit::run::Run) -> crate::review::triage::Decisions {
    let decisions = session.decisions(run);
    decisions.caveats().for_each(output::notice);
    decisions
}

/// A filter from the command line. Silently matching nothing would make a typo look like a clean run.
fn filter(text: &str) -> anyhow::Result<crate::review::filter::Filter> {
    let filter = crate::review::filter::Filter::parse(text);
    filter.mistake_on_records().map_or(Ok(filter), |mistake| Err(anyhow::anyhow!(mistake)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Arguments::command().debug_assert();
    }
}
