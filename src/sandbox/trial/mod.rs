//! The trials of a proof of concept: setup, server, one step and observation, each time in fresh sandboxes.
//!
//! With a server, the step gets a second sandbox, from which only the server's port can be reached. This module
//! runs and records. It does not judge.

mod build;
mod cancel;
mod protocol;
mod report;
pub(super) mod runner;
mod session;
mod slot;
mod steps;
pub(super) mod workspace;

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use self::cancel::Cancel;
use self::protocol::{Order, Role};
pub use self::report::{Isolation, Phase, Report, Serve, Trial};
use self::session::{Ending, Gone, Session, Side};
use self::slot::Slot;
use self::workspace::Workspace;
use crate::base::text;
use crate::sandbox::error::{During, Error};
use crate::sandbox::launch::{Arrangement, Running, Sandbox};
use crate::sandbox::mounts::Mount;
use crate::sandbox::proof::{Freshness, prove};
use crate::sandbox::scratch::{archive, host_copy, input::InputDir};
use crate::sandbox::settings::Settings;
use crate::sandbox::types::{Additions, Attachment, Layering, Pipes, Streams, TARGET};

/// Where the PoC's folder is, on both sides.
const POC: &str = "/poc";

/// A server also gets no more than half of the time limit to open its port.
const PORT_TIMEOUT: Duration = Duration::from_secs(120);

/// The directories are copied, and may be removed once [`Trials::new`] has returned.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// Read-only at `/poc`.
    pub poc: PathBuf,
    /// Laid over the real and the blank target.
    pub overlay: Option<PathBuf>,
    /// The files that a patch has changed. They lie over the real target, beneath `overlay`.
    pub patched: Option<PathBuf>,
    /// The files that the patch has deleted, relative to `/src`.
    pub removed: Vec<PathBuf>,
}

/// Runs any number of one PoC's trials at once.
pub struct Trials {
    real: Stage,
    /// What `prepare` has stored, without the project's own build.
    dependencies: Additions,
    /// The sandbox whose `/src` is empty. It is proven when it is first needed.
    empty: OnceLock<Result<Sandbox, Error>>,
    overlay: Option<PathBuf>,
    removed: Vec<OsString>,
    cancel: Cancel,
    workspace: Workspace,
}

/// A sandbox, and what its launches get besides the source.
struct Stage {
    sandbox: Sandbox,
    additions: Additions,
    /// As in [`Arrangement::above`].
    above: Vec<PathBuf>,
}

impl Trials {
    /// `sandbox` must be writable and for pipes. Its services start in every trial.
    pub fn new(sandbox: Sandbox, files: Files, cancel: Cancel) -> Result<Self, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::Unavailable(
                "a trial runs auditdeck itself in the sandbox, so it needs Linux".into(),
            ));
        }
        if !sandbox.settings.writable {
            return Err(Error::Settings("a trial needs a writable /src".into()));
        }
        let workspace = Workspace::make()?;
        let copy = |dir: &Path, name: &str, inside: &str| {
            let (input, root) =
                (InputDir::list(dir, inside, sandbox.settings.limits.disk)?, workspace.path.join(name));
            host_copy::copy_input(&input, inside.as_ref(), &root)
                .during(&format!("copy {}", text::path(dir)))?;
            Ok::<_, Error>(root)
        };
        copy(&files.poc, "folder", POC)?;
        let overlay = files.overlay.as_deref().map(|dir| copy(dir, "overlay", TARGET)).transpose()?;
        let patched = files.patched.as_deref().map(|dir| copy(dir, "patched", TARGET)).transpose()?;
        let mut removed = Vec::new();
        for path in &files.removed {
            if path.as_os_str().is_empty()
                || !path.components().all(|part| matches!(part, Component::Normal(_)))
            {
                return Err(Error::Settings(format!(
                    "cannot remove {}: it is not in the target",
                    text::path(path)
                )));
            }
            let is_laid_over = |dir: &PathBuf| dir.join(path).symlink_metadata().is_ok();
            if !files.overlay.as_ref().is_some_and(is_laid_over) {
                removed.push(Path::new(TARGET).join(path).into());
            }
        }
        let above: Vec<_> = overlay.iter().cloned().chain(patched).collect();
        let prepared = &sandbox.settings.prepared;
        let additions = prepared.additions(&sandbox.target, !above.is_empty() || !removed.is_empty());
        let dependencies = prepared.additions(&sandbox.target, true);
        let real = Stage { sandbox, additions, above };
        let mut trials =
            Self { real, dependencies, empty: OnceLock::new(), overlay, removed, cancel, workspace };
        // The workspace's file system may not serve as a layer where the target's does.
        if trials.real.sandbox.layering == Layering::Overlay && trials.empty()?.layering == Layering::Copy {
            let settings = Settings { may_use_overlayfs: false, ..trials.real.sandbox.settings.clone() };
            trials.real.sandbox = trials.prove_like(&settings)?;
        }
        Ok(trials)
    }

    /// The user's consent to weaker limits carries over, for the same limits.
    fn prove_like(&self, settings: &Settings) -> Result<Sandbox, Error> {
        let proven = prove(settings, Attachment::Pipes, Freshness::CachedWithoutWarnings)?;
        let is_accepted = proven.proof().shortfalls().all(|it| self.real.sandbox.weaker.contains(&it.name));
        if is_accepted { proven.accept_weaker_limits() } else { proven.accept() }
    }

    fn empty(&self) -> Result<&Sandbox, Error> {
        let prove = || {
            let copy = Some(self.workspace.path.join(workspace::EMPTY));
            self.prove_like(&Settings { copy, ..self.real.sandbox.settings.clone() })
        };
        self.empty.get_or_init(prove).as_ref().map_err(Clone::clone)
    }

    /// An error means that the sandbox itself failed, or that the trials were cancelled.
    pub fn run(&self, trial: &Trial) -> Result<Report, Error> {
        let empty =
            |above| Ok(Stage { sandbox: self.empty()?.clone(), additions: self.dependencies.clone(), above });
        let blank = trial.is_blank.then(|| empty(self.overlay.iter().cloned().collect())).transpose()?;
        let step = trial.serve.as_ref().map(|_| empty(Vec::new())).transpose()?;
        let slot = Slot::take();
        let mut launches = vec![self.launch(blank.as_ref().unwrap_or(&self.real), true, slot.0)?];
        launches.extend(step.as_ref().map(|step| self.launch(step, false, slot.0 + 1)).transpose()?);

        let mut session = Session::new(launches, &self.cancel);
        let isolation = if step.is_some() { Isolation::Isolated } else { Isolation::NoServe };
        let mut report = Report { isolation, ..Report::default() };
        let port_timeout = PORT_TIMEOUT.min(self.real.sandbox.settings.limits.wall_clock.duration() / 2);
        let _: Result<(), Gone> = session.await_runners().and_then(|()| {
            if !trial.is_blank {
                session.tell(Side::Target, &Order::Remove(self.removed.clone()));
            }
            steps::run(&mut session, trial, port_timeout, &mut report)
        });
        let passed_memory = session.passed_memory;
        let Ending { mut phases, limit, failure } = self.finish(session)?;
        let [setup, serve, step, observe] =
            [Role::Setup, Role::Serve, Role::Step, Role::Observe].map(|it| phases.remove(&it));
        Ok(Report { setup, serve, step, observe, passed_memory, limit, failure, ..report })
    }

    fn launch(&self, stage: &Stage, has_services: bool, first_cpu: usize) -> Result<(Running, Pipes), Error> {
        self.require_not_cancelled()?;
        let (streams, pipes) = Streams::pipes().during("open the trial's streams")?;
        let own = |dir: PathBuf, inside: &str| Mount::of(&dir, inside.as_ref(), &[]);
        let arrangement = Arrangement {
            command: vec![Path::new(runner::DIR).join(runner::PROGRAM).into(), runner::STAGE.into()],
            additions: stage.additions.clone(),
            above: &stage.above,
            mounts: vec![
                own(archive::place_in(&self.workspace.path.join("folder"), POC.as_ref()), POC)?,
                own(self.workspace.path.join(workspace::RUNNER), runner::DIR)?,
            ],
            has_services,
            first_cpu,
        };
        Ok((stage.sandbox.launch_arranged(arrangement, streams)?, pipes))
    }

    fn finish(&self, session: Session) -> Result<Ending, Error> {
        let ending = session.finish();
        self.require_not_cancelled().and(ending)
    }

    fn require_not_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_cancelled() {
            Err(Error::Broken("the trials were cancelled".into()))
        } else {
            Ok(())
        }
    }
}
