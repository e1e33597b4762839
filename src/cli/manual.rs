//! The manual page, and the manual's table of commands. Both come from the arguments' declarations.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Arguments;

/// One page for all commands, so that it is whole wherever it is installed.
pub fn write(out: &mut impl Write) -> io::Result<()> {
    let root = root();
    let mut page = Vec::new();
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    writeln!(page, ".SH SUBCOMMANDS")?;
    for command in runnable(&root) {
        let (man, mut part) = (
            Man::new(command.clone().mut_args(|it| it.clone().hide(it.is_hide_set() || is_common(&it)))),
            Vec::new(),
        );
        man.render_synopsis_section(&mut part)?;
        man.render_description_section(&mut part)?;
        man.render_options_section(&mut part)?;
        let part =
            String::from_utf8_lossy(&part).replace(".SH SYNOPSIS\n", "").replace(".SH ", ".PP\n.\\\" ");
        writeln!(page, ".SS {}\n{}", command.get_bin_name().unwrap_or_default(), part.trim_end())?;
    }
    man.render_version_section(&mut page)?;
    out.write_all(&page)
}

fn root() -> Command {
    let mut root = Arguments::command().disable_help_subcommand(true);
    root.build();
    root
}

fn is_common(argument: &clap::Arg) -> bool {
    argument.is_global_set() || argument.get_id() == "help"
}

/// The subcommands at any depth that do something by themselves.
fn runnable(command: &Command) -> Vec<&Command> {
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown
        .flat_map(|it| (!it.is_subcommand_required_set()).then_some(it).into_iter().chain(runnable(it)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn synopsis(command: &Command) -> String {
        let spelled = |argument: &clap::Arg| {
            let word = argument.to_string().replace(['<', '>', '[', ']'], "");
            let word = if argument.is_last_set() { format!("-- {word}") } else { word };
            if argument.is_required_set() { word } else { format!("[{word}]") }
        };
        let own = || command.get_arguments().filter(|it| !it.is_hide_set() && !is_common(it));
        let is_option = |argument: &&clap::Arg| !argument.is_positional() && !argument.is_required_set();
        let mut words = vec![command.get_bin_name().unwrap().trim_start_matches("auditdeck ").to_owned()];
        match own().filter(is_option).count() {
            ..=4 => words.extend(own().filter(is_option).map(spelled)),
            _ => words.push("[OPTIONS]".into()),
        }
        words.extend(own().filter(|it| !is_option(it)).map(spelled));
        words.join(" ")
    }

    #[test]
    fn the_table_of_commands_is_current() {
        let row = |command| {
            format!("| `{}` | {} |\n", synopsis(command).replace('|', "\\|"), command.get_about().unwrap())
        };
        let rows: String = runnable(&root()).into_iter().map(row).collect();
        crate::testing::assert_table("docs/reference/commands.md", "| Command | Does |", &rows);
    }

    #[test]
    fn the_manual_page_has_the_flags_of_every_subcommand() {
        let mut page = Vec::new();
        write(&mut page).unwrap();
        let page = String::from_utf8(page).unwrap().replace("\\-", "-");
        let section = page.split(".SS ").find(|it| it.starts_with("auditdeck sandbox run\n")).unwrap();
        assert!(
            section.contains("--keep") && !section.contains("--root") && !section.contains(".SH"),
            "{section}"
        );
    }
}
