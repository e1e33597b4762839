//! The command line: arguments in, exit code out.

pub mod output;
mod sandbox;
mod shell;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "auditdeck", version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run commands in a sandbox, and prove that it holds
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// Run any program behind the clipboard gate, without the sandbox
    Shell(shell::Arguments),
}

/// Runs auditdeck with the process's arguments.
pub fn main() -> ExitCode {
    if let Some(code) = sandbox::intercept() {
        return code;
    }
    let outcome: anyhow::Result<ExitCode> = match Arguments::parse().command {
        Command::Sandbox(command) => sandbox::run(command),
    let outcome: anyhow::Result<ExitCode> = match Arguments::parse().command {
        Command::Shell(arguments) => shell::run(arguments, None),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::notice(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
