//! What the ledger shows behind each record: the unit that produced it, something run, a second agent.

use foldhash::{HashMap, HashSet};

use super::{CrossCheck, about_record, named};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::audit::run::excerpt::Step;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::ledger::{Method, Work};
use crate::audit::run::reading::Word;
use crate::audit::run::schema::Key;
use crate::audit::validate::{Item, Rule};
use crate::base::text::UntrustedText;

/// What the checks of one assignment show. It is worked out once, however many records the assignment produced.
struct Checks<'a> {
    /// The owner, unless that is a verifier: the verifier of a finding carried over from an earlier run owns its unit.
    hunter: Option<&'a UntrustedText>,
    agents: HashSet<&'a UntrustedText>,
    lacks_agent: bool,
    has_local: bool,
    lacks_method: bool,
}

impl<'a> Checks<'a> {
    fn of(work: &'a Work, run: &Run) -> Self {
        let is_verifier = |id: &UntrustedText| {
            run.agent(id).is_some_and(|it| matches!(it.role, Role::Verifier | Role::FinalVerifier))
        };
        let methods = || work.checks.iter().map(|check| check.method.as_ref().and_then(Word::known));
        Self {
            hunter: work.owner.as_ref().filter(|owner| !is_verifier(owner)),
            agents: work.checks.iter().filter_map(|check| check.agent.as_ref()).collect(),
            lacks_agent: work.checks.iter().any(|check| check.agent.is_none()),
            has_local: methods().any(|method| method == Some(Method::Local)),
            lacks_method: methods().any(|method| method.is_none()),
        }
    }
}

impl CrossCheck<'_> {
    pub(super) fn provenance(&mut self) {
        let (Some(ledger), Some(findings)) = (self.ledger, self.findings) else { return };
        let with_results =
            ledger.units.iter().flat_map(|unit| unit.all_work()).filter(|it| !it.fingerprints.is_empty());
        let with_results = Vec::from_iter(with_results.map(|work| (work, Checks::of(work, self.run))));
        let mut checks_by_fingerprint = HashMap::<&UntrustedText, Vec<&Checks>>::default();
        for (work, checks) in &with_results {
            work.fingerprints
                .iter()
                .for_each(|fingerprint| checks_by_fingerprint.entry(fingerprint).or_default().push(checks));
        }
        // A rejected candidate's unit may go back to covered, which leaves its record with no unit.
        let standing =
            findings.records.iter().filter(|it| it.is_lead() || it.kind() == VerdictKind::Confirmed);
        // A missing or repeated fingerprint is an error already, and no unit could name the one that was made up
        // for it.
        for record in standing.filter(|it| !it.fingerprint_derived && !it.fingerprint.raw().contains('~')) {
            let work = checks_by_fingerprint.get(&record.fingerprint).map_or(&[][..], Vec::as_slice);
            if work.is_empty() {
                self.note(Rule::OrphanRecord, |rule| {
                    let what = if record.is_lead() { "lead" } else { "confirmed finding" };
                    let message =
                        format!("no unit in the ledger produced the {what} {}", named(&record.fingerprint));
                    let fix = "Add its fingerprint to the result_fingerprints of the unit that found it.";
                    about_record(rule, record, &[Step::Field(Key::Fingerprint)], message, fix)
                });
            } else if !record.is_lead() {
                self.local_check(record, work);
                self.second_check(record, work);
            }
        }
    }

    fn local_check(&mut self, record: &Finding, work: &[&Checks]) {
        if !work.iter().any(|checks| checks.has_local) {
            let fix = "It may rest on source alone. Read its observed_result, or reproduce it with `auditdeck repro`.";
            self.note(Rule::NoLocalCheck, |rule| {
                if work.iter().any(|checks| checks.lacks_method) {
                    unknown(rule, record, "its method")
                } else {
                    not_shown(rule, record, "that anything was run for", fix)
                }
            });
        }
    }

    fn second_check(&mut self, record: &Finding, work: &[&Checks]) {
        let hunters: HashSet<&UntrustedText> = work.iter().filter_map(|checks| checks.hunter).collect();
        if work.iter().all(|checks| checks.agents.is_subset(&hunters)) {
            let fix = "Have a fresh agent verify it, and add that check to its unit.";
            self.note(Rule::NoSecondCheck, |rule| {
                if work.iter().any(|checks| checks.lacks_agent) {
                    unknown(rule, record, "its agent")
                } else {
                    not_shown(rule, record, "that anyone but its hunter checked", fix)
                }
            });
        }
    }
}

fn not_shown(rule: Rule, record: &Finding, what: &str, fix: &str) -> Item {
    let message =
        format!("the ledger does not show {what} the confirmed finding {}", named(&record.fingerprint));
    about_record(rule, record, &[Step::Field(Key::Verdict)], message, fix)
}

fn unknown(rule: Rule, record: &Finding, what: &str) -> Item {
    let message =
        format!("a check behind the confirmed finding {} does not name {what}", named(&record.fingerprint));
    about_record(rule, record, &[Step::Field(Key::Verdict)], message, "Fix the ledger's errors.")
        .unevaluated()
}
