//! Which job a `RUN` argument means. A run that its agent has not written to yet counts too.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::agent::contained::{Directory, Job, State, TaskKind};
use crate::base::text;
use crate::review::session::Session;

pub fn audit(
    session: &Session,
    argument: Option<&Path>,
    task: Option<TaskKind>,
) -> anyhow::Result<Directory> {
    let run = run(session, argument, task)?;
    let directory = task.map_or_else(|| Directory::current(&run), |task| Directory::of_run(&run, task));
    let command = task.unwrap_or(TaskKind::Audit);
    directory
        .with_context(|| format!("{}: `auditdeck {command}` did not start on this run", text::path(&run)))
}

/// After a complete `settle`, only the audit is left to resume.
pub fn resumable(may_differ: bool, found: Directory) -> Directory {
    let status = found.status().ok().filter(|status| may_differ && status.state == State::Complete);
    status.and_then(|status| Directory::of_run(&status.run, TaskKind::Audit)).unwrap_or(found)
}

/// Without an argument: that of the latest job in the current repository, else of the latest of all.
fn run(session: &Session, argument: Option<&Path>, task: Option<TaskKind>) -> anyhow::Result<PathBuf> {
    let all = Directory::all();
    let jobs =
        || all.iter().map(|(_, job)| job).filter(|job| task.is_none_or(|task| task == job.task.kind()));
    let latest = |fits: &dyn Fn(&Job) -> bool| jobs().rfind(|job| fits(job)).map(|job| job.run.clone());
    let Some(argument) = argument else {
        let here =
            session.chosen_target.as_deref().unwrap_or(".".as_ref()).canonicalize().unwrap_or_default();
        let root = session.finder.root.canonicalize().unwrap_or_default();
        let found = latest(&|job| here.starts_with(&job.target) || here.starts_with(&job.run));
        let found = found.or_else(|| latest(&|job| job.run.starts_with(&root))).or_else(|| latest(&|_| true));
        return found.context("no audit has been started here; `auditdeck audit TARGET` starts one");
    };
    for path in [argument, &session.finder.root.join(argument)].into_iter().flat_map(Path::canonicalize) {
        // A job whose file is damaged is found too, so that the error names it.
        let itself = Directory::current(&path).map(|_| path.clone());
        if let Some(run) = itself.or_else(|| latest(&|job| job.run.starts_with(&path) || job.target == path))
        {
            return Ok(run);
        }
    }
    Ok(session.finder.require(Some(argument))?.path)
}
