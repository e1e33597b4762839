//! The security-audit skill in an agent's skills directory: fetching it at a commit, and telling whether it is
//! still what was installed. Nothing of it is ever run.

pub mod clone;
mod pin;
pub mod schema;
pub mod tree;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;

pub use self::pin::Pin;
use self::tree::Tree;
use crate::agent::Agent;
use crate::audit::run::source_ref::Commit;
use crate::base::text;

pub const NAME: &str = "security-audit";
pub const REPOSITORY: &str = "https://github.com/cloudflare/security-audit-skill";
/// The commit whose files and rules auditdeck was written against.
pub const KNOWN_COMMIT: &str = "c1c8a8c1471069fb0e188eeaff69b8e8db6564a8";

/// An agent's copy of the skill.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub agent: Agent,
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Absent,
    Pinned {
        commit: Commit,
    },
    Drifted {
        commit: Commit,
        files: Vec<Drift>,
    },
    /// Something is there that cannot be compared with a record. The reason is safe to show.
    Unknown {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Drift {
    /// Below the skill's directory, and untrusted.
    pub path: String,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Modified,
    Added,
    Missing,
}

/// Where the agent's copy is, or would go. One in a shared directory comes first, so that no second is installed.
fn directory(agent: Agent) -> Option<PathBuf> {
    let shared = agent.program().shared_skills().map(|skills| skills.join(NAME)).filter(|path| path.exists());
    std::path::absolute(shared.or(agent.program().directory().map(|own| own.join("skills").join(NAME)))?).ok()
}

pub fn status(agent: Agent) -> anyhow::Result<Status> {
    let path = directory(agent).context("there is no home directory")?;
    let state = || {
        let Some(tree) = Tree::read(&path)? else { return Ok(State::Absent) };
        let Pin { commit, files, .. } = Pin::load(&path)?.context("auditdeck did not install it")?;
        let present = tree.hashes();
        let names: BTreeSet<_> = files.keys().chain(tree.0.keys()).collect();
        let drift = |path: &String| {
            let change = match files.get(path) {
                None => Change::Added,
                Some(_) if !tree.0.contains_key(path) => Change::Missing,
                hash if hash != present.get(path) => Change::Modified,
                Some(_) => return None,
            };
            Some(Drift { path: path.clone(), change })
        };
        let files: Vec<_> = names.into_iter().filter_map(drift).collect();
        anyhow::Ok(if files.is_empty() { State::Pinned { commit } } else { State::Drifted { commit, files } })
    };
    let unknown = |error| State::Unknown { reason: text::one_line(&format!("{error:#}")).into_owned() };
    Ok(Status { agent, state: state().unwrap_or_else(unknown), path })
}

fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
