//! Joins the two halves of `settle`, whose layers do not know each other: the contained agent, and the PoCs.

use anyhow::Result;

use crate::agent::contained::{Choices, Job, Leads, Plan, Settling};
use crate::audit::run::Run;
use crate::audit::run::locate::Finder;
use crate::base::{paths, text};
use crate::review::poc::{PocStore, Site};
use crate::review::repro::Subject;
use crate::review::session::Session;
use crate::review::settle::{self, Assignment, Outcome, Selection};
use crate::sandbox;
use crate::sandbox::trial::Cancel;

/// Blocks for seconds.
pub fn plan(session: &Session, run: &Run, selection: &Selection, choices: Choices) -> Result<Plan> {
    let decisions = session.decisions(run);
    let archive = session.archive(&decisions.repository)?;
    let target = Subject::target_of(run, &archive, session.chosen_target.as_deref())?;
    Plan::settle(choices, (&session.finder.root, &run.location.path, &target.root), |drafts, briefs| {
        let Assignment { leads, with_poc, request, briefs } =
            Assignment::new((run, &decisions, &target), selection, drafts, briefs)?;
        let others =
            if with_poc > 0 { format!(", and not the {with_poc} with a PoC") } else { String::new() };
        Ok(Leads {
            description: text::count(leads.len(), "lead") + &others,
            fingerprints: leads,
            request,
            briefs,
        })
    })
}

/// The supervisor calls it once the agent has ended.
pub fn judge(
    job: &Job,
    settling: &Settling,
    cancel: Cancel,
    report: &(dyn Fn(usize, usize) + Sync),
) -> Result<String> {
    let (session, run) = open(job, settling)?;
    let decisions = session.decisions(&run);
    let archive = session.archive(&decisions.repository)?;
    let site = Site {
        target: Subject::target_of(&run, &archive, Some(&job.target))?,
        run: Some(run.name().into()),
        store: Some(PocStore::of(&archive)),
        choices: sandbox::Choices::default(),
        accept_weaker_limits: job.allow_weaker_limits,
    };
    settle::judge((&run, &decisions.pocs, &site), &settling.drafts, &settling.leads, cancel, report)?;
    Ok(settle::in_brief(&settle::outcomes(&session.pocs(&run, &decisions), &settling.leads)))
}

pub fn outcomes(job: &Job, settling: &Settling) -> Result<Vec<Outcome>> {
    let (session, run) = open(job, settling)?;
    Ok(settle::outcomes(&session.decisions(&run).pocs, &settling.leads))
}

fn open(job: &Job, settling: &Settling) -> Result<(Session, Run)> {
    let finder = Finder::new(settling.root.clone(), None);
    let session = Session { finder, data: paths::data_dir(), chosen_target: Some(job.target.clone()) };
    let run = session.open(Some(&job.run))?;
    Ok((session, run))
}
