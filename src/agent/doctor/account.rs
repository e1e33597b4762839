//! What the user, and so the agent, may do to this machine.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::fs::Access;

use super::Outcome;
use crate::base::child;
use crate::base::log::LogError;
use crate::sandbox::find_program;

/// A member can start a container that has the whole machine mounted.
const ROOT_GROUPS: [&str; 2] = ["docker", "lxd"];
const SUDO_GROUPS: [&str; 3] = ["sudo", "wheel", "admin"];
const MAX_SYMLINKS: usize = 40;
const ID_TIMEOUT: Duration = Duration::from_secs(30);

/// The user's groups: those of this login, and those that the next login would have.
pub struct Groups {
    user: String,
    names: Vec<String>,
}

impl Groups {
    pub fn of_user() -> Option<Self> {
        let program = find_program("id", true, None)?;
        // For an id without a name it fails, and still prints the number.
        let ask = |arguments: &[&str]| {
            let output = child::run(Command::new(&program).args(arguments), b"", ID_TIMEOUT, 1 << 20)
                .or_log("run id")?
                .stdout;
            Some(String::from_utf8_lossy(&output).trim().to_owned())
        };
        let user = ask(&["-un"])?;
        let present = ask(&["-Gn"]).filter(|names| !names.is_empty())?;
        let all = format!("{present} {}", ask(&["-Gn", "--", &user])?);
        Some(Self { user, names: all.split_whitespace().map(str::to_owned).collect() })
    }

    fn among<'a>(&self, wanted: &[&'a str]) -> Vec<&'a str> {
        wanted.iter().copied().filter(|name| self.names.iter().any(|it| it == name)).collect()
    }
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn root(groups: Option<&Groups>) -> Outcome {
    if is_root() {
        return Outcome::fail(
            "this is root, so an agent started here can do anything to the machine",
            "Make a user for audits, give it your SSH key, and log in as that user:",
        )
        .run("sudo adduser --disabled-password audit");
    }
    let user = groups.map_or(rustix::process::geteuid().as_raw().to_string(), |it| it.user.clone());
    Outcome::pass(match groups.and_then(|groups| groups.among(&SUDO_GROUPS).first().copied()) {
        Some(group) => format!("user {user}; being in the {group} group, it must need a password for sudo"),
        None => format!("user {user}"),
    })
}

pub fn docker_group(groups: Option<&Groups>) -> Outcome {
    let Some(groups) = groups else {
        return Outcome::unevaluated("`id` did not list the groups", "Install coreutils.");
    };
    let (found, user) = (groups.among(&ROOT_GROUPS), &groups.user);
    if found.is_empty() {
        return Outcome::pass("not in the docker or lxd group");
    }
    let outcome = Outcome::fail(
        format!("{user} is in the {} group, which amounts to root", found.join(" and the ")),
        "Bubblewrap needs no group. Leave it, and log in again:",
    );
    let user = shell_words::quote(user);
    found.iter().fold(outcome, |outcome, group| outcome.run(format!("sudo gpasswd -d {user} {group}")))
}

/// The first file or directory through which this user could change what the absolute `path` leads to.
pub fn writable_part(path: &Path) -> Option<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let is_own = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.uid() == user);
    let is_writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
    let (mut here, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else {
            return (is_own(&here) || is_writable(&here)).then_some(here);
        };
        let mut after = components.as_path().to_owned();
        match component {
            Component::ParentDir => drop(here.pop()),
            Component::Normal(name) => {
                let next = here.join(name);
                // In a directory such as /tmp, only an entry's owner may replace it.
                let is_sticky = here.metadata().is_ok_and(|about| about.mode() & 0o1000 != 0);
                let is_guarded = is_sticky && next.symlink_metadata().is_ok() && !is_own(&next);
                if is_own(&here) || (is_writable(&here) && !is_guarded) {
                    return Some(if is_sticky && is_own(&next) { next } else { here });
                }
                match next.read_link().ok().filter(|_| links < MAX_SYMLINKS) {
                    Some(target) => (after, links) = (target.join(after), links + 1),
                    None => here = next,
                }
            }
            other => here.push(other),
        }
        rest = after;
    }
}
