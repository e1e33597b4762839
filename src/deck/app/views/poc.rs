//! One record's PoC: its commands, and each run with its verdict under the plan that it is to settle.

use ratatui::text::Span;

use super::View;
use super::common::record_key;
use super::definition::{Definition, Layout, RowText};
use crate::audit::run::findings::Finding;
use crate::base::outline::{Outline, Part};
use crate::base::text::{self, UntrustedText};
use crate::deck::app::App;
use crate::deck::app::action::Action;
use crate::deck::app::event::{Content, FileRequest};
use crate::deck::app::pocs::Step;
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, flat};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::poc::{FixOutcome, PocEvidence, PocReceipt, Purpose, Verdict};
use crate::review::triage::entry::State;

/// The row of the PoC itself, above its receipts.
pub const OWN_ROW: Key = Key::Index(0);

/// A longer plan would leave no room for the result below it. The record has all of it.
const MAX_PLAN_CHARACTERS: usize = 220;

pub const VIEW: Definition = Definition {
    scopes: &["poc", "records"],
    hints: &[
        Action::RunPoc,
        Action::WritePoc,
        Action::CheckFix,
        Action::Decide,
        Action::Back,
        Action::DeleteReceipt,
        Action::Zoom,
        Action::Copy,
    ],
    layout: Layout { first_width: Some(28), focused_height: 15, ..Layout::DEFAULT },
    title: |app| format!("PoC: {}", record(app).map(|it| it.title.to_string()).unwrap_or_default()),
    groups,
    row,
    detail_title: |_, key| {
        Some(if let Key::PocReceipt(id) = key { format!("Receipt {id}") } else { "The PoC".into() })
    },
    detail,
    file,
    record,
    links: |app| Vec::from_iter(record(app).map(record_key)),
    can_copy: |app| matches!(app.viewer.content, Some(Ok(_))),
    copy,
    ..Definition::DEFAULT
};

/// Opens on the newest receipt.
pub fn show(app: &mut App, record: UntrustedText) {
    let newest = app
        .open
        .decisions
        .pocs
        .receipts
        .of(&record)
        .next()
        .map(|receipt| Key::PocReceipt(receipt.id.clone()));
    app.views.poc_of = Some(record);
    if app.nav.view != View::Poc {
        app.enter(View::Poc);
    }
    app.rebuild_list();
    app.reveal(&newest.unwrap_or(OWN_ROW));
}

/// The verdict, or for the check of a fix its outcome.
pub fn result(receipt: &PocReceipt) -> String {
    match &receipt.purpose {
        Purpose::AfterFix { outcome: FixOutcome::Inconclusive, .. } => "fix inconclusive".into(),
        Purpose::AfterFix { outcome, .. } => outcome.to_string(),
        _ => receipt.verdict.to_string(),
    }
}

fn style(receipt: &PocReceipt) -> &'static str {
    match (&receipt.purpose, receipt.verdict) {
        (Purpose::AfterFix { outcome: FixOutcome::Fixed, .. }, _) => "good",
        (_, Verdict::Reproduced | Verdict::Flaky) => "error",
        (Purpose::AfterFix { .. }, _) | (_, Verdict::Invalid | Verdict::Inconclusive) => "warning",
        (_, Verdict::NotReproduced) => "label",
    }
}

/// Where a record's PoC stands, in a few words. `None` if it has neither a PoC nor a receipt of one.
pub fn standing(app: &App, theme: &Theme, record: &UntrustedText) -> Option<Span<'static>> {
    let state = app.open.decisions.pocs.states.get(record)?;
    let current = |receipt: &&PocReceipt| !state.is_outdated(receipt);
    Some(match (app.poc_step(record), &state.verdict) {
        (Some(Step::Waiting), _) => theme.span("unit.in_progress", "waiting"),
        (Some(Step::Trials { done, all }), _) => {
            theme.span("unit.in_progress", format!("running, {done} of {all} trials"))
        }
        _ if state.digest.as_ref().is_some_and(Result::is_err) => theme.span("warning", "has a mistake"),
        (_, None) => theme.span("muted", "not run"),
        (_, Some(receipt)) if !current(&receipt) => {
            theme.span("muted", format!("out of date, was {}", receipt.verdict))
        }
        (_, Some(receipt)) => {
            let fix = state.fix.as_ref().filter(current);
            let older =
                if receipt.is_of_another_commit(app.open.run.commit()) { " at another commit" } else { "" };
            let then = fix.map(|fix| format!(", then {}", result(fix))).unwrap_or_default();
            theme.span(
                style(fix.unwrap_or(receipt)),
                format!("{}{older}, {}{then}", receipt.verdict, receipt.strength),
            )
        }
    })
}

/// The lines about its PoC in a record's own detail.
pub fn brief(page: &mut DetailPage, app: &App, record: &UntrustedText) {
    let (Some(state), Some(standing)) =
        (app.open.decisions.pocs.states.get(record), standing(app, page.theme, record))
    else {
        return;
    };
    let reason =
        state.verdict.as_ref().filter(|it| !state.is_outdated(it)).map(|it| format!(": {}", it.reason));
    let [run, show] = [Action::RunPoc, Action::ShowPoc].map(|action| app.how_to_run(action));
    let key = page.theme.span("muted", format!(" ({run} runs it, {show} shows it)"));
    page.spans(4, [page.theme.span("label", "PoC "), standing, reason.unwrap_or_default().into(), key]);
}

fn record(app: &App) -> Option<&Finding> {
    app.open.own_record(app.views.poc_of.as_ref()?)
}

fn groups(app: &App) -> Vec<Group> {
    let receipts = app.views.poc_of.iter().flat_map(|record| app.open.decisions.pocs.receipts.of(record));
    flat([OWN_ROW].into_iter().chain(receipts.map(|receipt| Key::PocReceipt(receipt.id.clone()))))
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    let Key::PocReceipt(id) = key else {
        let standing = standing(app, theme, app.views.poc_of.as_ref()?);
        return Some((
            column(theme.span("label", "PoC"), 8),
            vec![standing.unwrap_or(theme.span("muted", "none yet"))],
        ));
    };
    let receipt = app.open.decisions.pocs.receipt(id)?;
    let outdated = if app.open.decisions.pocs.is_outdated(app.views.poc_of.as_ref()?, receipt) {
        ", out of date"
    } else {
        ""
    };
    let place = theme.span("muted", format!(" at {}{outdated}", receipt.place()));
    Some((
        column(theme.span("muted", id.to_string()), 8),
        vec![theme.span(style(receipt), result(receipt)), place],
    ))
}

fn file(app: &App) -> Option<FileRequest> {
    let Some(receipt) = app.selected_poc_receipt() else {
        let state = app.open.decisions.pocs.states.get(app.views.poc_of.as_ref()?)?;
        return Some(FileRequest::Poc { folder: state.folder.clone()?, digest: state.digest.clone()? });
    };
    let before = if let Purpose::AfterFix { before, .. } = &receipt.purpose {
        app.open.decisions.pocs.receipt(before)
    } else {
        None
    };
    Some(FileRequest::PocReceipt { id: receipt.id.clone(), before: before.map(|it| it.id.clone()) })
}

fn detail(page: &mut DetailPage, app: &App, _: &Key) {
    let Some(record) = record(app) else { return };
    let plan = record.plan().and_then(|plan| plan.local.as_ref());
    page.fields(
        plan.map(|plan| ("Plan".into(), text::shorten(&plan.to_string(), MAX_PLAN_CHARACTERS).into())),
    );
    page.pin();
    match app.selected_poc_receipt() {
        Some(receipt) => headline(page, app, &record.fingerprint, receipt),
        None => progress(page, app, &record.fingerprint),
    }
    match &app.viewer.content {
        None => {}
        Some(Err(why)) => page.warning(format!("{why:#}")),
        Some(Ok(Content::Outline(outline))) => page.outline(outline),
        Some(Ok(Content::PocRuns { shown, before: None })) => {
            page.outline(&shown.brief_outline().then(details(shown)))
        }
        Some(Ok(Content::PocRuns { shown, before: Some(before) })) => {
            let side = |heading, evidence: &PocEvidence| {
                let mut outline = Outline::default();
                outline.heading(heading);
                outline.then(evidence.brief_outline())
            };
            page.beside(&side("Before the fix", before), &side("After the fix", shown));
            page.outline(&details(shown));
        }
        Some(Ok(_)) => {}
    }
}

/// The rest of the receipt, from its list of trials on.
fn details(evidence: &PocEvidence) -> Outline {
    let is_trials = |part: &Part| matches!(part, Part::Heading(heading) if heading.raw() == "Trials");
    Outline(evidence.outline().0.into_iter().skip_while(|part| !is_trials(part)).collect())
}

fn progress(page: &mut DetailPage, app: &App, record: &UntrustedText) {
    match app.poc_step(record) {
        Some(Step::Failed(why)) => page.warning(format!("The last run has no verdict: {why}")),
        Some(Step::Waiting | Step::Trials { .. }) => {
            let (back, stop) = (app.how_to_run(Action::Back), app.how_to_run(Action::RunPoc));
            page.styled(
                "unit.in_progress",
                format!("It is running. {back} leaves it in the background, and {stop} stops it."),
            );
        }
        _ if !app.open.decisions.pocs.has_poc(record) => {
            page.styled(
                "muted",
                format!("No PoC is stored; {} starts one.", app.how_to_run(Action::WritePoc)),
            );
        }
        _ => {}
    }
}

fn headline(page: &mut DetailPage, app: &App, record: &UntrustedText, receipt: &PocReceipt) {
    if let Purpose::AfterFix { before, .. } = &receipt.purpose {
        let reason = app
            .open
            .decisions
            .pocs
            .receipt(before)
            .map(|before| FixOutcome::of(before.verdict, receipt.verdict).1);
        let reason = reason.unwrap_or("the receipt from before the fix has been deleted");
        page.spans(2, [page.theme.span(style(receipt), result(receipt)), format!(": {reason}").into()]);
    }
    match app.suggested_decision(record, receipt) {
        Some(state) => {
            let action = if state == State::Fixed { Action::DecideFixed } else { Action::DecideReproduced };
            page.styled(
                "key",
                format!("If you agree, {} records the decision {state}.", app.how_to_run(action)),
            );
        }
        None if app.open.decisions.pocs.is_outdated(record, receipt) => {
            page.warning("Out of date: the PoC has been edited since.")
        }
        None if receipt.verdict == Verdict::NotReproduced && receipt.purpose == Purpose::Run => {
            page.styled("muted", "This attack failed. That alone does not refute the lead.");
        }
        None => {}
    }
}

fn copy(app: &App) -> Option<String> {
    match app.viewer.content.as_ref()?.as_ref().ok()? {
        Content::Outline(outline) => Some(outline.plain()),
        Content::PocRuns { shown, .. } => Some(shown.outline().plain()),
        _ => None,
    }
}
