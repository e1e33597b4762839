//! Everything that is checked before an agent starts, and making its directories.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};

use super::directory::Directory;
use super::job::{Choices, Job, Settling, Task, TaskKind};
use super::{layout, servers, status};
use crate::agent::request::{self, Offer, Output, Request};
use crate::agent::skill::{self, State};
use crate::agent::{hook, wrapper};
use crate::audit::run::Run;
use crate::audit::run::layout::run_number;
use crate::audit::run::metadata::Profile;
use crate::base::text::{self, UntrustedText};
use crate::sandbox::dependencies::Tested;
use crate::sandbox::{self, Attachment, ContainerProof, Freshness, Proven, Warning, WarningKind};

pub struct Wishes {
    /// A canonical path.
    pub target: PathBuf,
    /// Where the runs of all repositories are.
    pub root: PathBuf,
    pub choices: Choices,
    pub profile: Profile,
    pub scope: Vec<PathBuf>,
    pub budget: Option<u32>,
    pub earlier: Vec<Run>,
    pub follow_up: Option<String>,
}

/// What an agent is asked to settle.
pub struct Leads {
    pub fingerprints: Vec<UntrustedText>,
    /// For the operator: "12 leads".
    pub description: String,
    pub request: String,
    /// The files that the request names, each with its text.
    pub briefs: Vec<(String, String)>,
}

/// A job that can start. Nothing has been written yet.
pub struct Plan {
    pub job: Job,
    /// Each is safe to show.
    pub warnings: Vec<String>,
    work: Work,
    sandbox: Proven,
}

enum Work {
    /// With the directory that holds the target's runs.
    Audit(Box<Wishes>, PathBuf),
    /// With the leads' description.
    Settle(Directory, String),
}

impl Plan {
    /// Blocks for seconds, since it proves the sandbox and the container.
    pub fn audit(wishes: Wishes) -> anyhow::Result<Self> {
        let target = &wishes.target;
        let runs = hook::resolved(&wishes.root.join(target.file_name().unwrap_or_default()));
        wrapper::require_printable(&runs)?;
        ensure!(!runs.starts_with(target), "{} lies in the target; choose another --root", text::path(&runs));
        let mut job = Job::new(wishes.choices.clone(), target, Task::Audit)?;
        job.earlier_runs = wishes.earlier.iter().map(|run| run.location.path.clone()).collect();
        let mut warnings = Vec::new();
        if wishes.budget.map(|budget| request::beyond_reserves(budget, wishes.profile)).transpose()?
            == Some(0)
        {
            warnings.push("this budget funds only the reserves, and leaves no agent to hunt".into());
        }
        if matches!(skill::status(job.agent)?.state, State::Drifted { .. }) {
            warnings
                .push("the skill was changed after it was installed; see `auditdeck skill status`".into());
        }
        Self::prove(job, Work::Audit(Box::new(wishes), runs), warnings)
    }

    /// Blocks too. `leads` is given the directories of the drafts and of the briefs, as the agent sees them.
    pub fn settle(
        choices: Choices,
        (root, run, target): (&Path, &Path, &Path),
        leads: impl FnOnce(&Path, &Path) -> anyhow::Result<Leads>,
    ) -> anyhow::Result<Self> {
        if let Some(status) = Directory::current(run).map(|it| it.status()).transpose()? {
            ensure!(
                status.supervisor.is_none(),
                "an agent is still at work on this run; wait for it, or stop it"
            );
        }
        let directory = Directory::place(run, TaskKind::Settle).context("there is no home directory")?;
        let drafts = hook::resolved(&directory.drafts());
        let Leads { fingerprints, description, request, briefs } = leads(&drafts, layout::GATE.as_ref())?;
        let task = Task::Settle(Settling { drafts, leads: fingerprints, root: std::path::absolute(root)? });
        let mut job = Job::new(choices, target, task)?;
        (job.run, job.request, job.attachments) = (run.canonicalize()?, request, briefs);
        let is_unfinished = directory.status().is_ok_and(|earlier| earlier.state != status::State::Complete);
        let warning = "the last settle is unfinished, and this deletes its drafts that have not run; a resume keeps them";
        Self::prove(
            job,
            Work::Settle(directory, description),
            Vec::from_iter(is_unfinished.then(|| warning.into())),
        )
    }

    fn prove(job: Job, work: Work, mut warnings: Vec<String>) -> anyhow::Result<Self> {
        wrapper::require_printable(&job.target)?;
        let sandbox = sandbox::prove(&job.sandbox_settings()?, Attachment::Pipes, Freshness::Cached)?;
        sandbox.accept()?;
        let container = servers::check(&job)?;
        container.accept()?;
        warnings.splice(..0, self::warnings(&container));
        let of_dependencies = |warning: &&Warning| warning.kind >= WarningKind::StaleDependencies;
        warnings.extend(sandbox.proof().warnings.iter().filter(of_dependencies).map(Warning::to_string));
        if ends_at_logout() {
            warnings.push(
                "systemd ends the agent when you log out, unless you run `loginctl enable-linger`".into(),
            );
        }
        Ok(Self { job, warnings, work, sandbox })
    }

    /// What the operator is shown before agreeing, as labelled lines.
    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let work = match &self.work {
            Work::Audit(wishes, runs) => {
                let Wishes { profile, scope, budget, earlier, .. } = &**wishes;
                let mut work = vec![format!("{profile} profile")];
                work.extend(scope.iter().map(|path| format!("only {}", text::path(path))));
                work.extend(budget.map(|budget| format!("at most {budget} subagents")));
                work.extend((!earlier.is_empty()).then(|| text::count(earlier.len(), "earlier run")));
                [("Run", text::path(&next_run(runs))), ("Audit", work.join(", "))]
            }
            Work::Settle(_, leads) => [
                ("Run", format!("{}, read-only", text::path(&self.job.run))),
                ("Settle", format!("{leads}; the agent's PoCs run in the sandbox")),
            ],
        };
        let mut lines = self.job.summary();
        lines.splice(1..1, work);
        lines
    }

    /// Makes the job's directory, and an audit's run. [`Directory::resume`] then starts the agent.
    pub fn create(mut self) -> anyhow::Result<Directory> {
        let (wishes, runs) = match self.work {
            Work::Audit(wishes, runs) => (wishes, runs),
            Work::Settle(directory, _) => return Directory::create(directory.0, &self.job),
        };
        let run = make_run(&runs).with_context(|| format!("cannot make a run in {}", text::path(&runs)))?;
        let Wishes { target, profile, scope, budget, earlier, follow_up, .. } = *wishes;
        let request = Request {
            target: &target,
            output: Output::Contained { run: &run, skill: &layout::skill_inside(self.job.agent) },
            profile,
            scope: &scope,
            budget,
            sandbox: Offer {
                proven: &self.sandbox,
                program: layout::AUDITDECK_INSIDE.as_ref(),
                link: Some(layout::WRAPPER_INSIDE.as_ref()),
                tested: &Tested::load(&target).unwrap_or_default(),
                is_brokered: true,
            },
            earlier: &earlier,
            follow_up,
        };
        (self.job.request, self.job.run) = (request.text(), run.clone());
        let place = Directory::place(&run, TaskKind::Audit).context("there is no home directory");
        place.and_then(|it| Directory::create(it.0, &self.job)).inspect_err(|_| drop(fs::remove_dir(&run)))
    }
}

/// What the operator should know of the files in the container.
pub fn warnings(proof: &ContainerProof) -> Vec<String> {
    proof.warnings.iter().filter_map(agent_warning).collect()
}

fn agent_warning(warning: &Warning) -> Option<String> {
    let more = warning.count.saturating_sub(warning.paths.len());
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    match warning.kind {
        WarningKind::Secret => {
            Some(format!("the model can read what may be secrets: {}{more}", warning.paths.join(", ")))
        }
        // The container does not load them.
        WarningKind::AgentHook => None,
        _ => Some(warning.to_string()),
    }
}

/// Without lingering, systemd stops a user's manager at the last logout, and with it the container's scope.
fn ends_at_logout() -> bool {
    let user = rustix::process::geteuid();
    let lingers =
        std::env::var_os("USER").is_some_and(|name| Path::new("/var/lib/systemd/linger").join(name).exists());
    !user.is_root() && !lingers && Path::new(&format!("/run/user/{}/systemd", user.as_raw())).is_dir()
}

fn next_run(runs: &Path) -> PathBuf {
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    let last = entries.filter_map(|entry| run_number(&entry.path())).max().unwrap_or(0);
    runs.join(format!("run-{}", u64::from(last) + 1))
}

/// Two audits that start at once each get their own.
fn make_run(runs: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(runs)?;
    loop {
        let run = next_run(runs);
        match fs::create_dir(&run) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && next_run(runs) != run => {}
            made => return made.map(|()| run),
        }
    }
}
