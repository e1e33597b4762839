//! Plans, starts, stops and follows the contained agent. All of it blocks, so it runs on other threads.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use super::worker::Worker;
use super::{Deck, Message, Outbox};
use crate::agent::contained::{Choices, Directory, Plan, Status, TaskKind, Wishes};
use crate::agent::gateway::Caps;
use crate::audit::run::Run;
use crate::audit::run::metadata::Profile;
use crate::base::log::LogError;
use crate::base::outline::Outline;
use crate::base::paths;
use crate::deck::app::agent::{Offer, Wish};
use crate::deck::app::event::Event;
use crate::deck::settle;
use crate::review::prior;
use crate::review::session::Session;

/// The plan that the user is asked about.
pub type Planned = Arc<Mutex<Option<Plan>>>;

/// Each request reads the status of the agent on the run at that path.
pub fn follow(outbox: &Outbox) -> Worker<PathBuf> {
    let mut sent: Option<(PathBuf, Option<Arc<Status>>)> = None;
    Worker::start(outbox, move |run: PathBuf| {
        let status =
            Directory::current(&run).map(|it| it.status()).transpose().or_log("read an agent's status")?;
        let news = (run, status.map(Arc::new));
        let is_known = sent.replace(news.clone()).map_or(news.1.is_none(), |before| before == news);
        (!is_known).then_some(Event::AgentStatus(news.0, news.1))
    })
}

/// The agent is chosen as it last was for this target, since the deck has no flags for that.
fn last_choices(target: &Path) -> Choices {
    let last = Directory::all().into_iter().rfind(|(_, job)| job.target == target);
    last.map(|(_, job)| job.choices()).unwrap_or_default()
}

fn plan(session: &Session, open: &Run, wish: Wish) -> Result<Plan> {
    // The supervisor outlives the deck, and uses the user's own data directory.
    ensure!(session.data == paths::data_dir(), "the demo starts no agent, since its files are temporary");
    let plan = match wish {
        Wish::Settle(selection) => {
            settle::plan(session, open, &selection, last_choices(&session.target(open)?.root))?
        }
        Wish::Audit(location) => {
            let session =
                if location == open.location { session.clone() } else { session.without_chosen_target() };
            let target = session.target(&Run::load(&location))?.root.canonicalize()?;
            let earlier = prior::earlier_runs(&session, &target);
            Plan::audit(Wishes {
                root: session.finder.root.clone(),
                choices: last_choices(&target),
                profile: Profile::Standard,
                scope: Vec::new(),
                budget: None,
                follow_up: prior::follow_up(&session, &target, &earlier, &[])?.map(|it| it.content),
                earlier,
                target,
            })?
        }
    };
    let command = plan.job.task.kind();
    ensure!(
        !plan.job.lacks_login(),
        "the agent has to sign in first: run `auditdeck {command} --subscription`"
    );
    Ok(plan)
}

fn offer(plan: &Plan) -> Offer {
    let mut summary = Outline::default();
    plan.warnings.iter().for_each(|warning| summary.warning(warning.as_str()));
    let lines = plan.summary().into_iter().filter(|(label, _)| *label != "Cap");
    lines.for_each(|(label, line)| summary.field(label, line));
    Offer { task: plan.job.task.kind(), summary, caps: plan.job.caps }
}

fn finished(result: Result<Status>) -> Message {
    Message::AgentAnswered(
        result.map(|status| format!("{}: {}; {}", status.task, status.summary(), status.spending())),
    )
}

impl Deck {
    pub(super) fn plan_agent(&self, wish: Wish) {
        let (snapshot, planned) = (self.snapshot(), Arc::clone(&self.planned_agent));
        let task = if matches!(wish, Wish::Audit(_)) { TaskKind::Audit } else { TaskKind::Settle };
        self.outbox.spawn(move || {
            let plan = plan(&snapshot.session, &snapshot.run, wish);
            let keep = |plan| offer(planned.lock().unwrap_or_else(PoisonError::into_inner).insert(plan));
            Event::AgentPlanned(task, plan.map(keep))
        });
    }

    /// A new audit's run is opened.
    pub(super) fn start_agent(&self, caps: Caps) {
        let Some(mut plan) = self.planned_agent.lock().unwrap_or_else(PoisonError::into_inner).take() else {
            return;
        };
        let (snapshot, outbox) = (self.snapshot(), self.outbox.clone());
        plan.job.caps = caps;
        self.outbox.spawn(move || {
            let started =
                plan.create().and_then(|it| it.resume(caps).inspect_err(|_| it.discard_if_unused()));
            if let Ok(Status { task: TaskKind::Audit, run, .. }) = &started {
                let location = snapshot.session.finder.location(run);
                outbox.send(super::effects::open_run(snapshot.session, &snapshot.run, &location));
            }
            finished(started)
        });
    }

    pub(super) fn order_agent(
        &self,
        task: TaskKind,
        order: impl FnOnce(&Directory) -> Result<Status> + Send + 'static,
    ) {
        let run = self.app.open.run.location.path.clone();
        self.outbox.spawn(move || {
            finished(
                Directory::of_run(&run, task).context("the agent's files are gone").and_then(|it| order(&it)),
            )
        });
    }
}
