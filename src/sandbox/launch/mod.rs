//! Starting a command in a proven sandbox, and learning how it ended.

mod rebuild;
pub mod supervisor;

use std::ffi::OsString;
use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::log::LogError;
use crate::sandbox::backend::{Backend, Plan};
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::mounts::agent::Layout;
use crate::sandbox::mounts::{HostView, Mount, Warning};
use crate::sandbox::scratch::promote::{Keep, Promoted, Refused};
use crate::sandbox::settings::config::Variable;
use crate::sandbox::settings::{self, Settings, mount_check};
use crate::sandbox::types::{
    Additions, Attachment, BackendKind, Changes, Control, GRACE, Layering, PROXY_DIR, Status, Streams,
};

const TIMEOUT_STATUS: u8 = 124;

/// A sandbox whose proof was accepted. It can launch any number of commands, from any thread.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub(super) settings: Settings,
    pub(super) target: PathBuf,
    pub(super) backend: Backend,
    pub(super) attachment: Attachment,
    pub(super) layering: Layering,
    /// Working them out may read the whole source, so a launch that follows its proof at once takes the proof's.
    pub(super) first_additions: Arc<Mutex<Option<Additions>>>,
    /// The limits that the user agreed to have weaker.
    pub(super) weaker: Vec<Control>,
    /// Set if this is a coding agent's container.
    pub(super) agent: Option<Arc<Layout>>,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub command: Vec<OsString>,
    /// A directory whose contents are copied into `/scratch` first.
    pub scratch: Option<PathBuf>,
    /// Variables for this launch alone, such as `"PYTHONPATH=/src".parse()`.
    pub env: Vec<Variable>,
    pub keep: Option<Keep>,
    /// A directory whose files are laid over `/src`, which must be writable.
    pub overlay: Option<PathBuf>,
}

/// A launch of auditdeck's own, whose caller says what is mounted.
pub(super) struct Arrangement<'a> {
    pub command: Vec<OsString>,
    /// Nothing in them is built again.
    pub additions: Additions,
    /// Directories that auditdeck wrote, whose `src` and `scratch` lie over the sandbox's. The first is on top.
    pub above: &'a [PathBuf],
    pub mounts: Vec<Mount>,
    pub has_services: bool,
    pub first_cpu: usize,
}

impl Settings {
    /// Refuses what this backend cannot do. A launch checks this too, but checking first saves a proof.
    pub fn supports(&self, launch: &Launch) -> Result<(), Error> {
        let wants_more = launch.scratch.is_some() || launch.keep.is_some() || !launch.env.is_empty();
        if wants_more && self.backend == BackendKind::Wrapper {
            return Err(Error::Settings(
                "an outside wrapper cannot offer --scratch, --keep or extra variables; \
                 use --backend bubblewrap, docker or podman"
                    .into(),
            ));
        }
        if launch.overlay.is_some() && !self.writable {
            return Err(Error::Settings("files can be laid over /src only with --writable".into()));
        }
        if launch.command.first().is_none_or(|program| program.is_empty()) {
            return Err(Error::Settings("there is no command to run".into()));
        }
        Ok(())
    }
}

impl Sandbox {
    /// Returns once the mounts are scanned. If the backend then fails to start, [`Running::wait`] says so.
    pub fn launch(&self, launch: Launch, streams: Streams) -> Result<Running, Error> {
        let program = program_name(&launch.command);
        let mut plan = self.plan(launch, &streams)?;
        plan.command = self.settings.services.before(plan.command, &mut plan.environment);
        plan.command = rebuild::before(plan.command, &plan.view.rebuilds);
        self.start(&plan, program, streams)
    }

    /// Also mounts `proxy_dir` at [`PROXY_DIR`], with its socket unmasked. No other launch can reach the host.
    pub fn launch_with_proxy(
        &self,
        launch: Launch,
        proxy_dir: &Path,
        streams: Streams,
    ) -> Result<Running, Error> {
        let program = program_name(&launch.command);
        let mut plan = self.plan(launch, &streams)?;
        plan.view.mounts.push(Mount::of(proxy_dir, PROXY_DIR.as_ref(), &[])?);
        self.start(&plan, program, streams)
    }

    pub(super) fn launch_arranged(
        &self,
        arrangement: Arrangement,
        streams: Streams,
    ) -> Result<Running, Error> {
        let Arrangement { command, additions, above, mounts, has_services, first_cpu } = arrangement;
        let mut view = HostView::scan(&self.target, &self.settings, additions, above, self.layering)?;
        view.mounts.extend(mounts);
        let mut plan = self.plan_with(Launch { command, ..Launch::default() }, view, &streams)?;
        (plan.lists_changes, plan.first_cpu) = (false, Some(first_cpu));
        if has_services {
            plan.command = self.settings.services.before(plan.command, &mut plan.environment);
        }
        Running::start(&plan, streams)
    }

    /// Starts and logs a launch. Probes bypass this, since their proof is logged as a whole.
    fn start(&self, plan: &Plan, program: String, streams: Streams) -> Result<Running, Error> {
        let (backend, target) = (self.backend.kind, self.target.display());
        let mut running = Running::start(plan, streams).inspect_err(|error| {
            tracing::warn!(%backend, %target, program, "cannot launch: {error}");
        })?;
        tracing::info!(%backend, %target, program, "launched");
        running.logged_as = Some(program);
        Ok(running)
    }

    pub(super) fn scan(&self, is_overlaid: bool) -> Result<HostView, Error> {
        if let Some(layout) = &self.agent {
            return HostView::of_agent(&self.target, &self.settings, layout);
        }
        let first = self.first_additions.lock().ok().and_then(|mut it| it.take()).filter(|_| !is_overlaid);
        let additions = first.unwrap_or_else(|| self.settings.prepared.additions(&self.target, is_overlaid));
        HostView::scan(&self.target, &self.settings, additions, &[], self.layering)
    }

    pub(super) fn plan(&self, launch: Launch, streams: &Streams) -> Result<Plan, Error> {
        self.settings.supports(&launch)?;
        let view = self.scan(launch.overlay.is_some())?;
        self.plan_with(launch, view, streams)
    }

    fn plan_with(&self, launch: Launch, view: HostView, streams: &Streams) -> Result<Plan, Error> {
        if streams.attachment() != self.attachment {
            return Err(Error::Unproven("the proof was made for another kind of streams".into()));
        }
        let Launch { command, scratch, env, keep, overlay } = launch;
        let mut environment = self.settings.environment.clone();
        settings::add_variables(&mut environment, &env);
        streams.add_variables(&mut environment);
        Ok(Plan {
            backend: self.backend.clone(),
            lists_changes: view.is_writable(),
            first_cpu: None,
            view,
            command,
            environment,
            attachment: self.attachment,
            limits: self.settings.limits,
            grace: GRACE,
            weaker: self.weaker.clone(),
            scratch_input: scratch.as_deref().map(mount_check::check_scratch_input).transpose()?,
            overlay_input: overlay.as_deref().map(mount_check::check_scratch_input).transpose()?,
            keep: keep.map(Keep::into_absolute).transpose()?,
            canary: None,
        })
    }
}

/// For the log. A first word that is by mistake a whole shell line, or `NAME=value`, may hold a secret.
fn program_name(command: &[OsString]) -> String {
    let first = command.first().map(|word| word.to_string_lossy()).unwrap_or_default();
    let path = first.split(|it: char| it == '=' || it.is_whitespace()).next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

/// A launched command. Dropping it ends the command.
pub struct Running {
    supervisor: Option<Child>,
    stopper: Stopper,
    warnings: Vec<Warning>,
    /// The program's name, if its end is to be logged.
    logged_as: Option<String>,
}

/// Ends a launch, with everything that it started. Files to keep are still brought out.
#[derive(Clone)]
pub struct Stopper(Arc<UnixStream>);

impl Stopper {
    /// Never blocks, and does nothing once the launch is over.
    pub fn stop(&self) {
        // The supervisor sees the same end of file as when we are killed.
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// Like [`Self::stop`], but the processes get SIGTERM and some seconds first.
    pub fn terminate(&self) {
        let _ = (&*self.0).write_all(&[0]);
    }
}

impl Running {
    pub(super) fn start(plan: &Plan, streams: Streams) -> Result<Self, Error> {
        let (ours, theirs) = UnixStream::pair().during("make a socket")?;
        let mut command = Command::new(process::own_binary().during("find auditdeck's own binary")?);
        let channel = process::pass_descriptor(&mut command, theirs);
        let [stdin, stdout, stderr] = streams.ends;
        // Under another name it survives a `pkill auditdeck`, and cleans up after it.
        command.arg0("sandbox-supervisor").arg(supervisor::STAGE).arg(channel.to_string());
        command.stdin(stdin).stdout(stdout).stderr(stderr).current_dir(Path::new("/"));
        command.envs(plan.canary.iter().map(|name| (name, "1")));
        // Only the command may take the PTY as its controlling terminal.
        process::in_new_session(&mut command, Attachment::Pipes);
        let supervisor = Some(command.spawn().during("start the sandbox's supervisor")?);
        drop(command);
        let running = Self {
            supervisor,
            stopper: Stopper(Arc::new(ours)),
            warnings: plan.view.warnings.clone(),
            logged_as: None,
        };
        ipc::send(&*running.stopper.0, plan).during("instruct the sandbox's supervisor")?;
        Ok(running)
    }

    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// What the scan of the mounts found for this launch.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Blocks until every process has ended and the files are out. Keep reading the output meanwhile.
    pub fn wait(mut self) -> Result<Outcome, Error> {
        let report = ipc::receive(&*self.stopper.0);
        if let Some(mut supervisor) = self.supervisor.take() {
            supervisor.wait().or_log("wait for the supervisor");
        }
        let outcome: Result<Outcome, Error> = report
            .unwrap_or_else(|_| Err(Error::Broken("the sandbox's supervisor ended without a report".into())));
        match (&self.logged_as, &outcome) {
            (Some(program), Ok(outcome @ Outcome { stopped, ended_by, .. })) => {
                let limit = ended_by.map(tracing::field::display);
                tracing::info!(program, status = outcome.exit_code(), stopped, limit, "launch ended");
            }
            (Some(program), Err(error)) => tracing::warn!(program, "launch failed: {error}"),
            (None, _) => {}
        }
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut supervisor) = self.supervisor.take() {
            self.stopper.stop();
            std::thread::spawn(move || supervisor.wait());
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// The limit that ended the command, or that it ran into before it failed.
    pub ended_by: Option<Control>,
    /// Every limit that something ran into, even if the command then succeeded.
    pub limits_reached: Vec<Control>,
    /// A [`Stopper`] ended it.
    pub stopped: bool,
    pub elapsed: Duration,
    pub promoted: Vec<Promoted>,
    pub refused: Vec<Refused>,
    /// `None` if `/src` was read-only, or its changes could not be listed.
    pub changes: Option<Changes>,
}

impl Outcome {
    /// The command's status, or 124 after a timeout.
    pub fn exit_code(&self) -> u8 {
        if self.ended_by == Some(Control::WallClock) { TIMEOUT_STATUS } else { self.status.code() }
    }
}
