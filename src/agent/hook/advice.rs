//! What a denied agent is told: the same command, through the wrapper.

use std::path::{Path, PathBuf};

use shell_words::quote;

use crate::agent::shell_line::{HostCommand, Line, UNKNOWN, WRAPPER};
use crate::agent::wrapper;
use crate::base::quoting::parse_command;
use crate::base::{paths, text};

/// A longer line is not quoted back whole.
const MAX_ECHO: usize = 4000;

pub struct Location {
    pub target: PathBuf,
    /// Where the agent's shell is, in the target.
    pub directory: PathBuf,
}

pub fn reason(command: &str, line: &Line, host_command: &HostCommand, location: &Location) -> String {
    let program = host_command.words.first().map_or("", String::as_str).replace(UNKNOWN, "…");
    // A line that also writes on the host or calls the wrapper would break inside, so only the denied command is
    // moved.
    let moves_whole = !line.uses_wrapper() && line.writes().is_empty() && command.len() <= MAX_ECHO;
    let (inner, which) = match moves_whole {
        true => (location.inside(command.trim(), &location.directory), "it"),
        false => (location.host_command_inside(host_command), "that command, and any like it in the line,"),
    };
    let target = wrapper::quoted(&location.target);
    let mut reason = format!(
        "PreToolUse: `{}` would run target code outside the sandbox, so nothing in this call was run. Run {which} \
         through the wrapper:\n\n{WRAPPER} {target} {inner}\n\nInside, the target is read-only at /src, there is no \
         network, and only /scratch is writable. Reading, git and the skill's validators need no wrapper.",
        text::one_line(&text::shorten(&program, 100)),
    );
    if wrapper::on_path(WRAPPER).is_none() {
        let own = wrapper::own_program().unwrap_or("auditdeck".into());
        reason += &format!(
            " If there is no such wrapper on your PATH, this is the same:\n\n{} sandbox run {target} -- {inner}",
            wrapper::quoted(&own),
        );
    }
    reason
}

impl Location {
    /// Where a path that a line names lies on the host.
    pub fn find(&self, path: &str) -> PathBuf {
        super::resolved(&self.directory.join(paths::expand_home(path.as_ref())))
    }

    fn host_command_inside(&self, host_command: &HostCommand) -> String {
        let words: Vec<_> =
            host_command.words.iter().map(|word| self.mounted(word).replace(UNKNOWN, "…")).collect();
        let command = Some(shell_words::join(&words)).filter(|command| command.len() <= MAX_ECHO);
        let directory = self.find(&host_command.directory);
        self.inside(command.as_deref().unwrap_or("COMMAND"), &directory)
    }

    /// The wrapper's arguments that run the shell line `command` in `directory`.
    fn inside(&self, command: &str, directory: &Path) -> String {
        let command = self.mounted(command);
        let below = directory.strip_prefix(&self.target).ok().filter(|below| !below.as_os_str().is_empty());
        let is_only_words = || {
            let is_one_command = !command.contains(['\n', '{']);
            is_one_command && parse_command(&command).ok() == shell_words::split(&command).ok()
        };
        match below.map(|below| Path::new("/src").join(below)) {
            None if is_only_words() => command,
            None => format!("bash -c {}", quote(&command)),
            Some(directory) => {
                let then = if is_only_words() { " &&" } else { " || exit;" };
                format!("bash -c {}", quote(&format!("cd {}{then} {command}", wrapper::quoted(&directory))))
            }
        }
    }

    /// `text` with the target's path on the host replaced by its path in the sandbox.
    fn mounted(&self, text: &str) -> String {
        let below_home = paths::home().and_then(|home| Some(self.target.strip_prefix(home).ok()?.to_owned()));
        let with_home = below_home
            .iter()
            .flat_map(|below| ["~", "$HOME", "${HOME}"].map(|home| Path::new(home).join(below)));
        let spellings = with_home.chain([self.target.clone()]).filter(|path| path.iter().count() > 1);
        spellings.fold(text.to_owned(), |text, spelling| replace_path(&text, &spelling.to_string_lossy()))
    }
}

fn replace_path(text: &str, path: &str) -> String {
    let is_edge =
        |next: Option<char>| next.is_none_or(|next| next.is_whitespace() || "\"'=:;&|()<>".contains(next));
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(path) {
        let (before, after) = (&text[..at], &text[at + path.len()..]);
        if is_edge(before.chars().next_back()) && (after.starts_with('/') || is_edge(after.chars().next())) {
            replaced.extend([&text[copied..at], "/src"]);
            copied = at + path.len();
        }
    }
    replaced + &text[copied..]
}
