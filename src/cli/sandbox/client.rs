//! Inside an agent's container, the commands that run target code ask the broker to.

use std::env;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::{Context, Result, bail};

use super::launch::exit_code;
use super::relay::{self, Relay};
use crate::agent::broker::{self, Client, Request, Work};
use crate::base::text;
use crate::cli::output;
use crate::sandbox::{Attachment, Choices, Error, Keep, Launch};

/// The broker's socket, if this process is in a container.
pub fn socket() -> Option<PathBuf> {
    env::var_os(broker::SOCKET_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn command(
    socket: &Path,
    target: &Path,
    choices: Choices,
    launch: Result<Launch, Error>,
    attachment: Attachment,
) -> ExitCode {
    ask(socket, &choices, || {
        refuse(&[("--tty", attachment == Attachment::Terminal)])?;
        let Launch { command, scratch, keep, overlay, .. } = launch?;
        let keep = keep.map(|keep| absolute(&keep.artifacts).map(|artifacts| Keep { artifacts, ..keep }));
        Ok(Work::Command(broker::Command {
            target: target.canonicalize().with_context(|| text::path(target))?,
            words: command,
            writable: choices.writable,
            services: choices.services.start.clone(),
            only_these_services: choices.services.only,
            overlay: overlay.as_deref().map(absolute).transpose()?,
            scratch: scratch.as_deref().map(absolute).transpose()?,
            keep: keep.transpose()?,
        }))
    })
}

/// Sends the request, relays the streams, and ends as the launch did.
pub fn ask(socket: &Path, choices: &Choices, work: impl FnOnce() -> Result<Work>) -> ExitCode {
    let status = || {
        refuse(&[
            ("--wrapper", choices.wrapper.is_some()),
            ("--toolchain", !choices.toolchain.is_empty()),
            ("--backend", choices.backend.is_some()),
            ("--image", choices.image.is_some()),
            ("--runtime", choices.runtime.is_some()),
            ("--env", !choices.env.is_empty()),
            ("--allow-weaker-limits", choices.allow_weaker_limits == Some(true)),
        ])?;
        let request = Request {
            limits: choices.limits,
            no_dependencies: choices.dependencies == Some(false),
            merges_output: relay::is_one_stream()?,
            work: work()?,
        };
        let (client, pipes) = Client::send(socket, &request)?;
        if let Some(pipes) = pipes {
            let (sender, drained) = mpsc::channel::<()>();
            Relay::of_pipes(pipes).start(None, move || drop(sender));
            let _ = drained.recv();
        }
        let ending = client.wait()?;
        ending.notices.iter().for_each(output::notice);
        Ok(ending.status)
    };
    exit_code(status())
}

/// This only gives a clear message. A request has no field for any of these flags.
pub fn refuse(flags: &[(&str, bool)]) -> Result<()> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => {
            bail!("refusing {flag}: in a contained audit, the operator alone chooses the sandbox")
        }
        None => Ok(()),
    }
}

/// With no `..`, and with its symlinks left for the broker to refuse.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for part in std::path::absolute(path).with_context(|| text::path(path))?.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    Ok(plain)
}
