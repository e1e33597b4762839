//! Asking before anything is changed or run.

use std::io::{self, IsTerminal};

use super::output;

#[derive(clap::Args, Clone, Copy)]
pub struct Consent {
    /// Go ahead without asking; needed without a terminal
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Whether an answer can be had at all.
    pub fn is_possible(self) -> bool {
        self.yes || (io::stdin().is_terminal() && io::stderr().is_terminal())
    }

    /// Whether the operator is there, and has not said yes beforehand.
    pub fn will_ask(self) -> bool {
        !self.yes && self.is_possible()
    }

    /// Like [`Self::ask`] for a command that has nothing left to do after a no.
    pub fn require(self, question: &str) -> anyhow::Result<()> {
        anyhow::ensure!(self.ask(question)?, "nothing was changed");
        Ok(())
    }

    /// Asks about what the caller has just shown. Anything but a yes is a no.
    pub fn ask(self, question: &str) -> anyhow::Result<bool> {
        anyhow::ensure!(self.is_possible(), "there is no terminal to ask on; pass --yes to go ahead");
        if self.yes {
            return Ok(true);
        }
        output::notice(format_args!("{question} [y/N]"));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
    }
}
