//! The top of `--help`: the commands in groups, in the order in which an audit needs them.

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::{Command, CommandFactory};

use super::Arguments;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Get ready", &["demo", "doctor", "skill", "sandbox"]),
    ("Audit", &["audit", "request", "hook"]),
    ("Follow a run", &["status", "leads", "show", "coverage", "usage", "validate", "runs", "diff", "union"]),
    ("Settle leads, and verify fixes", &["settle", "poc", "repro", "receipts"]),
    ("Decide", &["triage"]),
    ("Hand over", &["export"]),
    ("Other", &["shell", "completions", "man"]),
];

/// clap lists subcommands under one heading only, so the list is part of the template.
pub fn command() -> Command {
    let command = Arguments::command();
    let (heading, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut template =
        StyledStr::from("{about}\n\n{usage-heading} {usage}\n\nWith no command, it opens the deck on RUN.\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for name in names {
            let about =
                command.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            let _ = writeln!(template, "  {literal}{name:<12}{literal:#} {about}");
        }
    }
    let _ = write!(
        template,
        "\n{heading}Arguments:{heading:#}\n{{positionals}}\n\n{heading}Options:{heading:#}\n{{options}}"
    );
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_once_on_a_line_that_fits_a_small_terminal() {
        let help = command().render_help().to_string();
        for subcommand in Arguments::command().get_subcommands() {
            let start = format!("  {:<12} ", subcommand.get_name());
            let lines = Vec::from_iter(help.lines().filter(|line| line.starts_with(&start)));
            assert!(matches!(lines[..], [line] if line.len() <= 80), "{start}: {lines:?}");
        }
        assert!(help.contains("--root <DIR>") && help.contains("--web"), "{help}");
    }
}
