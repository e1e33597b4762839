//! Shows what an agent is about to do, and asks for a cap and for consent.

use std::io::{self, Write};

use anyhow::ensure;

use crate::agent::contained::Job;
use crate::agent::gateway::{self, Caps};
use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;

/// Everything goes to standard error. An error unless the operator agrees.
pub fn confirm(
    job: &mut Job,
    summary: &[(&str, String)],
    warnings: &[String],
    consent: Consent,
) -> anyhow::Result<()> {
    let asks_for_cap = job.caps == Caps::default() && consent.will_ask();
    for (label, line) in summary.iter().filter(|(label, _)| !asks_for_cap || *label != "Cap") {
        let _ = writeln!(io::stderr(), "{label:<11} {}", text::one_line(line));
    }
    warnings.iter().for_each(|warning| output::notice(format_args!("warning: {warning}")));
    output::notice(
        "what the agent reads goes to the model's maker; audit only code that you may test and share",
    );
    if asks_for_cap {
        job.caps.max_cost = ask_for_cap()?;
    }
    if job.caps == Caps::default() {
        output::notice("warning: nothing limits what the agent spends; --max-cost would");
    }
    ensure!(consent.ask("Start the agent?")?, "nothing was started");
    Ok(())
}

fn ask_for_cap() -> anyhow::Result<Option<f64>> {
    loop {
        output::notice("How many US dollars may it spend at most? (an amount, or \"none\")");
        let mut answer = String::new();
        ensure!(io::stdin().read_line(&mut answer)? > 0, "nothing was started");
        match gateway::parse_dollars(&answer) {
            Ok(amount) => return Ok(Some(amount)),
            Err(_) if answer.trim().eq_ignore_ascii_case("none") => return Ok(None),
            Err(error) => output::notice(error),
        }
    }
}
