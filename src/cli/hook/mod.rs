//! `auditdeck hook`, and `hook install|remove`.

mod setup;

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::CommandFactory;
use setup::{install, remove};

use super::consent::Consent;
use super::output;
use crate::agent::Agent;
use crate::agent::hook;
use crate::base::text;

const MAX_EVENT: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Without a subcommand, this is the hook itself: the agent gives it a PreToolUse event on \
                        standard input. It exits 0 even after a fault of its own. It is a guard rail, not a boundary."
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Act only on calls made in this directory; may be repeated [default: everywhere; for install and remove,
    /// the current directory]
    // With the id of the global `--target`, it takes that one's place.
    #[arg(long = "target", id = "checkout", global = true, value_name = "DIR")]
    targets: Vec<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add the hook for a target to an agent's settings
    Install(Edit),
    /// Take the hook for a target out of an agent's settings
    Remove(Edit),
}

#[derive(clap::Args)]
struct Edit {
    #[command(flatten)]
    consent: Consent,
    /// Whose settings [default: claude, unless only Codex has been used here]
    #[arg(long)]
    agent: Option<Agent>,
    /// The same as --target
    #[arg(value_name = "TARGET")]
    directory: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let targets = |edit: &Edit| {
        let mut all: Vec<_> =
            arguments.targets.iter().chain(&edit.directory).map(|it| hook::resolved(it)).collect();
        all.extend(all.is_empty().then(|| hook::resolved(".".as_ref())));
        all
    };
    match &arguments.command {
        Some(Command::Install(edit)) => install(edit.agent, &targets(edit), edit.consent)?,
        Some(Command::Remove(edit)) => remove(edit.agent, &targets(edit), edit.consent)?,
        None if io::stdin().is_terminal() => {
            output::notice(
                "the hook reads an event from Claude Code or Codex; `auditdeck hook install TARGET` sets it up",
            );
        }
        None => {
            return Ok(
                answer(&arguments.targets).unwrap_or_else(|error| allow_unchecked(format!("{error:#}")))
            );
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether an agent called us as its hook. Asked when the arguments do not parse, since the usual exit status of 2
/// would deny every call.
pub fn is_called_by_agent() -> bool {
    let (grammar, mut words) = (super::Arguments::command(), std::env::args_os().skip(1));
    let mut verbs = Vec::new();
    while let Some(word) = words.next() {
        if word == "--target" || word == "--root" {
            words.next();
        } else if word == "install" || word == "remove" || grammar.find_subcommand(&word).is_some() {
            verbs.push(word);
        }
    }
    let is_edit = verbs.iter().any(|verb| verb == "install" || verb == "remove");
    verbs.first().is_some_and(|verb| verb == "hook") && !is_edit && !io::stdin().is_terminal()
}

pub fn allow_unchecked(fault: impl Display) -> ExitCode {
    output::notice(format_args!("the hook let this call through unchecked: {fault}"));
    ExitCode::SUCCESS
}

fn answer(targets: &[PathBuf]) -> anyhow::Result<ExitCode> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_EVENT + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_EVENT, "the event is larger than {} MiB", MAX_EVENT >> 20);
    let event = serde_json::from_str(&crate::base::files::decode(bytes).text)
        .context("standard input is no event")?;
    if let Some(denial) = hook::judge(&event, targets) {
        writeln!(io::stdout(), "{}", text::inert_json(&serde_json::to_string(&denial)?))?;
    }
    Ok(ExitCode::SUCCESS)
}
