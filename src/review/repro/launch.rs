//! The second step: a confirmed command runs, and its receipt is written.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;

use super::archive::{FILES, OVERLAY, SCRATCH, write_new};
use super::harness::{command_for, main_script};
use super::receipt::{FORMAT, Output};
use super::temporary::Temporary;
use super::{Evidence, Overlay, Prepared, Receipt, ReceiptId, Revision};
use crate::audit::run::findings::Finding;
use crate::base::{files, text};
use crate::sandbox::{
    BackendKind, Keep, Launch, Outcome, Promoted, Running, Settings, Stopper, Streams, Warning,
};
use crate::terminal::pane::{Counts, Transcript};

pub const MAX_INPUT_BYTES: u64 = 8 << 20;
const MAX_PAYLOADS: usize = 1000;
/// A receipt must stay small enough to be read back.
const MAX_TITLE_CHARACTERS: usize = 1000;

/// What the user confirmed.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub command: Vec<String>,
    pub inputs: Inputs,
    /// Files to bring out of `/scratch`.
    pub keep: Vec<String>,
    /// The user's yes to [`super::Clearance::NeedsConsent`].
    pub accept_weaker_limits: bool,
}

/// The files that `/scratch` starts with, and those that are laid over `/src`.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub(super) harness: Option<Input>,
    /// The other files of a harness that is a folder.
    pub(super) beside_harness: Overlay,
    pub(super) payloads: Vec<Input>,
    pub overlay: Overlay,
}

#[derive(Clone, Debug)]
pub(super) struct Input {
    pub name: String,
    pub content: Vec<u8>,
}

impl Inputs {
    /// The record's payloads, and the harness as it is now: a file under its own name, or a folder's files.
    pub fn of(record: &Finding, harness: Option<&Path>) -> Result<Self> {
        let payloads = record.confirmation().map_or(&[][..], |it| &it.execution.payloads);
        ensure!(
            payloads.len() <= MAX_PAYLOADS
                && payloads.iter().all(|it| it.raw().len() as u64 <= MAX_INPUT_BYTES),
            "the record has more than {MAX_PAYLOADS} payloads, or one over {} MiB",
            MAX_INPUT_BYTES >> 20
        );
        let payloads = payloads.iter().zip(1..);
        let payloads =
            payloads.map(|(it, number)| Input { name: payload_name(number), content: it.raw().into() });
        let mut inputs = Self { payloads: payloads.collect(), ..Self::default() };
        match harness {
            Some(dir) if dir.is_dir() => inputs.take_folder(dir)?,
            Some(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                inputs.harness = Some(Input { name, content: read_input(path, MAX_INPUT_BYTES)? });
            }
            None => {}
        }
        Ok(inputs)
    }

    /// A file of the folder replaces the payload of the same name.
    fn take_folder(&mut self, dir: &Path) -> Result<()> {
        let mut files = Overlay::read_below(&Settings::check_input(dir)?)
            .with_context(|| format!("cannot copy {} into /scratch", text::path(dir)))?
            .files;
        self.payloads.retain(|payload| files.iter().all(|(file, _)| file.name != payload.name));
        let main = main_script(files.iter().map(|(file, _)| file.name.as_str()));
        let index = files.iter().position(|(file, _)| Some(file.name.as_str()) == main);
        self.harness = index.map(|index| files.remove(index).0);
        self.beside_harness = Overlay { files };
        Ok(())
    }

    /// A shell line that runs the harness.
    pub fn default_command(&self) -> Option<String> {
        command_for(&self.harness.as_ref()?.name)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Input> {
        self.harness
            .iter()
            .chain(self.beside_harness.files.iter().map(|(file, _)| file))
            .chain(&self.payloads)
    }
}

impl Input {
    pub fn facts(&self) -> Promoted {
        let Self { name, content } = self;
        Promoted { name: name.clone(), size: content.len() as u64, sha256: text::sha256(content) }
    }
}

pub(super) fn payload_name(number: usize) -> String {
    format!("payload-{number}")
}

/// A file of the user's own, so symlinks are followed. A FIFO is not waited for.
pub(super) fn read_input(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if file.metadata()?.is_file() {
            files::read_capped(&file, limit)
        } else {
            Err(files::ReadError::NotRegular)
        }
    };
    read().map_err(|error| anyhow!("cannot read {}: {error}", text::path(path)))
}

impl Evidence {
    /// The stored command, with the stored harness and payloads.
    pub fn order(&self) -> Order {
        let Receipt { command, keep, .. } = self.receipt.clone();
        Order { command, inputs: self.inputs.clone(), keep, accept_weaker_limits: false }
    }
}

impl Prepared {
    /// Blocks while the mounts are scanned and a working tree is compared with its HEAD again.
    pub fn launch(&self, mut order: Order, streams: Streams) -> Result<Reproduction> {
        let sandbox = if order.accept_weaker_limits {
            self.proven.accept_weaker_limits()
        } else {
            self.proven.accept()
        }?;
        let mut prepared = self.clone();
        if prepared.checkout.is_none() {
            prepared.revision = Revision::of_worktree(&self.subject.target.root);
        }
        if self.proof().backend == BackendKind::Wrapper {
            ensure!(
                order.inputs.harness.is_none() && order.inputs.beside_harness.is_empty(),
                "an outside wrapper takes no harness; choose another backend"
            );
            order.inputs.payloads.clear();
        }
        let draft = self.subject.archive.draft()?;
        let scratch = draft.path().join(SCRATCH);
        let write =
            |input: &Input| -> io::Result<()> { write_new(&scratch.join(&input.name), &input.content) };
        let Inputs { harness, beside_harness, payloads, .. } = &order.inputs;
        let written =
            harness.iter().chain(payloads).try_for_each(write).and_then(|()| beside_harness.write(&scratch));
        written.context("cannot store the harness and payloads")?;
        let overlay = draft.path().join(OVERLAY);
        order.inputs.overlay.write(&overlay).context("cannot store the files to lay over /src")?;
        let keep = Keep { files: order.keep.clone(), artifacts: draft.path().join(FILES) };
        let launch = Launch {
            command: order.command.iter().map(Into::into).collect(),
            scratch: order.inputs.all().next().map(|_| scratch),
            keep: (!order.keep.is_empty()).then_some(keep),
            overlay: (!order.inputs.overlay.is_empty()).then_some(overlay),
            ..Launch::default()
        };
        let started_at = Timestamp::now();
        let running = sandbox.launch(launch, streams)?;
        tracing::info!(finding = %self.subject.fingerprint, "launched a reproduction at {}", prepared.revision);
        let warnings = running.warnings().to_vec();
        Ok(Reproduction { running, start: Start { prepared, order, draft, warnings, started_at } })
    }
}

/// Dropping it ends the command and leaves no receipt.
pub struct Reproduction {
    running: Running,
    start: Start,
}

#[derive(Debug)]
struct Start {
    prepared: Prepared,
    order: Order,
    draft: Temporary,
    warnings: Vec<Warning>,
    started_at: Timestamp,
}

impl Reproduction {
    pub fn stopper(&self) -> Stopper {
        self.running.stopper()
    }

    pub fn wall_clock(&self) -> Duration {
        self.start.prepared.proof().limits.wall_clock.duration()
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.start.warnings
    }

    /// Blocks until every process has ended. An error means that the sandbox itself failed.
    pub fn wait(self) -> Result<Finished> {
        Ok(Finished { outcome: self.running.wait()?, ended_at: Timestamp::now(), start: self.start })
    }
}

#[derive(Debug)]
pub struct Finished {
    pub outcome: Outcome,
    ended_at: Timestamp,
    start: Start,
}

impl Finished {
    /// Writes the receipt. `clipboard` is `None` where there was no pane to count anything.
    pub fn store(self, output: &Transcript, clipboard: Option<Counts>) -> Result<Receipt> {
        let Self { outcome, ended_at, start: Start { prepared, order, draft, warnings, started_at } } = self;
        let mut proof = prepared.proof().clone();
        proof.warnings = warnings;
        let Prepared { subject, revision, services, notes, .. } = prepared;
        let receipt = Receipt {
            format: FORMAT,
            id: ReceiptId::random(),
            repo: subject.repo,
            run: subject.run,
            fingerprint: subject.fingerprint,
            title: text::shorten(subject.title.raw(), MAX_TITLE_CHARACTERS).into(),
            target: subject.target.root,
            audited_commit: subject.target.commit,
            audited_dirty: subject.target.was_dirty,
            revision,
            notes,
            command: order.command,
            harness: order.inputs.harness.as_ref().map(Input::facts),
            beside_harness: order.inputs.beside_harness.facts(),
            payloads: order.inputs.payloads.iter().map(Input::facts).collect(),
            overlay: order.inputs.overlay.facts(),
            services,
            keep: order.keep,
            proof,
            started_at,
            ended_at,
            elapsed_ms: outcome.elapsed.as_millis() as u64,
            exit_code: outcome.exit_code(),
            status: outcome.status,
            stopped: outcome.stopped,
            ended_by: outcome.ended_by,
            limits_reached: outcome.limits_reached,
            files: outcome.promoted,
            refused: outcome.refused,
            changes: outcome.changes,
            output: Output { sha256: text::sha256(&output.text), cut: output.cut },
            clipboard,
        };
        subject.archive.file(&draft, &receipt, &output.text).context("cannot store the receipt")?;
        Ok(receipt)
    }
}
