//! A pane's terminal, inside a frame that its program cannot draw on.

use ratatui::layout::{Margin, Rect};
use ratatui::symbols::border;

use crate::deck::app::action::Action;
use crate::deck::app::canvas;
use crate::deck::app::canvas::Canvas;
use crate::deck::app::panes::{PaneInfo, Stage};
use crate::deck::widgets::detail_page::DetailPage;
use crate::deck::widgets::split_top;
use crate::terminal::pane::{CHORD, HeldStyles, MouseOwner};

pub fn draw(canvas: &mut Canvas, frame: Rect, info: &PaneInfo) {
    let (theme, area) = (canvas.theme, frame.inner(Margin::new(1, 1)));
    let Some(pane) = canvas
        .terminals
        .get(&info.id)
        .filter(|_| !area.is_empty() && !matches!(info.stage, Stage::Failed(_)))
    else {
        if let Stage::Failed(why) = &info.stage {
            let mut page = DetailPage::new(area.width, theme);
            page.warning(format!("{why:#}"));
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
    let changes = if let Stage::Ended(receipt) = &info.stage { receipt.changes_in_brief() } else { None };
    let words: Vec<String> = chord
        .into_iter()
        .chain(changes)
        .chain(status)
        .chain(mouse)
        .chain(info.notice.clone().filter(|_| held.is_none()))
        .collect();
    if !words.is_empty() {
        canvas::title(canvas, split_top(frame, frame.height - 1).1, &words.join(" · "), false);
    }
}

/// The hint bar of the focused pane, where it has one of its own.
pub fn hints(canvas: &Canvas) -> Option<(&'static str, Vec<(String, &'static str)>)> {
    let (app, info) = (canvas.app, canvas.app.focused_pane()?);
    let pane = canvas.terminals.get(&info.id)?;
    let bound = |actions: &[(Action, &'static str)]| -> Vec<_> {
        actions.iter().filter_map(|(action, label)| Some((app.key_for(*action)?, *label))).collect()
    };
    let own: Vec<_> = pane.hints().keys.into_iter().map(|(keys, label)| (keys.to_owned(), label)).collect();
    let is_idle = pane.is_typing() || pane.awaits_a_command();
    Some(match &info.stage {
        Stage::Ending if is_idle => {
            ("It has ended.", vec![("enter".into(), "go on without the clipboard write")])
        }
        Stage::Ended(_) if is_idle => {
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
