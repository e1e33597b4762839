//! `runs`, `leads` and `show`.

use std::time::SystemTime;

use serde::Serialize;

use super::{RunArgument, decisions_or_warn, output};
use crate::audit::run::Run;
use crate::audit::run::blocker::{Blocker, BlockerKind};
use crate::audit::run::catalogue::{Catalogue, Listing};
use crate::audit::run::findings::{Finding, Plan, Severity, VerdictKind};
use crate::audit::run::layout::FINDINGS;
use crate::audit::run::ledger::UnitStatus;
use crate::audit::run::status::{Identity, PhaseStatus, UnitCounts};
use crate::base::text::{self, UntrustedText};
use crate::review::export::json::{PocReceiptJson, RecordJson};
use crate::review::filter::{self, Filter};
use crate::review::outline::{self, Payloads};
use crate::review::session::{Session, find_fingerprint, find_record};
use crate::review::standing::{Standing, Suggestion};
use crate::review::triage::entry::State;
use crate::review::triage::{Decisions, Settler};

#[derive(clap::Args)]
pub struct Runs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Leads {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Only the leads that match, as with / in the deck: 'kind:sandbox decision:open'
    #[arg(long, value_parser = super::filter, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// The order of the leads
    #[arg(long, value_name = "ORDER", ignore_case = true, default_value = "fingerprint")]
    sort: Order,
    #[command(flatten)]
    run: RunArgument,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    Fingerprint,
    /// A guess at what to read first, with its reasons. It is no severity
    Suggested,
}

#[derive(clap::Args)]
pub struct Show {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The record's fingerprint, or a candidate's
    fingerprint: String,
    #[command(flatten)]
    run: RunArgument,
}

pub fn runs(session: &Session, arguments: &Runs) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Entry<'a> {
        #[serde(flatten)]
        run: &'a Identity,
        phase: &'a PhaseStatus,
        units: &'a Option<UnitCounts>,
        findings: &'a Option<std::collections::BTreeMap<VerdictKind, usize>>,
        last_change: Option<jiff::Timestamp>,
    }
    #[derive(Serialize)]
    struct Body<'a> {
        runs: Vec<Entry<'a>>,
    }
    let listings = Catalogue::default().list(&session.finder, None);
    if arguments.json {
        let entries = listings.iter().map(|Listing { status, last_change, .. }| {
            let last_change = last_change.and_then(|time| time.try_into().ok());
            Entry {
                run: &status.run,
                phase: &status.phase,
                units: &status.units,
                findings: &status.findings,
                last_change,
            }
        });
        return Ok(output::json(&Body { runs: entries.collect() })?);
    }
    if listings.is_empty() {
        output::notice(format_args!(
            "no run under {} or in this repository",
            text::path(&session.finder.root)
        ));
        return Ok(());
    }
    let head = ["RUN", "STATE", "PHASE", "REVIEWED", "CONFIRMED", "LEADS", "CHANGED"].map(String::from);
    Ok(output::table(&[head].into_iter().chain(listings.iter().map(run_row)).collect::<Vec<_>>())?)
}

fn run_row(listing: &Listing) -> [String; 7] {
    let status = &listing.status;
    let or_unknown = |value: Option<String>| value.unwrap_or("?".into());
    let verdicts =
        |kind| or_unknown(status.findings.as_ref().and_then(|all| all.get(&kind)).map(ToString::to_string));
    let reviewed = |units: &UnitCounts| {
        format!("{}/{}", units.count(UnitStatus::is_reviewed), units.count(UnitStatus::is_in_scope))
    };
    let age = |time| format!("{} ago", text::age(SystemTime::now().duration_since(time).unwrap_or_default()));
    [
        format!("{}/{}", status.run.repo, listing.directory_name),
        listing.state_label.clone(),
        status.phase.name.to_string(),
        or_unknown(status.units.as_ref().map(reviewed)),
        verdicts(VerdictKind::Confirmed),
        verdicts(VerdictKind::NeedsValidation),
        or_unknown(listing.last_change.map(age)),
    ]
}

#[derive(Serialize)]
struct LeadJson<'a> {
    fingerprint: &'a UntrustedText,
    title: &'a UntrustedText,
    blockers: Vec<BlockerJson<'a>>,
    plan: Option<&'a Plan>,
    decision: Option<State>,
    stale: Option<bool>,
    operator_priority: Option<Severity>,
    settled_by: Settler,
    standing: Option<Standing>,
    waiting: Option<bool>,
    answered: Option<bool>,
    assignee: Option<&'a UntrustedText>,
    /// The owner's answer to the deployment plan.
    plan_answer: Option<&'a UntrustedText>,
    poc: Option<PocReceiptJson<'a>>,
    /// Why it has its place in the suggested order. They are guesses.
    suggested_because: Vec<&'static str>,
}

#[derive(Serialize)]
struct BlockerJson<'a> {
    text: &'a UntrustedText,
    kind: BlockerKind,
    kinds: &'a [BlockerKind],
    /// The kind is the operator's, not a guess.
    kind_corrected: bool,
    cleared: bool,
    answer: Option<&'a UntrustedText>,
}

impl<'a> LeadJson<'a> {
    fn of(lead: &'a Finding, decisions: &'a Decisions) -> Self {
        let (decision, state) = (decisions.of(&lead.fingerprint), decisions.state(&lead.fingerprint));
        let blocker = |blocker: &'a Blocker| BlockerJson {
            text: &blocker.text,
            kind: decision.kinds_of(blocker)[0],
            kinds: decision.kinds_of(blocker),
            kind_corrected: decision.kinds.contains_key(&blocker.text),
            cleared: decision.cleared.contains(&blocker.text),
            answer: decision.answers.get(&blocker.text),
        };
        let finding = decisions.assess(lead);
        Self {
            fingerprint: &lead.fingerprint,
            title: &lead.title,
            blockers: lead.blockers().iter().map(blocker).collect(),
            plan: lead.plan(),
            decision: state,
            stale: state.map(|_| decision.is_stale()),
            operator_priority: decision.priority,
            settled_by: decision.settler(lead),
            standing: finding.standing,
            waiting: state.map(|_| finding.is_waiting()),
            answered: state.map(|_| finding.is_answered()),
            assignee: finding.assignee(),
            plan_answer: lead.plan().and_then(|plan| decision.answers.get(plan.deployment.as_ref()?)),
            poc: finding.poc_receipt().map(PocReceiptJson::of),
            suggested_because: Suggestion::of(&finding).reasons,
        }
    }
}

pub fn leads(session: &Session, arguments: &Leads) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Body<'a> {
        leads: Option<Vec<LeadJson<'a>>>,
    }
    let run = arguments.run.open(session)?;
    let problems = &run.contents.findings.problems;
    if run.findings().is_none() {
        anyhow::ensure!(problems.is_empty(), "{}: {}", run.name(), run.why_no(FINDINGS));
        output::notice(format_args!("{}: the leads are unknown: {}", run.name(), run.absence(FINDINGS)));
        if arguments.json {
            output::json(&Body { leads: None })?;
        }
        return Ok(());
    }
    problems.iter().for_each(output::notice);
    let (decisions, filter) =
        (decisions_or_warn(session, &run), arguments.filter.clone().unwrap_or_default());
    let mut leads: Vec<_> = run
        .leads()
        .filter(|lead| filter.matches(|field| filter::record_values(lead, &run, &decisions, field)))
        .collect();
    let suggestion = |lead: &Finding| {
        (arguments.sort == Order::Suggested).then(|| Suggestion::of(&decisions.assess(lead)))
    };
    leads.sort_by_cached_key(|lead| suggestion(lead).map(|it| it.rank()));
    if arguments.json {
        return Ok(output::json(&Body {
            leads: Some(leads.into_iter().map(|lead| LeadJson::of(lead, &decisions)).collect()),
        })?);
    }
    for lead in leads {
        let mut body = outline::standing(lead, &decisions)
            .then(outline::blockers(lead, &decisions))
            .then(outline::plan(lead));
        body.optional("Placed here for (a guess)", suggestion(lead).and_then(|it| it.in_words()));
        body.0.retain(|part| !matches!(part, crate::base::outline::Part::Heading(_)));
        output::line(format_args!("{}\n{} ", lead.title, body.plain()))?;
    }
    if arguments.sort == Order::Suggested {
        output::line("The order is a guess from each lead's words, and no severity.")?;
    }
    let summary = outline::leads(&run, &decisions).map(|summary| {
        format!("{summary}. A blocker's kind is a guess; `triage blocker --kind` corrects it.")
    });
    Ok(output::line(summary.unwrap_or("No record needs validation.".into()))?)
}

pub fn show(session: &Session, arguments: &Show) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Body<'a, T> {
        #[serde(flatten)]
        record: T,
        /// The ids of the units that produced it.
        units: Vec<&'a UntrustedText>,
    }
    #[derive(Serialize)]
    struct Candidate<'a> {
        fingerprint: &'a UntrustedText,
        verdict: &'static str,
    }
    let (run, typed) = (arguments.run.open(session)?, arguments.fingerprint.as_str());
    let decisions = decisions_or_warn(session, &run);
    let fingerprint = &find_fingerprint(&run, &decisions, typed)?.unwrap_or_else(|| typed.into());
    let units = run.producers(fingerprint).into_iter().map(|unit| &unit.id).collect();
    if run.candidates.contains(fingerprint) && !decisions.carried.contains_key(fingerprint) {
        return Ok(match arguments.json {
            true => output::json(&Body { record: Candidate { fingerprint, verdict: "candidate" }, units }),
            false => output::line(format_args!(
                "{fingerprint}\n  A candidate in the ledger, with no record.\n{}",
                producers(&run, fingerprint)
            )),
        }?);
    }
    let record = find_record(&run, &decisions, &arguments.fingerprint)?;
    if arguments.json {
        return Ok(output::json(&Body { record: RecordJson::of(record, &decisions), units })?);
    }
    let body = outline::record(record, &decisions, Payloads::Shown).plain();
    Ok(output::line(format_args!("{}\n{body}{}", record.title, producers(&run, fingerprint)))?)
}

fn producers(run: &Run, fingerprint: &UntrustedText) -> String {
    run.producers(fingerprint)
        .into_iter()
        .map(|unit| format!("\nUnit {}\n{}", unit.name(), outline::unit_checks(unit).plain()))
        .collect()
}
