//! `audit check`.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use crate::agent::Agent;
use crate::agent::contained::{self, Choices, Credential, Job};
use crate::base::text;
use crate::cli::output;
use crate::sandbox::{ContainerProof, Limits};

#[derive(serde::Serialize)]
struct Report<'a> {
    /// `None` if the check used an empty directory.
    target: Option<&'a Path>,
    agent: Agent,
    credential: Credential,
    limits: Limits,
    #[serde(flatten)]
    proof: &'a ContainerProof,
}

/// `target` is a canonical path.
pub fn run(choices: Choices, target: Option<&Path>, json: bool) -> anyhow::Result<ExitCode> {
    let job = Job::for_check(choices, target.unwrap_or("".as_ref()));
    let proof = &contained::check(&job)?;
    let report = Report { target, agent: job.agent, credential: job.credential, limits: job.limits, proof };
    let printed = if json { output::json(&report) } else { report.print() };
    // A closed pipe must not turn a failed check into a success.
    if proof.shortfalls().next().is_some() {
        return Ok(ExitCode::FAILURE);
    }
    Ok(printed.map(|()| ExitCode::SUCCESS)?)
}

impl Report<'_> {
    fn print(&self) -> io::Result<()> {
        let proof = self.proof;
        let target = self.target.map_or("none; an empty directory stood in".into(), text::path);
        output::line(format_args!("target  {target}\nagent   {}", self.agent))?;
        output::line("")?;
        for control in &proof.controls {
            output::line(format_args!("{:<15}  {:<11}  {}", control.name, control.result, control.evidence))?;
        }
        output::line("")?;
        for warning in contained::warnings(proof) {
            output::line(format_args!("warning: {warning}"))?;
        }
        let (all, short) = (proof.controls.len(), proof.shortfalls().count());
        output::line(match (&proof.obstacle, proof.accept()) {
            (Some(obstacle), _) => obstacle.clone(),
            _ if short == 0 => format!("All {all} controls pass."),
            (_, Ok(_)) => format!("{} of {all} controls pass. An audit can start all the same.", all - short),
            (_, Err(crate::sandbox::Error::NeedsConsent(_))) => {
                format!("{} of {all} controls pass. An audit needs --allow-weaker-limits.", all - short)
            }
            (_, Err(_)) => {
                format!("{} of {all} controls pass. auditdeck will start no agent here.", all - short)
            }
        })
    }
}
