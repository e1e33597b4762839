//! `auditdeck sandbox`, and the binary's other name, `audit-sandbox`.

pub mod capture;
mod check;
pub mod client;
mod evidence;
mod filter;
pub mod hints;
pub mod launch;
mod options;
mod prepare;
mod relay;
mod setup;
mod target;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::evidence::Evidence;
pub use self::options::{Options, Resources};
pub use self::setup::Setup;
use self::setup::Writing;
pub use self::target::TargetFlag;
use super::output;
use crate::base::log;
use crate::sandbox::{self, Attachment, Choices, Error, Launch, Settings};

const DROP_IN_NAME: &str = "audit-sandbox";

const DROP_IN_USAGE: &str = "\
usage: audit-sandbox TARGET CMD...
       audit-sandbox [--writable] [--overlay DIR] [--service NAME]... TARGET CMD...
       audit-sandbox --scratch RUN/agents/ID/scratch [--keep FILE]... TARGET CMD...

Runs CMD with TARGET read-only at /src, no network, and only /scratch writable.
--writable lets CMD write in /src too, and throws its changes away. --overlay also lays
a directory's files over /src. --service postgres or redis starts that server first,
and sets DATABASE_URL or REDIS_URL. --read-only and --no-services overrule sandbox.toml.
--scratch copies a directory's contents into /scratch first. Each --keep FILE that CMD
writes in /scratch is then promoted to RUN/agents/ID/artifacts, or to --artifacts DIR.
Set AUDIT_IMAGE to use a container image. Exits with CMD's status, 124 after a
timeout, or 125 if the sandbox failed, or if CMD succeeded but a file was not kept.
See `auditdeck sandbox --help` for more.";

/// The arguments of `audit-sandbox`, when they begin with a flag.
#[derive(Default, Parser)]
#[command(name = DROP_IN_NAME, override_help = DROP_IN_USAGE)]
struct DropIn {
    #[command(flatten)]
    evidence: Evidence,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    setup: Setup,
    #[arg(trailing_var_arg = true, value_name = "TARGET CMD")]
    words: Vec<OsString>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command with the target read-only at /src, no network, and only /scratch writable
    #[command(
        after_help = "Exits with the command's status, 124 after a timeout, or 125 if the sandbox failed, or if \
                      the command succeeded but a file was not kept."
    )]
    Run {
        #[command(flatten)]
        evidence: Evidence,
        #[command(flatten)]
        setup: Setup,
        /// Run even if a limit is weaker or unevaluated
        #[arg(long)]
        allow_weaker_limits: bool,
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        flag: TargetFlag,
        /// The directory to mount at /src [default: --target]
        target: Option<PathBuf>,
        /// The program and its arguments, which no shell reads
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Probe the sandbox, and print pass, fail or unevaluated for each control
    #[command(after_help = "Exits 0 only if all thirteen controls pass.")]
    Check {
        /// Print the proof as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        flag: TargetFlag,
        /// Check with this directory and its configuration [default: --target, else an empty directory]
        target: Option<PathBuf>,
    },
    /// Fetch a target's locked dependencies, which later launches then use offline
    Prepare(prepare::Arguments),
}

/// Handles the ways of being started that have no place in the command line's grammar.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if Path::new(&arguments.next()?).file_name().is_some_and(|name| name == DROP_IN_NAME) {
        return Some(drop_in(arguments.collect()));
    }
    let stage = arguments.next()?;
    let supervisor =
        |argument: &std::ffi::OsStr| crate::agent::contained::run_stage(argument, crate::deck::settle::judge);
    [sandbox::run_stage, sandbox::prepare::run_stage, supervisor].into_iter().find_map(|run| run(&stage))
}

fn drop_in(words: Vec<OsString>) -> ExitCode {
    log::start(log::Options { verbose: false, to_file: true, to_stderr: false });
    let has_flags = words.first().is_some_and(|word| word.as_encoded_bytes().starts_with(b"--"));
    let DropIn { evidence, writing, setup, words } =
        if has_flags { DropIn::parse() } else { DropIn { words, ..DropIn::default() } };
    let (target, command) = match &words[..] {
        [flag] if flag == "-h" => {
            let _ = output::line(DROP_IN_USAGE);
            return ExitCode::SUCCESS;
        }
        [target, dashes, command @ ..] if dashes == "--" && !command.is_empty() => (target, command),
        [target, command @ ..] if command.first().is_some_and(|program| program != "--") => (target, command),
        _ => {
            output::notice(DROP_IN_USAGE);
            return ExitCode::from(2);
        }
    };
    // The broker goes by the operator's image.
    let flags = if client::socket().is_some() { Choices::default() } else { Settings::drop_in_flags() };
    let choices = setup.choices(Choices { writable: writing.choice(), ..flags });
    start(target.as_ref(), choices, evidence.launch(command.to_vec(), setup.overlay), Attachment::Pipes)
}

fn start(target: &Path, choices: Choices, launch: Result<Launch, Error>, attachment: Attachment) -> ExitCode {
    match client::socket() {
        Some(socket) => client::command(&socket, target, choices, launch, attachment),
        None => launch::run(Settings::load(Some(target), choices), launch, attachment),
    }
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Prepare(arguments) => prepare::run(arguments),
        Command::Run { evidence, setup, allow_weaker_limits, options, flag, target, command } => {
            let target = flag.required(target)?;
            let attachment = options.attachment();
            let choices =
                Choices { allow_weaker_limits: allow_weaker_limits.then_some(true), ..options.choices() };
            Ok(start(&target, setup.choices(choices), evidence.launch(command, setup.overlay), attachment))
        }
        Command::Check { json, options, flag, target } => {
            let target = flag.or_argument(target)?;
            let attachment = options.attachment();
            let settings = Settings::load(target.as_deref(), options.choices())?;
            let proven = sandbox::prove(&settings, attachment, sandbox::Freshness::Fresh)?;
            let proof = proven.proof();
            let report = check::Report { target: settings.target(), proof };
            let printed = if json { output::json(&report) } else { report.print() };
            // A closed pipe must not turn a failed check into a success.
            if proof.passes() {
                printed.map(|()| ExitCode::SUCCESS).map_err(Into::into)
            } else {
                Ok(ExitCode::FAILURE)
            }
        }
    }
}
