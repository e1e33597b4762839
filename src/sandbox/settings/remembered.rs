//! The toolchains that the user accepted for a target in `sandbox prepare`, and what they add to its launches.
//!
//! The record holds only directories, and each is judged like a `--toolchain` at every launch.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::mount_check;
use super::policy::Policy;
use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::{paths, text};
use crate::sandbox::error::Error;
use crate::sandbox::types::Environment;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    target: PathBuf,
    directories: Vec<PathBuf>,
}

/// The record's directory and name.
fn place(target: &Path) -> Option<(PathBuf, String)> {
    let name = &text::sha256(target.as_os_str().as_encoded_bytes())[..16];
    Some((paths::data_dir()?.join("toolchains"), format!("{name}.json")))
}

pub fn load(target: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let Some((dir, name)) = place(target) else { return Ok(Vec::new()) };
    let read = || {
        let bytes = match OpenDirectory::open(&dir).and_then(|dir| dir.read(&name, MAX_BYTES)) {
            Err(ReadError::Missing) => return Ok(Vec::new()),
            other => other?,
        };
        let Record { format, directories, .. } = serde_json::from_str(&files::decode(bytes).text)?;
        ensure!(format == FORMAT, "its format is {format}, and this auditdeck reads {FORMAT}");
        ensure!(directories.iter().all(|dir| dir.is_absolute()), "a directory in it does not start with /");
        Ok(directories)
    };
    read().with_context(|| format!("cannot read {}", text::path(&dir.join(&name))))
}

/// Replaces the record. With no directories there is none.
pub fn store(target: &Path, directories: &[PathBuf]) -> anyhow::Result<()> {
    let (dir, name) = place(target).context("there is no home directory")?;
    let file = dir.join(name);
    let write = || {
        if directories.is_empty() {
            return match fs::remove_file(&file) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
                _ => anyhow::Ok(()),
            };
        }
        let record = Record { format: FORMAT, target: target.to_owned(), directories: directories.to_vec() };
        fs::create_dir_all(&dir)?;
        let mut temporary = tempfile::NamedTempFile::new_in(&dir)?;
        writeln!(temporary, "{}", serde_json::to_string_pretty(&record)?)?;
        temporary.persist(&file)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", text::path(&file)))
}

/// The toolchains of one launch.
#[derive(Default)]
pub struct Remembered {
    /// Canonical paths.
    pub directories: Vec<PathBuf>,
    libraries: Vec<PathBuf>,
}

impl Remembered {
    /// One that cannot be used stops the launch, which would otherwise run another version.
    pub fn of(target: &Path, offered: Option<Vec<PathBuf>>, policy: Option<&Policy>) -> Result<Self, Error> {
        let refusal = |cause: String| {
            let target = text::path(target);
            Error::Settings(format!(
                "a toolchain that is remembered for this target cannot be used: {}; to choose again, run \
                 `auditdeck sandbox prepare {}`",
                text::one_line(&cause),
                shell_words::quote(&target)
            ))
        };
        let given =
            offered.map_or_else(|| load(target), Ok).map_err(|error| refusal(format!("{error:#}")))?;
        let mut remembered = Self::default();
        for dir in given {
            if !dir.exists() {
                return Err(refusal(format!("{} is gone", text::path(&dir))));
            }
            let resolved = check(&dir, target).map_err(|error| refusal(error.to_string()))?;
            if let Some(policy) = policy {
                policy.admit_toolchain(&resolved).map_err(|error| refusal(error.to_string()))?;
            }
            // Python looks for its library by the path that it was installed at, and only the resolved one is mounted.
            if resolved != dir && resolved.join("lib/libpython3.so").exists() {
                remembered.libraries.push(resolved.join("lib"));
            }
            remembered.directories.push(resolved);
        }
        Ok(remembered)
    }

    /// Their programs come before the system's, and after any that the user has put before those.
    pub fn add_variables(&self, environment: &mut Environment) {
        let programs: Vec<_> = self.directories.iter().map(|dir| programs_dir(dir)).collect();
        for (name, added) in [("PATH", &programs), ("LD_LIBRARY_PATH", &self.libraries)] {
            if added.is_empty() {
                continue;
            }
            let mut dirs: Vec<_> = environment.get(name).iter().flat_map(env::split_paths).collect();
            let is_system =
                |dir: &PathBuf| ["/usr/local/bin", "/usr/bin", "/bin"].iter().any(|it| dir == Path::new(it));
            let at = dirs.iter().position(is_system).unwrap_or(dirs.len());
            dirs.splice(at..at, added.iter().cloned());
            environment.extend(env::join_paths(dirs).map(|value| (name.to_owned(), value)));
        }
    }
}

/// The canonical path of a directory that may serve `target` as a toolchain.
pub fn check(dir: &Path, target: &Path) -> Result<PathBuf, Error> {
    let resolved = mount_check::check_toolchain(dir)?;
    if resolved.starts_with(target) || target.starts_with(&resolved) {
        return Err(mount_check::refusal(&resolved, "it lies in the target, or holds it"));
    }
    if env::join_paths([&resolved]).is_err() {
        return Err(mount_check::refusal(&resolved, "a path with a colon cannot be on PATH"));
    }
    Ok(resolved)
}

/// A tool that is a single file has no `bin`.
pub fn programs_dir(toolchain: &Path) -> PathBuf {
    Some(toolchain.join("bin")).filter(|bin| bin.is_dir()).unwrap_or_else(|| toolchain.to_owned())
}
