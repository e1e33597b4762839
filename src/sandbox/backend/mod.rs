//! The backends that enforce the controls: bubblewrap, a container engine, or an outside wrapper.

#[cfg(target_os = "linux")]
pub mod bubblewrap;
mod container;
mod wrapper;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::sandbox::error::Error;
use crate::sandbox::host::process;
use crate::sandbox::mounts::HostView;
use crate::sandbox::scratch::archive::Inputs;
use crate::sandbox::scratch::promote::{Keep, Promotion};
use crate::sandbox::settings::Settings;
use crate::sandbox::types::{
    Attachment, BackendKind, Changes, Control, Environment, Limits, Status, Toolchain,
};

/// A backend that was found on this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backend {
    pub kind: BackendKind,
    pub program: PathBuf,
    pub toolchain: Toolchain,
    runtime: Option<String>,
    /// Directories that the image would have the engine make writable.
    volumes: Vec<PathBuf>,
    /// The image's name, which a wrapper gets too.
    pub image: String,
    under_policy: bool,
}

/// Everything about one launch.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub backend: Backend,
    pub view: HostView,
    pub command: Vec<OsString>,
    pub environment: Environment,
    pub attachment: Attachment,
    pub limits: Limits,
    pub grace: Duration,
    pub weaker: Vec<Control>,
    pub scratch_input: Option<PathBuf>,
    /// A directory whose files are laid over `/src`.
    pub overlay_input: Option<PathBuf>,
    /// Whether the outcome is to say what changed in `/src`.
    pub lists_changes: bool,
    /// Where the command has to be confined to CPUs, which of those allowed comes first. It wraps around.
    pub first_cpu: Option<usize>,
    pub keep: Option<Keep>,
    /// A variable that a probe has the launcher carry, to see whether it leaks.
    pub canary: Option<String>,
}

pub enum Event {
    Stop,
    /// Like `Stop`, after SIGTERM and the grace period.
    Terminate,
    /// `None` if the sandbox went away without giving the command's status.
    Ended(Option<Status>),
}

/// What is known of a launch once its processes have ended.
#[derive(Default)]
pub struct Findings {
    pub limits_reached: Vec<Control>,
    pub changes: Option<Changes>,
}

/// A sandbox that has been set up. Dropping it removes whatever is left of it.
pub trait Session {
    /// Starts the command, and sends [`Event::Ended`] when it ends.
    fn run(&mut self, plan: &Plan, events: Sender<Event>) -> Result<(), Error>;

    /// Sends SIGTERM to everything in the sandbox.
    fn terminate(&mut self);

    /// Ends every process and then promotes. `None` if the sandbox had gone away by itself.
    fn finish(&mut self, promotion: Option<&mut Promotion>) -> Option<Findings>;
}

impl Backend {
    pub fn find(settings: &Settings) -> Result<Self, Error> {
        let installed = |name: &str, advice: &str| {
            let program = process::find(name, settings.under_policy, settings.target.as_deref());
            program
                .ok_or_else(|| Error::Unavailable(format!("{} is not installed; {advice}", settings.backend)))
        };
        let program = match settings.backend {
            BackendKind::Bubblewrap if !cfg!(target_os = "linux") => return Err(needs_linux()),
            BackendKind::Bubblewrap => installed(
                "bwrap",
                "install it (`sudo apt-get install bubblewrap`), or use --backend docker or podman",
            )?,
            BackendKind::Docker => installed("docker", "install it, or choose another --backend")?,
            BackendKind::Podman => installed("podman", "install it, or choose another --backend")?,
            BackendKind::Wrapper => wrapper::program(settings)?,
        };
        let mut backend = Self {
            kind: settings.backend,
            toolchain: Toolchain::Host { extra: settings.toolchain.clone() },
            program,
            runtime: settings.runtime.clone(),
            volumes: Vec::new(),
            image: settings.image.clone(),
            under_policy: settings.under_policy,
        };
        match backend.kind {
            BackendKind::Bubblewrap => {}
            BackendKind::Wrapper => backend.toolchain = Toolchain::Wrapper { path: backend.program.clone() },
            BackendKind::Docker | BackendKind::Podman => {
                let (id, volumes) = container::inspect_image(&backend)?;
                let (name, extra) = (settings.image.clone(), settings.toolchain.clone());
                (backend.toolchain, backend.volumes) = (Toolchain::Image { name, id, extra }, volumes);
            }
        }
        Ok(backend)
    }

    pub fn open(&self, plan: &Plan, inputs: &Inputs) -> Result<Box<dyn Session>, Error> {
        Ok(match self.kind {
            #[cfg(target_os = "linux")]
            BackendKind::Bubblewrap => Box::new(bubblewrap::Bubblewrap::open(plan, inputs)?),
            #[cfg(not(target_os = "linux"))]
            BackendKind::Bubblewrap => return Err(needs_linux()),
            BackendKind::Docker | BackendKind::Podman => Box::new(container::Container::open(plan, inputs)?),
            BackendKind::Wrapper => Box::new(wrapper::Wrapper::default()),
        })
    }

    fn command(&self) -> std::process::Command {
        process::engine_command(&self.program, self.under_policy)
    }
}

fn needs_linux() -> Error {
    Error::Unavailable("bubblewrap needs Linux; use --backend docker or podman".into())
}

/// Reports a child's end without reaping it, so that its id stays ours to signal.
fn report_end(child: &std::process::Child, events: Sender<Event>) {
    use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

    let pid = Pid::from_child(child);
    std::thread::spawn(move || {
        let wait = || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let status = rustix::io::retry_on_intr(wait).ok().flatten().and_then(|status| {
            let signalled = status.terminating_signal().map(|signal| Status::Signalled(signal as u8));
            signalled.or(status.exit_status().map(|code| Status::Exited(code as u8)))
        });
        events.send(Event::Ended(status))
    });
}
