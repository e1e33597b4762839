//! A Unix socket that a container connects to.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use super::log::LogError;

/// What every system takes as a socket's address.
const MAX_ADDRESS_BYTES: usize = 100;

/// Removes the socket when it is dropped.
pub struct SocketFile(PathBuf);

/// Replaces a socket that is left at `path`. Any user may connect, so its directory has to keep others out.
pub fn listen(path: &Path) -> io::Result<(UnixListener, SocketFile)> {
    if path.symlink_metadata().is_ok_and(|it| it.file_type().is_socket()) {
        fs::remove_file(path)?;
    }
    let listener = match path.parent().zip(path.file_name()) {
        Some((directory, name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            let directory = File::open(directory)?;
            UnixListener::bind(Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))?
        }
        _ => UnixListener::bind(path)?,
    };
    let file = SocketFile(path.into());
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok((listener, file))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        fs::remove_file(&self.0).or_log("remove a socket");
    }
}
