//! The last step of `sandbox prepare`: running the project's tests, and remembering the commands that pass.

use std::path::Path;

use anyhow::Result;

use super::on_progress;
use crate::base::text;
use crate::cli::consent::Consent;
use crate::cli::output;
use crate::sandbox::dependencies::Tested;
use crate::sandbox::prepare::{Plan, Store, run_suite};
use crate::sandbox::{self, Attachment, Choices, Ecosystem, Freshness, Settings, Suite};

#[derive(clap::Args)]
pub struct TestFlags {
    /// Test with this shell command, not those that would be tried; may be repeated
    #[arg(long, value_name = "COMMAND", help_heading = "Tests")]
    test: Vec<String>,
    /// Start this service for the tests, such as postgres or redis; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "Tests")]
    service: Vec<String>,
    /// Do not run the project's tests
    #[arg(long, conflicts_with_all = ["test", "service"], help_heading = "Tests")]
    no_tests: bool,
}

pub struct Tests {
    suites: Vec<(Option<Ecosystem>, Suite)>,
    /// What was remembered, with the user's new choices.
    tested: Tested,
    /// Those of a usual launch, so that a command which passes here passes there.
    choices: Choices,
}

impl Tests {
    /// `None` if there are none, or no reason to run them.
    pub fn plan(
        target: &Path,
        flags: TestFlags,
        plan: &Plan,
        mut choices: Choices,
        follows_a_change: bool,
        consent: Consent,
    ) -> Result<Option<Self>> {
        let mut tested = Tested::load(target).unwrap_or_else(|error| {
            output::notice(format_args!("the earlier test commands are lost: {error:#}"));
            Tested::default()
        });
        let is_asked_for = !flags.test.is_empty() || !flags.service.is_empty();
        let has_passed = !tested.runs.is_empty() && tested.runs.iter().all(|run| run.passed);
        for (given, remembered) in [(flags.test, &mut tested.named), (flags.service, &mut tested.services)] {
            if !given.is_empty() {
                *remembered = given;
            }
        }
        let named = tested.named.iter().map(|command| (None, Suite(vec![command.clone()])));
        let suites = if tested.named.is_empty() { plan.suites.clone() } else { named.collect() };
        let has_reason = is_asked_for || follows_a_change || (!has_passed && consent.is_possible());
        if flags.no_tests || suites.is_empty() || !has_reason {
            return Ok(None);
        }
        choices.writable = Some(true);
        choices.services.start.clone_from(&tested.services);
        // A mistyped service is better found before the fetch.
        Settings::load(Some(target), choices.clone())?;
        Ok(Some(Self { suites, tested, choices }))
    }

    /// Rows for the plan.
    pub fn describe(&self) -> Vec<(&'static str, String)> {
        let commands =
            self.suites.iter().flat_map(|(_, suite)| {
                suite.0.iter().enumerate().map(|(index, it)| {
                    if index == 0 { ("test", it.clone()) } else { ("", format!("or {it}")) }
                })
            });
        let services = self.tested.services.iter().map(|name| ("", format!("with the service {name}")));
        commands.chain(services).collect()
    }

    /// Skips the tests of the ecosystems that `failed`, and adds a line for each of the others to `summary`.
    pub fn run(
        mut self,
        target: &Path,
        failed: &[Ecosystem],
        store: &Store,
        summary: &mut Vec<String>,
    ) -> Result<()> {
        self.suites.retain(|(ecosystem, _)| ecosystem.is_none_or(|it| !failed.contains(&it)));
        if self.suites.is_empty() {
            return Ok(());
        }
        let settings = Settings::load(Some(target), self.choices)?;
        let sandbox =
            sandbox::prove(&settings, Attachment::Pipes, Freshness::CachedWithoutWarnings)?.accept()?;
        self.tested.runs.clear();
        for (_, suite) in &self.suites {
            if let Some(result) = run_suite(&sandbox, suite, on_progress)? {
                summary.push(format!("tests: `{}` {}", text::one_line(&result.run.command), result.summary));
                self.tested.runs.push(result.run);
            }
        }
        if self.tested.passing().next().is_none() {
            summary.push("  if another command runs them, give it with --test".into());
        }
        store.remember(&self.tested)
    }
}
