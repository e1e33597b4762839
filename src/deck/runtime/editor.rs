//! Handing the terminal to the user's editor.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use anyhow::{Context, anyhow};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tokio::signal::unix::{SignalKind, signal};

use super::{Deck, Message, take_terminal};
use crate::base::{files, signals};
use crate::deck::app::event::Event;

pub enum EditorFile {
    Harness,
    Poc,
    Other { line: Option<u32> },
}

impl Deck {
    /// Has a worker find or create the file. Keys typed meanwhile are not read, so that they cannot change
    /// what the edit is for.
    pub(super) fn edit_when_found(
        &mut self,
        file: EditorFile,
        find: impl FnOnce() -> anyhow::Result<PathBuf> + Send + 'static,
    ) {
        self.awaits_editor = true;
        self.outbox.spawn(move || Message::Edit(file, find()));
    }

    pub(super) async fn edit_found(
        &mut self,
        file: EditorFile,
        path: anyhow::Result<PathBuf>,
    ) -> io::Result<Option<Event>> {
        self.awaits_editor = false;
        let line = if let EditorFile::Other { line } = file { line } else { None };
        let outcome = match path {
            Ok(path) => self.edit(&path, line).await?,
            Err(error) => Err(error),
        };
        Ok(match outcome {
            Ok(()) => match file {
                EditorFile::Harness => Some(Event::HarnessEdited),
                EditorFile::Poc => Some(Event::PocEdited),
                EditorFile::Other { .. } => None,
            },
            Err(error) => Some(Event::Finished(Err(error))),
        })
    }

    /// `path` is absolute, so no editor can take it for an option or a command.
    async fn edit(&mut self, path: &Path, line: Option<u32>) -> io::Result<anyhow::Result<()>> {
        let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
        let editor = named.into_iter().find(|editor| !editor.trim().is_empty()).unwrap_or("vi".into());
        let mut command = match command(&editor, path, line) {
            Ok(command) => command,
            Err(why) => return Ok(Err(why)),
        };
        self.terminal = None;
        let status = match self.wait_for_editor(&mut command).await.transpose() {
            Some(status) => status,
            None => return Ok(Ok(())),
        };
        self.terminal = Some(take_terminal(&self.app.setup.settings)?);
        Ok(match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(anyhow!("{editor} ended with {status}")),
            Err(error) => Err(anyhow!("cannot start {editor}: {error}; set VISUAL or EDITOR")),
        })
    }

    /// `None` if a signal ends the deck first.
    async fn wait_for_editor(&mut self, command: &mut Command) -> io::Result<Option<ExitStatus>> {
        let mut children = signal(SignalKind::child())?;
        let mut editor = command.spawn()?;
        loop {
            tokio::select! {
                biased;
                // Ctrl-C and Ctrl-\ reach the whole job, and are meant for the editor.
                signal = self.stops.next() => if ![SignalKind::interrupt(), SignalKind::quit()].contains(&signal) {
                    self.exit = Some(signals::status(signal));
                    return Ok(None);
                },
                // So is Ctrl-Z. If we stopped first, the shell would get the terminal back while the editor is
                // still reading from it or restoring it.
                _ = self.suspensions.recv() => {}
                _ = children.recv() => {
                    if let Some(status) = editor.try_wait()? {
                        return Ok(Some(status));
                    }
                    follow_suspension(&editor)?;
                }
            }
        }
    }

    pub(super) async fn edit_text(&mut self, draft: &str) -> io::Result<anyhow::Result<String>> {
        let cannot = |error: io::Error| anyhow!("cannot use a temporary file for the note: {error}");
        let file = tempfile::Builder::new().prefix("auditdeck-note-").suffix(".md").tempfile();
        let file = match file.and_then(|file| std::fs::write(file.path(), draft).map(|()| file)) {
            Ok(file) => file,
            Err(error) => return Ok(Err(cannot(error))),
        };
        let edited = self.edit(file.path(), None).await?;
        Ok(edited
            .and_then(|()| std::fs::read(file.path()).map(|bytes| files::decode(bytes).text).map_err(cannot)))
    }
}

/// If the editor has stopped, stops the deck too, which is what the shell is waiting for.
fn follow_suspension(editor: &Child) -> io::Result<()> {
    let editor = Pid::from_child(editor);
    // An editor that has just ended gives an error here, and its own SIGCHLD follows.
    match waitid(WaitId::Pid(editor), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG) {
        Ok(Some(_)) if signals::has_job_control() => signals::stop_job(),
        // No shell would ever resume it.
        Ok(Some(_)) => Ok(kill_process(editor, Signal::CONT)?),
        Ok(None) | Err(_) => Ok(()),
    }
}

fn command(editor: &str, path: &Path, line: Option<u32>) -> anyhow::Result<Command> {
    let words = shell_words::split(editor)
        .map_err(|error| anyhow!("cannot read the editor command {editor}: {error}"))?;
    let (program, arguments) = words.split_first().context("the editor command is empty")?;
    let mut command = Command::new(program);
    command.args(arguments);
    let with_line = |line: u32| OsString::from_iter([path.as_os_str(), format!(":{line}").as_ref()]);
    match (Path::new(program).file_name().and_then(|name| name.to_str()), line) {
        (_, None) => command.arg(path),
        (Some("code" | "codium" | "cursor"), Some(line)) => command.arg("--goto").arg(with_line(line)),
        (Some("subl" | "zed"), Some(line)) => command.arg(with_line(line)),
        (_, Some(line)) => command.arg(format!("+{line}")).arg(path),
    };
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_gets_the_line_in_its_own_way() {
        let words = |editor| {
            let command = command(editor, Path::new("/src/a b.py"), Some(7)).unwrap();
            command.get_args().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>()
        };
        assert_eq!(words("'/opt/my vim' -R"), ["-R", "+7", "/src/a b.py"]);
        assert_eq!(words("/usr/bin/code --wait"), ["--wait", "--goto", "/src/a b.py:7"]);
    }
}
