//! A proof as text.

use std::io;
use std::path::Path;

use crate::base::text;
use crate::cli::output;
use crate::sandbox::{Proof, Verdict};

#[derive(serde::Serialize)]
pub struct Report<'a> {
    /// `None` if the check used an empty directory.
    pub target: Option<&'a Path>,
    #[serde(flatten)]
    pub proof: &'a Proof,
}

impl Report<'_> {
    pub fn print(&self) -> io::Result<()> {
        let proof = self.proof;
        let target = self.target.map_or("none; an empty directory stood in".into(), text::path);
        output::line(format_args!("target     {target}"))?;
        output::line(format_args!("backend    {}", proof.backend))?;
        if let Some(toolchain) = &proof.toolchain {
            output::line(format_args!("toolchain  {toolchain}"))?;
        }
        for dependencies in &proof.dependencies {
            output::line(format_args!("mounted    {dependencies}"))?;
        }
        output::line(format_args!("limits     {}", proof.limits))?;
        output::line("")?;
        for control in &proof.controls {
            output::line(format_args!("{:<18}  {:<11}  {}", control.name, control.result, control.evidence))?;
        }
        output::line("")?;
        for warning in &proof.warnings {
            output::line(format_args!("warning: {warning}"))?;
        }
        output::line(proof.obstacle.clone().unwrap_or_else(|| summary(proof)))
    }
}

fn summary(proof: &Proof) -> String {
    let count = |verdict| proof.controls.iter().filter(|control| control.result == verdict).count();
    let (passed, failed, unevaluated) =
        (count(Verdict::Pass), count(Verdict::Fail), count(Verdict::Unevaluated));
    if proof.passes() {
        return format!("All {passed} controls pass.");
    }
    let consequence = if failed == 0 && proof.shortfalls().all(|control| control.name.is_limit()) {
        "A launch needs --allow-weaker-limits."
    } else {
        "auditdeck will launch nothing here."
    };
    format!(
        "Of {} controls: {passed} pass, {failed} fail, {unevaluated} unevaluated. {consequence}",
        proof.controls.len()
    )
}
