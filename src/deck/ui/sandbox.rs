//! The Sandbox view: the proof, and a pane inside a frame that its program cannot reach.

use ratatui::layout::{Margin, Rect};
use ratatui::symbols::border;
use ratatui::text::Span;

use super::detail_page::DetailPage;
use super::{Canvas, panels, split_top};
use crate::deck::action::Action;
use crate::deck::app::App;
use crate::deck::app::panes::{PaneInfo, Stage};
use crate::deck::config::theme::Theme;
use crate::review::repro;
use crate::sandbox::Verdict;
use crate::terminal::pane::{CHORD, HeldStyles, MouseOwner};

/// "proven", "weaker limits": never a pass for what was not evaluated.
pub fn standing(app: &App, theme: &Theme) -> Span<'static> {
    let (style, word) = match &app.proof {
        None if app.is_proving => ("muted", "checking…"),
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

pub fn proof(page: &mut DetailPage, app: &App) {
    if app.is_proving {
        page.styled("muted", "Sending probes through the launch path…");
    }
    match &app.proof {
        None => {}
        Some(Err(why)) => page.warning(why),
        Some(Ok(proof)) => {
            match app.target_root() {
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
                (proof.checked_at.strftime("%Y-%m-%d %H:%M UTC"), app.way_to(Action::CheckSandbox));
            page.styled("muted", format!("Checked {when}; {key} checks again."));
        }
    }
}

pub fn pane_title(app: &App, pane: &PaneInfo) -> String {
    let prepared = &pane.order.prepared;
    let weaker = if prepared.proof().passes() { "" } else { ", weaker limits" };
    format!(
        "sandboxed · {} · {}{weaker} · {}",
        pane.status(app.now),
        prepared.proof().backend,
        prepared.revision
    )
}

pub fn pane(canvas: &mut Canvas, frame: Rect, info: &PaneInfo) {
    let (theme, area) = (canvas.theme, frame.inner(Margin::new(1, 1)));
    let Some(pane) = canvas
        .terminals
        .get(&info.id)
        .filter(|_| !area.is_empty() && !matches!(info.stage, Stage::Failed(_)))
    else {
        if let Stage::Failed(why) = &info.stage {
            let mut page = DetailPage::new(area.width, theme);
            page.warning(why);
            canvas.lines(area, &page.lines);
        }
        return;
    };
    canvas.geometry.pane = Some(area);
    let cursor = pane.render(area, canvas.buffer);
    let held = pane.held(canvas.instant);
    if let Some(held) = &held {
        let (warning, key) = (theme.style("warning"), theme.style("key"));
        let text = theme.style("text");
        let styles = HeldStyles {
            lines: border::PLAIN,
            border: warning,
            text: ratatui::style::Style::reset().patch(text),
            warning,
            key,
        };
        held.render(area, canvas.buffer, &styles);
    }
    let is_focused = canvas.app.focused_pane().is_some();
    canvas.cursor = cursor.filter(|_| is_focused && held.is_none() && (info.is_live() || !pane.is_typing()));

    let hints = pane.hints();
    let mouse = (hints.mouse == MouseOwner::Program).then(|| "the program has the mouse".to_owned());
    let chord = info.is_live().then(|| format!("{CHORD} commands"));
    let status = hints.status.filter(|status| info.is_live() || status != "commands");
    let words: Vec<String> = chord
        .into_iter()
        .chain(status)
        .chain(mouse)
        .chain(info.notice.clone().filter(|_| held.is_none()))
        .collect();
    if !words.is_empty() {
        panels::title(canvas, split_top(frame, frame.height - 1).1, &words.join(" · "), false);
    }
}

/// The hint bar of the focused pane, where it has one of its own.
pub fn pane_hints(canvas: &Canvas) -> Option<(&'static str, Vec<(String, &'static str)>)> {
    let (app, info) = (canvas.app, canvas.app.focused_pane()?);
    let pane = canvas.terminals.get(&info.id)?;
    let bound = |actions: &[(Action, &'static str)]| -> Vec<_> {
        actions.iter().filter_map(|(action, label)| Some((app.key_for(*action)?, *label))).collect()
    };
    let own: Vec<_> = pane.hints().keys.into_iter().map(|(keys, label)| (keys.to_owned(), label)).collect();
    let is_at_rest = pane.is_typing() || pane.awaits_a_command();
    Some(match &info.stage {
        Stage::Ending if is_at_rest => {
            ("It has ended.", vec![("enter".into(), "go on without the clipboard write")])
        }
        Stage::Ended(_) if is_at_rest => {
            let actions = [
                (Action::Open, "decide"),
                (Action::Edit, "edit and rerun"),
                (Action::Reproduce, "rerun"),
                (Action::Back, "back"),
                (Action::ClosePane, "close"),
            ];
            (
                "What did it show?",
                [bound(&actions), vec![("k".into(), "scroll"), ("/".into(), "find")]].concat(),
            )
        }
        _ if pane.awaits_a_command() => {
            let (first, rest) = own.split_at(own.len().min(2));
            ("", [first, &bound(&[(Action::ClosePane, "end"), (Action::Zoom, "zoom")]), rest].concat())
        }
        _ => ("", own),
    })
}
