use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::Standing::*;
use super::*;
use crate::audit::compare::Change;
use crate::audit::run::findings::Findings;
use crate::review::filter::{Filter, record_values};
use crate::review::triage::basis::{Basis, Staleness};
use crate::review::triage::entry::Act;
use crate::review::triage::gate;
use crate::testing::Workspace;

const LEAD: &str = "auth/reset/link-built-from-host-header";
const SQL: &str = "catalog/search/sort-interpolated-into-order-by";
const CONFIRMED: &str = "orders/search/tenant-id-from-body";
const REJECTED: &str = "app/dispatch/traceback-in-response";
/// A lead in `run-1`, and rejected in `run-2`.
const COUPON: &str = "cart/redeem/coupon-reuse-by-letter-case";
const RENAMED: &str = "password-reset/host-header-poisoning";

struct Shop(Workspace);

impl Shop {
    /// `run-2` is of a later commit.
    fn new() -> Self {
        let workspace = Workspace::with("shop");
        workspace.edit("shop/run-2/run-metadata.json", |it| it["source_ref"] = json!("b".repeat(40)));
        Self(workspace)
    }

    /// `run-2` has [`LEAD`] as [`RENAMED`], in other words.
    fn renamed() -> Self {
        let shop = Self::new();
        shop.0.edit_record("shop/run-2", LEAD, |record| {
            record["fingerprint"] = json!(RENAMED);
            record["title"] = json!("Host header poisoning of password reset mails");
            record["claimed_root_cause"] = json!("The link's origin is taken from the request's Host.");
            record["blockers"] = json!(["Whether the edge passes unknown hosts on is not in the source."]);
        });
        shop
    }

    fn open(&self, number: u8) -> (Run, Decisions) {
        let run = self.0.run(&format!("shop/run-{number}"));
        let decisions = self.0.session().decisions(&run);
        (run, decisions)
    }

    fn act(&self, number: u8, fingerprint: &str, act: Act) {
        self.0.append(&self.open(number).0, vec![(fingerprint.into(), act)]).unwrap();
    }

    fn decide(&self, number: u8, fingerprint: &str, state: State) {
        let (run, _) = self.open(number);
        let basis = Basis::of(run.record(&fingerprint.into()).unwrap(), &run, &mut Default::default());
        self.act(number, fingerprint, Act::decide(state, basis, None, None));
    }

    fn answer(&self, text: &str) {
        self.act(1, LEAD, Act::Answer { blocker: "Any question".into(), answer: text.into() });
    }

    fn confirm(&self) -> anyhow::Result<()> {
        let (run, decisions) = self.open(2);
        let record = run.record(&RENAMED.into()).unwrap();
        let act = self.0.session().confirm_match(
            (&run, &decisions),
            record,
            &LEAD.into(),
            &mut Default::default(),
        )?;
        self.act(2, RENAMED, act);
        Ok(())
    }

    fn look<T>(&self, number: u8, fingerprint: &str, at: impl FnOnce(Assessment) -> T) -> T {
        let (run, decisions) = self.open(number);
        at(decisions.assess(decisions.record(&run, &fingerprint.into()).unwrap()))
    }

    fn standing(&self, number: u8, fingerprint: &str) -> Standing {
        self.look(number, fingerprint, |it| it.standing.unwrap())
    }

    fn label(&self) -> String {
        self.look(1, LEAD, |it| it.label())
    }

    fn matches(&self) -> Vec<(String, String)> {
        let (run, decisions) = self.open(2);
        let matches = self.0.session().earlier(&run, &decisions).suggested_matches(&run, &decisions);
        matches.iter().map(|it| (it.fingerprint.to_string(), it.earlier.to_string())).collect()
    }
}

#[test]
fn a_decision_outranks_both_verdicts() {
    let shop = Shop::new();
    let all = || [LEAD, CONFIRMED, REJECTED].map(|it| shop.standing(1, it));
    assert_eq!(all(), [Open, Real, Dismissed]);
    for (state, expected) in [
        (State::Investigating, [Open, Real, Open]),
        (State::AskOwner, [Waiting, Real, Waiting]),
        (State::Reproduced, [Real; 3]),
        (State::Refuted, [Dismissed; 3]),
        (State::Accepted, [Accepted; 3]),
        (State::Fixed, [Fixed; 3]),
    ] {
        [LEAD, CONFIRMED, REJECTED].into_iter().for_each(|it| shop.decide(1, it, state));
        assert_eq!(all(), expected, "{state}");
    }
    shop.0.run_poc("shop/run-1", LEAD, json!({}));
    assert_eq!(shop.standing(1, LEAD), Fixed);
}

#[test]
fn a_poc_makes_a_lead_real_and_nothing_else_and_never_moves_the_gate() {
    let shop = Shop::new();
    let gate = || {
        let (run, decisions) = shop.open(1);
        gate::failures(&run, &decisions, Severity::Informational)
    };
    shop.act(1, LEAD, Act::Prioritize { priority: Some(Severity::Critical) });
    let before = gate();
    for (verdict, standing) in [
        ("not_reproduced", Open),
        ("invalid", Open),
        ("inconclusive", Open),
        ("flaky", Real),
        ("reproduced", Real),
    ] {
        [LEAD, CONFIRMED]
            .into_iter()
            .for_each(|it| shop.0.run_poc("shop/run-1", it, json!({"verdict": verdict})));
        assert_eq!([shop.standing(1, LEAD), shop.standing(1, CONFIRMED)], [standing, Real], "{verdict}");
        assert_eq!(gate(), before);
    }
    let purpose = json!({"kind": "after_fix", "before": "00000000", "outcome": "fixed"});
    shop.0.run_poc("shop/run-1", LEAD, json!({"verdict": "not_reproduced", "purpose": purpose}));
    assert_eq!(shop.look(1, LEAD, |it| (it.standing, it.has_verified_fix())), (Some(Real), true));
    shop.0.run_poc("shop/run-2", LEAD, json!({}));
    assert!(!shop.look(2, LEAD, |it| it.has_verified_fix()));
}

#[test]
fn an_edit_ends_a_verdict_and_a_later_commit_does_not() {
    let shop = Shop::new();
    [LEAD, COUPON].into_iter().for_each(|it| shop.0.run_poc("shop/run-1", it, json!({})));
    assert_eq!(shop.look(2, LEAD, |it| (it.standing, it.has_older_verdict)), (Some(Real), true));
    // The later run rejects it, which is how runs record a fix.
    assert_eq!([1, 2].map(|run| shop.standing(run, COUPON)), [Real, Open]);

    shop.0.run_poc("shop/run-2", LEAD, json!({"verdict": "not_reproduced"}));
    assert_eq!([1, 2].map(|run| shop.standing(run, LEAD)), [Real, Open]);

    let folder = shop.look(1, LEAD, |it| it.poc.unwrap().folder.clone().unwrap());
    std::fs::write(folder.join("helper.py"), "").unwrap();
    assert_eq!(shop.look(1, LEAD, |it| (it.standing, it.poc_status())), (Some(Open), PocStatus::Outdated));
}

#[test]
fn a_stale_decision_closes_nothing_and_unreadable_ones_are_unknown() {
    let shop = Shop::new();
    for (fingerprint, state) in [(LEAD, State::Fixed), (SQL, State::Refuted), (COUPON, State::Reproduced)] {
        shop.decide(1, fingerprint, state);
    }
    assert_eq!([LEAD, SQL, COUPON].map(|it| shop.standing(2, it)), [Open, Real, Open]);
    shop.0.write("../data/auditdeck.db", "not a database at all");
    let (run, decisions) = shop.open(1);
    assert_eq!(Tally::of(&decisions.assess_all(&run, &Earlier::default())), None);
    assert_eq!(shop.label(), "unknown");
}

#[test]
fn a_lead_waits_until_it_is_answered_and_then_until_it_is_decided() {
    let shop = Shop::new();
    shop.decide(1, LEAD, State::AskOwner);
    assert_eq!(shop.label(), "waiting for the owner");
    shop.answer("It does.");
    assert_eq!((shop.label().as_str(), shop.look(1, LEAD, |it| it.decision.is_decided())), (ANSWERED, false));
    shop.answer(" ");
    assert_eq!(shop.label(), "waiting for the owner");

    shop.decide(1, LEAD, State::Reproduced);
    assert_eq!(shop.label(), "real, waiting for the owner");
    shop.answer("It does.");
    assert_eq!(shop.label(), "real; answered, decide now");
    shop.decide(1, LEAD, State::Reproduced);
    assert_eq!(shop.label(), "real");
    shop.act(1, LEAD, Act::Ask { waiting: true });
    assert_eq!(shop.label(), "real, waiting for the owner");
    shop.decide(1, LEAD, State::Fixed);
    assert!(!shop.look(1, LEAD, |it| it.is_waiting()));
}

#[test]
fn findings_of_earlier_runs_count_while_they_matter() {
    let shop = Shop::new();
    let (run, decisions) = shop.open(2);
    let earlier = shop.0.session().earlier(&run, &decisions);
    let since = earlier.since_last_run(&run, &decisions).unwrap();
    let (gone, [proven, fixed, ..]) =
        (&since.changes[&Change::Gone][0], &since.changes[&Change::NotRechecked][..])
    else {
        panic!("{since:?}")
    };
    [gone, proven].into_iter().for_each(|it| shop.0.run_poc("shop/run-1", it.raw(), json!({})));
    shop.decide(1, fixed.raw(), State::Fixed);
    shop.act(1, proven.raw(), Act::assign(" ana "));

    let (run, decisions) = shop.open(2);
    let all = decisions.assess_all(&run, &earlier);
    let left = all.iter().filter(|it| it.last_seen_in.is_some());
    let left: Vec<_> = left.map(|it| (&it.record.fingerprint, it.standing.unwrap())).collect();
    assert_eq!(left, [(proven, Real), (fixed, Fixed)]);
    let tally = Tally::of(&all).unwrap();
    assert_eq!((tally.count(Real), tally.real_unrated, tally.by_assignee[&"ana".into()]), (6, 1, 1));
    assert_eq!(all[0].record.fingerprint.raw(), SQL);

    let (first, decisions) = shop.open(1);
    assert_eq!(shop.0.session().earlier(&first, &decisions).since_last_run(&first, &decisions), None);
}

#[test]
fn a_confirmed_match_brings_the_decision_and_the_poc_along() {
    assert_eq!(Shop::new().matches(), []);
    let shop = Shop::renamed();
    shop.0.run_poc("shop/run-1", LEAD, json!({}));
    shop.decide(1, LEAD, State::Reproduced);
    shop.act(1, LEAD, Act::assign("ana"));
    assert_eq!(shop.matches(), [(RENAMED.into(), LEAD.into())]);
    assert_eq!(shop.standing(2, RENAMED), Open);

    shop.confirm().unwrap();
    shop.look(2, RENAMED, |it| {
        assert_eq!((it.decision.state, it.decision.is_stale()), (State::Reproduced, false));
        assert_eq!(
            (it.assignee(), it.poc_status()),
            (Some(&"ana".into()), PocStatus::Ran(Verdict::Reproduced))
        );
        assert!(it.poc.unwrap().folder.is_some());
    });
    let (run, decisions) = shop.open(2);
    let since = shop.0.session().earlier(&run, &decisions).since_last_run(&run, &decisions).unwrap();
    let changed =
        |name: &str| since.changes.iter().find(|(_, all)| all.contains(&name.into())).map(|it| *it.0);
    assert_eq!([changed(RENAMED), changed(LEAD)], [Some(Change::Persisting), None]);
    assert!(decisions.carried.is_empty() && shop.matches().is_empty());

    // One history: a decision under either name replaces the last, and is in no conflict with it.
    shop.decide(2, RENAMED, State::Refuted);
    assert_eq!(
        shop.look(1, LEAD, |it| (it.decision.state, it.decision.is_in_conflict())),
        (State::Refuted, false)
    );
}

#[test]
fn a_match_does_not_hide_that_a_fixed_finding_is_back_and_can_be_taken_back() {
    let shop = Shop::renamed();
    shop.decide(1, LEAD, State::Fixed);
    shop.confirm().unwrap();
    assert_eq!(shop.look(2, RENAMED, |it| it.decision.stale.clone()), [Staleness::Recurred]);
    shop.act(2, RENAMED, Act::Match { earlier: LEAD.into(), basis: None });
    assert_eq!((shop.look(2, RENAMED, |it| it.decision.state), shop.matches()), (State::Open, Vec::new()));

    shop.0.edit_record("shop/run-2", SQL, |record| record["fingerprint"] = json!(LEAD));
    assert!(shop.confirm().unwrap_err().to_string().contains("so they are two findings"));
}

#[test]
fn another_fault_in_the_same_function_is_not_suggested() {
    let (run, _) = Shop::new().open(1);
    let leads: Vec<_> = run.leads().collect();
    for lead in &leads {
        let others: Vec<_> = leads.iter().copied().filter(|it| it.fingerprint != lead.fingerprint).collect();
        assert_eq!(matching::suggest(&[lead], &others, &[], |_, _| false), []);
    }
}

#[test]
fn each_steps_filter_lists_as_many_as_the_step_counts() {
    let shop = Shop::new();
    let purpose = json!({"kind": "after_fix", "before": "00000000", "outcome": "fixed"});
    shop.0.run_poc("shop/run-1", "exports/import/yaml-full-loader", json!({}));
    shop.0.run_poc("shop/run-1", "web/checkout/message-origin-unchecked", json!({}));
    shop.0.run_poc("shop/run-2", CONFIRMED, json!({"purpose": purpose}));
    shop.decide(1, SQL, State::Refuted);
    shop.decide(2, "auth/login/next-allows-backslash", State::AskOwner);
    shop.act(2, SQL, Act::assign("ana"));
    shop.answer("It does.");
    let (run, decisions) = shop.open(2);
    let earlier = shop.0.session().earlier(&run, &decisions);
    let all = decisions.assess_all(&run, &earlier);
    let steps: Vec<_> = Step::all(&run, &all, 0).filter(|step| step.filter.is_some()).collect();
    assert_eq!(steps.len(), 10, "{steps:?}");
    assert!(steps.iter().map(|step| Task::iter().position(|it| it == step.task)).is_sorted());
    for step in steps {
        let filter = Filter::parse(step.filter.unwrap());
        let listed =
            all.iter().filter(|it| filter.matches(|field| record_values(it.record, &run, &decisions, field)));
        assert_eq!((listed.count(), filter.mistake_on_records()), (step.count, None), "{step}");
    }
}

#[test]
fn the_samples_worst_leads_are_suggested_first_and_the_operator_outweighs_the_guess() {
    let shop = Shop::new();
    let order = || {
        let (run, decisions) = shop.open(1);
        let mut leads: Vec<_> = run
            .leads()
            .map(|it| (Suggestion::of(&decisions.assess(it)), it.fingerprint.to_string()))
            .collect();
        leads.sort_by_key(|(suggestion, _)| suggestion.rank());
        leads
    };
    shop.0.add_poc("shop/run-1", SQL);
    let leads = order();
    assert_eq!(
        (leads[0].1.as_str(), &leads[0].0.reasons[..3]),
        (SQL, &["no login needed", "SQL sink", "PoC ready"][..])
    );
    assert!(leads[..6].iter().any(|(_, it)| it == "exports/import/yaml-full-loader"));
    let last = &leads.last().unwrap().1;
    shop.act(1, last, Act::Prioritize { priority: Some(Severity::Medium) });
    shop.answer("It does.");
    assert_eq!(Vec::from_iter(order().into_iter().take(3).map(|it| it.1)), [LEAD, last, SQL]);
}

#[test]
fn harm_and_access_are_guessed_from_common_wordings() {
    let guess = |title: &str| {
        let record: Value = json!([{"verdict": "needs_validation", "fingerprint": "f", "title": title}]);
        let findings = Findings::from_json(&record.to_string()).unwrap();
        [cues::access, cues::harm].map(|cue| cue(&findings.records[0]).map_or("", |(words, _)| words))
    };
    for (title, expected) in [
        ("Unauthenticated OS command injection in the converter", ["no login needed", "code execution"]),
        ("Stored XSS steals any user's session", ["", "script injection"]),
        (
            "Admin can read another tenant's invoices (IDOR)",
            ["needs a privileged role", "missing access check"],
        ),
        ("Blind SSRF through the webhook URL, by way of a redirect", ["", "server-side request"]),
        ("A compromised worker can exhaust the queue", ["needs a foothold", "denial of service"]),
        ("Hard-coded JWT secret", ["", "known secret"]),
        ("No Content-Security-Policy, so nothing limits XSS", ["", "weak hardening"]),
        ("Заголовок без известных слов", ["", ""]),
    ] {
        assert_eq!(guess(title), expected, "{title}");
    }
}
