//! `auditdeck NAME` opens the run of that name. A subcommand that was added later does not take that away.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches};

use super::Arguments;

/// These have always been subcommands, so no script relies on their opening a run.
const FIRST_SUBCOMMANDS: &str = "demo runs status leads show usage validate triage diff union export sandbox repro \
                                 receipts shell doctor skill request hook completions man help";

/// The arguments as they read without the later subcommands, if one of those then stands as `RUN`.
pub fn as_run(words: &[OsString]) -> Option<Arguments> {
    let command = Arguments::command();
    let is_later = |name: &&str| !FIRST_SUBCOMMANDS.split(' ').any(|first| first == *name);
    let names = command.get_subcommands().map(clap::Command::get_name).filter(is_later);
    let name = names.into_iter().find(|name| words.iter().skip(1).any(|word| word == name))?.to_owned();
    // No argument can hold a NUL.
    let matches = command.mut_subcommand(&name, |it| it.name("\0")).try_get_matches_from(words).ok()?;
    let arguments = Arguments::from_arg_matches(&matches).ok()?;
    (arguments.command.is_none() && arguments.run.run.as_deref() == Some(name.as_ref())).then_some(arguments)
}
