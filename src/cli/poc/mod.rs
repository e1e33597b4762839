//! `auditdeck poc`: proofs of concept, whose verdicts auditdeck computes.

mod new;
mod report;
mod run;
mod stored;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::agent::contained::DRAFTS_VARIABLE;
use crate::base::text::UntrustedText;
use crate::review::poc::folder_name;
use crate::review::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a record's PoC from a template, and print its folder
    New(new::New),
    /// Print the text that asks a coding agent to write a record's PoC
    Brief(new::Brief),
    /// Store a folder as the PoC of its record
    Add(stored::Add),
    /// List the stored PoCs with their verdicts
    List(stored::List),
    /// Run PoCs in the sandbox, and compute their verdicts
    #[command(
        after_help = "Exits 1 if one is reproduced or flaky, else 125 if one is invalid or inconclusive, else 0. \
                            A mistake in a poc.toml exits 2."
    )]
    Run(Box<run::Run>),
    /// Run PoCs before and after a fix
    #[command(after_help = "Exits 1 if one is not fixed, else 125 if one is inconclusive, else 0.")]
    Verify(Box<run::Verify>),
    /// Copy the stored PoCs into a folder, to commit beside the code
    Export(stored::Export),
}

/// In the container of `settle`, a PoC is handed in by leaving it here.
fn draft_folder(fingerprint: &UntrustedText) -> Option<PathBuf> {
    let drafts = std::env::var_os(DRAFTS_VARIABLE).filter(|it| !it.is_empty())?;
    Some(PathBuf::from(drafts).join(folder_name(fingerprint)))
}

pub fn run(session: &Session, command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => return run::run(session, *arguments),
        Command::Verify(arguments) => return run::verify(session, *arguments),
        Command::New(arguments) => new::new(session, &arguments)?,
        Command::Brief(arguments) => new::brief(session, &arguments)?,
        Command::Add(arguments) => stored::add(session, &arguments)?,
        Command::List(arguments) => stored::list(session, &arguments)?,
        Command::Export(arguments) => stored::export(session, &arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}
