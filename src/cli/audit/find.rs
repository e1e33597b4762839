//! Which audit a `RUN` argument means. A run that its agent has not written to yet counts too.

use std::path::Path;

use anyhow::{Context, bail};

use crate::agent::contained::{Directory, Job};
use crate::base::text;
use crate::review::session::Session;

/// Without an argument: the latest audit of the current repository, else the latest of all.
pub fn audit(session: &Session, argument: Option<&Path>) -> anyhow::Result<Directory> {
    let all = Directory::all();
    let latest = |fits: &dyn Fn(&Job) -> bool| all.iter().rfind(|(_, job)| fits(job)).map(|it| it.0.clone());
    let Some(argument) = argument else {
        let here =
            session.chosen_target.as_deref().unwrap_or(".".as_ref()).canonicalize().unwrap_or_default();
        let root = session.finder.root.canonicalize().unwrap_or_default();
        let found = latest(&|job| here.starts_with(&job.target) || here.starts_with(&job.run));
        let found = found.or_else(|| latest(&|job| job.run.starts_with(&root))).or_else(|| latest(&|_| true));
        return found.context("no audit has been started here; `auditdeck audit TARGET` starts one");
    };
    for path in [argument, &session.finder.root.join(argument)].into_iter().flat_map(Path::canonicalize) {
        let is_named = |job: &Job| job.run.starts_with(&path) || job.target == path;
        if let Some(directory) = Directory::of_run(&path).or_else(|| latest(&is_named)) {
            return Ok(directory);
        }
    }
    let run = session.finder.require(Some(argument))?.path;
    match Directory::of_run(&run) {
        Some(directory) => Ok(directory),
        None => bail!("{}: `auditdeck audit` did not start this run", text::path(&run)),
    }
}
