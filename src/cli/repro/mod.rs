//! `auditdeck repro`: a command in the sandbox, on behalf of a finding, with a receipt.

mod receipts;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

pub use self::receipts::{Receipts, receipts};
use super::output;
use super::sandbox::capture::Capture;
use super::sandbox::hints::Hints;
use super::sandbox::{Options, Setup, launch};
use crate::base::text;
use crate::review::repro::{self, At, Finished, Inputs, Order, Overlay, Prepared, SHELL};
use crate::review::session::{Session, find_record};
use crate::sandbox::{Attachment, Choices};

#[derive(Args)]
#[command(after_help = "Exits with the command's status, 124 after a timeout, or 125 if the sandbox failed.")]
pub struct Arguments {
    /// Which code to run against [default: the commit if it is available, else the working tree]
    #[arg(long, ignore_case = true)]
    at: Option<At>,
    /// Keep this file of /scratch with the receipt; may be repeated
    #[arg(long, value_name = "FILE")]
    keep: Vec<String>,
    /// Copy this file, or this folder's files, into /scratch and the receipt [default: the finding's own harness, if it has one]
    #[arg(long, value_name = "PATH")]
    harness: Option<PathBuf>,
    /// The finding to reproduce, or a unique part of its fingerprint
    fingerprint: String,
    /// The run that holds it [default: the newest]
    run: Option<PathBuf>,
    /// The program and its arguments, which no shell reads [default: run the harness; with none, a shell]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

#[derive(Args)]
pub struct SandboxFlags {
    /// Run even if a limit is weaker or unevaluated
    #[arg(long)]
    allow_weaker_limits: bool,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    options: Options,
}

impl SandboxFlags {
    fn choices(self) -> Choices {
        let allow_weaker_limits = self.allow_weaker_limits.then_some(true);
        self.setup.choices(Choices { allow_weaker_limits, ..self.options.choices() })
    }

    /// Puts the files of `--overlay`, if it is given, in place of any that `inputs` has.
    fn read_overlay(&self, inputs: &mut Inputs) -> Result<()> {
        if let Some(dir) = &self.setup.overlay {
            inputs.overlay = Overlay::read(dir)?;
        }
        Ok(())
    }
}

pub fn run(session: &Session, arguments: Arguments) -> Result<ExitCode> {
    let Arguments { at, keep, harness, fingerprint, run: named_run, mut command, sandbox } = arguments;
    let run = session.open(named_run.as_deref())?;
    let decisions = session.decisions(&run);
    let record = find_record(&run, &decisions, &fingerprint)?;
    let subject = session.subject(&run, record, &decisions.repository)?;
    let own_harness = subject.archive.harness(&record.fingerprint).map(|it| it.path);
    let mut inputs = Inputs::of(record, harness.or(own_harness).as_deref())?;
    sandbox.read_overlay(&mut inputs)?;
    let mut attachment = sandbox.options.attachment();
    if command.is_empty() {
        let line = inputs.default_command().unwrap_or_else(|| {
            attachment = Attachment::Terminal;
            SHELL.into()
        });
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        ensure!(
            line != SHELL || has_terminal,
            "there is no harness to run, and no terminal for a shell; give a command after --"
        );
        output::notice(format_args!("running: {}", text::one_line(&line)));
        command = ["sh", "-c", &line].map(Into::into).into();
    }
    let status = repro::prepare_to_launch(subject, at, sandbox.choices(), attachment).and_then(|prepared| {
        prepared.notes.iter().for_each(output::notice);
        let proof = prepared.proof();
        let toolchain = proof.toolchain.as_ref().map(|it| format!(", with {it}")).unwrap_or_default();
        output::notice(format_args!("against {}, under {}{toolchain}", prepared.revision, proof.backend));
        reproduce(
            &prepared,
            Order { command, inputs, keep, accept_weaker_limits: false },
            named_run.as_deref(),
        )
    });
    Ok(launch::exit_code(status))
}

fn reproduce(prepared: &Prepared, order: Order, run: Option<&Path>) -> Result<u8> {
    let (capture, command) = (Capture::default(), order.command.clone());
    let start = |streams| {
        let running = prepared.launch(order, streams)?;
        Ok((running.stopper(), running.warnings().to_vec(), move || running.wait()))
    };
    launch::relay_until_exit(prepared.proof(), Some(capture.clone()), start, |finished: Result<Finished>| {
        let finished = finished?;
        launch::report(&finished.outcome, &prepared.proof().limits);
        let target = (prepared.revision.at() == At::Worktree).then_some(&*prepared.subject.target.root);
        Hints { proof: prepared.proof(), target, command: &command }.print(&finished.outcome, &capture);
        let receipt = finished.store(&capture.transcript(), None)?;
        receipt.changes_in_brief().iter().for_each(output::notice);
        let (id, fingerprint) = (&receipt.id, shell_words::quote(receipt.fingerprint.raw()));
        output::notice(format_args!(
            "receipt {id}: {}, which decides nothing. To decide:\n  auditdeck triage set {} STATE --receipt {id}{}",
            receipt.ending(),
            text::one_line(&fingerprint),
            run.map(|run| format!(" {}", shell_words::quote(&text::path(run)))).unwrap_or_default()
        ));
        Ok(receipt.exit_code)
    })
}
