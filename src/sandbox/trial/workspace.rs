//! The temporary directory of one PoC's trials. A process of its own removes it, even if auditdeck is killed.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::runner;
use crate::base::log::LogError;
use crate::sandbox::error::{During, Error};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::types::Attachment;

pub const STAGE: &str = "__sandbox-workspace";

/// Its directories that everyone may read: one with this binary, and one with nothing.
pub const RUNNER: &str = "runner";
pub const EMPTY: &str = "empty";

pub struct Workspace {
    pub path: PathBuf,
    keeper: Child,
    channel: UnixStream,
}

impl Workspace {
    pub fn make() -> Result<Self, Error> {
        const STEP: &str = "make a temporary directory";
        let (channel, theirs) = UnixStream::pair().during(STEP)?;
        let mut command = Command::new(process::own_binary().during(STEP)?);
        let theirs = process::pass_descriptor(&mut command, theirs);
        // Under another name it survives a `pkill auditdeck`.
        command.arg0("sandbox-workspace").arg(STAGE).arg(theirs.to_string());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        process::in_new_session(&mut command, Attachment::Pipes);
        let mut workspace = Self { path: PathBuf::new(), keeper: command.spawn().during(STEP)?, channel };
        drop(command);
        workspace.path = ipc::receive::<Result<_, Error>>(&workspace.channel).during(STEP)??;
        Ok(workspace)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(Shutdown::Both);
        self.keeper.wait().or_log("remove the directory of the trials");
    }
}

pub fn main() -> Result<(), Error> {
    let mut channel = process::inherited_channel()?;
    let made = make().during("make a temporary directory");
    let _ = ipc::send(&channel, &made.as_ref().map(|(_, path)| path));
    let _ = channel.read(&mut [0]);
    made?.0.close().during("remove a temporary directory")
}

/// Also gives its canonical path.
fn make() -> io::Result<(tempfile::TempDir, PathBuf)> {
    let dir = tempfile::Builder::new()
        .prefix("auditdeck-trials-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let share = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o755));
    for path in [RUNNER, EMPTY].map(|name| dir.path().join(name)) {
        fs::create_dir(&path).and_then(|()| share(&path))?;
    }
    let program = dir.path().join(RUNNER).join(runner::PROGRAM);
    fs::copy(process::own_binary()?, &program).and_then(|_| share(&program))?;
    let path = dir.path().canonicalize()?;
    Ok((dir, path))
}
