//! `auditdeck sandbox`, and the binary's other name, `audit-sandbox`.

pub mod capture;
mod check;
mod filter;
pub mod launch;
mod relay;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Subcommand};

use super::output;
use crate::sandbox::{
    self, Attachment, BackendKind, Choices, Cpus, Keep, Launch, LimitChoices, Processes, Seconds, Settings,
    Size, Variable,
};

const DROP_IN_NAME: &str = "audit-sandbox";

const DROP_IN_USAGE: &str = "\
usage: audit-sandbox TARGET CMD...

Runs CMD with TARGET read-only at /src, no network, and only /scratch writable.
Set AUDIT_IMAGE to use a container image. Exits with CMD's status, 124 after a
timeout, or 125 if the sandbox failed. See `auditdeck sandbox --help` for more.";

#[derive(Subcommand)]
pub enum Command {
    /// Run a command with the target read-only at /src, no network, and only /scratch writable
    #[command(
        after_help = "Exits with the command's status, 124 after a timeout, or 125 if the sandbox failed."
    )]
    Run {
        /// Copy this folder's contents into /scratch first
        #[arg(long, value_name = "DIR")]
        scratch: Option<PathBuf>,
        /// Bring this file out of /scratch afterwards; may be repeated
        #[arg(long, value_name = "FILE", requires = "artifacts")]
        keep: Vec<String>,
        /// Where kept files go; nothing in it is overwritten
        #[arg(long, value_name = "DIR", requires = "keep")]
        artifacts: Option<PathBuf>,
        /// Run even if a limit is weaker or unevaluated
        #[arg(long)]
        allow_weaker_limits: bool,
        #[command(flatten)]
        options: Options,
        /// The folder to mount at /src
        target: PathBuf,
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
        /// Check with this folder and its configuration [default: an empty folder]
        target: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Options {
    /// Give the command a PTY of its own, with TERM and LANG
    #[arg(long, short)]
    tty: bool,
    /// What enforces the policy [default: bubblewrap on Linux]
    #[arg(long, ignore_case = true, help_heading = "Backend")]
    backend: Option<BackendKind>,
    /// The container image, which is never pulled [default: $AUDIT_IMAGE, else debian:12-slim]
    #[arg(long, help_heading = "Backend")]
    image: Option<String>,
    /// Another container runtime, such as gVisor's runsc
    #[arg(long, help_heading = "Backend")]
    runtime: Option<String>,
    /// An outside wrapper, called as WRAPPER TARGET CMD...
    #[arg(long, value_name = "PATH", help_heading = "Backend")]
    wrapper: Option<PathBuf>,
    /// Let a variable in, with its present value or this one; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<Variable>,
    /// Mount this folder too, read-only and at the same path; may be repeated
    #[arg(long, value_name = "DIR")]
    toolchain: Vec<PathBuf>,
    /// How many CPUs' worth of time [default: 1]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    cpu: Option<Cpus>,
    /// Memory, with no swap [default: 2GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    memory: Option<Size>,
    /// Processes and threads [default: 256]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    processes: Option<Processes>,
    /// The largest file [default: 512MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    file_size: Option<Size>,
    /// The size of /scratch [default: 512MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    disk: Option<Size>,
    /// Time until SIGTERM; SIGKILL follows 10 s later [default: 600s]
    #[arg(long, visible_alias = "timeout", value_name = "TIME", help_heading = "Limits")]
    wall_clock: Option<Seconds>,
    /// The largest file that may be kept [default: 16MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    keep_file: Option<Size>,
    /// The most that may be kept in all [default: 64MiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    keep_total: Option<Size>,
}

impl Options {
    pub fn attachment(&self) -> Attachment {
        if self.tty { Attachment::Terminal } else { Attachment::Pipes }
    }

    pub fn choices(self) -> Choices {
        let Self { cpu, memory, processes, file_size, disk, wall_clock, keep_file, keep_total, .. } = self;
        let limits =
            LimitChoices { cpu, memory, processes, file_size, disk, wall_clock, keep_file, keep_total };
        let Self { backend, image, runtime, wrapper, env, toolchain, .. } = self;
        Choices { backend, image, runtime, wrapper, env, toolchain, allow_weaker_limits: None, limits }
    }
}

/// Handles the ways of being started that have no place in the command line's grammar.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    if Path::new(&arguments.next()?).file_name().is_some_and(|name| name == DROP_IN_NAME) {
        return Some(drop_in(&arguments.collect::<Vec<_>>()));
    }
    sandbox::run_stage(&arguments.next()?)
}

fn drop_in(arguments: &[OsString]) -> ExitCode {
    let (target, command) = match arguments {
        [flag] if flag == "--help" || flag == "-h" => {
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
    let launch = Launch { command: command.to_vec(), ..Launch::default() };
    launch::run(Settings::load_for_drop_in(target.as_ref()), launch, Attachment::Pipes)
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run { scratch, keep, artifacts, allow_weaker_limits, options, target, command } => {
            let attachment = options.attachment();
            let choices =
                Choices { allow_weaker_limits: allow_weaker_limits.then_some(true), ..options.choices() };
            let keep = artifacts.map(|artifacts| Keep { files: keep, artifacts });
            let launch = Launch { command, scratch, keep, env: Vec::new() };
            Ok(launch::run(Settings::load(Some(&target), choices), launch, attachment))
        }
        Command::Check { json, options, target } => {
            let attachment = options.attachment();
            let settings = Settings::load(target.as_deref(), options.choices())?;
            let proven = sandbox::prove(&settings, attachment, sandbox::Freshness::Fresh)?;
            let proof = proven.proof();
            let printed = if json { output::json(proof) } else { check::print(proof) };
            // A closed pipe must not turn a failed check into a success.
            if proof.passes() {
                printed.map(|()| ExitCode::SUCCESS).map_err(Into::into)
            } else {
                Ok(ExitCode::FAILURE)
            }
        }
    }
}
