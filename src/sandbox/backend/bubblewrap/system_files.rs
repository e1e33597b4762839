//! What the sandbox gets below `/etc` and `/var`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use crate::sandbox::host::process;

/// What toolchains read below `/etc`. The rest of it describes the host, and holds its secrets.
const SYSTEM_SETTINGS: &[&str] = &[
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/terminfo",
];

/// Debian keeps a part of each of these languages in `/etc`, under a name that has its version.
const VERSIONED_SETTINGS: &[&str] = &["java-", "python3."];

const GENERATED_FILES: [(&str, &str); 3] = [
    ("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/scratch:/bin/sh\n"),
    ("/etc/group", "root:x:0:\nnogroup:x:65534:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
];

pub fn add(command: &mut Command) -> io::Result<()> {
    let is_versioned = |name: &str| VERSIONED_SETTINGS.iter().any(|prefix| name.starts_with(prefix));
    let versioned =
        fs::read_dir("/etc")?.flatten().filter(|it| it.file_name().to_str().is_some_and(is_versioned));
    for path in SYSTEM_SETTINGS.iter().map(PathBuf::from).chain(versioned.map(|entry| entry.path())) {
        if path.exists() {
            command.arg("--ro-bind").arg(&path).arg(&path);
        }
    }
    for (path, content) in GENERATED_FILES {
        let (reader, mut writer) = io::pipe()?;
        writer.write_all(content.as_bytes())?;
        let descriptor = process::pass_descriptor(command, reader).to_string();
        command.args(["--perms", "0444", "--file", &descriptor, path]);
    }
    Ok(())
}
