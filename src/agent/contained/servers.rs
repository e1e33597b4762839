//! What serves an agent from outside its container: the gateway, the broker and the proxy.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::directory::{Directory, prices};
use super::job::{Credential, Job, Task};
use super::layout;
use crate::agent::broker::{self, Broker};
use crate::agent::gateway::{self, ApiKey, Gateway, Upstream};
use crate::base::socket::{self, SocketFile};
use crate::sandbox::network::proxy::{Failure, Proxy};
use crate::sandbox::{self, Attachment, ContainerProof, Freshness};

/// They all end when this is dropped.
pub struct Servers {
    pub gateway: Option<Gateway>,
    _broker: Broker,
    _proxy: (Proxy, SocketFile),
}

impl Servers {
    /// There is a gateway if there is a key.
    pub fn start(
        job: &Job,
        directory: &Directory,
        key: Option<ApiKey>,
        on_event: impl Fn(gateway::Event) + Send + Sync + 'static,
        on_failure: impl Fn(Failure) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let gate = directory.gate();
        let gateway = key.map(|key| gateway::Config {
            agent: job.agent,
            upstream: job.upstream.clone().unwrap_or_else(|| Upstream::of_maker(job.agent)),
            key,
            caps: job.caps,
            prices: prices(),
            meter: directory.meter(),
            socket: gate.join(layout::GATEWAY_SOCKET),
        });
        let gateway = gateway.map(|config| Gateway::start(config, on_event)).transpose()?;
        let broker = Broker::start(broker::Config {
            target: job.target.clone(),
            writable: job.writable().to_owned(),
            socket: gate.join(layout::BROKER_SOCKET),
            staging: directory.path().join("staging"),
            pocs_of: matches!(job.task, Task::Settle(_)).then(|| job.run.clone()),
            allow_weaker_limits: job.allow_weaker_limits,
        })?;
        let (listener, socket) =
            socket::listen(&gate.join(layout::PROXY_SOCKET)).context("cannot start the proxy")?;
        Ok(Self {
            gateway,
            _broker: broker,
            _proxy: (Proxy::start(listener, job.rules()?, on_failure)?, socket),
        })
    }

    pub fn prove(
        &self,
        job: &Job,
        directory: &Directory,
        attachment: Attachment,
    ) -> anyhow::Result<ContainerProof> {
        let container = layout::container(job, &directory.home(), &directory.gate(), attachment)?;
        Ok(container.prove(&job.sandbox_settings()?)?)
    }
}

/// Probes the container that `job` would get, with temporary directories in place of those that it would write.
pub fn check(job: &Job) -> anyhow::Result<ContainerProof> {
    let temporary = tempfile::TempDir::with_prefix("auditdeck-check-").context("cannot make a directory")?;
    let top = temporary.path().canonicalize()?;
    let mut job = job.clone();
    let writable = match &mut job.task {
        Task::Audit => &mut job.run,
        Task::Settle(settling) => &mut settling.drafts,
    };
    *writable = open_directory(&top, "output")?;
    if job.target == Path::new("") {
        job.target = open_directory(&top, "target")?;
    }
    let directory = Directory::create(top.join("audit"), &job)?;
    // As for the sandbox's own probes, weaker limits need no consent: no code of the target runs.
    let proven =
        sandbox::prove(&job.sandbox_settings()?, Attachment::Pipes, Freshness::CachedWithoutWarnings)?;
    let is_withheld = matches!(proven.accept(), Err(sandbox::Error::NeedsConsent(_)));
    let served = Job { allow_weaker_limits: job.allow_weaker_limits || is_withheld, ..job.clone() };
    let key = (job.credential == Credential::Outside).then(ApiKey::placeholder);
    Servers::start(&served, &directory, key, drop, drop)?.prove(&job, &directory, Attachment::Pipes)
}

fn open_directory(parent: &Path, name: &str) -> std::io::Result<PathBuf> {
    let path = parent.join(name);
    fs::create_dir(&path)?;
    fs::set_permissions(&path, Permissions::from_mode(0o755)).map(|()| path)
}
