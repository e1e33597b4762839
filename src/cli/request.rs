//! `auditdeck request`. Standard output is the request alone; what is for the operator goes to standard error.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::IntoEnumIterator;

use super::consent::Consent;
use super::sandbox::TargetFlag;
use super::{change, output};
use crate::agent::Agent;
use crate::agent::request::{self, Offer, Output, Request};
use crate::agent::shell_line::WRAPPER;
use crate::agent::skill::{self, State};
use crate::agent::wrapper;
use crate::audit::run::Run;
use crate::audit::run::metadata::Profile;
use crate::base::{paths, text};
use crate::review::prior;
use crate::review::session::Session;
use crate::sandbox::dependencies::Tested;
use crate::sandbox::{self, Attachment, Freshness};

const LINK_DIRECTORY: &str = "~/.local/bin";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: RequestFlags,
    /// Install the audit-sandbox link in this directory [default: ~/.local/bin]
    #[arg(long, value_name = "DIR", num_args = 0..=1, require_equals = true, default_missing_value = LINK_DIRECTORY)]
    link: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flag: TargetFlag,
    /// The repository to audit [default: --target, else the current directory]
    #[arg(value_name = "TARGET")]
    directory: Option<PathBuf>,
}

/// What the audit is to be.
#[derive(clap::Args)]
pub struct RequestFlags {
    /// How thorough the audit is
    #[arg(long, ignore_case = true, default_value = "standard", value_parser = profiles())]
    pub profile: Profile,
    /// Audit only this path in the target; may be repeated
    #[arg(long, value_name = "PATH")]
    scope: Vec<PathBuf>,
    /// The most agent invocations that the run may spend
    #[arg(long, value_name = "N")]
    pub budget: Option<u32>,
    /// Follow up on this run [default: the target's newest]
    #[arg(long, value_name = "RUN")]
    prior: Option<PathBuf>,
    /// Leave out the earlier runs
    #[arg(long, conflicts_with = "prior")]
    no_follow_up: bool,
}

impl RequestFlags {
    /// The scope, the earlier runs, and the follow-up on the newest of them. `target` is a canonical path.
    pub fn read(
        &self,
        session: &Session,
        target: &Path,
    ) -> anyhow::Result<(Vec<PathBuf>, Vec<Run>, Option<String>)> {
        let scope = scope(target, &self.scope)?;
        let earlier = match &self.prior {
            _ if self.no_follow_up => Vec::new(),
            Some(prior) => vec![session.open(Some(prior))?],
            None => prior::earlier_runs(session, target),
        };
        let follow_up = prior::follow_up(session, target, &earlier, &scope)?;
        follow_up.iter().flat_map(|document| &document.remarks).for_each(output::notice);
        Ok((scope, earlier, follow_up.map(|document| document.content)))
    }
}

fn profiles() -> impl TypedValueParser<Value = Profile> {
    PossibleValuesParser::new(["quick", "standard", "deep"])
        .try_map(|word| word.to_lowercase().parse::<Profile>())
}

pub fn run(session: &Session, arguments: Arguments) -> anyhow::Result<ExitCode> {
    let RequestFlags { profile, budget, .. } = arguments.request;
    if budget.map(|budget| request::beyond_reserves(budget, profile)).transpose()? == Some(0) {
        output::notice("warning: this budget funds only the reserves, and leaves no agent to hunt");
    }
    let given = &arguments.flag.or_argument(arguments.directory)?.unwrap_or(".".into());
    let settings = sandbox::Settings::load_for_drop_in(given)?;
    let target = given.canonicalize().with_context(|| text::path(given))?;
    wrapper::require_printable(&target)?;
    let (scope, earlier, follow_up) = arguments.request.read(session, &target)?;
    let program = wrapper::own_program()?;
    let link = match &arguments.link {
        Some(directory) => Some(install_link(directory, &program, &target, arguments.consent)?),
        None => existing_link(),
    };

    let proven = sandbox::prove(&settings, Attachment::Pipes, Freshness::Fresh)?;
    let tested = Tested::load(&target).unwrap_or_else(|error| {
        output::notice(format_args!("the request names no test command: {error:#}"));
        Tested::default()
    });
    let request = Request {
        target: &target,
        output: Output::NextIn(&session.finder.root.join(target.file_name().unwrap_or_default())),
        profile,
        scope: &scope,
        budget,
        sandbox: Offer {
            proven: &proven,
            program: &program,
            link: link.as_deref(),
            tested: &tested,
            is_brokered: false,
        },
        earlier: &earlier,
        follow_up,
    };
    output::line(request.text())?;

    proven.proof().warnings.iter().for_each(|warning| output::notice(format_args!("warning: {warning}")));
    if let Err(error) = proven.accept() {
        output::notice(format_args!("warning: the request forbids running target code, because {error}"));
    }
    if Agent::iter().all(|agent| skill::status(agent).is_ok_and(|status| status.state == State::Absent)) {
        output::notice("warning: the skill is not installed; run `auditdeck skill install`");
    }
    for agent in
        Agent::iter().filter(|it| skill::status(*it).is_ok_and(|status| status.state != State::Absent))
    {
        agent.program().advice().operator.iter().for_each(output::notice);
    }
    output::notice("audit only code that you own or have permission to test");
    Ok(ExitCode::SUCCESS)
}

fn scope(target: &Path, given: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let scope = given.iter().map(|path| request::scope_path(target, path)).collect::<Result<Vec<_>, _>>()?;
    for path in scope.iter().filter(|path| !target.join(path).exists()) {
        output::notice(format_args!("warning: --scope {}: the target has no such path", text::path(path)));
    }
    Ok(if scope.iter().any(|path| path.as_os_str().is_empty()) { Vec::new() } else { scope })
}

/// Another program of that name was not proven, so the request does not name it.
fn existing_link() -> Option<PathBuf> {
    let on_path = wrapper::on_path(WRAPPER);
    if let Some(other) = on_path.as_ref().filter(|path| !wrapper::is_this_program(path)) {
        output::notice(format_args!(
            "{} is another program, so the request does not use it",
            text::path(other)
        ));
    }
    let usual = paths::expand_home(LINK_DIRECTORY.as_ref()).join(WRAPPER);
    on_path.into_iter().chain([usual]).find(|path| wrapper::is_this_program(path))
}

fn install_link(
    directory: &Path,
    program: &Path,
    target: &Path,
    consent: Consent,
) -> anyhow::Result<PathBuf> {
    let directory = crate::agent::hook::resolved(directory);
    let link = directory.join(WRAPPER);
    let shown = text::path(&link);
    ensure!(!directory.starts_with(target), "{shown} would lie in the target");
    ensure!(!link.is_dir(), "{shown} is a directory");
    if wrapper::is_this_program(&link) {
        return Ok(link);
    }
    let backup = link.symlink_metadata().ok().map(|_| change::backup_path(&link.with_extension("backup")));
    output::notice(format_args!("new link: {shown} -> {}", text::path(program)));
    backup
        .iter()
        .for_each(|backup| output::notice(format_args!("what is there now moves to {}", text::path(backup))));
    consent.require("Make this link?")?;
    let make = || {
        fs::create_dir_all(&directory)?;
        backup.iter().try_for_each(|backup| fs::rename(&link, backup))?;
        std::os::unix::fs::symlink(program, &link)
    };
    make().with_context(|| format!("cannot make {shown}"))?;
    Ok(link)
}
