//! What a coding agent's shell line would do, judged from its text: whether it runs target code outside the
//! sandbox, and where it writes. A heuristic. Nothing here runs anything or looks at the disk.

mod expand;
mod guard;
mod launchers;
mod programs;
mod scope;
#[cfg(test)]
mod tests;
mod tools;
mod walk;
mod writes;

use walk::Walk;

/// The name under which auditdeck is `sandbox run`.
pub const WRAPPER: &str = "audit-sandbox";

/// Replaces the part of a word that cannot be known without running the line.
pub const UNKNOWN: char = '\u{fffd}';

/// If a line has commands of several classes, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Reading, git, writing files, the skill's validators.
    Plain,
    /// Goes through `audit-sandbox` or `auditdeck sandbox run`.
    Wrapped,
    /// Runs a test, build or install tool, an interpreter or a program of the target, on the host.
    Unwrapped,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    wrapped: bool,
    host_command: Option<HostCommand>,
    validators: Vec<String>,
    writes: Vec<String>,
}

/// The first command of a line that runs outside the wrapper.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostCommand {
    /// The program and its arguments, without launchers such as `timeout`.
    pub words: Vec<String>,
    /// Where the line has gone with `cd` by then; empty if nowhere.
    pub directory: String,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        Walk::over(text.len(), |walk| walk.script(text))
    }

    /// A command that is already a program and its arguments.
    pub fn of_words(words: &[impl AsRef<str>]) -> Self {
        let words: Vec<String> = words.iter().map(|word| word.as_ref().to_owned()).collect();
        Walk::over(words.iter().map(String::len).sum(), |walk| walk.run(&words, None))
    }

    pub fn class(&self) -> Class {
        match (&self.host_command, self.wrapped) {
            (Some(_), _) => Class::Unwrapped,
            (None, true) => Class::Wrapped,
            (None, false) => Class::Plain,
        }
    }

    /// Whether any command goes through the wrapper, whatever the others do.
    pub fn uses_wrapper(&self) -> bool {
        self.wrapped
    }

    pub fn host_command(&self) -> Option<&HostCommand> {
        self.host_command.as_ref()
    }

    /// The scripts that were taken for the skill's validators by their names, as [`Self::writes`] spells paths.
    pub fn validators(&self) -> &[String] {
        &self.validators
    }

    /// The paths written, in order, with `.` and `..` resolved. The home directory is `~`, a relative path starts
    /// where the line started, and a part that cannot be known is [`UNKNOWN`].
    pub fn writes(&self) -> &[String] {
        &self.writes
    }
}
