//! What the sandbox gets below `/etc`, `/run` and `/var`.
//!
//! The host's `/etc` describes the host and holds its secrets, so only listed files are shown. Where a
//! program needs a file that can hold a secret, the sandbox gets one that is written here.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::host::process;

/// What toolchains read. Maven's `settings.xml` and Ruby's `gemrc` can hold passwords, and neither is needed.
const SYSTEM_SETTINGS: &[&str] = &[
    "/etc/alternatives",
    "/etc/debian_version",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/maven/logging",
    "/etc/maven/m2.conf",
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

/// Where an administrator puts the passwords for Java's remote management, in a `java-` directory.
const JAVA_PASSWORDS: &str = "management/jmxremote.password";

const GENERATED_FILES: &[(&str, &str)] = &[
    ("/etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/scratch:/bin/sh\n"),
    ("/etc/group", "root:x:0:\nnogroup:x:65534:\n"),
    ("/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"),
    ("/etc/timezone", "Etc/UTC\n"),
    // Debian's launcher fails if this directory is empty, and the host's holds API keys. Chromium's own
    // sandbox needs a user namespace, which ours denies.
    ("/etc/chromium.d/sandbox", "CHROMIUM_FLAGS=\"$CHROMIUM_FLAGS --no-sandbox\"\n"),
];

/// The links are relative, so that they also lead to the right place while bwrap builds the root.
pub const LINKS: &[(&str, &str)] = &[
    ("/etc/localtime", "../usr/share/zoneinfo/Etc/UTC"),
    ("/run/postgresql", "../scratch"),
    ("/var/run", "../run"),
    ("/var/tmp", "../scratch"),
];

/// As in Debian's `php.ini` for the command line. PHP's own default of 128 MiB is too little for Composer.
const PHP_SETTINGS: &str = "memory_limit=-1\nshort_open_tag=Off\n";

/// A generated file must fit into a pipe, whose smallest size this is.
const MAX_GENERATED_BYTES: usize = 4096;

/// `own` are more files to generate, which replace any with the same path.
pub fn add(command: &mut Command, own: &[(PathBuf, String)]) -> io::Result<()> {
    let is_versioned = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        VERSIONED_SETTINGS.iter().any(|prefix| name.starts_with(prefix))
    };
    let versioned: Vec<_> = entries("/etc".as_ref()).into_iter().filter(is_versioned).collect();
    for path in SYSTEM_SETTINGS.iter().map(Path::new).chain(versioned.iter().map(AsRef::as_ref)) {
        if path.exists() {
            command.arg("--ro-bind").arg(path).arg(path);
        }
    }
    for passwords in versioned.iter().map(|dir| dir.join(JAVA_PASSWORDS)) {
        if passwords.symlink_metadata().is_ok_and(|it| it.is_file()) {
            command.args(["--ro-bind", "/dev/null"]).arg(passwords);
        }
    }
    let usual = GENERATED_FILES.iter().map(|(path, content)| (Path::new(path), *content));
    let own = own.iter().map(|(path, content)| (path.as_path(), content.as_str()));
    for (path, content) in usual.chain(own).collect::<BTreeMap<_, _>>() {
        generate(command, path, content)?;
    }
    for version in entries("/etc/php".as_ref()) {
        let dir = version.join("cli/conf.d");
        generate(command, &dir.join("sandbox.ini"), &php_settings(&dir))?;
    }
    Ok(())
}

fn generate(command: &mut Command, path: &Path, content: &str) -> io::Result<()> {
    if content.len() > MAX_GENERATED_BYTES {
        return Err(io::Error::other(format!("{} would be too long", path.display())));
    }
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(content.as_bytes())?;
    let descriptor = process::pass_descriptor(command, reader).to_string();
    command.args(["--perms", "0444", "--file", &descriptor]).arg(path);
    Ok(())
}

/// Of PHP's files in `dir`, only the lines that load an extension. Others can hold a password or a licence key.
fn php_settings(dir: &Path) -> String {
    let files = entries(dir).into_iter().filter(|path| path.extension().is_some_and(|it| it == "ini"));
    let mut settings = PHP_SETTINGS.to_owned();
    for content in files.filter_map(|path| fs::read_to_string(path).ok()) {
        for (key, value) in content.lines().filter_map(|line| line.split_once('=')) {
            let (key, value) = (key.trim(), value.split(';').next().unwrap_or_default().trim());
            let line = format!("{key}={value}\n");
            if ["extension", "zend_extension"].contains(&key)
                && settings.len() + line.len() <= MAX_GENERATED_BYTES
            {
                settings += &line;
            }
        }
    }
    settings
}

/// In order of their names. A directory that cannot be listed has none.
fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}
