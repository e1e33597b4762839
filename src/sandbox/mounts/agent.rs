//! What a coding agent's container has of the host. Unlike in a sandbox, the target keeps its own path.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{HostView, Mount};
use crate::sandbox::error::Error;
use crate::sandbox::host::mountinfo;
use crate::sandbox::network::routes::Endpoint;
use crate::sandbox::settings::{Settings, mount_check};
use crate::sandbox::types::{Layering, NOBODY, Placed};

/// Everything in the container besides the target and the host's `/usr`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// Read-only directories that others wrote, so their sockets are masked like the target's.
    pub readable: Vec<Placed>,
    /// Read-only files and directories that are shown as they are: programs, and auditdeck's own sockets.
    pub trusted: Vec<Placed>,
    pub writable: Vec<Placed>,
    /// Short read-only files that exist only inside, each with its content.
    pub files: Vec<(PathBuf, String)>,
    /// `audit-sandbox`: a symlink, and the path inside of auditdeck's binary.
    pub wrapper: (PathBuf, PathBuf),
    /// `None` if the agent holds its own credential.
    pub gateway: Option<Bridge>,
    pub proxy: Bridge,
    /// The endpoints that the proxy may reach although they are private.
    pub private: Vec<Endpoint>,
}

/// A port on the container's loopback, and the path inside of the socket that it leads to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bridge {
    pub port: u16,
    pub socket: PathBuf,
}

/// Lets the container's user write a file or directory of ours. Under root that is another user.
pub fn give_to_agent(path: &Path) -> io::Result<()> {
    let owner = rustix::process::geteuid().is_root().then_some(NOBODY);
    std::os::unix::fs::lchown(path, owner, owner)
}

impl HostView {
    pub fn of_agent(target: &Path, settings: &Settings, layout: &Layout) -> Result<Self, Error> {
        let mut view = Self { agent: Some(layout.clone()), ..Self::empty(settings, Layering::Copy) };
        view.space.scratch = settings.limits.disk.0;
        let mounted = mountinfo::own();
        let mount = |source: &Path, inside: &Path| {
            if !source.canonicalize().is_ok_and(|resolved| resolved == source) {
                return Err(mount_check::refusal(source, "it has been removed, or has become a symlink"));
            }
            Ok(Mount { is_prepared: source != target, ..Mount::of(source, inside, &mounted)? })
        };
        view.add(mount(target, target)?, &[])?;
        for Placed { source, inside } in &layout.readable {
            view.add(mount(source, inside)?, &[])?;
        }
        for Placed { source, inside } in layout.trusted.iter().chain(&layout.writable) {
            view.mounts.push(mount(source, inside)?);
        }
        view.warnings.sort_by_key(|warning| warning.kind);
        Ok(view)
    }

    pub fn is_bound_writable(&self, inside: &Path) -> bool {
        self.agent.iter().flat_map(|layout| &layout.writable).any(|dir| dir.inside == inside)
    }
}
