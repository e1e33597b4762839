use std::fs;

use serde_json::{Value, json};

use super::basis::Basis;
use super::basis::Staleness;
use super::basis::Staleness::{Blockers, Recurred, RootCause, Severity, Verdict};
use super::entry::State::*;
use super::entry::{Act, Entry};
use super::*;
use crate::audit::source::Target;
use crate::testing::{Workspace, fixture};

const LEAD: &str = "auth/reset/link-built-from-host-header";
const CONFIRMED: &str = "orders/search/tenant-id-from-body";

fn code(workspace: &Workspace, run: &Run) -> basis::CitedCode {
    basis::CitedCode::new(Target::of(run, Some(&workspace.at("shop/target"))).ok())
}

fn decide(workspace: &Workspace, run: &str, fingerprint: &str, state: State, note: Option<&str>) -> Entry {
    let run = workspace.run(run);
    let basis = Basis::of(run.record(&fingerprint.into()).unwrap(), &run, &mut code(workspace, &run));
    let act = Act::decide(state, basis, note.map(UntrustedText::from), None);
    workspace.append(&run, vec![(fingerprint.into(), act)]).unwrap().remove(0)
}

fn decisions(workspace: &Workspace, run: &str) -> Decisions {
    let run = workspace.run(run);
    workspace.session().decisions_with(&run, &mut code(workspace, &run))
}

fn staleness(fingerprint: &str, state: State, change: impl FnOnce(&Workspace)) -> Vec<Staleness> {
    let workspace = Workspace::with("shop");
    decide(&workspace, "shop/run-1", fingerprint, state, None);
    change(&workspace);
    decisions(&workspace, "shop/run-1").of(&fingerprint.into()).stale.clone()
}

fn after_edit(state: State, edit: impl FnOnce(&mut Value)) -> Vec<Staleness> {
    staleness(LEAD, state, |workspace| workspace.edit_record("shop/run-1", LEAD, edit))
}

#[test]
fn a_change_of_substance_makes_a_decision_stale() {
    assert_eq!(after_edit(Refuted, |it| it["verdict"] = json!("confirmed")), [Verdict]);
    assert_eq!(after_edit(Reproduced, |it| it["verdict"] = json!("rejected")), [Verdict]);
    assert_eq!(after_edit(Accepted, |it| it["verdict"] = json!("confirmed")), [Verdict]);
    assert_eq!(after_edit(Refuted, |it| it["claimed_root_cause"] = json!("Another.")), [RootCause]);
    assert_eq!(after_edit(Refuted, |it| it["blockers"][0] = json!("A new one.")), [Blockers]);
    assert_eq!(
        after_edit(Refuted, |it| it["trace"][0]["file"] = json!("shop/cart.py")),
        [Staleness::CitedCode]
    );
    let raise = |it: &mut Value| it["severity"]["overall_severity"] = json!("critical");
    assert_eq!(
        staleness(CONFIRMED, Accepted, |at| at.edit_record("shop/run-1", CONFIRMED, raise)),
        [Severity]
    );
}

#[test]
fn a_shifted_line_a_dropped_blocker_or_an_agreeing_verdict_does_not() {
    assert_eq!(after_edit(Refuted, |it| it["trace"][1]["line"] = json!(64)), []);
    assert_eq!(after_edit(Refuted, |it| drop(it["blockers"].as_array_mut().unwrap().pop())), []);
    assert_eq!(after_edit(Refuted, |it| it["verdict"] = json!("rejected")), []);
    assert_eq!(after_edit(Reproduced, |it| it["verdict"] = json!("confirmed")), []);
    assert_eq!(after_edit(Open, |it| it["verdict"] = json!("confirmed")), []);
}

#[test]
fn cited_code_counts_as_changed_when_it_is_edited_but_not_when_it_moves() {
    let rewrite = |state, change: fn(String) -> String| {
        staleness(LEAD, state, |workspace| {
            let source = fs::read_to_string(workspace.at("shop/target/shop/auth.py")).unwrap();
            workspace.write("shop/target/shop/auth.py", change(source));
        })
    };
    assert_eq!(rewrite(Refuted, |source| format!("# a new first line\n{source}").replace('\n', "\r\n")), []);
    assert_eq!(
        rewrite(Refuted, |source| source.replace("request.headers['Host']", "HOST")),
        [Staleness::CitedCode]
    );
    assert_eq!(rewrite(Fixed, |source| source.replace("request.headers['Host']", "HOST")), []);
}

#[test]
fn a_fix_is_stale_in_any_later_audit_that_reports_it_whatever_its_number() {
    let stale_in = |workspace: &Workspace, run| decisions(workspace, run).of(&CONFIRMED.into()).stale.clone();
    let workspace = Workspace::with("shop");
    decide(&workspace, "shop/run-1", CONFIRMED, Fixed, None);
    assert_eq!(
        [stale_in(&workspace, "shop/run-1"), stale_in(&workspace, "shop/run-2")],
        [vec![], vec![Recurred]]
    );

    // An earlier audit proves nothing about the fix, until numbering starts again.
    decide(&workspace, "shop/run-2", CONFIRMED, Fixed, None);
    assert_eq!(stale_in(&workspace, "shop/run-1"), []);
    fs::remove_dir_all(workspace.at("shop/run-2")).unwrap();
    assert_eq!(stale_in(&workspace, "shop/run-1"), [Recurred]);

    // Audits in place: at another commit, of other files without git, or merely worded anew.
    let audit_again = |key: &'static str, value: &'static str| {
        move |at: &Workspace| at.edit("shop/run-1/run-metadata.json", |it| it[key] = json!(value))
    };
    assert_eq!(staleness(CONFIRMED, Fixed, audit_again("source_ref", "1234abc")), [Recurred]);
    assert_eq!(staleness(CONFIRMED, Fixed, audit_again("source_ref", "no-vcs")), [Recurred]);
    assert_eq!(staleness(CONFIRMED, Fixed, audit_again("run_id", "again")), [Recurred]);
    assert_eq!(staleness(CONFIRMED, Fixed, audit_again("run_status", "incomplete")), []);
    assert_eq!(after_edit(Fixed, |it| it["description"] = json!("Said another way.")), [Recurred]);
}

#[test]
fn a_decision_follows_into_later_runs_and_never_into_another_repository() {
    let workspace = Workspace::with("shop");
    workspace.write("other/run-1/findings.json", fs::read(workspace.at("shop/run-1/findings.json")).unwrap());
    decide(&workspace, "shop/run-1", LEAD, Refuted, Some("the proxy pins Host"));
    assert_eq!(decisions(&workspace, "shop/run-2").label(&LEAD.into()), "refuted");
    assert_eq!(decisions(&workspace, "other/run-1").label(&LEAD.into()), "open");
}

#[test]
fn undo_is_another_entry_and_a_reason_goes_with_its_decision() {
    let workspace = Workspace::with("shop");
    let standing = || {
        let decisions = decisions(&workspace, "shop/run-1");
        let decision = decisions.of(&LEAD.into());
        (decision.state, decision.note.clone(), decision.history.len())
    };
    decide(&workspace, "shop/run-1", LEAD, Refuted, Some("why"));
    let second = decide(&workspace, "shop/run-1", LEAD, Reproduced, None);
    assert_eq!(standing(), (Reproduced, None, 2));
    workspace
        .append(&workspace.run("shop/run-1"), vec![(LEAD.into(), Act::Undo { undoes: second.id })])
        .unwrap();
    assert_eq!(standing(), (Refuted, Some("why".into()), 3));
}

#[test]
fn a_clock_that_was_ahead_does_not_bury_later_decisions() {
    let (workspace, elsewhere) = (Workspace::with("shop"), Workspace::with("shop"));
    let mut future = decide(&elsewhere, "shop/run-1", LEAD, Refuted, None);
    future.position += 86_400_000;
    workspace.store().merge(&decisions(&workspace, "shop/run-1").repository, &[future]).unwrap();
    decide(&workspace, "shop/run-1", LEAD, Fixed, None);
    assert_eq!(decisions(&workspace, "shop/run-1").label(&LEAD.into()), "fixed");
}

#[test]
fn what_the_first_format_stored_still_opens_whole() {
    let workspace = Workspace::with("shop");
    workspace.write("../data/auditdeck.db", fs::read(fixture("store/v1.db")).unwrap());
    let exported =
        exchange::write(&workspace.store(), &decisions(&workspace, "shop/run-1").repository).unwrap();
    assert_eq!(exported, fs::read_to_string(fixture("store/v1.jsonl")).unwrap());

    let decisions = decisions(&workspace, "shop/run-1");
    let decision = decisions.of(&LEAD.into());
    assert_eq!(
        (decision.state, decision.stale.len(), decision.cleared.len(), decision.answers.len()),
        (AskOwner, 0, 1, 1)
    );
    assert_eq!(decision.priority, Some(crate::audit::run::findings::Severity::High));
    assert_eq!(decisions.label(&CONFIRMED.into()), "accepted");
    decide(&workspace, "shop/run-1", LEAD, Fixed, None);
}
