//! Which leads an agent is to settle, and the texts that ask for it.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::audit::run::Run;
use crate::audit::run::findings::Finding;
use crate::audit::source::Target;
use crate::base::text::{self, UntrustedText};
use crate::review::filter::{self, Filter};
use crate::review::outline::{self, Payloads};
use crate::review::poc::{self, StoredPocs, Verdict};
use crate::review::standing::{Standing, Suggestion};
use crate::review::triage::Decisions;

const MAX_LEADS: usize = 500;

/// No selection takes a record that is fixed, accepted or dismissed.
#[derive(Clone, Debug)]
pub enum Selection {
    OpenLeads,
    LeadsMatching(Filter),
    Records(Vec<UntrustedText>),
}

pub struct Assignment {
    /// In the suggested order, so that a cap cuts off the least promising.
    pub leads: Vec<UntrustedText>,
    /// How many were left out because they have a PoC.
    pub with_poc: usize,
    pub request: String,
    /// Each brief's file name and text.
    pub briefs: Vec<(String, String)>,
}

/// Only an agent's own draft that settled nothing is ever replaced.
pub(super) fn may_take_draft(pocs: &StoredPocs, record: &UntrustedText) -> bool {
    let verdict = pocs.states.get(record).and_then(|it| it.current_verdict()).map(|it| it.verdict);
    let is_unclear = matches!(verdict, None | Some(Verdict::Invalid | Verdict::Inconclusive));
    !pocs.has_poc(record) || (is_unclear && pocs.is_agents_draft(record))
}

impl Assignment {
    /// `drafts` and `briefs` are directories as the agent sees them.
    pub fn new(
        (run, decisions, target): (&Run, &Decisions, &Target),
        selection: &Selection,
        drafts: &Path,
        briefs: &Path,
    ) -> Result<Self> {
        if let Some(why) = &decisions.unavailable {
            bail!("it is unknown which leads are open: {why}");
        }
        let is_selected = |record: &&Finding| {
            let standing = decisions.assess(record).standing;
            let is_unresolved = standing.is_some_and(|it| it <= Standing::Open);
            match selection {
                Selection::OpenLeads => record.is_lead() && standing == Some(Standing::Open),
                Selection::LeadsMatching(filter) => {
                    let values = |field| filter::record_values(record, run, decisions, field);
                    record.is_lead() && is_unresolved && filter.matches(values)
                }
                Selection::Records(chosen) => is_unresolved && chosen.contains(&record.fingerprint),
            }
        };
        let selected = run.records().iter().filter(is_selected);
        let (mut records, with_poc): (Vec<_>, Vec<_>) =
            selected.partition(|record| may_take_draft(&decisions.pocs, &record.fingerprint));
        if records.is_empty() {
            bail!("nothing to settle: {}", why_none(run, selection, with_poc.len()));
        }
        ensure!(
            records.len() <= MAX_LEADS,
            "more than {MAX_LEADS} leads cannot be settled at once; filter them"
        );
        records.sort_by_cached_key(|record| Suggestion::of(&decisions.assess(record)).rank());

        let brief = |record: &&Finding| {
            let described = outline::record(record, decisions, Payloads::Shown);
            let name = poc::folder_name(&record.fingerprint) + ".md";
            Ok((name, poc::brief(run, record, &described, target, drafts)?))
        };
        let texts: Vec<_> = records.iter().map(brief).collect::<Result<_>>()?;
        // The names are ours. A fingerprint is the audit's, and stays inside its brief.
        let item = |(file, _): &(String, _)| {
            format!("- {}: `{}`\n", file.trim_end_matches(".md"), text::path(&briefs.join(file)))
        };
        Ok(Self {
            leads: records.iter().map(|record| record.fingerprint.clone()).collect(),
            with_poc: with_poc.len(),
            request: include_str!("request.md")
                .replace("@LEADS@\n", &String::from_iter(texts.iter().map(item))),
            briefs: texts,
        })
    }
}

fn why_none(run: &Run, selection: &Selection, with_poc: usize) -> String {
    match selection {
        _ if with_poc > 0 => "each of these leads has a PoC already".into(),
        Selection::OpenLeads => format!("{} has no open lead", run.name()),
        Selection::LeadsMatching(_) => "no unresolved lead matches the filter".into(),
        Selection::Records(_) => "these records are resolved, or not of this run".into(),
    }
}
