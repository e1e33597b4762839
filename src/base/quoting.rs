//! A command as one editable line, and back.

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadCommand {
    #[error("there is no command to run")]
    Empty,
    #[error("a quote is not closed")]
    OpenQuote,
    #[error("the command holds a line break or an invisible character")]
    Hidden,
}

/// The words that run. A line that means more to a shell than its words becomes `sh -c LINE`.
pub fn parse_command(line: &str) -> Result<Vec<String>, BadCommand> {
    let line = line.trim_start();
    if line.chars().any(text::is_hidden) {
        return Err(BadCommand::Hidden);
    }
    let words = shell_words::split(line).map_err(|_| BadCommand::OpenQuote)?;
    if words.first().is_none_or(String::is_empty) {
        return Err(BadCommand::Empty);
    }
    Ok(if needs_shell(line) { vec!["sh".into(), "-c".into(), line.into()] } else { words })
}

/// One safe line, which [`parse_command`] reads back unless a word holds hidden characters.
pub fn show_command(words: &[String]) -> String {
    match words {
        [_, _, line] if parse_command(line).is_ok_and(|parsed| parsed == words) => line.clone(),
        _ => exact_command(words),
    }
}

/// Every word, with the `sh -c` that [`show_command`] leaves out.
pub fn exact_command(words: &[String]) -> String {
    let quote = |(index, word): (usize, &String)| {
        let is_plain =
            |it: char| it.is_alphanumeric() || "_-+.,:/@%".contains(it) || (it == '=' && index > 0);
        if word.chars().any(text::is_hidden) {
            format!("$'{}'", word.escape_default())
        } else if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().enumerate().map(quote).collect::<Vec<_>>().join(" ")
}

fn needs_shell(line: &str) -> bool {
    let (mut quote, mut characters) = (None, line.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if "|&;<>()*?[~#!".contains(character) => return true,
            _ => {}
        }
    }
    is_assignment(line)
}

/// `NAME=value`.
pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    })
}
