//! The Sandbox view: the proof that the sandbox holds, the panes, and the receipts.

use ratatui::text::Span;

use super::common::{file_content, record_key};
use super::definition::{Command, Definition, Layout, RowText, Tab};
use crate::audit::run::findings::Finding;
use crate::audit::run::layout::FINDINGS;
use crate::deck::app::action::Action;
use crate::deck::app::event::{Effect, FileRequest, StoreRequest};
use crate::deck::app::panes::PaneInfo;
use crate::deck::app::{App, Focus};
use crate::deck::config::theme::Theme;
use crate::deck::list::{Group, Key, under};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::wrap::column;
use crate::review::filter::{Field, Values, words};
use crate::review::repro;
use crate::sandbox::{Freshness, Verdict};

pub const VIEW: Definition = Definition {
    command: Some(Command { name: "sandbox", description: "Sandbox: the proof, panes and receipts" }),
    tab: Tab::Own("Sandbox"),
    scopes: &["sandbox"],
    hints: &[
        Action::Open,
        Action::Reproduce,
        Action::Decide,
        Action::ClosePane,
        Action::CompareReceipts,
        Action::CheckSandbox,
        Action::DeleteReceipt,
        Action::Copy,
        Action::Filter,
        Action::Quit,
    ],
    layout: Layout { first_width: Some(32), focused_height: 25, ..Layout::DEFAULT },
    title: |_| "Sandbox".into(),
    groups,
    filter_values,
    row,
    source_file: Some(FINDINGS),
    detail_title,
    detail,
    file,
    perform,
    record,
    links: |app| Vec::from_iter(record(app).map(record_key)),
    can_copy: file_content::can_copy,
    copy: file_content::copy,
    on_show,
    ..Definition::DEFAULT
};

/// The sandbox's status in a word or two. What was not evaluated is never shown as a pass.
pub fn status(app: &App, theme: &Theme) -> Span<'static> {
    let (style, word) = match &app.panes.proof {
        None if app.panes.is_proving => ("muted", "checking…"),
        None => ("muted", "unchecked"),
        Some(Err(_)) => ("error", "unavailable"),
        Some(Ok(proof)) if proof.passes() => ("good", "proven"),
        Some(Ok(proof)) if proof.obstacle.is_some() => ("error", "unavailable"),
        Some(Ok(proof))
            if proof.shortfalls().all(|it| it.name.is_limit() && it.result == Verdict::Unevaluated) =>
        {
            ("warning", "weaker limits")
        }
        Some(Ok(_)) => ("error", "not proven"),
    };
    theme.span(style, word)
}

fn proof(page: &mut DetailPage, app: &App) {
    if app.panes.is_proving {
        page.styled("muted", "Sending probes through the launch path…");
    }
    match &app.panes.proof {
        None => {}
        Some(Err(why)) => page.warning(format!("{why:#}")),
        Some(Ok(proof)) => {
            match app.open.target_root() {
                Some(target) => page.styled("muted", format!("For {}", crate::base::text::path(target))),
                None => page.warning("The run's target was not found, so an empty directory was checked."),
            }
            proof.obstacle.iter().for_each(|obstacle| page.warning(obstacle));
            page.outline(&repro::describe_sandbox(proof, &[]));
            page.blank();
            for control in &proof.controls {
                let (style, glyph) = match control.result {
                    Verdict::Pass => ("good", '✓'),
                    Verdict::Fail => ("error", '✗'),
                    Verdict::Unevaluated => ("warning", '?'),
                };
                let result = if control.result == Verdict::Pass {
                    String::new()
                } else {
                    format!("{}: ", control.result)
                };
                page.spans(
                    21,
                    [
                        page.theme.span(style, format!("{glyph} {:19}{result}", control.name.to_string())),
                        control.evidence.clone().into(),
                    ],
                );
            }
            page.blank();
            let (when, key) =
                (proof.checked_at.strftime("%Y-%m-%d %H:%M UTC"), app.how_to_run(Action::CheckSandbox));
            page.styled("muted", format!("Checked {when}; {key} checks again."));
        }
    }
}

fn pane_title(app: &App, pane: &PaneInfo) -> String {
    let prepared = &pane.order.prepared;
    let weaker = if prepared.proof().passes() { "" } else { ", weaker limits" };
    format!(
        "sandboxed · {} · {}{weaker} · {}",
        pane.status(app.now),
        prepared.proof().backend,
        prepared.revision
    )
}

fn groups(app: &App) -> Vec<Group> {
    vec![
        Group { heading: None, keys: vec![Key::Proof] },
        Group { heading: None, keys: app.panes.all.iter().map(|pane| Key::Pane(pane.id)).collect() },
        under("receipts", app.open.decisions.receipts.iter().map(|receipt| Key::Receipt(receipt.id.clone()))),
    ]
}

fn row(app: &App, theme: &Theme, key: &Key, _: u16) -> Option<RowText> {
    match key {
        Key::Proof => Some((column(theme.span("label", "proof"), 8), vec![status(app, theme)])),
        Key::Pane(id) => app.panes.get(*id).map(|pane| {
            let status = theme.span(
                if pane.is_live() { "unit.in_progress" } else { "text" },
                format!("{}  ", pane.status(app.now)),
            );
            (
                column(theme.span("label", format!("pane {}", id.0)), 8),
                vec![status, pane.order.prepared.subject.fingerprint.to_string().into()],
            )
        }),
        Key::Receipt(id) => app.open.receipt(id).map(|receipt| {
            (
                column(theme.span("muted", id.to_string()), 8),
                vec![format!("{}  {}", receipt.ending(), receipt.fingerprint).into()],
            )
        }),
        _ => None,
    }
}

fn filter_values<'a>(app: &'a App, key: &'a Key, field: Option<Field>) -> Values<'a> {
    match (key, field) {
        (Key::Receipt(id), None | Some(Field::Fingerprint)) => {
            words(app.open.receipt(id).map(|it| format!("{} {}", it.fingerprint, it.summary())))
        }
        (Key::Pane(id), None | Some(Field::Fingerprint)) => {
            words(app.panes.get(*id).map(|it| &it.order.prepared.subject.fingerprint))
        }
        _ => Vec::new(),
    }
}

fn detail_title(app: &App, key: &Key) -> Option<String> {
    match key {
        Key::Receipt(id) => Some(format!("Receipt {id}")),
        Key::Pane(id) => Some(pane_title(app, app.panes.get(*id)?)),
        _ => Some("Proof".into()),
    }
}

/// A pane's terminal is drawn by `ui::pane` instead.
fn detail(page: &mut DetailPage, app: &App, key: &Key) {
    match key {
        Key::Receipt(_) => file_content::compose(page, app, false),
        _ => proof(page, app),
    }
}

fn file(app: &App) -> Option<FileRequest> {
    let key @ Key::Receipt(id) = app.selected()? else { return None };
    let since = app.earlier_receipt().filter(|_| app.views.compared_receipt.as_ref() == Some(key));
    Some(FileRequest::Receipt { id: id.clone(), since: since.map(|receipt| receipt.id.clone()) })
}

fn record(app: &App) -> Option<&Finding> {
    match app.selected()? {
        Key::Receipt(id) => app.open.own_record(&app.open.receipt(id)?.fingerprint),
        Key::Pane(id) => {
            let subject = &app.panes.get(*id)?.order.prepared.subject;
            app.open
                .own_record(&subject.fingerprint)
                .filter(|_| subject.archive.belongs_to(&app.open.decisions.repository))
        }
        _ => None,
    }
}

fn perform(app: &mut App, action: Action) -> bool {
    let is_on_pane = app.selected_pane().is_some();
    match action {
        Action::Open if is_on_pane && app.nav.focus == Focus::Detail => app.perform(Action::Decide),
        Action::Edit if is_on_pane => app.edit_and_rerun(),
        Action::CompareReceipts => {
            app.views.compared_receipt =
                app.selected().cloned().filter(|key| Some(key) != app.views.compared_receipt.as_ref());
        }
        _ => return false,
    }
    true
}

fn on_show(app: &mut App) {
    app.effects.push(Effect::Store(StoreRequest::Reload));
    if app.panes.proof.is_none() {
        app.check_sandbox(Freshness::Cached);
    }
}
